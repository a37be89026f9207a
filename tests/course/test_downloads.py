import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import arenalab
from arenalab.common.errors import DownloadError, UsageError
from arenalab.course import downloads

PUBLISHED = dict(downloads.MODELS)
SHARED = Path(__file__).parents[3] / "shared" / "models"
MODEL = arenalab.example("chain").to_bytes()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", len(self.server.body) + self.server.missing)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Stands in for GitHub in every test here."""
    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.asked, local.status, local.body, local.missing = [], 200, MODEL, 0
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "ORIGIN", f"http://127.0.0.1:{local.server_port}")
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        stand_in = PUBLISHED["vww_96_int8"]._replace(sha256=hashlib.sha256(MODEL).hexdigest())
        monkeypatch.setitem(downloads.MODELS, "vww_96_int8", stand_in)
        threading.Thread(target=local.serve_forever, args=[0.01], daemon=True).start()
        yield local
        local.shutdown()


def test_a_model_is_fetched_once_with_credit(server, capsys):
    path = arenalab.download("vww_96_int8")
    assert arenalab.plan(path).arena_bytes == arenalab.plan(MODEL).arena_bytes
    assert arenalab.download("vww_96_int8.tflite") == path
    assert server.asked == ["/visual_wake_words/trained_models/vww_96_int8.tflite"]
    assert capsys.readouterr().out.count("MLCommons") == 1


def test_a_damaged_copy_in_the_cache_is_fetched_again():
    arenalab.download("vww_96_int8").write_bytes(b"damaged")
    assert arenalab.download("vww_96_int8").read_bytes() == MODEL


def test_a_users_file_of_the_same_name_is_kept(tmp_path):
    (tmp_path / "vww_96_int8.tflite").write_bytes(b"retrained")
    with pytest.raises(UsageError, match="is there already"):
        arenalab.download("vww_96_int8", tmp_path)
    assert (tmp_path / "vww_96_int8.tflite").read_bytes() == b"retrained"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"status": 404}, "answered 404"), ({"body": b"<html>"}, "wrong hash"), ({"missing": 9}, "connection failed")],
)
def test_a_failure_names_its_cause_and_leaves_nothing(server, tmp_path, fault, cause):
    vars(server).update(fault)
    with pytest.raises(DownloadError, match=f"{cause}.*save http"):
        arenalab.download("vww_96_int8")
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="another folder"):
        arenalab.download("vww_96_int8", tmp_path / "file" / "models")


@pytest.mark.parametrize("name", ["vww", ""])
def test_an_unknown_name_gets_the_list(server, name):
    with pytest.raises(UsageError, match="kws_ref_model"):
        arenalab.download(name)
    assert server.asked == []


def test_the_list_gives_credit():
    assert repr(arenalab.download()).count("MLCommons") == len(PUBLISHED)


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")
@pytest.mark.parametrize("name", PUBLISHED)
def test_the_hashes_are_those_of_the_published_files(name):
    assert hashlib.sha256((SHARED / f"{name}.tflite").read_bytes()).hexdigest() == PUBLISHED[name].sha256

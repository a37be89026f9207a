"""The parts of the site's build that need no download. in_the_site.py builds it and uses it."""

import io
import json
import re
import subprocess
import sys
import tarfile
from hashlib import sha256
from zipfile import ZipFile

import pytest

from arenalab.cli import main
from arenalab.common.errors import DownloadError, UsageError
from arenalab.course.site import build, downloads, python
from arenalab.course.site.publishing import publish


def folder_of(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    return path


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_second_build_replaces_the_first_and_keeps_the_users_files(tmp_path):
    out = folder_of(tmp_path / "out", {"CNAME": "mine"})
    publish(folder_of(tmp_path / "first", {"index.html": "1", "lab/old.js": "1"}), out)
    publish(folder_of(tmp_path / "second", {"index.html": "2", "lab/new.js": "2"}), out)
    assert files_in(out) == {"CNAME": "mine", "index.html": "2", "lab/new.js": "2"}


@pytest.mark.parametrize("name", ["index.html", "lab/notes.txt"])
def test_an_edited_or_added_file_stops_the_build_and_nothing_changes(tmp_path, name):
    out = folder_of(tmp_path / "out", {"CNAME": "mine"})
    publish(folder_of(tmp_path / "first", {"index.html": "1", "lab/app.js": "1"}), out)
    before = files_in(folder_of(out, {name: "mine"}))
    with pytest.raises(UsageError, match=f"{name} was not written by this command"):
        publish(folder_of(tmp_path / "second", {"index.html": "2", "lab/app.js": "2"}), out)
    assert files_in(out) == before


def test_a_failed_download_writes_nothing(tmp_path, monkeypatch, capsys):
    def offline():
        raise DownloadError("No network.")

    monkeypatch.setattr(build, "find_spec", lambda name: True)
    monkeypatch.setattr(downloads, "pyodide", offline)
    assert main(["site", "-o", str(tmp_path)]) == 2
    assert "No network." in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_without_the_extra_it_names_the_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(build, "find_spec", lambda name: None)
    assert main(["site", "-o", str(tmp_path / "site")]) == 2
    assert ".[site]" in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_every_wheel_is_pinned_to_a_hash():
    lines = [line for line in downloads.PINS.read_text().splitlines() if not line.startswith("#")]
    assert lines and all(re.fullmatch(r"[\w-]+==\S+ --hash=sha256:[0-9a-f]{64}", line) for line in lines)


def test_the_browsers_python_lists_each_wheel_and_holds_this_arenalab(tmp_path):
    with tarfile.open(tmp_path / "pyodide.tgz", "w:gz") as archive:
        for name in (*python.RUNTIME, python.LOCK):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = 2
            archive.addfile(member, io.BytesIO(b"{}"))
    with ZipFile(wheel := tmp_path / "numpy-9-py3-none-any.whl", "w") as archive:
        for name in ("numpy/core.py", "numpy/lib/tests/test_it.py"):
            archive.writestr(name, "")

    names = python.write_python(tmp_path / "out", tmp_path / "pyodide.tgz", [wheel])
    assert names == ["numpy", "markupsafe", "arenalab"]
    listed = json.loads((tmp_path / "out" / python.LOCK).read_text())["packages"]
    paths = {name: tmp_path / "out" / entry["file_name"] for name, entry in listed.items()}
    assert all(sha256(paths[name].read_bytes()).hexdigest() == listed[name]["sha256"] for name in listed)
    escaping = f"import sys; sys.path.append({str(paths['markupsafe'])!r}); print(__import__('markupsafe').escape('<'))"
    assert subprocess.check_output([sys.executable, "-IS", "-c", escaping]).strip() == b"&lt;"
    assert ZipFile(paths["numpy"]).namelist() == ["numpy/core.py"]
    assert "arenalab/views/web/stepper.js" in ZipFile(paths["arenalab"]).namelist()

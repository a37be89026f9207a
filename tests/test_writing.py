"""No output replaces its input, and writing changes nothing about a file but its content."""

import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import arenalab
import flawed
from arenalab.common.errors import UsageError
from arenalab.common.files import write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")

EXPORTS = {
    "html of a path": lambda p: lambda out: arenalab.to_html(p, out),
    "html of a trace": lambda p: lambda out, trace=arenalab.record(p): arenalab.to_html(trace, out),  # noqa: B008
    "html of a stepper": lambda p: arenalab.step(p).to_html,
    "svg of a plan": lambda p: lambda out, plan=arenalab.plan(p): arenalab.to_svg(plan, out),  # noqa: B008
    "json of a reordered plan": lambda p: arenalab.plan(p, order=range(4)).to_json,
    "csv of Micro's plan": lambda p: arenalab.plan(p, runtime="micro").to_csv,
    "optimize of a model": lambda p: lambda out, model=arenalab.load(p): arenalab.optimize(model, out),  # noqa: B008
    "json of an optimized plan": lambda p: arenalab.optimize(p).after.to_json,
}


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    return flawed.chain().save("model.tflite")


@posix
@pytest.mark.parametrize("export", EXPORTS)
def test_no_export_replaces_its_source(model, tmp_path, export):
    content, write = model.read_bytes(), EXPORTS[export](model)
    Path("soft").symlink_to(model)
    Path("hard").hardlink_to(model)
    Path("here").symlink_to(".")
    for out in (model, tmp_path / model, f"~/{model}", f"../{tmp_path.name}/{model}", f"here/{model}", "soft", "hard"):
        with pytest.raises(UsageError, match="is the input"):
            write(out)
    assert model.read_bytes() == content
    write("other")
    write("other")


def test_the_source_is_known_after_it_or_the_program_has_moved(model, tmp_path):
    plan = arenalab.plan(model)
    os.mkdir("below")
    os.chdir("below")
    plan.to_json(model)  # the same name is now another file
    (tmp_path / model).rename("renamed")
    flawed.residual().save(tmp_path / model)
    for out in ("renamed", tmp_path / model):
        with pytest.raises(UsageError, match="is the input"):
            plan.to_json(out)


def test_a_new_file_is_not_taken_for_a_deleted_source(model):
    plan = arenalab.plan(model)
    model.unlink()
    Path("plan.json").touch()
    assert plan.to_json("plan.json") == Path("plan.json").read_text()


@posix
@pytest.mark.parametrize("mode", [0o600, 0o755, 0o444])
def test_links_and_modes_stay(model, mode):
    model.chmod(mode)
    Path("link").symlink_to(model)
    Path("dangling").symlink_to("new")
    for path in ("link", "dangling"):
        assert write_atomically(path, path).is_symlink()
    assert (model.read_text(), Path("new").read_text()) == ("link", "dangling")
    assert stat.S_IMODE(model.stat().st_mode) == mode


@pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root can give a file away")
def test_the_owner_stays(model):
    os.chown(model, 1234, 5678)
    status = write_atomically(model, "new").stat()
    assert (status.st_uid, status.st_gid) == (1234, 5678)


@posix
def test_a_pipe_is_fed(model):
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(Path("pipe").read_bytes)
        result = arenalab.optimize(model, "pipe")
    assert reading.result() == result.content and Path("pipe").is_fifo()


@posix
def test_a_model_is_read_from_a_pipe(model):
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as thread:
        thread.submit(write_atomically, "pipe", model.read_bytes())
        assert arenalab.load("pipe").content == model.read_bytes()


@posix
def test_a_loop_of_links_is_refused(model):
    Path("loop").symlink_to("loop")
    with pytest.raises(UsageError, match="Cannot write loop"):
        write_atomically("loop", "new")


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_in_mid_write_ends_the_process_and_leaves_no_draft(model, name):
    content = model.read_bytes()
    program = f"""
import os, signal
from arenalab.common.files import write_atomically
signal.signal(signal.{name}, signal.default_int_handler if "{name}" == "SIGINT" else signal.SIG_DFL)
def pieces():
    yield b"half"
    os.kill(os.getpid(), signal.{name})
    yield b"the rest"
write_atomically("{model}", pieces())
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == -getattr(signal, name)
    assert os.listdir() == [model.name] and model.read_bytes() == content


def test_handlers_are_as_they_were_and_any_thread_can_write(model):
    handler = signal.getsignal(signal.SIGTERM)
    write_atomically("a", "a")
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(write_atomically, "b", "b").result().read_text() == "b"
    assert signal.getsignal(signal.SIGTERM) is handler

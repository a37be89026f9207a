"""A folder is written whole or not at all, and nothing in it is lost."""

import errno
import os
import tracemalloc
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.common.files import write_together
from arenalab.graph.c_writer import c_array, c_array_pieces


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_an_edited_file_is_kept(spotter, tmp_path):
    header, source, *_ = arenalab.to_firmware(spotter, tmp_path, target="esp32").files
    header.write_bytes(b"\xef\xbb\xbf" + header.read_bytes().replace(b"\n", b"\r\n"))
    arenalab.to_firmware(spotter, tmp_path, target="rp2040")
    source.write_text(source.read_text() + "// mine\n")
    with pytest.raises(UsageError, match="was edited"):
        arenalab.to_firmware(spotter, tmp_path, target="esp32")
    assert "cortex-m0" in header.read_text()
    assert "// mine" in source.read_text()
    arenalab.to_firmware(spotter, tmp_path, target="esp32", overwrite=True)
    assert "// mine" not in source.read_text()


def test_a_file_of_the_first_release_is_ours(spotter, tmp_path):
    body = "#pragma once\n"
    line = f"// Written by `arenalab firmware`. Run that again when the model changes. [{crc32(body.encode()):08x}]\n"
    (tmp_path / "spotter_model.h").write_text(line + body)
    assert "Setup" in arenalab.to_firmware(spotter, tmp_path, target="esp32").files[0].read_text()


@pytest.mark.parametrize("names", [("唤醒", "语音"), ("Net", "net"), ("a-b", "a_b"), ("kws", "kws_model")])
def test_two_models_never_take_one_name(spotter, counters, tmp_path, names):
    models = [replace(model, name=f"{name}.tflite") for model, name in zip((spotter, counters), names, strict=True)]
    arenalab.to_firmware(models[0], tmp_path, target="esp32")
    before = everything(tmp_path)
    with pytest.raises(UsageError, match="belongs to another model"):
        arenalab.to_firmware(models[1], tmp_path, target="esp32")
    assert everything(tmp_path) == before
    arenalab.to_firmware(models, tmp_path, target="esp32")
    assert len(list(tmp_path.glob("*_data.cpp"))) == 2


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))])
@pytest.mark.parametrize("call", ["open", "replace"])
def test_a_failure_at_any_moment_leaves_all_as_it_was(tmp_path, monkeypatch, error, call):
    for name in "ac":
        (tmp_path / name).write_text("old")
    contents = {tmp_path / name: "new" for name in ("a", "deep/er/b", "c", "d")}
    before, real = everything(tmp_path), getattr(Path, call)
    for moment in range(len(contents) + 2 * (call == "replace")):
        calls = iter(range(99))

        def failing(*arguments, calls=calls, moment=moment):
            if next(calls) == moment:
                raise error
            return real(*arguments)

        with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, UsageError)):
            patch.setattr(Path, call, failing)
            write_together(contents)
        assert everything(tmp_path) == before
    write_together(contents)
    assert {path: text for path, text in everything(tmp_path).items() if text} == dict.fromkeys(contents, b"new")


def test_a_large_array_is_never_held_whole():
    content = np.random.default_rng(0).bytes(2**22 + 5)
    tracemalloc.start()
    sum(map(len, c_array_pieces(content, "a")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(content)
    listed = c_array(content[:100_001], "a").partition("{")[2].partition("}")[0]
    assert bytes(int(item, 16) for item in listed.split(",")) == content[:100_001]
    assert {line.count("0x") for line in listed.strip().splitlines()} == {12, 100_001 % 12}

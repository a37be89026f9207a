"""A board's log, read back. The real Micro writes the logs where it can."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.cli import main
from arenalab.common.errors import UsageError
from arenalab.graph.flatbuffer.writer import flatbuffer, write
from arenalab.trace.micro_events import RequestFailed
from micro_judge import Case, logs

ESPHOME = {"target": "esp32-s3", "sdk": "esphome"}


def resize_error(model, target, arena_size):
    """As Micro words it, for an arena in which the plan is what fails."""
    [(_, failed)] = arenalab.record(model, target=target, arena_size=arena_size).events(RequestFailed)
    assert failed.what == "planned buffers"
    return f"Failed to resize buffer. Requested: {failed.bytes}, available {failed.bytes - failed.missing}"


@pytest.mark.parametrize("name", ["spotter", "counters"])
def test_the_real_micros_logs(name, request):
    model = request.getfixturevalue(name)
    needed = arenalab.plan(model, runtime="micro").needed_bytes
    sizes = (*range(900, needed, needed // 30), needed - 1)
    told, named = 0, set()
    for size, log in zip(sizes, logs(Case(flatbuffer(model), sizes=sizes)), strict=True):
        if "Fail" not in log and "Too many" not in log:  # it crashed without a word
            continue
        told += 1
        for found in (arenalab.diagnose(model, log), arenalab.diagnose(model, log, arena_size=size)):
            assert (found.is_confirmed, found.arena_bytes) == (True, needed), (size, log, found)
        if "in your arena" in found.cause:
            [(_, failed)] = arenalab.record(model, runtime="micro", arena_size=size).events(RequestFailed)
            named |= {failed.what} if f"for the {failed.what}" in found.cause else set()
    assert told > 20
    assert len(named) >= 3


def test_a_line_among_others_on_a_target(spotter):
    needed = arenalab.plan(spotter, target="esp32-s3").needed_bytes
    line = resize_error(spotter, "esp32-s3", 4096).replace(", available", ",\r\n  available")
    found = arenalab.diagnose(spotter, f"\x1b[0;31mE (312) tf: {line}\nAllocateTensors() failed", target="esp32s3")
    assert (found.is_confirmed, found.arena_bytes) == (True, needed)
    assert all(words in found.cause for words in ("in the head for the planned buffers", "about 4,096 B"))


def test_what_else_the_firmware_keeps_in_the_arena_is_added(spotter):
    needed = arenalab.plan(spotter, target="esp32-s3").needed_bytes
    found = arenalab.diagnose(spotter, resize_error(spotter, "esp32-s3", 4096), target="esp32-s3", arena_size=5120)
    assert found.arena_bytes == pytest.approx(needed + 1024 + 16, abs=16)


def test_the_log_of_another_target_or_model_is_not_confirmed(spotter):
    found = arenalab.diagnose(spotter, resize_error(spotter, "esp32-s3", 4096), target="esp32")
    assert not found.is_confirmed
    assert f"{arenalab.plan(spotter, target='esp32-s3').needed_bytes:,} B on esp32-s3" in found.cure
    found = arenalab.diagnose(spotter, "Failed to resize buffer. Requested: 19712, available 13764", target="esp32")
    assert not found.is_confirmed
    assert found.arena_bytes > 19712
    assert "estimate" in found.cure


@pytest.mark.parametrize(
    ("line", "words", "is_confirmed"),
    [
        ("VAR_HANDLE requires resource variables. Please create", "Create(allocator, 2)", True),
        ("Maximum resource variable count (1) reached.", "full, with 1 slot", True),
        ("Maximum resource variable count (20) reached.", "has 2 variables", False),
        ("Didn't find op for builtin opcode 'ADD'", "MicroMutableOpResolver<5>", True),
        ("Didn't find op for builtin opcode 'CONV_2D'", "does not use it", False),
        ("Couldn't register builtin op #0, resolver size \r\nis too small (3).", "AddVarHandle()", True),
        ("Failed to resize buffer. Requested: 4294967280, available 100", "wrapped", False),
        ("Failed to allocate tail memory. Requested: 12345, available 1", "no request", False),
    ],
)
def test_other_errors(counters, line, words, is_confirmed):
    found = arenalab.diagnose(counters, line, target="cortex-m4")
    assert words in repr(found)
    assert found.is_confirmed == is_confirmed


def test_the_tables_own_arena(counters):
    line = "Failed to allocate tail memory. Requested: 400, available 128, missing: 272"
    options = {"target": "esp32", "resource_variables": 20}
    own = arenalab.plan(counters, variable_arena="auto", **options).variable_arena_bytes
    assert f"Give that arena {own} B" in arenalab.diagnose(counters, line, variable_arena=256, **options).cure


@pytest.mark.parametrize(
    ("line", "options", "words"),
    [
        ("ld: region `dram0_0_seg' overflowed by 41976 bytes", {"target": "esp32"}, ["41,976 B too large", "PSRAM"]),
        ("ld: DRAM segment data does not fit.", {}, ["PSRAM"]),
        ("region `dram0_0_seg' overflowed by 8 bytes", {"target": "esp32c3"}, ["another bank"]),
        ("region ‘RAM’ overflowed by 1000 bytes", {"arena_size": 60000}, ["which is enough"]),
        ("region `RAM' overflowed by 59000 bytes", {"arena_size": 60000}, ["room for only 1,000 B"]),
        ("section `.data' will not fit in region `RAM'\nld: region `RAM' overflowed by 7 bytes", {}, ["7 B", "const"]),
        ("section '.rodata' will not fit in region 'FLASH': overflowed by 9656 bytes", {}, ["9,656 B", "The model"]),
        ("region `iram0_0_seg' overflowed by 8 bytes", {}, ["holds code"]),
        (".ld:138 cannot move location counter backwards (from 200532b0 to 2003fc00)", {}, ["79,536 B", "for RAM"]),
        ("location counter backwards (from 0000000008018958 to 0000000008008000)", {}, ["for flash"]),
        ("L6406E: No space in execution regions with .ANY selector matching main.o(.bss).", {}, ["for RAM"]),
        ("Sketch too big; see the guide", {}, ["for flash"]),
        ("The program size (1400000 bytes) is greater than maximum allowed (1310720 bytes)", {}, ["89,280 B"]),
        ("Failed to allocate TFLite arena (764,166 bytes)", {}, ["764,166 B", "EI_CLASSIFIER_ALLOCATION_STATIC"]),
        ("Failed to allocate TFLite arena (error code 1)\nERR: Failed to run classifier (-6)", {}, ["The heap"]),
        ("of size 576, does not fit in tensor arena\n and reached EI_MAX_OVERFLOW_BUFFER_COUNT", {}, ["Raise EI_MAX"]),
        ("Couldn't allocate memory of 81920 bytes", {"target": "esp32s3"}, ["81,920 B", "PSRAM"]),
        ("find op for builtin opcode 'CONV_2D' version '1'. Failed to get registration from op code", {}, ["AddConv"]),
        ("Didn't find op for builtin opcode 'CONV_2D' version '3'.", {"target": "nano33ble"}, ["AddConv2D()"]),
        ("Didn't find op for builtin opcode 'CONV_2D' version '9'.", {}, ["LiteRT has no", "But this model has"]),
        ("Cannot copy to a TensorFlowLite tensor (x) with 768 bytes from a Java Buffer with 3072", {}, ["floats"]),
        ("Regular TensorFlow ops are not supported by this interpreter.", {}, ["does not use it"]),
        ("Hybrid models are not supported on TFLite Micro.", {}, ["Check the target"]),
    ],
)
def test_what_people_paste(spotter, line, options, words):
    said = repr(arenalab.diagnose(spotter, line, **options))
    assert all(each in said for each in words), said


def test_a_size_is_for_the_named_sdk(spotter):
    line = "region `RAM' overflowed by 100 bytes"
    sizes = [arenalab.diagnose(spotter, line, target=name).arena_bytes for name in ("nano33ble", "cortex-m4")]
    assert sizes[0] == arenalab.plan(spotter, target="cortex-m4", sdk="arduino").needed_bytes > sizes[1]
    found = arenalab.diagnose(spotter, "Failed to allocate tensors for the streaming model", **ESPHOME)
    assert f'"tensor_arena_size": {arenalab.plan(spotter, **ESPHOME).smallest_arena_bytes + 16}' in found.cure


def litert_error(content, feed=None):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    with pytest.raises((ValueError, RuntimeError)) as caught:
        interpreter = litert.Interpreter(model_content=content)
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], feed)
    return str(caught.value)


@pytest.mark.parametrize(("op", "words"), [("Sinh", "AddCustom()"), ("edgetpu-custom-op", "Edge TPU")])
def test_literts_error_for_a_custom_operator(op, words):
    g = arenalab.Graph()
    g.output(g.op(op, g.input("x", (4,)), shape=(4,)))
    found = arenalab.diagnose(g, litert_error(flatbuffer(arenalab.load(g))))
    assert found.is_confirmed
    assert words in repr(found)


def test_literts_other_errors(spotter):
    nodes = tuple(replace(node, version=99) for node in spotter.main.nodes)
    newer = write(replace(spotter, subgraphs=(replace(spotter.main, nodes=nodes),)))
    good = flatbuffer(spotter)
    for model, log, words in [
        (newer, litert_error(newer), "newer runtime"),
        (good, litert_error(good, np.zeros((1, 16, 16, 3), np.float32)), "(int8, 1×16×16×3, scale"),
        (good, litert_error(good, np.zeros((16, 16, 3), np.int8)), "batch dimension"),
        (good, litert_error(b"version https://git-lfs" + bytes(100)), "is no model"),
    ]:
        found = arenalab.diagnose(model, log)
        assert found.is_confirmed
        assert words in repr(found)
        assert "Micro" not in repr(found)


def test_a_log_without_an_error(spotter):
    with pytest.raises(UsageError, match="Paste the lines above"):
        arenalab.diagnose(spotter, "AllocateTensors() failed")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_command(encoding, capsys, monkeypatch):
    model = arenalab.example("keyword_spotter")
    line, words = resize_error(model, "rp2040", 16000), ["diagnose", "example:keyword_spotter", "--target", "rp2040"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"boot\n{line}\n".encode(encoding))))
    assert main([*words, "--json", "-"]) == 0
    assert json.loads(capsys.readouterr().out)["arena_bytes"] == arenalab.plan(model, target="rp2040").needed_bytes
    assert main([*words, line]) == 0
    assert main([*words, "Failed to resize buffer. Requested: 19712, available 13764"]) == 1

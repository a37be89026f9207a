"""A board's log, read back. The real Micro writes the logs where it can."""

import io
import json

import pytest

import arenalab
from arenalab.cli import main
from arenalab.common.errors import UsageError
from arenalab.graph.flatbuffer.writer import flatbuffer
from arenalab.trace.micro_events import RequestFailed
from micro_judge import Case, logs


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

"""The written C++ is compiled against the declarations in micro.h, and run."""

from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.cli import main
from arenalab.common.errors import UnsupportedError, UsageError
from arenalab.firmware.resolver import method_for, registrations
from arenalab.graph.flatbuffer.writer import write

AWKWARD = 'a"; #error \\\n*/ ??/\né€ %s\\'


def calls(lines):
    return [line for line in lines if line.startswith(("Add", "resolver"))]


def test_the_source_holds_the_model_its_arena_and_its_tensors(spotter, tmp_path, build):
    written = arenalab.to_firmware(spotter, tmp_path, target="ESP32S3")
    x = spotter.main.tensors[spotter.main.inputs[0]]
    run = build(
        "spotter_model",
        f"""using namespace spotter_model;
        static_assert(input0::kRank == 4 && input0::kShape[1] == 16 && input0::kShape[3] == 3);
        static_assert(input0::kElements == 768 && sizeof(*input0::Data()) == 1 && output0::kShape[3] == 4);
        static_assert(input0::kScale == {float(np.float32(x.quantization.scales[0])).hex()}f);
        static_assert(input0::kZeroPoint == {x.quantization.zero_points[0]});
        if (Interpreter() || Invoke() == kTfLiteOk || reinterpret_cast<uintptr_t>(spotter_model_data) % 16) return 2;
        for (unsigned i = 0; i < spotter_model_data_len; i++) std::printf("%02x", spotter_model_data[i]);
        std::puts("");
        return Setup() || Setup() || Invoke();""",
    )
    status, lines = run()
    needed = arenalab.plan(spotter, target="esp32-s3").needed_bytes
    assert (status, written.plan.needed_bytes) == (0, needed)
    assert arenalab.plan(bytes.fromhex(lines[1]), target="esp32-s3").to_csv() == written.plan.to_csv()
    assert calls(lines) == ["resolver of 3", "AddConv2D", "AddFullyConnected", "AddMaxPool2D"]
    assert f"arena of {needed}, off by 0" in lines
    assert lines[-3:] == [f"interpreter in {needed} without a table", "AllocateTensors", "Invoke"]
    assert all(words in written.files[0].read_text() for words in ("esp32-s3", "d45b843", "stand-in"))


@pytest.mark.parametrize("own", [None, "auto"])
def test_the_table_is_made_where_it_was_planned_and_every_status_is_checked(counters, tmp_path, build, own):
    plan = arenalab.to_firmware(counters, tmp_path, target="cortex-m0", resource_variables=20, variable_arena=own).plan
    run = build("counters_model")
    status, lines = run()
    assert status == 0
    assert f"table of 20 in {plan.variable_arena_bytes if own else plan.smallest_arena_bytes}" in lines
    assert f"interpreter in {plan.smallest_arena_bytes} with a table" in lines
    fallible = [line for line in lines if " " not in line]
    assert len(fallible) == 9 + bool(own)
    for number, call in enumerate(fallible, 1):
        status, lines = run(fail=number)
        assert (status, lines[-2]) == (1, call)
        assert lines[-1].startswith("log counters_model: ")


def test_the_resolver_has_the_operators_of_every_subgraph_once(tmp_path, build):
    g = arenalab.Graph("2 branches")
    x = g.neg(g.input("x", (1, 2, 2)))
    g.output(g.if_(g.input("flag", (1,), "bool"), lambda g, x: g.neg(g.tanh(x)), lambda g, x: g.batch_matmul(x, x), x))
    arenalab.to_firmware(g, tmp_path, target="esp32")
    wanted = ["resolver of 4", "AddBatchMatMul", "AddIf", "AddNeg", "AddTanh"]
    assert calls(build("my_2_branches_model")()[1]) == wanted


@pytest.mark.parametrize(
    ("op", "method"),
    [
        ("L2_POOL_2D", "AddL2Pool2D"),
        ("BATCH_TO_SPACE_ND", "AddBatchToSpaceNd"),
        ("PADV2", "AddPadV2"),
        ("SELECT_V2", "AddSelectV2"),
        ("SignalPCAN", "AddPCAN"),
        ("CIRCULAR_BUFFER", "AddCircularBuffer"),
        ("GELU", None),
    ],
)
def test_the_resolvers_spelling(op, method):
    assert method_for(op) == method


def test_only_the_types_in_use_are_registered(spotter, tmp_path, build):
    arenalab.to_firmware(spotter, tmp_path, target="cortex-m4")
    wanted = [f"Add{op} for int8" for op in ("Conv2D", "FullyConnected", "MaxPool2D")]
    assert calls(build("spotter_model")()[1])[1:] == wanted
    *_, last = spotter.main.nodes
    floats = tuple(replace(tensor, type="float32") for tensor in spotter.main.tensors)
    mixed = replace(spotter, subgraphs=(spotter.main, replace(spotter.main, nodes=(last,), tensors=floats)))
    forms = {each.op: each.form for each in registrations(mixed, by_type=True)}
    assert forms == {"CONV_2D": "INT8", "FULLY_CONNECTED": None, "MAX_POOL_2D": "INT8"}


def test_names_stay_text_and_a_custom_operator_is_left_to_define(tmp_path, build):
    g = arenalab.Graph("int")
    g.output(g.op(AWKWARD, g.input(AWKWARD, (4,)), shape=(4,)))
    written = arenalab.to_firmware(g, tmp_path, target="cortex-m4")
    assert written.verdict.outcome == "cannot tell"
    assert "Define int_model::Register_a_error_s()" in repr(written)
    assert "// TO DO: define this" in written.files[0].read_text()
    kernel = "Kernel* int_model::Register_a_error_s() { static Kernel it; return &it; }"
    body = "std::puts(int_model::input0::kName); return int_model::Setup();"
    status, lines = build("int_model", body, kernel, ["-DTF_LITE_STATIC_MEMORY", "-DINT_MODEL_EXTRA_BYTES=160"])()
    assert (status, "\n".join(lines).count(AWKWARD)) == (0, 2)
    assert f"arena of {written.plan.needed_bytes + 160}, off by 0" in lines


def test_models_share_one_allocator(spotter, counters, tmp_path, build):
    written = arenalab.to_firmware([spotter, counters, spotter], tmp_path, target="cortex-m4", shared=True)
    status, lines = build("shared_arena")()
    shared = written.plan.shared_bytes
    assert status == 0
    assert [line for line in lines if line.startswith("arena")] == [f"arena of {shared}, off by 0"]
    assert sum(line.startswith(f"interpreter in {shared} ") for line in lines) == 3
    assert "derived" in (tmp_path / "shared_arena.h").read_text()


def test_models_keep_apart(spotter, counters, tmp_path, build):
    plans = arenalab.to_firmware([spotter, counters], tmp_path, target="cortex-m4").plan.plans
    body = "return spotter_model::Setup() || counters_model::Setup();"
    status, lines = build("spotter_model", body, '#include "counters_model.h"')()
    assert status == 0
    assert [line for line in lines if line.startswith("arena")] == [
        f"arena of {p.needed_bytes}, off by 0" for p in plans
    ]


def test_nothing_is_written_for_what_would_not_work(spotter, counters, tmp_path):
    g = arenalab.Graph()
    g.output(g.gelu(g.input("x", (2,))))
    count = len(spotter.main.tensors)
    offsets = [0 if tensor.data is None else -1 for tensor in spotter.main.tensors]
    plan = {"OfflineMemoryAllocation": np.int32([0, 0, count, *offsets]).tobytes()}
    overlapping = write(replace(spotter, metadata=plan))
    for model, options, error, words in [
        (spotter, {"target": None}, UsageError, "Give a target"),
        (spotter, {"planner": "linear"}, UsageError, "does not take 'planner'"),
        ([spotter, counters], {"name": "both"}, UsageError, "One name"),
        (spotter, {"section": '.a")));'}, UsageError, "not the name of a section"),
        (spotter, {"target": "rp2040", "section": "psram"}, UsageError, "no heap in PSRAM"),
        (spotter, {"inputs": np.zeros(3, np.int8)}, UsageError, "shape"),
        (g, {}, UnsupportedError, "GELU"),
        (overlapping, {}, UnsupportedError, "outputs can be wrong"),
        (counters, {"resource_variables": 1}, UnsupportedError, "is full"),
    ]:
        with pytest.raises(error, match=words):
            arenalab.to_firmware(model, tmp_path / "new", **{"target": "esp32"} | options)
    assert not (tmp_path / "new").exists()


def test_the_command(tmp_path, capsys):
    words = ["firmware", "example:keyword_spotter", "-o", str(tmp_path), "--name", "kws"]
    assert main(words) == 2
    assert main([*words, "--target", "nano33ble"]) == 0
    assert "kws_model::Setup()" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} > {"kws_model.cpp", "kws_model.h", "kws_model_data.cpp"}
    assert main([*words, "--target", "nano33ble", "--budget", "1k"]) == 1
    assert main([*words, "--target", "nano33ble", "--flash-budget", "1k"]) == 1

"""What `optimize` promises its caller."""

import json
import re
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from itertools import count

import pytest
from flatbuffers import flexbuffers

import arenalab
import flawed
from arenalab.analysis.gallery import rank_planners
from arenalab.common.errors import KernelError, ModelError, UsageError
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import TensorSpec
from arenalab.micro.targets.catalog import TARGETS, other_sdks
from arenalab.optimizer.countdown import Countdown
from arenalab.optimizer.optimizer import KEEP_THE_ORIGINAL, UNUSED_ROWS
from arenalab.packing.planners import PLANNERS
from convolutional import convolutional
from micro_judge import Case, judge, random_runs
from random_graphs import random_graph


def dense_chain(*widths):
    g = arenalab.Graph()
    x = g.input("x", (1, widths[0]))
    for number, width in enumerate(widths[1:]):
        x = g.dense(x, width, name=f"t{number}")
    g.output(x)
    return g


def fragmented():
    """Greedy needs 1,600 B, and 1,280 B are possible."""
    return dense_chain(200, 80, 120, 200)


def lowest(model, *out, **options):
    return arenalab.optimize(model, *out, target="python", reuse_inputs=True, **options)


def two_branches():
    """Both wide tensors are alive together, unless one branch is finished first."""
    g = arenalab.Graph()
    x = g.input("x", (1, 4))
    a, b = g.dense(x, 256), g.dense(x, 256)
    g.output(g.dense(a, 4), g.dense(b, 4))
    return g


@pytest.mark.parametrize(
    ("build", "lever", "saved"),
    [(fragmented, "packing", 320), (flawed.chain, "sharing", 64), (two_branches, "order", 1008)],
)
def test_each_method_gets_its_own_saving(build, lever, saved):
    result = lowest(build())
    assert result.savings == {"packing": 0, "sharing": 0, "order": 0} | {lever: saved}
    assert "proven best for this order" in str(result)
    stored = json.loads(json.dumps(result.to_dict()))
    assert (stored["format_version"], stored["saved_bytes"], stored["gap_bytes"]) == (1, saved, 0)
    assert arenalab.plan(result.content, runtime="micro").head_bytes == stored["after"]["head_bytes"]


def test_with_nothing_to_save_the_node_is_named_and_the_file_is_copied(tmp_path):
    g = dense_chain(4, 8, 100, 4)
    result = arenalab.optimize(g, tmp_path / "out.tflite")
    assert "nothing can be saved" in str(result) and "change node 1 (FULLY_CONNECTED)" in str(result)
    assert result.path.read_bytes() == g.to_bytes()


def test_the_input_is_overwritten_only_when_asked(tmp_path):
    path = fragmented().save(tmp_path / "model.tflite")
    original = path.read_bytes()
    (tmp_path / "link").symlink_to(path)
    for out in (path, tmp_path / "link"):
        with pytest.raises(UsageError, match="is the input"):
            arenalab.optimize(path, out)
    assert path.read_bytes() == original
    assert arenalab.optimize(path, path, overwrite=True).content == path.read_bytes() != original


@pytest.mark.parametrize(
    "options",
    [{"seconds": -1}, {"seconds": float("nan")}, {"seconds": "3s"}, {"scratch": {9: 1}}, {"out": "."}, {"out": 3}],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(UsageError):
        arenalab.optimize(fragmented(), **options)


def test_a_stored_plan_is_replaced_unless_it_is_as_good():
    first = lowest(flawed.with_offline_plan(fragmented(), {"x": 4096}))
    assert (first.before.head_bytes, first.after.head_bytes) == (4896, 1280)
    assert first.content.count(b"OfflineMemoryAllocation") == 2  # the old one is there, but nothing points to it
    assert arenalab.optimize(first.content).content == first.content


def test_an_unsound_stored_plan_is_replaced_even_by_a_larger_one():
    result = arenalab.optimize(flawed.with_offline_plan(fragmented(), dict.fromkeys(["x", "t0", "t1", "t2"], 0)))
    assert (result.before.head_bytes, result.after.head_bytes) == (800, 1280)
    assert "corrupts" in str(result) and not arenalab.check(result.content, runtime="micro").faults


def test_a_plan_that_needs_a_larger_32_bit_arena_is_not_used():
    g = arenalab.Graph()
    x = g.input("x", (1, 4))
    g.output(g.softmax(x), g.mul(x, x), g.mean(x, [1], keep_dims=True))
    result = arenalab.optimize(g)
    before, after = (arenalab.plan(model, runtime="micro", pointer_bits=32) for model in (g, result.content))
    assert after.smallest_arena_bytes <= before.smallest_arena_bytes
    assert "needs a larger arena on cortex-m" in str(result)


def test_the_report_says_what_else_a_stored_plan_changes():
    result = arenalab.optimize(g := fragmented())
    assert KEEP_THE_ORIGINAL in str(result) and UNUSED_ROWS not in result.notes
    with pytest.raises(KernelError, match="refuses a model with an offline plan"):
        arenalab.plan(result.content, runtime="micro", preserve_all_tensors=True)
    options = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 4}
    operands = g.input("boxes", (1, 3, 4)), g.input("scores", (1, 3, 4)), g.input("anchors", (3, 4))
    outputs = [TensorSpec(f"y{n}", shape) for n, shape in enumerate([(1, 2, 4), (1, 2), (1, 2), (1,)])]
    stored = bytes(flexbuffers.Dumps(options))
    g.output(*g.op("TFLite_Detection_PostProcess", *operands, outputs=outputs, custom_options=stored))
    assert UNUSED_ROWS in arenalab.optimize(g).to_dict()["notes"]
    assert not arenalab.optimize(dense_chain(4, 8, 100, 4)).notes


def test_what_was_checked_is_what_is_written():
    for seed in range(8):
        result = arenalab.optimize(random_graph(seed, 20, "micro").to_bytes(), seconds=60)
        assert replace(arenalab.load(result.content), content=None) == replace(result.after.trace.model, content=None)


def test_the_weights_are_in_memory_once(tmp_path):
    path = dense_chain(2000, 800, 1200, 2000).save(tmp_path / "model.tflite")
    arenalab.optimize(fragmented())  # so that imports are not counted
    tracemalloc.start()
    result = arenalab.optimize(path, tmp_path / "out.tflite")
    assert "Wrote" in str(result) and result.to_dict()["saved_bytes"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * path.stat().st_size


def test_a_search_is_not_begun_if_its_result_could_not_be_checked_in_time(monkeypatch):
    clock = count()  # every look at it takes a second
    monkeypatch.setattr("arenalab.optimizer.countdown.monotonic", lambda: next(clock))
    result = arenalab.optimize(fragmented(), seconds=2, on_progress=print)
    assert result.content == fragmented().to_bytes() and result.timed_out
    assert int(re.match(r"Time ran out, .* Give (\d+) seconds", str(result))[1]) > 2 and "nothing" not in str(result)


def test_vendor_scratch_follows_its_node_and_gets_room():
    result = arenalab.optimize(two_branches(), scratch={2: 512})
    node = result.orders[0].index(2)
    assert node != 2
    assert result.after.head_bytes == result.lower_bound == 1024 + 512 + 2 * 16
    assert arenalab.plan(result.content, runtime="micro", scratch={node: 512}).head_bytes == result.after.head_bytes


def test_scratch_gets_one_gap_where_micro_would_miss_several():
    g = arenalab.Graph()
    x = g.input("x", (64,), "uint8")
    a = g.memory(x, bytes=144)
    b = g.memory(a, x, bytes=16, temporaries=[48, 32, 64])
    d = g.memory(g.memory(b, a, bytes=144), x, bytes=32)
    g.output(g.memory(d, b, bytes=80, temporaries=[96, 80, 80]))
    result = lowest(g)
    assert (result.before.head_bytes, result.after.head_bytes, result.proven) == (400, 384, True)


def test_the_order_is_kept_if_metadata_refers_to_it():
    result = arenalab.optimize(write(replace(two_branches().build(), metadata={"model_control_dependencies": b"\1"})))
    assert not result.orders and "order of nodes is kept" in str(result)


def test_an_order_that_litert_would_compute_wrongly_is_not_used():
    g = arenalab.Graph()
    b = g.reshape(g.dense(g.input("x", (1, 4)), 16), [1, 16])
    wide = g.dense(b, 256)  # better run late, but LiteRT lets MUL overwrite b
    late = g.dense(g.dense(g.mul(g.reshape(b, [1, 16]), 10.0), 512), 4)
    g.output(wide, late)
    result = arenalab.optimize(g)
    assert not arenalab.check(g).faults and not arenalab.check(result.content).faults
    assert "LiteRT would compute it wrongly" in str(result)


def test_a_model_with_a_wrong_shape_is_left_alone():
    model = flawed.chain().build()
    tensors = (*model.main.tensors[:-1], TensorSpec("short", (1, 8)))
    content = write(replace(model, subgraphs=(replace(model.main, tensors=tensors),)))
    result = arenalab.optimize(content)
    assert result.content == content and "Nothing is moved" in str(result)


def test_offsets_compiled_into_an_operator_are_refused():
    g = arenalab.Graph()
    g.output(g.op("ethos-u", x := g.input("x", (4,)), outputs=[x.spec]))
    with pytest.raises(ModelError, match="compiled in"):
        arenalab.optimize(g)


def test_nodes_known_only_by_their_memory_are_shared_and_reordered():
    g = arenalab.Graph()
    x = g.input("x", (16,), "uint8")
    wide = [g.memory(g.memory(x, bytes=1024), bytes=1024, in_place="overwrite") for _ in range(2)]
    g.output(*(g.memory(each, bytes=16) for each in wide))
    assert lowest(g).after.head_bytes == 1024 + 2 * 16


def test_with_no_time_the_gap_is_reported():
    result = arenalab.optimize(fragmented(), seconds=0)
    assert (result.proven, result.gap_bytes) == (False, 320)
    assert "a gap of 320 B" in str(result)


@pytest.mark.parametrize("stage", ["Packing", "Ordering"])
def test_ctrl_c_gives_the_best_so_far(stage, tmp_path):
    def press(text):
        if text.startswith(stage):
            raise KeyboardInterrupt

    result = lowest(random_graph(3, 30, "micro"), tmp_path / "out.tflite", on_progress=press)
    assert result.interrupted and result.saved_bytes and "at least" in str(result)
    assert not arenalab.check(result.path, runtime="micro").faults


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_long_run_in_a_terminal_shows_a_bar(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    countdown = Countdown(10, None)
    countdown.show("early")
    countdown.started -= 5
    countdown.show("late")
    countdown.close()
    shown = capsys.readouterr().err
    assert ("late" in shown and "early" not in shown) if is_terminal else not shown


def test_it_works_without_the_solver_extra(tmp_path):
    script = "import sys; sys.modules.update(numba=None, ortools=None); import arenalab; "
    script += "print(arenalab.optimize(sys.argv[1])); print(arenalab.optimize(sys.argv[1], seconds=0))"
    path = fragmented().save(tmp_path / "model.tflite")
    shown = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout
    assert "to 1,280 B" in shown and "install the solver extra" in shown


@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_the_gallery_is_ranked(runtime):
    plans = rank_planners(fragmented(), runtime=runtime, alignment=16)
    heights = {name: plan.arena_bytes for name, plan in plans.items()}
    assert heights.keys() == PLANNERS.keys() and list(heights.values()) == sorted(heights.values())
    assert heights["exact"] == plans["exact"].floor_bytes < heights["no_reuse"] == 2400
    with pytest.raises(UsageError, match="none can be chosen"):
        rank_planners(fragmented(), planner="greedy")


@pytest.mark.parametrize("name", ["main.cpp", "notes.txt", "weights.tflite"])
def test_a_file_that_holds_no_model_is_never_replaced(tmp_path, name):
    (path := tmp_path / name).write_text("int main() { return 0; }\n")
    with pytest.raises(UsageError, match="is not a model"):
        arenalab.optimize(fragmented(), path, overwrite=True)
    assert path.read_text() == "int main() { return 0; }\n"


def test_in_source_that_holds_another_model_only_the_array_is_replaced(tmp_path):
    path = arenalab.optimize(two_branches(), tmp_path / "main.cpp").path
    path.write_text(path.read_text() + "int main() { return 0; }\n")
    result = arenalab.optimize(fragmented(), path)
    assert arenalab.load(path).content == result.content and path.read_text().endswith("int main() { return 0; }\n")


def test_a_lower_head_that_leaves_the_arena_as_it_is_changes_nothing():
    g = dense_chain(20, 8, 12, 20)
    assert lowest(g).saved_bytes and lowest(g).after.smallest_arena_bytes == lowest(g).before.smallest_arena_bytes
    assert all(arenalab.optimize(g, target=name).content == g.to_bytes() for name in (None, "python", "cortex-m4"))


def test_an_input_that_survived_an_invoke_still_does():
    g = arenalab.Graph()
    x = g.input("x", (1, 512))
    g.output(g.add(g.logistic(g.neg(x)), g.tanh(x)))
    kept, reused = arenalab.optimize(g), arenalab.optimize(g, reuse_inputs=True)
    assert kept.saved_bytes > 0 and kept.reusable_bytes == reused.saved_bytes - kept.saved_bytes > 0
    assert "--reuse-inputs" in str(kept) and "--reuse-inputs" not in str(reused)
    once_set = (*random_runs(g.to_bytes(), 1), [])
    verdicts = judge([Case(content, once_set) for content in (g.to_bytes(), kept.content, reused.content)])
    assert [(first[0] == second[0]).all() for first, second in (each.outputs for each in verdicts)] == [1, 1, 0]


@pytest.mark.parametrize("seed", range(6))
def test_with_no_target_no_build_is_worse_off(seed):
    old = arenalab.load(write(convolutional(seed, "int8", layers=5)))
    new = arenalab.load(arenalab.optimize(old, seconds=60, split=seed < 2).content)
    for build in (build for target in TARGETS.values() for build in (target, *other_sdks(target))):
        before, after = (arenalab.verdict(model, target=build) for model in (old, new))
        assert not before or (after and after.needed_bytes <= before.needed_bytes) or build.sdk.name == "esphome"


def test_a_changed_graph_drops_its_stored_plan():
    stored = arenalab.load(flawed.with_offline_plan(two_branches(), {"x": 4096}))
    assert "OfflineMemoryAllocation" in stored.metadata and not arenalab.quantize(stored).metadata
    assert arenalab.plan(stored, runtime="micro", order=[0, 1, 2, 3]).offline
    moved = arenalab.plan(stored, runtime="micro", order=[0, 2, 1, 3])
    assert not moved.offline and moved.verdict

"""Fits, does not fit, does not run or cannot tell."""

import json
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.cli import main
from arenalab.graph.flatbuffer.writer import write


def graph(build, *shape, type="float32"):
    g = arenalab.Graph()
    g.output(build(g, g.input("x", shape or (1, 64), type)))
    return g


def with_signature(g, dimensions):
    model = g.build()
    tensors = (replace(model.main.tensors[0], shape_signature=dimensions), *model.main.tensors[1:])
    return write(replace(model, subgraphs=(replace(model.main, tensors=tensors),)))


def sized_by_its_shape():
    """LiteRT learns the size only in Invoke, but it is the same in every run."""

    def build(g, x):
        shape = g.op("MAXIMUM", g.op("SHAPE", x), g.constant(np.array([100, 64], np.int32)))
        return g.neg(g.op("BROADCAST_TO", x, g.op("ABS", shape)))

    return graph(build)


def two_signatures():
    g = graph(lambda g, x: g.neg(x), 1, 4)
    g.signature("small")
    large = g.entry_point("large")
    large.output(large.tanh(large.input("z", (1, 1024))))
    return g


@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_the_last_byte_decides(runtime):
    tour = arenalab.example("tour")
    needed = arenalab.plan(tour, runtime=runtime).needed_bytes
    fits, over = (arenalab.verdict(tour, budget, runtime=runtime, delegate="none") for budget in (needed, needed - 1))
    assert (fits.outcome, bool(fits), fits.savings) == ("fits", True, ())
    assert (over.outcome, bool(over)) == ("does not fit", False)
    assert "1 B over" in over.reason


@pytest.mark.parametrize(
    ("model", "runtime", "outcome", "words"),
    [
        (graph(lambda g, x: g.neg(x)), "micro", "fits", "to spare"),
        (graph(lambda g, x: g.op("GELU", x)), "micro", "does not run", "GELU"),
        (graph(lambda g, x: g.op("Unheard", x)), "micro", "cannot tell", "Unheard"),
        (graph(lambda g, x: g.op("Unheard", x)), "lite", "cannot tell", "@arenalab.kernel"),
        (arenalab.example("dynamic"), "lite", "cannot tell", "--run"),
        (graph(lambda g, x: g.mean(x, [1])), "lite", "fits", "to spare"),
        (with_signature(graph(lambda g, x: g.neg(x), 1, 1, 3), (-1, 1, 3)), "lite", "fits", "to spare"),
        (with_signature(graph(lambda g, x: g.neg(x), 1, 1, 3), (-1, -1, 3)), "lite", "cannot tell", "--resize 1x224x3"),
        (with_signature(graph(lambda g, x: g.neg(x), 1, 1, 3), (1, -1, 3)), "micro", "cannot tell", "cannot resize"),
    ],
)
def test_everything_gives_the_same_verdict(model, runtime, outcome, words, tmp_path, capsys):
    path = tmp_path / "model.tflite"
    path.write_bytes(model if isinstance(model, bytes) else write(model.build()))
    verdict, plan = arenalab.verdict(path, "1M", runtime=runtime), arenalab.plan(path, runtime=runtime, budget=2**20)
    assert verdict.outcome == outcome
    assert words in str(verdict)
    assert str(plan).splitlines()[0] == verdict.headline
    assert plan.to_dict()["is_lower_bound"] == plan.is_lower_bound == verdict.is_lower_bound

    flags = ["plan", str(path), "--runtime", runtime, "--budget", "1M"]
    assert main([*flags, "--json"]) == (outcome != "fits")
    assert json.loads(capsys.readouterr().out)["verdict"] == verdict.to_dict()
    assert main([*flags, "--accept-lower-bound"]) == (outcome == "does not run")
    assert main(flags[:-2]) == (outcome == "does not run")


def test_the_steppers_diagnosis_is_the_verdict():
    over = arenalab.verdict(arenalab.example("tour"), 100)
    assert over.headline in str(arenalab.why(arenalab.example("tour"), budget=100))


def test_a_lower_bound_over_the_budget_does_not_fit():
    assert arenalab.verdict(arenalab.example("dynamic"), 1, accept_lower_bound=True).outcome == "does not fit"


def test_a_model_that_fails_to_allocate_does_not_run(capsys):
    verdict = arenalab.verdict(arenalab.example("tour"), "1M", resize={"x": [1, 4, 4, 7]})
    assert (verdict.outcome, "Node 0 (CONV_2D)" in verdict.reason) == ("does not run", True)
    assert main(["plan", "example:tour", "--resize", "1x4x4x7", "--budget", "1M"]) == 1


def test_an_arena_that_is_too_small_does_not_fit():
    assert arenalab.verdict(arenalab.example("tour"), runtime="micro", arena_size=1000).outcome == "does not fit"


def test_resizing_settles_an_input_of_any_size():
    model = with_signature(graph(lambda g, x: g.neg(x), 1, 1, 16), (1, -1, 16))
    plan = arenalab.plan(model, resize={"x": [1, 100, 16]})
    assert (plan.is_lower_bound, plan.needed_bytes) == (False, 2 * 6400)


def test_a_run_settles_a_size_that_follows_from_shapes():
    planned, ran = arenalab.plan(sized_by_its_shape()), arenalab.plan(sized_by_its_shape(), run=True)
    assert (planned.is_lower_bound, ran.is_lower_bound) == (True, False)
    assert ran.heap_bytes >= 25_600
    assert planned.needed_bytes < 25_600 < 2 * 25_600 < ran.needed_bytes


def test_a_run_does_not_settle_a_size_that_follows_from_the_data():
    model = graph(lambda g, x: g.op("WHERE", x), 64, type="bool")
    few, many = (arenalab.plan(model, inputs=np.arange(64) < n) for n in (1, 64))
    assert (few.heap_bytes, many.heap_bytes) == (8, 512)
    assert (few.verdict.outcome, "depends on the values" in few.verdict.reason) == ("cannot tell", True)


def test_every_signature_is_reported_and_counted():
    plan = arenalab.plan(two_signatures())
    assert [(each.key, each.bytes) for each in plan.signatures] == [("small", 80), ("large", 8192)]
    assert (plan.needed_bytes, plan.is_lower_bound) == (8272, False)
    assert "8,192  large" in str(plan)
    assert arenalab.plan(two_signatures(), resize={"z": [2, 1024]}).needed_bytes == 80 + 16384


def test_resource_variables_count_on_litert():
    plan = arenalab.plan(arenalab.example("counter"))
    assert (plan.is_lower_bound, plan.heap_bytes > 0) == (False, True)
    assert plan.needed_bytes == arenalab.plan(arenalab.example("counter"), run=True).needed_bytes


def test_the_saving_from_optimize_is_what_optimize_saves():
    model = arenalab.example("fragmented")
    savings = {saving.lever: saving.bytes for saving in arenalab.verdict(model, 100, runtime="micro").savings}
    optimized = arenalab.optimize(model, seconds=5, target="python")
    assert savings["optimize"] == optimized.before.needed_bytes - optimized.after.needed_bytes > 0


def test_the_other_savings_are_those_of_the_changed_model():
    def network(channels=16):
        return graph(lambda g, x: g.mean(g.conv(g.conv(x, channels, size=1), 1, size=1), [1, 2]), 1, 32, 32, 4)

    def floor(model, **options):
        return arenalab.plan(model, kernels="reference", **options).floor_bytes

    savings = {s.lever: s.bytes for s in arenalab.verdict(network(), 100, kernels="reference").savings}
    assert savings == {
        "int8": floor(network()) - floor(arenalab.quantize(network())),
        "peak": floor(network()) - floor(network(channels=8)),
        "input": 32 * 32 * 4 * 4,
    }


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.startswith("arenalab 0.")


def test_a_budget_holds_for_the_interpreter_that_litert_makes_by_default():
    tour = arenalab.example("tour")
    bare, default = (arenalab.plan(tour, delegate=name).needed_bytes for name in ("none", "xnnpack"))
    assert arenalab.plan(tour).needed_bytes == bare < default
    assert arenalab.verdict(tour, bare).needed_bytes == arenalab.plan(tour, budget=bare).needed_bytes == default
    assert not arenalab.verdict(tour, bare)
    assert arenalab.verdict(tour, bare, delegate="none") and arenalab.verdict(tour, bare, kernels="reference")


def test_wrong_outputs_never_fit():
    broken = arenalab.example("alias_overwrite")
    verdict = arenalab.verdict(broken, "1M", delegate="none", accept_lower_bound=True)
    assert verdict.outcome == "does not run" and arenalab.check(broken).faults[0].text in verdict.reason
    assert not arenalab.check(broken) and arenalab.check(broken, sharing="safe")
    assert arenalab.verdict(broken, "1M", delegate="none", sharing="safe")
    assert not arenalab.verdict(arenalab.example("tour"), "1M", runtime="micro", offsets={"x": 0, "skip": 0})

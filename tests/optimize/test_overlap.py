"""Outputs that overlap their inputs: the leads, the sanitizer, the search, and what the file remembers."""

import json
import random
import warnings
from dataclasses import replace
from itertools import product

import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.order import PLANNED_FOR
from arenalab.kernels.textbook.loops import loops_of
from arenalab.micro.planning.overlap import Overlaps
from arenalab.micro.sizing.arena import SizedRuntime
from arenalab.packing.interlock import Interlock, Nest
from arenalab.packing.problem import Buffer, meetings
from arenalab.settings import Settings
from convolutional import TYPES, convolutional
from flawed import with_offline_plan
from judges import real_lite, run_real
from micro_judge import Case, judge, random_runs, run_ours


def lone_layer(seed, type="float32"):
    """From x to y, small enough for the textbook's loops."""
    rng, g = random.Random(seed), arenalab.Graph(f"layer{seed}", seed)
    x = g.input("x", (rng.randint(1, 2), rng.randint(5, 8), rng.randint(5, 7), rng.randint(1, 4)))
    window = {name: (rng.randint(1, 3), rng.randint(1, 3)) for name in ("size", "stride")}
    window |= {"padding": rng.choice(["same", "valid"]), "name": "y"}
    layers = [
        lambda: g.conv(x, rng.randint(1, 5), dilation=rng.randint(1, 2), **window),
        lambda: g.depthwise(x, multiplier=rng.randint(1, 3), dilation=rng.randint(1, 2), **window),
        lambda: g.max_pool(x, **window),
        lambda: g.average_pool(x, **window),
        lambda: g.pad(x, [[rng.randint(0, 2), rng.randint(0, 1)] for _ in x.shape], name="y"),
    ]
    g.output(layers[seed % len(layers)]())
    return replace(arenalab.load((g if type == "float32" else arenalab.quantize(g)).to_bytes()), name=f"layer{seed}")


def safe_lead(model, target="python", sdk=None):
    return Overlaps(model.main.tensors, arenalab.target(target, sdk)).safe_lead(model.main.nodes[0])


def with_lead(model, lead):
    return with_offline_plan(model, {"x": max(lead, 0), "y": max(-lead, 0)})


def overlapped(model, target="python", **options):
    options = {"overlap": True, "reuse_inputs": True, "seconds": 120, "on_progress": lambda _: None} | options
    return arenalab.optimize(model, target=target, **options)


def flat(outputs):
    return [array.tobytes() for run in outputs for array in run]


def chain(size=3):
    g = arenalab.Graph("chain")
    g.output(g.conv(g.conv(g.input("x", (1, 24, 16, 8)), 8, size, name="a"), 8, size, name="y"))
    return arenalab.load(arenalab.quantize(g).to_bytes())


@pytest.mark.parametrize("type", ["float32", "int8"])
def test_the_safe_lead_is_the_least_that_the_textbooks_loops_bear(type):
    for model in (lone_layer(seed, type) for seed in range(20)):
        runtime, touches = SizedRuntime(model, Settings(runtime="micro")), []
        runtime.allocate_tensors()
        [op] = runtime.main.execution_plan
        loops_of(op).run(watch=touches.append)
        written, needed = 0, []
        for touch in touches:
            written += touch.is_write
            needed += [written - touch.element] * (touch.operand == "x")
        assert safe_lead(model) == max(needed) * op.output.dtype.itemsize, model.name


def test_one_byte_less_is_a_fault_and_our_run_is_spoiled_as_the_real_one_is():
    models = [model for model in (lone_layer(seed, "int8") for seed in range(25)) if safe_lead(model) > 0]
    plans = [(model, less, with_lead(model, safe_lead(model) - less)) for model in models for less in (0, 1)]
    runs, spoiled = {model.name: random_runs(model.content, 3) for model in models}, 0
    real = judge([Case(content, runs[model.name]) for model, _, content in plans])
    for (model, less, content), verdict in zip(plans, real, strict=True):
        faults = arenalab.check(content, runtime="micro").faults
        assert [(fault.kind, fault.element is not None) for fault in faults] == [("overlap", True)] * less
        assert flat(run_ours(content, runs[model.name])) == flat(verdict.outputs)
        is_right = flat(verdict.outputs) == flat(run_ours(model.content, runs[model.name]))
        assert is_right or less
        spoiled += not is_right
    assert spoiled > len(models) / 2  # a spoiled value may be no window's largest


def test_a_fault_names_the_element_and_the_lead():
    g = arenalab.Graph()
    g.output(g.depthwise(g.input("x", (1, 4, 4, 4)), name="y"))
    assert safe_lead(g.build()) == 5 * 16  # a row and a pixel
    [fault] = arenalab.check(g, runtime="micro", offsets={"x": 64, "y": 0}).faults
    assert fault.element == (0, 0, 0, 0) and "writing y[0, 1, 0, 0] spoils x[0, 0, 0, 0]" in fault.text
    assert "at least 80 B below x" in fault.cure
    assert arenalab.check(g, runtime="micro", offsets={"x": 80, "y": 0})
    assert not arenalab.check(g, offsets={"x": 128, "y": 0})  # LiteRT's kernels have no known order
    with pytest.warns(UserWarning, match="overlaps tensors that are alive together"):
        arenalab.MicroInterpreter(model_content=with_lead(g.build(), 64))


@pytest.mark.parametrize("type", TYPES)
def test_random_graphs_compute_the_same_on_the_real_micro(type):
    results = [overlapped(write(convolutional(seed, type))) for seed in range(8)]
    results += [overlapped(write(convolutional(seed, type, layers=4)), split=True, seconds=3) for seed in (3, 5)]
    assert sum(bool(result.savings.get("overlap")) for result in results) >= 4
    cases = []
    for result in results:
        runs = random_runs(old := result.before.trace.model.content, 2)
        cases += [Case(old, runs), Case(result.content, runs, (result.after.smallest_arena_bytes,))]
    verdicts = judge(cases)
    for result, case, before, after in zip(results, cases[::2], verdicts[::2], verdicts[1::2], strict=True):
        assert flat(after.outputs) == flat(before.outputs) and all(after.works.values())
        assert after.head == result.after.head_bytes == before.head - sum(result.savings.values())
        assert "failed its check" not in str(result) and not result.after.warnings
        assert flat(run_ours(result.content, case.runs)) == flat(run_ours(case.content, case.runs))
    lite = [flat([run_real(real_lite(case.content), case.runs[0])]) for case in cases[:2]]
    assert lite[0] == lite[1]


def test_strips_lie_inside_their_maps_where_the_convolutions_cannot_overlap():
    model = chain(size=1)
    assert not overlapped(model, "cortex-m4").overlaps
    copied, nested = (overlapped(model, "cortex-m4", split=True, overlap=each) for each in (False, True))
    nodes = nested.after.trace.model.main.nodes
    assert {nodes[number].op for number in nested.overlaps} == {"SLICE", "CONCATENATION"}
    assert nested.after.smallest_arena_bytes < copied.after.smallest_arena_bytes
    assert nested.after.floor_bytes <= nested.after.head_bytes
    runs = random_runs(model.content, 2)
    before, after = judge([Case(model.content, runs), Case(nested.content, runs)])
    assert flat(after.outputs) == flat(before.outputs)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        arenalab.MicroInterpreter(model_content=nested.content, target="cortex-m4")


def test_strips_that_run_backwards_climb_where_a_chain_would_sink():
    g = arenalab.Graph()
    g.output(g.conv(g.conv(g.input("x", (1, 32, 16, 16)), 16, 1), 16, 1))
    model, heads = arenalab.quantize(g), []
    for backwards in (False, True):
        regions = [arenalab.Region(n, n, [8, 16, 24], release=0, backwards=backwards and n == 1) for n in (0, 1)]
        heads.append(overlapped(arenalab.in_strips(model, *regions), "cortex-m4").after.head_bytes)
    assert heads == [8192 + 2 * 2048, 8192 + 2048]


def test_a_nested_slice_outlives_its_input_but_not_its_bytes():
    g = arenalab.Graph()
    x = g.input("x", (4, 4))
    top, rest = g.slice(x, [0, 0], [2, 4], name="top"), g.slice(x, [1, 0], [2, 4], name="rest")
    g.output(g.concatenation(g.neg(top, name="a"), g.neg(rest, name="b"), axis=0, name="y"))
    offsets = {"x": 64, "top": 64, "rest": 80, "a": 48, "b": 112, "y": 160}
    assert [f.kind for f in arenalab.check(g, runtime="micro", offsets=offsets).faults] == ["overlap"]
    assert arenalab.check(g, runtime="micro", offsets=offsets | {"a": 0, "b": 32, "y": 0})
    [fault] = arenalab.check(g, runtime="micro", offsets=offsets | {"a": 64}).faults
    assert "reads rest after" in fault.text
    assert not arenalab.check(g, runtime="micro", offsets=offsets | {"a": 32, "b": 0, "y": 0})


@pytest.mark.parametrize(
    ("target", "sdk", "allowed"),
    [
        ("cortex-m-reference", None, (1, 3)),
        ("cortex-m4", None, (3,)),
        ("cortex-m4", "arduino", (3,)),
        ("cortex-m4", "zephyr", ()),
        ("cortex-m55", None, ()),
        ("esp32", None, (1, 3)),
        ("esp32", "esphome", ()),
        ("esp32-s3", None, ()),
    ],
)
def test_each_target_allows_its_own_routines(target, sdk, allowed):
    assert tuple(size for size in (1, 3) if safe_lead(chain(size), target, sdk) is not None) == allowed


def test_a_lead_by_hand_is_judged_for_each_target():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 4, 4, 16)), 16, 1, name="y"))
    content = with_lead(arenalab.load(arenalab.quantize(g)), 16)
    assert arenalab.verdict(content, target="esp32") and arenalab.verdict(content, target="cortex-m4") == "does not run"
    assert arenalab.plan(content, runtime="micro").by_target["cortex-m4"].remark == "may not run correctly"


def test_an_unknown_kernel_does_not_overlap():
    mine = arenalab.target("cortex-m4").derive("mine", scratch={"CONV_2D": lambda op: 16})
    assert overlapped(chain(), mine).overlaps == []
    assert 0 in overlapped(chain()).overlaps and 0 not in overlapped(chain(), scratch={0: 16}).overlaps


def test_it_needs_a_target_and_a_budget_tries_it_before_strips():
    with pytest.raises(UsageError, match="target="):
        arenalab.optimize(chain(), overlap=True)
    plain, lowest = (overlapped(chain(), overlap=each).after.smallest_arena_bytes for each in (False, True))
    assert not overlapped(chain(), overlap=None, budget=plain).overlaps
    tight = overlapped(chain(), overlap=None, budget=lowest)
    assert tight.verdict and tight.overlaps and not tight.strips
    assert not overlapped(chain(), overlap=False, budget=lowest).overlaps
    savings = {each.lever: each.bytes for each in arenalab.verdict(chain(), lowest, target="python").savings}
    assert savings["overlap"] == plain - lowest


def test_an_input_that_survived_still_does():
    g = arenalab.Graph()
    small = g.max_pool(g.input("x", (1, 32, 32, 8)), 4)
    g.output(g.conv(g.conv(small, 16), 16))
    kept, reused = (overlapped(g, reuse_inputs=each) for each in (False, True))
    assert kept.kept_inputs and 0 not in kept.overlaps and 0 in reused.overlaps


def test_the_file_remembers_its_target_until_it_is_planned_again():
    model = arenalab.load(overlapped(chain(), "cortex-m4").content)
    assert json.loads(model.metadata[PLANNED_FOR]) == {"version": 1, "target": "cortex-m4", "sdk": "upstream"}
    assert arenalab.verdict(model, "1MiB", target="stm32f411")
    for other in ({"target": "cortex-m55"}, {"target": "cortex-m4", "sdk": "arduino"}, {"runtime": "micro"}):
        assert "does not run" in repr(arenalab.verdict(model, "1MiB", **other))
    assert [name for name, each in arenalab.plan(model, runtime="micro").by_target.items() if each.runs] == [
        "cortex-m4"
    ]
    again = arenalab.load(arenalab.optimize(model, target="cortex-m55").content)
    assert PLANNED_FOR not in again.metadata and arenalab.verdict(again, "1MiB", target="cortex-m55")
    for stored in (b"", b"[1]", b'{"version": 2, "target": "cortex-m4", "sdk": "upstream"}'):
        unknown = replace(model, metadata={**model.metadata, PLANNED_FOR: stored}, content=None)
        assert "does not say which" in repr(arenalab.verdict(unknown, "1MiB", target="cortex-m4"))


@pytest.mark.parametrize("seed", range(12))
def test_the_search_finds_the_lowest_plan_and_proves_it(seed):
    rng = random.Random(seed)
    buffers = [Buffer(id, rng.randint(2, 3), id, id + rng.randint(1, 2)) for id in range(4)]
    leads = {(id, id + 1): rng.randint(-1, 2) for id in range(3) if rng.random() < 0.7}
    buffers.append(Buffer(4, 1, 0, 3))  # it outlives its host

    def height(at):
        pairs = [(a, b) for a, b in meetings(buffers) if {a.id, b.id} != {0, 4}]
        above = lambda a, b: at[a.id] - at[b.id] >= leads.get((a.id, b.id), b.size)  # noqa: E731
        return max(at[b.id] + b.size for b in buffers) if all(above(a, b) or above(b, a) for a, b in pairs) else 99

    best, offers = min(height([*at, at[0] + 1]) for at in product(range(9), repeat=4)), []
    bound = Interlock(buffers, {4: Nest(0, 1)}, leads, 1).lower(0, 20, offers.append, lambda: True)
    assert bound == height(offers[-1]) == best

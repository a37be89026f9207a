import json
import re
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.analysis.explain.sentences import narrate
from arenalab.analysis.record.recording import record_with
from arenalab.common.errors import KernelError, UsageError
from arenalab.graph.model import Kind, TensorId, TensorSpec
from arenalab.micro.offline import METADATA_NAME, encode_offline_plan, read_offline_plan
from arenalab.settings import Settings
from arenalab.trace import events, micro_events


def plan(model, **options):
    return arenalab.plan(model, runtime="micro", **options)


def lives(found):
    return {row["name"]: (row["first_node"], row["last_node"]) for row in found.to_dict()["tensors"]}


def fix(g, **offsets):
    ids = {spec.name: TensorId(0, index) for index, spec in enumerate(g.specs)}
    g.metadata[METADATA_NAME] = encode_offline_plan(g.build(), {ids[name]: at for name, at in offsets.items()})
    return g


def looping():
    g = arenalab.Graph()
    x = g.input("x", (4,))
    g.output(g.while_(lambda g, i, x: g.less(i, 3), lambda g, i, x: (g.add(i, 1), g.tanh(x)), 0, x)[1])
    return g


def test_an_input_is_reused_and_nothing_runs_in_place(chain):
    found = plan(chain)
    assert lives(found) == {"x": (0, 1), "a": (1, 2), "b": (2, 3), "y": (3, 3)}
    assert found.offset("x") == found.offset("b") != found.offset("a")
    assert found.head_bytes == found.floor_bytes == 512
    assert found.trace.timeline == ((0, None), (0, 0), (0, 1), (0, 2))


def test_the_tail_is_itemized(chain):
    found = plan(chain)
    items = {item.what: item.bytes for item in found.tail}
    assert (items["tensor records"], items["node records"], items["kernel data"]) == (24 * 8, 64 * 3, 72 + 16 + 72)
    assert sum(items.values()) == found.tail_bytes
    assert json.loads(json.dumps(found.to_dict()))["tail_bytes"] == found.tail_bytes
    assert plan(chain, arena_size=4096).state.arenas[0].tail == found.tail_bytes


def test_32_bits_shrink_only_the_tail_and_stand_for_a_target(chain):
    wide, narrow = plan(chain), plan(chain, pointer_bits=32)
    assert narrow.head_bytes == wide.head_bytes
    assert {item.what: item.bytes for item in narrow.tail}["tensor records"] == 12 * 8
    assert "on cortex-m-reference" in str(narrow)
    assert "derived" not in str(wide)


def test_the_report_leads_with_the_size(counter):
    found = plan(counter)
    text = str(found)
    assert text.startswith(f"counter needs an arena of {found.smallest_arena_bytes:,} B")
    for phrase in ("The peak is at node", "reference kernels", "planner's own tables", "a table of 1 slot"):
        assert phrase in text


@pytest.mark.parametrize("name", ["chain", "counter"])
def test_every_size_below_the_smallest_fails_and_tells_the_whole_shortfall(name, request):
    model = arenalab.load(request.getfixturevalue(name))
    smallest, regions = plan(model).smallest_arena_bytes, set()
    for size in [*range(1, smallest, 23), smallest - 1]:
        trace = arenalab.record(model, runtime="micro", arena_size=size)
        failed, stopped = (step.event for step in trace.steps[-2:])
        assert isinstance(failed, micro_events.RequestFailed)
        assert stopped.failed
        assert f"The whole shortfall is {smallest - size:,} B: give it at least {smallest:,} B" in stopped.reason
        assert failed.what in stopped.reason
        assert failed.node is None or f"node {failed.node} (" in stopped.reason
        assert all(sentence.endswith(".") for *_, sentence in narrate(trace))
        regions.add(failed.region)
    assert regions == {"head", "temporary section", "tail"}
    for size in range(smallest, smallest + 17):
        assert plan(model, arena_size=size).smallest_arena_bytes == smallest


def test_the_two_ends_never_cross(counter):
    for _, _, state in arenalab.record(counter, runtime="micro").replay():
        arena = state.arenas[0]
        assert max(arena.high_water, arena.temp) + arena.tail <= arena.capacity


def test_vendor_scratch(chain):
    found = plan(chain, scratch={1: 1000})
    [row] = found.to_dict()["scratch"]
    assert (row["bytes"], row["temporary_of"], row["first_node"], row["last_node"]) == (1000, 1, 2, 2)
    assert found.head_bytes == 512 + 1008
    assert "1,000 B of vendor scratch at node 1" in str(found)


def test_scratch_follows_its_node_into_another_order():
    g = arenalab.Graph()
    x = g.input("x", (4,))
    g.output(g.neg(x), g.tanh(x))
    [row] = plan(g, scratch={0: 8}, order=[1, 0]).to_dict()["scratch"]
    assert row["temporary_of"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scratch": {9: 1}}, "no node 9"),
        ({"scratch": {"a": 1}}, "no node 'a'"),
        ({"scratch": {0: -1}}, "whole number"),
        ({"resize": {0: [2, 64]}}, "Micro cannot resize"),
        ({"offsets": {1: 0}}, "not in the head"),
        ({"planner": lambda buffers, alignment: {}}, "no offset"),
    ],
)
def test_wrong_options(chain, options, message):
    with pytest.raises(UsageError, match=message):
        plan(chain, **options)


def test_what_if(chain):
    assert plan(chain, keep=["x"]).head_bytes == 768
    assert plan(chain, alignment=100).head_bytes == 600
    assert plan(chain, offsets={"a": 1024}).head_bytes == 1280
    assert plan(chain, planner="no_reuse").head_bytes == plan(chain, preserve_all_tensors=True).head_bytes == 1024
    forever = plan(chain, lifetimes=lambda graph: dict.fromkeys(range(len(graph.tensors)), (0, None)))
    assert lives(forever) == {"x": (0, 3), "a": (1, 3), "b": (1, 3), "y": (1, 3)}


def test_a_users_planner_is_asked_once(chain):
    calls = []

    def stack(buffers, alignment):
        calls.append(buffers)
        return {buffer.id: 512 * number for number, buffer in enumerate(buffers)}

    assert plan(chain, planner=stack).head_bytes == 3 * 512 + 256
    assert len(calls) == 1


def test_a_users_kernel_gets_scratch_in_the_head_and_state_in_the_tail(register):
    @register("Accumulate")
    def accumulate(op):
        doubled = op.temporary("doubled", (100,), "float32")
        total = op.temporary("total", (100,), "float32", persistent=True)

        def invoke():
            doubled.write(2 * op.input(0).array)
            total.write(total.array + doubled.array)
            op.output.write(total.array)

        return invoke

    g = arenalab.Graph()
    g.output(g.op("Accumulate", g.input("x", (100,))))
    found = plan(g)
    assert (found.head_bytes, found.is_lower_bound, found.warnings) == (1200, False, [])
    assert ("persistent buffer", 1, 400) in found.tail
    trace = arenalab.record(g, [np.ones(100, np.float32)] * 2, runtime="micro")
    assert [event.values[0, 1].mean for _, event in trace.events(events.InvokeFinished)] == [2, 4]


@pytest.mark.parametrize(("shapes", "message"), [([(1,)] * 13, "Micro allows 12"), ([None], "no heap")])
def test_scratch_that_micro_cannot_give(register, shapes, message):
    @register("Greedy")
    def greedy(op):
        for number, shape in enumerate(shapes):
            op.temporary(f"t{number}", shape, "int8")
        return lambda: None

    g = arenalab.Graph()
    g.output(g.op("Greedy", g.input("x", (1,))))
    with pytest.raises(KernelError, match=message):
        plan(g)


def test_a_memory_only_node_has_its_temporaries_as_scratch():
    g = arenalab.Graph()
    g.output(g.memory(g.input("x", bytes=32), bytes=64, temporaries=128))
    assert (plan(g).head_bytes, plan(g).warnings) == (224, [])


def test_an_unknown_operator_is_planned_as_a_lower_bound_and_walked():
    g = arenalab.Graph()
    g.output(g.op("Mystery", g.input("x", (4,)), shape=(8,)))
    assert (plan(g).head_bytes, plan(g).is_lower_bound) == (48, True)
    assert "lower bound" in str(plan(g)).splitlines()[0]
    trace = arenalab.record(g, runtime="micro")
    assert [event.node for _, event in trace.events(events.Invoked)] == [0]
    assert not trace.stopped.failed


def test_a_stored_shape_that_is_wrong_is_planned_and_warned_of():
    g = arenalab.Graph()
    g.output(g.neg(g.input("x", (64,)), name="y"))
    g.specs[1] = replace(g.specs[1], shape=(1,))
    found = plan(g)
    assert found.head_bytes == 256 + 16
    assert re.match(r"The file gives y the shape \[1\], but node 0 \(NEG\) computes \[64\]", found.warnings[0])
    assert arenalab.record(g, runtime="micro").stopped.failed


def test_a_tensor_that_nothing_reaches_still_takes_bytes(chain):
    chain.tensor(TensorSpec("orphan", (1000,)))
    found = plan(chain)
    assert (lives(found)["orphan"], found.head_bytes) == ((-1, -1), 4000)
    assert any("never reaches orphan" in sentence for *_, sentence in narrate(found.trace))


def test_offline_plans_are_read_as_they_were_written(chain):
    found = plan(fix(chain, a=512))
    assert list(read_offline_plan(chain.build()).values()) == [512]
    assert (found.offset("a"), found.head_bytes, found.warnings) == (512, 768, [])
    assert "fixes 1 offset and leaves 3 buffers" in str(found)
    with pytest.raises(KernelError, match="linear planner refuses"):
        plan(chain, preserve_all_tensors=True)


def test_only_harmful_offline_plans_are_warned_of(chain):
    assert plan(fix(chain, a=0, b=0)).warnings == []  # TANH can work in place
    assert "writes a over x" in plan(fix(chain, x=0, a=0)).warnings[0]
    assert "not multiples of 16: a at 35" in plan(fix(chain, a=35)).warnings[0]


def test_an_offline_offset_moves_a_variable_to_the_head():
    g = arenalab.Graph()
    g.output(g.add(g.input("x", (4,)), g.variable("state", (4,))))
    assert plan(g).state.tensors[0, 1].kind is Kind.PERSISTENT
    found = plan(fix(g, state=0))
    assert lives(found)["state"] == (-1, 1)
    assert found.floor_bytes == 48
    assert found.verdict  # nothing comes after its last use
    g.output(g.tanh(g.tanh(g.input("y", (4,)), name="t"), name="u"))
    lost = plan(fix(g, state=0, t=0))
    assert "The value of state is lost" in lost.verdict.reason


@pytest.mark.parametrize("stored", [b"", b"\0" * 13, np.array([0, 1, 8, -2, *[0] * 7], "<i4").tobytes()])
def test_a_damaged_offline_plan(chain, stored):
    chain.metadata[METADATA_NAME] = stored
    with pytest.raises(KernelError, match="Write the plan again"):
        plan(chain)


@pytest.mark.parametrize(("compute", "bodies"), [(True, 3), (False, 1)])
def test_a_called_subgraph_runs_one_level_deeper(compute, bodies):
    trace = record_with(looping().build(), Settings(runtime="micro"), compute=compute)
    run = trace.steps[trace.allocated + 1 :]
    assert [(type(step.event).__name__, step.depth) for step in run[:6]] == [
        ("InvokeStarted", 0),
        ("Calling", 0),
        ("InvokeStarted", 1),
        ("Invoked", 1),
        ("InvokeFinished", 1),
        ("Calling", 0),
    ]
    assert (type(run[-2].event), run[-2].depth) == (events.Invoked, 0)
    assert sum(event.purpose == "body" for _, event in trace.events(events.Calling)) == bodies
    assert arenalab.check(trace).faults == []


def test_an_endless_loop_meets_the_limit(monkeypatch):
    monkeypatch.setattr(arenalab.limits, "loop_iterations", 2)
    assert "loop_iterations" in arenalab.record(looping(), runtime="micro").stopped.reason


def test_variables_show_their_values_from_one_invocation_to_the_next(counter):
    trace = arenalab.record(counter, [np.ones(2, np.float32)] * 2, runtime="micro")
    assigned = [event.values[event.tensor].mean for _, event in trace.events(events.VariableAssigned)]
    assert assigned == [10, 11, 12]
    handle = trace.state(-1).tensors[0, 0]
    assert (handle.kind, handle.bytes, handle.value.mean) == (Kind.PERSISTENT, 8, 12)


def test_a_huge_plan_allocates_nothing():
    g = arenalab.Graph()
    g.output(g.neg(g.input("x", (2**15, 2**15))))
    assert plan(g).head_bytes == 2**33
    assert "committed_bytes" in arenalab.record(g, runtime="micro").stopped.reason

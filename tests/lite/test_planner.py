"""Each of the planner's methods and sharing rules, on memory-only graphs whose plans can be worked out by hand."""

import numpy as np
import pytest

import arenalab
from arenalab import Graph
from arenalab.graph.model import Kind, TensorSpec
from arenalab.lite.runtime import LiteRuntime
from arenalab.packing.problem import NEVER
from arenalab.settings import Settings
from arenalab.trace import events
from judges import assert_like_litert, our_lite, run_ours


def chain():
    g = Graph()
    a = g.memory(g.input("x", bytes=64), bytes=256, name="a")
    b = g.memory(a, bytes=128, temporaries=[192], name="b")
    c = g.memory(b, bytes=200, name="c")
    g.output(g.memory(c, g.variable("state", (10,), "uint8"), bytes=32, name="y"))
    return g


def offsets(main):
    return {tensor.name: tensor.offset for tensor in main.tensors if tensor.kind is Kind.ARENA}


def lives(main):
    planned = main.planner.lives
    return {tensor.name: (first, planned.last[tensor]) for tensor, first in planned.first.items()}


CHAIN_OFFSETS = {"x": 0, "a": 64, "b": 512, "c": 64, "y": 320, "temporary": 320}


def test_plan_allocations_gives_lives_and_no_offsets():
    main = LiteRuntime(chain().build(), Settings()).main
    main.planner.plan_allocations()
    assert lives(main) == {"state": (0, NEVER), "x": (0, NEVER), "a": (0, 1), "b": (1, 2), "c": (2, 3), "y": (3, NEVER)}
    assert set(offsets(main).values()) == {None}


def test_execute_allocations_places_the_pinned_and_then_the_largest():
    main = our_lite(chain())
    assert offsets(main) == CHAIN_OFFSETS
    assert lives(main)["temporary"] == (1, 1)
    assert committed(main.planner) == (640, 10)


def test_execute_allocations_a_node_at_a_time():
    main = LiteRuntime(chain().build(), Settings()).main
    main.prepare_ops_starting_at(0)
    main.planner.plan_allocations()
    placed = []
    for node in range(4):
        main.planner.execute_allocations(node, node)
        placed.append(sum(offset is not None for offset in offsets(main).values()))
    assert placed == [2, 4, 5, 6]
    assert offsets(main) == CHAIN_OFFSETS


def test_preserving_all_tensors_lets_nothing_die():
    assert {last for _, last in lives(our_lite(chain(), preserve_all_tensors=True)).values()} == {NEVER}


def test_an_unread_result_never_dies_and_an_empty_one_has_no_place():
    g = Graph()
    _, empty = g.memory(g.input("x", bytes=8), bytes=[8, 0], name="a")
    g.output(g.memory(empty, bytes=8, name="y"))
    main = our_lite(g)
    assert lives(main)["a:0"] == (0, NEVER)
    assert offsets(main) == {"x": 0, "a:0": 64, "a:1": None, "y": 128}
    main.invoke()


def test_a_graph_with_no_operators_places_only_its_inputs():
    g = Graph()
    g.output(g.input("x", (4,)), g.tensor(TensorSpec("loose", (4,))))
    assert offsets(our_lite(g)) == {"x": 0, "loose": None}


def test_reset_allocations_keeps_the_buffer():
    planner = our_lite(chain()).planner
    before = base_pointer(planner, Kind.ARENA)
    planner.reset_allocations()
    assert (planner.allocations, planner.arena.high_water, planner.persistent_arena.high_water) == ({}, 0, 0)
    planner.execute_allocations(0, 3)
    assert base_pointer(planner, Kind.ARENA) == before


def test_reset_allocations_after_takes_back_only_later_places():
    main = our_lite(chain())
    main.planner.reset_allocations_after(1)
    assert offsets(main) == CHAIN_OFFSETS | {"c": None, "y": None}
    main.planner.execute_allocations(2, 3)
    assert offsets(main) == CHAIN_OFFSETS


def test_a_tensor_that_shrank_keeps_its_place():
    main = our_lite(chain())
    a = main.tensors[1]
    a.resize((8,))
    assert not main.planner.needs_a_place(a)
    a.resize((257,))
    assert main.planner.needs_a_place(a)


def test_release_and_acquire_keep_the_plan_and_the_variables():
    main = our_lite(chain())
    planner, [state] = main.planner, main.variables
    state.write(5)
    planner.release_non_persistent_memory()
    assert not planner.has_non_persistent_memory
    assert (base_pointer(planner, Kind.ARENA), committed(planner)) == (0, (0, 10))
    assert set(offsets(main).values()) == {None}
    planner.acquire_non_persistent_memory()
    assert planner.has_non_persistent_memory
    assert offsets(main) == CHAIN_OFFSETS
    assert state.array.tolist() == [5] * 10


def test_tensors_are_views_at_their_offsets():
    main = our_lite(chain())
    for tensor in main.tensors:
        assert tensor.array.ctypes.data == base_pointer(main.planner, tensor.kind) + tensor.offset


def base_pointer(planner, kind):
    buffer = (planner.arena if kind is Kind.ARENA else planner.persistent_arena).buffer
    return 0 if buffer is None else buffer.ctypes.data


def committed(planner):
    return planner.arena.committed, planner.persistent_arena.committed


def test_allocating_again_does_nothing():
    main = our_lite(chain())
    main.variables[0].write(5)
    main.allocate_tensors()
    assert main.variables[0].array[0] == 5


RULES = {
    "sizes differ": lambda g, x: g.add(g.neg(x), np.ones((2, 8))),
    "scalar": lambda g, x: g.add(g.reduce_max(x, [0, 1]), 1),
    "other readers": lambda g, x: g.concatenation(a := g.neg(x), g.add(a, 1)),
    "graph input": lambda g, x: g.reshape(x, [8]),
    "root has other readers": lambda g, x: g.concatenation(a := g.neg(x), g.add(g.reshape(a, [1, 8]), 1)),
    "kinds differ": lambda g, x: g.add(np.ones((1, 8)), x),
}


@pytest.mark.parametrize("rule", RULES)
def test_each_refusal(rule):
    g = Graph()
    g.output(g.neg(RULES[rule](g, g.input("x", (1, 8)))))
    refusals = [event.rule for _, event in arenalab.plan(g).trace.events(events.ShareRefused)]
    assert refusals[0] == rule
    assert_like_litert(g)


@pytest.mark.parametrize(("sharing", "factor"), [("litert", -20), ("safe", -11), ("none", -11), (lambda _: False, -11)])
def test_the_hole_in_the_sharing_rule(sharing, factor):
    [y] = run_ours(our_lite(arenalab.example("alias_overwrite"), sharing=sharing), [np.ones((1, 64))])
    assert (y == factor).all()


def test_a_resize_that_makes_an_add_broadcast_revokes_its_share():
    g = Graph()
    g.output(g.neg(g.add(g.neg(g.input("x", (1, 8))), g.input("other", (-1, 8)), name="sum")))
    lite = arenalab.Interpreter(model_content=g, record=True)
    lite.allocate_tensors()
    lite.resize_tensor_input("other", [3, 8])
    lite.allocate_tensors()
    [(_, revoked)] = lite.trace.events(events.Revoked)
    assert lite.trace.labels[revoked.tensor] == "sum"


def test_planning_pauses_resumes_and_rewinds_around_a_dynamic_tensor():
    inputs = [np.where(np.arange(128) < count, 1.0, -1.0) for count in (100, 100, 3)]
    trace = arenalab.record(arenalab.example("dynamic"), inputs)
    kinds = (events.PreparePaused, events.InvokeStarted, events.PrepareResumed, events.Rewound)
    story = " ".join(type(step.event).__name__ for step in trace.steps if isinstance(step.event, kinds))
    assert story == "PreparePaused InvokeStarted PrepareResumed InvokeStarted InvokeStarted Rewound PrepareResumed"


def test_an_arena_that_moves_in_mid_run_keeps_its_contents():
    g = Graph()
    x = g.input("x", (4,))
    early = g.neg(x)
    g.output(g.add(g.neg(g.tile(g.reshape(x, [1, 4]), g.input("times", (2,), "int32"))), early))
    main = our_lite(g)
    before = base_pointer(main.planner, Kind.ARENA)
    [y] = run_ours(main, [np.arange(4.0), np.array([500, 1])])
    assert base_pointer(main.planner, Kind.ARENA) != before
    assert y.tolist() == [[0, -2, -4, -6]] * 500

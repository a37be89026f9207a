"""Subgraphs and resource variables, judged by the real LiteRT."""

import random

import numpy as np
import pytest

import arenalab
from arenalab import Graph, limits
from arenalab.analysis.record.recording import record_with
from arenalab.common.errors import KernelError, LimitError
from arenalab.graph.model import Kind
from arenalab.settings import Settings
from arenalab.trace import events
from judges import (
    assert_close,
    assert_like_litert,
    assert_same_outputs,
    litert,
    our_lite,
    real_lite,
    run_ours,
    run_real,
)


def branching(then, otherwise):
    g = Graph()
    x = g.input("x", (1, 8))
    results = g.if_(g.input("flag", (), "bool"), then, otherwise, g.tanh(x), x)
    g.output(*(g.neg(y) for y in (results if isinstance(results, tuple) else [results])))
    return g


def looping(body, turns=3):
    g = Graph()
    x = g.input("x", (1, 8))
    _, a, _ = g.while_(
        lambda g, i, a, b: g.less(i, turns), lambda g, i, a, b: (g.add(i, 1), *body(g, a, b)), 0, x, g.neg(x)
    )
    g.output(g.tanh(a))
    return g


def positives(g, x):
    flat = g.reshape(x, [-1])
    return g.gather_nd(flat, g.where(g.greater(flat, -0.5)))


BRANCHES = {
    "static": (lambda g, a, b: g.dense(g.add(a, b), 20), lambda g, a, b: g.dense(g.mul(a, b), 20)),
    "unused parameter": (lambda g, a, b: g.neg(a), lambda g, a, b: g.abs(b)),
    "passed through": (lambda g, a, b: a, lambda g, a, b: b),
    "constant": (lambda g, a, b: np.ones((1, 8)), lambda g, a, b: g.neg(b)),
    "result read again": (lambda g, a, b: (y := g.neg(a), g.tanh(g.reshape(y, [1, 8]))), lambda g, a, b: (b, g.neg(a))),
    "shapes differ": (lambda g, a, b: g.concatenation(a, b, axis=1), lambda g, a, b: g.neg(a)),
    "dynamic": (lambda g, a, b: positives(g, a), lambda g, a, b: g.reshape(b, [-1])),
    "nested": (
        lambda g, a, b: g.if_(g.greater(g.sum(a, [0, 1]), 0), lambda g, a: g.neg(a), lambda g, a: g.abs(a), a),
        lambda g, a, b: g.composite("twice", lambda g, b: g.add(b, b), b),
    ),
}
BODIES = {
    "static": lambda g, a, b: (g.dense(a, 8), g.add(a, b)),
    "passed on": lambda g, a, b: (g.add(a, b), b),
    "moved along": lambda g, a, b: (g.add(a, b), a),
    "swapped": lambda g, a, b: (b, a),
    "growing": lambda g, a, b: (g.concatenation(a, b, axis=1), b),
    "dynamic inside": lambda g, a, b: (g.add(a, g.sum(positives(g, a), [0])), g.neg(b)),
    "nested": lambda g, a, b: (
        g.while_(lambda g, j, a: g.less(j, 2), lambda g, j, a: (g.add(j, 1), g.sub(g.tanh(a), 0.3)), 0, a)[1],
        b,
    ),
}


@pytest.mark.parametrize("case", BRANCHES)
def test_if(case):
    graph = branching(*BRANCHES[case])
    ours, real = our_lite(graph), real_lite(graph)
    for run, flag in enumerate([True, False, False, True, True]):
        arrays = [np.random.default_rng(run).standard_normal((1, 8), np.float32), np.array(flag)]
        for got, wanted in zip(run_ours(ours, arrays), run_real(real, arrays), strict=True):
            assert_close(got, wanted)
    assert_like_litert(graph)
    assert ours.has_dynamic_tensors == (case in ("shapes differ", "dynamic"))


@pytest.mark.parametrize("turns", [0, 3])
@pytest.mark.parametrize("case", BODIES)
def test_while(case, turns):
    assert_like_litert(looping(BODIES[case], turns))


def test_the_condition_sees_a_moved_value_before_it_is_overwritten():
    g = Graph()
    x = g.input("x", (1,), "int32")
    g.output(*g.while_(lambda g, a, b: g.less(b, 20), lambda g, a, b: (g.add(a, b), a), x, x))
    assert_same_outputs(g)


@pytest.mark.parametrize("case", BODIES)
def test_check_flags_the_loops_that_litert_gets_wrong_and_the_safe_rule_mends_them(case):
    graph, arrays = looping(BODIES[case], 4), [np.linspace(-1, 1, 8, dtype=np.float32).reshape(1, 8)]
    [real], [safe] = run_real(real_lite(graph), arrays), run_ours(our_lite(graph, sharing="safe"), arrays)
    is_wrong = not np.allclose(real, safe, atol=1e-5)
    assert is_wrong == (case in ("moved along", "swapped"))
    assert [fault.kind for fault in arenalab.check(graph).faults] == ["loop value lost"] * is_wrong
    assert not arenalab.check(graph, sharing="safe").faults


RETURNS = {  # by whether LiteRT loses the first result
    "one tensor twice": (True, lambda g, x: (g.neg(x),) * 2),
    "one tensor and its copy": (False, lambda g, x: (g.reshape(y := g.neg(x), [4]), y)),
    "an input twice": (False, lambda g, x: (x, x)),
    "a constant twice": (False, lambda g, x: (g.constant([1.0, 2, 3, 4]),) * 2),
    "a dynamic tensor twice": (False, lambda g, x: (g.unique(x)[0],) * 2),
}


def returning(branch):
    g = Graph()
    x, condition = g.input("x", (4,)), g.input("c", (1,), "bool")
    g.output(*g.if_(condition, branch, lambda g, x: (g.abs(x), g.tanh(x)), x))
    return g


def after_the_other_branch(run, interpreter):
    """So that a result which is not written holds a known value."""
    run(interpreter, [np.float32([5, 6, 7, 8]), np.array([False])])
    return run(interpreter, [np.float32([1, 2, 3, 4]), np.array([True])])


@pytest.mark.parametrize("case", RETURNS)
def test_a_result_that_litert_loses_is_lost_here_and_flagged(case):
    is_lost, graph = RETURNS[case][0], returning(RETURNS[case][1])
    real = after_the_other_branch(run_real, real_lite(graph))
    np.testing.assert_array_equal(after_the_other_branch(run_ours, our_lite(graph)), real)
    assert np.array_equal(*real) != is_lost
    assert np.array_equal(*after_the_other_branch(run_ours, our_lite(graph, sharing="safe")))
    assert [fault.kind for fault in arenalab.check(graph).faults] == ["result lost"] * is_lost
    assert not arenalab.check(graph, sharing="safe").faults + arenalab.check(graph, runtime="micro").faults


def test_a_composite_loses_a_repeated_result_unless_nothing_reads_it():
    for kept, faults in ((slice(2), 1), (slice(1, 2), 0)):
        g = Graph()
        g.output(*g.composite("twice", RETURNS["one tensor twice"][1], g.input("x", (4,)))[kept])
        assert ["returned twice" in fault.text for fault in arenalab.check(g).faults] == [True] * faults


def test_a_result_that_is_computed_ahead_is_flagged():
    weights = returning(lambda g, x: (g.dequantize(g.constant(np.int8([1, 2, 3, 4]), scale=1)), g.neg(x)))
    real = real_lite(weights)
    firsts = [after_the_other_branch(run_real, real)[0].tolist() for _ in range(2)]
    assert firsts == [[1, 2, 3, 4], [5, 6, 7, 8]]
    folded = returning(lambda g, x: (g.mul(g.constant([1.0] * 4), 2), g.neg(x)))  # this one can crash LiteRT
    for graph in (weights, folded):
        assert ["computed ahead" in fault.text for fault in arenalab.check(graph).faults] == [True]


def test_fibonacci_numbers():
    g = Graph()
    x = g.input("x", (1,), "int32")
    g.output(*g.while_(lambda g, a, b: g.less(a, 20), lambda g, a, b: (g.add(a, b), a), x, x))
    assert [y.item() for y in run_ours(our_lite(g, sharing="safe"), [np.ones(1, np.int32)])] == [21, 13]
    report = arenalab.check(g)
    assert "returns its input" in report.faults[0].text
    assert report.fate(g.outputs[1]).verdict == "computed wrong"
    assert not arenalab.check(g, runtime="micro").faults


def test_a_value_that_is_only_passed_on_takes_no_room():
    assert arenalab.plan(looping(BODIES["passed on"])).offset("while1:2") is None
    assert arenalab.plan(looping(BODIES["static"])).offset("while1:2") is not None


@pytest.mark.parametrize("case", ["passed on", "growing"])
def test_a_resize_reaches_the_subgraphs(case):
    graph = looping(BODIES[case])
    ours, real = arenalab.Interpreter(model_content=graph), real_lite(graph)
    for rows in (3, 1, 4):
        x = np.linspace(-1, 1, rows * 8, dtype=np.float32).reshape(rows, 8)
        for interpreter in (ours, real):
            interpreter.resize_tensor_input(0, x.shape)
            interpreter.allocate_tensors()
        assert_close(*(run_real(interpreter, [x])[0] for interpreter in (ours, real)))


@pytest.mark.parametrize("preserve", [False, True])
def test_subgraphs_give_their_arenas_back_unless_preserved(preserve):
    main = our_lite(looping(BODIES["static"]), preserve_all_tensors=preserve)
    main.invoke()
    _, condition, body = main.runtime.subgraphs
    assert [graph.planner.arena.committed > 0 for graph in (condition, body)] == [preserve, preserve]
    assert {tensor.kind for tensor in body.inputs} == {Kind.CUSTOM}
    assert [tensor.kind for tensor in condition.inputs] == [Kind.ARENA]


def test_an_endless_loop_is_stopped_and_the_interpreter_goes_on(monkeypatch):
    main = our_lite(looping(BODIES["passed on"], turns=10))
    monkeypatch.setattr(limits, "loop_iterations", 9)
    with pytest.raises(LimitError, match="loop_iterations"):
        main.invoke()
    monkeypatch.setattr(limits, "loop_iterations", 10)
    x = np.full((1, 8), 0.01, np.float32)
    assert_close(run_ours(main, [x])[0], np.tanh(-9 * x))


def test_resources_are_shared_by_subgraphs_and_outlast_invocations():
    g = Graph()
    x = g.input("x", (4,))
    total, calls = g.resource("total", np.arange(4.0)), g.resource("calls", 0)

    def body(g, i, x):
        g.assign(total, g.add(g.read(total), x))
        return g.add(i, 1), x

    g.assign(calls, g.add(g.read(calls), 1))
    g.while_(lambda g, i, x: g.less(i, 2), body, 0, x)
    g.output(g.tile(g.read(total), [100]), g.read(calls))  # the arena grows in mid-run, with the handles in use
    assert_like_litert(g)
    assert_same_outputs(g, runs=4)


def test_signatures_share_a_resource_that_is_initialized_once():
    g = Graph()
    total = g.resource("total", [10.0, 20.0])
    g.output(g.read(total, name="total"))
    g.signature("get")
    add = g.entry_point("add")
    after = add.add(add.read(total), add.input("x", (2,)), name="after")
    add.assign(total, after)
    add.output(after)
    for module in (arenalab, litert()):
        interpreter = module.Interpreter(model_content=g.to_bytes())
        assert interpreter.get_signature_runner("add")(x=np.ones(2, np.float32))["after"].tolist() == [11, 21]
        assert interpreter.get_signature_runner("get")()["total"].tolist() == [11, 21]


def test_reading_an_unassigned_variable_is_refused():
    g = Graph()
    g.output(g.read_variable(g.var_handle(shared_name="v"), shape=(2,)))
    with pytest.raises(KernelError, match="before anything is assigned"):
        our_lite(g).invoke()


def calls_in(trace):
    """The steps that frame a call, from the first Invoke on."""
    framing = (events.Calling, events.InvokeStarted, events.InvokeFinished)
    steps = trace.steps[trace.allocated + 1 :]
    steps = [s for s in steps if isinstance(s.event, framing) or (isinstance(s.event, events.Invoked) and not s.depth)]
    return [(getattr(s.event, "purpose", type(s.event).__name__), s.subgraph, s.depth) for s in steps]


def call(purpose, subgraph):
    return [(purpose, 0, 0), ("InvokeStarted", subgraph, 1), ("InvokeFinished", subgraph, 1)]


def test_a_call_is_recorded_one_level_deeper_and_before_its_node():
    graph = looping(BODIES["static"], turns=1)
    node, once = [("Invoked", 0, 0)], call("condition", 1) + call("body", 2)
    start, end = [("InvokeStarted", 0, 0), *node], [*node, *node, ("InvokeFinished", 0, 0)]
    assert calls_in(arenalab.record(graph)) == start + once + call("condition", 1) + end
    assert calls_in(record_with(graph.build(), Settings(), compute=False)) == start + once + end


def test_assignments_are_recorded():
    trace = arenalab.record(arenalab.example("counter"), np.ones((1, 16)), invocations=2)
    assigned = [(e.name, e.values[e.tensor].high) for _, e in trace.events(events.VariableAssigned)]
    assert assigned == [("total", 0), ("total", 1), ("total", 2)]


def test_huge_subgraphs_are_planned_without_memory():
    g = Graph()
    x = g.input("x", (2**16, 2**16))
    g.output(g.while_(lambda g, i, x: g.less(i, 2), lambda g, i, x: (g.add(i, 1), g.neg(g.neg(x))), 0, x)[1])
    assert arenalab.plan(g).arena_bytes > 2**35


def real_offsets(real, graph):
    """Of a subgraph's arena tensors, from the lowest of them. Scalars have no address to ask for."""
    placed = [t for t in graph.tensors if t.kind is Kind.ARENA and t.offset is not None and t.rank]
    addresses = [real._interpreter.tensor(real._interpreter, t.id.index, graph.index).ctypes.data for t in placed]
    return [a - min(addresses) for a in addresses], [t.offset - min(t.offset for t in placed) for t in placed]


@pytest.mark.parametrize("preserve", [False, True])
def test_subgraphs_have_the_real_offsets(preserve):
    def layers(g, a, b):
        return g.dense(g.add(g.dense(g.dense(a, 40), 24), g.dense(b, 24)), 8), g.neg(b)

    for graph in (looping(layers), branching(layers, lambda g, a, b: layers(g, b, a))):
        ours, real = our_lite(graph, preserve_all_tensors=preserve), real_lite(graph, preserve_all_tensors=preserve)
        for runs in range(1 + preserve):  # the arenas outlast a run only when preserved
            if runs:
                arrays = [np.ones(tensor.shape, tensor.dtype) for tensor in ours.inputs]
                assert_close(run_ours(ours, arrays)[0], run_real(real, arrays)[0])
            for subgraph in ours.runtime.subgraphs[1:]:
                wanted, got = real_offsets(real, subgraph)
                assert got == wanted


def random_block(g, x, draw, total, depth):
    """A few nodes from one 1×8 tensor to another, with calls nested up to `depth` deep."""

    def inner(g, x):
        return random_block(g, x, draw, total, depth - 1)

    def accumulate(x):
        g.assign(total, g.tanh(g.add(g.read(total), x)))
        return g.read(total)

    def sift(x):
        return g.reshape(g.strided_slice(g.concatenation(positives(g, x), g.reshape(x, [8])), [0], [8], [1]), [1, 8])

    plain = [g.tanh, lambda y: g.dense(g.dense(y, 20), 8), lambda y: g.add(y, x), accumulate, sift]
    calls = [
        lambda y: g.if_(g.greater(g.reduce_max(y, [0, 1]), 0.9), inner, inner, y),
        lambda y: g.while_(lambda g, i, y: g.less(i, 2), lambda g, i, y: (g.add(i, 1), inner(g, y)), 0, y)[1],
        lambda y: g.composite("block", inner, y),
    ]
    y = x
    for _ in range(draw.randint(1, 3)):
        y = draw.choice(plain + calls * 2 * (depth > 0))(y)
    return y


@pytest.mark.parametrize("seed", range(30))
def test_randomly_nested_calls(seed):
    g = Graph()
    total = g.resource("total", np.zeros((1, 8)))
    g.output(random_block(g, g.input("x", (1, 8)), random.Random(seed), total, depth=3))
    assert_same_outputs(g, tolerance=1e-3, runs=3)
    for trace in (arenalab.record(g), record_with(g.build(), Settings(), compute=False)):
        assert not (trace.stopped and trace.stopped.failed)

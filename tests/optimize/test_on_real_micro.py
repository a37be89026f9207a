"""An optimized model has the head that we report on the real Micro, and gives the same outputs, bit for bit."""

import json

import numpy as np
import pytest

import arenalab
import flawed
from arenalab.graph.in_place import IN_PLACE
from arenalab.micro.operators.table import OPERATORS
from judges import SHARED, needs_shared, real_lite, run_real
from micro_judge import Case, judge, random_runs
from micro_operators import Lone, lone
from random_graphs import random_graph


def optimized(models):
    """Every search ends by itself, long before this limit, so a slow machine gets the same plans."""
    return [arenalab.optimize(model, seconds=60, target="python", reuse_inputs=True) for model in models]


def flat(outputs):
    return [array.tobytes() for run in outputs for array in run]


def assert_micro_agrees(results):
    cases = []
    for result in results:
        original = result.before.trace.model.content
        runs = random_runs(original, 3)
        cases += [Case(original, runs), Case(result.content, runs, (result.after.smallest_arena_bytes,))]
    verdicts = judge(cases)
    for result, before, after in zip(results, verdicts[::2], verdicts[1::2], strict=True):
        assert before.outputs is not None, before.log
        assert after.outputs is not None, after.log
        assert flat(after.outputs) == flat(before.outputs), result
        assert after.head == result.after.head_bytes <= before.head, result
        assert all(after.works.values()), result
        assert result.after.smallest_arena_bytes <= result.before.smallest_arena_bytes
        assert sum(result.savings.values()) == before.head - after.head
        assert min(result.savings.values()) >= 0
        assert not any("failed its check" in note for note in result.notes), result


@pytest.mark.parametrize("mode", ["micro", "reshapes"])
def test_random_graphs(mode):
    results = optimized(random_graph(seed, 8 + seed, mode) for seed in range(30))
    assert_micro_agrees(results)
    assert all(any(result.savings[lever] for result in results) for lever in ("packing", "sharing", "order"))
    for result in results:
        original = result.before.trace.model.content
        if not arenalab.check(original).faults:
            [arrays] = random_runs(original, 1)
            assert flat([run_real(real_lite(result.content), arrays)]) == flat([run_real(real_lite(original), arrays)])


def grow(g, random, pool, nodes, depth, state):
    """Add nodes with scratch, state and subgraphs, and return the last one's output."""

    def branch(g, x):
        return g.add(x, g.dense(grow(g, random, [x], random.integers(4), depth - 1, state), x.shape[1]))

    def swap(x):
        return g.while_(lambda g, i, a, b: g.less(i, 3), lambda g, i, a, b: (g.add(i, 1), b, branch(g, a)), 0, x, x)[1]

    def exchange(x):
        old = g.read(state)
        g.assign(state, g.dense(x, 5))
        return old

    moves = [
        lambda x: g.dense(x, int(random.integers(1, 60))),
        lambda x: g.tanh(g.reshape(x, [1, -1])),
        lambda x: g.mul(g.mean(x, [1], keep_dims=True), x),
        lambda x: g.concatenation(x, pool[random.integers(len(pool))], axis=1),
        exchange,
    ]
    if depth:
        moves += [lambda x: g.if_(g.less(g.sum(x, [0, 1]), 0.3), branch, branch, x), swap]
    for _ in range(nodes):
        pool.append(moves[random.integers(len(moves))](pool[random.integers(len(pool))]))
    return pool[-1]


def graph_with_control_flow(seed):
    g, random = arenalab.Graph(seed=seed), np.random.default_rng(seed)
    state, pool = g.resource("state", np.ones((1, 5), np.float32)), [g.input("x", (1, 24))]
    grow(g, random, pool, 7, seed % 3, state)
    g.output(*(g.dense(x, 2) for x in pool[1:]))
    return g


def test_random_graphs_with_scratch_state_and_subgraphs():
    results = optimized(graph_with_control_flow(seed) for seed in range(24))
    assert_micro_agrees(results)
    assert any(set(result.orders) - {0} for result in results)


SHARERS = [(op, type) for op in IN_PLACE if op in OPERATORS for type in OPERATORS[op].types or ("float32", "int8")]


def test_every_operator_of_the_table_in_place():
    graphs = [lone(op, type) for op, type in SHARERS if type != "uint32"]
    verdicts = judge([Case(g.to_bytes(), random_runs(g.to_bytes())) for g in graphs])
    results = optimized(g for g, verdict in zip(graphs, verdicts, strict=True) if verdict.outputs)
    assert_micro_agrees(results)
    shared = {result.before.trace.model.main.nodes[-1].op for result in results if result.savings["sharing"]}
    assert shared == {op for op, _ in SHARERS}


@pytest.mark.parametrize("type", ["float32", "int8"])
def test_only_the_operand_that_is_not_broadcast_is_overwritten(type):
    graphs = []
    for op in ("ADD", "SUB", "MUL", "MAXIMUM", "SQUARED_DIFFERENCE"):
        for shapes in [((2, 4, 8), (4, 1)), ((8,), (2, 4, 8)), ((8, 1), (1, 8))]:
            n = Lone(op, type)
            graphs.append(n.node(*map(n.x, shapes)))
    results = optimized(graphs)
    assert_micro_agrees(results)
    assert [bool(result.savings["sharing"]) for result in results] == [True, True, False] * 5


def test_a_value_outlives_its_writer_while_any_of_its_names_is_needed():
    g = arenalab.Graph()
    x = g.input("x", (1, 64))
    view = g.reshape(x, [8, 8], name="view")
    g.output(view, g.neg(x, name="y"))
    results = optimized([g, flawed.alias_hole(), flawed.stateful()])
    assert_micro_agrees(results)
    assert results[0].after.offset("x") == results[0].after.offset("view") != results[0].after.offset("y")


def test_a_variable_in_a_subgraph_keeps_its_memory():
    def add_state(g, x):
        return g.neg(g.add(x, g.variable("state", (64,))))

    g = arenalab.Graph()
    x, flag = g.input("x", (64,)), g.input("flag", (), "bool")
    g.output(g.if_(flag, add_state, add_state, x))
    results = optimized([g])
    assert_micro_agrees(results)
    assert results[0].saved_bytes


@needs_shared
def test_public_models_reach_the_best_known_heads():
    best = json.loads((SHARED / "truth" / "best-heads.json").read_text())
    results = [
        arenalab.optimize(SHARED / "models" / f"{name}.tflite", target="python", reuse_inputs=True) for name in best
    ]
    assert_micro_agrees(results)
    for result, head in zip(results, best.values(), strict=True):
        assert result.proven and result.after.head_bytes <= head

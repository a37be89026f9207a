"""The search for an order, against trying every order."""

import pytest

import arenalab
from arenalab.optimizer.head_problem import HeadProblem
from arenalab.optimizer.node_order import predecessors
from random_graphs import random_graph


def all_orders(needs, start=()):
    if len(start) == len(needs):
        yield start
    for node, needed in enumerate(needs):
        if node not in start and needed <= set(start):
            yield from all_orders(needs, (*start, node))


def problem(model, order=None):
    plan = arenalab.plan(model, runtime="micro", order=order)
    return HeadProblem(plan, [plan.target], kept=(), share=True, orders={})


@pytest.mark.parametrize("mode", ["micro", "reshapes"])
def test_no_order_keeps_fewer_bytes_alive(mode):
    improved = 0
    for seed in range(15):
        model = random_graph(seed, 6, mode).build()
        found = problem(model).better_orders(lambda: True)[0].get(0)
        lowest = min(problem(model, order).lower_bound for order in all_orders(predecessors(model.main)))
        assert problem(model, found).lower_bound == lowest, seed
        improved += found is not None
    assert improved


def test_stateful_nodes_keep_their_sequence():
    g = arenalab.Graph()
    x, state = g.input("x", (4,)), g.variable("state", (4,))
    first, free = g.add(x, state), g.neg(x)
    g.output(first, free, g.op("Mine", x, outputs=[x.spec]), g.mul(x, state))
    assert predecessors(g.build().main) == [set(), set(), {0}, {2}]

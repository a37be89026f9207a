import numpy as np
import pytest

from arenalab.builder.graph import Graph
from judges import our_lite, run_ours
from operands import assert_same_runs, one_node, values

SEEDS = [{"seed": 1}, {"seed": -5, "seed2": 2**35 + 7}]


@pytest.mark.parametrize("op", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("arrival", ["constant", "fed"])
def test_seeded_floats_are_literts(op, seeds, arrival):
    graph, fed = one_node(op, [[3, 6]], ("fed", arrival), seeds)
    assert_same_runs(graph, fed, fed, tolerance=1e-6)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("arrival", ["constant", "fed"])
def test_seeded_classes_are_literts(seeds, arrival):
    logits = values((3, 9))
    logits[:, 2] = -np.inf
    graph, fed = one_node("MULTINOMIAL", [logits, 7], (arrival, "constant"), seeds)
    assert_same_runs(graph, fed, fed)


def test_without_a_seed_each_interpreter_draws_its_own():
    g = Graph()
    g.output(g.op("RANDOM_UNIFORM", np.array([16], np.int32)))
    assert not np.array_equal(run_ours(our_lite(g), []), run_ours(our_lite(g), []))

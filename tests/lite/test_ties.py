"""Tensors of one size that are born at one node are placed in the order of LiteRT's Linux builds."""

import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.lite.planning import ties
from judges import KERNEL_SETS, assert_same_plan


def split_and_join(g, x, parts):
    pieces = g.op("SPLIT", np.int32(1), x, num_splits=parts)
    return g.op("CONCATENATION", *pieces, axis=1)


@pytest.mark.parametrize("parts", [2, 13, 14, 17, 30, 60, 130])
def test_the_outputs_of_one_node(parts):
    g = Graph()
    g.output(split_and_join(g, g.input("x", (1, 16 * parts)), parts))
    assert_same_plan(g)


@pytest.mark.parametrize("seed", range(12))
def test_temporaries_that_tie_with_outputs(seed):
    random, g = np.random.default_rng(seed), Graph()
    x = g.input("x", (16, 16))
    for choice in random.integers(0, 5, 3 * seed + 2):
        if choice == 0:
            x = g.op("FULLY_CONNECTED", x, g.constant(np.ones((16, 16), np.int8), scale=0.1), None)
        elif choice == 1:
            x = g.op("BATCH_MATMUL", x, x)
        elif choice == 2:
            x = g.op("SUB", x, g.op("MEAN", x, np.array([1], np.int32), keep_dims=True))
        elif choice == 3:
            x = g.op("ADD_N", x, x)
        else:
            x = split_and_join(g, x, 4)
    g.output(x)
    for options in KERNEL_SETS:
        assert_same_plan(g, **options)


def test_sizes_that_make_quicksort_give_up(monkeypatch):
    g, calls, heapsort = Graph(), [], ties._heapsort
    monkeypatch.setattr(ties, "_heapsort", lambda run, turn: calls.append(run) or heapsort(run, turn))
    x = g.input("x", (1, 2))
    for size in [*range(1, 100), *range(100, 0, -1)]:
        g.output(*g.op("SPLIT", np.int32(1), g.constant(np.zeros((1, 2 * size), np.float32)), num_splits=2))
    g.output(g.neg(x))
    assert_same_plan(g)
    assert calls

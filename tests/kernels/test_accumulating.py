import itertools

import numpy as np
import pytest

from arenalab.builder.graph import Graph
from micro_judge import differences
from operands import assert_node_like_litert, assert_refused, values

DIRECTIONS = list(itertools.product([False, True], repeat=2))


@pytest.mark.parametrize(("exclusive", "reverse"), DIRECTIONS)
@pytest.mark.parametrize(("type", "axis"), [("float32", 0), ("float32", -1), ("int32", 1), ("int64", 2)])
def test_cumsum(type, axis, exclusive, reverse):
    assert_node_like_litert("CUMSUM", values((3, 4, 5), type), axis, exclusive=exclusive, reverse=reverse)


def test_int8_cumsum_on_micro():
    graphs = [Graph() for _ in DIRECTIONS]
    for g, (exclusive, reverse) in zip(graphs, DIRECTIONS, strict=True):
        x = g.input("x", (3, 9, 4), "int8", scale=0.03, zero_point=-7)
        g.output(g.cumsum(x, 1, exclusive=exclusive, reverse=reverse, scale=0.13, zero_point=4))
    assert differences(graphs) == [None] * len(graphs)


@pytest.mark.parametrize("type", ["float32", "int32"])
@pytest.mark.parametrize("shape", [(5,), (5, 2, 3)])
def test_segment_sum(type, shape):
    assert_node_like_litert("SEGMENT_SUM", values(shape, type), [0, 0, 1, 2, 2])


@pytest.mark.parametrize("name", ["SUM", "PROD", "MAX", "MIN"])
@pytest.mark.parametrize("type", ["float32", "int32"])
@pytest.mark.parametrize("segments", [[2, 0, 2], [[3, -1], [0, 3], [3, 1]]])
def test_unsorted_segments(name, type, segments):
    assert_node_like_litert(f"UNSORTED_SEGMENT_{name}", values((3, 2, 4), type), segments, 4)


def test_refusals():
    assert_refused("start at 0 and rise by 0 or 1", "SEGMENT_SUM", values((3,)), [0, 2, 2])
    assert_refused("index 4 is out of bounds", "UNSORTED_SEGMENT_SUM", np.ones(2, np.float32), [0, 4], 4)

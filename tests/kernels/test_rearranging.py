import pytest

import arenalab
from arenalab.builder.graph import Graph
from operands import NUMBERS, assert_node_like_litert, assert_refused, control, values


@pytest.mark.parametrize("type", [*NUMBERS, "bool"])
@pytest.mark.parametrize("axes", [[0], [1, 0], [-1, 0, 1], [0, 3, 1, 2], [5, 1, 3, 0, 2, 4]])
def test_transpose(axes, type):
    assert_node_like_litert("TRANSPOSE", values((2, 3, 4, 5, 2, 3)[: len(axes)], type), axes)


@pytest.mark.parametrize("type", ["float32", "int8", "int64", "bool", "string"])
@pytest.mark.parametrize("multiples", [[1, 1, 1], [2, 3, 2], control([3, 1, 2], "int64")])
def test_tile(multiples, type):
    assert_node_like_litert("TILE", values((2, 1, 3), type), multiples)


def test_tile_zero_times():
    assert_node_like_litert("TILE", values((2, 3)), [2, 0])


@pytest.mark.parametrize("type", ["float32", "int8", "int64", "bool"])
@pytest.mark.parametrize(
    ("before", "after"), [((), [2, 3]), ((3, 1), [2, 3, 4]), ((1, 4, 1), control([2, 4, 3], "int64")), ((1,), [0])]
)
def test_broadcast_to(before, after, type):
    assert_node_like_litert("BROADCAST_TO", values(before, type), after)


@pytest.mark.parametrize("type", ["int32", "int64"])
@pytest.mark.parametrize(("a", "b"), [([3, 1], [2, 1, 4]), ([1], [0]), ([5, 2], [2])])
def test_broadcast_args(a, b, type):
    assert_node_like_litert("BROADCAST_ARGS", control(a, type), control(b, type))


@pytest.mark.parametrize("type", [*NUMBERS, "bool"])
@pytest.mark.parametrize("axes", [[0], [-1], [2, 1], [0, 1, 2]])
def test_reverse(axes, type):
    assert_node_like_litert("REVERSE_V2", values((2, 3, 4), type), axes)


@pytest.mark.parametrize("type", ["float32", "uint8", "int16", "int32", "int64"])
@pytest.mark.parametrize(
    ("batch", "time", "lengths"), [(0, 1, [4, 0, 2]), (2, 0, [3, 1]), (1, 3, control([5, 2, 3, 1], "int64"))]
)
def test_reverse_sequence(batch, time, lengths, type):
    assert_node_like_litert("REVERSE_SEQUENCE", values((3, 4, 2, 5), type), lengths, batch_dim=batch, seq_dim=time)


def test_a_plan_far_larger_than_memory_is_only_drawn():
    g = Graph()
    huge = g.broadcast_to(g.input("x", (1,)), [100_000, 100_000])
    flat = g.strided_slice(g.transpose(huge, [1, 0]), [0], [0], [2], end_mask=1)
    g.output(g.pad(g.slice(flat, [0, 0], [-1, 10]), [[1, 1], [1, 1]]))
    assert arenalab.plan(g.to_bytes()).to_dict()["arena_bytes"] >= 80e9


def test_refusals():
    assert_refused("repeats an axis", "TRANSPOSE", values((2, 2)), [0, 0])
    assert_refused("no axis 2 among 2", "TRANSPOSE", values((2, 2)), [0, 2])
    assert_refused("1 elements where 2 are needed", "TILE", values((2, 2)), [2])
    assert_refused("negative dimension", "TILE", values((2,)), [-1])
    assert_refused("do not broadcast", "BROADCAST_TO", values((2,)), [3])
    assert_refused("does not broadcast to", "BROADCAST_TO", values((2,)), [1])
    assert_refused("length 4 does not fit", "REVERSE_SEQUENCE", values((1, 3)), [4], seq_dim=1)

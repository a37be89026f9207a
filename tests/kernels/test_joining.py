import pytest

from arenalab.builder.graph import Graph
from operands import ARRIVALS, NUMBERS, assert_node_like_litert, assert_refused, assert_same_runs, control, values


@pytest.mark.parametrize("type", [*NUMBERS, "bool", "float16", "uint32"])
@pytest.mark.parametrize(
    ("shapes", "axis"), [([(2, 3), (4, 3)], 0), ([(2, 1, 3), (2, 4, 3), (2, 0, 3)], -2), ([(2, 2, 2, 5)], 3)]
)
def test_concatenation(shapes, axis, type):
    assert_node_like_litert("CONCATENATION", *(values(s, type, seed) for seed, s in enumerate(shapes)), axis=axis)


def test_concatenation_of_constant_scalars():
    assert_node_like_litert("CONCATENATION", values(()), values((), seed=1), arrivals=ARRIVALS[3:])


@pytest.mark.parametrize("scale", [0.1, 0.137, 0.6])
def test_concatenation_rescales_uint8(scale):
    g = Graph()
    a = g.input("a", (4, 100), "uint8", scale=0.1, zero_point=120)
    b = g.input("b", (4, 150), "uint8", scale=0.05, zero_point=3)
    g.output(g.concatenation(a, b, axis=1, scale=scale, zero_point=120))
    assert_same_runs(g, [values(a.shape, "uint8"), values(b.shape, "uint8", 1)])


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize(("shape", "count", "axis"), [((), 3, 0), ((2, 3), 2, 1), ((2, 3), 4, -1), ((5,), 1, -2)])
def test_pack(shape, count, axis, type):
    assert_node_like_litert("PACK", *(values(shape, type, seed) for seed in range(count)), axis=axis)


@pytest.mark.parametrize("type", ["float32", "int8", "uint8", "int16", "int32", "bool"])
@pytest.mark.parametrize(("shape", "axis"), [((3,), 0), ((2, 3, 4), 1), ((2, 3, 4), -1), ((1, 6), 0)])
def test_unpack(shape, axis, type):
    assert_node_like_litert("UNPACK", values(shape, type), axis=axis, num=shape[axis])


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize(("axis", "count"), [(0, 2), (-1, 3), ([1], 1)])
def test_split(axis, count, type):
    assert_node_like_litert("SPLIT", axis, values((4, 5, 6), type), num_splits=count)


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize(("axis", "sizes"), [(0, [1, 3]), (-1, [2, -1, 1]), (1, control([5, 0, -1], "int64"))])
def test_split_v(axis, sizes, type):
    assert_node_like_litert("SPLIT_V", values((4, 5, 6), type), sizes, axis, num_splits=len(sizes))


def test_refusals():
    assert_refused("may differ only along axis 0", "CONCATENATION", values((2, 3)), values((2, 4)))
    assert_refused("no fused activation", "CONCATENATION", values((2,)), values((2,)), activation="relu")
    assert_refused("scale and zero point", "CONCATENATION", values((2,), "int8"), values((2,), "int8"), scale=3.0)
    assert_refused("is int32 but", "PACK", values((2,)), values((2,), "int32"))
    assert_refused(r"\[2\] and \[1\] differ", "PACK", values((2,)), values((1,)))
    assert_refused("size 3, for 2 outputs", "UNPACK", values((3, 2)), num=2)
    assert_refused("5 does not split evenly into 2", "SPLIT", 0, values((5,)), num_splits=2)
    assert_refused("do not add up to 5", "SPLIT_V", values((5,)), [6, -1], 0, num_splits=2)

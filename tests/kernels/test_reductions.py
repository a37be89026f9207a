import numpy as np
import pytest

from arenalab.builder.graph import Graph
from judges import assert_close, assert_like_litert, our_lite, real_lite, run_ours, run_real
from micro_judge import differences
from operands import ARRIVALS, NUMBERS, assert_refused, assert_same_runs, one_node, values

CASES = [
    ((2, 3, 4, 5), [1, 2], True),
    ((3, 4, 5), [2, 0, -3], False),
    ((3, 4), [0, 1], True),
    ((3, 4), [], False),
    ((2, 17), -1, False),
]


def quantized_node(op, type, shape, axes, keep_dims, scale):
    g = Graph()
    zero_points = {"int8": (-7, 5), "uint8": (131, 120), "int16": (0, 0)}[type]
    x = g.input("x", shape, type, scale=0.031, zero_point=zero_points[0])
    g.output(g.op(op, x, np.array(axes, np.int32), keep_dims=keep_dims, scale=scale, zero_point=zero_points[1]))
    return g


@pytest.mark.parametrize(("shape", "axes", "keep_dims"), CASES)
@pytest.mark.parametrize(
    ("op", "type"),
    [
        *((op, type) for op in ("SUM", "MEAN", "REDUCE_PROD") for type in ("float32", "int32", "int64")),
        *(("REDUCE_MAX", type) for type in NUMBERS),
        ("MEAN", "int8"),
        ("REDUCE_MIN", "float32"),
        ("REDUCE_MIN", "int8"),
        ("REDUCE_ANY", "bool"),
        ("REDUCE_ALL", "bool"),
    ],
)
def test_values_and_places_are_identical(op, type, shape, axes, keep_dims):
    x = values(shape, type) >> 8 if type == "int64" else values(shape, type)
    for arrivals in ARRIVALS:
        graph, fed = one_node(op, [x, axes], arrivals, {"keep_dims": keep_dims})
        if op == "REDUCE_PROD" and arrivals[0] != "fed":  # folding leaves temporaries on the heap
            assert_same_runs(graph, fed)
        else:
            assert_like_litert(graph, dict(zip(graph.inputs, fed, strict=True)), tolerance=0)


@pytest.mark.parametrize(("shape", "axes", "keep_dims"), CASES)
@pytest.mark.parametrize("op", ["MEAN", "SUM"])
@pytest.mark.parametrize("type", ["int8", "uint8", "int16"])
def test_quantized(op, type, shape, axes, keep_dims):
    assert_like_litert(quantized_node(op, type, shape, axes, keep_dims, 0.013 if op == "MEAN" else 0.11))


@pytest.mark.parametrize(("type", "scale"), [("int8", 0.2), ("int16", 1e4)])
def test_quantized_product(type, scale):
    assert_like_litert(quantized_node("REDUCE_PROD", type, (8, 3, 5), [1], False, scale))


@pytest.mark.parametrize("op", ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize("x", [values((0, 3)), values(()), np.array([[1, np.nan], [np.nan, 2], [3, -1]], np.float32)])
def test_empty_scalar_and_nan(op, x):
    g = Graph()
    g.output(g.op(op, g.input("x", x.shape), [0]))
    assert_close(run_ours(our_lite(g), [x])[0], run_real(real_lite(g), [x])[0], 0)


def test_a_missing_axis_is_refused():
    assert_refused("no axis 2 among 2", "MEAN", values((3, 4)), [2])


def test_on_micro():
    forms = [("MEAN", "int8", 0.013), ("MEAN", "int16", 0.013), ("SUM", "int8", 0.11), ("SUM", "int16", 0.11)]
    graphs = [quantized_node(op, type, *case, scale) for op, type, scale in forms for case in CASES[:2]]
    assert differences(graphs) == [None] * len(graphs)

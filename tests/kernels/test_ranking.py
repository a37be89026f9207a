import numpy as np
import pytest

from arenalab.builder.graph import Graph
from judges import assert_like_litert
from operands import NUMBERS, assert_node_like_litert, assert_refused, assert_same_runs, control, values

WITH_NANS = np.array([[np.nan, 1, 3, 3], [2, np.nan, -1, -np.inf], [np.nan] * 4], np.float32)


def with_ties(shape, type):
    pool = values((5,), type)
    if pool.dtype.kind in "iu":
        pool[0] = np.iinfo(type).min
    return np.random.default_rng(1).choice(pool, shape)


@pytest.mark.parametrize("op", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("type", ["float32", "int8", "uint8", "int32", "bool"])
@pytest.mark.parametrize(("axis", "output_type"), [(0, "int32"), ([-1], "int64"), (control(1, "int64"), "int32")])
def test_arg_max_and_min(op, type, axis, output_type):
    assert_node_like_litert(op, with_ties((3, 4, 19), type), axis, output_type=output_type)


@pytest.mark.parametrize(("op", "operand"), [("ARG_MAX", 0), ("ARG_MAX", 1), ("ARG_MIN", 1), ("TOPK_V2", 3)])
def test_nans(op, operand):
    assert_node_like_litert(op, WITH_NANS, operand)


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize(("shape", "k"), [((9,), 9), ((2, 3, 20), 4), ((2, 5), control(1, "int16"))])
def test_top_k(type, shape, k):
    assert_node_like_litert("TOPK_V2", with_ties(shape, type), k)


def test_top_k_of_a_resizable_input_is_dynamic():
    g = Graph()
    g.output(*g.topk_v2(g.input("x", (-1, 6)), 2))
    assert_same_runs(g, [values((1, 6))], [values((3, 6))])


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_unique(type, index_type):
    assert_node_like_litert("UNIQUE", with_ties((12,), type), idx_out_type=index_type)


def test_refusals():
    assert_refused("k is 5, but a row has only 4", "TOPK_V2", values((3, 4)), 5)
    assert_refused("axis 1 is empty", "ARG_MAX", values((3, 0)), 1)


@pytest.mark.parametrize("type", ["float32", "int32", "int64"])
def test_bucketize(type):
    g = Graph()
    g.output(g.op("BUCKETIZE", g.input("x", (2, 4), type), boundaries=(-1.0, 0.5, 2.0, 2.0)))
    assert_like_litert(g, np.arange(-4, 4).reshape(2, 4))

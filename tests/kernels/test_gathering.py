import numpy as np
import pytest

from arenalab.builder.graph import Graph
from operands import NUMBERS, assert_node_like_litert, assert_refused, assert_same_runs, control, values


@pytest.mark.parametrize("type", [*NUMBERS, "bool", "string"])
@pytest.mark.parametrize("index_type", ["int16", "int32", "int64"])
def test_gather_types(index_type, type):
    assert_node_like_litert("GATHER", values((6,), type), control([[5, 0], [2, 2]], index_type))
    assert_node_like_litert("GATHER_ND", values((3, 4), type), control([[2, 3], [0, 1]], index_type))


@pytest.mark.parametrize(
    ("positions", "axis", "batch_dims"),
    [((), 0, 0), ((5,), -1, 0), ((2, 3), 1, 0), ((0,), 1, 0), ((3, 2), 1, 1), ((3, 2, 2), 3, -2), ((3, 4), 2, 2)],
)
def test_gather(positions, axis, batch_dims):
    x = values((3, 4, 5, 2))
    indices = np.random.default_rng(0).integers(x.shape[axis], size=positions)
    assert_node_like_litert("GATHER", x, control(indices, "int32"), axis=axis, batch_dims=batch_dims)


@pytest.mark.parametrize("indices", [[1], [2, 3, 4], [[2], [0]], [[[0, 3]], [[2, 1]]], [[1, 1, 1], [2, 0, 4]]])
def test_gather_nd(indices):
    assert_node_like_litert("GATHER_ND", values((3, 4, 5)), indices)


@pytest.mark.parametrize("type", ["float32", "int8", "uint8", "int32", "int64", "bool"])
@pytest.mark.parametrize(
    ("indices", "updates", "shape"),
    [([[4], [1], [4], [4]], (4,), [6]), ([[0, 2], [1, 1]], (2, 4), [2, 3, 4]), ([[[1]], [[0]]], (2, 1, 3), [2, 3])],
)
def test_scatter_nd(indices, updates, shape, type):
    assert_node_like_litert("SCATTER_ND", indices, values(updates, type), shape)


@pytest.mark.parametrize("type", ["float32", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize(
    ("indices", "given", "shape"),
    [
        (3, (), [5]),
        ([0, 4, 4], (3,), [6]),
        ([[0, 1], [2, 3]], (), [3, 4]),
        (control([[1, 0, 2], [0, 1, 1]], "int64"), (2,), control([2, 2, 3], "int64")),
    ],
)
def test_sparse_to_dense(indices, given, shape, type):
    assert_node_like_litert("SPARSE_TO_DENSE", indices, shape, values(given, type), values((), type, 1))


@pytest.mark.parametrize("type", ["float32", "int8", "int32"])
@pytest.mark.parametrize("shape", [(5, 3), (5, 2, 4)])
def test_embedding_lookup(shape, type):
    assert_node_like_litert("EMBEDDING_LOOKUP", [4, 0, 4, 2], values(shape, type))


@pytest.mark.parametrize("output_type", ["float32", "float16"])
@pytest.mark.parametrize("type", ["int4", "int8", "uint8"])
@pytest.mark.parametrize("scale", [0.013, [0.1, 0.02, 0.3, 0.07, 1.5]])
def test_embedding_lookup_scales_a_quantized_table(scale, type, output_type):
    g = Graph()
    table = values((5, 2, 4), "int8") >> 4 if type == "int4" else values((5, 2, 4), type)
    g.output(g.embedding_lookup(g.input("ids", (3,), "int32"), g.constant(table, type, scale=scale), type=output_type))
    assert_same_runs(g, [np.array([4, 0, 3], np.int32)])


@pytest.mark.parametrize("type", ["bool", "float32", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("shape", [(9,), (3, 4), (2, 3, 2)])
def test_where(shape, type):
    assert_node_like_litert("WHERE", values(shape, "bool").astype(type))


def test_a_mask_replans_what_follows_whenever_its_count_changes():
    g = Graph()
    x, mask = g.input("x", (40, 8)), g.input("mask", (40,), "bool")
    rows = g.gather_nd(x, g.where(mask, shape=(1, 1)))
    g.output(g.tile(g.transpose(rows, [1, 0]), [3, 1]))
    assert_same_runs(g, *([values((40, 8)), np.arange(40) < count] for count in (5, 30, 30, 0, 12)))


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_out_of_range_never_wraps(index):
    complaint = f"index {index} is out of bounds for a dimension of 3"
    assert_refused(complaint, "GATHER", values((3, 3)), [0, index])
    assert_refused(complaint, "GATHER_ND", values((3, 3)), [[1, index]])
    assert_refused(complaint, "SCATTER_ND", [[1, index]], values((1,)), [3, 3])
    assert_refused(complaint, "SPARSE_TO_DENSE", [index], [3], values(()), values(()))
    assert_refused(complaint, "EMBEDDING_LOOKUP", [index], values((3, 3)))


def test_refusals():
    assert_refused("batch_dims is 1", "GATHER", values((3, 3)), [0, 1, 2], batch_dims=1)
    assert_refused("must start with the batch", "GATHER", values((3, 3)), [0, 1], axis=1, batch_dims=1)
    assert_refused("do not address", "GATHER_ND", values((3,)), [[0, 0]])
    assert_refused(r"updates are \[2\] where \[1, 3\]", "SCATTER_ND", [[1]], values((2,)), [3, 3])

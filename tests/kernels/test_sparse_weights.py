import flatbuffers
import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import assert_close, assert_like_litert, assert_same_plan, our_lite, real_lite, run_ours, run_real
from operands import values

schema = pytest.importorskip("ai_edge_litert.schema_py_generated", reason="ai-edge-litert has no wheel here")


def pruned(graph, weights, dense, block):
    """The graph's bytes, with the matrix `weights` stored as rows of those blocks that are not all zero."""
    stored = schema.ModelT.InitFromPackedBuf(graph.to_bytes(), 0)
    tensor, blocks = stored.subgraphs[0].tensors[weights.index], dense.reshape(len(dense), -1, block)
    kept = blocks.any(axis=2)
    rows, columns, within = (schema.DimensionMetadataT() for _ in range(3))
    rows.denseSize, within.denseSize, columns.format = len(dense), block, schema.DimensionType.SPARSE_CSR
    columns.arraySegmentsType, columns.arraySegments = schema.SparseIndexVector.Int32Vector, schema.Int32VectorT()
    columns.arrayIndicesType, columns.arrayIndices = schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT()
    columns.arraySegments.values = [0, *kept.sum(axis=1).cumsum().tolist()]
    columns.arrayIndices.values = kept.nonzero()[1].tolist()
    tensor.sparsity = sparsity = schema.SparsityParametersT()
    sparsity.dimMetadata = [rows, columns, within] if block > 1 else [rows, columns]
    sparsity.traversalOrder, sparsity.blockMap = list(range(len(sparsity.dimMetadata))), [1] * (block > 1)
    stored.buffers[tensor.buffer].data = blocks[kept].ravel().view(np.uint8)
    for operator in stored.operatorCodes:
        if operator.builtinCode == schema.BuiltinOperator.NEG:  # the builder cannot prepare a DENSIFY of dense weights
            operator.builtinCode = operator.deprecatedBuiltinCode = schema.BuiltinOperator.DENSIFY
    builder = flatbuffers.Builder()
    builder.Finish(stored.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@pytest.mark.parametrize("block", [1, 4])
@pytest.mark.parametrize("is_densified", [False, True])
def test_pruned_weights(block, is_densified):
    g, dense = Graph(), values((6, 16)) * values((6, 16 // block), "bool").repeat(block, axis=1)
    weights = g.constant(dense)
    g.output(g.fully_connected(g.input("x", (2, 16)), g.neg(weights) if is_densified else weights, values((6,))))
    assert_like_litert(pruned(g, weights, dense, block))


@pytest.mark.parametrize("block", [1, 4])
def test_the_interpreter_describes_pruned_weights_as_litert_does(block):
    g, dense = Graph(), values((6, 16)) * values((6, 16 // block), "bool").repeat(block, axis=1)
    weights = g.constant(dense)
    g.output(g.fully_connected(g.input("x", (2, 16)), weights, None))
    content = pruned(g, weights, dense, block)
    ours, real = (
        (lite.get_tensor_details()[0]["sparsity_parameters"], lite.get_tensor(0))
        for lite in (arenalab.Interpreter(model_content=content), real_lite(content, "optimized"))
    )
    np.testing.assert_equal(ours, real)


def test_pruned_weights_with_dynamic_range():
    g, dense = Graph(), values((6, 64), "int8").clip(-127) * values((6, 4), "bool").repeat(16, axis=1)
    weights = g.constant(dense, scale=0.01)
    g.output(g.fully_connected(g.input("x", (2, 64)), weights, values((6,))))
    content = pruned(g, weights, dense, 16)
    assert_same_plan(content, kernels="optimized")
    [ours] = run_ours(our_lite(content), [values((2, 64))])
    assert_close(ours, *run_real(real_lite(content, "optimized"), [values((2, 64))]))


@pytest.mark.parametrize("shape", [(7, 16), (6, 20)])
def test_indices_that_lie_outside_the_tensor(shape):
    g = Graph()
    weights = g.constant(values((6, 16)))
    g.output(g.fully_connected(g.input("x", (2, 16)), weights, None))
    with pytest.raises(KernelError, match="sparse indices"):
        run_ours(our_lite(pruned(g, weights, values(shape), 1)), [values((2, 16))])

"""Values that random tests never draw, but that converted models are full of."""

from dataclasses import replace

import numpy as np
import pytest

import arenalab
import micro_judge
from arenalab.builder.graph import Graph
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Quantization
from judges import assert_like_litert, assert_same_outputs
from operands import values


def on_a_grid(shape):
    """Like the rows of a quantized embedding. Quantized again, many land halfway between two steps."""
    random = np.random.default_rng(0)
    reach = random.choice([3, 5, 17, 51, 127], (shape[0], *[1] * (len(shape) - 1)))
    steps = random.integers(-reach, reach, shape, endpoint=True)
    return (steps * random.uniform(0.01, 0.02, reach.shape).astype(np.float32)).astype(np.float32)


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("op, weights", [("FULLY_CONNECTED", (4, 37)), ("BATCH_MATMUL", (37, 4))])
def test_dynamic_range_rounds_halves_as_litert_does(op, weights, asymmetric):
    g = Graph()
    x, weights = g.input("x", (300, 37)), g.constant(values(weights, "int8").clip(-127), scale=0.01)
    g.output(g.op(op, x, weights, asymmetric_quantize_inputs=asymmetric))
    assert_same_outputs(g, on_a_grid(x.shape))


def test_a_dynamic_range_convolution_does_too():
    g = Graph()
    x, filters = g.input("x", (300, 3, 3, 4)), g.constant(values((2, 2, 2, 4), "int8").clip(-127), scale=[0.01, 0.02])
    g.output(g.conv_2d(x, filters, values((2,))))
    assert_same_outputs(g, on_a_grid(x.shape))


def with_a_zero_state(position):
    """The 16x8 converter gives a constant that is all zeros, such as an RNN's first state, the scale 0."""
    g = Graph()
    operands = [g.input("x", (2, 8), "int16", scale=1 / 32768)]
    operands.insert(position, zeros := g.constant(np.zeros((2, 8), np.int16), scale=0.3))
    g.output(g.mul(*operands, scale=3e-5))
    model = arenalab.load(g.to_bytes())
    tensors = list(model.main.tensors)
    tensors[zeros.index] = replace(tensors[zeros.index], quantization=Quantization((0.0,), (0,)))
    return write(replace(model, subgraphs=(replace(model.main, tensors=tuple(tensors)),), content=None))


def test_a_constant_whose_scale_is_zero():
    models = [with_a_zero_state(position) for position in (0, 1)]
    for model in models:
        assert_like_litert(model)
    assert micro_judge.differences(models) == [None] * len(models)

import numpy as np
import pytest

import arenalab
from micro_operators import lone

ONES = {
    "CONV_2D": lambda g: g.op(
        "CONV_2D", g.input("x", (2, 7, 6, 3)), ones(g, 4, 3, 2, 3), None, stride=2, padding="valid"
    ),
    "DEPTHWISE_CONV_2D": lambda g: g.op(
        "DEPTHWISE_CONV_2D", g.input("x", (1, 7, 6, 3)), ones(g, 1, 3, 2, 6), None, padding="valid", depth_multiplier=2
    ),
    "TRANSPOSE_CONV": lambda g: g.op(
        "TRANSPOSE_CONV", [1, 7, 7, 4], ones(g, 4, 3, 3, 2), g.input("x", (1, 3, 3, 2)), stride=2, padding="valid"
    ),
    "FULLY_CONNECTED": lambda g: g.op("FULLY_CONNECTED", g.input("x", (5, 3)), ones(g, 4, 3), None),
    "BATCH_MATMUL": lambda g: g.op("BATCH_MATMUL", g.input("x", (2, 5, 3)), ones(g, 3, 4)),
    "transposed": lambda g: g.op("BATCH_MATMUL", g.input("x", (2, 3, 5)), ones(g, 3, 4), adj_x=True),
}


def ones(g, *shape):
    return g.constant(np.ones(shape), "float32")


@pytest.mark.parametrize("name", ONES)
def test_with_all_ones_the_output_adds_up_to_the_count(name):
    g = arenalab.Graph()
    g.output(ONES[name](g))
    model = g.build()
    lite = arenalab.Interpreter(model_content=g.to_bytes())
    lite.allocate_tensors()
    lite.set_tensor(model.main.inputs[0], np.ones(model.main.tensors[model.main.inputs[0]].shape, "float32"))
    lite.invoke()
    assert arenalab.costs(model).multiply_accumulates == lite.get_tensor(model.main.outputs[0]).sum()


@pytest.mark.parametrize(
    ("op", "count"), [("SVDF", 2 * 4 * (3 + 5)), ("UNIDIRECTIONAL_SEQUENCE_LSTM", 2 * 4 * 4 * (3 + 4)), ("ADD", 0)]
)
def test_others(op, count):
    assert arenalab.costs(lone(op, "int8"), runtime="micro").multiply_accumulates == count

"""One value's working must arrive at what the real runtime stores, from the bytes at the offsets that it names."""

import re

import numpy as np
import pytest

import arenalab
from arenalab import Graph
from arenalab.common.errors import UsageError
from judges import our_lite, run_ours
from layers import QUANTIZATION, layer, mixes

WINDOW = {"stride_h": 2, "stride_w": 1, "padding": "SAME", "fused_activation_function": "RELU6"}
LAYERS = {
    "grouped": lambda mix: layer("CONV_2D", mix, (2, 7, 6, 4), (6, 3, 2, 2), dilation_w_factor=2, **WINDOW),
    "depthwise": lambda mix: layer("DEPTHWISE_CONV_2D", mix, (1, 6, 5, 2), (1, 3, 3, 4), 3, **WINDOW),
    "dense": lambda mix: layer("FULLY_CONNECTED", mix, (2, 3, 10), (4, 10)),
    "transposed": lambda mix: layer(
        "TRANSPOSE_CONV", mix, (1, 3, 4, 2), (3, 3, 3, 2), before=lambda g: g.constant([1, 6, 4, 3], "int32"), **WINDOW
    ),
}
OTHERS = {
    "ADD": lambda g, x, q: g.op("ADD", x, g.input("b", (3,), x.spec.type, **q), fused_activation_function="RELU", **q),
    "SUB": lambda g, x, q: g.op("SUB", g.input("b", (4, 1), x.spec.type, **q), x, **q),
    "MUL": lambda g, x, q: g.op("MUL", x, x, **q),
    "RELU": lambda g, x, q: g.op("RELU", x, **q),
    "MAX_POOL_2D": lambda g, x, q: g.max_pool(x, 3, padding="SAME"),
    "AVERAGE_POOL_2D": lambda g, x, q: g.average_pool(x, 3, padding="SAME"),
}


def explanations(g, **options):
    why, output = arenalab.why(g, **options), g.build().subgraphs[0].outputs[0]
    values = why.trace.state(-1).tensors[0, output].value.array
    for flat in np.random.default_rng(0).choice(values.size, 5):
        yield why.value(output, flat), values.ravel()[flat]


def assert_worked_out(g, **options):
    for explanation, stored in explanations(g, **options):
        assert not explanation.lines[-1].action.startswith("Apply") and not explanation.warning
        assert explanation.lines[-1].result == (pytest.approx(stored, abs=1e-5) if stored.dtype.kind == "f" else stored)
        assert explanation.stored_bytes == stored.tobytes()


@pytest.mark.parametrize("mix", mixes("hybrid", "16x16", "int4", "int32"))
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_worked_out_to_its_stored_value(name, mix):
    assert_worked_out(LAYERS[name](mix))


def test_micro_rounds_a_dense_layer_twice_and_litert_once():
    for runtime, roundings in (("lite", 1), ("micro", 2)):
        assert_worked_out(LAYERS["dense"]("int8"), runtime=runtime)
        explanation, _ = next(explanations(LAYERS["dense"]("int8"), runtime=runtime))
        assert sum("round" in line.action for line in explanation.lines) == roundings


@pytest.mark.parametrize("type", ["float32", "int8", "int16"])
@pytest.mark.parametrize("name", OTHERS)
def test_pools_and_elementwise_nodes(name, type):
    g = Graph()
    other = QUANTIZATION[type] | ({"scale": QUANTIZATION[type]["scale"] * 1.7} if type != "float32" else {})
    g.output(OTHERS[name](g, g.input("x", (1, 5, 4, 3), type, **QUANTIZATION[type]), other))
    assert_worked_out(g)


def test_each_offset_holds_the_value_beside_it():
    g = LAYERS["grouped"]("16x8")
    x = np.random.default_rng(1).integers(-999, 999, (2, 7, 6, 4)).astype(np.int16)
    run_ours(main := our_lite(g), [x])
    explanation = arenalab.why(g, inputs=x).value(main.outputs[0].id, (1, 0, 3, 5))
    operands = [explanation.result, *(row.operands[0] for row in explanation.rows)]
    placed = [each for each in operands if each.place != "padding"]
    assert (len(operands), len(placed)) == (13, 9)
    for each in placed:
        offset = int(re.sub(r"\D", "", each.place))
        assert main.planner.arena.buffer[offset : offset + 2].view(np.int16).item() == each.value


def test_a_mean_lists_what_it_averages():
    g = Graph()
    g.output(g.op("MEAN", g.input("x", (2, 3, 4)), np.array([-2], np.int32), name="y"))
    explanation = arenalab.why(g).value("y", (1, 2))
    assert [row.operands[0].element for row in explanation.rows] == [(1, 0, 2), (1, 1, 2), (1, 2, 2)]


def test_a_read_of_overwritten_bytes_is_pointed_out():
    model = arenalab.example("alias_overwrite")
    [fault] = arenalab.check(model).faults
    result = arenalab.load(model).subgraphs[0].nodes[fault.reader].outputs[0]
    assert "no longer held" in arenalab.why(model).value(result).warning
    assert not arenalab.why(model, sharing="safe").value(result).warning


@pytest.mark.parametrize(
    ("tensor", "element", "words"),
    [("x", 0, "not computed by"), ("y", 4, "no element 4"), ("y", (0, 1), "no element"), ("y", "a", "no element")],
)
def test_what_cannot_be_explained(tensor, element, words):
    g = Graph()
    g.output(g.neg(g.input("x", (4,)), name="y"))
    with pytest.raises(UsageError, match=words):
        arenalab.why(g).value(tensor, element)

import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import assert_like_litert, assert_same_outputs
from micro_judge import differences
from operands import values

FLOAT_FORMS = [("float32", False), ("int8", False), ("int8", True)]  # weights; whether inputs quantize asymmetrically


def weights(g, shape, type):
    array = values(shape, type, seed=len(g.specs))
    if type == "float32":
        return g.constant(array / 3)
    return g.constant(np.maximum(array, -np.iinfo(type).max), scale=0.5 / np.iinfo(type).max)


def svdf(rank, input_type, weight_type, state_type, has_bias=True, activation="relu", **options):
    g, batch, units, memory = Graph(), 3, 5, 4
    filters, is_integer = units * rank, input_type == "int8"
    of_state = {"int16": {"scale": 2e-3}, "int8": {"scale": 0.06, "zero_point": 3}}.get(state_type, {})
    x = g.input("x", (batch, 9), input_type, **({"scale": 0.03, "zero_point": -4} if is_integer else {}))
    features = weights(g, (filters, 9), weight_type)
    times = weights(g, (filters, memory), state_type if is_integer else weight_type)
    state = g.variable("state", (batch, filters * memory), state_type, **of_state)
    if is_integer:
        scale = of_state["scale"] * times.spec.quantization.scales[0]
        bias = g.constant((values(units) / scale).astype(np.int32), scale=scale)
        options |= {"scale": 0.05, "zero_point": -20}
    else:
        bias = g.constant(values(units))
    g.output(g.svdf(x, features, times, bias if has_bias else None, state, rank=rank, activation=activation, **options))
    return g


@pytest.mark.parametrize(("type", "asymmetric"), FLOAT_FORMS)
@pytest.mark.parametrize(
    ("op", "shape", "options"),
    [
        ("RNN", (3, 7), {"activation": "relu"}),
        ("RNN", (3, 7), {"activation": "none"}),
        ("RNN", (3, 7), {"activation": "sign_bit"}),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", (3, 4, 7), {"activation": "tanh"}),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", (4, 3, 7), {"activation": "relu6", "time_major": True}),
    ],
)
def test_rnn(op, shape, options, type, asymmetric):
    g = Graph()
    operands = g.input("x", shape), weights(g, (6, 7), type), weights(g, (6, 6), type), values(6)
    g.output(g.op(op, *operands, g.variable("hidden", (3, 6)), asymmetric_quantize_inputs=asymmetric, **options))
    assert_like_litert(g)


@pytest.mark.parametrize(("type", "asymmetric"), FLOAT_FORMS)
@pytest.mark.parametrize(("rank", "has_bias", "activation"), [(1, True, "relu"), (3, False, "none"), (2, True, "tanh")])
def test_float_svdf(type, asymmetric, rank, has_bias, activation):
    g = svdf(rank, "float32", type, "float32", has_bias, activation, asymmetric_quantize_inputs=asymmetric)
    assert_like_litert(g)
    assert_same_outputs(g, runs=6)  # long enough to forget the first input


@pytest.mark.parametrize(("rank", "has_bias"), [(1, True), (3, False)])
def test_integer_svdf(rank, has_bias):
    g = svdf(rank, "int8", "int8", "int16", has_bias)
    assert_like_litert(g)
    assert_same_outputs(g, runs=6)


def test_svdf_on_micro():
    forms = [("float32",) * 3, ("int8", "int8", "int16"), ("int8",) * 3]
    assert differences([svdf(2, *form) for form in forms]) == [None] * 3


def test_state_must_be_a_variable():
    g = Graph()
    with pytest.raises(KernelError, match="'hidden', is not a variable"):
        g.rnn(g.input("x", (1, 2)), values((3, 2)), values((3, 3)), values(3), g.input("hidden", (1, 3)))

import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.builder.specs import quantized
from arenalab.graph.model import Kind, TensorSpec
from elementwise import (
    Operand,
    check,
    check_each,
    check_on_micro,
    check_refused,
    every,
    floats,
    integers,
    node,
    plain,
    quantization,
    some,
)
from judges import assert_like_litert, assert_same_outputs, our_lite
from operands import assert_node_like_litert, values

QUANTIZED = ("int8", "uint8", "int16")
CASTS = ("float32", "float16", "float64", "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")
CHANNELS = {"scale": [0.02, 0.031, 0.5], "zero_point": [0, 3, 100]}


def quantizing(type):
    halves = plain(np.arange(-300, 300, dtype=np.float32) / 8)
    yield node("QUANTIZE", halves, type=type, scale=0.25, zero_point=0 if type == "int16" else 3)
    for seed, shape in enumerate([(), (5,), (40, 100)]):
        yield node("QUANTIZE", floats(shape, seed), type=type, **quantization(type, 6, seed))
        yield node("DEQUANTIZE", some(shape, type, 3, seed))


def requantizing(source, target):
    for seed, reach in enumerate([1, 3, 9]):
        x = integers((999,), source, -(10**6), 10**6) if source == "int32" else every(source, 3, seed)
        x = x._replace(quantization=x.quantization or {"scale": 3e-6})
        output = {"scale": 1e-6 * reach} if target == "int32" else quantization(target, reach, seed)
        yield node("QUANTIZE", x, type=target, **output)


@pytest.mark.parametrize("type", QUANTIZED)
def test_to_and_from_floats(type):
    for graph, arrays in quantizing(type):
        assert_like_litert(graph, arrays, tolerance=0)


@pytest.mark.parametrize(
    ("source", "target"),
    [(source, target) for source in ("int8", "uint8") for target in QUANTIZED]
    + [(source, target) for source in ("int16", "int32") for target in ("int8", "int16")]
    + [("int16", "int32")],
)
def test_requantize(source, target):
    check_each(requantizing(source, target))


def test_on_micro():
    kinds = [("int8", "uint8"), ("uint8", "int8"), ("int8", "int32"), ("int16", "int8"), ("int32", "int16")]
    cases = [case for kind in kinds for case in requantizing(*kind)]
    cases += [case for type in ("int8", "int16") for case in quantizing(type)]
    check_on_micro(cases + [node("CAST", floats(spread=200), type=type) for type in ("int8", "int16", "int32")])


@pytest.mark.parametrize("type", ["int8", "uint8"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_per_channel(type, axis):
    stored = TensorSpec("y", (3, 3, 3), type, quantized(**CHANNELS, axis=axis))
    check("QUANTIZE", floats((3, 3, 3)), outputs=[stored])
    check("DEQUANTIZE", Operand(values((3, 3, 3), type), {**CHANNELS, "axis": axis}), tolerance=0)


def test_int4():
    g = Graph()
    g.output(g.dequantize(g.quantize(g.input("x", (5, 7)), type="int4", scale=0.2, zero_point=1)))
    weights = g.constant(np.arange(-8, 7).reshape(3, 5), "int4", scale=CHANNELS["scale"])
    g.output(g.dequantize(weights), g.cast(weights))
    assert_same_outputs(g, tolerance=0)


@pytest.mark.parametrize("type", ["float16", "int8"])
def test_only_a_stored_constant_is_dequantized_into_the_persistent_arena(type):
    assert_node_like_litert("DEQUANTIZE", values((3, 4), type))
    g = Graph()
    g.output(g.dequantize(g.constant(values((3, 4), type), scale=0.5)))
    assert our_lite(g).outputs[0].kind is Kind.PERSISTENT


@pytest.mark.parametrize(("low", "high", "bits"), [(-1.1, 2.3, 8), (0.5, 4.0, 4), (-5.0, -1.0, 2), (-6.0, 6.0, 16)])
def test_fake_quant(low, high, bits):
    check("FAKE_QUANT", floats((500,)), min=low, max=high, num_bits=bits, tolerance=0)


@pytest.mark.parametrize("source", [*CASTS, "complex64"])
def test_cast(source):
    numbers = np.array([0, 1, -1, 0.5, -2.7, 127.9, 200, -300, 4e4, -4e4]).astype("int64" if "int" in source else "f")
    check_each(node("CAST", plain(numbers.astype(source)), type=target) for target in [*CASTS, "complex64"])


@pytest.mark.parametrize("type", [type for type in CASTS if "int" in type])
def test_floats_saturate_when_cast(type):
    check("CAST", plain(np.float32([np.nan, np.inf, -np.inf, 2**31, -(2**31), 2**32, 2**63, -1e30])), type=type)
    check("CAST", floats(()), type=type)


@pytest.mark.parametrize("shape", [(), (500,)])
def test_bfloat16(shape):
    g = Graph()
    g.output(g.cast(g.cast(g.input("x", shape), type="bfloat16")))
    assert_same_outputs(g, tolerance=0)


def test_refusals():
    check_refused("needs a scale", "QUANTIZE", floats())
    check_refused(r"3 scales for axis 0 of \[4\]", "DEQUANTIZE", Operand(values((4,), "int8"), CHANNELS))
    check_refused("narrow_range", "FAKE_QUANT", floats(), min=-1.0, max=1.0, num_bits=8, narrow_range=True)
    check_refused("min < max", "FAKE_QUANT", floats(), num_bits=8)

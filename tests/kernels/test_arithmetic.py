import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.graph.model import Kind
from elementwise import (
    BROADCASTS,
    Operand,
    check,
    check_each,
    check_on_micro,
    check_refused,
    floats,
    integers,
    node,
    only,
    pairs,
    plain,
    quantization,
    some,
)
from judges import assert_like_litert, our_lite
from operands import assert_node_like_litert, values

BASIC = ("ADD", "SUB", "MUL", "DIV")
ACTIVATIONS = ("none", "relu", "relu6", "relu_n1_to_1")
QUANTIZED = [(op, type) for op in BASIC for type in ("int8", "uint8", "int16")] + [("SQUARED_DIFFERENCE", "int8")]
ON_MICRO = [(op, type) for op in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE") for type in ("int8", "int16")]


@pytest.mark.parametrize("op", BASIC)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_floats_broadcast_and_clip(op, activation):
    for a, b in BROADCASTS:
        check(op, floats(a), floats(b, seed=1), activation=activation, tolerance=0)


@pytest.mark.parametrize("op", BASIC)
def test_an_infinity_becomes_the_largest_float(op):
    edges = np.array([np.inf, -np.inf, np.nan, 0, 1, 3e38], np.float32)
    check(op, plain(edges[:, None]), plain(edges), tolerance=0)


@pytest.mark.parametrize(
    ("op", "type"),
    [(op, "int32") for op in BASIC]
    + [(op, type) for op in ("ADD", "MUL") for type in ("int16", "int64", "float16")]
    + [("SUB", "int64"), ("MUL", "uint32")],
)
@pytest.mark.parametrize("activation", ["none", "relu6"])
def test_plain_types(op, type, activation):
    divisors = np.array([-7, -2, 1, 3, 100]).astype(type)
    check(op, integers((40, 1), type, -50, 50), plain(divisors), activation=activation, tolerance=0)


def test_complex_product():
    z = plain((floats().array + 1j * floats(seed=1).array).astype(np.complex64))
    check("MUL", z, z)


def quantized_cases(op, type, count):
    for seed in range(count):
        a, b = pairs(type, seed)
        b = only(b, lambda steps: steps != 0) if op == "DIV" else b
        options = {"activation": ACTIVATIONS[seed % 4]} if op in BASIC else {}
        yield node(op, a, b, **quantization(type, 6 if op in BASIC else 30, seed), **options)


@pytest.mark.parametrize(("op", "type"), QUANTIZED)
def test_quantized(op, type):
    check_each(quantized_cases(op, type, 12))


def test_quantized_on_micro():
    check_on_micro(case for op, type in [*ON_MICRO, ("DIV", "int8")] for case in quantized_cases(op, type, 6))


@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL"])
@pytest.mark.parametrize("type", ["int8", "int16"])
def test_quantized_broadcasts(op, type):
    for a, b in BROADCASTS:
        check(op, some(a, type, 2, 0), some(b, type, 3, 1), **quantization(type, 6, 2))


@pytest.mark.parametrize("op", ["ADD", "SUB"])
@pytest.mark.parametrize("shifts", [True, False])
@pytest.mark.parametrize("exponents", [(-12, -12), (-15, -12), (-12, -13)])
def test_int16_scales_that_are_powers_of_two(op, shifts, exponents):
    a, b = (Operand(values((500,), "int16", i), {"scale": 2.0**e}) for i, e in enumerate(exponents))
    check(op, a, b, scale=2**-12, pot_scale_int16=shifts)


@pytest.mark.parametrize(("type", "zero_point"), [("int8", 0), ("uint8", 128)])
def test_int16_product_as_a_byte(type, zero_point):
    a, b = (Operand(values((500,), "int16", seed), {"scale": 2**-15}) for seed in (0, 1))
    check("MUL", a, b, type=type, scale=2**-7, zero_point=zero_point)


@pytest.mark.parametrize("op", BASIC)
@pytest.mark.parametrize("type", ["float32", "int8"])
@pytest.mark.parametrize("side", [0, 1])
def test_in_place_over_either_input(op, type, side):
    g = Graph()
    scale = {"scale": 0.05} if type == "int8" else {}
    x, other = g.input("x", (6, 5), type, **scale), g.input("other", (5,), type, **scale)
    spent = g.neg(x)
    result = g.op(op, *([other, spent] if side else [spent, other]))
    g.output(g.neg(result))
    assert_like_litert(g, (integers((6, 5), type, 1, 90).array, integers((5,), type, 1, 30).array))
    tensors = our_lite(g).tensors
    assert tensors[result.index].offset == tensors[spent.index].offset


@pytest.mark.parametrize("op", BASIC)
def test_only_a_product_of_constants_is_folded(op):
    assert_node_like_litert(op, values((3, 4)), values((4,), seed=1))
    g = Graph()
    g.output(g.op(op, [1.0, 2.0], [3.0, 4.0]))
    assert (our_lite(g).outputs[0].kind is Kind.FOLDED) == (op == "MUL")


def test_a_sum_has_its_inputs_type_whatever_the_file_says():
    g = Graph()
    x = g.input("x", (4, 40), "uint8", scale=0.1)
    g.output(g.add(g.add(x, x, type="float32", scale=0.2), x, type="uint8", scale=0.3))
    assert_like_litert(g)


@pytest.mark.parametrize("type", ["float32", "int32"])
def test_squared_difference(type):
    for a, b in BROADCASTS:
        check("SQUARED_DIFFERENCE", floats(a, 0, 30, type), floats(b, 1, 30, type), tolerance=0)


@pytest.mark.parametrize("type", ["float32", "int32"])
@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_add_n(type, count):
    check("ADD_N", *(floats((3, 11), seed, 30, type) for seed in range(count)))


def test_add_n_of_int8_on_micro():
    def case(count):
        terms = [Operand(values((300,), "int8", seed), quantization("int8", 2, count)) for seed in range(count)]
        return node("ADD_N", *terms, **quantization("int8", 8, count))

    check_on_micro(map(case, (2, 3, 5)))


def test_refusals():
    check_refused(r"\[2, 3\] and \[4\] do not broadcast", "ADD", floats((2, 3)), floats((4,)))
    check_refused("not float32 and int32", "MUL", floats(), floats(type="int32"))
    check_refused("needs a scale", "ADD", floats(type="int8"), floats(type="int8"))
    check_refused("divides by zero", "DIV", plain(np.int32([1, 2])), plain(np.int32([1, 0])))
    check_refused("divides by zero", "DIV", *pairs("int8", 0))
    check_refused(r"not \[2\] and \[3\]", "ADD_N", floats((2,)), floats((3,)))
    coarse = Operand(values((4,), "int16"), {"scale": 0.5})
    check_refused("pot_scale_int16", "ADD", coarse, coarse, scale=0.25)

import numpy as np
import pytest

from elementwise import check, check_each, check_on_micro, check_refused, every, floats, node, only, plain, quantization

FUNCTIONS = ["NEG", "ABS", "SIGN", "SQUARE", "SQRT", "RSQRT", "EXP", "LOG", "SIN", "COS", "FLOOR", "CEIL", "ROUND"]


@pytest.mark.parametrize("op", FUNCTIONS)
def test_floats(op):
    for shape in [(), (5,), (2, 3, 4, 5)]:
        check(op, floats(shape))
    check(op, plain(np.arange(-4, 4, 0.5, np.float32)))


@pytest.mark.parametrize(
    ("op", "type"),
    [(op, "float16") for op in ("NEG", "SIN", "COS", "FLOOR", "ROUND")]
    + [("NEG", type) for type in ("int8", "int16", "int32", "int64")]
    + [("ABS", "int16"), ("ABS", "int32"), ("SIGN", "int32"), ("SIGN", "float64")],
)
def test_other_plain_types(op, type):
    check(op, floats(spread=20, type=type), tolerance=1e-3)


def quantized_cases(op, type):
    for seed in range(8):
        x = every(type, 3, seed)
        x = only(x, lambda steps: steps >= 0) if "SQRT" in op else x
        yield node(op, x, **quantization(type, 20 if op in ("EXP", "RSQRT") else 5, seed))


@pytest.mark.parametrize("op", ["ABS", "EXP", "LOG", "SQRT", "RSQRT"])
@pytest.mark.parametrize("type", ["int8", "int16"])
def test_every_quantized_value(op, type):
    check_each(quantized_cases(op, type))


def test_every_quantized_value_on_micro():
    check_on_micro(case for op in ("ABS", "RSQRT") for type in ("int8", "int16") for case in quantized_cases(op, type))


def test_refusals():
    check_refused("no square root", "SQRT", every("int8", 3, 0))
    check_refused("no square root", "RSQRT", every("int16", 3, 0))
    check_refused("float32 but its output is int32", "ABS", floats(), type="int32")

"""SOFTMAX and LOG_SOFTMAX, along the last axis. Each row's largest value is taken off first, so exp cannot overflow."""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from arenalab.kernels.elementwise.pointwise import (
    FLOATS,
    apply,
    one_operand,
    require_output_quantization,
    require_scales,
    saturate,
    scale32,
    scaled,
)
from arenalab.kernels.quantized.fixed_functions import bit_length, exp_of_negative, logarithm, reciprocal
from arenalab.kernels.quantized.fixed_point import (
    doubling_high_multiply,
    quantize_multiplier,
    rescale,
    round_away,
    rounding_shift_right,
)
from arenalab.kernels.quantized.fused import QUANTIZED
from arenalab.kernels.quantized.tables import interpolate, knots, well_rounded
from arenalab.runtime.op import Invoke, Op, do_nothing, require
from arenalab.runtime.registry import kernel

SUM_BITS = 12  # a sum of exponentials is held in Q12
Rows = Callable[[np.ndarray], np.ndarray]


@kernel("SOFTMAX", types=(*FLOATS, *QUANTIZED))
def softmax(op: Op) -> Invoke:
    """e^(beta × x) / Σ e^(beta × x)."""
    x, y = op.input(0), op.output
    widens = x.type in ("int8", "uint8") and y.type == "int16"
    require(x.type == y.type or widens, f"its input is {x.type} but its output is {y.type}")
    y.resize(x.shape)
    if x.type in FLOATS:
        return by_rows(op, float_softmax(op))
    require_scales(x)
    if y.type == "int8":
        require_output_quantization(op, 1 / 256, -128)
    if divides_floats(op):
        return by_rows(op, float_table_softmax(op))
    return by_rows(op, int16_softmax(op) if x.type == "int16" else byte_softmax(op))


@kernel("LOG_SOFTMAX", types=("float32", "int8", "uint8"))
def log_softmax(op: Op) -> Invoke:
    """x − ln Σ e^x."""
    x = one_operand(op)
    return by_rows(op, float_log_softmax if x.type == "float32" else byte_log_softmax(op))


def by_rows(op: Op, function: Rows) -> Invoke:
    require(op.output.rank >= 1, "it needs an input with at least one dimension")
    return apply(op, function) if op.output.size else do_nothing


def float_softmax(op: Op) -> Rows:
    beta = np.float32(op.options["beta"])

    def rows(x: np.ndarray) -> np.ndarray:
        exps = np.exp(beta * np.subtract(x, x.max(-1, keepdims=True), dtype=np.float32))
        return exps / exps.sum(-1, keepdims=True)

    return rows


def float_log_softmax(x: np.ndarray) -> np.ndarray:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def byte_softmax(op: Op) -> Rows:
    """The output's whole range stands for 0 to 1."""
    y = op.output
    multiplier, shift = to_q5(op.input(0).scale * op.options["beta"])
    bounds = np.iinfo(y.dtype)

    def rows(x: np.ndarray) -> np.ndarray:
        gaps = below_largest(x)
        exps, terms = exp_tables(multiplier, shift)
        fraction, exponent = reciprocal(terms.take(gaps).sum(-1, keepdims=True), SUM_BITS)
        shares = doubling_high_multiply(exps.take(gaps), fraction)
        bits = exponent + (31 - bounds.bits)
        return np.minimum((((shares >> (bits - 1)) + 1) >> 1) + bounds.min, bounds.max)

    return rows


def divides_floats(op: Op) -> bool:
    """XNNPACK leaves an 8-bit SOFTMAX to LiteRT's optimized kernel, and a run under it follows both to the byte."""
    return op.output.type in ("int8", "uint8") and op.optimized and op.settings.delegate == "xnnpack"


def float_table_softmax(op: Op) -> Rows:
    """The powers are float32, and are added up in order."""
    y, powers = op.output, float_powers(op)

    def rows(x: np.ndarray) -> np.ndarray:
        exps = powers.take(below_largest(x))
        shares = exps * (1 / (exps.cumsum(-1)[..., -1:] * scale32(y)))
        return saturate(round_away(shares) + y.zero_point, y.dtype)

    return rows


def float_powers(op: Op) -> np.ndarray:
    """e^−gap for each of the 256 gaps."""
    exponents = -scale32(op.input(0)) * np.float32(op.options["beta"]) * np.arange(256, dtype=np.float32)
    return np.exp(exponents, dtype=np.float64).astype(np.float32)


def byte_log_softmax(op: Op) -> Rows:
    """The output's whole range stands for −16 to 0."""
    require_scales(op.input(0))
    bounds = np.iinfo(op.output.dtype)
    require_output_quantization(op, 1 / 16, bounds.max)
    multiplier, shift = to_q5(op.input(0).scale)

    def rows(x: np.ndarray) -> np.ndarray:
        gaps = below_largest(x).astype(np.int64)
        _, terms = exp_tables(multiplier, shift)
        log_sum = logarithm(terms.take(gaps).sum(-1, keepdims=True), SUM_BITS)
        steps = rounding_shift_right(rescale(-gaps, multiplier, shift) - log_sum, 22)
        # Past this gap the difference above would not fit in Q5.
        too_far = np.minimum(widest_gap(shift) + 1, -scaled(log_sum - 2**31, 2.0 ** (31 - shift) / multiplier))
        return np.where(gaps < too_far, np.maximum(steps + bounds.max, bounds.min), bounds.min)

    return rows


def below_largest(x: np.ndarray) -> np.ndarray:
    """How far each byte is below the largest in its row. An int8 difference wraps, to the right uint8."""
    return (x.max(-1, keepdims=True) - x).view(np.uint8)


def to_q5(scale: float) -> tuple[int, int]:
    return quantize_multiplier(min(scale * 2**26, 2**31 - 1))


def widest_gap(shift: int) -> int:
    """The largest gap that is sure to fit in Q5. The exponential of a wider one counts as 0."""
    return math.floor(31 * 2.0 ** (26 - shift))


@lru_cache(maxsize=256)
def exp_tables(multiplier: int, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """e^−gap for each of the 256 gaps: in Q0, and as a term of the sum."""
    gaps = np.arange(256)
    exps = np.where(gaps <= widest_gap(shift), exp_of_negative(rescale(-gaps, multiplier, shift), 5), 0)
    return exps, rounding_shift_right(exps, SUM_BITS)


def int16_softmax(op: Op) -> Rows:
    """Two interpolated tables do the work: e^x on [−10, 0], and 1 / (1 + x) on [0, 1]."""
    require_output_quantization(op, 1 / 32768, 0)
    step = op.input(0).scale * op.options["beta"]
    real = np.dtype(op.platform.arithmetic.softmax_table_type).type

    @cache
    def tables() -> tuple[np.ndarray, np.ndarray]:
        exp = knots(well_rounded(np.exp), real(10 / 65535), 32767, real(2 / 65535))
        inverse = knots(lambda v: 1 / (1 + v), real(1 / 65535), -32768, real(2 / 65535))
        exponents = scaled(-np.arange(65536), step / (10 / 65535))
        return interpolate(exp, saturate(exponents + 32767, "int16")), inverse

    def rows(stored: np.ndarray) -> np.ndarray:
        exp_by_gap, inverse = tables()
        exps = exp_by_gap.take((stored.max(-1, keepdims=True) - stored).view(np.uint16))
        total = exps.sum(-1, keepdims=True)
        bits = bit_length(total) - 1
        mantissa = ((total << (30 - bits)) + 2**13) >> 14  # in [1, 2], with 16 bits after the point
        fraction = interpolate(inverse, saturate(mantissa - 2**16 - 2**15, "int16"))
        return np.minimum((exps * fraction + (1 << (bits - 1))) >> bits, 32767)

    return rows

"""Sums, differences, products and quotients. The basic four broadcast, fuse an activation and can work in place."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from arenalab.common.obstacle import Obstacle
from arenalab.kernels.elementwise.pointwise import (
    FLOATS,
    apply,
    guarded,
    is_quantized,
    require_same_type,
    scaled,
    size_output,
    two_operands,
)
from arenalab.kernels.quantized.fixed_functions import bit_length, reciprocal
from arenalab.kernels.quantized.fixed_point import (
    doubling_high_multiply,
    quantize_multiplier,
    rescale,
    rounding_shift_right,
)
from arenalab.kernels.quantized.fused import QUANTIZED, activation_range
from arenalab.kernels.quantized.tables import StepFormula, by_steps
from arenalab.runtime.op import Invoke, Op, require, require_type
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

INTEGERS = ("int32", "int64")


@kernel("ADD", types=(*FLOATS, *QUANTIZED, *INTEGERS))
def add(op: Op) -> Invoke:
    """a + b."""
    two_operands(op)
    return quantized_sum(op, np.add) if is_quantized(op) else clipped(op, np.add)


@kernel("SUB", types=("float32", *QUANTIZED, *INTEGERS))
def sub(op: Op) -> Invoke:
    """a − b."""
    two_operands(op)
    return quantized_sum(op, np.subtract) if is_quantized(op) else clipped(op, np.subtract)


@kernel("MUL", types=(*FLOATS, *QUANTIZED, *INTEGERS, "uint32", "complex64"))
def mul(op: Op) -> Invoke:
    """a × b. Alone among the four, it is computed in Prepare if both are constant."""
    a, _ = two_operands(op, op.output.type)
    if a.type == "int16" and op.output.type in ("int8", "uint8"):  # an old LSTM's product of two Q0 numbers
        invoke = by_steps(op, lambda p, q: rounding_shift_right((p * q + 2**14) >> 15, 8), activation_range(op))
    else:
        require_same_type(a, op.output)
        invoke = quantized_product(op) if is_quantized(op) else clipped(op, np.multiply)
    return op.fold_if_constant(invoke)


@kernel("DIV", types=("float32", *QUANTIZED, "int32"))
def div(op: Op) -> Invoke:
    """a / b. Plain integers round towards zero."""
    _, b = two_operands(op)
    if b.type == "float32":
        return clipped(op, np.divide)
    invoke = quantized_quotient(op) if is_quantized(op) else clipped(op, divide_towards_zero)
    return guarded(invoke, b, lambda divisor: divisor == b.zero_point, "it divides by zero")


@kernel("SQUARED_DIFFERENCE", types=("float32", "int8", "int16", "int32"))
def squared_difference(op: Op) -> Invoke:
    """(a − b)²."""
    a, b = two_operands(op)
    if not is_quantized(op):
        return apply(op, lambda p, q: np.square(p - q))
    scale, difference = on_common_scale(a, b, np.subtract, extra_bits=7 if a.type == "int8" else 0)
    return by_steps(op, lambda p, q: scaled(difference(p, q) ** 2, scale**2 / op.output.scale))


@kernel("ADD_N", types=("float32", "int32", "int8"))
def add_n(op: Op) -> Invoke:
    """The sum of any number of tensors of one shape. LiteRT keeps a partial sum for each thread."""
    first = op.input(0)
    require(len(op.inputs) >= 2, "it needs at least 2 inputs, not 1")
    for x in op.inputs:
        require_same_type(first, x)
        require(x.shape == first.shape, f"it needs inputs of one shape, not {list(first.shape)} and {list(x.shape)}")
    size_output(op, first.shape, first.type)
    threads = min(len(op.inputs) // 2, op.settings.num_threads)
    op.temporary("partial sums", [threads * first.size], first.type)
    if not op.platform.arithmetic.adds_int8_lists:
        require_type(first, ("float32", "int32"))
    if not is_quantized(op):
        return apply(op, lambda *terms: reduce(np.add, terms))
    factor = first.scale / 2**19 / op.output.scale
    # Micro's sum starts from a stored 0, not a real one, so the zero point is taken off once too often.
    return by_steps(op, lambda *terms: scaled((sum(terms) - first.zero_point) << 19, factor))


def clipped(op: Op, combine: Callable[..., np.ndarray]) -> Invoke:
    """With no activation the range is still finite, so an infinity comes out as the largest float."""
    a, b, y = op.input(0), op.input(1), op.output
    if y.dtype.kind == "c":
        return apply(op, combine)
    low, high = activation_range(op)
    if y.dtype.kind == "f":
        largest = float(np.finfo(y.dtype).max)
        low, high = max(low, -largest), min(high, largest)
    lowest, highest = np.array(low, y.dtype), np.array(high, y.dtype)

    def invoke() -> None:
        out = y.array
        combine(a.array, b.array, out)
        out.clip(lowest, highest, out)

    return invoke


def divide_towards_zero(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> np.ndarray:
    return np.floor_divide(a - np.fmod(a, b), b, out)


def quantized_sum(op: Op, combine: np.ufunc) -> Invoke:
    """Bring both to one fine scale, add or subtract there, and rescale to the output's."""
    a, b, y = op.input(0), op.input(1), op.output
    if is_shifted_sum(op):
        return shifted_sum(op, combine, *(round(math.log2(y.scale) - math.log2(x.scale)) for x in (a, b)))
    scale, total = on_common_scale(a, b, combine, 15 if y.type == "int16" else 20)
    return by_steps(op, lambda p, q: scaled(total(p, q), scale / y.scale), activation_range(op))


def is_shifted_sum(op: Op) -> bool:
    if op.output.type != "int16" or not (op.options["pot_scale_int16"] and op.platform.arithmetic.shifts_int16_sums):
        return False
    exponents = [math.log2(tensor.scale) for tensor in (*op.inputs, op.output)]
    return all(abs(exponent - round(exponent)) < 1e-3 for exponent in exponents)


def shifted_sum(op: Op, combine: np.ufunc, a_bits: int, b_bits: int) -> Invoke:
    """Where int16 scales are powers of two, a shift does all the rescaling."""
    complaint = "with pot_scale_int16, one input needs the output's scale and the other the same or a finer one"
    require(min(a_bits, b_bits) == 0, complaint)
    if op.name == "ADD" and op.input(0).shape != op.input(1).shape:
        op.obstacle = Obstacle("the real LiteRT cannot broadcast with pot_scale_int16", "Set that option to false")

    def total(p: np.ndarray, q: np.ndarray) -> np.ndarray:
        return combine(rounding_shift_right(p, a_bits), rounding_shift_right(q, b_bits))

    return by_steps(op, total, activation_range(op))


def on_common_scale(a: Tensor, b: Tensor, combine: np.ufunc, extra_bits: int) -> tuple[float, StepFormula]:
    """A scale that holds the sum of any two values with `extra_bits` to spare, and the formula for `combine` on it."""
    coarse = 2 * max(a.scale, b.scale)
    a_factor, b_factor = a.scale / coarse, b.scale / coarse

    def formula(p: np.ndarray, q: np.ndarray) -> np.ndarray:
        return combine(scaled(p << extra_bits, a_factor), scaled(q << extra_bits, b_factor))

    return coarse / 2**extra_bits, formula


def quantized_product(op: Op) -> Invoke:
    a, b, y = (tensor.scale for tensor in (*op.inputs, op.output))
    return by_steps(op, lambda p, q: scaled(p * q, a * b / y), activation_range(op))


def quantized_quotient(op: Op) -> Invoke:
    """Multiply by the divisor's reciprocal, with the dividend shifted as far left as it will go."""
    a, b, y = (tensor.scale for tensor in (*op.inputs, op.output))
    multiplier, shift = quantize_multiplier(a / (b * y))

    def quotient(p: np.ndarray, q: np.ndarray) -> np.ndarray:
        dividend = p * np.sign(q)
        fraction, exponent = reciprocal(np.maximum(np.abs(q), 1), 31)  # the table has a column for 0, never read
        headroom = 31 - bit_length(np.where(dividend < 0, ~dividend, dividend))
        unscaled, bits = doubling_high_multiply(dividend << headroom, fraction), exponent + headroom - shift
        # A quotient near 0 needs a shift of 32 bits or more. Upstream's wraps round, and so its answer is wrong.
        product = doubling_high_multiply(unscaled, multiplier)
        return np.where(bits < 32, rescale(unscaled, multiplier, -bits), (product >> bits % 32) + (product >= 0))

    return by_steps(op, quotient, activation_range(op))

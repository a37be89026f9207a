"""How XNNPACK rounds 8-bit results on x86-64. It is why a model's outputs in Python are seldom those on a board.

The reference kernels rescale in fixed point and take halves away from zero. XNNPACK mostly multiplies in float32 and
takes halves to even. Each rule here is given a node that its reference kernel has prepared, and returns the results.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from math import frexp

import numpy as np
from numpy import float32

from arenalab.kernels.elementwise.pointwise import scale32
from arenalab.kernels.nn.pooling import TAPS, pool_window
from arenalab.kernels.nn.resizing import Stretch
from arenalab.kernels.quantized.fused import RANGES
from arenalab.lite.delegates.xnnpack.checks import QUANTIZED
from arenalab.runtime.acceptance import data_of
from arenalab.runtime.op import Invoke, Kernel, Op
from arenalab.runtime.tensor import Tensor

ADD_BITS = 21  # of the larger multiplier
PIXEL_BITS = 11  # of a place between two pixels
CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
}


def layer(op: Op) -> np.ndarray:
    """The same sums as the reference kernel's, rounded once."""
    sums, x, y = op.state.integer_sums(), op.state.x, op.output
    factors = scale32(x) * np.array(op.state.weight_scales, float32) / scale32(y)
    return np.rint(sums.astype(float32) * factors) + y.zero_point


def add(op: Op) -> np.ndarray:
    """In fixed point, with one shift for both operands. Halves go up."""
    a, b, y = op.input(0), op.input(1), op.output
    factors = float(scale32(a) / scale32(y)), float(scale32(b) / scale32(y))
    shift = ADD_BITS - frexp(max(factors))[1]
    p, q = (_steps(x) * round(factor * 2**shift) for x, factor in zip((a, b), factors, strict=True))
    return _shifted(p + q if op.name == "ADD" else p - q, shift) + y.zero_point


def mul(op: Op) -> np.ndarray:
    a, b, y = op.input(0), op.input(1), op.output
    if a is b:  # it becomes a square, which is looked up like a curve
        return _stored(np.square(dequantize(op)), y)
    return np.rint((_steps(a) * _steps(b)).astype(float32) * (scale32(a) * scale32(b) / scale32(y))) + y.zero_point


def reduce(op: Op) -> np.ndarray:
    """The input's zero point comes off after the scaling, as a part of the output's."""
    x, y = op.input(0), op.output
    sums = x.array.sum(tuple({axis % x.rank for axis in op.input(1).array.flat}), np.int32)
    count = x.size // max(sums.size, 1)
    factor = scale32(x) / scale32(y) * (1 / float32(count) if op.name == "MEAN" else float32(1))
    return np.rint(sums.astype(float32) * factor + (float32(y.zero_point) - float32(count * x.zero_point) * factor))


def max_pool(op: Op) -> np.ndarray:
    """Only the bounds of its activation are rounded."""
    x = op.input(0)
    return pool_window(op).slide(x.array, fill=np.iinfo(x.dtype).min).max(TAPS)


def curve(op: Op) -> np.ndarray:
    return _stored(CURVES[op.name](dequantize(op).astype(np.float64)).astype(float32), op.output)


def dequantize(op: Op) -> np.ndarray:
    return _steps(op.input(0)).astype(float32) * scale32(op.input(0))


def quantize(op: Op) -> np.ndarray:
    """It multiplies by the scale's inverse, where the reference kernel divides."""
    x, y = op.input(0), op.output
    return rescale(op) if x.type in QUANTIZED else np.rint(x.array * (1 / scale32(y))) + y.zero_point


def rescale(op: Op) -> np.ndarray:
    """The factor is kept in 256ths, so a result can be further from the true one than half a step."""
    x, y = op.input(0), op.output
    steps, factor = _steps(x), scale32(x) / scale32(y)
    above, below = (round(256 * float(factor * float32(slope))) for slope in (1, op.options.get("alpha", 1)))
    return _shifted(steps * np.where(steps > 0, above, below), 8) + y.zero_point


def resize_bilinear(op: Op) -> np.ndarray:
    image = op.input(0).array.astype(np.int64)
    corners = op.options["align_corners"]
    centers = op.options["half_pixel_centers"] and not corners
    for axis in (1, 2):
        stretch = Stretch(image.shape[axis], op.output.shape[axis], corners, centers)
        step = float32(stretch.ratio[0]) / float32(stretch.ratio[1])
        places = np.arange(stretch.after, dtype=float32) * step + (step / 2 - float32(0.5)) * float32(centers)
        parts, wholes = np.modf(places.clip(0, stretch.before - 1))
        near, far = (image.take(wholes.astype(int) + more, axis, mode="clip") for more in (0, 1))
        weights = np.rint(parts * 2**PIXEL_BITS).astype(np.int64).reshape(-1, *[1] * (3 - axis))
        image = (near << PIXEL_BITS) + (far - near) * weights
    return _shifted(image, 2 * PIXEL_BITS)


RULES: dict[str, Callable[[Op], np.ndarray]] = {
    **dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"], layer),
    **dict.fromkeys(["ADD", "SUB"], add),
    **dict.fromkeys(["MEAN", "SUM"], reduce),
    **dict.fromkeys(CURVES, curve),
    "MUL": mul,
    "MAX_POOL_2D": max_pool,
    "DEQUANTIZE": dequantize,
    "QUANTIZE": quantize,
    "LEAKY_RELU": rescale,
    "RESIZE_BILINEAR": resize_bilinear,
}


def has_rule(op: str, types: Sequence[str]) -> bool:
    """For a node that XNNPACK has taken. `types` are those of its data and of its result."""
    return op in RULES and any(type in QUANTIZED for type in types) and "float16" not in types


def with_its_rounding(op: Op) -> Kernel | None:
    """The node's kernel, with another Invoke if there is a rule for it."""
    kernel, data = op.kernel, data_of(op)
    if not (kernel and kernel.is_builtin and data and has_rule(op.name, [each.type for each in (data, *op.outputs)])):
        return kernel

    def prepare(op: Op) -> Invoke:
        kernel.prepare(op)
        rule, y = RULES[op.name], op.output
        return wraps(rule)(lambda: y.write(_clamped(op, rule(op)).reshape(y.shape)))  # the stepper shows the rule

    return replace(kernel, prepare=prepare)


def _clamped(op: Op, results: np.ndarray) -> np.ndarray:
    y = op.output
    if y.type not in QUANTIZED:
        return results
    reals = np.array(RANGES.get(op.options.get("fused_activation_function", "NONE"), (-np.inf, np.inf)), float32)
    bounds = np.rint(reals / scale32(y) + y.zero_point).clip(np.iinfo(y.dtype).min, np.iinfo(y.dtype).max)
    return np.clip(results, *bounds.astype(results.dtype))


def _steps(x: Tensor) -> np.ndarray:
    return x.array.astype(np.int32) - x.zero_point


def _stored(reals: np.ndarray, y: Tensor) -> np.ndarray:
    return np.rint(reals * (1 / scale32(y)) + y.zero_point)


def _shifted(values: np.ndarray, bits: int) -> np.ndarray:
    return (values + (1 << (bits - 1))) >> bits

"""Quantized functions as tables. A byte has 256 values and a pair of bytes 65,536, so each answer is worked out once.

A formula here takes and returns *steps*: stored values less their zero point, in int64.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from arenalab.kernels.elementwise.pointwise import apply, saturate, scale32
from arenalab.kernels.quantized.fixed_point import round_away
from arenalab.runtime.op import Invoke, Op
from arenalab.runtime.tensor import Tensor

StepFormula = Callable[..., np.ndarray]
Curve = Callable[[np.ndarray], np.ndarray]  # from real numbers to real numbers
ClipRange = tuple[float, float]


def by_steps(op: Op, formula: StepFormula, clip: ClipRange | None = None) -> Invoke:
    """The Invoke that stores `formula` of one or two inputs, within `clip` or else within the output's type."""
    inputs, y = op.inputs, op.output

    def stored(*arrays: np.ndarray) -> np.ndarray:
        steps = [np.subtract(array, x.zero_point, dtype=np.int64) for array, x in zip(arrays, inputs, strict=True)]
        result = formula(*steps) + y.zero_point
        return np.clip(result, *clip) if clip else saturate(result, y.dtype)

    if sum(x.dtype.itemsize for x in inputs) > 2:
        return apply(op, stored)

    @cache
    def table() -> np.ndarray:
        return stored(*np.ix_(*map(every_value, inputs))).astype(y.dtype).ravel()

    def look_up() -> None:
        index = bits_of(inputs[0])
        if len(inputs) == 2:
            index = index.astype(np.uint16) * np.uint16(256) + bits_of(inputs[1])
        table().take(index, out=y.array, mode="clip")  # nothing is out of range, and this mode does not buffer

    return look_up


def bits_of(x: Tensor) -> np.ndarray:
    return x.array.view(np.uint8 if x.dtype.itemsize == 1 else np.uint16)


def every_value(x: Tensor) -> np.ndarray:
    """All that its type can hold, in the order of their bits."""
    return np.arange(256**x.dtype.itemsize).astype(x.dtype)


def by_curve(op: Op, curve: Curve) -> Invoke:
    """The Invoke for a real function: dequantize, apply and quantize. For int16, only at 513 points."""
    x, y = op.input(0), op.output

    def exact(steps: np.ndarray) -> np.ndarray:
        real = curve(steps.astype(np.float32) * scale32(x))
        return saturate(round_away(real * (np.float32(1) / scale32(y))), "int32").astype(np.int64)

    def interpolated(steps: np.ndarray) -> np.ndarray:
        return interpolate(knots(curve, scale32(x), x.zero_point, scale32(y)), steps + x.zero_point) - y.zero_point

    return by_steps(op, interpolated if x.type == "int16" else exact)


def knots(curve: Curve, scale: np.floating, zero_point: int, output_scale: np.floating) -> np.ndarray:
    """A curve at every 128th int16, in the precision of `scale`. Upstream: LUTPopulate.

    Each knot is moved by half the error that a straight line makes midway to the next.
    """
    real = type(scale)
    low, high = scale * real(-32768 - zero_point), scale * real(32767 - zero_point)
    step = (high - low) / real(512)
    to_steps = real(65536) / (output_scale * real(32767) - output_scale * real(-32768))
    points = low + np.arange(513, dtype=real) * step
    heights = curve(points) * to_steps
    left = round_away(heights[:-1])
    error = round_away((left + heights[1:]) / 2) - round_away(curve(points[:-1] + step / real(2)) * to_steps)
    last = round_away(curve(np.array([high])) * to_steps)
    return saturate(np.append(left - round_away(error / 2), last), "int16").astype(np.int64)


def interpolate(knots: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Along the straight line between the two knots on either side of an int16."""
    index, past = np.divmod(x + 32768, 128)
    rise = (knots[index + 1] - knots[index]).astype(np.int16)  # upstream lets a steep rise wrap round
    return (knots[index] + ((rise * past + 64) >> 7)).astype(np.int16).astype(np.int64)


def well_rounded(function: Curve) -> Curve:
    """As C's library computes it. NumPy's float32 functions can be a bit or two off, which would show in a table."""
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)

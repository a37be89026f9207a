"""Changing how numbers are stored: QUANTIZE, DEQUANTIZE, FAKE_QUANT and CAST."""

from functools import cache, partial

import numpy as np

from arenalab.common.errors import UnsupportedError
from arenalab.graph.model import Blocks, Kind
from arenalab.kernels.elementwise.pointwise import FLOATS, apply, one_operand, require_scales, scaled, size_output
from arenalab.kernels.quantized import blockwise
from arenalab.kernels.quantized.fixed_point import round_away
from arenalab.kernels.quantized.fused import QUANTIZED
from arenalab.kernels.quantized.tables import by_steps
from arenalab.runtime.op import Invoke, Op, require, require_count, require_type
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

CASTABLE = (*FLOATS, *QUANTIZED, "float64", "bfloat16", "complex64", "bool", "uint16", "int32", "uint32", "int64")


@kernel("QUANTIZE", types=("float32", *QUANTIZED, "int32"))
def quantize(op: Op) -> Invoke:
    """round(x / scale) + zero point. An input that is already quantized is rescaled in fixed point."""
    require_count(op.inputs, 1, "input")
    x, y = op.input(0), op.output
    y.resize(x.shape)
    require_type(y, (*QUANTIZED, "int4" if x.type == "float32" else "int32"))
    if y.spec.blocks:
        raise UnsupportedError("its kernel does not quantize in blocks")
    require_scales(y)
    if x.type != "float32":
        require_scales(x)
        return by_steps(op, lambda steps: scaled(steps, x.scale / y.scale))
    scales, zero_points = channel_parameters(y)
    low, high = (-8, 7) if y.type == "int4" else (np.iinfo(y.dtype).min, np.iinfo(y.dtype).max)
    fewest, most = low - zero_points, high - zero_points
    return apply(op, lambda real: round_away(np.clip(real / scales, fewest, most)) + zero_points)


@kernel("DEQUANTIZE", types=(*QUANTIZED, "int2", "int4", "uint4", "float16"))
def dequantize(op: Op) -> Invoke:
    """scale × (x − zero point). LiteRT expands a constant only once, into the persistent arena."""
    require_count(op.inputs, 1, "input")
    x, y = op.input(0), op.output
    is_weight = x.kind is Kind.CONSTANT and op.platform.keeps_dequantized_constants
    if is_weight:
        y.kind = Kind.PERSISTENT
    size_output(op, x.shape, "float32")
    if blocks := x.spec.blocks:
        blockwise.block_shape(x, blocks)
        invoke: Invoke = partial(_expand, x, blocks, y)
    elif x.type == "float16":
        invoke = apply(op, np.asarray)
    else:
        scales, zero_points = channel_parameters(x)
        invoke = apply(op, lambda stored: scales * np.subtract(stored, zero_points, dtype=np.float32))
    return cache(invoke) if is_weight else invoke


def _expand(x: Tensor, blocks: Blocks, y: Tensor) -> None:
    y.write(blockwise.real_values(x, blocks))


def channel_parameters(tensor: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Its scales and zero points in float32, shaped to broadcast against it."""
    found = tensor.quantization
    if found is None or len(found.scales) == 1:
        return np.array(tensor.scale, np.float32), np.array(tensor.zero_point, np.float32)
    complaint = f"{tensor.label} has {len(found.scales)} scales for axis {found.axis} of {list(tensor.shape)}"
    require(tensor.shape[found.axis : found.axis + 1] == (len(found.scales),), complaint)
    shape = (-1,) + (1,) * (tensor.rank - 1 - found.axis)
    return np.array(found.scales, np.float32).reshape(shape), np.array(found.zero_points, np.float32).reshape(shape)


@kernel("FAKE_QUANT", types=("float32",))
def fake_quant(op: Op) -> Invoke:
    """Round to one of 2^num_bits levels from min to max, which are moved a little to make 0 a level."""
    one_operand(op)
    low, high, bits = np.float32(op.options["min"]), np.float32(op.options["max"]), op.options["num_bits"]
    require(not op.options["narrow_range"], "narrow_range is only for weights, which a converter quantizes")
    require(low < high and 1 <= bits <= 16, f"it needs min < max and 1 to 16 bits, not {low:g}, {high:g} and {bits}")
    top = np.float32(2**bits - 1)
    scale = (high - low) / top
    zero_point = np.float32(round_away(float(np.clip(-low / scale, 0, top))))
    low, high = -zero_point * scale, (top - zero_point) * scale
    return apply(op, lambda real: round_away((real.clip(low, high) - low) * (np.float32(1) / scale)) * scale + low)


@kernel("CAST", types=(*CASTABLE, "int2", "int4"))
def cast(op: Op) -> Invoke:
    """The same numbers in the output's type. Integers wrap; floats lose their fraction and saturate."""
    require_count(op.inputs, 1, "input")
    x, y = op.input(0), op.output
    y.resize(x.shape)
    require_type(y, CASTABLE)

    def convert(values: np.ndarray) -> np.ndarray:
        if x.type == "bfloat16":
            values = np.asarray(values.astype(np.uint32) << np.uint32(16)).view(np.float32)
        if y.type != "complex64":
            values = values.real
        if y.type == "bfloat16":
            return bfloat16_bits(values)
        if values.dtype.kind == "f" and y.dtype.kind in "iu":
            return whole_part(values, y.dtype)
        return values

    return apply(op, convert)


def whole_part(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    bounds, wide = np.iinfo(dtype), values.astype(np.float64)
    within = np.maximum(wide, bounds.min).astype(dtype)
    return np.where(wide < bounds.max, within, dtype.type(bounds.max))  # NaN too becomes the largest


def bfloat16_bits(values: np.ndarray) -> np.ndarray:
    """The upper half of a float32, rounded to even."""
    bits = values.astype(np.float32).view(np.uint32).astype(np.int64)
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


@kernel("DENSIFY", types=("float32", "float16", "int8"))
def densify(op: Op) -> Invoke:
    """Write out pruned weights in full, zeros included. They stay in the persistent arena."""
    x, y = op.input(0), op.output
    require(x.kind is Kind.CONSTANT and x.spec.unreadable, "its input must be a sparse constant")
    y.kind = Kind.PERSISTENT
    y.resize(x.shape)
    return lambda: y.write(x.array)

"""Convolutions: each output is a window of the input, multiplied by a filter and summed."""

from math import prod

import numpy as np

from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import count
from arenalab.graph.model import Kind
from arenalab.kernels.nn.linear import TYPES, Layer, fill, image_quantizer, is_filled
from arenalab.kernels.nn.windows import Window, require_rank
from arenalab.kernels.quantized.requantizing import round_wide
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

INT32_MAX = 2**31 - 1
BAND_BYTES = 2**23  # windows overlap, so a large image's are copied out a band at a time


@kernel("CONV_2D", types=TYPES)
def conv_2d(op: Op) -> Invoke:
    """y[b, h, w, o] = Σ window(b, h, w)[i, j, c] × filter[o, i, j, c], where c runs over the channels of o's group."""
    require_rank(op, 4, 0, 1)
    layer = convolution_layer(op, op.input(0), op.optional(2), channel_axis=0)
    x, (channels, *size, depth) = layer.x, layer.weights.shape
    require(
        depth and x.shape[3] % depth == 0, f"its input has {count(x.shape[3], 'channel')} but its filter takes {depth}"
    )
    groups = x.shape[3] // depth
    require(groups and channels % groups == 0, f"its {channels} filters do not divide into {groups} groups")
    if x.type in ("int8", "int16") and op.platform.checks_quantization:
        require(layer.weights.zero_point == 0, f"its filter's zero point must be 0, not {layer.weights.zero_point}")
    window = _window(layer, size)
    patch = prod(size) * depth

    # The threaded float kernel needs no im2col, but keeps its filter transposed to height, width, channel, number.
    threaded = op.optimized and op.settings.num_threads != 1 and layer.weights.type == "float32"
    im2col = hwcn = None
    if threaded and not window.is_dilated and layer.weights.kind not in (Kind.ARENA, Kind.DYNAMIC):
        hwcn = op.temporary("hwcn_weights", (patch, channels), "float32", persistent=True)
    elif (op.optimized or layer.is_hybrid) and not window.is_pointwise:
        im2col = _im2col(op, patch, "int8" if layer.is_hybrid else x.type)
    if layer.is_hybrid:
        _make_hybrid(layer, groups)

    def arrange(filters: np.ndarray) -> np.ndarray:
        fill(hwcn, filters.reshape(channels, patch).T)
        return filters.reshape(groups, channels // groups, patch).transpose(0, 2, 1)

    def products(values: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        if is_filled(im2col) and groups == 1 and not layer.is_hybrid:
            fill(im2col, window.slide(x.array, fill=0 if x.type == "float32" else x.zero_point))
        return _convolve(window, values, matrices)

    layer.arrange = arrange
    return layer.summing(products)


@kernel("DEPTHWISE_CONV_2D", types=TYPES)
def depthwise_conv_2d(op: Op) -> Invoke:
    """y[b, h, w, o] = Σ window(b, h, w)[i, j, o // multiplier] × filter[0, i, j, o]: channels never mix."""
    require_rank(op, 4, 0, 1)
    layer = convolution_layer(op, op.input(0), op.optional(2), channel_axis=3)
    (batch, _, _, depth), (one, *size, channels) = layer.x.shape, layer.weights.shape
    require(one == 1, f"its filter's first dimension must be 1, not {one}")
    require(depth and channels % depth == 0, f"its {channels} filters are no multiple of its {depth} input channels")
    window = _window(layer, size)
    if layer.is_hybrid:
        values = op.temporary("quantized_input", layer.x.shape, "int8")
        scales = op.temporary("input_scales", (batch,), "float32")
        layer.quantizer = image_quantizer(values, scales, op.temporary("input_zero_points", (batch,), "int32"))

    # NumPy is quick only along a long last axis, so a whole row of the output, r = (w, o), is taken at once.
    height, width = window.positions
    layer.arrange = lambda filters: np.tile(filters[0], width)

    def products(values: np.ndarray, filter_rows: np.ndarray) -> np.ndarray:
        if channels != depth:
            values = values.repeat(channels // depth, axis=3)
        rows = window.slide(values).transpose(0, 1, 3, 4, 2, 5).reshape(batch, height, *filter_rows.shape)
        return np.einsum("bhijr,ijr->bhr", rows, filter_rows).reshape(op.output.shape)

    return layer.summing(products)


@kernel("CONV_3D", types=("float32",))
def conv_3d(op: Op) -> Invoke:
    """y[b, d, h, w, o] = Σ window(b, d, h, w)[i, j, k, c] × filter[i, j, k, c, o]."""
    require_rank(op, 5, 0, 1)
    layer = Layer(op, op.input(0), op.input(1), op.optional(2), channel_axis=4)
    x, (*size, depth, channels) = layer.x, layer.weights.shape
    require(x.shape[4] == depth, f"its input has {count(x.shape[4], 'channel')} but its filter takes {depth}")
    window = _window(layer, size)
    patch = prod(size) * depth
    im2col = _im2col(op, patch, x.type) if op.optimized and not window.is_pointwise else None

    def products(values: np.ndarray, filters: np.ndarray) -> np.ndarray:
        if is_filled(im2col):
            fill(im2col, window.slide(values))
        return _convolve(window, values, filters.reshape(1, patch, channels))

    return layer.summing(products)


def convolution_layer(op: Op, x: Tensor, bias: Tensor | None, channel_axis: int) -> Layer:
    layer = Layer(op, x, op.input(1), bias, channel_axis)
    if layer.has_wide_sums:
        layer.rounding = round_wide
    layer.symmetric_weights = x.type != "uint8"
    return layer


def _window(layer: Layer, size: list[int]) -> Window:
    """Size the output."""
    batch, *space, _ = layer.x.shape
    window = Window(layer.op, space, size)
    require(min(space) > 0, "its input is empty")
    if layer.op.options["padding"] == "VALID":  # one that is too large by less than two strides gives an empty output
        fits = all(
            span < length + 2 * step for span, length, step in zip(window.spans, space, window.strides, strict=True)
        )
        require(fits, f"its window spans {list(window.spans)}, more than its input's {space}")
    layer.op.output.resize((batch, *window.positions, layer.channels))
    return window


def _convolve(window: Window, x: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Copy each window into a row. That turns the convolution into a matrix product for each group of channels."""
    groups, patch, filters = matrices.shape
    taps, rows = prod(window.size), window.positions[0]

    def sums_of(band: np.ndarray) -> np.ndarray:
        positions = band.shape[: x.ndim - 1]
        by_group = band.reshape(prod(positions), taps, groups, patch // taps).transpose(2, 0, 1, 3)
        sums = by_group.reshape(groups, prod(positions), patch) @ matrices
        return sums.transpose(1, 0, 2).reshape(*positions, groups * filters)

    row_bytes = len(x) * prod(window.positions[1:]) * groups * patch * x.itemsize
    height = max(BAND_BYTES // max(row_bytes, 1), 1)
    if rows <= height:
        return sums_of(x if window.is_pointwise else window.slide(x))
    sums = np.empty((len(x), *window.positions, groups * filters), matrices.dtype)
    for top in range(0, rows, height):
        sums[:, top : top + height] = sums_of(window.band(x, top, min(height, rows - top)))
    return sums


def _im2col(op: Op, patch: int, type: str) -> Tensor:
    """Only on Android and iOS does LiteRT do without an im2col of 1 GiB or more. Elsewhere it refuses a vast one."""
    shape = (*op.output.shape[:-1], patch)
    elements = prod(shape)
    if elements > INT32_MAX:
        fault = f"the real LiteRT refuses an im2col of {elements:,} elements, as it allows {INT32_MAX:,}"
        op.obstacle = Obstacle(fault, "Use a smaller image or batch")
    return op.temporary("im2col", shape, type)


def _make_hybrid(layer: Layer, groups: int) -> None:
    """The input is quantized around zero, unless the filters' scales differ."""
    op, x = layer.op, layer.x
    pixels = prod(x.shape[:3]) * groups  # room for a scale each, though only one for each image is used
    values = op.temporary("quantized_input", x.shape, "int8")
    scales = op.temporary("input_scales", (pixels,), "float32")
    op.temporary("sums", (layer.channels, prod(op.output.shape[:3])), "int32")
    zero_points = None
    if len(set(layer.weight_scales)) > 1:
        zero_points = op.temporary("input_zero_points", (pixels,), "int32")
        op.temporary("row_sums", (layer.channels,), "int32", persistent=True)
    layer.quantizer = image_quantizer(values, scales, zero_points)

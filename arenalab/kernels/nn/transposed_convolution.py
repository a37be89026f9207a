"""Transposed convolutions run a convolution backwards: each input is spread over a window of the output."""

from math import prod

import numpy as np

from arenalab.common.wording import count
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind
from arenalab.kernels.nn.convolution import convolution_layer
from arenalab.kernels.nn.linear import TYPES, Layer, Products, image_quantizer
from arenalab.kernels.nn.windows import Window, require_rank
from arenalab.kernels.quantized.requantizing import round_wide
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

HeapTemporaries = dict[Tensor, Shape | None]  # dynamic ones and their shapes; None stands for the output's


@kernel("TRANSPOSE_CONV", types=TYPES, operand=2)
def transpose_conv(op: Op) -> Invoke:
    """window(b, h, w)[i, j, o] += Σ x[b, h, w, c] × filter[o, i, j, c]."""
    require_rank(op, 4, 1, 2)
    layer = convolution_layer(op, op.input(2), op.optional(3), channel_axis=0)
    layer.arrange = lambda filters: np.ascontiguousarray(filters.transpose(1, 2, 3, 0))
    x, (channels, height, width, depth) = layer.x, layer.weights.shape
    if x.type == "int16" and op.platform.arithmetic.widens_transposed_sums:
        layer.rounding = round_wide

    sum_type = "float32" if x.type == "float32" else "int32"
    on_heap: HeapTemporaries = {}
    if op.optimized:
        on_heap[op.temporary("col2im", None, sum_type)] = _col2im_shape(layer)
        on_heap[op.temporary("transposed_weights", None, layer.weights.type)] = (height, width, channels, depth)
    if x.type != "float32":
        on_heap[op.temporary("sums", None, "int64" if layer.has_wide_sums else sum_type)] = None
    if layer.is_hybrid:
        pixels = prod(x.shape[:3])
        values = op.temporary("quantized_input", x.shape, "int8")
        scales = op.temporary("input_scales", (pixels,), "float32")
        layer.quantizer = image_quantizer(values, scales, op.temporary("input_zero_points", (pixels,), "int32"))

    # Unlike other kernels, this one does not trust a shape that Prepare computed.
    return _spreading(layer, (height, width), depth, on_heap, is_shape_known=op.input(0).kind is Kind.CONSTANT)


@kernel("CONV_3D_TRANSPOSE", types=("float32",), operand=2)
def conv_3d_transpose(op: Op) -> Invoke:
    """window(b, d, h, w)[i, j, k, o] += Σ x[b, d, h, w, c] × filter[i, j, k, o, c]."""
    require_rank(op, 5, 1, 2)
    layer = Layer(op, op.input(2), op.input(1), op.optional(3), channel_axis=3)
    layer.arrange = lambda filters: filters.swapaxes(3, 4)
    on_heap: HeapTemporaries = {}
    if op.optimized and all(op.options[f"dilation_{axis}_factor"] == 1 for axis in "dhw"):
        on_heap[op.temporary("col2im", None, "float32")] = _col2im_shape(layer)
    return _spreading(layer, layer.weights.shape[:3], layer.weights.shape[4], on_heap, op.input(0).is_constant)


def _col2im_shape(layer: Layer) -> Shape:
    """A window for each pixel of one image."""
    return prod(layer.x.shape[1:-1]), prod(layer.weights.shape[:-1])


def spreading_products(layer: Layer, size: Shape) -> Products:
    """For filters that are arranged as (*size, input channels, output channels)."""
    op, x = layer.op, layer.x

    def products(values: np.ndarray, filters: np.ndarray) -> np.ndarray:
        batch, *space, channels = op.output.shape
        window = Window(op, space, size)
        expected, found = [batch, *window.positions, channels], [*x.shape[:-1], layer.channels]
        require(expected == found, f"an output of {list(op.output.shape)} comes from {expected}, not {found}")
        canvas = window.canvas(batch, channels, filters.dtype)
        windows, pixels = window.view(canvas), values.reshape(-1, x.shape[-1])
        for tap in np.ndindex(size):  # windows overlap, but no two share an element at the same tap
            windows[(..., *tap, slice(None))] += (pixels @ filters[tap]).reshape(found)
        return canvas[window.inside]

    return products


def _spreading(layer: Layer, size: Shape, depth: int, on_heap: HeapTemporaries, is_shape_known: bool) -> Invoke:
    """Input 0 is the output's shape."""
    op, x, shape = layer.op, layer.x, layer.op.input(0)
    require(x.shape[-1] == depth, f"its input has {count(x.shape[-1], 'channel')} but its filter takes {depth}")
    require(shape.type == "int32" and shape.shape == (x.rank,), f"its output's shape must be {x.rank} int32 values")

    spread = layer.summing(spreading_products(layer, size))

    def invoke() -> None:
        if op.output.kind is Kind.DYNAMIC:
            op.output.resize(shape.array)
        if op.platform.has_heap:
            for temporary, temporary_shape in on_heap.items():  # not before now, so that a plan allocates nothing
                temporary.resize(temporary_shape or op.output.shape)
        spread()

    if is_shape_known:
        op.output.resize(shape.array)
    elif not op.platform.trusts_stored_shapes:
        op.output.make_dynamic()
        op.shaped_by = [shape]
    return invoke

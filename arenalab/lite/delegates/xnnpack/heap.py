"""What XNNPACK's operators take besides their values. It depends on the processor, so all of it is an estimate.

A matrix product is computed tile by tile, from a copy of the weights that is packed in the order of the tiles. A
convolution is such a product too. It needs no im2col, as it reads its input through a table of pointers, the
indirection buffer. But a pointer for each pixel of each window can outweigh the image.
"""

from math import prod
from typing import NamedTuple

from arenalab.graph.elements import byte_size
from arenalab.lite.delegates.xnnpack.checks import FLOAT
from arenalab.lite.delegates.xnnpack.graph import Operator, XnnGraph
from arenalab.packing.problem import round_up
from arenalab.trace.delegate_events import WeightsPacked


class Tile(NamedTuple):
    rows: int  # upstream: mr, nr and kr
    columns: int
    depth: int


# For x86-64 with AVX2. Wider vectors have larger tiles, and so more padding.
FLOAT_TILE, INTEGER_TILE, HYBRID_TILE = Tile(5, 16, 1), Tile(3, 8, 8), Tile(4, 8, 8)
DEPTHWISE_CHANNELS = 16
DEPTHWISE_WINDOWS = {True: (3, 4, 9, 25), False: (9, 25)}  # by whether it is float. A larger one becomes a convolution
POINTER = 8
OVER_READ = 16
RECORD = 1700  # bytes that describe one operator and its values, and about twice that with weights
WEIGHTED = ("dense", "matmul", "convolution", "depthwise", "deconvolution")


def create_operators(graph: XnnGraph) -> None:
    packed = indirection = records = 0
    for operator in graph.operators:
        operator.scratch = scratch(operator)
        records += RECORD * (2 if operator.type in WEIGHTED else 1)
        indirection += POINTER * pointers(operator)
        if operator.type in WEIGHTED and not is_packed_on_each_run(operator):
            packed += packed_weights(operator)
    graph.record(WeightsPacked(graph.place, packed, graph.unpacked, indirection, records))


def is_packed_on_each_run(operator: Operator) -> bool:
    return not all(value.is_static for value in operator.inputs[1:])


def tile_of(operator: Operator) -> Tile:
    if operator.inputs[1].type in FLOAT:
        return FLOAT_TILE
    return HYBRID_TILE if operator.output.type in FLOAT else INTEGER_TILE


def packed_weights(operator: Operator) -> int:
    input, filter, output = operator.inputs[0], operator.inputs[1], operator.output
    tile, channels = tile_of(operator), output.shape[-1]
    type = "float32" if filter.type in FLOAT else filter.type
    extra = {FLOAT_TILE: 4, INTEGER_TILE: 4 if type == "uint8" else 8, HYBRID_TILE: 12}[tile]  # a bias, a scale, a sum
    if window := depthwise_window(operator):
        return round_up(channels, DEPTHWISE_CHANNELS) * (byte_size(type, (window,)) + extra)
    if operator.type in ("dense", "matmul"):
        groups, taps, depth = prod(filter.shape[:-2]) if operator.type == "matmul" else 1, 1, input.shape[-1]
    else:
        depth = 1 if operator.type == "depthwise" else filter.shape[3]
        groups, taps = input.shape[3] // depth, prod(filter.shape[1:3])
        channels //= groups
    if filter.tensor and (blocks := filter.tensor.spec.blocks):
        extra += 2 * depth // blocks.size  # a 16-bit scale for each block
    return groups * round_up(channels, tile.columns) * (byte_size(type, (taps, round_up(depth, tile.depth))) + extra)


def depthwise_window(operator: Operator) -> int:
    """The size of the window in the kernel that does one channel at a time, or 0 if there is no such kernel for it."""
    if operator.type not in ("depthwise", "convolution"):
        return 0
    input, filter = operator.inputs[:2]
    is_by_channel = input.shape[3] == operator.output.shape[3] and (
        operator.type == "depthwise" or filter.shape[3] == 1
    )
    windows = DEPTHWISE_WINDOWS[filter.type in FLOAT] if is_by_channel else ()
    return next((window for window in windows if window >= prod(filter.shape[1:3])), 0)


def pointers(operator: Operator) -> int:
    """In its indirection buffer, which serves every image of the batch."""
    options, type = operator.source.options, operator.type
    if type not in ("convolution", "depthwise", "deconvolution", "pool", "resize"):
        return 0
    _, rows, columns, _ = operator.output.shape
    if type == "resize":
        return 5 * rows * columns  # four corners, and as many bytes for two weights
    height, width = (options["filter_height"], options["filter_width"]) if type == "pool" else window_of(operator)
    if type == "pool" or depthwise_window(operator):  # neighbouring windows share their columns
        step = min(options["stride_w"], width) if options.get("dilation_w_factor", 1) == 1 else width
        return rows * height * (width + (columns - 1) * step)
    if type == "deconvolution":  # each output pixel meets only a part of the filter
        strides = prod(operator.output.shape[1:3]) // max(prod(operator.inputs[0].shape[1:3]), 1)
        return rows * columns * height * width // max(strides, 1)
    return height * width * round_up(rows * columns, tile_of(operator).rows)


def window_of(operator: Operator) -> tuple[int, int]:
    _, height, width, _ = operator.inputs[1].shape
    return height, width


def scratch(operator: Operator) -> int:
    """Its own working memory, which lies in the workspace while it runs."""
    if operator.type == "reduce" and operator.output.type != "float32":
        is_sum = operator.function in ("SUM", "MEAN")
        return (4 * prod(operator.output.shape) if is_sum else operator.output.bytes) + OVER_READ
    if operator.type not in ("dense", "matmul"):
        return 0
    weights = packed_weights(operator) if is_packed_on_each_run(operator) else 0
    if tile_of(operator) is not HYBRID_TILE:
        return weights
    *batch, depth = operator.inputs[0].shape  # one tile's rows are quantized at a time, each with its scale
    return weights + (1 if prod(batch) == 1 else HYBRID_TILE.rows) * (round_up(depth, HYBRID_TILE.depth) + 8)

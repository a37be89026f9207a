"""Convolutions. Windows overlap, so an input is read again
after outputs have been written: they cannot share its bytes.
"""

from numpy import float32

from arenalab.kernels.nn.windows import Window
from arenalab.kernels.textbook.grid import Grid, OutputGrid
from arenalab.kernels.textbook.rescaling import Rescale


def conv_2d(
    x: Grid,  # [image, row, column, channel]
    w: Grid,  # [filter, i, j, channel]
    bias: Grid | None,
    y: OutputGrid,
    window: Window,
) -> None:
    """Each output is a window of x times a filter, summed."""
    filters, _, _, depth = w.shape
    groups = x.shape[3] // depth  # nearly always 1
    for n, row, column, o in y.places:
        first = o * groups // filters * depth
        total = float32(0)
        for i, r in enumerate(window.rows(row)):
            for j, c in enumerate(window.columns(column)):
                if x.is_padding(r, c):
                    continue
                for k in range(depth):
                    value = x[n, r, c, first + k]
                    total += value * w[o, i, j, k]
        if bias:
            total += bias[o]
        y[n, row, column, o] = min(max(total, y.low), y.high)


def conv_2d_quantized(
    x: Grid,  # [image, row, column, channel]
    w: Grid,  # [filter, i, j, channel]
    bias: Grid | None,
    y: OutputGrid,
    window: Window,
    w_scales: tuple[float, ...],
    rescale: Rescale,
) -> None:
    """Sum in whole numbers, then change to y's scale."""
    filters, _, _, depth = w.shape
    groups = x.shape[3] // depth  # nearly always 1
    for n, row, column, o in y.places:
        first = o * groups // filters * depth
        total = 0
        for i, r in enumerate(window.rows(row)):
            for j, c in enumerate(window.columns(column)):
                if x.is_padding(r, c):
                    continue
                for k in range(depth):
                    value = x[n, r, c, first + k] - x.zero_point
                    weight = w[o, i, j, k] - w.zero_point
                    total += value * weight
        if bias:
            total += bias[o]
        factor = x.scale * w_scales[o] / y.scale
        result = rescale(total, factor) + y.zero_point
        y[n, row, column, o] = min(max(result, y.low), y.high)


def depthwise_conv_2d(
    x: Grid,  # [image, row, column, channel]
    w: Grid,  # [0, i, j, filter]
    bias: Grid | None,
    y: OutputGrid,
    window: Window,
) -> None:
    """Each filter sees one channel of x: channels never mix."""
    multiplier = y.shape[3] // x.shape[3]
    for n, row, column, o in y.places:
        k = o // multiplier
        total = float32(0)
        for i, r in enumerate(window.rows(row)):
            for j, c in enumerate(window.columns(column)):
                if x.is_padding(r, c):
                    continue
                total += x[n, r, c, k] * w[0, i, j, o]
        if bias:
            total += bias[o]
        y[n, row, column, o] = min(max(total, y.low), y.high)


def depthwise_conv_2d_quantized(
    x: Grid,  # [image, row, column, channel]
    w: Grid,  # [0, i, j, filter]
    bias: Grid | None,
    y: OutputGrid,
    window: Window,
    w_scales: tuple[float, ...],
    rescale: Rescale,
) -> None:
    """Each filter sees one channel of x: channels never mix."""
    multiplier = y.shape[3] // x.shape[3]
    for n, row, column, o in y.places:
        k = o // multiplier
        total = 0
        for i, r in enumerate(window.rows(row)):
            for j, c in enumerate(window.columns(column)):
                if x.is_padding(r, c):
                    continue
                value = x[n, r, c, k] - x.zero_point
                weight = w[0, i, j, o] - w.zero_point
                total += value * weight
        if bias:
            total += bias[o]
        factor = x.scale * w_scales[o] / y.scale
        result = rescale(total, factor) + y.zero_point
        y[n, row, column, o] = min(max(result, y.low), y.high)

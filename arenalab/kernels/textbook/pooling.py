"""Pools: one figure for each window of each channel."""

from numpy import float32, sqrt

from arenalab.kernels.nn.windows import Window
from arenalab.kernels.textbook.grid import Grid, OutputGrid
from arenalab.kernels.textbook.rescaling import divide


def max_pool(
    x: Grid,  # [image, row, column, channel]
    y: OutputGrid,
    window: Window,
) -> None:
    """The largest value. Floats and integers compare alike."""
    for n, row, column, k in y.places:
        largest = x.lowest
        for r in window.rows(row):
            for c in window.columns(column):
                if not x.is_padding(r, c):
                    largest = max(largest, x[n, r, c, k])
        y[n, row, column, k] = min(max(largest, y.low), y.high)


def average_pool(
    x: Grid,  # [image, row, column, channel]
    y: OutputGrid,
    window: Window,
) -> None:
    """The mean. Padding is not counted."""
    for n, row, column, k in y.places:
        total, count = float32(0), 0
        for r in window.rows(row):
            for c in window.columns(column):
                if not x.is_padding(r, c):
                    total += x[n, r, c, k]
                    count += 1
        mean = total / float32(count)
        y[n, row, column, k] = min(max(mean, y.low), y.high)


def average_pool_quantized(
    x: Grid,  # [image, row, column, channel]
    y: OutputGrid,
    window: Window,
) -> None:
    """x and y share a scale, so the mean is only rounded."""
    for n, row, column, k in y.places:
        total, count = 0, 0
        for r in window.rows(row):
            for c in window.columns(column):
                if not x.is_padding(r, c):
                    total += x[n, r, c, k]
                    count += 1
        mean = divide(total, count)
        y[n, row, column, k] = min(max(mean, y.low), y.high)


def l2_pool(
    x: Grid,  # [image, row, column, channel]
    y: OutputGrid,
    window: Window,
) -> None:
    """The root of the mean square."""
    for n, row, column, k in y.places:
        total, count = float32(0), 0
        for r in window.rows(row):
            for c in window.columns(column):
                if not x.is_padding(r, c):
                    value = x[n, r, c, k]
                    total += value * value
                    count += 1
        root = sqrt(total / float32(count))
        y[n, row, column, k] = min(max(root, y.low), y.high)

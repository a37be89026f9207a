"""The dense layer. Every output reads a whole row of x."""

from numpy import float32

from arenalab.kernels.textbook.grid import Grid, OutputGrid
from arenalab.kernels.textbook.rescaling import Rescale


def fully_connected(
    x: Grid,  # [row, k]
    w: Grid,  # [unit, k]
    bias: Grid | None,
    y: OutputGrid,
) -> None:
    """Each output is a row of x times a unit's weights."""
    _, depth = w.shape
    for row, unit in y.places:
        total = float32(0)
        for k in range(depth):
            total += x[row, k] * w[unit, k]
        if bias:
            total += bias[unit]
        y[row, unit] = min(max(total, y.low), y.high)


def fully_connected_quantized(
    x: Grid,  # [row, k]
    w: Grid,  # [unit, k]
    bias: Grid | None,
    y: OutputGrid,
    w_scales: tuple[float, ...],
    rescale: Rescale,
) -> None:
    """Sum in whole numbers, then change to y's scale."""
    _, depth = w.shape
    for row, unit in y.places:
        total = 0
        for k in range(depth):
            value = x[row, k] - x.zero_point
            weight = w[unit, k] - w.zero_point
            total += value * weight
        if bias:
            total += bias[unit]
        factor = x.scale * w_scales[unit] / y.scale
        result = rescale(total, factor) + y.zero_point
        y[row, unit] = min(max(result, y.low), y.high)

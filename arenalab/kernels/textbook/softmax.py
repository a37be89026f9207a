"""SOFTMAX, in three passes over each row."""

from numpy import exp, float32

from arenalab.kernels.quantized.fixed_functions import (
    reciprocal,
)
from arenalab.kernels.quantized.fixed_point import round_away
from arenalab.kernels.textbook.grid import Grid, OutputGrid
from arenalab.kernels.textbook.rescaling import divide


def softmax(x: Grid, y: OutputGrid, beta: float32) -> None:
    """Turn each row into shares that add up to 1."""
    _, depth = x.shape
    for row in y.rows:
        largest = x.lowest
        for k in range(depth):
            largest = max(largest, x[row, k])
        # Less the largest, no power can overflow.
        total = float32(0)
        for k in range(depth):
            power = exp((x[row, k] - largest) * beta)
            y[row, k] = power
            total += power
        for k in range(depth):
            y[row, k] = y[row, k] / total


def softmax_quantized(
    x: Grid,
    y: OutputGrid,
    powers: list[int],  # e^−gap × 2^31, for each gap in steps
) -> None:
    """The whole range of y stands for the shares 0 to 1."""
    _, depth = x.shape
    levels = y.high - y.low + 1
    for row in y.rows:
        largest = x.lowest
        for k in range(depth):
            largest = max(largest, x[row, k])
        total = 0  # keeps 12 bits free, to hold many powers
        for k in range(depth):
            gap = largest - x[row, k]
            total += divide(powers[gap], 2**12)
        # 1 / total is inverse / 2^(31 + shift).
        inverse, shift = map(int, reciprocal(total, 12))
        for k in range(depth):
            gap = largest - x[row, k]
            share = (powers[gap] * inverse + 2**30) >> 31
            steps = divide(share * levels, 2 ** (31 + shift))
            y[row, k] = min(y.low + steps, y.high)


def softmax_by_floats(
    x: Grid,
    y: OutputGrid,
    powers: list[float32],  # e^−gap, for each gap in steps
) -> None:
    """LiteRT's optimized kernel, which runs beside XNNPACK."""
    _, depth = x.shape
    for row in y.rows:
        largest = x.lowest
        for k in range(depth):
            largest = max(largest, x[row, k])
        total = float32(0)
        for k in range(depth):
            total += powers[largest - x[row, k]]
        inverse = 1 / (total * float32(y.scale))
        for k in range(depth):
            share = powers[largest - x[row, k]] * inverse
            steps = int(round_away(share))
            y[row, k] = min(y.zero_point + steps, y.high)

"""Integers times a real factor, with no floating point.

A factor is stored as multiplier × 2^(shift − 31), where the
multiplier is a whole number between 2^30 and 2^31.
"""

from collections.abc import Callable

from arenalab.kernels.quantized.fixed_point import (
    quantize_multiplier,
    round_away,
)

Rescale = Callable[[int, float], int]


def rescale(steps: int, factor: float) -> int:
    """steps × factor, rounded twice."""
    multiplier, shift = quantize_multiplier(factor)
    product = (steps << max(shift, 0)) * multiplier
    rounded = (product + 2**30) >> 31  # halves go up
    return divide(rounded, 2 ** max(-shift, 0))


def rescale_wide(steps: int, factor: float) -> int:
    """A 64-bit sum leaves room for only 15 bits of factor."""
    multiplier, shift = quantize_multiplier(factor)
    short = min((multiplier + 2**15) >> 16, 2**15 - 1)
    bits = 15 - shift
    return (steps * short + 2 ** (bits - 1)) >> bits


def rescale_once(steps: int, factor: float) -> int:
    """LiteRT's reference dense layer does use a float."""
    return int(round_away(steps * factor))


def divide(total: int, count: int) -> int:
    """To the nearest whole number, halves away from zero."""
    size = (abs(total) + count // 2) // count
    return size if total >= 0 else -size

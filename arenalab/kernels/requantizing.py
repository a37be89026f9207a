"""From a sum of integer products to the output's scale: sum × input scale × weight scale / output scale.

The runtimes round this in three ways, which can differ by one step. Each takes the real multipliers, one for each
output channel or one for all, and returns the function that applies them to int64 sums.
"""

from collections.abc import Callable

import numpy as np

from arenalab.kernels.fixed_point import quantize_multiplier, rescale, round_away

Requantize = Callable[[np.ndarray], np.ndarray]
Rounding = Callable[[np.ndarray], Requantize]


def round_twice(reals: np.ndarray) -> Requantize:
    """For 32-bit sums: a 31-bit multiplier rounds, and then a shift rounds again."""
    multipliers, shifts = _fixed_point(reals)
    return lambda sums: rescale(sums, multipliers, shifts)


def round_wide(reals: np.ndarray) -> Requantize:
    """For 64-bit sums: the multiplier is cut to 15 bits so that the product fits, and halves round up."""
    multipliers, shifts = _fixed_point(reals)
    short = np.minimum((multipliers + 2**15) >> 16, 2**15 - 1)
    bits = 15 - shifts
    return lambda sums: (sums * short + (1 << (bits - 1))) >> bits


def round_once(reals: np.ndarray) -> Requantize:
    """In double precision, as only LiteRT's reference FULLY_CONNECTED does."""
    return lambda sums: round_away(sums * reals)


def _fixed_point(reals: np.ndarray) -> np.ndarray:
    """A row of multipliers and a row of shifts."""
    return np.array([quantize_multiplier(real) for real in reals.tolist()], np.int64).T.copy()

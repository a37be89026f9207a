"""exp, log, 1/x, 1/√x, sigmoid and tanh with no floating point, to the same last bit as the runtimes' (gemmlowp's).

A number in format Qn is an int32 with n bits before the point: the integer i stands for i × 2^(n − 31).
The product of a Qm and a Qn, by `times`, is a Q(m + n). As in fixed_point.py, values are held in int64.
"""

import math

import numpy as np

from arenalab.kernels.quantized.fixed_point import Integers, doubling_high_multiply, rounding_shift_right


class FixedWidth:
    """The integer that holds a number. LiteRT's LSTM takes the same steps as other kernels, but in 16 bits."""

    def __init__(self, width: int) -> None:
        self.point = width - 1
        self.one = 2**self.point - 1  # as near as Q0 gets

    def fixed(self, real: float, bits: int = 0) -> int:
        """A constant in Q`bits`."""
        return round(real * 2 ** (self.point - bits))

    def times(self, a: Integers, b: Integers) -> np.ndarray:
        return doubling_high_multiply(np.asarray(a, np.int64) << (31 - self.point), b)


INT16, INT32 = FixedWidth(16), FixedWidth(32)
ONE, fixed, times = INT32.one, INT32.fixed, INT32.times


def bit_length(x: Integers) -> np.ndarray:
    return np.frexp(np.asarray(x, np.float64))[1].astype(np.int64)


def exp_of_negative(x: np.ndarray, bits: int, word: FixedWidth = INT32) -> np.ndarray:
    """e^x in Q0, for x ≤ 0 in Q`bits`, up to Q7.

    x is a part in [−1/4, 0) less some quarters. A series about −1/8 gives e^part; each bit of the rest, a factor.
    """
    quarter = word.fixed(1 / 4, bits)
    part = x % quarter - quarter
    t = (part << bits) + word.fixed(1 / 8)
    t2 = word.times(t, t)
    higher = word.times(rounding_shift_right(word.times(t2, t2), 2) + word.times(t2, t), word.fixed(1 / 3))
    series = t + rounding_shift_right(t2 + higher, 1)  # t + t²/2 + t³/6 + t⁴/24
    centre = word.fixed(math.exp(-1 / 8))
    result = np.minimum(centre + word.times(centre, series), word.one)
    for power in range(-2, bits):
        has_bit = (part - x) & word.fixed(2**power, bits)
        result = np.where(has_bit, word.times(result, word.fixed(math.exp(-(2**power)))), result)
    return np.where(x == 0, word.one, result)


def two_over_one_plus(x: np.ndarray, word: FixedWidth = INT32) -> np.ndarray:
    """2 / (1 + x) in Q2, for x in [0, 1) in Q0: three steps of Newton's method from the best straight line."""
    divisor = (x + word.one + 1) >> 1
    guess = word.fixed(48 / 17, 2) + word.times(divisor, word.fixed(-32 / 17, 2))
    for _ in range(3):
        error = word.fixed(1, 2) - word.times(divisor, guess)
        guess = guess + (word.times(guess, error) << 2)
    return guess


def one_over_one_plus(x: np.ndarray, word: FixedWidth = INT32) -> np.ndarray:
    """1 / (1 + x), for x in [0, 1), both in Q0."""
    return np.minimum(two_over_one_plus(x, word) << 1, word.one)


def reciprocal(x: Integers, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """(fraction in Q0, exponent) with 1/x = fraction / 2^exponent, for x > 0 in Q`bits`. Upstream: GetReciprocal."""
    headroom = 32 - bit_length(x)
    return one_over_one_plus((x << headroom) - 2**31), bits - headroom


def inverse_sqrt(x: Integers) -> tuple[np.ndarray, np.ndarray]:
    """The (multiplier, shift) with which `rescale` divides by √x. Upstream: GetInvSqrtQuantizedMultiplierExp."""
    x = np.asarray(x, np.int64)
    pairs = (29 - bit_length(x)) // 2  # shifting by pairs of bits brings x into [2^27, 2^29), and √x moves by as many
    normal = (x << 2 * np.maximum(pairs, 0)) >> 2 * np.maximum(-pairs, 0)
    half = rounding_shift_right(normal >> 1, 1)
    guess = np.full_like(x, fixed(1, 3))
    for _ in range(5):  # Newton's method in Q3: g ← 3g/2 − xg³/2
        cube = np.minimum(times(times(guess, guess), guess) << 6, ONE)
        guess = (times(fixed(3 / 2, 3), guess) - times(half, cube)) << 3
    shift = pairs - 11
    multiplier = times(guess, fixed(math.sqrt(1 / 2))) << np.maximum(shift, 0)
    return np.where(x <= 1, ONE, multiplier), np.where(x <= 1, 0, np.minimum(shift, 0))


def logarithm(x: np.ndarray, bits: int) -> np.ndarray:
    """ln x in Q5, for x ≥ 1 in Q`bits`: a multiple of ln 2, plus a ratio of two polynomials in what is left."""
    root, fourth_root = fixed(2**-0.5), 2**0.25
    # Two ways to write x as r × 2^power, half an octave apart. The one with the smaller r has it in [1/2, 1/√2].
    shift_a, shift_b = 31 - bit_length(x), 31 - bit_length(times(x, root))
    r = np.minimum(np.minimum(times(x << shift_a, root) << 1, x << shift_b), ONE)
    quarters = np.maximum(4 * (bits - shift_a) - 3, 4 * (bits - shift_b) - 1)
    centre = fixed(1 / fourth_root)
    mean, gap = (r + centre + 1) >> 1, 2 * (r - centre)
    gap2 = times(gap, gap)
    above = times(gap, r) + times(times(gap, gap2), fixed(11 / 240 * fourth_root))
    factor = fixed(2 / fourth_root - fourth_root) + gap + times(gap2, fixed(fourth_root / 20))
    below_less_one = times(mean, factor) + times(gap, fixed(fourth_root / 4))
    ratio = times(rounding_shift_right(above, 6), one_over_one_plus(below_less_one))
    return (times(quarters * fixed(1 / 4, 6), fixed(math.log(2))) + ratio) << 1


def sigmoid32(x: np.ndarray, bits: int, word: FixedWidth = INT32) -> np.ndarray:
    """1 / (1 + e^−x) in Q0, for x in Q`bits`."""
    upper = one_over_one_plus(exp_of_negative(-np.abs(x), bits, word), word)
    return np.select([x > 0, x < 0], [upper, word.one - upper], word.fixed(1 / 2))


def tanh32(x: np.ndarray, bits: int, word: FixedWidth = INT32) -> np.ndarray:
    """2 / (1 + e^−2x) − 1 in Q0, for x in Q`bits`."""
    upper = two_over_one_plus(exp_of_negative(-np.abs(x), bits + 1, word), word) - word.fixed(1, 2)
    return np.sign(x) * np.minimum(upper << 2, word.one)


# sigmoid(i / 24) × 2^16. The runtimes' table is one higher at some points, which offsets the sag of a straight line.
_RAISED = [4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39, 40, 41, 43, 44, 45, 46]
_RAISED += [49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255]
_SIGMOID = np.array([round(65536 / (1 + math.exp(-i / 24))) + (i in _RAISED) for i in range(256)], np.int64)


def sigmoid16(x: np.ndarray) -> np.ndarray:
    """sigmoid at scale 2^−15, for x at scale 2^−12 / 3."""
    upper = _along_sigmoid(x, 512, beyond=65534)
    return np.where(x >= 0, upper + 512, 2**25 - upper + 511) >> 10


def tanh16(x: np.ndarray) -> np.ndarray:
    """2 × sigmoid(2x) − 1 at scale 2^−15, for x at scale 2^−12 / 3."""
    upper = _along_sigmoid(x, 256, beyond=65535) - 2**23
    return np.where(x >= 0, upper + 128, 127 - upper) >> 8


def _along_sigmoid(x: np.ndarray, step: int, beyond: int) -> np.ndarray:
    """The table at |x| / step, interpolated, times step."""
    index, past = np.divmod(np.abs(np.asarray(x, np.int64)), step)
    left, right = _SIGMOID.take(index, mode="clip"), _SIGMOID.take(index + 1, mode="clip")
    return np.where(index < 255, left * step + past * (right - left), beyond * step)

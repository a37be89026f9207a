"""Pools: each output is one figure for a window of one channel. Padding never counts."""

from functools import cache

import numpy as np

from arenalab.kernels.nn.windows import Window, require_rank
from arenalab.kernels.quantized.fused import QUANTIZED, activation_range
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel

TAPS = (3, 4)  # the axes of Window.slide that lie within one window


@kernel("MAX_POOL_2D", types=("float32", *QUANTIZED))
def max_pool(op: Op) -> Invoke:
    """The largest value in the window."""
    x, window = op.input(0), pool_window(op)
    low, high = activation_range(op)
    return lambda: op.output.write(window.slide(x.array, fill=low).max(TAPS).clip(low, high))


@kernel("AVERAGE_POOL_2D", types=("float32", *QUANTIZED))
def average_pool(op: Op) -> Invoke:
    """Σ x / n. Integers round halves away from zero."""
    x, window = op.input(0), pool_window(op)
    low, high = activation_range(op)
    counts = cache(lambda: _counts(window, x.shape))

    def invoke() -> None:
        windows, n = window.slide(x.array), counts()
        if x.type == "float32":
            means = windows.sum(TAPS) / n.astype(np.float32)
        else:
            sums = windows.sum(TAPS, np.int64)
            means = np.sign(sums) * ((np.abs(sums) + n // 2) // n)
        op.output.write(means.clip(low, high))

    return invoke


@kernel("L2_POOL_2D", types=("float32",))
def l2_pool(op: Op) -> Invoke:
    """√(Σ x² / n)."""
    x, window = op.input(0), pool_window(op)
    low, high = activation_range(op)
    counts = cache(lambda: _counts(window, x.shape).astype(np.float32))

    def invoke() -> None:
        means = window.slide(np.square(x.array)).sum(TAPS) / counts()
        op.output.write(np.sqrt(means).clip(low, high))

    return invoke


def pool_window(op: Op) -> Window:
    """Size the output."""
    x = op.input(0)
    require_rank(op, 4, 0)
    require(op.output.type == x.type, f"its output is {op.output.type} but its input is {x.type}")
    batch, *space, channels = x.shape
    window = Window(op, space, (op.options["filter_height"], op.options["filter_width"]))
    op.output.resize((batch, *window.positions, channels))
    return window


def _counts(window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """How many real elements each window covers: fewer at the edges."""
    return window.slide(np.ones((1, *shape[1:3], 1), np.int64)).sum(TAPS)

"""A tensor's value, cut down to what the inspector shows."""

from base64 import b64encode
from math import ceil, isqrt
from typing import Any

import numpy as np

from arenalab.trace.values import Value

FIRST_ELEMENTS = 8
NOT_FINITE = 255  # in a heat map, whose other levels run from 0 to 254


def preview(value: Value, side: int) -> dict[str, Any]:
    """Statistics, the first elements, and a heat map of at most `side` cells each way."""
    shown: dict[str, Any] = {"low": value.low, "high": value.high, "mean": value.mean, "nans": value.nans}
    if value.mean is not None and not np.isfinite(value.mean):
        shown["mean"] = None  # JSON has no infinity
    if value.array is None:
        return shown
    shown["count"] = value.array.size
    shown["first"] = [
        f"{x:.4g}" if isinstance(x, float) else str(x)[:40] for x in value.array.flat[:FIRST_ELEMENTS].tolist()
    ]
    if value.low is not None and value.array.size > 1:
        shown["heat"] = _heat_map(value.array, side)
    return shown


def _heat_map(array: np.ndarray, side: int) -> dict[str, Any]:
    grid, caption = array.squeeze(), ""
    if grid.ndim == 1:
        width = next(w for w in range(min(grid.size, max(16, isqrt(grid.size))), 0, -1) if grid.size % w == 0)
        grid = grid.reshape(-1, width if width > 3 else grid.size)
    elif grid.ndim > 2:
        grid, caption = grid.reshape(-1, *grid.shape[-2:]), "mean over the last axis"
    strides = [ceil(length / side) for length in grid.shape[:2]]
    sampled = grid[:: strides[0], :: strides[1]].astype(np.float64)
    caption = ", ".join(filter(None, [caption, "sampled" if sampled.shape[:2] != grid.shape[:2] else ""]))
    with np.errstate(all="ignore"):
        cells = sampled.mean(axis=2) if sampled.ndim == 3 else sampled
        finite = np.isfinite(cells)
        low, high = cells.min(initial=np.inf, where=finite), cells.max(initial=-np.inf, where=finite)
        levels = np.where(finite, np.nan_to_num((cells - low) / (high - low)) * (NOT_FINITE - 1), NOT_FINITE)
    return {
        "width": cells.shape[1],
        "levels": b64encode(levels.astype(np.uint8).tobytes()).decode(),
        "caption": caption,
    }

"""A tensor's value at one moment, as a trace keeps it."""

import zlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Value:
    array: np.ndarray | None  # a copy, or None once the trace's budget is spent
    digest: int  # equal for equal bytes
    low: float | None = None  # these three leave out NaNs and infinities
    high: float | None = None
    mean: float | None = None
    nans: int = 0


def snapshot(array: np.ndarray, keep: bool) -> Value:
    copy = array.copy() if keep else None
    if array.dtype.kind not in "biuf":
        return Value(copy, zlib.crc32(repr(array.ravel().tolist()).encode()))
    digest = zlib.crc32(np.ascontiguousarray(array).ravel().view(np.uint8).data)
    finite = array[np.isfinite(array)] if array.dtype.kind == "f" else array
    nans = 0 if finite.size == array.size else int(np.isnan(array).sum())
    if not finite.size:
        return Value(copy, digest, nans=nans)
    return Value(copy, digest, float(finite.min()), float(finite.max()), float(finite.mean(dtype=np.float64)), nans)

"""Operators that scale an image. Each output row and column first finds where it lies in the input."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from arenalab.kernels.axes import integers, require_rank
from arenalab.kernels.fixed_point import round_away
from arenalab.kernels.op import Invoke, Op, require
from arenalab.kernels.registry import kernel

TYPES = ("float32", "int8", "uint8", "int16")
ONE = 1 << 10  # signed integer images are located in 1024ths of a pixel
HALF = np.float32(0.5)


class Stretch(NamedTuple):
    """How one axis is scaled."""

    before: int
    after: int
    align_corners: bool  # the first and last pixels stay where they are
    half_pixel_centers: bool  # pixel i lies at i + 0.5

    @property
    def ratio(self) -> tuple[int, int]:
        """The distance between output pixels, in input pixels, as a fraction."""
        ends = self.align_corners and self.after > 1
        return self.before - ends, self.after - ends

    def positions(self) -> np.ndarray:
        centers = np.arange(self.after, dtype=np.float32) + (HALF if self.half_pixel_centers else 0)
        return centers * np.divide(*self.ratio, dtype=np.float32)


class Between(NamedTuple):
    """For each output pixel, its two neighbours along one axis and the weight of each."""

    pixels: tuple[np.ndarray, np.ndarray]
    weights: tuple[np.ndarray, np.ndarray]


def scaled(op: Op, compute: Callable[[np.ndarray, Stretch, Stretch], np.ndarray]) -> Invoke:
    """Size the output from input 1, and fill it with `compute(images, rows, columns)`."""
    x, size, y = op.input(0), op.input(1), op.output
    require_rank(x, 4)
    batch, height, width, depth = x.shape
    convention = op.options["align_corners"], op.options["half_pixel_centers"]

    def resize() -> None:
        new_size = integers(size, 2)
        require(min(height, width, *new_size) > 0, f"{[height, width]} pixels cannot be scaled to {new_size}")
        y.resize((batch, *new_size, depth))

    def invoke() -> None:
        y.write(compute(x.array, Stretch(height, y.shape[1], *convention), Stretch(width, y.shape[2], *convention)))

    return op.sized_by([size], resize, invoke)


@kernel("RESIZE_NEAREST_NEIGHBOR", types=(*TYPES, "int32"))
def resize_nearest_neighbor(op: Op) -> Invoke:
    """Each output pixel copies one input pixel."""
    return scaled(op, lambda images, rows, columns: images.take(nearest(columns), 2).take(nearest(rows), 1))


@lru_cache
def nearest(axis: Stretch) -> np.ndarray:
    pixels = round_away(axis.positions()) if axis.align_corners else np.floor(axis.positions())
    return np.minimum(pixels.astype(np.intp), axis.before - 1)


@kernel("RESIZE_BILINEAR", types=TYPES)
def resize_bilinear(op: Op) -> Invoke:
    """Each output pixel is the mean of the four input pixels around it, weighted by nearness."""
    both = op.options["align_corners"] and op.options["half_pixel_centers"]
    require(not both, "align_corners and half_pixel_centers cannot both be set")
    return scaled(op, blend_integers if op.input(0).type in ("int8", "int16") else blend_floats)


def blend_floats(images: np.ndarray, rows: Stretch, columns: Stretch) -> np.ndarray:
    """Four terms, multiplied and added in LiteRT's order, because uint8 takes this path and must round alike."""
    down, across = between_floats(rows), between_floats(columns)
    weighted_rows = [images.take(pixels, 1) * weights[:, None, None] for pixels, weights in zip(*down, strict=True)]
    total = np.zeros((len(images), rows.after, columns.after, images.shape[3]), np.float32)
    for pixels, weights in zip(*across, strict=True):
        for weighted in weighted_rows:
            total += weighted.take(pixels, 2) * weights[:, None]
    return total + HALF if images.dtype == np.uint8 else total


@lru_cache
def between_floats(axis: Stretch) -> Between:
    positions = axis.positions() - (HALF if axis.half_pixel_centers else 0)
    lower, upper = (np.clip(whole(positions), 0, axis.before - 1) for whole in (np.floor, np.ceil))
    fractions = positions - lower
    return Between((lower.astype(np.intp), upper.astype(np.intp)), (1 - fractions, fractions))


def blend_integers(images: np.ndarray, rows: Stretch, columns: Stretch) -> np.ndarray:
    """Nothing is rounded until the end, so the two axes can be done one after the other."""
    total: np.ndarray = images.astype(np.int32 if images.dtype == np.int8 else np.int64)
    for axis, stretch in ((2, columns), (1, rows)):
        (lower, upper), weights = between_integers(stretch)
        near, far = (np.expand_dims(each, tuple(range(1, 4 - axis))) for each in weights)
        total = total.take(lower, axis) * near + total.take(upper, axis) * far
    return (total + ONE * ONE // 2 - (total < 0)) // (ONE * ONE)  # halves round away from zero


@lru_cache
def between_integers(axis: Stretch) -> Between:
    distance, count = axis.ratio
    step = (ONE * distance + count // 2) // count
    positions = np.arange(axis.after) * step + (step // 2 - ONE // 2 if axis.half_pixel_centers else 0)
    # The rounded step can carry the last positions past the edge, where LiteRT reads outside the image.
    positions = np.clip(positions, 0, (axis.before - 1) * ONE)
    lower, fractions = np.divmod(positions.astype(np.int32), ONE)
    return Between((lower, lower + (fractions > 0)), (ONE - fractions, fractions))

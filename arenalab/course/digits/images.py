"""A digit as the networks take it: 8 × 8 pixels, each the share of its square that is ink."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np

from arenalab.common.arguments import checked, whole

SHAPE = (1, 8, 8, 1)
DOTS = 32  # the data set's digits were bitmaps of this height and width, counted in blocks of 4 × 4
PEN = 2.7  # the radius of a stroke, in dots
WIDEST = 18  # of the path of the pen, as few in the data set are wider

Stroke = Sequence[Sequence[float]]  # the points (x, y) that a pen passed, with y downwards


@cache
def trained() -> dict[str, np.ndarray]:
    with np.load(Path(__file__).with_name("trained.npz")) as file:
        return dict(file)


def from_counts(counts: np.ndarray) -> np.ndarray:
    return counts.reshape(SHAPE).astype(np.float32) / 16


@checked
def digit(number: Annotated[int, whole(0, 9)], example: Annotated[int, whole(0, 4)] = 0) -> np.ndarray:
    """A handwritten digit that the networks were not trained on, from Alpaydin and Kaynak's data set (CC BY 4.0)."""
    return from_counts(trained()["held_out"][number, example])


def drawn(strokes: Sequence[Stroke]) -> np.ndarray:
    """Centred, at full height and with a broad pen, like the data set's digits, however small it was drawn."""
    paths = [np.array([stroke[0], *stroke], float) for stroke in strokes]  # so that a single point is a line too
    low, high = np.concatenate(paths).min(axis=0), np.concatenate(paths).max(axis=0)
    width, height = np.maximum(high - low, 1e-9)
    tall = (DOTS - 2 * PEN) / max(height, width / 2)  # a dash stays a dash
    scale = np.array([min(tall, WIDEST / width), tall])
    dots = np.dstack(np.meshgrid(np.arange(DOTS), np.arange(DOTS))) + 0.5 - DOTS / 2
    ink = np.zeros((DOTS, DOTS), bool)
    for path in paths:
        for start, end in pairwise((path - (low + high) / 2) * scale):
            line = end - start
            along = np.clip((dots - start) @ line / max(line @ line, 1e-9), 0, 1)
            ink |= np.linalg.norm(dots - start - along[..., None] * line, axis=2) <= PEN
    return from_counts(ink.reshape(8, 4, 8, 4).sum(axis=(1, 3)))

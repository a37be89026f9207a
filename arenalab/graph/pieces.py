"""Which tensors of a model that runs in strips are rows of a larger map. No runtime reads this; pictures do.

The metadata entry holds little-endian int32: a version, then for each piece its tensor and its fields, in nine numbers.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from arenalab.graph.model import Model

PIECES = "arenalab_strips"  # the entry's name
VERSION = 1
NO_NODE = -1


class Piece(NamedTuple):
    """Some rows of a map. Those that are not its strip's own are the halo, which a neighbour has too."""

    strip: int
    axis: int  # 1 if the map is cut into rows, 2 if into columns
    length: int  # of the whole map along that axis
    rows: range
    own: range
    copy_of: int  # the old number of the node whose copy writes it. NO_NODE if it is only cut or padded

    @property
    def halo(self) -> tuple[int, int]:
        """How many rows of halo lie before its own, and after."""
        before = min(max(self.own.start - self.rows.start, 0), len(self.rows))
        return before, min(max(self.rows.stop - self.own.stop, 0), len(self.rows) - before)


def encode_pieces(pieces: Mapping[int, Piece]) -> bytes:
    numbers = [VERSION]
    for index, (strip, axis, length, rows, own, copy_of) in pieces.items():
        numbers += [index, strip, axis, length, rows.start, rows.stop, own.start, own.stop, copy_of]
    return np.array(numbers, "<i4").tobytes()


def read_pieces(model: Model) -> dict[int, Piece]:
    """By tensor of the main subgraph. Empty if the entry is of another version, or the graph has changed since."""
    stored, tensors = model.metadata.get(PIECES, b""), model.main.tensors
    version, *numbers = np.frombuffer(stored, "<i4", count=len(stored) // 4).tolist() or [None]
    if version != VERSION or len(numbers) % 9:
        return {}
    pieces = {}
    for index, strip, axis, length, start, stop, first, last, copy_of in np.reshape(numbers, (-1, 9)).tolist():
        if not (0 <= index < len(tensors) and axis in (1, 2) and 0 <= start < stop <= length):
            return {}
        if tensors[index].shape[axis : axis + 1] != (stop - start,):
            return {}
        pieces[index] = Piece(strip, axis, length, range(start, stop), range(first, last), copy_of)
    return pieces

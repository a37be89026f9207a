"""Pruned weights. The file lists only the blocks that are not all zero, as a tree with a level for each axis."""

from math import prod
from typing import NamedTuple

import numpy as np
import tflite

from arenalab.graph.elements import Shape
from arenalab.graph.flatbuffer.schema import vector

_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}


class Level(NamedTuple):
    """A full level has every position below `size`. Otherwise parent p has indices[segments[p] : segments[p + 1]]."""

    size: int
    segments: tuple[int, ...] = ()
    indices: tuple[int, ...] = ()


class Sparsity(NamedTuple):
    order: tuple[int, ...]  # the axis of each level. Those past the tensor's own run within a block
    block_axes: tuple[int, ...]  # the tensor's axis for each axis of a block
    levels: tuple[Level, ...]

    def expand(self, values: np.ndarray, shape: Shape) -> np.ndarray:
        """The whole tensor, with `values` at the tree's leaves and zeros elsewhere. ValueError if they do not fit."""
        paths = np.zeros((1, 0), np.int64)
        for size, segments, indices in self.levels:
            children = np.diff(segments) if segments else np.full(len(paths), size)
            if children.min(initial=0) < 0 or children.sum() > prod(shape):
                raise ValueError("a level is larger than the tensor")
            positions = indices if segments else np.arange(children.sum()) % max(size, 1)
            paths = np.column_stack([paths.repeat(children, axis=0), np.array(positions, np.int64)])
        by_axis = paths.T[np.argsort(self.order)]
        for inner, axis in enumerate(self.block_axes, len(shape)):
            by_axis[axis] = by_axis[axis] * self.levels[self.order.index(inner)].size + by_axis[inner]
        dense = np.zeros(prod(shape), values.dtype)
        dense[np.ravel_multi_index(tuple(by_axis[: len(shape)]), shape)] = values
        return dense.reshape(shape)


def read_sparsity(stored: tflite.SparsityParameters | None) -> Sparsity | None:
    if stored is None or not stored.DimMetadataLength():
        return None
    levels = tuple(_level(stored.DimMetadata(number)) for number in range(stored.DimMetadataLength()))
    return Sparsity(vector(stored, "TraversalOrder"), vector(stored, "BlockMap"), levels)


def _level(stored: tflite.DimensionMetadata) -> Level:
    if stored.Format() == tflite.DimensionType.DENSE:
        return Level(stored.DenseSize())
    return Level(0, _indices(stored, "ArraySegments"), _indices(stored, "ArrayIndices"))


def _indices(level: tflite.DimensionMetadata, field: str) -> tuple[int, ...]:
    kind, union = _INDEX_VECTORS.get(getattr(level, f"{field}Type")()), getattr(level, field)()
    if kind is None or union is None:
        return ()
    table = kind()
    table.Init(union.Bytes, union.Pos)
    return vector(table, "Values")

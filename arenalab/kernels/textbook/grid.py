"""A tensor as the textbook's loops see it: one element at a time, in the bytes where it lies."""

from collections.abc import Callable, Iterator
from math import prod
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from arenalab.graph.elements import Shape
from arenalab.runtime.tensor import Tensor


class Touch(NamedTuple):
    """One read or write."""

    operand: str  # as the loops name it: "x", "w", "bias", "a", "b" or "y"
    element: int  # counted through the whole tensor
    value: float  # as stored
    is_write: bool


OnTouch = Callable[[Touch], object]


class Grid:
    """Indexed by `shape`. An axis of length 1 is broadcast, and so is one that the index has and the shape lacks."""

    def __init__(self, name: str, tensor: Tensor, shape: Shape, watch: OnTouch | None) -> None:
        self.name, self.shape, self.type = name, shape, tensor.type
        self.scale, self.zero_point = tensor.scale, tensor.zero_point
        self._flat, self._watch = tensor.array.reshape(-1), watch
        self._strides = [prod(shape[axis + 1 :]) if length > 1 else 0 for axis, length in enumerate(shape)][::-1]

    def __repr__(self) -> str:
        return f"{self.type}{list(self.shape)}"

    def __getitem__(self, at: int | Shape) -> Any:
        """Integers come as Python's, which cannot overflow. Floats stay in single precision."""
        element = self._element(at)
        value = self._flat[element]
        if self._watch:
            self._watch(Touch(self.name, element, value.item(), is_write=False))
        return value if value.dtype.kind == "f" else value.item()

    def __setitem__(self, at: Shape, value: Any) -> None:
        element = self._element(at)
        self._flat[element] = value
        if self._watch:
            self._watch(Touch(self.name, element, self._flat.item(element), is_write=True))

    @property
    def lowest(self) -> Any:
        """Of all that its type can hold."""
        return np.finfo(np.float32).min if self.type == "float32" else np.iinfo(self._flat.dtype).min

    def has(self, at: Shape) -> bool:
        return all(0 <= place < length for place, length in zip(at, self.shape, strict=True))

    def is_padding(self, row: int, column: int) -> bool:
        return not (0 <= row < self.shape[1] and 0 <= column < self.shape[2])

    def _element(self, at: int | Shape) -> int:
        return at if isinstance(at, int) else sum(map(mul, reversed(at), self._strides))


class OutputGrid(Grid):
    """It also knows which of its elements are to be computed, and the range that the activation clips them to."""

    elements: range
    low: Any
    high: Any

    @property
    def places(self) -> Iterator[Shape]:
        """The index of each element, in the order of their bytes."""
        return (tuple(map(int, np.unravel_index(element, self.shape))) for element in self.elements)

    @property
    def rows(self) -> list[int]:
        """Of a matrix, those in which the elements lie."""
        return sorted({element // self.shape[1] for element in self.elements})

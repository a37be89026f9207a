"""A tensor on Micro, whose shape is the one in the file whatever its kernel works out."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from arenalab.common.errors import KernelError
from arenalab.graph.elements import PACKED_BITS, Shape
from arenalab.graph.model import Kind, TensorId, TensorSpec
from arenalab.runtime.tensor import Tensor


class FixedTensor(Tensor):
    purpose = ""  # of a scratch buffer

    def __init__(self, id: TensorId, spec: TensorSpec) -> None:
        super().__init__(id, spec)
        self.true_shape: Shape = spec.shape  # what its kernel would have made it
        if self.kind is Kind.DYNAMIC:
            self.kind = Kind.ARENA
        if self.kind is not Kind.CONSTANT and self.type in (*PACKED_BITS, "resource"):
            self.bytes = self.size * self.dtype.itemsize

    @property
    def flaw(self) -> str:
        if self.true_shape == self.shape:
            return super().flaw
        return (
            f"{self.label} is stored with the shape {list(self.shape)}, but its true shape is "
            f"{list(self.true_shape)}. Export the model with fixed shapes"
        )

    def resize(self, shape: Iterable[int]) -> None:
        self.true_shape = tuple(map(int, shape))

    def make_dynamic(self) -> None:
        """Micro has no heap."""

    def make_folded(self) -> None:
        """Micro computes nothing in Prepare."""

    def bind(self, offset: int | None, buffer: np.ndarray | None) -> None:
        self.offset = offset
        self.data = None if buffer is None else np.ndarray(self.shape, self.dtype, buffer.data, offset or 0)

    def write(self, values: ArrayLike) -> None:
        """A C kernel fills its output element by element, so only their number has to be right."""
        values = np.asarray(values)
        if values.size == self.size:
            values = values.reshape(self.shape)
        elif self.true_shape != self.shape:
            raise KernelError(self.flaw)
        super().write(values)

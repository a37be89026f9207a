"""A tensor while a model runs: a shape that can change, and bytes that are wherever the planner put them."""

from collections.abc import Iterable
from math import inf, prod

import numpy as np
from numpy.typing import ArrayLike

from arenalab import limits
from arenalab.common.errors import KernelError, UnsupportedError
from arenalab.common.wording import quoted
from arenalab.graph.elements import DTYPES, UNSIZED, Shape, byte_size, decode, encode
from arenalab.graph.model import Kind, TensorId, TensorSpec
from arenalab.trace.events import Sized


class Tensor:
    def __init__(self, id: TensorId, spec: TensorSpec) -> None:
        self.id = id
        self.spec = spec
        self.name = spec.name
        self.type = spec.type
        self.quantization = spec.quantization
        self.shape: Shape = spec.shape
        self.bytes = spec.bytes
        self.kind = spec.kind
        self.offset: int | None = None  # in its arena
        self.data: np.ndarray | None = None  # None until it has memory

    def __repr__(self) -> str:
        return f"<Tensor {quoted(self.name)} {self.type}{list(self.shape)}>"

    @property
    def label(self) -> str:
        """What an error message calls it."""
        return quoted(self.name) if self.name else f"tensor {self.id.index}"

    @property
    def dtype(self) -> np.dtype:
        return DTYPES[self.type]

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return prod(self.shape)

    @property
    def scale(self) -> float:
        return self.quantization.scales[0] if self.quantization else 0.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_points[0] if self.quantization and self.quantization.zero_points else 0

    @property
    def is_constant(self) -> bool:
        """Whether its value is known in Prepare."""
        return self.kind is Kind.CONSTANT or self.kind is Kind.FOLDED

    @property
    def has_memory(self) -> bool:
        return self.data is not None or self.offset is not None or self.kind is Kind.CONSTANT

    @property
    def flaw(self) -> str:
        """What the file says of it that no kernel can work with, if anything."""
        for scale in self.quantization.scales if self.quantization else ():
            if not 0 < scale < inf:
                return f"{self.label} has the scale {scale}, and a scale is a number above 0. Quantize the model again"
        return ""

    @property
    def array(self) -> np.ndarray:
        """Its elements, in place. Ask again on every invoke: the arena may have moved."""
        if self.data is not None:
            return self.data
        if self.spec.sparsity and self.spec.data:
            limits.enforce("committed_bytes", self.bytes, f"Bytes for {self.label}")
            try:
                self.data = self.spec.sparsity.expand(np.frombuffer(self.spec.data, self.dtype), self.shape)
            except (ValueError, IndexError):
                raise KernelError(f"the sparse indices of {self.label} do not fit it. Export the model again") from None
            return self.data
        if self.spec.unreadable:
            raise UnsupportedError(f"{self.label} {self.spec.unreadable}, which arenalab plans but does not read")
        if self.spec.data is not None:
            self.data = decode(self.spec.data, self.type, self.shape)
            return self.data
        if self.size == 0:
            return np.empty(self.shape, self.dtype)
        raise KernelError(f"{self.label} has no data yet")

    def write(self, values: ArrayLike) -> None:
        """Store `values`, which broadcast to its shape and are cast to its type as C would."""
        if self.kind is Kind.CONSTANT:
            raise KernelError(f"{self.label} is a constant, which cannot be written")
        if self.type == "string" and np.asarray(values).dtype.kind not in "OSU":
            raise KernelError(f"{self.label} is a string tensor, which cannot hold numbers")
        np.copyto(self.array, values, casting="unsafe")
        if self.type == "string":
            self.bytes = len(encode(self.array, "string"))

    def resize(self, shape: Iterable[int]) -> None:
        """An arena tensor loses its place until the planner gives it one. A dynamic one is reallocated at once."""
        shape = tuple(map(int, shape))
        if shape == self.shape and self.has_memory:
            return
        if self.kind is Kind.CONSTANT:
            raise KernelError(f"{self.label} is a constant, which cannot be resized")
        if shape and min(shape) < 0:
            raise KernelError(f"{self.label} would get the shape {list(shape)}, which has a negative dimension")
        on_heap = self.kind is Kind.DYNAMIC or self.kind is Kind.FOLDED
        if on_heap:
            limits.enforce("committed_bytes", prod(shape) * self.dtype.itemsize, f"Bytes for {self.label}")
        self.shape, self.bytes = shape, byte_size(self.type, shape)
        self.unbind()
        if on_heap:
            self.data = np.full(shape, b"", object) if self.dtype == object else np.zeros(shape, self.dtype)
            self.bytes = self.data.nbytes if self.type == "resource" else self.bytes

    def make_dynamic(self) -> None:
        """Take it out of the arena, because its size is known only at run time."""
        self._become(Kind.DYNAMIC)

    def make_folded(self) -> None:
        """Take it out of the arena, because Prepare computes it. It gets its memory when resized."""
        self._become(Kind.FOLDED)

    def bind(self, offset: int | None, buffer: np.ndarray | None) -> None:
        """Become a view of `buffer`, an array of bytes. A plan that is never run has offsets but no buffer."""
        self.offset, self.data = offset, None
        if buffer is None or (self.bytes != byte_size(self.type, self.shape) and self.type not in UNSIZED):
            return  # the second has a size but awaits its shape
        if self.dtype != object and self.bytes == self.size * self.dtype.itemsize:
            self.data = np.ndarray(self.shape, self.dtype, buffer.data, offset or 0)
        else:  # NumPy cannot view these in place
            self.data = np.zeros(self.shape, self.dtype)

    def unbind(self) -> None:
        self.offset = self.data = None

    def reset(self) -> None:
        """Give a variable its starting value."""
        if self.data is not None:
            self.data[...] = np.int64(self.zero_point if self.type == "int8" else 0).astype(self.dtype)

    def sized(self) -> Sized:
        is_sized = self.kind is not Kind.DYNAMIC or self.data is not None
        return Sized(self.id, self.name, self.type, self.shape, self.bytes, self.kind, is_sized)

    def _become(self, kind: Kind) -> None:
        if self.kind is not kind:
            self.kind = kind
            self.unbind()

"""Tensors that live in the caller's buffers. Upstream: kTfLiteCustom, and SetCustomAllocationForTensor.

Such a tensor has a life like any other, but the planner gives it no place, and no other tensor shares its bytes.
CompiledModel treats every input and output so. Nothing stops the caller from giving two tensors the same buffer.
"""

import numpy as np

from arenalab.common.errors import StateError
from arenalab.runtime.memory import grown
from arenalab.runtime.tensor import Tensor


class CallersBuffer:
    """With no `array`, it stands for a caller who allocates as much as the tensor turns out to need."""

    def __init__(self, number: int, array: np.ndarray | None = None) -> None:
        self.number = number  # by which the trace knows it
        self.array = array
        self.grows = array is None

    def hold(self, tensor: Tensor, backed: bool) -> None:
        room = 0 if self.array is None else self.array.nbytes
        if room < tensor.bytes and not self.grows:
            needs = f"{tensor.label} needs {tensor.bytes:,} bytes, but its buffer has {room:,}"
            raise StateError(f"{needs}. Supply a larger one.")
        if room < tensor.bytes and backed:
            self.array = grown(self.array, tensor.bytes)
        tensor.bind(None, self.array)

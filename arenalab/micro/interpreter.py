"""The Python interface of `tflite_micro.runtime.Interpreter`, on arenalab's Micro."""

import os
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from arenalab.errors import StateError, UsageError
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import Kind, Quantization
from arenalab.graph.order import reordered
from arenalab.kernels.tensor import Tensor
from arenalab.micro.runtime import MicroRuntime, rehearse
from arenalab.settings import Settings
from arenalab.wording import count


class MicroInterpreter:
    """Runs a model in one buffer of `arena_size` bytes, or else in the smallest that works.

    `resource_variables` is the number of slots in their table; by default, as many as the model needs. The other
    options are those of `Settings`. Invoking may overwrite the inputs, so set them again before each `invoke()`.
    """

    def __init__(
        self,
        model_path: ModelLike | None = None,
        model_content: ModelLike | None = None,
        arena_size: int | None = None,
        resource_variables: int | None = None,
        **options: Any,
    ) -> None:
        given = [model for model in (model_path, model_content) if model is not None]
        if len(given) != 1:
            raise UsageError("Give the model once: as model_path or as model_content.")
        if resource_variables is not None and not (
            isinstance(resource_variables, Integral) and resource_variables >= 0
        ):
            raise UsageError(f"resource_variables is a number of slots, 0 or more, not {resource_variables!r}.")
        settings = Settings().but(**options | {"runtime": "micro", "arena_size": arena_size})
        model = load(given[0]) if settings.order is None else reordered(load(given[0]), settings.order)
        self._runtime = MicroRuntime(model, settings, rehearse(model, settings, resource_variables))
        self._runtime.allocate_tensors()
        for warning in self._runtime.warnings.values():
            warnings.warn(warning.text, stacklevel=2)

    @classmethod
    def from_file(cls, model_path: str | os.PathLike[str], **options: Any) -> "MicroInterpreter":
        return cls(model_path=model_path, **options)

    @classmethod
    def from_bytes(cls, model_data: bytes, **options: Any) -> "MicroInterpreter":
        return cls(model_content=model_data, **options)

    @property
    def arena(self) -> np.ndarray:
        """The buffer itself, as bytes."""
        assert self._runtime.allocator.buffer is not None
        return self._runtime.allocator.buffer

    def set_input(self, input_data: np.ndarray, index: int) -> None:
        tensor, array = _pick(self._runtime.main.inputs, index, "input"), np.asarray(input_data)
        if (array.dtype, array.shape) != (tensor.dtype, tensor.shape):
            raise UsageError(
                f"Input {index} ({tensor.label}) is {tensor.type} {list(tensor.shape)}, not {array.dtype} "
                f"{list(array.shape)}. Convert and reshape the array first: Micro does neither."
            )
        if tensor.kind is not Kind.CONSTANT:
            tensor.write(array)

    def invoke(self) -> None:
        self._runtime.main.invoke()

    def get_output(self, index: int) -> np.ndarray:
        """A copy."""
        return _pick(self._runtime.main.outputs, index, "output").array.copy()

    def get_tensor(self, tensor: TensorLike) -> np.ndarray:
        """A copy of a tensor whose bytes are still its own after `invoke()`."""
        runtime = self._runtime
        id = find_tensor(runtime.model, tensor)
        found, kept = runtime.tensor(id), [find_tensor(runtime.model, each) for each in runtime.settings.keep]
        survives = runtime.settings.preserve_all_tensors or id in kept or found in runtime.main.outputs
        if found.kind is Kind.ARENA and not survives:
            raise StateError(
                f"The bytes of {found.label} may have been reused. "
                f"Create the interpreter with keep=[{tensor!r}] or preserve_all_tensors=True."
            )
        return found.array.copy()

    def reset(self) -> None:
        """Put every variable back to its zero point. As on Micro, what a CALL_ONCE node assigned is lost for good."""
        self._runtime.reset()

    def get_input_details(self, index: int) -> dict[str, Any]:
        return _details(_pick(self._runtime.main.inputs, index, "input"))

    def get_output_details(self, index: int) -> dict[str, Any]:
        return _details(_pick(self._runtime.main.outputs, index, "output"))

    def arena_used_bytes(self) -> int:
        """Head plus tail. An arena of this size can still be too small to allocate in."""
        allocator = self._runtime.allocator
        return allocator.head + allocator.capacity - allocator.tail

    def print_allocations(self) -> None:
        total, head = self.arena_used_bytes(), self._runtime.allocator.head
        for part, bytes in (("total", total), ("head", head), ("tail", total - head)):
            print(f"Arena allocation {part} {bytes} bytes")


def _pick(tensors: list[Tensor], index: int, role: str) -> Tensor:
    if not isinstance(index, Integral) or not 0 <= index < len(tensors):
        raise UsageError(f"There is no {role} {index!r}: the model has {count(len(tensors), role)}, counted from 0.")
    return tensors[index]


def _details(tensor: Tensor) -> dict[str, Any]:
    quantization = tensor.quantization or Quantization((), ())
    return {
        "shape": np.array(tensor.shape, np.int32),
        "dtype": tensor.dtype.type,
        "quantization_parameters": {
            "scales": np.array(quantization.scales, np.float32),
            "zero_points": np.array(quantization.zero_points, np.int32),
            "quantized_dimension": quantization.axis,
        },
    }

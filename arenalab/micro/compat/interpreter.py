"""The Python interface of `tflite_micro.runtime.Interpreter`, on arenalab's Micro."""

import warnings
from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from arenalab.common.arguments import Bytes, Count, checked, shown
from arenalab.common.errors import OutOfRangeError, StateError, UnsupportedError, UsageError
from arenalab.common.obstacle import Weight
from arenalab.common.wording import count
from arenalab.graph.feeding import unconverted
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import Kind, Quantization
from arenalab.graph.order import reordered
from arenalab.micro.compat import allocations
from arenalab.micro.sizing.arena import SizedRuntime
from arenalab.options import MicroOptions
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings

OK = 0  # kTfLiteOk


class InterpreterConfig(Enum):
    kAllocationRecording = 0
    kPreserveAllTensors = 1


@checked
class MicroInterpreter:
    """Runs a model in one buffer of `arena_size` bytes, or else in the smallest that works.

    The arguments before the star are Micro's, spelt as it spells them. `resource_variables` is the number of slots in
    their table; by default, as many as the model needs. The other options are those of `Settings`.
    Invoking may overwrite the inputs, so set them again before each `invoke()`.
    """

    def __init__(
        self,
        model_data: ModelLike | None = None,
        custom_op_registerers: Any = None,
        arena_size: int | None = None,
        intrepreter_config: Any = None,
        alt_decompression_memory_size: Bytes = 0,
        *,
        model_path: ModelLike | None = None,
        model_content: ModelLike | None = None,
        resource_variables: Count | None = None,
        **options: Unpack[MicroOptions],
    ) -> None:
        given = [model for model in (model_data, model_path, model_content) if model is not None]
        if len(given) != 1:
            raise UsageError("Give the model once: as model_data, model_path or model_content.")
        _refuse_registerers(custom_op_registerers)
        self._is_recording = _config(intrepreter_config) is InterpreterConfig.kAllocationRecording
        options = {"preserve_all_tensors": not self._is_recording} | options
        settings = Settings().but(**options | {"runtime": "micro", "arena_size": arena_size})
        settings = settings.but(resource_variables=resource_variables)
        model = load(given[0]) if settings.order is None else reordered(load(given[0]), settings.order)
        self._runtime = SizedRuntime(model, settings, step=1)
        self._runtime.allocate_tensors()
        for obstacle in self._runtime.obstacles.values():
            if obstacle.weight is not Weight.NOTE:
                warnings.warn(str(obstacle), stacklevel=3)

    @classmethod
    def from_file(cls, model_path: ModelLike, *arguments: Any, **options: Any) -> "MicroInterpreter":
        """The other arguments are the constructor's."""
        return cls(model_path, *arguments, **options)

    @classmethod
    def from_bytes(cls, model_data: ModelLike, *arguments: Any, **options: Any) -> "MicroInterpreter":
        return cls(model_data, *arguments, **options)

    @property
    def arena(self) -> np.ndarray:
        """The buffer itself, as bytes."""
        assert self._runtime.allocator.buffer is not None
        return self._runtime.allocator.buffer

    def set_input(self, input_data: ArrayLike, index: int) -> None:
        """Nothing is converted or reshaped."""
        tensor, array = fitted(self._runtime.main.inputs, input_data, index)
        if tensor.kind is not Kind.CONSTANT:
            tensor.write(array)

    def invoke(self) -> int:
        self._runtime.main.invoke()
        return OK

    def get_output(self, index: int) -> Any:
        """A copy. As on Micro, one of no dimensions is a NumPy scalar."""
        return _pick(self._runtime.main.outputs, index, "output").array.copy()[()]

    def GetTensor(self, tensor_index: int, subgraph_index: int) -> dict[str, Any]:
        if not self._runtime.settings.preserve_all_tensors:
            raise StateError(
                "GetTensor() needs every tensor preserved. Create the interpreter with "
                "intrepreter_config=InterpreterConfig.kPreserveAllTensors, or call get_tensor()."
            )
        array = self.get_tensor((subgraph_index, tensor_index))
        return {"dtype": array.dtype.type, "shape": np.array(array.shape, np.int32), "tensor_data": array[()]}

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

    def reset(self) -> int:
        """Put every variable back to its zero point. As on Micro, what a CALL_ONCE node assigned is lost for good."""
        self._runtime.reset()
        return OK

    def get_input_details(self, index: int) -> dict[str, Any]:
        return _details(_pick(self._runtime.main.inputs, index, "input"))

    def get_output_details(self, index: int) -> dict[str, Any]:
        return _details(_pick(self._runtime.main.outputs, index, "output"))

    def arena_used_bytes(self) -> int:
        """Head plus tail. An arena of this size can still be too small to allocate in."""
        allocator = self._runtime.allocator
        return allocator.head + allocator.capacity - allocator.tail

    def print_allocations(self) -> None:
        if not self._is_recording:
            raise UsageError(
                "Cannot print allocations as they were not recorded: kPreserveAllTensors has no recording allocator. "
                "Leave out intrepreter_config, or call arena_used_bytes()."
            )
        print(allocations.report(self._runtime))


def fitted(inputs: Sequence[Tensor], values: ArrayLike, index: int) -> tuple[Tensor, np.ndarray]:
    """An input, and the values as an array of its own type and shape."""
    tensor = _pick(inputs, index, "input")
    label = f"input {index} ({tensor.label})"
    array = unconverted(values, tensor.spec, label)
    if array.shape != tensor.shape:
        raise UsageError(
            f"Cannot set {label}: Dimension mismatch. Got {list(array.shape)} but expected {list(tensor.shape)}. "
            "Reshape the array: Micro cannot resize."
        )
    return tensor, array


def _config(given: object) -> InterpreterConfig:
    name = "kAllocationRecording" if given is None else getattr(given, "name", None)  # Micro's own enum will do too
    if name not in InterpreterConfig.__members__:
        raise UsageError(f"intrepreter_config cannot be {shown(given)}. Give an arenalab.InterpreterConfig.")
    return InterpreterConfig[str(name)]


def _refuse_registerers(names: object) -> None:
    """Each names a C function in the process, which would add kernels to Micro's resolver."""
    if names is not None and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise UsageError(f"custom_op_registerers must be a list of strings, not {shown(names)}. Give [] for none.")
    if names:
        raise UnsupportedError(
            f"TFLM could not register custom op via {names[0]}: arenalab runs no native code. "
            "Write the kernel with @arenalab.kernel, and give no registerers."
        )


def _pick(tensors: Sequence[Tensor], index: int, role: str) -> Tensor:
    if not 0 <= index < len(tensors):
        there_are = f"the model has {count(len(tensors), role)}, counted from 0"
        kind = UsageError if index < 0 else OutOfRangeError
        raise kind(f"Tensor is out of bound: there is no {role} {index}, as {there_are}.")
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

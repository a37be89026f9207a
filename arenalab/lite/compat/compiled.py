"""A stand-in for the CPU calls of `ai_edge_litert.compiled_model.CompiledModel`, and for its `TensorBuffer`.

It is an interpreter with XNNPACK whose inputs and outputs all lie in the caller's buffers.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike
from typing_extensions import Self, Unpack

from arenalab.common.arguments import Count, Dimensions, Rule, checked, shown
from arenalab.common.errors import StateError, UsageError
from arenalab.common.wording import listing, quoted, size
from arenalab.graph.loading import ModelLike
from arenalab.graph.model import Kind
from arenalab.lite.compat.interpreter import Interpreter
from arenalab.lite.subgraph import LiteSubgraph
from arenalab.options import LiteOptions
from arenalab.runtime.tensor import Tensor
from arenalab.trace.trace import Trace

PLACEHOLDER = "<placeholder signature>"  # LiteRT's key for a model that has none
CPU = HOST_MEMORY = 1  # among LiteRT's accelerators, and its types of buffer
DTYPE = Rule("a tensor's type, such as np.float32", lambda dtype: _numbers(np.empty(0, dtype)).dtype)


@checked
class TensorBuffer:
    """Bytes that the caller owns. As in LiteRT, reading and writing convert nothing."""

    def __init__(self, array: np.ndarray) -> None:
        if not _numbers(array).flags.carray:
            raise UsageError("The array must be C-contiguous and writable. Give a .copy() of it.")
        self._array: np.ndarray | None = array

    @classmethod
    def create_from_host_memory(cls, data_array: np.ndarray) -> "TensorBuffer":
        return cls(cls(data_array)._alive().reshape(-1))

    def write(self, data_array: np.ndarray) -> None:
        if _numbers(data_array).dtype == np.float64:  # NumPy's default, whose bytes would be read as another type's
            raise UsageError("Unsupported dtype: float64. Convert the array with .astype(np.float32).")
        given = np.ascontiguousarray(data_array).reshape(-1).view(np.uint8)
        self._first(given.size)[:] = given

    def read(self, num_elements: Count, output_dtype: Annotated[DTypeLike, DTYPE]) -> np.ndarray:
        return self._first(num_elements * np.dtype(output_dtype).itemsize).view(output_dtype).copy()

    def get_tensor_details(self) -> dict[str, Any]:
        return {"dtype": self._alive().dtype.name, "shape": list(self._alive().shape)}

    def destroy(self) -> None:
        self._array = None

    def _alive(self) -> np.ndarray:
        if self._array is None:
            raise UsageError("TensorBuffer has been destroyed. Create another.")
        return self._array

    def _first(self, count: int) -> np.ndarray:
        if count > (array := self._alive()).nbytes:
            raise StateError(f"{size(count)} is larger than the tensor buffer, which has {size(array.nbytes)}.")
        return array.reshape(-1).view(np.uint8)[:count]


class _Entry:
    """A signature, with its tensors by name in the graph's own order."""

    def __init__(self, key: str, graph: LiteSubgraph, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
        def ordered(names: Mapping[str, int], order: Sequence[int]) -> dict[str, Tensor]:
            places = {index: place for place, index in enumerate(order)}
            return {name: graph.tensors[names[name]] for name in sorted(names, key=lambda n: places.get(names[n], 0))}

        self.key, self.graph = key, graph
        self.inputs, self.outputs = ordered(inputs, graph.spec.inputs), ordered(outputs, graph.spec.outputs)


@checked
class CompiledModel:
    """Make one with `from_file` or `from_buffer`. Beyond LiteRT's arguments, they take `record` and those of `plan`."""

    def __init__(self, model: ModelLike, num_threads: int | None = None, record: bool = False, **options: Any) -> None:
        options = {"delegate": "xnnpack", **options, "external": "io"}
        self._interpreter = Interpreter(model, num_threads=num_threads, record=record, **options)
        runtime = self._interpreter._runtime
        graphs, main = runtime.subgraphs, runtime.main
        self._entries = [_Entry(s.key, graphs[s.subgraph], s.inputs, s.outputs) for s in runtime.model.signatures]
        inputs, outputs = ({t.name: t.id.index for t in side} for side in (main.inputs, main.outputs))
        self._entries = self._entries or [_Entry(PLACEHOLDER, main, inputs, outputs)]
        runtime.apply_lazy_delegate()

    @classmethod
    def from_file(
        cls,
        model_path: ModelLike,
        hardware_accel: Any = None,
        environment: Any = None,
        options: Any = None,
        *,
        record: bool = False,
        **settings: Unpack[LiteOptions],
    ) -> "CompiledModel":
        chosen_hardware = getattr(options, "hardware_accelerators", hardware_accel)
        if chosen_hardware is not None and not (isinstance(chosen_hardware, int) and chosen_hardware == CPU):
            raise UsageError("Only the CPU is modelled. Leave out the accelerator.")
        threads = getattr(getattr(options, "cpu_options", None), "num_threads", None) or None
        return cls(model_path, threads, record, **settings)

    @classmethod
    def from_buffer(cls, model_data: ModelLike, *arguments: Any, **named: Any) -> "CompiledModel":
        return cls.from_file(model_data, *arguments, **named)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the arenas."""
        for entry in self._entries:
            if entry.graph.planner.has_non_persistent_memory:
                entry.graph.release_non_persistent_memory()

    @property
    def trace(self) -> Trace:
        """Every step so far."""
        return self._interpreter.trace

    def get_num_signatures(self) -> int:
        return len(self._entries)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {each.key: {"inputs": list(each.inputs), "outputs": list(each.outputs)} for each in self._entries}

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key = self._entry(index).key
        return {"key": key, **self.get_signature_list()[key]}

    def get_signature_index(self, key: str) -> int:
        return next((number for number, each in enumerate(self._entries) if each.key == key), -1)

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        return {name: _details(tensor) for name, tensor in self._entry(signature_key).inputs.items()}

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        return {name: _details(tensor) for name, tensor in self._entry(signature_key).outputs.items()}

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(_pick(self._entry(signature_index).inputs, input_index, "input"))

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        return _requirements(_pick(self._entry(signature_index).outputs, output_index, "output"))

    def is_fully_accelerated(self) -> bool:
        return all(isinstance(op.node.stored, tuple) for each in self._entries for op in each.graph.execution_plan)

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return _buffer_for(_pick(self._entry(signature_key).inputs, input_name, "input"))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return _buffer_for(_pick(self._allocated(signature_key).outputs, output_name, "output"))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return list(map(_buffer_for, self._entry(signature_index).inputs.values()))

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        return list(map(_buffer_for, self._allocated(signature_index).outputs.values()))

    def resize_input_tensor(
        self, input_index: int, dims: Dimensions, signature_index: int = 0, strict: bool = True
    ) -> None:
        self._resize(self._entry(signature_index), input_index, dims, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Dimensions, strict: bool = True
    ) -> None:
        self._resize(self._entry(signature_key), input_name, dims, strict)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        entry = self._entry(signature_key)
        for side, given, wanted in (("inputs", input_map, entry.inputs), ("outputs", output_map, entry.outputs)):
            if missing := listing(quoted(name) for name in wanted if name not in given):
                raise StateError(f"The {side} of {quoted(entry.key)} lack {missing}. Give a buffer for each.")
        self._run(entry, [input_map[name] for name in entry.inputs], [output_map[name] for name in entry.outputs])

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        entry = self._entry(signature_index)
        if (len(input_buffers), len(output_buffers)) != (len(entry.inputs), len(entry.outputs)):
            wanted = f"{len(entry.inputs)} for its inputs and {len(entry.outputs)} for its outputs"
            raise StateError(f"{quoted(entry.key)} takes a buffer for each tensor. Give {wanted}.")
        self._run(entry, input_buffers, output_buffers)

    def _run(self, entry: _Entry, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]) -> None:
        """An output that cannot lie in its buffer, such as a dynamic one, is copied there afterwards."""
        for buffer in (*inputs, *outputs):
            if not isinstance(buffer, TensorBuffer):
                raise UsageError(f"{shown(buffer)} is no TensorBuffer. Make one with create_input_buffers.")
        results = list(zip(self._allocated(entry.key).outputs.values(), outputs, strict=True))
        homes = dict([*results, *zip(entry.inputs.values(), inputs, strict=True)])
        arrays = {tensor: home._first(tensor.bytes) for tensor, home in homes.items() if tensor.kind is Kind.CUSTOM}
        for tensor in arrays:
            self._interpreter.set_custom_allocation_for_tensor(tensor.id, homes[tensor]._alive())
        self._interpreter._allocate(entry.graph)
        self._interpreter._invoke(entry.graph)
        for tensor, buffer in results:
            if tensor.kind is not Kind.CUSTOM or homes[tensor] is not buffer:
                buffer.write(tensor.array)

    def _resize(self, entry: _Entry, input: int | str, dims: Sequence[int], strict: bool) -> None:
        """The buffers of the last run may be too small now, so it lets go of them."""
        self._interpreter.resize_tensor_input(_pick(entry.inputs, input, "input").id, dims, strict)
        for tensor in [tensor for tensor in entry.graph.custom_allocations if tensor.kind is Kind.CUSTOM]:
            entry.graph.set_custom_allocation(tensor, self._interpreter._runtime.external[tensor.id])
        self._allocated(entry.key)

    def _allocated(self, signature: int | str) -> _Entry:
        """Only Prepare tells the outputs' sizes."""
        entry = self._entry(signature)
        self._interpreter._allocate(entry.graph)
        return entry

    def _entry(self, signature: int | str) -> _Entry:
        found: _Entry = _pick({each.key: each for each in self._entries}, signature, "signature")
        return found


def _pick(named: Mapping[str, Any], wanted: int | str, noun: str) -> Any:
    """By its name or its position."""
    choices: dict[int | str, Any] = dict([*enumerate(named.values()), *named.items()])
    if wanted not in choices:
        raise StateError(f"There is no {noun} {shown(wanted)}. Choose one of {listing(map(quoted, named), 12)}.")
    return choices[wanted]


def _numbers(array: np.ndarray) -> np.ndarray:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
        raise UsageError(f"A buffer takes a NumPy array of a tensor's type, such as float32, not {shown(array)}.")
    return array


def _buffer_for(tensor: Tensor) -> TensorBuffer:
    return TensorBuffer(np.zeros(tensor.shape, tensor.dtype))


def _details(tensor: Tensor) -> dict[str, Any]:
    return {"name": tensor.name, "index": tensor.id.index, "dtype": tensor.type, "shape": list(tensor.shape)}


def _requirements(tensor: Tensor) -> dict[str, Any]:
    return {"buffer_size": tensor.bytes, "supported_types": [HOST_MEMORY]}

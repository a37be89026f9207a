"""A stand-in for `ai_edge_litert.interpreter.Interpreter`: the same methods, details and exception types."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from arenalab.common import wording
from arenalab.common.arguments import checked, shown
from arenalab.common.errors import KernelError, StateError, UsageError
from arenalab.graph.feeding import array_of
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import Kind, Signature
from arenalab.graph.order import reordered
from arenalab.lite.buffers import CallersBuffer
from arenalab.lite.compat import access
from arenalab.lite.compat.delegates import LoadedDelegate
from arenalab.lite.compat.details import op_details, signature_of, tensor_details
from arenalab.lite.compat.progress import Progress
from arenalab.lite.runtime import LiteRuntime
from arenalab.lite.subgraph import LiteSubgraph
from arenalab.options import LiteOptions
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import Stopped
from arenalab.trace.marks import raising_line
from arenalab.trace.recorder import Recorder
from arenalab.trace.trace import Trace

Details = dict[str, Any]


class OpResolverType(Enum):
    """All but BUILTIN_REF mean the optimized kernels' temporaries. For XNNPACK, give delegate="xnnpack"."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


@checked
class Interpreter:
    """Runs a model in a real arena. Beyond LiteRT's arguments, it takes the options of `plan`.

    With `record=True` it keeps every step, and `arenalab.step(interpreter.trace)` shows them.
    """

    def __init__(
        self,
        model_path: ModelLike | None = None,
        model_content: ModelLike | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        record: bool = False,
        **options: Unpack[LiteOptions],
    ) -> None:
        given: list[Any] = [model for model in (model_path, model_content) if not _is_blank(model)]
        if len(given) != 1:
            raise UsageError("`model_path` or `model_content` must be specified. Give one of them, and not both.")
        if not all(isinstance(delegate, LoadedDelegate) for delegate in experimental_delegates or ()):
            raise UsageError("Delegates are not modelled. Leave them out, or make them with arenalab.load_delegate.")
        resolver = getattr(experimental_op_resolver_type, "name", None)  # LiteRT's own enum will do too
        if resolver not in OpResolverType.__members__:
            raise UsageError(
                f"Unrecognized passed in op resolver type: {experimental_op_resolver_type}. Give an OpResolverType."
            )
        settings = Settings(
            kernels="reference" if resolver == "BUILTIN_REF" else "optimized",
            num_threads=1 if num_threads is None else num_threads,
            preserve_all_tensors=experimental_preserve_all_tensors,
        ).but(**options)
        if settings.runtime != "lite":
            raise UsageError("Interpreter is LiteRT's. For TFLite Micro, use arenalab.MicroInterpreter.")
        model = load(given[0]) if settings.order is None else reordered(load(given[0]), settings.order)
        self.experimental_compress_quantization_zero_points = experimental_compress_quantization_zero_points
        self._runtime = LiteRuntime(model.entered(settings.signature), settings, Recorder(on=record))
        self._main = self._runtime.main
        self._holders = access.Holders()
        self._buffers: dict[int, int] = {}  # the number of each of the caller's, by its address
        self._allocated: int | None = None  # the step that completed the first AllocateTensors
        for tensor, shape in (settings.resize or {}).items():
            self.resize_tensor_input(tensor, shape)

    def __repr__(self) -> str:
        return f"<Interpreter of {self._runtime.model.name!r}: {'' if self._main.invokable else 'not '}allocated>"

    def allocate_tensors(self) -> None:
        self._holders.refuse_if_any("allocate tensors")
        self._allocate(self._main)

    def resize_tensor_input(self, input_index: TensorLike, tensor_size: ArrayLike, strict: bool = False) -> None:
        """Give an input a new shape. With `strict`, only dimensions that the model marks as -1 may change."""
        self._holders.refuse_if_any("resize an input")
        shape = _shape(tensor_size)
        try:
            tensor = self._find(input_index)
        except UsageError as error:  # LiteRT raises a RuntimeError here, and a ValueError everywhere else
            raise StateError(str(error)) from None
        allowed = signature_of(tensor)
        if strict and (
            len(shape) != len(allowed) or any(a not in (-1, b) for a, b in zip(allowed, shape, strict=True))
        ):
            raise StateError(
                f"Cannot resize {access.label(tensor)} to {shape}: a strict resize changes only the dimensions "
                f"that are -1 in {list(allowed)}. Leave out strict to change the others."
            )
        self._runtime.subgraphs[tensor.id.subgraph].resize_input_tensor(tensor, shape)

    def set_tensor(self, tensor_index: TensorLike, value: ArrayLike) -> None:
        access.write(self._find(tensor_index), value)

    def get_tensor(self, tensor_index: TensorLike, subgraph_index: int | None = None) -> Any:
        """A copy of the tensor's bytes as they are now. Warns if a later node has reused them."""
        tensor = self._find(tensor_index, subgraph_index)
        copy = access.read(tensor).copy()
        if reason := access.stale_reason(self._runtime.subgraphs[tensor.id.subgraph], tensor):
            warnings.warn(reason, stacklevel=3)
        return access.as_returned(copy)

    def tensor(self, tensor_index: TensorLike) -> Callable[[], Any]:
        """A function that gives a view into the arena. Keep the function, not the view."""
        return lambda: self._holders.lend(self._find(tensor_index))

    def invoke(self) -> None:
        self._holders.refuse_if_any("invoke")
        self._invoke(self._main)

    def reset_all_variables(self) -> None:
        """Variable tensors, such as an LSTM's state, start again. Resource variables keep their values."""
        self._main.reset_variable_tensors()

    def get_input_details(self) -> list[Details]:
        return [self._details(tensor) for tensor in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._details(tensor) for tensor in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int | None = None) -> list[Details]:
        return [self._details(tensor) for tensor in self._subgraph(subgraph_index).tensors]

    def num_subgraphs(self) -> int:
        return len(self._runtime.subgraphs)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        signatures = self._get_full_signature_list().items()
        return {key: {side: list(names) for side, names in sides.items()} for key, sides in signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """While it is held, the interpreter itself refuses to allocate, resize or invoke, as LiteRT's does."""
        signatures = self._runtime.model.signatures
        matches = [signature for signature in signatures if signature_key in (None, signature.key)]
        if len(matches) != 1:
            keys = wording.listing((repr(signature.key) for signature in signatures), most=12)
            cure = f"Choose one of {keys}." if keys else "The model has none: use set_tensor() and invoke()."
            raise UsageError(f"The signature key {signature_key!r} does not pick out one signature. {cure}")
        return SignatureRunner(self, matches[0])

    # Private in LiteRT too, but quantization tools and many scripts call them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            each.key: {"inputs": dict(sorted(each.inputs.items())), "outputs": dict(sorted(each.outputs.items()))}
            for each in self._runtime.model.signatures
        }

    @checked
    def _get_tensor_details(self, tensor_index: TensorLike, subgraph_index: int | None = None) -> Details:
        return self._details(self._find(tensor_index, subgraph_index))

    @checked
    def _get_op_details(self, op_index: int) -> Details:
        if not 0 <= op_index < len(self._main.execution_plan):
            raise UsageError(
                f"Invalid node index {op_index}. The main subgraph has {len(self._main.execution_plan)}, from 0."
            )
        return op_details(self._main.execution_plan[op_index], self._main.tensors)

    def _get_ops_details(self) -> list[Details]:
        return [self._get_op_details(op.index) for op in self._main.execution_plan]

    def _safe_to_run(self) -> bool:
        return not self._holders

    # What LiteRT offers only in C++, and the recording.

    def release_non_persistent_memory(self) -> None:
        """Free the main arena, inputs and outputs included, until the next `allocate_tensors`."""
        self._holders.refuse_if_view("release the arena")
        self._main.release_non_persistent_memory()

    def set_custom_allocation_for_tensor(self, tensor_index: TensorLike, buffer: np.ndarray) -> None:
        """Keep a tensor in your own array instead of the arena, from the next `allocate_tensors` on."""
        self._holders.refuse_if_view("supply a buffer")
        tensor = self._find(tensor_index)
        if tensor.kind not in (Kind.ARENA, Kind.PERSISTENT, Kind.CUSTOM):
            raise UsageError(
                f"Only an arena tensor can use your buffer; {access.label(tensor)} is {tensor.kind.value}."
            )
        if not (isinstance(buffer, np.ndarray) and buffer.dtype != object and buffer.flags.carray):
            raise UsageError(
                "A buffer is a writable, contiguous NumPy array of numbers, such as np.zeros(n, np.uint8)."
            )
        number = self._buffers.setdefault(buffer.ctypes.data, len(self._runtime.external) + len(self._buffers))
        self._runtime.subgraphs[tensor.id.subgraph].set_custom_allocation(tensor, CallersBuffer(number, buffer))

    @property
    def trace(self) -> Trace:
        """Every step so far."""
        if not self._runtime.recorder.steps:
            raise StateError("Nothing is recorded. Create the interpreter with record=True, then allocate_tensors().")
        return self._runtime.trace(self._allocated)

    def _allocate(self, graph: LiteSubgraph) -> None:
        with _recording_failure(graph):
            self._runtime.allocate(graph)
        if self._allocated is None:
            self._allocated = len(self._runtime.recorder.steps) - 1

    def _invoke(self, graph: LiteSubgraph) -> None:
        with closing(Progress(graph.index, len(graph.execution_plan))) as progress, _recording_failure(graph):
            self._runtime.before_node = progress
            graph.invoke()

    def _subgraph(self, index: int | None) -> LiteSubgraph:
        index = self._main.index if index is None else index
        if not 0 <= index < self.num_subgraphs():
            raise UsageError(f"subgraph_index is out of range: {index}. Choose from 0 to {self.num_subgraphs() - 1}.")
        return self._runtime.subgraphs[index]

    def _find(self, wanted: TensorLike, subgraph: int | None = None) -> Tensor:
        """By index as in LiteRT, which reaches temporaries too, or else by name."""
        if isinstance(wanted, int | np.integer):
            if 0 <= wanted < len(tensors := self._subgraph(subgraph).tensors):
                return tensors[wanted]
            wanted = (self._subgraph(subgraph).index, int(wanted))
        id = find_tensor(self._runtime.model, wanted)
        return self._runtime.subgraphs[id.subgraph].tensors[id.index]

    def _details(self, tensor: Tensor) -> Details:
        return tensor_details(tensor, self.experimental_compress_quantization_zero_points)


class SignatureRunner:
    """Call it with arrays by input name. It resizes to suit them, and returns the outputs by name."""

    def __init__(self, interpreter: Interpreter, signature: Signature) -> None:
        self._interpreter, self._key = interpreter, signature.key
        self._subgraph_index = signature.subgraph  # quantization tools read it
        self._graph = interpreter._runtime.subgraphs[signature.subgraph]
        self._inputs = {name: self._graph.tensors[index] for name, index in sorted(signature.inputs.items())}
        self._outputs = {name: self._graph.tensors[index] for name, index in sorted(signature.outputs.items())}
        interpreter._holders.runners.add(self)

    def __repr__(self) -> str:
        return f"<SignatureRunner {self._key!r}>"

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Any]:
        if inputs.keys() != self._inputs.keys():
            raise UsageError(f"This signature takes the inputs {list(self._inputs)}, not {sorted(inputs)}.")
        for name, value in inputs.items():
            self._graph.resize_input_tensor(self._inputs[name], array_of(value, repr(name)).shape)
        self._interpreter._allocate(self._graph)
        for name, value in inputs.items():
            access.write(self._inputs[name], value)
        self._interpreter._invoke(self._graph)
        return {name: access.as_returned(access.read(tensor).copy()) for name, tensor in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._interpreter._details(tensor) for name, tensor in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._interpreter._details(tensor) for name, tensor in self._outputs.items()}


def _is_blank(model: object) -> bool:
    return model is None or (isinstance(model, str | bytes) and not model)


def _shape(given: ArrayLike) -> list[int]:
    try:
        return [int(dimension) for dimension in np.array(given, np.int32)]
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"A shape is a list of whole numbers, such as [1, 96, 96, 3], not {shown(given)}.") from None


@contextmanager
def _recording_failure(graph: LiteSubgraph) -> Iterator[None]:
    try:
        yield
    except KernelError as error:
        graph.record(Stopped(str(error), failed=True), raising_line(error))
        raise

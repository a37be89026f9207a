"""A model at run time, as far as LiteRT and Micro agree: subgraphs of live tensors, and nodes with their kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from arenalab.graph.elements import Shape
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.runtime.op import Op
from arenalab.runtime.registry import find_kernel, overlap_rule
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import Invoked, InvokeFinished, InvokeStarted, Prepared, Sized
from arenalab.trace.marks import Line, line_of
from arenalab.trace.recorder import Recorder
from arenalab.trace.trace import Column, Trace
from arenalab.trace.values import Value


class Runtime(ABC):
    """What a model's subgraphs have in common."""

    subgraphs: Sequence["Subgraph"]
    timeline: Sequence[Column] = ()
    not_in_place: frozenset[str] = frozenset()  # operators whose kernels in this build bear no overlap

    def __init__(self, model: Model, settings: Settings, recorder: Recorder | None = None, backed: bool = True) -> None:
        self.model = model
        self.settings = settings
        self.recorder = recorder or Recorder(on=False)
        self.backed = backed  # False to plan without committing memory
        self.kept = [find_tensor(model, tensor) for tensor in settings.keep]
        self.before_node: Callable[[Op], None] = lambda op: None  # for a progress bar

    @classmethod
    def factory(cls, model: Model, settings: Settings) -> Callable[[Recorder, bool], "Runtime"]:
        """For making several that are alike, each from a recorder and `backed`."""
        return partial(cls, model, settings)

    @abstractmethod
    def allocate_tensors(self, subgraph: int = 0) -> None:
        """Make a signature's subgraph ready to run."""

    def trace(self, allocated: int | None) -> Trace:
        """Every step so far. The first AllocateTensors was complete at step `allocated`, if ever."""
        steps = tuple(self.recorder.steps)
        kernels = {op.name: op.kernel for subgraph in self.subgraphs for op in subgraph.execution_plan}
        overlaps = {name: overlap_rule(name, kernel) for name, kernel in kernels.items()}
        overlaps |= dict.fromkeys(self.not_in_place)
        allocated = len(steps) - 1 if allocated is None else allocated
        return Trace(self.model, self.settings, steps, allocated, tuple(self.timeline), overlaps)


class Subgraph(ABC):
    tensor_class = Tensor

    def __init__(self, runtime: Runtime, index: int) -> None:
        self.runtime = runtime
        self.index = index
        self.spec = spec = runtime.model.subgraphs[index]
        self.settings = runtime.settings
        self.recorder = runtime.recorder
        self.record = runtime.recorder.for_subgraph(index)

        self.tensors = [self.tensor_class(TensorId(index, i), each) for i, each in enumerate(spec.tensors)]
        self.inputs = [self.tensors[i] for i in spec.inputs]
        self.outputs = [self.tensors[i] for i in spec.outputs]
        self.variables = [tensor for tensor in self.tensors if tensor.spec.is_variable]
        self.kept = [self.tensors[id.index] for id in runtime.kept if id.subgraph == index]

        kernels = {name: find_kernel(name, self.settings.runtime) for name in {node.op for node in spec.nodes}}
        self.execution_plan = [  # the nodes, in the order that they run
            Op(index, number, node, self.tensors, self.settings, kernels[node.op], runtime)
            for number, node in enumerate(spec.nodes)
        ]
        self.invocations = 0

    @abstractmethod
    def fit_inputs(self, shapes: Sequence[Shape]) -> None:
        """Get ready for inputs of these shapes."""

    @abstractmethod
    def invoke(self) -> None: ...

    # The events that both runtimes report alike.

    def prepared(self, op: Op) -> Prepared:
        return Prepared(op.index, sizes(op.outputs), sizes(op.temporaries), op.assumed, op.obstacle, sizes(op.states))

    def line_of_prepare(self, op: Op) -> Line | None:
        return None if self.recorder.outlines else line_of(op.kernel and op.kernel.prepare)

    def invoke_started(self) -> InvokeStarted:
        return InvokeStarted(self.invocations - 1, ids(self.inputs), self.values(self.inputs + self.variables))

    def invoked(self, op: Op) -> Invoked:
        written = op.outputs + [tensor for tensor in op.inputs if tensor.spec.is_variable] + op.states
        resized = tuple(t.sized() for t in op.outputs + op.temporaries if t.kind is Kind.DYNAMIC or op.awaits_shape)
        return Invoked(op.index, ids(op.inputs), ids(written), ids(op.temporaries), self.values(written), resized)

    def invoke_finished(self) -> InvokeFinished:
        return InvokeFinished(ids(self.outputs), self.values(self.outputs))

    def values(self, tensors: Iterable[Tensor]) -> dict[TensorId, Value]:
        return self.recorder.values((tensor.id, self.value_of(tensor)) for tensor in tensors)

    def value_of(self, tensor: Tensor) -> np.ndarray | None:
        return tensor.data


def sizes(tensors: Sequence[Tensor]) -> tuple[Sized, ...]:
    return tuple([tensor.sized() for tensor in tensors]) if tensors else ()


def ids(tensors: Sequence[Tensor]) -> tuple[TensorId, ...]:
    return tuple([tensor.id for tensor in tensors])

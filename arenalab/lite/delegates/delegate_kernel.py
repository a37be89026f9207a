"""What a delegate is, and the kernel of the node that stands for one of its partitions.

The replaced nodes run one by one, on the kernels that the delegate names, in arrays that belong to no arena. So the
delegate's workspace is planned but never written.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from arenalab import limits
from arenalab.common.obstacle import Obstacle
from arenalab.graph.model import OPTIONAL, Kind, Node
from arenalab.lite.partitioning import Subset
from arenalab.runtime import calls
from arenalab.runtime.op import Invoke, Kernel, Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.trace.delegate_events import PartitionReshaped, RanInside
from arenalab.trace.marks import Line, line_of


class Reply(NamedTuple):
    """Whether a delegate takes a node."""

    yes: bool
    reason: str = ""
    cure: str = ""
    where: Line | None = None  # the check that refused, for the stepper to show


class Delegate(Protocol):
    name: str

    def answers(self, graph: Subgraph) -> Iterable[Reply]:
        """One for each node, in order."""

    def kernel_for(self, op: Op) -> Kernel | None:
        """What computes a node that it has taken."""

    def failure(self, op: Op) -> Obstacle | None:
        """Why the real delegate cannot build a node that it has taken, if it cannot."""

    def plan_memory(self, partition: "Partition") -> None:
        """Called whenever the partition's shapes have been worked out."""


def delegate_op(graph: Subgraph, place: int, node: Node, subset: Subset, delegate: Delegate) -> Op:
    kernel = Kernel(node.op, Partition(graph, place, subset, delegate).prepare, is_builtin=True)
    return Op(graph.index, place, node, graph.tensors, graph.settings, kernel, graph.runtime)


class Partition:
    """The replaced nodes. They read the graph's own tensors, but write twins, whose kinds LiteRT never sees."""

    def __init__(self, graph: Subgraph, place: int, subset: Subset, delegate: Delegate) -> None:
        self.graph, self.place, self.delegate = graph, place, delegate
        self.inputs = subset.inputs
        self.outputs = {Tensor(tensor.id, tensor.spec): tensor for tensor in subset.outputs}  # by its twin
        self.inside = [Tensor(tensor.id, tensor.spec) for tensor in subset.inside]
        self.stored = [op.index for op in subset.ops]
        tensors = [*self.inputs, *self.outputs, *self.inside]
        places = {tensor.id.index: place for place, tensor in enumerate(tensors)} | {OPTIONAL: OPTIONAL}
        for tensor in (tensor for op in subset.ops for tensor in op.intermediates):
            places[tensor.id.index] = len(tensors)
            tensors.append(tensor)
        self.ops = [self._rewired(op, places, tensors) for op in subset.ops]
        self.last_use = {tensor: op for op in self.ops for tensor in op.outputs + op.inputs}
        self.prepared = 0  # how many of its nodes Prepare could size

    def _rewired(self, op: Op, places: dict[int, int], tensors: list[Tensor]) -> Op:
        old = op.node
        inputs, outputs, between = (tuple(places[i] for i in s) for s in (old.inputs, old.outputs, old.intermediates))
        node = replace(old, inputs=inputs, outputs=outputs, intermediates=between)
        index = self.place if op.name == "ASSIGN_VARIABLE" else op.index  # which records a step, under this number
        return Op(op.subgraph, index, node, tensors, op.settings, self.delegate.kernel_for(op), op.host)

    def prepare(self, node: Op) -> Invoke:
        self.prepared = 0
        for op in self.ops:
            calls.prepare(op)
            node.assumed = node.assumed or op.assumed
            node.obstacle = node.obstacle or op.obstacle or self.delegate.failure(op)
            if op.awaits_shape or any(tensor.kind is Kind.DYNAMIC for tensor in op.outputs):
                break
            self.prepared += 1
        for twin, output in self.outputs.items():
            if output.type == "resource":
                output.kind, output.bytes = twin.kind, twin.bytes
            elif self.prepared < len(self.ops):
                output.make_dynamic()
            else:
                output.resize(twin.shape)
        sized = tuple(twin.sized()._replace(kind=Kind.WORKSPACE) for twin in self.inside)
        self.graph.record(PartitionReshaped(self.place, sized), line_of(self.prepare))
        self.delegate.plan_memory(self)
        return self.invoke

    def invoke(self) -> None:
        for position, op in enumerate(self.ops):
            if position > self.prepared:
                calls.prepare(op)
            self._run(op)
            values = self.graph.values(tensor for tensor in op.outputs if tensor not in self.outputs)
            self.graph.record(RanInside(self.place, self.stored[position], values), line_of(op.invoke))
            for twin in op.outputs:
                if output := self.outputs.get(twin):
                    _copy(twin, output)
            self._free(op)

    def _run(self, op: Op) -> None:
        for tensor in op.outputs + op.temporaries:
            if tensor.kind in (Kind.ARENA, Kind.PERSISTENT) and tensor.data is None:
                limits.enforce("committed_bytes", tensor.bytes, f"Bytes for {tensor.label}")
                tensor.bind(None, np.zeros(tensor.bytes, np.uint8))
        try:
            op.invoke()
        except Exception as error:
            calls.blame(op, "invoke", error)

    def _free(self, op: Op) -> None:
        done = [tensor for tensor in op.inputs + op.outputs if self.last_use[tensor] is op]
        for tensor in done + op.temporaries:
            if tensor.kind is Kind.ARENA and tensor.offset is None:  # one with an offset is the graph's own
                tensor.unbind()


def _copy(twin: Tensor, output: Tensor) -> None:
    if output.kind is Kind.DYNAMIC:
        output.resize(twin.shape)
    output.write(twin.array)

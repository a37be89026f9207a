"""When each buffer is needed. Upstream: AllocationInfoBuilder.

There are no reference counts. One counter of planner steps runs through the main subgraph and on into every subgraph
that a node calls, so that all of them share one plan. An input dies at its last reader, like any other tensor.
"""

from collections.abc import Iterable, Sequence

from arenalab import limits
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.runtime.walk import callees
from arenalab.trace.micro_events import NeverReached, Opened, Touched
from arenalab.trace.trace import Column
from arenalab.trace.words import Purpose, Role

UNMARKED = -1


class MicroLifetimes:
    def __init__(self, subgraphs: Sequence[Subgraph], buffers: Sequence[Tensor]) -> None:
        self.subgraphs = subgraphs
        self.first = dict.fromkeys(buffers, UNMARKED)
        self.last = dict.fromkeys(buffers, UNMARKED)
        self.timeline: list[Column] = []  # what each step stands for
        self.spans: dict[Column, tuple[int, int]] = {}  # each node's first and last step, its callees' included

    @property
    def now(self) -> int:
        return len(self.timeline) - 1

    def mark_allocation_lifetimes(self) -> None:
        """Only the main subgraph is walked. What it never reaches is planned all the same, before step 0."""
        self.walk(self.subgraphs[0])
        unreached = tuple(tensor.id for tensor, last in self.last.items() if last == UNMARKED)
        if unreached:
            self.subgraphs[0].record(NeverReached(unreached))

    def walk(self, subgraph: Subgraph) -> None:
        self.advance(subgraph.index, None)
        self.update_first_created(subgraph.inputs, Role.INPUT)
        self.update_last_used(subgraph.inputs, Role.INPUT)
        for op in subgraph.execution_plan:
            self.visit(op)
        self.update_first_created(subgraph.outputs, Role.OUTPUT)
        self.update_last_used(subgraph.outputs, Role.OUTPUT)

    def visit(self, op: Op) -> None:
        """A node's inputs and outputs are alive at the same step, so nothing ever runs in place."""
        began = self.advance(op.subgraph, op.index)
        self.update_first_created(op.outputs, Role.RESULT, op.index)
        self.update_first_created(op.temporaries, Role.SCRATCH, op.index)
        self.mark_subgraph_lifetimes_if_necessary(op)
        self.update_last_used(op.inputs, Role.OPERAND, op.index)
        self.update_last_used(op.outputs, Role.RESULT, op.index)
        self.update_last_used(op.temporaries, Role.SCRATCH, op.index)
        self.spans[op.subgraph, op.index] = (began, self.now)

    def mark_subgraph_lifetimes_if_necessary(self, op: Op) -> None:
        for callee, purpose in callees(op.node):
            if purpose is not Purpose.DECOMPOSITION:  # Micro has no composite operators
                self.walk(self.subgraphs[callee])

    def advance(self, subgraph: int, node: int | None) -> int:
        """Take the next step. Returns the step at which this node was first reached."""
        self.timeline.append((subgraph, node))
        limits.enforce("trace_steps", len(self.timeline), "Planner steps")
        return self.spans.setdefault((subgraph, node), (self.now, self.now))[0]

    def update_first_created(self, tensors: Iterable[Tensor], role: Role, node: int | None = None) -> None:
        """Begin each life now, unless it has begun."""
        for tensor in tensors:
            if self.first.get(tensor) == UNMARKED:
                self.first[tensor] = self.last[tensor] = self.now
                self.subgraphs[tensor.id.subgraph].record(Opened(tensor.id, self.now, role, node))

    def update_last_used(self, tensors: Iterable[Tensor], role: Role, node: int | None = None) -> None:
        """Stretch each life to now."""
        for tensor in tensors:
            if tensor in self.last and self.last[tensor] < self.now:
                self.last[tensor] = self.now
                self.subgraphs[tensor.id.subgraph].record(Touched(tensor.id, self.now, self.first[tensor], role, node))

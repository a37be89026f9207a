"""When each buffer is needed. Upstream: AllocationInfoBuilder.

There are no reference counts. One counter of planner steps runs through the main subgraph and on into every subgraph
that a node calls, so that all of them share one plan. An input dies at its last reader, like any other tensor.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from arenalab import limits
from arenalab.kernels.op import Op
from arenalab.kernels.tensor import Tensor
from arenalab.trace.micro_events import NeverReached, Opened, Touched
from arenalab.trace.trace import Column

if TYPE_CHECKING:
    from arenalab.micro.subgraph import Subgraph

UNMARKED = -1


class Lifetimes:
    def __init__(self, subgraphs: Sequence["Subgraph"], buffers: Sequence[Tensor]) -> None:
        self.subgraphs = subgraphs
        self.first = dict.fromkeys(buffers, UNMARKED)
        self.last = dict.fromkeys(buffers, UNMARKED)
        self.timeline: list[Column] = []  # what each step stands for
        self.spans: dict[Column, tuple[int, int]] = {}  # each node's first and last step, its callees' included

    @property
    def now(self) -> int:
        return len(self.timeline) - 1

    def mark_allocation_lifetimes(self, kept: Iterable[Tensor]) -> None:
        self.walk(self.subgraphs[0])
        self.touch(kept, "kept")
        if unreached := tuple(tensor.id for tensor, last in self.last.items() if last == UNMARKED):
            self.subgraphs[0].record(NeverReached(unreached))  # they get bytes all the same

    def walk(self, subgraph: "Subgraph") -> None:
        self.advance(subgraph.index, None)
        self.open(subgraph.inputs, "input")
        self.touch(subgraph.inputs, "input")
        for op in subgraph.ops:
            self.visit(op, subgraph.scratch[op.index])
        self.open(subgraph.outputs, "output")
        self.touch(subgraph.outputs, "output")

    def visit(self, op: Op, scratch: list[Tensor]) -> None:
        """A node's inputs and outputs are alive at the same step, so nothing ever runs in place."""
        began = self.advance(op.subgraph, op.index)
        self.open(op.outputs, "result", op.index)
        self.open(scratch, "scratch", op.index)
        for callee, _ in callees(op):
            self.walk(self.subgraphs[callee])
        self.touch(op.inputs, "operand", op.index)
        self.touch(op.outputs, "result", op.index)
        self.touch(scratch, "scratch", op.index)
        self.spans[op.subgraph, op.index] = (began, self.now)

    def advance(self, subgraph: int, node: int | None) -> int:
        """Take the next step. Returns the step at which this node was first reached."""
        self.timeline.append((subgraph, node))
        limits.enforce("trace_steps", len(self.timeline), "Planner steps")
        return self.spans.setdefault((subgraph, node), (self.now, self.now))[0]

    def open(self, tensors: Iterable[Tensor], role: str, node: int | None = None) -> None:
        """Begin each life now, unless it has begun."""
        for tensor in tensors:
            if self.first.get(tensor) == UNMARKED:
                self.first[tensor] = self.last[tensor] = self.now
                self.subgraphs[tensor.id.subgraph].record(Opened(tensor.id, self.now, role, node))

    def touch(self, tensors: Iterable[Tensor], role: str, node: int | None = None) -> None:
        """Stretch each life to now."""
        for tensor in tensors:
            if tensor in self.last and self.last[tensor] < self.now:
                self.last[tensor] = self.now
                self.subgraphs[tensor.id.subgraph].record(Touched(tensor.id, self.now, self.first[tensor], role, node))


CALLS = {
    "IF": {"then_subgraph_index": "then branch", "else_subgraph_index": "else branch"},
    "WHILE": {"cond_subgraph_index": "condition", "body_subgraph_index": "body"},
    "CALL_ONCE": {"init_subgraph_index": "initializer"},
}


def callees(op: Op) -> list[tuple[int, str]]:
    """The subgraphs that a node may run, each with its purpose."""
    return [(op.options[option], purpose) for option, purpose in CALLS.get(op.name, {}).items()]

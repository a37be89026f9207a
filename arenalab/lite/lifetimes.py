"""PlanAllocations: when each tensor is born, when it dies, and whose bytes it shares. No offsets yet.

It works by counting references. A tensor is needed for as long as some node has yet to read it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Protocol

from arenalab.kernels.op import Op
from arenalab.kernels.registry import InPlace, Kernel
from arenalab.kernels.tensor import Tensor
from arenalab.lite.sharing import Candidate, rule_for
from arenalab.packing.problem import NEVER
from arenalab.settings import Settings
from arenalab.trace.events import Born, Counted, Died, Pinned, Recounted, Released, Shared, ShareRefused
from arenalab.trace.recorder import Record


class GraphInfo(Protocol):
    """What the planner sees of a subgraph."""

    tensors: list[Tensor]
    ops: list[Op]
    kernels: list[Kernel | None]
    inputs: list[Tensor]
    outputs: list[Tensor]
    variables: list[Tensor]
    kept: list[Tensor]  # treated like outputs, at the user's request
    settings: Settings
    record: Record


class Lifetimes:
    def __init__(self, graph: GraphInfo) -> None:
        self.graph = graph
        self.record = graph.record
        self.refs: Counter[Tensor] = Counter()
        self.roots: dict[Tensor, Tensor] = {}  # for each alias, the tensor that owns its bytes
        self.first: dict[Tensor, int] = {}
        self.last: defaultdict[Tensor, int] = defaultdict(lambda: NEVER)
        self.born_at: defaultdict[int, list[Tensor]] = defaultdict(list)

    def root(self, tensor: Tensor) -> Tensor:
        return self.roots.get(tensor, tensor)

    def plan(self) -> None:
        self.count_references()
        self.identify_in_place_tensors()
        self.charge_aliases_to_roots()
        self.walk_the_nodes()

    def count_references(self) -> None:
        """One for each use, and one more for a tensor that must outlive every node."""
        graph = self.graph
        pinned = {"output": graph.outputs, "kept": graph.kept, "variable": graph.variables, "input": graph.inputs}
        for role, tensors in pinned.items():
            for tensor in tensors:
                self.refs[tensor] += 1
                self.record(Pinned(tensor.id, role, self.refs[tensor]))
        for op in graph.ops:
            self.refs.update(op.inputs)
            self.record(Counted(op.index, {tensor.id: self.refs[tensor] for tensor in op.inputs}))

    def identify_in_place_tensors(self) -> None:
        """Let each in-place operator's output take over the first input that the rule allows."""
        rule = rule_for(self.graph.settings.sharing)
        last_read = {tensor: op.index for op in self.graph.ops for tensor in op.inputs}
        for op, kernel in zip(self.graph.ops, self.graph.kernels, strict=True):
            if not (kernel and kernel.in_place and op.outputs):
                continue
            for input in filter(None, map(op.optional, kernel.in_place.inputs)):
                root = self.root(input)
                share = self.candidate(op, kernel.in_place, input, read_later=last_read[root] > op.index)
                refusal = rule(share)
                if refusal is None:
                    self.roots[op.output] = root
                    self.record(Shared(op.index, op.output.id, input.id, root.id, share))
                    last_read[root] = max(last_read[root], last_read.get(op.output, 0))
                    break
                self.record(ShareRefused(op.index, op.output.id, input.id, root.id, refusal.rule, share), refusal.line)
                if refusal.final:
                    break

    def charge_aliases_to_roots(self) -> None:
        """A root's bytes are needed until the last reader of its last alias."""
        for alias, root in self.roots.items():
            moved = self.refs.pop(alias, 0)
            self.refs[root] += moved
            self.record(Recounted(alias.id, root.id, moved, self.refs[root]))

    def walk_the_nodes(self) -> None:
        """Outputs are born before inputs die, so that a kernel never writes where it is still reading."""
        self.give_birth(0, self.graph.variables, "variable")
        self.give_birth(0, self.graph.inputs, "input")
        for op in self.graph.ops:
            self.give_birth(op.index, op.outputs, "result")
            if not self.graph.settings.preserve_all_tensors:
                for input in op.inputs:
                    self.release(op.index, input)

    def give_birth(self, node: int, tensors: Sequence[Tensor], role: str) -> None:
        for tensor in tensors:
            if tensor not in self.first:
                self.first[tensor] = node
                self.born_at[node].append(tensor)
                self.record(Born(node, tensor.id, role))

    def release(self, node: int, input: Tensor) -> None:
        root = self.root(input)
        if root not in self.first:  # a constant is never born
            return
        self.refs[root] -= 1
        if self.refs[root] > 0:
            self.record(Released(node, root.id, input.id, self.refs[root]))
        else:
            self.last[root] = node
            self.record(Died(node, root.id, input.id))

    def candidate(self, op: Op, in_place: InPlace, input: Tensor, read_later: bool) -> Candidate:
        return Candidate(
            op=op.name,
            writes=in_place.writes,
            input_bytes=input.bytes,
            output_bytes=op.output.bytes,
            input_refs=self.refs[input],
            root_refs=self.refs[self.root(input)],
            input_is_graph_input=input in self.graph.inputs,
            output_is_graph_output=op.output in self.graph.outputs or op.output in self.graph.kept,
            input_kind=input.kind,
            output_kind=op.output.kind,
            preserve_all_tensors=self.graph.settings.preserve_all_tensors,
            read_later=read_later,
        )

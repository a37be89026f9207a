"""PlanAllocations: when each tensor is born, when it dies, and whose bytes it shares. No offsets yet.

It works by counting references. A tensor is needed for as long as some node has yet to read it.
"""

from collections import defaultdict

from arenalab.lite.planning.sharing_rules import Candidates, Ruling, rule_for, shareable_inputs
from arenalab.lite.planning.ties import Births
from arenalab.packing.problem import NEVER
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.trace.events import Born, Counted, Died, Pinned, Recounted, Released, Shared, ShareRefused
from arenalab.trace.words import Role


class Lifetimes:
    def __init__(self, graph: Subgraph) -> None:
        self.graph = graph
        self.record = graph.record
        self.refs: defaultdict[Tensor, int] = defaultdict(int)  # the reads that a tensor still waits for
        self.roots: dict[Tensor, Tensor] = {}  # for each alias, the tensor that owns its bytes
        self.first: dict[Tensor, int] = {}  # the node at which it is born
        self.last: defaultdict[Tensor, int] = defaultdict(lambda: NEVER)  # and that at which it dies
        self.births = Births(graph)  # the tensors born at each node
        self.rule = rule_for(graph.settings.sharing)  # one of those in sharing.py
        self.candidates = Candidates(graph, self.roots)

    def plan(self) -> None:
        self.count_references()
        self.identify_in_place_tensors()
        self.charge_aliases_to_roots()
        self.walk_the_nodes()

    def count_references(self) -> None:
        """One for each use, and one more for a tensor that must outlive every node."""
        self.pin(self.graph.outputs, Role.OUTPUT)
        self.pin(self.graph.kept, Role.KEPT)
        self.pin(self.graph.variables, Role.VARIABLE)
        self.pin(self.graph.inputs, Role.INPUT)
        for op in self.graph.execution_plan:
            for input in op.inputs:
                self.refs[input] += 1
            self.record(Counted(op.index, {input.id: self.refs[input] for input in op.inputs}))

    def pin(self, tensors: list[Tensor], role: Role) -> None:
        for tensor in tensors:
            self.refs[tensor] += 1  # which no node will release
            self.record(Pinned(tensor.id, role, self.refs[tensor]))

    def identify_in_place_tensors(self) -> None:
        """Let each in-place operator's output take over the first input that the rule allows."""
        for op in self.graph.execution_plan:
            for input in shareable_inputs(op):  # none, unless sharing.py lists the operator
                ruling = self.input_tensor_can_be_shared(op, input)
                if ruling.yes:
                    self.roots[op.output] = root = self.find_shared_tensor(input)
                    self.record(Shared(op.index, op.output.id, input.id, root.id, ruling.candidate))
                if ruling.is_final:
                    break

    def input_tensor_can_be_shared(self, op: Op, input: Tensor) -> Ruling:
        root = self.find_shared_tensor(input)
        share = self.candidates.describe(op, input, root, self.refs[input], self.refs[root])
        if refusal := self.rule(share):
            self.record(ShareRefused(op.index, op.output.id, input.id, root.id, refusal.rule, share), refusal.where)
            return Ruling(False, refusal.final, share)
        return Ruling(True, True, share)

    def find_shared_tensor(self, tensor: Tensor) -> Tensor:
        """Its root: the tensor that owns its bytes, which is itself unless it is an alias."""
        return self.roots.get(tensor, tensor)

    def charge_aliases_to_roots(self) -> None:
        """A root's bytes are needed until the last reader of its last alias."""
        for alias, root in self.roots.items():
            moved = self.refs.pop(alias, 0)
            self.refs[root] += moved
            self.record(Recounted(alias.id, root.id, moved, self.refs[root]))

    def walk_the_nodes(self) -> None:
        """Outputs are born before inputs die, so that a kernel never writes where it is still reading."""
        self.give_birth(0, self.graph.variables, Role.VARIABLE)
        self.give_birth(0, self.graph.inputs, Role.INPUT)
        for op in self.graph.execution_plan:
            self.give_birth(op.index, op.outputs, Role.RESULT)
            if not self.graph.settings.preserve_all_tensors:
                self.release(op.index, op.inputs)

    def give_birth(self, node: int, tensors: list[Tensor], role: Role) -> None:
        for tensor in tensors:
            if tensor not in self.first:
                self.births.add(node, tensor)
                self.first[tensor] = node
                self.record(Born(node, tensor.id, role))

    def release(self, node: int, inputs: list[Tensor]) -> None:
        for input in inputs:
            root = self.find_shared_tensor(input)
            if root not in self.first:  # a constant is never born
                continue
            self.refs[root] -= 1
            if self.refs[root] > 0:
                self.record(Released(node, root.id, input.id, self.refs[root]))
            else:
                self.last[root] = node
                self.record(Died(node, root.id, input.id))

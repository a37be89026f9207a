"""Which tensors of a subgraph may have the same offset on Micro, whose own planner never lets them.

Only tensors of one subgraph are joined. Micro copies values into and out of a subgraph one after another, so bytes
shared across that boundary could be overwritten before their turn.
"""

from collections import Counter
from collections.abc import Collection

from arenalab.graph.in_place import IN_PLACE, InPlace, may_overlap
from arenalab.graph.model import Node, SubgraphSpec
from arenalab.micro.planning.overlap import rule_on_micro


def writes_each_once(graph: SubgraphSpec) -> bool:
    """Whether a tensor stands for one value. Sharing and reordering both rest on that."""
    writes = Counter([*set(graph.inputs), *(index for node in graph.nodes for index in node.outputs)])
    return all(count == 1 or graph.tensors[index].is_variable for index, count in writes.items())


def rule_of(node: Node) -> InPlace | None:
    """A built-in operator must be in the table. A custom one's registered kernel is taken at its word."""
    is_known = node.op not in IN_PLACE if node.is_custom else node.op in IN_PLACE
    return rule_on_micro(node) if is_known and len(node.outputs) == 1 else None


class Sharing:
    """The rules for one subgraph. `free` are the tensors that a stored plan may place."""

    def __init__(self, graph: SubgraphSpec, free: Collection[int], not_in_place: Collection[str] = ()) -> None:
        self.graph = graph
        self.not_in_place = not_in_place  # the operators whose kernels on this target cannot
        written = {*graph.inputs, *(index for node in graph.nodes for index in node.outputs)}
        self.free = written.intersection(free) if writes_each_once(graph) else set()
        self.values = list(range(len(graph.tensors)))  # for each tensor, the first that holds the same bytes
        for node in graph.nodes:
            if (rule := rule_of(node)) and not rule.writes and self.bears(node, 0):
                self.values[node.outputs[0]] = self.values[node.inputs[0]]

    def bears(self, node: Node, position: int) -> bool:
        """Whether the kernel comes out right with its output exactly on this input."""
        if position >= len(node.inputs) or node.op in self.not_in_place:
            return False
        input, output, tensors = node.inputs[position], node.outputs[0], self.graph.tensors
        return {input, output} <= self.free and may_overlap(
            rule_on_micro(node), position, tensors[input], tensors[output]
        )

    def reads(self, node: Node) -> list[int]:
        return list(dict.fromkeys(self.values[index] for index in node.inputs if index >= 0))

    def targets(self, node: Node) -> list[int]:
        """The values that a node could overwrite with its result, if nothing needed them afterwards."""
        rule = rule_of(node)
        if rule is None or not rule.writes:
            return []
        barred = {self.values[i] for at, i in enumerate(node.inputs) if i >= 0 and not self.bears(node, at)}
        return [value for value in self.reads(node) if value not in barred]

    def roots(self) -> list[int]:
        """For each tensor, the one whose bytes it takes over; itself if none."""
        nodes = self.graph.nodes
        last_read = {value: number for number, node in enumerate(nodes) for value in self.reads(node)}
        last_read |= {self.values[index]: len(nodes) for index in self.graph.outputs}  # the caller reads these
        roots = list(range(len(self.values)))
        for number, node in enumerate(nodes):
            if dying := [value for value in self.targets(node) if last_read[value] == number]:
                roots[node.outputs[0]] = roots[dying[0]]
        return [roots[value] for value in self.values]

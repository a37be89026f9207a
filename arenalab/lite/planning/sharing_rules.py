"""Putting one input of one node before the chosen sharing rule."""

from collections.abc import Callable
from typing import Any, NamedTuple

from arenalab.lite import sharing
from arenalab.lite.sharing import Candidate, Refusal, SharingRule
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.trace.marks import line_of
from arenalab.trace.words import Because


class Ruling(NamedTuple):
    yes: bool
    is_final: bool  # no other input is tried
    candidate: Candidate


class Candidates:
    """Gathers what a rule may know."""

    def __init__(self, graph: Subgraph, roots: dict[Tensor, Tensor]) -> None:
        self.graph, self.roots = graph, roots
        self.outputs = {*graph.outputs, *graph.kept}
        self.last_read = {tensor: op.index for op in graph.execution_plan for tensor in op.inputs}
        self.asked_last: Tensor | None = None

    def describe(self, op: Op, input: Tensor, root: Tensor, input_refs: int, root_refs: int) -> Candidate:
        self._catch_up()
        self.asked_last = output = op.output
        return Candidate(
            op=op.name,
            writes=bool((rule := sharing.in_place(op)) and rule.writes),
            input_bytes=input.bytes,
            output_bytes=output.bytes,
            input_refs=input_refs,
            root_refs=root_refs,
            input_is_graph_input=input in self.graph.inputs,
            output_is_graph_output=output in self.outputs,
            input_kind=input.kind,
            output_kind=output.kind,
            preserve_all_tensors=self.graph.settings.preserve_all_tensors,
            read_later=self.last_read[root] > op.index,
        )

    def _catch_up(self) -> None:
        """If the last output became an alias, its root's bytes are read for as long as it is."""
        if self.asked_last and (root := self.roots.get(self.asked_last)):
            self.last_read[root] = max(self.last_read[root], self.last_read.get(self.asked_last, 0))


def shareable_inputs(op: Op) -> list[Tensor]:
    """Those whose bytes the output could take over, in the order that they are tried."""
    rule = sharing.in_place(op)
    return list(filter(None, map(op.optional, rule.inputs))) if rule and op.outputs else []


def rule_for(choice: str | Callable[[Candidate], Any]) -> SharingRule:
    """A rule by name, or one made from a user's function that answers "may it share?"."""
    if callable(choice):
        return lambda share: None if choice(share) else Refusal(Because.YOUR_RULE, line_of(choice))
    return {"litert": sharing.litert, "safe": sharing.safe, "none": sharing.none}[choice]

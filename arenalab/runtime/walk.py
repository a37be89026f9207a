"""Stepping through the nodes without values: who would read and write what, once they are prepared.

This stands in for a run that cannot be made, and shows the sanitizer the branches that a run did not take.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from arenalab.graph.model import OPTIONAL, Model, Node, TensorId
from arenalab.trace.events import Calling, Event, Invoked, InvokeFinished, InvokeStarted, Prepared, PreparePaused
from arenalab.trace.recorder import Step
from arenalab.trace.words import Purpose

PURPOSES = {  # by the option that names the subgraph, in the order that they are called
    "then_subgraph_index": Purpose.THEN,
    "else_subgraph_index": Purpose.ELSE,
    "cond_subgraph_index": Purpose.CONDITION,
    "body_subgraph_index": Purpose.BODY,
    "init_subgraph_index": Purpose.INITIALIZER,
    "decomposition_subgraph_index": Purpose.DECOMPOSITION,
}


def callees(node: Node) -> list[tuple[int, Purpose]]:
    """The subgraphs that a node may run, each with its purpose."""
    if not node.callees:
        return []
    if node.op == "STABLEHLO_CASE":
        return [(index, Purpose.BRANCH) for index in node.callees]
    return [(node.options[option], purpose) for option, purpose in PURPOSES.items() if option in node.options]


class Walk:
    """`record` is given each event, with its subgraph and its depth."""

    def __init__(self, model: Model, record: Callable[[Event, int, int], None]) -> None:
        self.model = model
        self.record = record
        self.prepared: dict[tuple[int, int], Prepared] = {}  # by subgraph and node
        self.pauses: set[tuple[int, int]] = set()
        self.invocations: Counter[int] = Counter()

    def learn(self, step: Step) -> None:
        if isinstance(step.event, Prepared):
            self.prepared[step.subgraph, step.event.node] = step.event
        elif isinstance(step.event, PreparePaused):
            self.pauses.add((step.subgraph, step.event.node))

    def through(self, subgraph: int, depth: int = 0) -> int | None:
        """Returns the node after which it had to stop, if any: what follows has no plan until that one has run."""
        graph = self.model.subgraphs[subgraph]
        self.invocations[subgraph] += 1
        self.record(InvokeStarted(self.invocations[subgraph] - 1, ids_in(subgraph, graph.inputs), {}), subgraph, depth)
        for number, node in enumerate(graph.nodes):
            if (subgraph, number) not in self.prepared:
                return number - 1
            for callee, purpose in callees(node):
                self.call(subgraph, number, callee, purpose, depth)
            prepared, reads = self.prepared[subgraph, number], ids_in(subgraph, node.inputs)
            temporaries = tuple([sized.tensor for sized in prepared.temporaries])
            variables = [id for id in reads if graph.tensors[id.index].is_variable]
            writes = tuple([sized.tensor for sized in prepared.outputs + prepared.states] + variables)
            self.record(Invoked(number, reads, writes, temporaries, {}), subgraph, depth)
            if (subgraph, number) in self.pauses and number + 1 < len(graph.nodes):
                return number
        outputs = ids_in(subgraph, graph.outputs)
        self.record(InvokeFinished(outputs, {}), subgraph, depth)
        return None

    def call(self, subgraph: int, node: int, callee: int, purpose: Purpose, depth: int) -> None:
        """With no values to decide by, go once through each subgraph that may be called, if it has a plan."""
        has_plan = (callee, 0) in self.prepared or not self.model.subgraphs[callee].nodes
        if has_plan and not (purpose is Purpose.INITIALIZER and self.invocations[callee]):
            iteration = 0 if purpose in (Purpose.CONDITION, Purpose.BODY) else None
            self.record(Calling(node, callee, purpose, iteration), subgraph, depth)
            self.through(callee, depth + 1)


def ids_in(subgraph: int, indices: Iterable[int]) -> tuple[TensorId, ...]:
    return tuple([TensorId(subgraph, index) for index in indices if index != OPTIONAL])

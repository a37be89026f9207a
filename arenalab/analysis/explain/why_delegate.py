"""Why a node is left to LiteRT, and why a tensor inside a partition is where it is."""

from arenalab.analysis.explain.decisions import Answer, Decisions
from arenalab.analysis.explain.delegate_sentences import SAVINGS, delegate_name, runs
from arenalab.analysis.explain.why_tensor import TensorQuestions
from arenalab.analysis.sanitizer.check import Report
from arenalab.common.errors import OutOfRangeError, UsageError
from arenalab.common.wording import capitalized, count, listing, printable, size
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.delegate_events import NodeRefused, SubsetReplaced, ValuePlaced, ValueRemoved, ValueReused
from arenalab.trace.trace import Trace
from arenalab.trace.words import Placement

WorkspaceDecision = ValuePlaced | ValueReused | ValueRemoved


def not_delegated(trace: Trace, subgraph: int, stored: int) -> Answer:
    question, graphs = "Why is it not delegated?", trace.model.stored.subgraphs
    if not trace.settings.delegate:
        raise UsageError('This run has no delegate. Record it with one, as in why(model, delegate="xnnpack").')
    if subgraph >= len(graphs):
        raise OutOfRangeError(f"There is no subgraph {subgraph}: the model has {len(graphs)}, counted from 0.")
    if stored >= (nodes := len(graphs[subgraph].nodes)):
        raise OutOfRangeError(f"There is no node {stored}: the subgraph has {count(nodes, 'node')}, counted from 0.")
    node = capitalized(trace.stored_label(subgraph, stored))
    for step, refused in trace.events(NodeRefused):
        if (trace.steps[step].subgraph, refused.stored) == (subgraph, stored):
            text = f"{node} stays with LiteRT: {refused.reason}. {refused.cure}".rstrip()
            return Answer(question, text + _split(trace, subgraph, stored), step)
    for step, replaced in trace.events(SubsetReplaced):
        if trace.steps[step].subgraph == subgraph and stored in replaced.nodes:
            text = f"{node} is delegated: {delegate_name(trace)} runs it in the partition of {runs(replaced.nodes)}."
            return Answer(question, text, step)
    return Answer(question, f"The trace ends before {delegate_name(trace)} is asked.")


def _split(trace: Trace, subgraph: int, stored: int) -> str:
    """What a refusal costs: the tensors that cross between the node and a partition need bytes in the arena."""
    nodes, node = trace.model.subgraphs[subgraph].nodes, trace.model.stored.subgraphs[subgraph].nodes[stored]
    edges = {index for each in nodes if isinstance(each.stored, tuple) for index in each.inputs + each.outputs}
    crossing = [TensorId(subgraph, index) for index in dict.fromkeys(node.inputs + node.outputs) if index in edges]
    names = listing(trace.labels[id] for id in crossing if trace.model.tensor(id).data is None)
    return f" It meets a partition at {names}, which the arena must hold." if names else ""


class DelegatedTensorQuestions(TensorQuestions):
    """The same questions, for tensors that may have left the arena for the workspace."""

    def __init__(self, report: Report, decisions: Decisions) -> None:
        super().__init__(report, decisions)
        self.left = {id: (step, event) for step, event in self.trace.events(SubsetReplaced) for id in event.inside}
        self.fates: dict[TensorId | None, tuple[int, WorkspaceDecision]] = {}
        for number, step in enumerate(self.trace.steps):
            if isinstance(event := step.event, WorkspaceDecision):
                self.fates[event.tensor if isinstance(event, ValueRemoved) else event.value.tensor] = number, event

    def about(self, id: TensorId) -> list[Answer]:
        if id not in self.left:
            return super().about(id)
        return [self.offset(id), Answer("Why not in the arena?", *self._inside(id), id)]

    def _inside(self, id: TensorId) -> tuple[str, int]:
        step, replaced = self.left[id]
        where = f"inside the partition of {runs(replaced.nodes)}"
        return f"{self.labels[id]} is made and used up {where}, so LiteRT's planner never sees it.", step

    def _offset(self, id: TensorId) -> tuple[str, int | None]:
        if id not in self.fates:
            return self._unplaced(id) if id in self.left else super()._offset(id)
        name, (step, fate) = self.labels[id], self.fates[id]
        if isinstance(fate, ValueRemoved):
            return f"{name} has no offset and no bytes: {SAVINGS[fate.why]}.", step
        at = f"at offset {self.state.tensors[id].offset or 0:,} of the workspace"
        if isinstance(fate, ValueReused):
            root = self.labels[fate.root.tensor] if fate.root.tensor else printable(fate.root.name)
            return f"{name} is {at}, because its operator works in place on {root}.", step
        how = "that is the tightest gap that holds it" if fate.how is Placement.GAP else "no gap below holds it"
        how = how if fate.offset else "nothing placed before it is there at the same time"
        return f"{name} ({size(fate.value.bytes)}) is {at}: {how}.", step

    def _unplaced(self, id: TensorId) -> tuple[str, int]:
        text, step = self._inside(id)
        return f"{text} Nor does the workspace hold it: it is a constant, a variable, unread or not yet sized.", step

    def _alive(self, id: TensorId) -> tuple[str, int | None]:
        if self.state.tensors[id].kind is not Kind.WORKSPACE:
            return super()._alive(id)
        step, fate = self.fates.get(id, (0, None))
        if not isinstance(fate, ValuePlaced | ValueReused):
            return self._offset(id)
        partition = self.trace.node_label(id.subgraph, fate.node)
        life = f"from operator {fate.value.first} to operator {fate.value.last}"
        return f"{self.labels[id]} has bytes only while {partition} runs, {life} of the delegate's own graph.", step

    def _not_shared(self, id: TensorId) -> tuple[str, int | None]:
        if id not in self.left:
            return super()._not_shared(id)
        step, fate = self.fates.get(id, (0, None))
        if not isinstance(fate, ValuePlaced):
            return self._offset(id)
        rule = "XNNPACK works in place only element by element, between workspace values of one size with one reader"
        rule = (
            "Nothing is assumed to work in place in your delegate" if callable(self.trace.settings.delegate) else rule
        )
        return f"{rule}, so {self.labels[id]} needs bytes of its own.", step

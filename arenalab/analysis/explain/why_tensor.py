"""Why one tensor is where it is, for as long as it is."""

from collections import defaultdict

from arenalab.analysis.explain.decisions import Answer, Decisions
from arenalab.analysis.explain.lite_sentences import refusal_reason
from arenalab.analysis.sanitizer.check import Report
from arenalab.common.wording import capitalized, count, listing, size
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Kind, TensorId
from arenalab.packing.problem import NEVER
from arenalab.trace.events import LifeChosen, Placed
from arenalab.trace.words import Gap, Placement

_HOMES = {
    Kind.CONSTANT: "is a constant, read straight from the model file",
    Kind.DYNAMIC: "gets its size only at run time, so it has a heap block of its own",
    Kind.FOLDED: "is computed once, in Prepare, into a block of its own",
    Kind.CUSTOM: "lives in a buffer that the caller supplies",
    Kind.WORKSPACE: "is inside a delegate's partition, so the delegate places it, in a workspace of its own",
}
_ROLES = {
    "input": "a graph input, which LiteRT keeps for the next invocation",
    "output": "a graph output, which the caller reads after the last node",
    "variable": "a variable, which carries state to the next invocation",
    "kept": "pinned at your request",
}


class TensorQuestions:
    def __init__(self, report: Report, decisions: Decisions) -> None:
        self.report, self.decisions = report, decisions
        self.trace, self.state, self.labels = report.trace, report.audit.state, report.trace.labels
        self.platform = self.trace.settings.platform
        self.outputs = {TensorId(n, i) for n, graph in enumerate(self.trace.model.subgraphs) for i in graph.outputs}
        self.kept = {find_tensor(self.trace.model, tensor) for tensor in self.trace.settings.keep}
        self.last_name: dict[TensorId, TensorId] = {}  # for each allocation, the name under which it is last read
        for id in sorted(decisions.last_reader, key=decisions.last_reader.__getitem__):
            self.last_name[self.state.holder(id)] = id
        self.faults = defaultdict(list)
        for fault in report.faults:
            self.faults[fault.tensor].append(fault)

    def offset(self, id: TensorId) -> Answer:
        return Answer("Why this offset?", *self._offset(id), id)

    def not_shared(self, id: TensorId) -> Answer:
        return Answer("Why not shared?", *self._not_shared(id), id)

    def alive(self, id: TensorId) -> Answer:
        return Answer("Why alive so long?", *self._alive(id), id)

    def garbage(self, id: TensorId) -> Answer:
        if id in self.faults:
            fault = self.faults[id][0]
            return Answer("Why is it read wrong?", fault.text, fault.step, id)
        verdict, text, step = self.report.fate(id)
        if verdict == "overwritten later" and id in self.report.audit.latest:
            text += f" Its true value is in the arena at step {self.report.audit.latest[id].step:,}."
        return Answer("Why is it wrong?" if verdict == "computed wrong" else "Who reused its bytes?", text, step, id)

    def about(self, id: TensorId) -> list[Answer]:
        answers = [self.offset(id)]
        if self.state.tensors[id].kind is Kind.ARENA and self.state.offset(id) is not None:
            answers.append(self.alive(id))
        if id in self.decisions.revoked or (id in self.decisions.refused and id not in self.decisions.shared):
            answers.append(self.not_shared(id))
        write = self.report.audit.latest.get(id) if self.state.tensors[id].owner is None else None
        if id in self.faults or (write and (write.spoiled_by or write.overwritten_by)):
            answers.append(self.garbage(id))
        return answers

    def _offset(self, id: TensorId) -> tuple[str, int | None]:
        name, tensor, holder = self.labels[id], self.state.tensors[id], self.state.holder(id)
        offset, decisions = self.state.offset(id), self.decisions
        if tensor.kind in _HOMES:
            return (
                f"{name} has no offset{' in the arena' * (offset is not None)}: it {_HOMES[tensor.kind]}.",
                self._sized_at(id),
            )
        if tensor.kind is Kind.PERSISTENT:
            home = self.platform.words.persistent
            at = "" if offset is None else f" at offset {offset:,}"
            step = decisions.placed[id][0] if id in decisions.placed else self._sized_at(id)
            return f"{name} ({size(tensor.bytes)}) must outlast each invocation, so it lies{at} in {home}.", step
        if offset is None:
            return f"{name} has no offset: {self._why_unplaced(id)}.", self._sized_at(id)
        if holder != id:
            step, share = decisions.shared[id]
            through = "" if share.input == holder else f", which belong to {self.labels[holder]}"
            node = self.trace.node_label(id.subgraph, share.node)
            input = self.labels[share.input]
            return f"{name} is at offset {offset:,} because {node} reuses the bytes of {input}{through}.", step
        if id in decisions.moved:
            step, moved = decisions.moved[id]
            return f"You moved {name} to offset {offset:,}. The planner had chosen {moved.before:,}.", step
        step, placed = decisions.placed[id]
        return f"{name} ({size(tensor.bytes)}) is at offset {offset:,}: {self._reason(placed)}.", step

    def _why_unplaced(self, id: TensorId) -> str:
        if not self.state.tensors[id].bytes:
            return "it is empty"
        if id not in self.decisions.producer and id not in self.decisions.last_reader:
            return "no node uses it"
        return "planning has not reached it in this run"

    def _reason(self, placed: Placed) -> str:
        if placed.how is Placement.OFFLINE:
            return "the model's offline plan fixes it there"
        if placed.how is Placement.CHOSEN and (planner := self.trace.settings.planner):
            return f"{f'the {planner} planner' if isinstance(planner, str) else 'your planner'} chose that"
        if placed.how is Placement.CHOSEN:
            return "with all tensors preserved, each follows the one before"
        if not placed.in_the_way:
            return "nothing placed before it is alive at the same time"
        gaps = self.decisions.gaps[placed.tensor]
        if taken := next(
            (gap for gap in gaps if gap.offset == placed.offset and gap.verdict is not Gap.TOO_SMALL), None
        ):
            best = self.platform.words.best_gap
            return f"the {size(taken.room)} below {self.labels[taken.above]} are the {best} gap that holds it"
        rivals = listing(self.labels[id] for id in placed.in_the_way[::-1][:2])
        if len(placed.in_the_way) > 2:
            others = count(len(placed.in_the_way) + placed.more_below - 1, "other")
            rivals = f"{self.labels[placed.in_the_way[-1]]} and {others}"
        widest = max((gap.room for gap in gaps), default=0)
        below = f"the widest gap below is {size(widest)}" if widest > 0 else "there is no gap below"
        return f"it lies above {rivals}, placed earlier and alive at the same time, and {below}"

    def _not_shared(self, id: TensorId) -> tuple[str, int | None]:
        name, decisions = self.labels[id], self.decisions
        if id in decisions.revoked:
            step, revoked = decisions.revoked[id]
            root = self.labels[revoked.root]
            return f"{name} was to share the bytes of {root}, but their sizes or kinds no longer match.", step
        if id in decisions.shared:
            step, share = decisions.shared[id]
            return f"{name} is shared: it takes the bytes of {self.labels[share.input]}.", step
        if id in decisions.refused:
            refused = decisions.refused[id]
            reasons = (f"{self.labels[e.input]}: {refusal_reason(e, self.labels)}" for _, e in refused)
            return f"{name} may not take over {'. Nor '.join(reasons)}.", refused[0][0]
        if id not in decisions.producer:
            return f"Only a node's output can take over an input's bytes, and {name} is none.", None
        node = self.trace.model.subgraphs[id.subgraph].nodes[decisions.producer[id]]
        label, first = (
            self.trace.node_label(id.subgraph, decisions.producer[id]),
            TensorId(id.subgraph, node.outputs[0]),
        )
        if not self.platform.shares_in_place:
            could = " An offline plan could lay it on an input of the same size." * bool(
                self.trace.overlaps.get(node.op)
            )
            return f"Micro never shares, so {label} writes {name} to bytes of its own.{could}", self._sized_at(id)
        if first in decisions.shared or first in decisions.refused:
            return f"Only the first output of {label} can share, and {name} is a later one.", self._sized_at(id)
        if self.state.tensors[id].first is None:
            return f"Planning has not reached {name} in this run.", None
        return f"{capitalized(label)} does not work in place, so {name} needs bytes of its own.", self._sized_at(id)

    def _alive(self, id: TensorId) -> tuple[str, int | None]:
        name, tensor, holder = self.labels[id], self.state.tensors[id], self.state.holder(id)
        last, step = self.state.tensors[holder].last, self.decisions.life.get(holder)
        if tensor.kind is not Kind.ARENA or (tensor.first is None and tensor.offset is None):
            return self._offset(id)
        if step is not None and isinstance(self.trace.steps[step].event, LifeChosen):
            return f"Your lifetimes keep {name} until {'the end' if last == NEVER else f'node {last}'}.", step
        if self.trace.settings.preserve_all_tensors:
            return f"{name} never gives up its bytes, because all tensors are preserved.", step
        if tensor.owner is not None:
            use = f", which wants it for {self.trace.purposes[id]}" if id in self.trace.purposes else ""
            return f"{name} lives only while {self.trace.node_label(id.subgraph, tensor.owner)} runs{use}.", step
        subject = name if holder == id else f"{name} uses the bytes of {self.labels[holder]}, which"
        if holder in self.decisions.pinned and last == NEVER:
            pinned_at, pinned = self.decisions.pinned[holder]
            return f"{subject} never dies: it is {_ROLES[pinned.role]}.", pinned_at
        if holder in self.kept:
            return f"{subject} lives to the end: it is {_ROLES['kept']}.", step
        if holder in self.outputs:
            return f"{subject} lives to the end of its graph: it is {_ROLES['output']}.", step
        if holder not in self.last_name:
            return f"{subject} {self._unread(holder)}.", step
        via = self.last_name[holder]
        reader = self.trace.node_label(id.subgraph, self.decisions.last_reader[via])
        if last == NEVER:
            return f"{subject} is last read by {reader}, but is kept to the end.", step
        if via != holder:
            return f"{subject} keeps its bytes until {reader} has read them as {self.labels[via]}.", step
        return f"{subject} lives until {reader} has read it.", step

    def _unread(self, id: TensorId) -> str:
        if self.platform.keeps_inputs:  # as it counts references
            return "never dies: only a last read ends a life, and no node reads it"
        if self.state.tensors[id].first == -1:
            return "is never reached from the main graph, but Micro still gives it bytes"
        return "is read by no node, so its bytes are free as soon as it is written"

    def _sized_at(self, id: TensorId) -> int | None:
        node = self.decisions.producer.get(id, self.state.tensors[id].owner)
        return None if node is None else self.decisions.prepared.get((id.subgraph, node))

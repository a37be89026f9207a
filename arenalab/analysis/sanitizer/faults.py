"""Tracing a bad read back to the decision that allowed it, and saying what to change."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from arenalab.analysis.sanitizer.audit import Audit, overlaps_in
from arenalab.analysis.sanitizer.shadow import Hazard, Place, Write
from arenalab.common.wording import capitalized, size
from arenalab.graph.elements import Shape
from arenalab.graph.model import OFFLINE_PLAN, TensorId
from arenalab.trace.events import LifeChosen, Moved, Placed, Shared
from arenalab.trace.trace import Trace
from arenalab.trace.words import Placement


@dataclass(frozen=True)
class Fault:
    kind: str  # "overwritten", "never written", "overlap", "state lost", "loop value lost" or "result lost"
    text: str
    cure: str
    tensor: TensorId  # the one that is read
    step: int  # the bad read
    write_step: int | None  # the write that did the harm
    cause_step: int  # the sharing decision or placement that allowed it
    reader: int | None  # a node of the tensor's subgraph, or None for the caller
    writer: TensorId | None  # what its bytes were overwritten with
    origin: TensorId  # the tensor that the lost value was computed as, before any RESHAPE
    element: Shape | None = None  # of `tensor`: the first that is spoiled, where an output's lead is too short

    def __str__(self) -> str:
        return f"{self.text} {self.cure}"

    def to_dict(self) -> dict[str, Any]:
        return {name: value._asdict() if isinstance(value, TensorId) else value for name, value in vars(self).items()}


class _Cause(NamedTuple):
    step: int
    text: str
    cure: str
    element: Shape | None = None


def faults_in(trace: Trace) -> list[Fault]:
    """An outline shows whether there are any. Their causes are among the steps that it leaves out."""
    audit = Audit(trace)
    if not audit.hazards:
        return []
    return faults_of(audit if trace.whole is trace else Audit(trace.whole))


def faults_of(audit: Audit) -> list[Fault]:
    """In the order that they happen. A fault that recurs in a loop or a later invocation is given once."""
    first: dict[object, Hazard] = {}
    for hazard in audit.hazards:
        first.setdefault((hazard.tensor, hazard.node, hazard.writer and hazard.writer.tensor), hazard)
    explainer = _Explainer(audit.trace)
    return [explainer.fault(hazard) for hazard in first.values()]


def author(trace: Trace, write: Write) -> str:
    subgraph = write.tensor.subgraph
    if write.node is not None:
        return trace.node_label(subgraph, write.node)
    return f"the call of subgraph {subgraph}" if subgraph else "the caller"


def symptom(trace: Trace, hazard: Hazard) -> str:
    """One sentence: who read what, and who had written there."""
    name, subgraph = trace.labels[hazard.tensor], hazard.tensor.subgraph
    if hazard.node is not None:
        reader = capitalized(trace.node_label(subgraph, hazard.node))
    else:
        reader = f"The caller of subgraph {subgraph}" if subgraph else "The caller"
    if hazard.writer is None:
        return f"{reader} reads {name}, which nothing has written."
    culprit, other = author(trace, hazard.writer), trace.labels[hazard.writer.tensor]
    if hazard.kind == "overlap":
        return f"{reader} writes {other} over {name} while still using it."
    if hazard.kind == "loop value lost":
        return f"The loop body in subgraph {subgraph} returns its input {name}, but the loop gets {other} in its place."
    if hazard.kind == "result lost":
        return f"Subgraph {subgraph} returns {name} for its caller's {other}, but {other} keeps whatever it held."
    if hazard.kind == "state lost":
        return f"The value of {name} is lost before the next invocation: {culprit} overwrites it with {other}."
    return f"{reader} reads {name} after {culprit} has overwritten it with {other}."


class _Explainer:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.labels = trace.labels
        self.shares = {event.tensor: (step, event) for step, event in trace.events(Shared)}
        self.lives = {event.tensor: (step, event) for step, event in trace.events(LifeChosen)}

    def fault(self, hazard: Hazard) -> Fault:
        writer = hazard.writer
        origin = hazard.wanted.tensor if hazard.wanted else hazard.tensor
        if hazard.kind == "loop value lost":
            cause = self.loop(hazard)
        elif hazard.kind == "result lost":
            cause = self.branch(hazard)
        elif writer is None or writer.place is None:
            cause = self.unwritten(hazard)
        elif hazard.place.arena < 0:
            cause = self.one_buffer(hazard, writer.place)
        elif self.is_variable(hazard.tensor):
            cause = self.variable(hazard)
        elif writer.place.holder == hazard.place.holder and writer.tensor in self.shares:
            cause = self.share(hazard, writer, origin)
        else:
            cause = self.life(hazard, writer, writer.place) or self.lead(hazard, writer, writer.place)
        return Fault(
            kind=hazard.kind,
            text=f"{symptom(self.trace, hazard)} {cause.text}",
            cure=cause.cure,
            tensor=hazard.tensor,
            step=hazard.step,
            write_step=writer.step if writer else None,
            cause_step=cause.step,
            reader=hazard.node,
            writer=writer.tensor if writer else None,
            origin=origin,
            element=cause.element,
        )

    def unwritten(self, hazard: Hazard) -> _Cause:
        name = self.labels[hazard.tensor]
        return _Cause(
            hazard.place.decided,
            f"It gets whatever is left at offset {hazard.place.offset:,}.",
            f"Make {name} an input, a constant, a variable or the output of an earlier node.",
        )

    def one_buffer(self, hazard: Hazard, there: Place) -> _Cause:
        both = f"{self.labels[hazard.place.holder]} and {self.labels[there.holder]}"
        return _Cause(max(hazard.place.decided, there.decided), f"{both} are one buffer.", "Give each its own.")

    def loop(self, hazard: Hazard) -> _Cause:
        name = self.labels[hazard.tensor]
        return _Cause(
            hazard.step,
            f"LiteRT copies a body's results over its inputs one at a time, so {name} is overwritten before its turn.",
            f"Reorder the loop's values so that {name} moves to an earlier position, or have a node write it anew. "
            'Here, sharing="safe" shows the right result.',
        )

    def branch(self, hazard: Hazard) -> _Cause:
        name, graph = self.labels[hazard.tensor], self.trace.model.subgraphs[hazard.tensor.subgraph]
        rule = "LiteRT has a branch's nodes write straight into the caller's outputs"
        if graph.outputs.count(hazard.tensor.index) > 1:
            return _Cause(
                hazard.step,
                f"{rule}, so {name}, which is returned twice, reaches only the last of them.",
                f"Return {name} once and use that output twice, or have a RESHAPE write a copy of it. "
                'Here, sharing="safe" shows the right result.',
            )
        return _Cause(
            hazard.step,
            f"{rule}, but {name} is computed ahead from constants, and its node does not write it at each call.",
            f"Store {name} as a constant, or compute it outside the branch. Here, the result is the right one.",
        )

    def share(self, hazard: Hazard, writer: Write, origin: TensorId) -> _Cause:
        step, event = self.shares[writer.tensor]
        output, input, root, victim = (self.labels[id] for id in (event.tensor, event.input, event.root, hazard.tensor))
        if callable(self.trace.settings.sharing):
            text = f"Your sharing rule let {output} take the bytes of {input}."
            if hazard.kind == "overlap":
                return _Cause(step, text, "Refuse a share when input_bytes and output_bytes differ.")
            return _Cause(step, text, "Refuse a share when the candidate's writes and read_later are both true.")
        text = (
            f"LiteRT's rule let {output} take the bytes of {input}: it counts the readers of {input} and of the root "
            f"{root}, and misses that {victim} names the same bytes."
        )
        cure = (
            f"Add {self.labels[origin]} to the outputs of its graph: LiteRT never writes in place over an output. "
            'Here, sharing="safe" shows the right result.'
        )
        return _Cause(step, text, cure)

    def life(self, hazard: Hazard, writer: Write, there: Place) -> _Cause | None:
        """If a user's lifetimes are at fault: one of the two is in use at a node outside its life."""
        for holder, node in ((hazard.place.holder, writer.node or 0), (there.holder, writer.node or 0)):
            step, life = self.lives.get(holder, (0, None))
            if life and not life.first <= node <= life.last and not self.trace.timeline:
                name = self.labels[holder]
                said = f"dies at node {life.last}" if node > life.last else f"is born at node {life.first}"
                text = f"Your lifetimes say that {name} {said}, so the planner took its bytes to be free."
                return _Cause(step, text, f"Let {name} live from the node that writes it to the last that reads it.")
        return None

    def lead(self, hazard: Hazard, writer: Write, there: Place) -> _Cause:
        """The offsets are at fault. If a longer lead would do, say which element this one spoils."""
        cause, (subgraph, input) = self.offsets(hazard, there), hazard.tensor
        overlaps, lead = overlaps_in(self.trace, subgraph), hazard.place.offset - there.offset
        if hazard.kind != "overlap" or hazard.node is None or not overlaps:
            return cause
        node = self.trace.model.subgraphs[subgraph].nodes[hazard.node]
        is_led = (input, writer.tensor.index) == (*node.inputs[:1], *node.outputs) and node.op != "CONCATENATION"
        reading = overlaps.reading(node) if is_led else None
        if not (reading and (spoiled := reading.first_spoiled(lead))):
            return cause
        x, y = self.labels[hazard.tensor], self.labels[writer.tensor]
        text = (
            f"With a lead of {size(lead)}, writing {y}{list(spoiled.writer)} spoils {x}{list(spoiled.element)} before "
            f"its last read. {cause.text}"
        )
        cure = f"This kernel needs {y} to begin at least {size(reading.safe_lead)} below {x}. {cause.cure}"
        return _Cause(cause.step, text, cure, spoiled.element)

    def offsets(self, hazard: Hazard, there: Place) -> _Cause:
        here = hazard.place
        blamed = max(here, there, key=self.suspicion)
        event = self.trace.steps[blamed.decided].event
        name, other = (self.labels[p.holder] for p in (blamed, there if blamed is here else here))
        both = f"bytes {max(here.offset, there.offset):,} to {min(here.end, there.end) - 1:,}"
        how = event.how if isinstance(event, Placed) else None
        if isinstance(event, Moved):
            who, cure = "You", f"Move {name} clear of {other}, or leave it to the planner."
        elif how is Placement.OFFLINE:
            who = "The model's offline plan"
            cure = f"In the {OFFLINE_PLAN} metadata, give {name} an offset clear of {other}, or -1."
        elif how is Placement.CHOSEN:
            who, cure = "Your planner", "Give two buffers the same bytes only if their lives do not meet."
        else:
            who, cure = "The planner", f"Add {self.labels[hazard.tensor]} to the outputs of its graph."
        text = f"{who} put {name} at offset {blamed.offset:,}, so it and {other} both hold {both}."
        return _Cause(blamed.decided, text, cure)

    def suspicion(self, place: Place) -> tuple[bool, int]:
        """A move by hand comes first; otherwise the later placement is the one that should have given way."""
        return isinstance(self.trace.steps[place.decided].event, Moved), place.decided

    def variable(self, hazard: Hazard) -> _Cause:
        """Only an offline plan puts a variable among bytes that are reused."""
        name = self.labels[hazard.tensor]
        return _Cause(
            hazard.place.decided,
            f"The model's offline plan put {name} in the head, where Micro frees it after its last use.",
            f"In the {OFFLINE_PLAN} metadata, give {name} the offset -1, which keeps it in the tail.",
        )

    def is_variable(self, id: TensorId) -> bool:
        specs = self.trace.model.subgraphs[id.subgraph].tensors
        return id.index < len(specs) and specs[id.index].is_variable

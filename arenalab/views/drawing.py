"""A trace as the data that the browser draws from. It is sent once; after that, stepping needs no Python."""

import json
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import Any

from arenalab.analysis.explain.breakpoints import FactFinder, operators_in_the_file
from arenalab.analysis.explain.decisions import Answer
from arenalab.analysis.explain.inside import Inside
from arenalab.analysis.explain.sentences import narrate
from arenalab.analysis.explain.why import Why
from arenalab.analysis.record.outputs import top_outputs
from arenalab.analysis.sanitizer.faults import Fault
from arenalab.common.bulk import in_bulk
from arenalab.common.wording import capitalized, printable
from arenalab.graph.model import OPTIONAL, Kind, TensorId
from arenalab.graph.pieces import read_pieces
from arenalab.packing.problem import NEVER
from arenalab.trace import events as e
from arenalab.trace.frames import function_at
from arenalab.trace.micro_events import RequestFailed, TailAllocated, TempAllocated
from arenalab.trace.recorder import Step
from arenalab.trace.state import State
from arenalab.trace.trace import Trace
from arenalab.trace.values import Value
from arenalab.views.buffers import callers_side
from arenalab.views.heading import heading
from arenalab.views.listings import Listings, formulas
from arenalab.views.names import shortest_names
from arenalab.views.partitions import delegation
from arenalab.views.positions import PURPOSES, phase_name
from arenalab.views.previews import Previews

FORMAT_VERSION = 3
MENTION = "\x1f"  # around a tensor's number in a sentence, where the browser puts its name
LONGEST_WEIGHED = 40  # letters


@in_bulk()
def drawing(trace: Trace, diagnosis: bool = True, previews: Previews | None = None, **extras: Any) -> str:
    """Without `diagnosis`, nothing in it gives away a fault. `previews` choose the values; by default, all."""
    return as_json(_Drawing(trace, diagnosis, previews or Previews(trace, "all")).data(len(trace)) | extras)


@in_bulk()
def opening(trace: Trace) -> str:
    """The first step alone, to be looked at while the rest of a long trace is worked out."""
    return as_json(_Drawing(trace, False, Previews(trace, "none")).data(1) | {"isOpening": True})


def as_json(data: dict[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False, check_circular=False)


class _Drawing:
    def __init__(self, trace: Trace, diagnosis: bool, previews: Previews) -> None:
        self.trace, self.diagnosis = trace, diagnosis
        self.pieces = read_pieces(trace.model)
        self.numbers = {id: number for number, id in enumerate(trace.labels)}  # how the browser names a tensor
        self.columns = {column: time for time, column in reversed(list(enumerate(trace.timeline)))}
        self.finder, self.inside, self.listings, self.previews = FactFinder(trace), Inside(trace), Listings(), previews
        self.stacks: dict[tuple[str, ...], int] = {}  # these two are numbered, since they repeat
        self.questions: dict[str, int] = {}

    @cached_property
    def why(self) -> Why:
        return Why(self.trace)

    def data(self, count: int) -> dict[str, Any]:
        """With so many of the steps."""
        trace, initial, platform = self.trace, self.trace.initial_state(), self.trace.settings.platform
        mentions = {id: f"{MENTION}{number}{MENTION}" for id, number in self.numbers.items()}
        steps = [self.step(number, *told) for number, told in enumerate(islice(narrate(trace, mentions), count))]
        present, short = {step.phase for step in trace.steps}, shortest_names(trace, initial)
        return {
            "version": FORMAT_VERSION,
            **heading(trace, self.why.plan if self.diagnosis else None),
            "oneArena": platform.has_one_arena,
            "words": {"arena": capitalized(platform.words.arena), "highWater": platform.words.level},
            "alignment": trace.settings.offset_alignment,
            "peak": (count > 1 and self.why.peak().step) or trace.allocated,
            "phases": {
                phase.name: (phase_name(trace, phase), PURPOSES[phase]) for phase in e.Phase if phase in present
            },
            "subgraphs": [self.subgraph(number, initial) for number in range(len(trace.model.subgraphs))],
            "tensors": [self.tensor(id, initial, short.get(id)) for id in self.numbers],
            "steps": steps,
            "storedOperators": [list(map(printable, each)) for each in operators_in_the_file(trace)],
            "withholds": self.previews.values not in ("all", "of the inputs"),
            "delegation": delegation(trace, self.numbers),
            "callers": callers_side(trace, self.numbers, self.previews.values),
            "values": self.previews.shown,
            "answers": [
                (self.numbers[top.tensor], [(at, printable(label), f"{value:.3g}") for at, label, value in top.scores])
                for top in top_outputs(trace)
                if top.scores and top.tensor in self.previews.tensors
            ],
            "sources": self.listings.shown,
            "formulas": formulas(trace),
            "stacks": list(self.stacks),
            "questions": list(self.questions),
            "diagnosis": [self.in_full(answer)[:3] for answer in self.why.diagnosis()] if self.diagnosis else [],
            "faults": [self.fault(fault) for fault in self.why.report.faults] if self.diagnosis else [],
        }

    def in_full(self, answer: Answer) -> Answer:
        peak = self.why.peak()
        return peak if answer.question == peak.question else answer

    def subgraph(self, number: int, initial: State) -> dict[str, Any]:
        def tensors(indices: tuple[int, ...]) -> list[int]:
            return [self.numbers[TensorId(number, index)] for index in indices if index != OPTIONAL]

        graph, arena = self.trace.model.subgraphs[number], initial.arena_of(number)
        return {
            "name": printable(graph.name),
            "arena": arena,
            "columns": self.trace.columns(arena) if arena == number else None,
            "inputs": tensors(graph.inputs),
            "outputs": tensors(graph.outputs),
            "nodes": [
                {"op": printable(n.op), "inputs": tensors(n.inputs), "outputs": tensors(n.outputs)} for n in graph.nodes
            ],
        }

    def tensor(self, id: TensorId, initial: State, short: str | None) -> dict[str, Any]:
        state, specs = initial.tensors[id], self.trace.model.subgraphs[id.subgraph].tensors
        spec, label = specs[id.index] if id.index < len(specs) else None, self.trace.labels[id]
        drawn: dict[str, Any] = {
            "id": id,
            "label": label,
            "short": short,
            "name": state.name if spec and state.name != label else None,
            "type": state.type,
            "shape": state.shape,
            "bytes": state.bytes,
            "kind": None if state.kind is Kind.ARENA else state.kind,
            "unsized": not (spec and state.is_sized) or None,
            "piece": self.piece(id),
            "purpose": self.trace.purposes.get(id),
            "variable": (spec and spec.is_variable) or None,
        }
        if state.kind is Kind.CONSTANT:
            return _present(drawn)
        if spec and spec.quantization and len(spec.quantization.scales) == 1 and spec.quantization.zero_points:
            drawn |= {"scale": str(spec.quantization.scales[0]), "zeroPoint": spec.quantization.zero_points[0]}
        if self.diagnosis:
            final = self.why.report.audit.state
            drawn["answers"] = [self.answer(answer) for answer in self.why.about(id)]
            drawn["atTheEnd"] = final.offset(id), final.tensors[id].bytes
        return _present(drawn)

    def piece(self, id: TensorId) -> dict[str, Any] | None:
        if id.subgraph or not (piece := self.pieces.get(id.index)):
            return None
        rows = piece.rows.start, piece.rows.stop
        return {"strip": piece.strip, "axis": piece.axis, "rows": rows, "length": piece.length, "halo": piece.halo}

    def step(self, number: int, step: Step, state: State, sentence: str) -> dict[str, Any]:
        known, line = self.finder.facts(number, step, state), self.inside.marked_line(number, state)
        stack = step.stack if line == step.line else (*step.stack[:-1], function_at(line))
        drawn = {
            "decision": known.decision,
            "phase": step.phase.name,
            "subgraph": step.subgraph or None,
            "depth": step.depth or None,
            "node": known.node,
            "stored": known.stored,
            "column": self.column(step, known.node),
            "tensors": self.tensors(known.tensors),
            "sentence": sentence,
            "line": self.listings.place(line),
            "stack": self.stacks.setdefault(stack, len(self.stacks)),
            "weighed": [(name, self.weighed(value)) for name, value in step.weighed] or None,
            "changes": [self.change(number, state, *change) for change in step.event.changes()] or None,
            "spans": known.spans or None,
            "written": self.tensors(known.written),
            "stores": self.tensors(known.stores),
            "overwrites": self.tensors(known.overwrites),
            "nan": (known.has_nan and not self.previews.tensors.isdisjoint(known.written)) or None,
        }
        return _present(drawn) | self.marks(step.event)

    def column(self, step: Step, node: int | None) -> int | None:
        event = step.event
        if getattr(event, "time", -1) >= 0:
            return event.time  # type: ignore[attr-defined]
        if isinstance(event, e.InvokeFinished):
            node = len(self.trace.model.subgraphs[step.subgraph].nodes) - 1
        if self.trace.timeline and (node is not None or isinstance(event, e.InvokeStarted)):
            return self.columns.get((step.subgraph, node))
        return 0 if isinstance(event, e.InvokeStarted) else node and max(node, 0)

    def marks(self, event: e.Event) -> dict[str, Any]:
        """What is drawn for this step alone."""
        match event:
            case e.Ordered():
                return {"queue": self.tensors(event.queue) or []}
            case e.Searching() | e.Placed():
                return {"inTheWay": self.tensors(event.in_the_way) or []}
            case e.GapTried():
                return {"gap": {"offset": event.offset, "room": event.room, "verdict": event.verdict}}
            case e.Invoked():
                reads, writes = self.tensors(event.reads), self.tensors(event.writes + event.temporaries)
                return _present({"reads": reads, "writes": writes})
            case e.Calling():
                return {"call": {"purpose": event.purpose, "iteration": event.iteration, "callee": event.callee}}
            case TailAllocated() | TempAllocated() | RequestFailed():
                return {"request": {"what": printable(event.what), "offset": event.offset, "bytes": event.bytes}}
            case e.Stopped():
                return {"failed": event.failed}
        return {}

    def change(self, step: int, state: State, tensor: TensorId | None, name: str, value: Any) -> tuple[Any, ...]:
        if tensor is None:
            return None, name, value
        if isinstance(value, Value):
            value = self.previews.add(step, state, tensor, self.numbers[tensor], value)
        elif isinstance(value, TensorId):
            value = self.numbers[value]
        return self.numbers[tensor], name, value

    def weighed(self, value: float | str | TensorId) -> str:
        if isinstance(value, TensorId):
            return self.trace.labels.get(value, f"tensor {value.index}")
        if type(value) is int:
            return "NEVER" if value == NEVER else f"{value:,}"
        return printable(str(value))[:LONGEST_WEIGHED]

    def tensors(self, ids: Iterable[TensorId]) -> list[int] | None:
        return [self.numbers[id] for id in ids] or None

    def answer(self, answer: Answer) -> tuple[int, str, int | None]:
        return self.questions.setdefault(answer.question, len(self.questions)), answer.text, answer.step

    def fault(self, fault: Fault) -> dict[str, Any]:
        culprits = [self.numbers[id] for id in (fault.tensor, fault.writer) if id is not None]
        steps = {"the decision": fault.cause_step, "the write": fault.write_step, "the read": fault.step}
        return {"text": fault.text, "cure": fault.cure, "tensors": culprits, "steps": steps}


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}

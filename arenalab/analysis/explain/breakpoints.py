"""Breakpoints. The run is already recorded, so one is only a way of picking steps."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from arenalab.analysis.sanitizer.shadow import Place, Shadow, Write
from arenalab.common.arguments import FLAG, byte_count, list_of
from arenalab.common.errors import UsageError
from arenalab.graph.lookup import PLACE, find_tensor
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.delegate_events import RanInside, SubsetReplaced, ValuePlaced, ValueReused
from arenalab.trace.events import Event, Invoked, InvokeStarted, MemoryReleased, Moved, Placed, Prepared, Shared
from arenalab.trace.micro_events import TailAllocated, TempAllocated
from arenalab.trace.recorder import Step
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

Predicate = Callable[[Step, State], object]
KINDS = ("node", "op", "tensor", "write", "decision", "bytes", "nan", "when")


class Facts(NamedTuple):
    """What a breakpoint can ask of a step."""

    decision: str  # "share refused"
    node: int | None  # in the execution plan
    stored: int | None  # the same node as the file numbers it, whatever the order and whoever runs it
    tensors: tuple[TensorId, ...]  # the one that it is about comes first
    written: tuple[TensorId, ...]  # those of them that get a value
    spans: tuple[tuple[int, int], ...]  # the bytes that it hands out or writes, ends excluded
    stores: Sequence[TensorId]  # those whose values it writes in the arena
    overwrites: Sequence[TensorId]  # those whose values that destroys
    has_nan: bool


class FactFinder:
    """Follows what the arenas hold. `facts` is given each step in turn, with the state after it."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._shadows: defaultdict[int, Shadow] = defaultdict(Shadow)
        self._views: dict[TensorId, TensorId] = {}  # for each output that only renames an input's bytes, that input
        self._names: dict[Write, list[TensorId]] = {}
        self._latest: dict[TensorId, Write] = {}

    def facts(self, number: int, step: Step, state: State) -> Facts:
        event, stores, overwrites = step.event, [], []
        if isinstance(event, Shared) and not event.candidate.writes:
            self._views[event.tensor] = event.input
        elif isinstance(event, MemoryReleased):
            self._shadows.pop(state.arena_of(step.subgraph), None)
        tensors, written = _tensors(event)
        spans = [(start, start + state.tensors[id].bytes) for id in written if (start := state.offset(id)) is not None]
        if isinstance(event, TailAllocated | TempAllocated):
            spans.append((event.offset, event.offset + event.bytes))
        elif isinstance(event, Invoked | InvokeStarted):
            stores = [id for id in written if state.tensors[id].kind is Kind.ARENA and state.offset(id) is not None]
            overwrites = [lost for id in stores for lost in self._store(number, id, state)]
        has_nan = any(value.nans for _, name, value in event.changes() if name == "value" and value)
        node = getattr(event, "node", None) if self._trace.model.subgraphs[step.subgraph].nodes else None
        numbers = node, self._in_the_file(step, node)
        valued = tensors if isinstance(event, RanInside) else () if isinstance(event, Placed | Moved) else written
        return Facts(decision_name(type(event)), *numbers, tensors, valued, tuple(spans), stores, overwrites, has_nan)

    def _in_the_file(self, step: Step, node: int | None) -> int | None:
        number = getattr(step.event, "stored", None)
        if number is None and node is not None:
            stored = self._trace.model.subgraphs[step.subgraph].nodes[node].stored
            number = node if stored is None else stored if isinstance(stored, int) else None  # a partition is in none
        order = self._trace.settings.order
        return number if number is None or order is None or step.subgraph else int(order[number])

    def _store(self, number: int, id: TensorId, state: State) -> list[TensorId]:
        holder, arena, offset = state.holder(id), state.arena_of(id.subgraph), state.offset(id) or 0
        if holder != id and self._views.get(id) in self._latest:
            self._latest[id] = self._latest[self._views[id]]
            self._names[self._latest[id]].append(id)
            return []
        place = Place(arena, offset, offset + state.tensors[id].bytes, holder, number)
        self._latest[id] = write = Write(id, number, None, place)
        self._names[write] = [id]
        return [name for destroyed in self._shadows[arena].store(write) for name in self._names[destroyed]]


def _tensors(event: Event) -> tuple[tuple[TensorId, ...], tuple[TensorId, ...]]:
    """Those that it is about, and of those the ones that it places or writes."""
    if isinstance(event, Invoked):
        return event.writes + event.reads + event.temporaries, event.temporaries + event.writes
    if isinstance(event, InvokeStarted):
        return event.inputs, event.inputs
    if isinstance(event, Prepared):
        return tuple(sized.tensor for sized in event.outputs + event.temporaries), ()
    if isinstance(event, SubsetReplaced | RanInside):
        return tuple(event.inside if isinstance(event, SubsetReplaced) else event.values), ()
    if isinstance(event, ValuePlaced | ValueReused):
        return tuple(filter(None, [event.value.tensor])), ()
    named = [getattr(event, name, None) for name in ("tensor", "input", "via", "root")]
    refs = getattr(event, "refs", None)
    named += refs if isinstance(refs, dict) else getattr(event, "outputs", ())
    tensors = tuple(dict.fromkeys(id for id in named if isinstance(id, TensorId)))
    return tensors, tensors if isinstance(event, Placed | Moved) else ()


_names: dict[type, str] = {}


def decision_name(kind: type) -> str:
    if kind not in _names:
        _names[kind] = re.sub(r"(?<!^)(?=[A-Z])", " ", kind.__name__).lower()
    return _names[kind]


def operators_in_the_file(trace: Trace) -> list[list[str]]:
    """By subgraph and node."""
    found = [[node.op for node in graph.nodes] for graph in trace.model.stored.subgraphs]
    if trace.settings.order is not None:
        found[0] = [op for _, op in sorted(zip(trace.settings.order, found[0], strict=True))]
    return found


def normalized(trace: Trace, kind: str, value: Any) -> Any:
    """A breakpoint's value in the one form that `hits` and the stepper both match on."""
    if kind in ("tensor", "write"):
        return list(find_tensor(trace.model, value, trace.labels))
    if kind == "node":
        subgraph, node = PLACE.described("its number or (subgraph, number)").read(kind, value)
        subgraph = trace.model.entry if isinstance(value, Integral) else subgraph
        graphs = trace.model.stored.subgraphs
        if subgraph not in range(len(graphs)) or node not in range(len(graphs[subgraph].nodes)):
            raise UsageError(f"There is no node {value!r}. The main subgraph has {len(graphs[0].nodes)}, from 0.")
        return [subgraph, node]
    if kind == "op":
        graphs = trace.model.subgraphs + trace.model.stored.subgraphs
        return _one_of(str(value), {node.op for graph in graphs for node in graph.nodes}, "operator")
    if kind == "decision":
        return _one_of(str(value), {decision_name(type(step.event)) for step in trace.steps}, "decision")
    if kind == "bytes":
        value = re.split(r"-|–|\.\.| to ", value) if isinstance(value, str) else value
        start, end = list_of(byte_count(0), length=2).described("a byte range as (start, end)").read(kind, value)
        if start >= end:
            raise UsageError(f"Give a byte range as (start, end), with the end excluded, not {value!r}.")
        return [start, end]
    if kind == "nan":
        return FLAG.read(kind, value)
    if kind == "when" and callable(value):
        return value
    raise UsageError(f"Break on one of {', '.join(KINDS)}; `when` takes a function of a step and its state.")


def hits(trace: Trace, kind: str, value: Any) -> list[int]:
    """The steps at which a normalized breakpoint stops."""
    if kind == "when":
        return [number for number, step, state in trace.replay() if value(step, state)]
    finder, operators = FactFinder(trace), operators_in_the_file(trace)

    def stops(step: Step, known: Facts) -> bool:
        if kind == "op" and known.stored is not None:
            return bool(operators[step.subgraph][known.stored] == value)
        return _stops(trace, kind, value, step, known)

    found = [number for number, step, state in trace.replay() if stops(step, finder.facts(number, step, state))]
    return found[:1] if kind == "nan" else found


def _stops(trace: Trace, kind: str, value: Any, step: Step, known: Facts) -> bool:
    match kind:
        case "node":
            return [step.subgraph, known.stored] == value
        case "op":
            return known.node is not None and trace.model.subgraphs[step.subgraph].nodes[known.node].op == value
        case "tensor":
            return tuple(value) in (*known.tensors, *known.overwrites)
        case "write":
            return tuple(value) in (*known.written, *known.overwrites)
        case "decision":
            return known.decision == value
        case "bytes":
            return any(start < value[1] and value[0] < end for start, end in known.spans)
    return known.has_nan


def _one_of(wanted: str, present: set[str], what: str) -> str:
    def plain(name: str) -> str:
        return re.sub(r"[ _]", "", name).lower()

    for name in present:
        if plain(name) == plain(wanted):
            return name
    raise UsageError(f"This trace has no {what} {wanted!r}. It has {', '.join(sorted(present))}.")

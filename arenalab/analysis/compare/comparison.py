"""Two plans or runs side by side: what they cost, what moved, and where their values part."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arenalab.analysis.compare.arithmetic import first_unmodelled_step, why_incomparable
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.sanitizer.check import find_faults
from arenalab.common.errors import UsageError
from arenalab.common.wording import count, listing, size
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.delegate_events import RanInside
from arenalab.trace.events import Invoked, InvokeFinished, InvokeStarted
from arenalab.trace.trace import Trace
from arenalab.trace.values import Value

MOVES_SHOWN = 12  # in a comparison's text


def compare(a: Plan | Trace, b: Plan | Trace) -> "Comparison":
    """From `a` to `b`. Tensors are paired by name, so the two may differ in runtime, node order or even model."""
    for side in (a, b):
        if not isinstance(side, Plan | Trace):
            raise UsageError(f"Compare what arenalab.plan() or arenalab.record() returns, not {type(side).__name__}.")
    return Comparison(a if isinstance(a, Plan) else plan_of(a), b if isinstance(b, Plan) else plan_of(b))


class Figure(NamedTuple):
    name: str
    before: int
    after: int


class Move(NamedTuple):
    """A tensor whose offset or size differs. None: it has no offset on that side, or does not exist there."""

    label: str
    offset_before: int | None
    offset_after: int | None
    bytes_before: int | None
    bytes_after: int | None
    tensor_before: TensorId | None
    tensor_after: TensorId | None


class Difference(NamedTuple):
    text: str
    tensor: TensorId  # these two are the second trace's
    node: int | None  # None for an input or for an output as the caller finds it
    step_before: int
    step_after: int


class _Seen(NamedTuple):
    tensor: TensorId
    node: int | None
    step: int
    value: Value
    stored: int | None = None  # its node's number in the file, if a delegate ran it


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    before: Plan
    after: Plan

    @property
    def sizes(self) -> list[Figure]:
        """The total, and then its parts: the planned arena (Micro: the head), what is never reused, and the rest."""
        a, b = self.before, self.after
        return [
            Figure("total", a.needed_bytes, b.needed_bytes),
            Figure("arena", a.arena_bytes, b.arena_bytes),
            Figure("persistent", a.persistent_bytes, b.persistent_bytes),
            Figure("other", *(plan.needed_bytes - plan.arena_bytes - plan.persistent_bytes for plan in (a, b))),
            Figure("floor", a.floor_bytes, b.floor_bytes),
        ]

    @cached_property
    def moves(self) -> list[Move]:
        old, new = _by_name(self.before), _by_name(self.after)
        moves = []
        for key in old | new:
            a, b = old.get(key), new.get(key)
            (offset_a, bytes_a), (offset_b, bytes_b) = _place(self.before, a), _place(self.after, b)
            if (offset_a, bytes_a) != (offset_b, bytes_b) and (offset_a, offset_b) != (None, None):
                label = self.after.trace.labels[b] if b else self.before.trace.labels[old[key]]
                moves.append(Move(label, offset_a, offset_b, bytes_a, bytes_b, a, b))
        return moves

    @property
    def sized_at_run_time(self) -> list[str]:
        """The second plan's dynamic tensors, which no figure here includes."""
        tensors = self.after.state.tensors.items()
        return [self.after.trace.labels[id] for id, t in tensors if t.kind is Kind.DYNAMIC and t.type != "resource"]

    @cached_property
    def first_difference(self) -> Difference | None:
        """The first value that differs in any byte, if both sides have values."""
        for _, a, b in self._pairs:
            if a.value.digest != b.value.digest:
                trace = self.after.trace
                name = trace.labels[b.tensor]
                how_far = _how_far(a.value, b.value, _is_quantized(trace, b.tensor))
                text = f"The first value to differ is {name}, {_source(trace, b)}{how_far}."
                return Difference(text, b.tensor, b.node, a.step, b.step)
        return None

    @property
    def outputs_hold(self) -> bool | None:
        """Whether the caller gets the same bytes from both. None unless both ran to the end on comparable kernels."""
        traces, are_equal = (self.before.trace, self.after.trace), self._outputs_are_equal
        is_spoiled = are_equal is False and any(map(find_faults, traces))  # by more than any rounding
        return are_equal if is_spoiled or not why_incomparable(*traces) else None

    @property
    def _outputs_are_equal(self) -> bool | None:
        same = [a.value.digest == b.value.digest for role, a, b in self._pairs if role == "output"]
        return all(same) if same else None

    @property
    def _parts_where_modelled(self) -> bool:
        """Whether the first difference comes before any node whose rounding is not modelled has run."""
        difference = self.first_difference
        return difference is not None and all(
            first_unmodelled_step(plan.trace) > step
            for plan, step in ((self.before, difference.step_before), (self.after, difference.step_after))
        )

    @cached_property
    def _pairs(self) -> list[tuple[str, _Seen, _Seen]]:
        old = _values(self.before.trace)
        return [(key[0], old[key], seen) for key, seen in _values(self.after.trace).items() if key in old]

    @property
    def verdict(self) -> list[str]:
        """What the values say about the plans."""
        sides = {"first": self.before.trace, "second": self.after.trace}
        lines = [f"The {name} fails. {t.stopped.reason}" for name, t in sides.items() if t.stopped and t.stopped.failed]
        faults = [f"In the {name}: {found[0]}" for name, trace in sides.items() if (found := find_faults(trace))]
        if self.outputs_hold is not None:
            lines.append("The outputs hold." if self.outputs_hold else "The outputs differ.")
        elif self._outputs_are_equal is not None:
            lines.append(why_incomparable(*sides.values()))
            lines.append(f"As computed here they {'are equal' if self._outputs_are_equal else 'differ'}.")
        if self.first_difference:
            lines.append(self.first_difference.text)
            if self.outputs_hold is None and self._parts_where_modelled:
                lines.append("The rounding is modelled up to there, so the real runs first differ there too.")
        if self._pairs and not faults:
            cause = "the inputs, the graph or the kernels" if self.first_difference else "the kernels or a delegate"
            lines.append(f"Neither plan has a bad read, so any difference comes from {cause}, not from the planner.")
        return lines + faults

    def __repr__(self) -> str:
        lines = [f"{name:<10} {size(a):>14} → {size(b):>14} {b - a:>+14,}" for name, a, b in self.sizes if a or b]
        lines.append(f"{count(len(self.moves), 'tensor')} moved or changed size{':' if self.moves else '.'}")
        shown = self.moves[:MOVES_SHOWN]
        width = max((len(move.label) for move in shown), default=0)
        for move in shown:
            old, new = _spot(move.offset_before, move.bytes_before), _spot(move.offset_after, move.bytes_after)
            lines.append(f"  {move.label:<{width}}  {old} → {new}")
        if len(self.moves) > len(shown):
            lines.append(f"  and {len(self.moves) - len(shown):,} more, in .moves")
        if self.sized_at_run_time:
            lines.append(f"Sized only at run time, outside the arena: {listing(self.sized_at_run_time)}.")
        return "\n".join(lines + self.verdict)


def gap_between(a: np.ndarray, b: np.ndarray) -> float:
    """The largest difference between two numeric arrays of one shape. NaN is infinitely far from a number."""
    wide = np.result_type(a, b, np.float64)
    with np.errstate(all="ignore"):
        differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
        gaps = np.abs(a[differs].astype(wide) - b[differs].astype(wide))
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def _source(trace: Trace, seen: _Seen) -> str:
    if seen.node is None:
        return "as the caller has it"
    if seen.stored is None:
        return f"from {trace.node_label(seen.tensor.subgraph, seen.node)}"
    return f"from the file's {trace.stored_label(seen.tensor.subgraph, seen.stored)}"


def _is_quantized(trace: Trace, id: TensorId) -> bool:
    return trace.model.subgraphs[id.subgraph].tensors[id.index].quantization is not None


def _how_far(a: Value, b: Value, is_quantized: bool) -> str:
    if a.array is None or b.array is None or object in (a.array.dtype, b.array.dtype):
        return ""
    if a.array.shape != b.array.shape:
        return f": its shape is {list(a.array.shape)}, then {list(b.array.shape)}"
    gap = gap_between(a.array, b.array)
    if is_quantized and a.array.dtype.kind in "iu":
        share = f"{np.count_nonzero(a.array != b.array):,} of {count(a.array.size, 'element')}"
        return f", by up to {count(int(gap), 'step')}, in {share}"
    return f", by up to {gap:.4g}"


def _by_name(plan: Plan) -> dict[tuple[object, ...], TensorId]:
    """A temporary goes by its owner's outputs, since the owner's number changes with the order of the nodes."""
    found: dict[tuple[object, ...], TensorId] = {}
    labels = plan.trace.labels
    for id, tensor in sorted(plan.state.tensors.items()):
        if tensor.owner is None:
            found[id.subgraph, labels[id]] = id
        else:
            outputs = plan.trace.model.subgraphs[id.subgraph].nodes[tensor.owner].outputs
            found[id.subgraph, tensor.name, tuple(labels[TensorId(id.subgraph, index)] for index in outputs)] = id
    return found


def _place(plan: Plan, id: TensorId | None) -> tuple[int | None, int | None]:
    return (None, None) if id is None else (plan.state.offset(id), plan.state.tensors[id].bytes)


def _spot(offset: int | None, bytes: int | None) -> str:
    if bytes is None:
        return "absent"
    return f"{size(bytes)} {'not placed' if offset is None else f'at {offset:,}'}"


def _values(trace: Trace) -> dict[tuple[str, int, str, int], _Seen]:
    """Every value in the order of the run, by role, subgraph, name and how many such came before."""
    seen: list[tuple[str, _Seen]] = []
    made: dict[TensorId, tuple[int, int]] = {}  # a partition's outputs are recorded only at its end
    for number, step in enumerate(trace.steps):
        event = step.event
        if isinstance(event, RanInside):
            outputs = trace.model.stored.subgraphs[step.subgraph].nodes[event.stored].outputs
            made |= {TensorId(step.subgraph, index): (number, event.stored) for index in outputs}
        if isinstance(event, Invoked | RanInside):
            for id, value in event.values.items():
                when, stored = made.pop(id, (number, None))
                seen.append(("result", _Seen(id, event.node, when, value, stored)))
        elif isinstance(event, InvokeStarted | InvokeFinished) and step.depth == 0:
            role = "input" if isinstance(event, InvokeStarted) else "output"
            seen += [(role, _Seen(id, None, number, value)) for id, value in event.values.items()]
    found = {}
    times: Counter[tuple[str, int, str]] = Counter()
    for role, each in sorted(seen, key=lambda pair: pair[1].step):
        key = (role, each.tensor.subgraph, trace.labels[each.tensor])
        found[(*key, times[key])] = each
        times[key] += 1
    return found

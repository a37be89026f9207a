"""What `optimize` gives back, as figures and in words."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from arenalab.analysis.plans.card import BAD, GOOD, card
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.picture import thumbnail
from arenalab.analysis.plans.verdict import Verdict, judge
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.flatbuffer.patching import Patched
from arenalab.graph.loading import NamedBytes
from arenalab.graph.model import TensorId
from arenalab.micro.planning.overlap import has_overlaps
from arenalab.micro.targets.reference import PYTHON
from arenalab.optimizer.head_problem import HeadProblem
from arenalab.optimizer.strips.report import Choice, Strips

FORMAT_VERSION = 1  # of `to_dict`
METHODS = {
    "rewrite": "other operators for the layers that this target gets wrong",
    "packing": "better offsets",
    "sharing": "reshapes and element-wise operators in place",
    "order": "another order of nodes",
    "overlap": "outputs written over the input that a kernel has finished with",
    "strips": "large maps computed a strip at a time",
}


class Bottleneck(NamedTuple):
    """Where the most bytes are alive, in the new file's numbering. `node` is None if that is at no node."""

    subgraph: int
    node: int | None
    bytes: int
    text: str


def bottleneck_of(problem: HeadProblem) -> Bottleneck:
    trace, step, bytes = problem.plan.trace, problem.fullest_step, max(problem.live().values(), default=0)
    if not bytes:
        return Bottleneck(0, None, 0, "")
    if step < 0:
        return Bottleneck(0, None, bytes, f"To go lower, remove the {size(bytes)} of tensors that Micro never reaches.")
    subgraph, node = problem.plan.layout.columns[step]
    nodes = trace.model.subgraphs[subgraph].nodes
    where = "the inputs" if node is None else f"node {node} ({printable(nodes[node].op)})"
    where += f" of subgraph {subgraph}" if subgraph else ""
    alive = sorted((b for b in problem.buffers if b.first <= step <= b.last), key=lambda buffer: -buffer.size)
    held = listing(f"{trace.labels[problem.holder(buffer, step)]} ({size(buffer.size)})" for buffer in alive)
    return Bottleneck(subgraph, node, bytes, f"To go lower, change {where}, where {size(bytes)} are alive: {held}.")


@dataclass(frozen=True, repr=False, eq=False)
class Optimized:
    before: MicroPlan
    after: MicroPlan
    patched: Patched
    savings: dict[str, int]  # bytes of head, by method. They add up to `saved_bytes`
    lower_bound: int  # of the head, for this order and this sharing
    orders: dict[int, list[int]]  # for each subgraph that was reordered: the old number of each of its nodes
    bottleneck: Bottleneck
    interrupted: bool
    notes: tuple[str, ...]
    time_note: str  # says that time ran out, if it did
    kept_inputs: tuple[int, ...]  # those that survived an Invoke, and still do
    reusable_bytes: int  # of the head, which those cost
    path: Path | None = None  # where `content` was written
    rewrites: tuple[str, ...] = ()  # a sentence for each layer that was rewritten to avoid a fault of the target's
    budget: int | None = None
    strips: Strips | None = None  # if any nodes run in them. `orders` is then the order before they were cut
    trade: tuple[Choice, ...] = ()  # what else the search for strips found, by rising work
    work_unit: str = "multiplications"  # of the trade
    plain: "Optimized | None" = None  # with strips: what a plan alone does

    @cached_property
    def content(self) -> bytes:
        """The new `.tflite` bytes, put together only when they are asked for."""
        content = NamedBytes(self.patched)
        content.name = self.before.trace.model.name
        return content

    @property
    def timed_out(self) -> bool:
        return bool(self.time_note)

    @property
    def saved_bytes(self) -> int:
        return self.before.head_bytes - self.after.head_bytes

    @property
    def gap_bytes(self) -> int:
        """The most that other offsets could still save."""
        return self.after.head_bytes - self.lower_bound

    @property
    def proven(self) -> bool:
        return self.gap_bytes == 0

    @property
    def overlaps(self) -> list[int]:
        """The nodes of the new main subgraph whose output overlaps an input, other than in place."""
        return self.after.overlapping_nodes

    @property
    def added_flash_bytes(self) -> int:
        return sum(map(len, self.patched.pieces())) - len(self.before.trace.model.content or b"")

    @property
    def new_operators(self) -> tuple[str, ...]:
        """Those that the firmware's resolver must now have too."""
        old, new = (plan.trace.model.subgraphs for plan in (self.before, self.after))
        return tuple(sorted({node.op for node in new[0].nodes} - {node.op for graph in old for node in graph.nodes}))

    @cached_property
    def verdict(self) -> Verdict:
        """On the new model, for the `budget`."""
        name = printable(self.before.trace.model.name)
        return judge(f"The optimized {name}", self.after.title, self.after, self.budget, self.after.trace.settings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "target": self.after.target.name,
            "sdk": self.after.target.sdk.name,
            "before": _figures(self.before),
            "after": _figures(self.after),
            "saved_bytes": self.saved_bytes,
            "savings": dict(self.savings),
            "lower_bound": self.lower_bound,
            "gap_bytes": self.gap_bytes,
            "proven": self.proven,
            "orders": [{"subgraph": number, "nodes": order} for number, order in sorted(self.orders.items())],
            "bottleneck": self.bottleneck._asdict(),
            "added_flash_bytes": self.added_flash_bytes,
            "overlaps": self.overlaps,
            "strips": self.strips and self.strips.to_dict() | {"new_operators": list(self.new_operators)},
            "trade": [choice._asdict() for choice in self.trade],
            "verdict": self.verdict.to_dict(),
            "interrupted": self.interrupted,
            "timed_out": self.timed_out,
            "kept_inputs": list(self.kept_inputs),
            "reusable_bytes": self.reusable_bytes,
            "rewrites": list(self.rewrites),
            "new_operators": list(self.new_operators),
            "notes": list(self.notes),
            "path": self.path and str(self.path),
        }

    def _repr_html_(self) -> str:
        if not self.saved_bytes:
            return card(repr(self), [thumbnail(self.after.trace, self.after.layout)])
        sides = {"Before": self.before, "After": self.after}
        top = max(plan.head_bytes for plan in sides.values())
        pictures = [thumbnail(plan.trace, plan.layout, title, width=480, top=top) for title, plan in sides.items()]
        return card(repr(self), pictures, BAD if self.budget and not self.verdict else GOOD)

    def __repr__(self) -> str:
        lines = [
            self.time_note,
            repr(self.verdict) if self.budget else "",
            *self._head(),
            self._arena(),
            *self.rewrites,
        ]
        lines += [self._overlaps()] if has_overlaps(self.after.trace.model) else ()
        lines += self.strips.lines(self.added_flash_bytes) if self.strips else ()
        lines += [f"The firmware's resolver needs {listing(self.new_operators, 9)} too."] * bool(self.new_operators)
        lines += [self._proof(), self.bottleneck.text, self._inputs(), *self.notes]
        if self.path:
            same = ", with the model unchanged" if self.after is self.before else ""
            lines.append(f"Wrote {printable(str(self.path))}{same}.")
        return "\n".join(filter(None, lines))

    def _head(self) -> list[str]:
        name, head = printable(self.before.trace.model.name), self.before.head_bytes
        is_unfinished = self.timed_out or self.interrupted
        if not any(self.savings.values()) and not self.rewrites:
            nothing = (
                "no saving was found so far" if is_unfinished else f"nothing {'can be' if self.proven else 'was'} saved"
            )
            return [f"{name}: {nothing}. The head stays at {size(head)}."]
        at_least = f", so at least {size(self.saved_bytes)} can be saved" * (is_unfinished and self.saved_bytes > 0)
        width = max(len(size(saved)) for saved in self.savings.values())
        parts = [f"  {method:8} {size(saved):>{width}}  {METHODS[method]}" for method, saved in self.savings.items()]
        return [f"{name}: the head goes from {_change(head, self.after.head_bytes)}{at_least}.", *parts]

    def _overlaps(self) -> str:
        target = self.after.target
        return (
            f"At {count(len(self.overlaps), 'node')} the output overlaps an input, so the file is right only for the "
            f"kernels of {printable(target.name)} with the {target.sdk.name} SDK. Optimize it again for any other."
        )

    def _inputs(self) -> str:
        if not self.reusable_bytes:
            return ""
        names = listing(self.before.trace.labels[TensorId(0, index)] for index in self.kept_inputs)
        return (
            f"Invoke left bytes of {names} intact, and still does. If the firmware writes every input before each "
            f"one, reuse_inputs=True (--reuse-inputs) takes at least {size(self.reusable_bytes)} more from the head."
        )

    def _arena(self) -> str:
        before, after = self.before.smallest_arena_bytes, self.after.smallest_arena_bytes
        change = f"stays at {size(after)}" if before == after else f"goes from {_change(before, after)}"
        why = " It is set by what Micro needs while it allocates, not by the head." if self.after.setup_decides else ""
        target = self.after.target
        if target is PYTHON:
            return f"The smallest arena {change}.{why}"
        return printable(f"The smallest arena on {target.title} {change}.{why} That is for {target.provenance}.")

    def _proof(self) -> str:
        if self.proven:
            return f"The head is proven best for this order{', with the inputs kept' * bool(self.kept_inputs)}."
        return f"No head for this order is below {size(self.lower_bound)}: a gap of {size(self.gap_bytes)} remains."


def _figures(plan: MicroPlan) -> dict[str, int]:
    return {name: getattr(plan, name) for name in ("head_bytes", "tail_bytes", "smallest_arena_bytes")}


def _change(before: int, after: int) -> str:
    return f"{size(before)} to {size(after)} ({(after - before) / before:+.1%})"

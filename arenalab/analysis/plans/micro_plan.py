"""Micro's plan: how large the arena must be, and what is in it."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

from arenalab.analysis.estimates.code import code_bytes
from arenalab.analysis.plans import by_target, carried_state, report, uncounted
from arenalab.analysis.plans.by_target import ByTarget
from arenalab.analysis.plans.plan import Plan
from arenalab.common.obstacle import Obstacle, Weight, weighing
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.model import Kind
from arenalab.micro.offline import LEFT_TO_THE_SANITIZER
from arenalab.micro.operators.resource_variables import slots_needed
from arenalab.micro.planning.overlap import overlapping_nodes
from arenalab.micro.sizing import variable_table
from arenalab.micro.targets.catalog import SDKS, target_of
from arenalab.micro.targets.reference import PYTHON
from arenalab.micro.targets.target import Target
from arenalab.trace.micro_events import (
    ArenaCreated,
    OfflinePlanRead,
    RequestFailed,
    TailAllocated,
    Use,
    Warned,
)

SCRATCH_SHOWN = 3


class TailItem(NamedTuple):
    what: str
    requests: int
    bytes: int


class MicroPlan(Plan):
    """`arena_bytes` is the head, which is what a planner decides. The figure for firmware is `smallest_arena_bytes`."""

    @property
    def needed_bytes(self) -> int:
        return self.smallest_arena_bytes + self.variable_arena_bytes

    @property
    def given_bytes(self) -> int | None:
        given = self.trace.settings.arena_size and self.trace.settings.arena_size + self.variable_arena_bytes
        return min(filter(None, [given, self.target.chips_limit(self.needed_bytes)]), default=None)

    @property
    def description(self) -> str:
        own = f", and one of {size(self.variable_arena_bytes)} for its table of variables"
        return f"an arena of {size(self.smallest_arena_bytes)}{own if self.variable_arena_bytes else ''}"

    @property
    def head_bytes(self) -> int:
        return self.arena_bytes

    @property
    def tail_bytes(self) -> int:
        return sum(item.bytes for item in self.tail)

    @property
    def persistent_bytes(self) -> int:
        return self.tail_bytes

    @property
    def smallest_arena_bytes(self) -> int:
        """For an arena that starts on a multiple of 16."""
        return self.created.smallest

    @property
    def decided_by(self) -> str:
        """The request that leaves no byte to spare in the smallest arena."""
        return self.created.decided_by

    @property
    def setup_decides(self) -> bool:
        """Whether the size is set by memory that is needed only while allocating, and not by head and tail."""
        return self.created.setup_decides

    @property
    def setup_bytes(self) -> int:
        """What the smallest arena has beyond head and tail: room while allocating, or a few bytes of padding less."""
        return self.smallest_arena_bytes - self.head_bytes - self.tail_bytes

    @cached_property
    def tail(self) -> tuple[TailItem, ...]:
        """By kind of request, largest first. The padding is that in `arena_size`, or else in any multiple of 16."""
        requests = [event for _, event in self.trace.events(TailAllocated)]
        counts = Counter(request.what for request in requests)
        sizes: Counter[str] = Counter()
        for request in requests:
            sizes[request.what] += request.bytes
        items = [TailItem(str(what), counts[what], bytes) for what, bytes in sizes.most_common() if bytes]
        return (*items, TailItem("padding", 0, sum(request.padding for request in requests)))

    @property
    def resource_variables(self) -> int:
        """How many slots their table needs."""
        return slots_needed(self.trace.model)

    @property
    def table_slots(self) -> int:
        """How many it is planned with."""
        given = self.trace.settings.resource_variables
        return self.resource_variables if given is None else given

    @property
    def variable_arena_bytes(self) -> int:
        return variable_table.own_arena(self.trace.settings, self.target.records, self.table_slots)

    @property
    def holds_for(self) -> str:
        """The build, and what else the figures assume."""
        return "\n".join([*self._build(), *self._assumptions()])

    @property
    def offline(self) -> OfflinePlanRead | None:
        """How many offsets the model's offline plan fixes, if it has one."""
        return next((event for _, event in self.trace.events(OfflinePlanRead)), None)

    @cached_property
    def overlapping_nodes(self) -> list[int]:
        """Those of the main subgraph whose output shares bytes with an input, other than in place."""
        offsets = {block.tensor.index: block.offset for block in self.layout.blocks if not block.tensor.subgraph}
        return overlapping_nodes(self.trace.model.main, offsets)

    @cached_property
    def runtimes_obstacles(self) -> list[Obstacle]:
        """An arena that is too small is none: that is a matter of size."""
        warned = (event.obstacle for _, event in self.trace.events(Warned))
        found = [obstacle for obstacle in warned if obstacle.topic not in LEFT_TO_THE_SANITIZER]
        stopped, is_explained = self.trace.stopped, weighing(found, Weight.STOPS)
        if stopped and stopped.failed and not is_explained and not any(self.trace.events(RequestFailed)):
            found.append(Obstacle(stopped.reason))
        return [*found, *self.target.beyond_its_memory(self.needed_bytes), *uncounted.of_micro(self.trace)]

    @cached_property
    def target(self) -> Target:
        return target_of(self.trace.settings)

    @property
    def code_bytes(self) -> int | None:
        """An estimate, for the targets that have one."""
        return code_bytes(self.target, [self.trace.model])

    @cached_property
    def by_target(self) -> ByTarget:
        """What the same model and options need on each board. It allocates for each, so it is made only on request."""
        settings = self.trace.settings.but(order=None)  # the model is in order
        return by_target.by_target(self.trace.model, settings, self.obstacles)

    @property
    def title(self) -> str:
        return super().title if self.target is PYTHON else self.target.title

    def notes(self) -> list[str]:
        budget = self.trace.settings.budget
        if self.target is PYTHON:
            return by_target.against_budget(self.by_target, budget) if budget and self.awaits_a_target else []
        return self._build() + self._other_sdks()

    def elsewhere(self) -> str:
        return by_target.HOW_TO_ASK if self.awaits_a_target else ""

    @property
    def awaits_a_target(self) -> bool:
        """Not if it runs nowhere, or under a what-if that no board can follow."""
        settings = self.trace.settings
        what_ifs = settings.planner, settings.lifetimes, settings.offsets, settings.alignment, settings.scratch
        return self.target is PYTHON and self.runs and not (any(what_ifs) or settings.keep)

    @property
    def is_derived(self) -> bool:
        """Whether the figures come from sizes of structures that no real run has confirmed."""
        return not self.target.evidence

    def figures(self) -> dict[str, Any]:
        """`first_node` and `last_node` are planner steps: with no control flow, node i is step i + 1."""
        tensors = self.state.tensors
        rows = [self.row(id) for id in sorted(tensors) if tensors[id].offset is not None]
        in_head = [row for row in rows if row["kind"] == Kind.ARENA.value]
        return {
            "smallest_arena_bytes": self.smallest_arena_bytes,
            "head_bytes": self.head_bytes,
            "tail_bytes": self.tail_bytes,
            "setup_bytes": self.setup_bytes,
            "decided_by": self.decided_by,
            "pointer_bits": self.target.pointer_bits,
            "target": self.target.name,
            "kernels": self.target.kernels,
            "provenance": self.target.provenance,
            "is_derived": self.is_derived,
            "resource_variables": self.resource_variables,
            "table_slots": self.table_slots,
            "variable_arena_bytes": self.variable_arena_bytes,
            "tail": [item._asdict() for item in self.tail],
            "tensors": [row for row in in_head if row["temporary_of"] is None],
            "scratch": [row for row in in_head if row["temporary_of"] is not None],
        }

    def sections(self) -> list[str]:
        return [
            "\n".join([self._parts(), *self._assumptions()]),
            *report.peak_and_floor(self.trace, self.state),
            self._scratch_section(),
            self._tail_section(),
            self._state_section(),
            report.versions(self.trace.model),
            *(f"Warning: {warning}" for warning in self.verdict.untold(self.obstacles)),
        ]

    def _parts(self) -> str:
        if self.trace.has_failed:
            return (
                f"When allocation stopped, the head had {size(self.head_bytes)} and the tail {size(self.tail_bytes)}."
            )
        parts = f"The head takes {size(self.head_bytes)} and the tail {size(self.tail_bytes)}"
        if self.setup_bytes > 0 and self.setup_decides:
            more = f"Another {size(self.setup_bytes)} are needed only for a moment"
            return f"{parts}. {more}, for the {self.decided_by}."
        if self.setup_bytes:
            change = f"{size(abs(self.setup_bytes))} {'more' if self.setup_bytes > 0 else 'less'}"
            return f"{parts}. In the smallest arena the tail has {change} of padding, which depends on the size."
        return f"{parts}."

    def _build(self) -> list[str]:
        target = self.target
        text = printable(f"That is on {target.title}, using {target.kernels} kernels: {target.provenance}.")
        return [] if target is PYTHON else [text]

    def _other_sdks(self) -> list[str]:
        """Unless the user has chosen one, by name or with a board."""
        if self.trace.settings.sdk or self.target.sdk.difference:
            return []
        others = [sdk for sdk in SDKS.values() if sdk.difference and self.target.name in sdk.builds]
        differences = "; ".join(f"{sdk.name} {sdk.difference}" for sdk in others)
        return [f"If your Micro comes from another SDK, name it with sdk= (--sdk): {differences}."] if others else []

    def _assumptions(self) -> list[str]:
        extra = (self.trace.settings.scratch or {}).items()
        scratch = [f"{size(bytes)} of vendor scratch at node {node}" for node, bytes in extra]
        if self.target is not PYTHON:  # the verdict has named it
            return [f"The buffer must be aligned to 16.{f' It includes {listing(scratch)}.' if scratch else ''}"]
        kernels = f"its reference kernels plus {listing(scratch)}" if scratch else "its reference kernels"
        return [f"That is on 64-bit TFLite Micro with {kernels}, in a buffer aligned to 16."]

    def _scratch_section(self) -> str:
        """The largest that a vendor's kernels ask for."""
        tensors, purposes = self.state.tensors, self.trace.purposes
        largest = [id for id in sorted(purposes, key=lambda id: -tensors[id].bytes) if tensors[id].bytes]
        rows = [
            (f"{tensors[id].bytes:,}", self.trace.node_label(id.subgraph, tensors[id].owner or 0), purposes[id])
            for id in largest[:SCRATCH_SHOWN]
        ]
        heading = (
            "The kernels' scratch" if len(rows) == len(largest) else f"The largest of {len(largest)} scratch buffers"
        )
        return f"{heading}:\n" + report.table([("bytes", "of", "for"), *rows], numeric=1) if rows else ""

    def _tail_section(self) -> str:
        rows = [(f"{item.bytes:,}", f"{item.requests or ''}", item.what) for item in self.tail if item.bytes]
        return "The tail holds:\n" + report.table([("bytes", "requests", "what"), *rows], numeric=2)

    def _state_section(self) -> str:
        lines = []
        if slots := self.resource_variables:
            held = sum(item.bytes for item in self.tail if item.what == Use.RESOURCE)
            table = f"Its resource variables need a table of {count(slots, 'slot')}"
            lines.append(f"{table}, and their values take {size(held)} of the tail.")
        if own := self.variable_arena_bytes:
            lines.append(f"The table is planned with {count(self.table_slots, 'slot')}, in {size(own)} of its own.")
        elif self.table_slots != slots:
            lines.append(f"The table is planned with {count(self.table_slots, 'slot')}, in the tail.")
        if advice := carried_state.advice(self.trace):
            lines.append(advice)
        if self.offline:
            fixes = f"Its offline plan fixes {count(self.offline.fixed, 'offset')}"
            lines.append(f"{fixes} and leaves {count(self.offline.online, 'buffer')} to the planner.")
        return "\n".join(lines)

    @cached_property
    def created(self) -> ArenaCreated:
        return next(event for _, event in self.trace.events(ArenaCreated))

"""Micro's plan: how large the arena must be, and what is in it."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

from arenalab.analysis.plan import FORMAT_VERSION, Plan
from arenalab.analysis.sanitizer import find_faults
from arenalab.graph.model import Kind
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.resource_variables import slots_needed
from arenalab.packing.problem import round_up
from arenalab.trace.micro_events import ArenaCreated, OfflinePlanRead, Overlapping, TailAllocated, Warned


class TailItem(NamedTuple):
    what: str
    requests: int
    bytes: int


class MicroPlan(Plan):
    """`arena_bytes` is the head, which is what a planner decides. The figure for firmware is `smallest_arena_bytes`."""

    def __repr__(self) -> str:
        from arenalab.analysis.micro_report import report  # which reads plans

        return report(self)

    @property
    def needed_bytes(self) -> int:
        return self.smallest_arena_bytes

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
        return self._arena.smallest

    @property
    def decided_by(self) -> str:
        """The request that leaves no byte to spare in the smallest arena."""
        return self._arena.decided_by

    @property
    def setup_decides(self) -> bool:
        """Whether the size is set by memory that is needed only while allocating, and not by head and tail."""
        return self.decided_by not in ("", "planned buffers", "input records", "output records")

    @cached_property
    def tail(self) -> tuple[TailItem, ...]:
        """By kind of request, largest first. The padding is that in `arena_size`, or else in any multiple of 16."""
        requests = [event for _, event in self.trace.events(TailAllocated)]
        counts = Counter(request.what for request in requests)
        sizes: Counter[str] = Counter()
        address = top = int(self.trace.settings.arena_size or round_up(self.smallest_arena_bytes, ALIGNMENT))
        for request in requests:
            sizes[request.what] += request.bytes
            address = (address - request.bytes) // request.alignment * request.alignment
        items = [TailItem(what, counts[what], bytes) for what, bytes in sizes.most_common() if bytes]
        return (*items, TailItem("padding", 0, top - address - sizes.total()))

    @property
    def resource_variables(self) -> int:
        """How many slots their table needs."""
        return slots_needed(self.trace.model)

    @property
    def offline(self) -> OfflinePlanRead | None:
        """How many offsets the model's offline plan fixes, if it has one."""
        return next((event for _, event in self.trace.events(OfflinePlanRead)), None)

    @cached_property
    def warnings(self) -> list[str]:
        """An overlap in an offline plan is left out if it is sound, and otherwise told by the harm that it does."""
        texts = []
        for _, event in self.trace.events(Warned):
            if not isinstance(event, Overlapping):
                texts.append(event.text)
            elif faults := find_faults(self.trace):
                texts.append(f"The offline plan overlaps live tensors, which Micro does not check. {faults[0].text}")
        return texts

    @property
    def is_lower_bound(self) -> bool:
        """Whether some kernel takes memory that is not known here."""
        return any(event.uncounted for _, event in self.trace.events(Warned))

    @property
    def is_derived(self) -> bool:
        """Whether the figures come from sizes of structures that no real run has confirmed."""
        return self.trace.settings.pointer_bits != 64

    def to_dict(self) -> dict[str, Any]:
        """`first_node` and `last_node` are planner steps: with no control flow, node i is step i + 1."""
        tensors = self.state.tensors
        rows = [self.row(id) for id in sorted(tensors) if tensors[id].offset is not None]
        in_head = [row for row in rows if row["kind"] == Kind.ARENA.value]
        return {
            "format_version": FORMAT_VERSION,
            "runtime": "micro",
            "smallest_arena_bytes": self.smallest_arena_bytes,
            "head_bytes": self.head_bytes,
            "tail_bytes": self.tail_bytes,
            "floor_bytes": self.floor_bytes,
            "decided_by": self.decided_by,
            "pointer_bits": self.trace.settings.pointer_bits,
            "kernels": "reference",
            "is_derived": self.is_derived,
            "is_lower_bound": self.is_lower_bound,
            "resource_variables": self.resource_variables,
            "warnings": self.warnings,
            "tail": [item._asdict() for item in self.tail],
            "tensors": [row for row in in_head if row["temporary_of"] is None],
            "scratch": [row for row in in_head if row["temporary_of"] is not None],
        }

    @cached_property
    def _arena(self) -> ArenaCreated:
        return next(event for _, event in self.trace.events(ArenaCreated))

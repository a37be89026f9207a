"""Shadow memory: which write each arena byte still holds. It follows addresses, so it needs no values."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from arenalab.graph.model import TensorId


class Place(NamedTuple):
    arena: int  # negative for a buffer of the caller's
    offset: int
    end: int
    holder: TensorId  # whose allocation it is
    decided: int  # the step that chose the offset


@dataclass(eq=False, slots=True)
class Write:
    """One value in memory. A RESHAPE in place gives the same write a second name."""

    tensor: TensorId
    step: int
    node: int | None  # None: the caller wrote it
    place: Place | None  # None: outside the arena, where nothing else can reach it
    spoiled_by: "Hazard | None" = None  # the bad read that it was computed from
    overwritten_by: "Write | None" = None  # the first write to touch any of its bytes


class Hazard(NamedTuple):
    kind: str  # "overwritten", "never written", "overlap", "state lost", "loop value lost" or "result lost"
    tensor: TensorId
    step: int
    node: int | None  # the reader, in the tensor's subgraph. None: the caller
    place: Place
    wanted: Write | None  # what the reader should have found
    writer: Write | None


class Shadow:
    """Only whole values are kept, so they never overlap and each is removed once: a write costs one search.

    The few that are nested, as a SLICE may be in its input, are listed apart.
    """

    def __init__(self) -> None:
        self._offsets: defaultdict[int, list[int]] = defaultdict(list)
        self._ends: defaultdict[int, list[int]] = defaultdict(list)
        self._writes: defaultdict[int, list[Write]] = defaultdict(list)
        self._nested: dict[Write, Place] = {}

    def store(self, write: Write, unchanged: Sequence[Place] = ()) -> list[Write]:
        """Returns the values that it destroys. It leaves the bytes in `unchanged` as they are."""
        if write.place is None:
            return []
        arena, offset, end = write.place[:3]
        if not unchanged:
            destroyed = self._clear(arena, offset, end, write)
            at = bisect_left(self._offsets[arena], offset)
            self._offsets[arena].insert(at, offset)
            self._ends[arena].insert(at, end)
            self._writes[arena].insert(at, write)
            return destroyed
        edges = [offset, *(edge for place in sorted(unchanged) for edge in (place.offset, place.end)), end]
        gaps = [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]
        destroyed = [earlier for gap in gaps for earlier in self._clear(arena, *gap, write)]
        self._nested[write] = write.place
        return destroyed

    def _clear(self, arena: int, offset: int, end: int, by: Write) -> list[Write]:
        touched = slice(bisect_right(self._ends[arena], offset), bisect_left(self._offsets[arena], end))
        nested = [w for w, at in self._nested.items() if at.arena == arena and at.offset < end and offset < at.end]
        for earlier in (destroyed := self._writes[arena][touched] + nested):
            earlier.overwritten_by = by
            self._nested.pop(earlier, None)
        del self._offsets[arena][touched], self._ends[arena][touched], self._writes[arena][touched]
        return destroyed

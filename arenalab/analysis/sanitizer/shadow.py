"""Shadow memory: which write each arena byte still holds. It follows addresses, so it needs no values."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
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
    """Only whole values are kept, so they never overlap and each is removed once: a write costs one search."""

    def __init__(self) -> None:
        self._offsets: defaultdict[int, list[int]] = defaultdict(list)
        self._ends: defaultdict[int, list[int]] = defaultdict(list)
        self._writes: defaultdict[int, list[Write]] = defaultdict(list)

    def store(self, write: Write) -> list[Write]:
        """Returns the values that it destroys."""
        if write.place is None:
            return []
        arena, offset, end = write.place[:3]
        touched = slice(bisect_right(self._ends[arena], offset), bisect_left(self._offsets[arena], end))
        for earlier in (destroyed := self._writes[arena][touched]):
            earlier.overwritten_by = write
        self._offsets[arena][touched] = [offset]
        self._ends[arena][touched] = [end]
        self._writes[arena][touched] = [write]
        return destroyed

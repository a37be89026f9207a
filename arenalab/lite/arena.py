"""One block of memory, handed out by best fit. Upstream: SimpleMemoryArena.

An arena is planned first and backed later: `allocate` only does arithmetic, and `commit` gets the bytes.
"""

from math import inf

import numpy as np

from arenalab.graph.model import TensorId
from arenalab.packing.problem import round_up
from arenalab.runtime.active import ActiveList, Allocation, named
from arenalab.runtime.memory import grown
from arenalab.trace.events import GapTried, Placed, Searching
from arenalab.trace.recorder import Record
from arenalab.trace.words import Gap, Placement


class Arena:
    def __init__(self, record: Record, alignment: int = 64, backed: bool = True) -> None:
        self.record = record
        self.alignment = alignment  # every offset is a multiple of this
        self.backed = backed  # False for a plan that is only looked at
        self.active = ActiveList(alignment)  # the allocations that a new one must avoid
        self.high_water = 0  # where the highest allocation ends
        self.committed = 0
        self.buffer: np.ndarray | None = None

    def allocate(self, tensor: TensorId, size: int, first: int, last: int) -> Allocation:
        """Find `size` bytes that are free from node `first` to node `last`."""
        in_the_way = self.in_the_way(first, last)
        rivals = named(in_the_way)  # for the trace
        if in_the_way:
            self.record(Searching(tensor, size, *rivals))
        offset, how = self.best_fit(tensor, size, in_the_way)
        allocation = self.claim(Allocation(offset, offset + size, first, last, tensor))
        self.record(Placed(tensor, size, offset, how, self.high_water, *rivals))
        return allocation

    def in_the_way(self, first: int, last: int) -> list[Allocation]:
        """Those whose lives meet this one, by rising offset. Two lives meet if each begins before the other is over."""
        return sorted([other for other in self.active.near(first, last) if other.first <= last and first <= other.last])

    def best_fit(self, tensor: TensorId, size: int, in_the_way: list[Allocation]) -> tuple[int, Placement]:
        """The tightest gap that holds `size` bytes, or else the top.

        LiteRT has a quirk here, and so must this: it measures a gap from the aligned offset, but remembers it from the
        unaligned cursor. A later gap that is no tighter can therefore win.
        """
        best_offset, best_gap = None, inf
        cursor = 0  # everything below is taken or already tried
        for other in in_the_way:
            offset = round_up(cursor, self.alignment)
            room = other.offset - offset
            if 0 < room < size:
                self.record(GapTried(tensor, size, offset, room, other.tensor, Gap.TOO_SMALL))
            elif room >= best_gap:
                self.record(GapTried(tensor, size, offset, room, other.tensor, Gap.NO_BETTER))
            elif size <= room < best_gap:
                self.record(GapTried(tensor, size, offset, room, other.tensor, Gap.BEST_SO_FAR))
                best_offset, best_gap = offset, other.offset - cursor  # the quirk: not `room`
            cursor = max(cursor, other.end)
        if best_offset is None:
            return round_up(cursor, self.alignment), Placement.TOP
        return best_offset, Placement.GAP

    def append(self, tensor: TensorId, size: int, first: int, last: int) -> Allocation:
        """Best fit when nothing ever dies, as in the persistent arena: there are no gaps, only the top."""
        offset = round_up(self.high_water, self.alignment)
        allocation = self.claim(Allocation(offset, offset + size, first, last, tensor))
        self.record(Placed(tensor, size, offset, Placement.PERSISTENT, self.high_water))
        return allocation

    def claim(self, allocation: Allocation) -> Allocation:
        self.active.add(allocation)
        self.high_water = max(self.high_water, allocation.end)
        return allocation

    def clear_plan(self) -> None:
        """Forget every allocation, but keep the buffer."""
        self.active.replace([])
        self.high_water = 0

    def commit(self) -> bool:
        """Grow the buffer to the high-water mark, keeping its contents. Returns whether it moved."""
        if self.high_water <= self.committed:
            return False
        if self.backed:
            self.buffer = grown(self.buffer, self.high_water)
        self.committed = self.high_water
        return True

    def release_buffer(self) -> None:
        self.buffer, self.committed = None, 0

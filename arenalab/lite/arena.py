"""One block of memory, handed out by best fit. Upstream: SimpleMemoryArena.

An arena is planned first and backed later: `allocate` only does arithmetic, and `commit` gets the bytes.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from arenalab import limits
from arenalab.graph.model import TensorId
from arenalab.lite.active import ActiveList, Allocation, rivals_of
from arenalab.packing.problem import round_up
from arenalab.trace.events import GapTried, Placed, Searching
from arenalab.trace.recorder import Record

ALIGNMENT = 64


class Arena:
    def __init__(self, record: Record, alignment: int = ALIGNMENT, backed: bool = True) -> None:
        self.record = record
        self.alignment = alignment
        self.backed = backed  # False for a plan that is only looked at
        self.active = ActiveList()
        self.high_water = 0  # the highest byte that the plan uses
        self.committed = 0
        self.buffer: np.ndarray | None = None

    def allocate(self, tensor: TensorId, size: int, first: int, last: int) -> Allocation:
        """Find `size` bytes that are free from node `first` to node `last`."""
        in_the_way = self.active.alive_during(first, last)
        rivals = rivals_of(in_the_way)
        if in_the_way:
            self.record(Searching(tensor, size, *rivals))
        offset, how = self.best_fit(tensor, size, self.active.merged(in_the_way, self.alignment))
        allocation = self.claim(Allocation(offset, size, first, last, tensor))
        self.record(Placed(tensor, size, offset, how, self.high_water, *rivals))
        return allocation

    def best_fit(self, tensor: TensorId, size: int, in_the_way: list[Allocation]) -> tuple[int, str]:
        """The tightest gap that holds `size` bytes, or else the top."""
        best_offset, best_gap = None, inf
        cursor = 0  # everything below is taken or already tried
        for other in in_the_way:
            offset = round_up(cursor, self.alignment)
            room = other.offset - offset
            if size <= room < best_gap:
                best_offset, best_gap = offset, other.offset - cursor
                self.record(GapTried(tensor, size, offset, room, other.tensor, "best so far"))
            elif size <= room:
                self.record(GapTried(tensor, size, offset, room, other.tensor, "no better"))
            elif room > 0:
                self.record(GapTried(tensor, size, offset, room, other.tensor, "too small"))
            cursor = max(cursor, other.end)
        if best_offset is None:
            return round_up(cursor, self.alignment), "top"
        return best_offset, "gap"

    def append(self, tensor: TensorId, size: int, first: int, last: int) -> Allocation:
        """Best fit when nothing ever dies, as in the persistent arena: there are no gaps, only the top."""
        allocation = self.claim(Allocation(round_up(self.high_water, self.alignment), size, first, last, tensor))
        self.record(Placed(tensor, size, allocation.offset, "persistent", self.high_water))
        return allocation

    def claim(self, allocation: Allocation) -> Allocation:
        self.active.add(allocation)
        self.high_water = max(self.high_water, allocation.end)
        return allocation

    def keep_active(self, wanted: Callable[[Allocation], bool]) -> None:
        self.active = ActiveList(filter(wanted, self.active))

    def clear_plan(self) -> None:
        """Forget every allocation, but keep the buffer."""
        self.active = ActiveList()
        self.high_water = 0

    def commit(self) -> bool:
        """Grow the buffer to the high-water mark, keeping its contents. Returns whether it moved."""
        if self.high_water <= self.committed:
            return False
        if self.backed:
            limits.enforce("committed_bytes", self.high_water, "Bytes for the arena")
            grown = _aligned_zeros(self.high_water)
            if self.buffer is not None:
                grown[: self.committed] = self.buffer
            self.buffer = grown
        self.committed = self.high_water
        return True

    def release_buffer(self) -> None:
        self.buffer, self.committed = None, 0

    @property
    def base_pointer(self) -> int:
        return 0 if self.buffer is None else self.buffer.ctypes.data


def _aligned_zeros(size: int) -> np.ndarray:
    """Aligned offsets give aligned addresses only if the buffer itself starts on a boundary."""
    block = np.zeros(size + ALIGNMENT, np.uint8)
    start = -block.ctypes.data % ALIGNMENT
    return block[start : start + size]

"""From lifetimes and sizes to offsets in the head. Upstream: GreedyMemoryPlanner and LinearMemoryPlanner."""

from collections.abc import Mapping
from typing import NamedTuple

from arenalab.graph.model import TensorId
from arenalab.micro.support.refusals import require_linear
from arenalab.runtime.active import ActiveList, Allocation, named
from arenalab.trace.events import GapTried, Ordered, Placed, Searching
from arenalab.trace.marks import Where, caller
from arenalab.trace.recorder import Record
from arenalab.trace.words import Gap, Placement


class HeadBuffer(NamedTuple):
    """A tensor or a scratch buffer, as the planner sees it."""

    number: int  # tensors are numbered through all subgraphs, and scratch buffers after them
    size: int  # rounded up to the alignment
    first: int  # the planner steps at which it is alive, both included
    last: int
    tensor: TensorId


class HeadPlanner:
    def __init__(self, buffers: list[HeadBuffer], last_step: int, record: Record) -> None:
        self.buffers = buffers
        self.last_step = last_step
        self.record = record
        self.placed = ActiveList()  # it only spares a walk over all of them
        self.offsets: dict[TensorId, int] = {}
        self.head = 0  # where the highest buffer ends

    def calculate_offsets_if_needed(self, offline: Mapping[TensorId, int]) -> None:
        """The greedy planner. Offline offsets are taken on trust. The rest go largest first, each by first fit."""
        fixed = [buffer for buffer in self.buffers if buffer.tensor in offline]
        online = [buffer for buffer in self.buffers if buffer.tensor not in offline]
        online.sort(key=lambda buffer: (buffer.size, buffer.number), reverse=True)
        self.record(Ordered(0, self.last_step, tuple(buffer.tensor for buffer in fixed + online)))
        for buffer in fixed:
            self.claim(buffer, offline[buffer.tensor], Placement.OFFLINE, self.in_the_way_of(buffer))
        for buffer in online:
            self.first_fit(buffer)

    def in_the_way_of(self, buffer: HeadBuffer) -> list[Allocation]:
        """Those whose lives meet this one's, by rising offset. They meet unless one ends before the other begins."""
        first, last = buffer.first, buffer.last
        return sorted([other for other in self.placed.near(first, last) if other.first <= last and first <= other.last])

    def first_fit(self, buffer: HeadBuffer) -> None:
        """The lowest gap that holds it, or else the top."""
        size, tensor, in_the_way = buffer.size, buffer.tensor, self.in_the_way_of(buffer)
        if in_the_way:
            self.record(Searching(tensor, size, *named(in_the_way)))
        offset = 0  # everything below is taken or too small
        for other in in_the_way:
            room = other.offset - offset
            if size <= room:
                self.record(GapTried(tensor, size, offset, room, other.tensor, Gap.FITS))
                return self.claim(buffer, offset, Placement.GAP, in_the_way)
            elif room > 0:
                self.record(GapTried(tensor, size, offset, room, other.tensor, Gap.TOO_SMALL))
            if other.end > offset:
                offset = other.end
        return self.claim(buffer, offset, Placement.TOP, in_the_way)

    def linear(self, offline: Mapping[TensorId, int]) -> None:
        """The linear planner: back to back, so that every tensor can still be read after the run."""
        require_linear(len(self.buffers), bool(offline))
        self.record(Ordered(0, self.last_step, tuple(buffer.tensor for buffer in self.buffers), "linear"))
        for buffer in self.buffers:
            self.claim(buffer, self.head, Placement.CHOSEN, self.in_the_way_of(buffer))

    def claim(
        self, buffer: HeadBuffer, offset: int, how: Placement, in_the_way: list[Allocation], where: Where | None = None
    ) -> None:
        _, size, first, last, tensor = buffer
        self.placed.add(Allocation(offset, offset + size, first, last, tensor))
        self.offsets[tensor] = offset
        self.head = max(self.head, offset + size)
        self.record(Placed(tensor, size, offset, how, self.head, *named(in_the_way)), where or caller())

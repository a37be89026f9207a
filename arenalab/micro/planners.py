"""From lifetimes and sizes to offsets in the head. Upstream: GreedyMemoryPlanner and LinearMemoryPlanner."""

from collections.abc import Mapping
from typing import NamedTuple

from arenalab.common.errors import KernelError
from arenalab.graph.model import TensorId
from arenalab.runtime.active import ActiveList, Allocation, InTheWay
from arenalab.trace.events import GapTried, Ordered, Placed, Searching
from arenalab.trace.marks import Where, caller
from arenalab.trace.recorder import Record
from arenalab.trace.words import Gap, Placement

LINEAR_BUFFERS = 1024


class HeadBuffer(NamedTuple):
    """A tensor or a scratch buffer, as the planner sees it."""

    number: int  # tensors are numbered through all subgraphs, and scratch buffers after them
    size: int  # rounded up to the alignment
    first: int
    last: int
    tensor: TensorId


class HeadPlanner:
    def __init__(self, buffers: list[HeadBuffer], last_step: int, record: Record) -> None:
        self.buffers = buffers
        self.last_step = last_step
        self.record = record
        self.placed = ActiveList()
        self.offsets: dict[TensorId, int] = {}
        self.head = 0

    def calculate_offsets_if_needed(self, offline: Mapping[TensorId, int]) -> None:
        """The greedy planner. Offline offsets are taken on trust. The rest go largest first, each by first fit."""
        fixed = [buffer for buffer in self.buffers if buffer.tensor in offline]
        online = [buffer for buffer in self.buffers if buffer.tensor not in offline]
        online.sort(key=lambda buffer: (buffer.size, buffer.number), reverse=True)
        self.record(Ordered(0, self.last_step, tuple(buffer.tensor for buffer in fixed + online)))
        for buffer in fixed:
            self.claim(buffer, offline[buffer.tensor], Placement.OFFLINE)
        for buffer in online:
            self.first_fit(buffer)

    def first_fit(self, buffer: HeadBuffer) -> None:
        """The lowest gap that holds it, or else the top."""
        _, size, first, last, tensor = buffer
        in_the_way = self.placed.alive_during(first, last)
        if in_the_way:
            self.record(Searching(tensor, size, in_the_way.named, in_the_way.more_below))
        offset = 0
        for other in in_the_way:  # by rising offset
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
        """Back to back, so that every tensor can still be read after the run."""
        if offline:
            raise KernelError("Micro's linear planner refuses a model with an offline plan. Drop preserve_all_tensors.")
        if len(self.buffers) > LINEAR_BUFFERS:
            raise KernelError(
                f"Micro's linear planner holds {LINEAR_BUFFERS:,} buffers, and the model has {len(self.buffers):,}. "
                "Drop preserve_all_tensors, and keep only the tensors that you need."
            )
        self.record(Ordered(0, self.last_step, tuple(buffer.tensor for buffer in self.buffers), "linear"))
        for buffer in self.buffers:
            self.claim(buffer, self.head, Placement.CHOSEN)

    def claim(
        self,
        buffer: HeadBuffer,
        offset: int,
        how: Placement,
        rivals: InTheWay | None = None,
        where: Where | None = None,
    ) -> None:
        _, size, first, last, tensor = buffer
        rivals = self.placed.alive_during(first, last) if rivals is None else rivals
        self.placed.add(Allocation(offset, offset + size, first, last, tensor))
        self.offsets[tensor] = offset
        self.head = max(self.head, offset + size)
        self.record(Placed(tensor, size, offset, how, self.head, rivals.named, rivals.more_below), where or caller())

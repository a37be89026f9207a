"""From lifetimes and sizes to offsets in the head. Upstream: GreedyMemoryPlanner and LinearMemoryPlanner."""

from collections.abc import Mapping
from typing import NamedTuple

from arenalab.errors import KernelError
from arenalab.graph.model import TensorId
from arenalab.lite.active import ActiveList, Allocation, rivals_of
from arenalab.trace.events import GapTried, Ordered, Placed, Searching
from arenalab.trace.recorder import Line, Record, calling_line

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

    def greedy(self, offline: Mapping[TensorId, int]) -> None:
        """Offline offsets are taken on trust. The rest go largest first, each into the lowest gap that holds it."""
        fixed = [buffer for buffer in self.buffers if buffer.tensor in offline]
        online = [buffer for buffer in self.buffers if buffer.tensor not in offline]
        online.sort(key=lambda buffer: (buffer.size, buffer.number), reverse=True)
        self.record(Ordered(0, self.last_step, tuple(buffer.tensor for buffer in fixed + online)))
        for buffer in fixed:
            self.claim(buffer, offline[buffer.tensor], "offline")
        for buffer in online:
            self.first_fit(buffer)

    def first_fit(self, buffer: HeadBuffer) -> None:
        in_the_way = self.placed.alive_during(buffer.first, buffer.last)
        if in_the_way:
            self.record(Searching(buffer.tensor, buffer.size, *rivals_of(in_the_way)))
        offset = 0
        for other in in_the_way:
            room = other.offset - offset
            if room >= buffer.size:
                self.record(GapTried(buffer.tensor, buffer.size, offset, room, other.tensor, "fits"))
                self.claim(buffer, offset, "gap")
                return
            if room > 0:
                self.record(GapTried(buffer.tensor, buffer.size, offset, room, other.tensor, "too small"))
            offset = max(offset, other.end)
        self.claim(buffer, offset, "top")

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
            self.claim(buffer, self.head, "chosen")

    def claim(self, buffer: HeadBuffer, offset: int, how: str, line: Line | None = None) -> None:
        rivals = rivals_of(self.placed.alive_during(buffer.first, buffer.last))
        self.placed.add(Allocation(offset, buffer.size, buffer.first, buffer.last, buffer.tensor))
        self.offsets[buffer.tensor] = offset
        self.head = max(self.head, offset + buffer.size)
        self.record(Placed(buffer.tensor, buffer.size, offset, how, self.head, *rivals), line or calling_line())

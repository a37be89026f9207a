"""One fixed block of memory, handed out from both ends. Upstream: SingleArenaBufferAllocator.

    0                                                     capacity
    | head: planned buffers | temporary ->  free  <- tail: for good |

Nothing in the tail is ever freed. The temporary section is freed as a whole, and the head is resized as a whole.
"""

from functools import cache
from typing import NamedTuple, NoReturn

from arenalab.graph.model import TensorId
from arenalab.micro.support.refusals import ArenaTooSmall
from arenalab.packing.problem import round_up
from arenalab.runtime.memory import grown
from arenalab.runtime.op import Op
from arenalab.trace.marks import caller
from arenalab.trace.micro_events import Demand, HeadResized, RequestFailed, TailAllocated, TempAllocated, TempReset
from arenalab.trace.recorder import Recorder
from arenalab.trace.words import Section

ALIGNMENT = 16  # of planned buffers, and of whatever a kernel asks for


class Request(NamedTuple):
    what: str
    bytes: int
    alignment: int = ALIGNMENT


class Allocator:
    """`op` is the node that asks, if one does."""

    def __init__(self, capacity: int, recorder: Recorder, backed: bool) -> None:
        self.capacity = capacity
        self.head = 0  # where the head ends
        self.temp = 0  # where the temporary section ends
        self.in_use = 0  # how far up those two hold anything that is still to be read
        self.tail = capacity  # where the tail begins
        self.buffer = grown(None, capacity) if backed else None
        self.demands: list[Demand] = []  # every request, from which `sizing/` works out the smallest capacity
        self.record_in = cache(recorder.for_subgraph)

    def allocate_persistent_buffer(self, request: Request, op: Op | None = None, tensor: TensorId | None = None) -> int:
        """Take bytes from the tail. Aligning rounds the address down, so the order of requests decides the padding.

        Micro checks only that the head is clear, and then crashes if it overwrote a temporary. Here both are refused.
        """
        what, bytes, alignment = request
        offset = (self.tail - bytes) // alignment * alignment
        subgraph, node = self._note(Section.TAIL, request, self.in_use, op)
        if offset < self.in_use:
            self._refuse(Section.TAIL, request, offset, self.in_use - offset, op)
        padding, self.tail = self.tail - bytes - offset, offset
        if bytes or padding:
            event = TailAllocated(what, bytes, offset, alignment, padding, self.capacity - offset, node, tensor)
            self.record_in(subgraph)(event, caller())
        return offset

    def allocate_temp(self, request: Request, op: Op | None = None, unread: int = 0) -> None:
        """Take bytes above the head, until the next reset. The tail may overwrite the last `unread` of them."""
        offset = round_up(self.temp, request.alignment)
        end = offset + request.bytes
        subgraph, node = self._note(Section.TEMPORARY, request, end, op)
        if end > self.tail:
            self._refuse(Section.TEMPORARY, request, offset, end - self.tail, op)
        self.temp, self.in_use = end, end - unread
        self.record_in(subgraph)(TempAllocated(request.what, request.bytes, offset, self.tail - end, node), caller())

    def reset_temp_allocations(self, op: Op | None = None) -> None:
        freed = self.temp - self.head
        self.temp = self.in_use = self.head
        if freed:
            self.record_in(op.subgraph if op else 0)(TempReset(freed, self.head), caller())

    def resize_buffer(self, request: Request, op: Op | None = None) -> None:
        """The head is one buffer, which starts at 0."""
        subgraph, _ = self._note(Section.HEAD, request, request.bytes, op)
        if request.bytes > self.tail:
            self._refuse(Section.HEAD, request, 0, request.bytes - self.tail, op)
        self.head = self.temp = self.in_use = request.bytes
        self.record_in(subgraph)(HeadResized(request.what, self.head, self.tail - self.head), caller())

    def _note(self, region: Section, request: Request, above: int, op: Op | None) -> tuple[int, int | None]:
        subgraph, node = (op.subgraph, op.index) if op else (0, None)
        self.demands.append(Demand(region, *request, above, subgraph, node))
        return subgraph, node

    def _refuse(self, region: Section, request: Request, offset: int, missing: int, op: Op | None) -> NoReturn:
        failed = RequestFailed(region, request.what, request.bytes, offset, missing, op.index if op else None)
        self.record_in(op.subgraph if op else 0)(failed, caller())
        raise ArenaTooSmall.at(failed, op, self.capacity)

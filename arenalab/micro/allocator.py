"""One fixed block of memory, handed out from both ends. Upstream: SingleArenaBufferAllocator.

    0                                                     capacity
    | head: planned buffers | temporary ->  free  <- tail: for good |

Nothing in the tail is ever freed. The temporary section is freed as a whole, and the head is resized as a whole.
"""

from typing import NamedTuple, NoReturn

from arenalab.common.errors import KernelError
from arenalab.common.wording import printable, size
from arenalab.graph.model import TensorId
from arenalab.packing.problem import round_up
from arenalab.runtime.memory import grown
from arenalab.runtime.op import Op
from arenalab.trace.marks import caller
from arenalab.trace.micro_events import HeadResized, RequestFailed, TailAllocated, TempAllocated, TempReset
from arenalab.trace.recorder import Record, Recorder
from arenalab.trace.words import Region

ALIGNMENT = 16  # of planned buffers, and of whatever a kernel asks for


class Request(NamedTuple):
    what: str
    bytes: int
    alignment: int = ALIGNMENT


class Demand(NamedTuple):
    """What one request needs: the tail comes down by `bytes`, is aligned, and must then be no lower than `above`."""

    what: str
    above: int
    bytes: int = 0
    alignment: int = 1


class ArenaTooSmall(KernelError):
    """A request did not fit between the head and the tail."""


class Allocator:
    def __init__(self, capacity: int, recorder: Recorder, backed: bool, needed: int | None = None) -> None:
        self.capacity = capacity
        self.needed = needed  # the smallest capacity that works, if known, for the error message
        self.recorder = recorder
        self.head = 0  # where the head ends
        self.temp = 0  # where the temporary section ends
        self.in_use = 0  # how far up the head and the temporary section hold anything that is still to be read
        self.tail = capacity  # where the tail begins
        self.demands: list[Demand] = []
        self.taken: list[Request] = []  # from the tail
        self.buffer = grown(None, capacity) if backed else None

    def allocate_persistent_buffer(self, request: Request, op: Op | None = None, tensor: TensorId | None = None) -> int:
        """Take bytes from the tail. Aligning rounds the address down, so the order of requests decides the padding.

        Micro checks only that the head is clear, and then crashes if it overwrote a temporary. Here both are refused.
        """
        what, count, alignment = request
        offset = (self.tail - count) // alignment * alignment
        self.demands.append(Demand(_purpose(what, op), self.in_use, count, alignment))
        if offset < self.in_use:
            self._refuse(Region.TAIL, request, offset, self.in_use - offset, op)
        padding, self.tail = self.tail - count - offset, offset
        self.taken.append(request)
        if count or padding:
            event = TailAllocated(what, count, offset, alignment, padding, self.capacity - offset, _node(op), tensor)
            self._record(op)(event, caller())
        return offset

    def allocate_temp(self, request: Request, op: Op | None = None, unread: int = 0) -> None:
        """Take bytes above the head, until the next reset. The tail may overwrite the last `unread` of them."""
        offset = round_up(self.temp, request.alignment)
        end = offset + request.bytes
        self.demands.append(Demand(_purpose(request.what, op), end))
        if end > self.tail:
            self._refuse(Region.TEMPORARY, request, offset, end - self.tail, op)
        self.temp, self.in_use = end, end - unread
        self._record(op)(TempAllocated(request.what, request.bytes, offset, self.tail - end, _node(op)), caller())

    def reset_temp_allocations(self, op: Op | None = None) -> None:
        if self.temp > self.head:
            self._record(op)(TempReset(self.temp - self.head, self.head), caller())
        self.temp = self.in_use = self.head

    def resize_buffer(self, request: Request, op: Op | None = None) -> None:
        """The head is one buffer, which starts at 0."""
        self.demands.append(Demand(_purpose(request.what, op), request.bytes))
        if request.bytes > self.tail:
            self._refuse(Region.HEAD, request, 0, request.bytes - self.tail, op)
        self.head = self.temp = self.in_use = request.bytes
        self._record(op)(HeadResized(request.what, self.head, self.tail - self.head), caller())

    def _record(self, op: Op | None) -> Record:
        return self.recorder.for_subgraph(op.subgraph if op else 0)

    def _refuse(self, region: Region, request: Request, offset: int, missing: int, op: Op | None) -> NoReturn:
        self._record(op)(RequestFailed(region, request.what, request.bytes, offset, missing, _node(op)), caller())
        failure = (
            f"The arena of {size(self.capacity)} is too small. The first request to fail is {size(request.bytes)} "
            f"in the {region} for the {_purpose(request.what, op)}, which lacks {size(missing)}."
        )
        if self.needed is None:
            raise ArenaTooSmall(f"{failure} Give a larger arena_size.")
        shortfall = size(self.needed - self.capacity)
        raise ArenaTooSmall(f"{failure} The whole shortfall is {shortfall}: give it at least {size(self.needed)}.")


def smallest_capacity(demands: list[Demand]) -> tuple[int, str]:
    """The least capacity that meets every demand, and the demand that decides it.

    Work backwards: how high must the tail be before a request, for that request and all later ones to fit?
    """
    tail, decided_by = 0, ""
    for demand in reversed(demands):
        if demand.above > tail:
            tail, decided_by = demand.above, demand.what
        tail = round_up(tail, demand.alignment) + demand.bytes
    return tail, decided_by


def node_name(op: Op) -> str:
    where = f" of subgraph {op.subgraph}" if op.subgraph else ""
    return f"node {op.index} ({printable(op.name)}){where}"


def _purpose(what: str, op: Op | None) -> str:
    return f"{what} of {node_name(op)}" if op else what


def _node(op: Op | None) -> int | None:
    return op.index if op else None

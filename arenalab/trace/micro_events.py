"""The events that only TFLite Micro has. It reports the rest of its work with those in `events.py`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from arenalab.common.obstacle import Obstacle
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.events import Change, Event, Phase, Sized
from arenalab.trace.words import Role, Section, Word


class Use(Word):
    """What Micro itself asks for memory for. A kernel's own requests have labels of their own."""

    ALLOCATOR = "allocator"
    VARIABLE_TABLE = "variable table"
    SUBGRAPHS = "subgraph records"
    TENSORS = "tensor records"
    NODES = "node records"
    OPTIONS = "options"
    KERNEL_DATA = "kernel data"
    DESCRIPTIONS = "tensor descriptions"
    SCRATCH_REQUESTS = "list of scratch requests"
    SCRATCH_HANDLES = "scratch handles"
    VARIABLE = "variable tensor"
    RESOURCE = "resource variable"
    LIFETIMES = "table of lifetimes"
    PLANNER = "planner's own tables"
    PLAN = "planned buffers"
    INPUTS = "input records"
    OUTPUTS = "output records"


class Demand(NamedTuple):
    """A request, as it would be in an arena of any size: once it is met, the tail must be no lower than `above`."""

    region: Section
    what: str
    bytes: int
    alignment: int
    above: int = 0
    subgraph: int = 0
    node: int | None = None


# The arena. These happen in every phase, so each belongs to whichever is under way.


@dataclass(frozen=True)
class ArenaCreated(Event):
    phase = Phase.SETUP
    capacity: int
    restated: tuple[Sized, ...] = ()  # tensors to which Micro gives another size or kind than LiteRT does

    # With hindsight, which `micro/sizing/` supplies
    smallest: int = 0  # the least capacity that would do
    decided_by: str = ""  # the request that fails first in one byte less
    setup_decides: bool = False  # whether that is for memory which is needed only while allocating
    demands: tuple[Demand, ...] = field(default=(), repr=False)

    def changes(self) -> Iterator[Change]:
        yield None, "capacity", self.capacity
        for sized in self.restated:
            yield from sized.changes()


@dataclass(frozen=True)
class TailAllocated(Event):
    what: str
    bytes: int
    offset: int
    alignment: int
    padding: int
    tail: int  # bytes used, with this request
    node: int | None = None
    tensor: TensorId | None = None  # whose bytes these are

    def changes(self) -> Iterator[Change]:
        yield None, "tail", self.tail
        if self.tensor is not None:
            yield self.tensor, "kind", Kind.PERSISTENT
            yield self.tensor, "offset", self.offset
            yield self.tensor, "bytes", self.bytes


@dataclass(frozen=True)
class TempAllocated(Event):
    what: str
    bytes: int
    offset: int
    free: int  # what is left below the tail
    node: int | None = None

    def changes(self) -> Iterator[Change]:
        yield None, "temp", self.offset + self.bytes


@dataclass(frozen=True)
class TempReset(Event):
    bytes: int
    head: int

    def changes(self) -> Iterator[Change]:
        yield None, "temp", self.head


@dataclass(frozen=True)
class HeadResized(Event):
    what: str
    bytes: int
    free: int

    def changes(self) -> Iterator[Change]:
        return ((None, name, self.bytes) for name in ("high_water", "temp", "committed"))


@dataclass(frozen=True)
class RequestFailed(Event):
    region: Section
    what: str
    bytes: int
    offset: int  # where it would start; negative if that is below the arena
    missing: int  # for this request alone
    node: int | None = None


@dataclass(frozen=True)
class Warned(Event):
    """Something that the real Micro refuses, gets wrong, or needs more memory for than is counted here."""

    obstacle: Obstacle
    node: int | None = None


# Prepare


@dataclass(frozen=True)
class ScratchExplained(Event):
    """What a vendor's kernel wants a scratch buffer for."""

    phase = Phase.PREPARE
    node: int
    tensor: TensorId
    purpose: str


@dataclass(frozen=True)
class VariableNamed(Event):
    """A VAR_HANDLE node finds its resource variable in the table, or adds it."""

    phase = Phase.PREPARE
    node: int
    tensor: TensorId
    name: str
    id: int
    is_new: bool
    slots: int


# Lifetimes. `time` is the planner step.


@dataclass(frozen=True)
class OfflinePlanRead(Event):
    phase = Phase.LIFETIMES
    fixed: int
    online: int  # how many buffers are left to the planner
    variables: tuple[TensorId, ...]  # those that it moves from the tail to the head

    def changes(self) -> Iterator[Change]:
        return ((tensor, "kind", Kind.ARENA) for tensor in self.variables)


@dataclass(frozen=True)
class Opened(Event):
    phase = Phase.LIFETIMES
    tensor: TensorId
    time: int
    role: Role
    node: int | None = None

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "first", self.time), (self.tensor, "last", self.time))


@dataclass(frozen=True)
class Touched(Event):
    """A life is stretched to the present step."""

    phase = Phase.LIFETIMES
    tensor: TensorId
    time: int
    first: int  # -1 if nothing opened it
    role: Role
    node: int | None = None

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "first", self.first), (self.tensor, "last", self.time))


@dataclass(frozen=True)
class NeverReached(Event):
    phase = Phase.LIFETIMES
    tensors: tuple[TensorId, ...]
    time: int = -1

    def changes(self) -> Iterator[Change]:
        return ((tensor, name, self.time) for tensor in self.tensors for name in ("first", "last"))

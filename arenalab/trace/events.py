"""One small frozen record for each decision, holding the figures that it weighed.

An event says what it `changes`, so the state at a step is the sum of the changes before it. What an event means in
words is in `analysis/explain/sentences.py`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import repeat
from typing import Any, ClassVar, NamedTuple

from arenalab.common.obstacle import Obstacle
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.values import Value
from arenalab.trace.words import Because, Gap, Placement, Purpose, Role

# A tensor (or None for the arena), the name of a field in its state, and the field's new value.
Change = tuple[TensorId | None, str, Any]


class Phase(str, Enum):
    SETUP = "Setup"
    DELEGATION = "Delegation"
    PREPARE = "Prepare"
    WORKSPACE = "Workspace"
    COUNTING = "PlanAllocations"
    SHARING = "Sharing"
    LIFETIMES = "Lifetimes"
    PLACING = "ExecuteAllocations"
    INVOKE = "Invoke"


class Sized(NamedTuple):
    """A tensor as Prepare, a resize or a running kernel left it."""

    tensor: TensorId
    name: str
    type: str
    shape: Shape
    bytes: int
    kind: Kind
    is_sized: bool = True  # False while a dynamic tensor has only the shape that the file guesses

    def changes(self) -> Iterator[Change]:
        yield from zip(repeat(self.tensor), self._fields[1:], self[1:])
        if self.kind is Kind.DYNAMIC:  # a RESHAPE's output can leave the arena after it was placed
            yield self.tensor, "offset", None


@dataclass(frozen=True)
class Event:
    """Most events also have a `node`, a `tensor` or both."""

    phase: ClassVar[Phase | None] = None  # None: whichever phase is under way

    def changes(self) -> Iterator[Change]:
        return iter(())


# Prepare


@dataclass(frozen=True)
class Started(Event):
    """AllocateTensors begins, with nothing placed."""

    phase = Phase.PREPARE
    nodes: int
    cleared: tuple[TensorId, ...] = ()  # those that had an offset

    def changes(self) -> Iterator[Change]:
        yield from ((tensor, "offset", None) for tensor in self.cleared)
        yield from ((None, "high_water", 0), (None, "persistent", 0))


@dataclass(frozen=True)
class Resized(Event):
    phase = Phase.PREPARE
    tensor: TensorId
    before: Shape
    after: Sized

    def changes(self) -> Iterator[Change]:
        yield from self.after.changes()
        yield self.tensor, "offset", None


@dataclass(frozen=True)
class Borrowed(Event):
    """A tensor leaves the arena, for a buffer of the user's or for the bytes of a tensor in the calling graph."""

    tensor: TensorId
    lender: TensorId | None  # None for the user
    buffer: int | None = None  # the user's, by number. Tensors with the same number have the same bytes

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "kind", Kind.CUSTOM), (self.tensor, "offset", None))


@dataclass(frozen=True)
class Prepared(Event):
    phase = Phase.PREPARE
    node: int
    outputs: tuple[Sized, ...]
    temporaries: tuple[Sized, ...]
    assumed: str = ""  # why no kernel sized the outputs, if none did
    obstacle: Obstacle | None = None  # why the real runtime would refuse the node, though it is planned here
    states: tuple[Sized, ...] = ()  # inputs that it moved to the persistent arena

    def changes(self) -> Iterator[Change]:
        for sized in self.outputs + self.temporaries + self.states:
            yield from sized.changes()
        for sized in self.temporaries:
            yield sized.tensor, "owner", self.node


@dataclass(frozen=True)
class PreparePaused(Event):
    phase = Phase.PREPARE
    node: int
    tensor: TensorId  # the dynamic output
    shaped_by: tuple[TensorId, ...] = ()  # the operands whose values decide its shape


@dataclass(frozen=True)
class PrepareResumed(Event):
    phase = Phase.PREPARE
    node: int


# PlanAllocations


@dataclass(frozen=True)
class Pinned(Event):
    """A tensor gets a reference that no node will ever release."""

    phase = Phase.COUNTING
    tensor: TensorId
    role: Role
    refs: int

    def changes(self) -> Iterator[Change]:
        yield self.tensor, "refs", self.refs


@dataclass(frozen=True)
class Counted(Event):
    phase = Phase.COUNTING
    node: int
    refs: Mapping[TensorId, int]  # of its inputs, with this node's uses added

    def changes(self) -> Iterator[Change]:
        return ((tensor, "refs", refs) for tensor, refs in self.refs.items())


@dataclass(frozen=True)
class ShareRefused(Event):
    phase = Phase.SHARING
    node: int
    tensor: TensorId  # the output
    input: TensorId
    root: TensorId
    rule: Because
    candidate: Any  # the lite.sharing.Candidate that the rule saw


@dataclass(frozen=True)
class Shared(Event):
    phase = Phase.SHARING
    node: int
    tensor: TensorId
    input: TensorId
    root: TensorId
    candidate: Any

    def changes(self) -> Iterator[Change]:
        yield self.tensor, "root", self.root


@dataclass(frozen=True)
class Recounted(Event):
    """An alias's references pass to its root."""

    phase = Phase.SHARING
    tensor: TensorId
    root: TensorId
    moved: int
    refs: int  # the root's, now

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "refs", 0), (self.root, "refs", self.refs))


@dataclass(frozen=True)
class Born(Event):
    phase = Phase.LIFETIMES
    node: int
    tensor: TensorId
    role: Role = Role.RESULT

    def changes(self) -> Iterator[Change]:
        yield self.tensor, "first", self.node


@dataclass(frozen=True)
class Released(Event):
    phase = Phase.LIFETIMES
    node: int
    tensor: TensorId  # the root
    via: TensorId  # what the node reads: the root itself or an alias
    refs: int

    def changes(self) -> Iterator[Change]:
        yield self.tensor, "refs", self.refs


@dataclass(frozen=True)
class Died(Event):
    phase = Phase.LIFETIMES
    node: int
    tensor: TensorId
    via: TensorId

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "refs", 0), (self.tensor, "last", self.node))


@dataclass(frozen=True)
class LifeChosen(Event):
    """A user's function, not the reference counts, sets a life."""

    phase = Phase.LIFETIMES
    tensor: TensorId
    first: int
    last: int

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "first", self.first), (self.tensor, "last", self.last))


# ExecuteAllocations


@dataclass(frozen=True)
class TemporaryBorn(Event):
    phase = Phase.PLACING
    node: int
    tensor: TensorId
    last: int

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "first", self.node), (self.tensor, "last", self.last))


@dataclass(frozen=True)
class Ordered(Event):
    phase = Phase.PLACING
    first: int
    last: int
    queue: tuple[TensorId, ...]
    planner: str = ""  # the name of the planner, unless it is the runtime's own


@dataclass(frozen=True)
class Searching(Event):
    phase = Phase.PLACING
    tensor: TensorId
    bytes: int
    in_the_way: tuple[TensorId, ...]  # by rising offset
    more_below: int = 0  # of a crowd, only the highest are named


@dataclass(frozen=True)
class GapTried(Event):
    phase = Phase.PLACING
    tensor: TensorId
    bytes: int
    offset: int  # where the gap starts, aligned
    room: int
    above: TensorId  # the allocation that ends the gap
    verdict: Gap


@dataclass(frozen=True)
class Placed(Event):
    phase = Phase.PLACING
    tensor: TensorId
    bytes: int
    offset: int
    how: Placement
    high_water: int
    in_the_way: tuple[TensorId, ...] = ()
    more_below: int = 0

    def changes(self) -> Iterator[Change]:
        yield self.tensor, "offset", self.offset
        if self.how is Placement.OFFLINE:
            yield self.tensor, "is_offline", True
        yield None, "persistent" if self.how is Placement.PERSISTENT else "high_water", self.high_water


@dataclass(frozen=True)
class Aliased(Event):
    phase = Phase.PLACING
    tensor: TensorId
    root: TensorId


@dataclass(frozen=True)
class Revoked(Event):
    phase = Phase.PLACING
    tensor: TensorId
    root: TensorId

    def changes(self) -> Iterator[Change]:
        yield self.tensor, "root", None


@dataclass(frozen=True)
class Moved(Event):
    """A user overrules the planner."""

    phase = Phase.PLACING
    tensor: TensorId
    before: int
    offset: int
    high_water: int

    def changes(self) -> Iterator[Change]:
        yield from ((self.tensor, "offset", self.offset), (None, "high_water", self.high_water))


@dataclass(frozen=True)
class Committed(Event):
    phase = Phase.PLACING
    before: int
    bytes: int
    persistent_bytes: int

    def changes(self) -> Iterator[Change]:
        yield None, "committed", self.bytes


@dataclass(frozen=True)
class VariablesReset(Event):
    tensors: tuple[TensorId, ...]


# Invoke


@dataclass(frozen=True)
class InvokeStarted(Event):
    """The subgraph's inputs have been written."""

    phase = Phase.INVOKE
    invocation: int  # from 0, counted for each subgraph
    inputs: tuple[TensorId, ...]
    values: Mapping[TensorId, Value]

    def changes(self) -> Iterator[Change]:
        return ((tensor, "value", value) for tensor, value in self.values.items())


@dataclass(frozen=True)
class Calling(Event):
    """A control-flow node is about to prepare or run a subgraph, whose steps follow one level deeper."""

    node: int
    callee: int
    purpose: Purpose
    iteration: int | None = None
    prepares: bool = False

    @property
    def phase(self) -> Phase:  # type: ignore[override]
        return Phase.PREPARE if self.prepares else Phase.INVOKE


@dataclass(frozen=True)
class Invoked(Event):
    phase = Phase.INVOKE
    node: int
    reads: tuple[TensorId, ...]
    writes: tuple[TensorId, ...]
    temporaries: tuple[TensorId, ...]
    values: Mapping[TensorId, Value]  # of its outputs and variables; empty if the node was walked past, not run
    resized: tuple[Sized, ...] = ()  # dynamic outputs and temporaries

    def changes(self) -> Iterator[Change]:
        for sized in self.resized:
            yield from sized.changes()
        yield from ((tensor, "value", value) for tensor, value in self.values.items())


@dataclass(frozen=True)
class VariableAssigned(Event):
    """A resource variable, which lives outside the plan, gets a value. It is shown on the tensor that names it."""

    phase = Phase.INVOKE
    node: int
    tensor: TensorId
    name: str
    bytes: int
    values: Mapping[TensorId, Value]

    def changes(self) -> Iterator[Change]:
        return ((tensor, "value", value) for tensor, value in self.values.items())


@dataclass(frozen=True)
class Rewound(Event):
    """A dynamic output changed size, so the places of later tensors are forgotten."""

    phase = Phase.INVOKE
    node: int
    cleared: tuple[TensorId, ...]

    def changes(self) -> Iterator[Change]:
        return ((tensor, "offset", None) for tensor in self.cleared)


@dataclass(frozen=True)
class InvokeFinished(Event):
    """The caller reads the outputs."""

    phase = Phase.INVOKE
    outputs: tuple[TensorId, ...]
    values: Mapping[TensorId, Value]  # as the caller finds them, which a bad plan makes differ from those computed


@dataclass(frozen=True)
class MemoryReleased(Event):
    bytes: int

    def changes(self) -> Iterator[Change]:
        yield None, "committed", 0


@dataclass(frozen=True)
class MemoryAcquired(Event):
    bytes: int

    def changes(self) -> Iterator[Change]:
        yield None, "committed", self.bytes


@dataclass(frozen=True)
class Stopped(Event):
    """The trace ends early."""

    reason: str
    failed: bool  # the runtime would refuse too; otherwise only the recording ends here

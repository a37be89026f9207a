"""The decisions of delegation, and those of a delegate as it plans its own memory.

Delegation numbers the nodes anew. A `node` is a place in the new execution plan, and a `stored` node is the file's.
Their sentences are in `analysis/explain/delegate_sentences.py`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from arenalab.graph.model import Kind, TensorId
from arenalab.trace.events import Change, Event, Phase, Sized
from arenalab.trace.values import Value
from arenalab.trace.words import Placement, Word

# Ask, partition, replace


@dataclass(frozen=True)
class DelegationStarted(Event):
    phase = Phase.DELEGATION
    delegate: str
    nodes: int


@dataclass(frozen=True)
class NodeTaken(Event):
    phase = Phase.DELEGATION
    stored: int
    remark: str = ""  # how, if not simply as an operator


@dataclass(frozen=True)
class NodeRefused(Event):
    phase = Phase.DELEGATION
    stored: int
    reason: str
    cure: str = ""


@dataclass(frozen=True)
class NodeGrouped(Event):
    phase = Phase.DELEGATION
    stored: int
    subset: int
    is_delegated: bool
    is_first: bool  # in its subset
    waits_for: int | None  # the stored node that keeps it out of any earlier subset


@dataclass(frozen=True)
class SubsetReplaced(Event):
    phase = Phase.DELEGATION
    place: int  # of the new node in the execution plan
    nodes: tuple[int, ...]
    inputs: tuple[TensorId, ...]  # constants aside
    outputs: tuple[TensorId, ...]
    inside: tuple[TensorId, ...]  # LiteRT no longer knows of these

    def changes(self) -> Iterator[Change]:
        return ((tensor, "kind", Kind.WORKSPACE) for tensor in self.inside)


@dataclass(frozen=True)
class DelegationFinished(Event):
    phase = Phase.DELEGATION
    execution_plan: tuple[int | tuple[int, ...], ...]  # a stored node, or those that one delegate node replaces


# Inside a delegate node


class Removal(Word):
    """Why a value needs no bytes."""

    UNREAD = "unread"
    PADDING = "padding"
    CLAMP = "clamp"
    TABLE = "table"
    SQUARES = "squares"
    SAME_BYTES = "same bytes"
    TRANSPOSED = "transposed"


class Held(NamedTuple):
    """Something in the workspace. Its life counts the delegate's operators, both ends included."""

    tensor: TensorId | None  # None for what the file does not have: a copy, or an operator's scratch
    name: str
    bytes: int
    first: int
    last: int


@dataclass(frozen=True)
class PartitionReshaped(Event):
    phase = Phase.WORKSPACE
    node: int
    inside: tuple[Sized, ...]

    def changes(self) -> Iterator[Change]:
        for sized in self.inside:
            yield from sized.changes()
            yield sized.tensor, "offset", None


@dataclass(frozen=True)
class ValueRemoved(Event):
    phase = Phase.WORKSPACE
    node: int
    tensor: TensorId
    why: Removal


@dataclass(frozen=True)
class ValuesListed(Event):
    phase = Phase.WORKSPACE
    node: int
    operators: tuple[int, ...]  # for each of the delegate's operators, the stored node that it stems from
    values: int


@dataclass(frozen=True)
class ValueReused(Event):
    """An operator works in place."""

    phase = Phase.WORKSPACE
    node: int
    value: Held
    root: Held


@dataclass(frozen=True)
class ValuePlaced(Event):
    phase = Phase.WORKSPACE
    node: int
    value: Held
    offset: int
    how: Placement
    high_water: int
    aliases: tuple[TensorId, ...]

    def changes(self) -> Iterator[Change]:
        return ((tensor, "offset", self.offset) for tensor in (self.value.tensor, *self.aliases) if tensor)


@dataclass(frozen=True)
class WorkspacePlanned(Event):
    phase = Phase.WORKSPACE
    node: int
    bytes: int  # that this partition needs
    before: int  # the workspace's size, which all partitions share


@dataclass(frozen=True)
class WeightsPacked(Event):
    """What a partition keeps on the heap for good. All of these are estimates."""

    phase = Phase.WORKSPACE
    node: int
    packed: int
    unpacked: int
    indirection: int
    records: int


@dataclass(frozen=True)
class RanInside(Event):
    phase = Phase.INVOKE
    node: int
    stored: int
    values: Mapping[TensorId, Value]

    def changes(self) -> Iterator[Change]:
        return ((tensor, "value", value) for tensor, value in self.values.items())

"""A plan that nobody steps needs no step for each decision. Its outline has only the results, in one event."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from arenalab.graph.model import TensorId
from arenalab.trace import events
from arenalab.trace.events import Change, Event, Phase

_BY_TENSOR = (Phase.COUNTING, Phase.SHARING, Phase.LIFETIMES, Phase.PLACING)
LEFT_OUT = frozenset(kind for kind in Event.__subclasses__() if kind.phase in _BY_TENSOR) - {events.Committed}


@dataclass(frozen=True)
class Outlined(Event):
    """What the steps that are left out would have changed."""

    phase = Phase.PLACING
    lives: Mapping[TensorId, tuple[int, int, TensorId | None]]  # the first node, the last, and the root of an alias
    offsets: Mapping[TensorId, int]
    high_water: int
    persistent: int

    def changes(self) -> Iterator[Change]:
        for tensor, (first, last, root) in self.lives.items():
            yield from ((tensor, "first", first), (tensor, "last", last), (tensor, "root", root))
        yield from ((tensor, "offset", offset) for tensor, offset in self.offsets.items())
        yield from ((None, "high_water", self.high_water), (None, "persistent", self.persistent))

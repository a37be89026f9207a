"""The allocations that a new one may have to avoid.

The real planners walk one list of them all for every tensor. This is only a filter, which spares most of that walk.
Which lives meet is for the planner to say.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple

from arenalab.graph.model import TensorId
from arenalab.packing.problem import NEVER

SHORT_LIFE = 16  # nodes; a longer life is filed once, not under every node
MOST_NAMED = 60  # in an event. With every tensor preserved, each has thousands in its way


class Allocation(NamedTuple):
    offset: int
    end: int
    first: int
    last: int
    tensor: TensorId

    @property
    def size(self) -> int:
        return self.end - self.offset


def named(in_the_way: Sequence[Allocation]) -> tuple[tuple[TensorId, ...], int]:
    """For an event, from allocations by rising offset: the highest by name, and how many more lie below them."""
    highest = tuple([allocation.tensor for allocation in in_the_way[-MOST_NAMED:]])
    return highest, len(in_the_way) - len(highest)


class ActiveList:
    """No allocation will start off a multiple of `alignment`, so a narrower gap is no gap."""

    def __init__(self, alignment: int = 1) -> None:
        self._alignment = alignment
        self.replace([])

    def __iter__(self) -> Iterator[Allocation]:
        return iter(self._all)

    def replace(self, allocations: Iterable[Allocation]) -> None:
        allocations = list(allocations)
        self._all: list[Allocation] = []
        self._long_lived: list[Allocation] = []  # by rising offset
        self._at_node: defaultdict[int, list[Allocation]] = defaultdict(list)
        self._top: float = 0  # of the pile, while they form one
        for allocation in allocations:
            self.add(allocation)

    def add(self, allocation: Allocation) -> None:
        offset, end, first, last, _ = allocation
        self._top = end if last == NEVER and 0 <= offset - self._top < self._alignment else inf
        self._all.append(allocation)
        if last - first > SHORT_LIFE:
            insort(self._long_lived, allocation)
        else:
            for node in range(first, last + 1):
                self._at_node[node].append(allocation)

    @property
    def pile(self) -> list[Allocation] | None:
        """All of them by rising offset, if none ever dies and each lies right on the one before. It is no copy."""
        return self._all if self._all and self._top < inf else None

    def near(self, first: int, last: int) -> list[Allocation]:
        """In no order, each once: all that are alive at any node from `first` to `last`, and some that are not."""
        return self._long_lived + self._short_lived(first, last)

    def _short_lived(self, first: int, last: int) -> list[Allocation]:
        """Each once: those alive at `first`, and those born later."""
        at_node = self._at_node
        nodes = range(first, last + 1) if last - first < len(at_node) else [n for n in at_node if first <= n <= last]
        return [a for node in nodes for a in at_node.get(node, ()) if node == first or node == a.first]

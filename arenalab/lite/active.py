"""The allocations that a new one must avoid.

LiteRT walks one list of them all for every tensor. Filing them by node gives the same answer without the walk.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from arenalab.graph.model import TensorId
from arenalab.packing.problem import NEVER

SHORT_LIFE = 64  # nodes; a longer life is filed once, not under every node
MOST_NAMED = 60  # in an event. With every tensor preserved, each has thousands in its way


class Allocation(NamedTuple):
    offset: int
    size: int
    first: int
    last: int
    tensor: TensorId

    @property
    def end(self) -> int:
        return self.offset + self.size


def rivals_of(in_the_way: list[Allocation]) -> tuple[tuple[TensorId, ...], int]:
    """For an event: the highest ones by name, and how many more lie below them."""
    return tuple(allocation.tensor for allocation in in_the_way[-MOST_NAMED:]), max(len(in_the_way) - MOST_NAMED, 0)


class ActiveList:
    def __init__(self, allocations: Iterable[Allocation] = ()) -> None:
        self._all: list[Allocation] = []
        self._long_lived: list[Allocation] = []
        self._at_node: defaultdict[int, list[Allocation]] = defaultdict(list)
        self.widest_gap: float = 0  # known only while they form a pile: none dies, and each lies above the last
        for allocation in allocations:
            self.add(allocation)

    def __iter__(self) -> Iterator[Allocation]:
        return iter(self._all)

    def add(self, allocation: Allocation) -> None:
        gap = allocation.offset - (self._all[-1].end if self._all else 0)
        self.widest_gap = max(self.widest_gap, gap if gap >= 0 and allocation.last == NEVER else inf)
        self._all.append(allocation)
        if allocation.last - allocation.first > SHORT_LIFE:
            self._long_lived.append(allocation)
        else:
            for node in range(allocation.first, allocation.last + 1):
                self._at_node[node].append(allocation)

    def alive_during(self, first: int, last: int) -> list[Allocation]:
        """Those alive at any node from `first` to `last`, both included, by rising offset."""
        if last == NEVER and self.widest_gap < inf:
            return self._all
        nearby: Iterable[Allocation] = self._all
        if last - first <= SHORT_LIFE:
            nearby = {a for node in range(first, last + 1) for a in self._at_node[node]}.union(self._long_lived)
        return sorted(a for a in nearby if a.first <= last and first <= a.last)

    def merged(self, in_the_way: list[Allocation], alignment: int) -> list[Allocation]:
        """The same obstacles for less walking: a pile with nothing but padding inside is as good as one block."""
        if in_the_way is self._all and self.widest_gap < alignment:
            return [top._replace(offset=0, size=top.end) for top in in_the_way[-1:]]
        return in_the_way

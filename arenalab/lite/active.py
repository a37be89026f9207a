"""The allocations that a new one must avoid.

LiteRT walks one list of them all for every tensor. Filing them by node gives the same answer without the walk.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from arenalab.graph.model import TensorId

SHORT_LIFE = 64  # nodes; a longer life is filed once, not under every node


class Allocation(NamedTuple):
    offset: int
    size: int
    first: int
    last: int
    tensor: TensorId

    @property
    def end(self) -> int:
        return self.offset + self.size


class ActiveList:
    def __init__(self, allocations: Iterable[Allocation] = ()) -> None:
        self._all: list[Allocation] = []
        self._long_lived: list[Allocation] = []
        self._at_node: defaultdict[int, list[Allocation]] = defaultdict(list)
        for allocation in allocations:
            self.add(allocation)

    def __iter__(self) -> Iterator[Allocation]:
        return iter(self._all)

    def add(self, allocation: Allocation) -> None:
        self._all.append(allocation)
        if allocation.last - allocation.first > SHORT_LIFE:
            self._long_lived.append(allocation)
        else:
            for node in range(allocation.first, allocation.last + 1):
                self._at_node[node].append(allocation)

    def alive_during(self, first: int, last: int) -> list[Allocation]:
        """Those alive at any node from `first` to `last`, both included, by rising offset."""
        nearby: Iterable[Allocation] = self._all
        if last - first <= SHORT_LIFE:
            nearby = {a for node in range(first, last + 1) for a in self._at_node[node]}.union(self._long_lived)
        return sorted(a for a in nearby if a.first <= last and first <= a.last)

"""Packing buffers that may partly overlap, or that lie inside one another.

Of two buffers that meet, one lies above the other by at least some gap: the lower one's size, or less if they may
overlap. For a given height the search chooses a side for each pair, and keeps the range of offsets that is left to each
buffer. It is done when the lowest of those offsets suit every pair.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from arenalab.packing.problem import Buffer, meetings

PATIENCE = (20, 100, 500, 2500)  # dead ends before a height is given up, in each round of bisection


class Nest(NamedTuple):
    """Where a buffer lies within another, which lies within none."""

    host: int
    offset: int


class Above(NamedTuple):
    """`upper` begins at least `gap` bytes above the start of `lower`."""

    upper: int
    lower: int
    gap: int


class Interlock:
    """`leads` has the gap for each (upper, lower) pair of ids that may overlap. Sizes and gaps must be aligned.

    Buffers with one host are taken to be no danger to each other.
    """

    def __init__(
        self, buffers: Sequence[Buffer], nests: Mapping[int, Nest], leads: Mapping[tuple[int, int], int], alignment: int
    ) -> None:
        hosts = [buffer for buffer in buffers if buffer.id not in nests]
        numbers = {buffer.id: number for number, buffer in enumerate(hosts)}
        nests = {buffer.id: Nest(buffer.id, 0) for buffer in hosts} | dict(nests)
        self.nests = {id: nest._replace(host=numbers[nest.host]) for id, nest in nests.items()}
        self.sizes, self.alignment = [buffer.size for buffer in hosts], alignment
        self.pairs = list(_pairs(buffers, self.nests, leads))
        self.pairs_of: list[list[int]] = [[] for _ in hosts]
        for number, (side, _) in enumerate(self.pairs):
            self.pairs_of[side.upper].append(number)
            self.pairs_of[side.lower].append(number)
        self.table = np.array(self.pairs, np.int64).reshape(-1, 2, 3).transpose(2, 0, 1)
        self.dead_ends = np.ones(len(self.pairs))  # the pairs that led to most are chosen first
        self.is_impossible = False  # whether the latest height was shown to be

    def lower(self, bound: int, height: int, offer: Callable[[dict[int, int]], None], go_on: Callable[[], bool]) -> int:
        """Offer ever lower plans, between a lower bound and the height of a known plan. Returns a better bound."""
        for patience in PATIENCE:
            low = goal = bound
            while low < height and go_on():
                if (offsets := self.fit(goal, patience, go_on)) is not None:
                    height = max(map(sum, zip(offsets, self.sizes, strict=True)), default=0)
                    offer({id: offsets[nest.host] + nest.offset for id, nest in self.nests.items()})
                else:
                    low = goal + self.alignment
                    bound = low if self.is_impossible else bound
                goal = (low + height) // (2 * self.alignment) * self.alignment
        return bound

    def fit(self, height: int, patience: int, go_on: Callable[[], bool]) -> list[int] | None:
        self.lowest, self.highest = [0] * len(self.sizes), [height - size for size in self.sizes]
        self.sides = [-1] * len(self.pairs)  # -1 until one is chosen
        self.undo: list[tuple[list[int], int, int]] = []
        untried: list[tuple[int, int, int]] = []  # how much to undo, a pair, and its other side
        is_sound = min(self.highest, default=0) >= 0 and self.narrow(set(range(len(self.sizes))))
        while (is_sound or untried) and patience and go_on():
            if not is_sound:
                patience -= 1
                kept, pair, side = untried.pop()
                while len(self.undo) > kept:
                    values, index, old = self.undo.pop()
                    values[index] = old
            elif choice := self.tightest():
                pair, side = choice
                untried.append((len(self.undo), pair, 1 - side))
            else:
                return self.lowest
            self.change(self.sides, pair, side)
            is_sound = self.narrow(set(self.pairs[pair][side][:2]))
        self.is_impossible = not (is_sound or untried)
        return None

    def tightest(self) -> tuple[int, int] | None:
        """Of the pairs that collide at the lowest offsets, the one with least room, and its roomier side."""
        (upper, lower, gap), lowest = self.table, np.array(self.lowest)
        needed = lowest[lower] + gap
        [colliding] = (lowest[upper] < needed).all(1).nonzero()
        if not len(colliding):
            return None
        room = np.array(self.highest)[upper[colliding]] - needed[colliding]
        best = ((room.sum(1) + 1) / self.dead_ends[colliding]).argmin()
        return int(colliding[best]), int(room[best].argmax())

    def narrow(self, changed: set[int]) -> bool:
        """Follow changed ranges through the pairs. False at a dead end."""
        lowest, highest, sides = self.lowest, self.highest, self.sides
        while changed:
            for pair in self.pairs_of[changed.pop()]:
                if sides[pair] < 0:
                    (b, a, over), (_, _, under) = self.pairs[pair]
                    if lowest[a] + over > highest[b]:
                        self.change(sides, pair, 1)
                    elif lowest[b] + under > highest[a]:
                        self.change(sides, pair, 0)
                    else:
                        continue
                upper, lower, gap = self.pairs[pair][sides[pair]]
                if lowest[lower] + gap > highest[upper]:
                    self.dead_ends[pair] += 1
                    return False
                if lowest[lower] + gap > lowest[upper]:
                    self.change(lowest, upper, lowest[lower] + gap)
                    changed.add(upper)
                if highest[upper] - gap < highest[lower]:
                    self.change(highest, lower, highest[upper] - gap)
                    changed.add(lower)
        return True

    def change(self, values: list[int], index: int, value: int) -> None:
        self.undo.append((values, index, values[index]))
        values[index] = value


def _pairs(
    buffers: Sequence[Buffer], nests: Mapping[int, Nest], leads: Mapping[tuple[int, int], int]
) -> Iterator[tuple[Above, Above]]:
    """Each meeting bars a range of distances between two hosts. Ranges that overlap are one choice."""
    barred = defaultdict(list)
    for meeting in meetings(buffers):
        a, b = sorted(meeting, key=lambda buffer: nests[buffer.id])
        shift = nests[a.id].offset - nests[b.id].offset
        start, end = shift - leads.get((a.id, b.id), b.size), shift + leads.get((b.id, a.id), a.size)
        if nests[a.id].host != nests[b.id].host and start < end:
            barred[nests[a.id].host, nests[b.id].host].append((start, end))
    for (first, second), ranges in barred.items():
        joined: list[list[int]] = []
        for start, end in sorted(ranges):
            if joined and start < joined[-1][1]:
                joined[-1][1] = max(joined[-1][1], end)
            else:
                joined.append([start, end])
        yield from ((Above(second, first, end), Above(first, second, -start)) for start, end in joined)

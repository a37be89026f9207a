"""Which regions to run in strips.

Choose a ceiling for the head. Every node above it must then lie in a region, and `cutting.py` says what each region
costs under it. The cheapest covers are found as a shortest path over the nodes. Lower ceilings take more strips, and
so more tail and more work: trying many ceilings gives the whole trade.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from arenalab.graph.model import SubgraphSpec
from arenalab.optimizer.countdown import OutOfTime
from arenalab.optimizer.strips.cutting import Cut, Cutter
from arenalab.optimizer.strips.prices import Prices, in_head
from arenalab.optimizer.strips.reach import can_be_padded, obstacle, reach_of
from arenalab.optimizer.strips.region import Region

LONGEST_REGIONS = (6, 48)  # nodes, in a first quick pass and in the others
COARSE, FINE, FINEST = 0.8, 0.96, 0.995  # from one ceiling to the next
NEAR = range(-12, 30)  # the finest steps below the best peak, at which its regions are tried again
POLISHED = 4  # how many of the best covers, each with other regions

Span = tuple[int, int]  # a region's first node and its last


class Cover(NamedTuple):
    """Regions, and what is estimated for the model with them. Its tail and work are those that they add."""

    peak: int
    tail: int
    work: int
    cuts: tuple[Cut, ...] = ()

    @property
    def spans(self) -> tuple[Span, ...]:
        return tuple((cut.style.first, cut.style.last) for cut in self.cuts)

    def then(self, peak: int, tail: int = 0, work: int = 0, *cuts: Cut) -> "Cover":
        return Cover(max(self.peak, peak), self.tail + tail, self.work + work, self.cuts + cuts)


class CoverSearch:
    """`live` has the bytes alive at each node. `rank` sorts covers, best first. `most_work` caps the added work."""

    def __init__(
        self,
        graph: SubgraphSpec,
        live: Sequence[int],
        prices: Prices,
        most_work: float,
        rank: Callable[[Cover], tuple[float, ...]],
        keep_going: Callable[[], bool],
    ) -> None:
        self.graph, self.live, self.prices = graph, live, prices
        self.most_work, self.rank, self.keep_going = most_work, rank, keep_going
        self.found: dict[tuple[int, ...], Cover] = {}  # by peak, tail and work
        self.alive = _alive_before(graph)
        self.crossing = [sum(in_head(graph.tensors[index]) for index in alive) for alive in self.alive]
        self.can_split = {axis: [not obstacle(graph, node, axis) for node in graph.nodes] for axis in (1, 2)}
        self.cutter = cache(lambda style: Cutter(graph, style, self.alive[style.first], prices))
        self.styles: dict[Span, list[Region]] = {}

    def run(self) -> bool:
        """Coarse before fine, so that there is a good answer whenever time runs out. Returns whether it finished."""
        with suppress(OutOfTime):
            self.descend(COARSE, LONGEST_REGIONS[0])
            self.descend(COARSE, LONGEST_REGIONS[1])
            self.descend(FINE, LONGEST_REGIONS[1])
            for spans in list(dict.fromkeys(cover.spans for cover in self.ranked()))[:POLISHED]:
                self.polish(spans)
            return True
        return False

    def ranked(self) -> list[Cover]:
        return sorted(self.found.values(), key=self.rank)

    def descend(self, step: float, longest: int) -> None:
        ceiling = max(self.live) - 1
        while covers := self.cover(ceiling, self.spans(ceiling, longest)):
            lowest = min(cover.peak + cover.tail for cover in self.found.values())
            if min(cover.tail for cover in covers) + ceiling // 2 > lowest:  # the tail has eaten the gain
                return
            ceiling = min(int(ceiling * step), max(cover.peak for cover in covers) - 1)

    def polish(self, spans: tuple[Span, ...]) -> None:
        """Change one node's choices at a time in the best cover with these regions, for as long as that helps."""
        best = None
        while best != (best := next(cover for cover in self.ranked() if cover.spans == spans)):
            for span, cut in zip(spans, best.cuts, strict=True):
                self.styles[span] = [cut.style, *self.variations(cut.style)]
            for steps in NEAR:
                self.cover(int(best.peak * FINEST**steps), spans)

    def cover(self, ceiling: int, spans: Iterable[Span]) -> list[Cover]:
        """Those under the ceiling that no other beats in both tail and work."""
        lasts: list[list[int]] = [[] for _ in self.live]
        for first, last in spans:
            lasts[first].append(last)
        before: list[list[Cover]] = [[Cover(0, 0, 0)], *([] for _ in self.live)]  # covers of the nodes before each
        for node, live in enumerate(self.live):
            covers = _unbeaten(before[node])
            if live <= ceiling:
                before[node + 1] += [cover.then(live) for cover in covers]
            for last in lasts[node] if covers else ():
                longer = [cover.then(*cut.price, cut) for cut in self.cuts((node, last), ceiling) for cover in covers]
                before[last + 1] += [cover for cover in longer if cover.work <= self.most_work]
        covers = [cover for cover in _unbeaten(before[-1]) if cover.cuts]
        for cover in covers:
            self.found.setdefault(cover[:3], cover)
        return covers

    def cuts(self, span: Span, ceiling: int) -> Iterator[Cut]:
        if span not in self.styles:
            self.styles[span] = self.first_styles(*span)
        for style in self.styles[span]:
            if not self.keep_going():
                raise OutOfTime
            if cut := self.cutter(style).under(ceiling):
                yield cut

    def spans(self, ceiling: int, longest: int) -> Iterator[Span]:
        """A region takes in a node that is under the ceiling only to begin or end where fewer bytes cross."""
        crossing = self.crossing
        for first in (node for node in range(len(self.live)) if crossing[node] < ceiling):
            narrowest = None  # since the last node above the ceiling
            for last in range(first, min(first + longest, len(self.live))):
                if not (axis := self.axis(first, last)) and not (self.can_split[1][last] or self.can_split[2][last]):
                    break
                if self.live[last] > ceiling:
                    narrowest = ceiling
                elif narrowest is None and crossing[last + 1] <= crossing[first]:
                    break
                if narrowest is not None and crossing[last + 1] < narrowest:
                    narrowest = crossing[last + 1]
                    if axis:
                        yield first, last

    def axis(self, first: int, last: int) -> int | None:
        """The longer side of the output leaves the thinner halo. With overlap rows count double, as they can nest."""
        usable = [axis for axis in (1, 2) if all(self.can_split[axis][first : last + 1])]
        outputs, weights = self.graph.nodes[last].outputs, {1: 1 + self.prices.overlaps, 2: 1}
        return max(usable, key=lambda axis: weights[axis] * self.graph.tensors[outputs[0]].shape[axis], default=None)

    def first_styles(self, first: int, last: int) -> list[Region]:
        """The fewest nodes, the least work, and one between. Each also with what the first node writes made again."""
        plain = Region(first, last, (), self.axis(first, last) or 1)
        trimmed, padded, remade = self.choices(plain)
        styles = [plain, replace(plain, trimmed=trimmed), replace(plain, trimmed=trimmed, padded=padded)]
        styles += [replace(style, remade=remade & {first}) for style in styles]
        return list(dict.fromkeys(styles))

    def variations(self, style: Region) -> Iterator[Region]:
        trimmed, padded, remade = self.choices(style)
        yield from (replace(style, trimmed=style.trimmed ^ {node}) for node in sorted(trimmed))
        yield from (replace(style, padded=style.padded ^ {node}) for node in sorted(padded))
        yield from (replace(style, remade=style.remade ^ {node}) for node in sorted(remade))

    def choices(self, region: Region) -> tuple[frozenset[int], ...]:
        """The nodes that may be worth trimming, padding and remaking."""
        graph, nodes = self.graph, {number: self.graph.nodes[number] for number in region.nodes}
        reaches = {number: reach_of(graph, node, region.axis) for number, node in nodes.items()}
        spoilers = [number for number, reach in reaches.items() if reach.is_same and reach.span > 1]
        reads = [index for node in nodes.values() for index in set(node.inputs)]
        return (
            frozenset(nodes if spoilers else ()),
            frozenset(number for number in spoilers if can_be_padded(graph, nodes[number], region.axis)),
            frozenset(number for number, node in nodes.items() if reads.count(node.outputs[0]) > 1),
        )


def _alive_before(graph: SubgraphSpec) -> list[dict[int, int]]:
    """Before each node, and after the last: the tensors that are alive, each with the last node that reads it."""
    last_read = {index: number for number, node in enumerate(graph.nodes) for index in node.inputs}
    last_read |= dict.fromkeys(graph.outputs, len(graph.nodes))
    alive = [{index: last_read[index] for index in graph.inputs if index in last_read}]
    for number, node in enumerate(graph.nodes):
        alive.append({i: last_read[i] for i in (*alive[-1], *node.outputs) if last_read.get(i, -1) > number})
    return alive


def _unbeaten(covers: Iterable[Cover]) -> list[Cover]:
    kept: list[Cover] = []
    for cover in sorted(covers, key=lambda cover: (cover.tail, cover.work, cover.peak)):
        if not kept or cover.work < kept[-1].work:
            kept.append(cover)
    return kept

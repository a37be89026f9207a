"""Where to cut one region so that its bytes stay under a ceiling: each strip as tall as will fit.

So strips differ. An early one shares the arena with the whole input, and a late one with its neighbours' results.
"""

from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from arenalab.graph.model import SubgraphSpec
from arenalab.optimizer.strips.draft import MOST_JOINED, Draft, joining
from arenalab.optimizer.strips.prices import Price, Prices, in_head
from arenalab.optimizer.strips.region import Recipe, Region
from arenalab.optimizer.strips.rewrite import Strip

MOST_STRIPS = 48


class Cut(NamedTuple):
    """A way to cut a region. Its tail and work are those that it adds."""

    price: Price
    style: Region  # with no cuts
    cuts: tuple[int, ...]
    release: int | None

    @property
    def region(self) -> Region:
        return replace(self.style, cuts=self.cuts, release=self.release)

    def mirrored(self, length: int) -> "Cut":
        """The same strips from the other end, at about the same price."""
        style = replace(self.style, backwards=not self.style.backwards)
        return self._replace(style=style, cuts=tuple(length - row for row in reversed(self.cuts)))


class Cutter:
    """`last_read` gives the last node that needs each tensor that is alive when the region begins."""

    def __init__(self, graph: SubgraphSpec, style: Region, last_read: dict[int, int], prices: Prices) -> None:
        self.graph, self.style, self.prices = graph, style, prices
        self.recipe = recipe = Recipe(graph, style)
        self.length = recipe.length
        dying = {index for index in recipe.inputs if last_read.get(index, 0) <= style.last}
        self.input_bytes = sum(in_head(graph.tensors[index]) for index in dying)
        self.waiting_bytes = sum(in_head(graph.tensors[index]) for index in last_read.keys() - dying)
        self.outputs = [in_head(graph.tensors[index]) for index in recipe.outputs]
        inputs, outputs = ([graph.tensors[index] for index in maps] for maps in (recipe.inputs, recipe.outputs))
        self.joining_bytes = sum(self.outputs) + (0 if prices.nests(outputs, style.axis) else max(self.outputs))
        self.slices_nest = dying == set(recipe.inputs) and prices.nests(
            inputs, style.axis
        )  # then all are cut first, at no cost
        whole = [prices.of_node(graph.nodes[number], graph.tensors, number) for number in style.nodes]
        self.whole = Price(0, sum(price.tail for price in whole), sum(price.work for price in whole))
        join = joining(recipe.outputs[:1], style.axis, recipe.outputs[0], graph.tensors[recipe.outputs[0]].type)
        self.join = prices.of_node(join, graph.tensors)
        self.strips: dict[tuple[bool, bool, int], tuple[Price, int]] = {}

    def under(self, ceiling: int) -> Cut | None:
        """`tallest` does not foresee the halos of strips that it has yet to cut, so it may have to aim lower."""
        if self.waiting_bytes + self.joining_bytes > ceiling:
            return None
        margin = 0
        while edges := self.tallest(ceiling - margin):
            cut = self.priced(edges)
            if cut.price.peak <= ceiling:
                return cut
            margin += max(cut.price.peak - ceiling, margin // 2)
        return None

    def tallest(self, ceiling: int) -> list[int]:
        """The rows at which strips begin, and the length. Empty if even one row is too much."""
        edges, is_released = [0], self.slices_nest
        while (start := edges[-1]) < self.length:
            room = ceiling - self.waiting_bytes - self.done(start)
            is_released = is_released or self.input_bytes + self.strip(start, self.length)[1] <= room
            if start and is_released and self.strip(start, self.length)[0].peak <= room:
                return [*edges, self.length]

            def alive(stop: int, start: int = start, is_released: bool = is_released) -> int:
                rest = self.input_bytes
                rest = min(rest, self.strip(stop, self.length)[1]) if is_released else rest
                return self.strip(start, stop)[0].peak + rest

            rows = bisect_right(range(start + 1, self.length), room, key=alive)
            if not rows or len(edges) == MOST_STRIPS:
                break
            edges.append(start + rows)
        return []

    def priced(self, edges: list[int]) -> Cut:
        """With the inputs released before whichever strip gives the lowest peak."""
        strips, slices = zip(*(self.strip(*rows) for rows in pairwise(edges)), strict=True)
        done, count = [self.done(start) for start in edges], len(strips)
        held = [done[n] + self.input_bytes + strips[n].peak for n in range(count)]
        released = [done[n] + sum(slices[n + 1 :]) + strips[n].peak for n in range(count)]
        peak, _, release = min(
            (max(*held[:n], done[n] + self.input_bytes + sum(slices[n:]), *released[n:]), -n, n) for n in range(count)
        )
        if self.slices_nest:
            rests = [min(self.input_bytes, self.strip(stop, self.length)[1]) for stop in edges[1:-1]] + [0]
            peak, release = max(done[n] + rests[n] + strips[n].peak for n in range(count)), 0
        peak = self.waiting_bytes + max(peak, self.joining_bytes)
        joins = len(self.outputs) * -(-(count - 1) // (MOST_JOINED - 1))
        tail = sum(strip.tail for strip in strips) + joins * self.join.tail
        work = sum(strip.work for strip in strips) + len(self.outputs) * self.join.work
        price = Price(peak, tail - self.whole.tail, work - self.whole.work)
        return Cut(price, self.style, tuple(edges[1:-1]), None if release == count - 1 else release)

    def done(self, rows: int) -> int:
        """The bytes of results once this many rows are finished."""
        return sum(self.outputs) * rows // self.length

    def strip(self, start: int, stop: int) -> tuple[Price, int]:
        """A strip's price, and the bytes that it cuts from the inputs. Away from the edges, only its height matters."""
        key = start == 0, stop == self.length, stop - start
        if key not in self.strips:
            draft = Draft(self.graph.tensors, {})
            strip = Strip(draft, self.recipe, 0, range(start, stop))
            strip.cut_inputs()
            slices = sum(in_head(draft.tensors[index]) for index in draft.pieces)
            self.strips[key] = self.prices.of_draft(draft, list(strip.run().values())), slices
        return self.strips[key]

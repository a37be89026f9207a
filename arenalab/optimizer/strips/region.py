"""A run of nodes, where it is cut, and the steps that each of its strips takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np

from arenalab.common.arguments import Count, Rule, checked, list_of, one_of, shown, whole
from arenalab.common.errors import UsageError
from arenalab.common.wording import printable
from arenalab.graph.model import Node, SubgraphSpec, TensorSpec
from arenalab.graph.pieces import NO_NODE
from arenalab.optimizer.head_sharing import writes_each_once
from arenalab.optimizer.strips.draft import PAD_VERSIONS
from arenalab.optimizer.strips.reach import (
    PADS,
    Reach,
    can_be_padded,
    maps_of,
    obstacle,
    paddings_of,
    reach_of,
    same_paddings,
)

Nodes = Annotated[frozenset[int], Rule("a set of nodes", lambda nodes: frozenset(list_of(whole(0)).convert(nodes)))]


@checked
@dataclass(frozen=True)
class Region:
    """Nodes `first` to `last` of the main subgraph. `cuts` are the rows of `last`'s output at which a new strip begins.

    The fields after `axis` change what the strips cost, never what they compute.
    """

    first: Count
    last: Count
    cuts: Sequence[Count]
    axis: Annotated[int, one_of(1, 2)] = 1  # 2 cuts columns instead of rows
    trimmed: Nodes = frozenset()  # a SLICE first drops the rows that these do not need
    padded: Nodes = frozenset()  # these SAME convolutions become a PAD and a VALID one, which spoils no rows
    remade: Nodes = frozenset()  # these run again for each reader, so that their output need not wait
    release: Count | None = None  # before this strip, copy out the later ones' rows, to free the region's inputs
    backwards: bool = False  # the last strip runs first, so that the output can trail the input up the arena

    @property
    def nodes(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def strips(self) -> int:
        return len(self.cuts) + 1


class StripStep(NamedTuple):
    node: Node
    copy_of: int  # the node's number in the model
    reach: Reach
    maps: tuple[int, ...]  # the inputs that are cut
    is_trimmed: bool
    paddings: np.ndarray | None = None  # of a PAD, on the whole map


class Recipe:
    """What every strip of a region does. Maps are numbered as the graph's tensors, and new ones after those."""

    def __init__(self, graph: SubgraphSpec, region: Region) -> None:
        self.graph, self.region, self.axis = graph, region, region.axis
        self.maps = list(graph.tensors)
        self.steps: list[StripStep] = []
        self.writers = {graph.nodes[number].outputs[0]: number for number in region.nodes}
        self.read: set[int] = set()
        for number in region.nodes:
            self.add(number, graph.nodes[number].outputs[0])
        read_later = {*graph.outputs, *(index for node in graph.nodes[region.last + 1 :] for index in node.inputs)}
        self.outputs = [index for index in self.writers if index in read_later or index not in self.read]
        self.inputs = sorted(self.read - self.writers.keys())
        self.inner = [index for index in self.writers if index not in self.outputs]  # these never exist whole again
        self.length = self.length_of(graph.nodes[region.last].outputs[0])

    def add(self, number: int, output: int) -> None:
        graph, node = self.graph, self.graph.nodes[number]
        sources = {index: self.source(index) for index in dict.fromkeys(maps_of(graph, node, self.axis))}
        copy = replace(node, inputs=tuple(sources.get(index, index) for index in node.inputs), outputs=(output,))
        reach, is_trimmed = reach_of(graph, node, self.axis), number in self.region.trimmed
        paddings = paddings_of(graph, node) if node.op in PADS else None
        step = StripStep(copy, number, reach, tuple(sources.values()), is_trimmed, paddings)
        self.steps += self.padded(step) if number in self.region.padded else [step]

    def source(self, index: int) -> int:
        """The map to read for this tensor: itself, or one that is made afresh."""
        if index in self.read and self.writers.get(index) in self.region.remade:
            again = self.new_map(self.maps[index])
            self.add(self.writers[index], again)
            return again
        self.read.add(index)
        return index

    def padded(self, step: StripStep) -> list[StripStep]:
        """SAME is a PAD followed by VALID. Apart, the PAD can leave out the edges at which a strip goes on."""
        node, x, reach = step.node, self.maps[step.maps[0]], step.reach
        paddings = same_paddings(self.graph, self.graph.nodes[step.copy_of])
        shape = tuple((paddings.sum(1) + x.shape).tolist())
        wide = self.new_map(replace(x, name=f"pad_{step.copy_of}", shape=shape, shape_signature=None))
        pad = Node("PAD", step.maps, (wide,), version=PAD_VERSIONS[x.type])
        valid = replace(node, inputs=(wide, *node.inputs[1:]), options={**node.options, "padding": "VALID"})
        edges = Reach(reach.length, before=reach.before, after=reach.after)
        return [
            StripStep(pad, NO_NODE, edges, step.maps, step.is_trimmed, paddings),
            StripStep(valid, step.copy_of, Reach(shape[self.axis], reach.span, reach.stride), (wide,), False),
        ]

    def new_map(self, spec: TensorSpec) -> int:
        self.maps.append(spec)
        return len(self.maps) - 1

    def length_of(self, index: int) -> int:
        return self.maps[index].shape[self.axis]

    def share(self, index: int, strip: range) -> range:
        """The rows of any map that are a strip's own: the same part of it as of the last node's output."""
        length = self.length_of(index)
        return range(strip.start * length // self.length, strip.stop * length // self.length)

    def needs(self, strip: range) -> dict[int, range]:
        """The rows of each map that a strip must have right. Work backwards: the halo grows with every window."""
        needs = {index: rows for index in self.outputs if (rows := self.share(index, strip))}
        for step in reversed(self.steps):
            if output := needs.get(step.node.outputs[0]):
                rows = step.reach.needs(output)
                for index in step.maps:
                    others = needs.get(index, rows)
                    needs[index] = range(min(rows.start, others.start), max(rows.stop, others.stop))
        return needs


def require_sound(graph: SubgraphSpec, regions: Sequence[Region]) -> None:
    """`regions` are sorted."""
    if not writes_each_once(graph):
        raise UsageError("The graph writes a tensor twice, so it cannot run in strips. Export the model again.")
    for earlier, later in pairwise(regions):
        if later.first <= earlier.last:
            raise UsageError(f"Node {later.first} is in two regions. End the first one earlier.")
    for region in regions:
        if not region.first <= region.last < len(graph.nodes):
            wanted = f"Give first ≤ last, among the nodes 0 to {len(graph.nodes) - 1}"
            raise UsageError(f"There is no region from node {region.first} to node {region.last}. {wanted}.")
        for number in region.nodes:
            node = graph.nodes[number]
            if why := obstacle(graph, node, region.axis):
                raise UsageError(f"Node {number} ({printable(node.op)}) cannot run in strips: {why}. Leave it out.")
            if number in region.padded and not can_be_padded(graph, node, region.axis):
                raise UsageError(f"Node {number} is no SAME convolution of several rows. Take it out of `padded`.")
        length = graph.tensors[graph.nodes[region.last].outputs[0]].shape[region.axis]
        if not region.cuts or any(start >= stop for start, stop in pairwise([0, *region.cuts, length])):
            raise UsageError(
                f"Node {region.last} gives {length} rows, so the cuts must rise from 1 to at most {length - 1}. "
                f"They are {shown(list(region.cuts))}."
            )

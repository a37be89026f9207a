"""An order of a subgraph's nodes that keeps fewer bytes alive at once.

The bytes alive after some nodes have run depend on which nodes, not on their order. So the search is over sets of
nodes, one node larger each round, keeping the most promising: a beam, which is widened until it drops nothing.
A set of nodes is an integer with a bit for each.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import nsmallest
from itertools import pairwise
from typing import NamedTuple

from arenalab.graph.model import Node, SubgraphSpec
from arenalab.kernels import memory_only
from arenalab.optimizer.head_sharing import Sharing, writes_each_once

BEAM_WIDTHS = (1, 16, 128, 1024)
# BUILTIN_ begins the name of an operator that is newer than the schema here.
STATEFUL_PREFIXES = ("RANDOM_", "MULTINOMIAL", "HASHTABLE", "STABLEHLO_RNG", "STABLEHLO_CUSTOM", "BUILTIN_")
RESOURCE_OPERATORS = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")


def is_stateful(node: Node, graph: SubgraphSpec) -> bool:
    """Whether it may do more than turn its inputs into its outputs."""
    is_opaque = node.is_custom and node.op not in memory_only.OPERATORS.values()
    if is_opaque or node.callees or node.op in RESOURCE_OPERATORS or node.op.startswith(STATEFUL_PREFIXES):
        return True
    tensors = (graph.tensors[index] for index in node.inputs + node.outputs if index >= 0)
    return any(tensor.is_variable or tensor.type in ("resource", "variant") for tensor in tensors)


def predecessors(graph: SubgraphSpec) -> list[set[int]]:
    """For each node, those that must run before it."""
    once = writes_each_once(graph)
    writers: dict[int, int] = {}
    needs = []
    for number, node in enumerate(graph.nodes):
        needs.append({writers[index] for index in node.inputs if index in writers})
        writers |= dict.fromkeys(node.outputs, number)
    in_sequence = [number for number, node in enumerate(graph.nodes) if not once or is_stateful(node, graph)]
    for earlier, later in pairwise(in_sequence):
        needs[later].add(earlier)
    return needs


class Partial(NamedTuple):
    """The start of an order. The lower it sorts, the more promising it is."""

    peak: int
    alive: int
    done: int
    ready: tuple[int, ...]
    last: int | None = None
    before: "Partial | None" = None

    def order(self) -> list[int]:
        nodes, partial = [], self
        while partial.before and partial.last is not None:
            nodes.append(partial.last)
            partial = partial.before
        return nodes[::-1]


class OrderSearch:
    """`sizes` has the head's bytes by tensor. `extra` has what a node needs while it runs: scratch and callees."""

    def __init__(self, sharing: Sharing, sizes: Mapping[int, int], extra: Mapping[int, int]) -> None:
        graph, values = sharing.graph, sharing.values
        self.count = len(graph.nodes)
        self.size = [sizes.get(index, 0) for index in range(len(values))]
        self.extra = [extra.get(number, 0) for number in range(self.count)]
        self.inputs = set(graph.inputs)
        self.reads = [sharing.reads(node) for node in graph.nodes]
        self.makes = [[index for index in node.outputs if values[index] == index] for node in graph.nodes]
        self.targets = [sharing.targets(node) for node in graph.nodes]
        self.readers: defaultdict[int, int] = defaultdict(int)
        for number, read in enumerate([*self.reads, [values[index] for index in graph.outputs]]):
            for value in read:  # the caller counts as one more node, which never runs
                self.readers[value] |= 1 << number
        self.needs = predecessors(graph)
        self.followers: list[list[int]] = [[] for _ in graph.nodes]
        for number, needed in enumerate(self.needs):
            for earlier in needed:
                self.followers[earlier].append(number)
        self.order = list(range(self.count))
        self.peak, self.bound = self.measure(self.order)

    def improve(self, keep_going: Callable[[], bool]) -> bool:
        """Lower `peak` until it meets `bound`, or the widest beam has been tried. False if it was stopped first."""
        return all(self.peak <= self.bound or self.beam(width, keep_going) for width in BEAM_WIDTHS)

    def beam(self, width: int, keep_going: Callable[[], bool]) -> bool:
        partials, complete = [self.start(self.bound)], True
        for _ in range(self.count):
            best: dict[int, Partial] = {}
            for partial in partials:
                if not keep_going():
                    return False
                for longer in self.extensions(partial):
                    if longer.peak < (best[longer.done].peak if longer.done in best else self.peak):
                        best[longer.done] = longer
            complete = complete and len(best) <= width
            partials = nsmallest(width, best.values())
        if partials:
            order = partials[0].order()
            self.order, (self.peak, bound) = order, self.measure(order)
            self.bound = max(self.bound, bound)
        if complete:
            self.bound = self.peak
        return True

    def extensions(self, partial: Partial) -> Iterator[Partial]:
        costs = []
        for node in partial.ready:
            during, after = self.cost(node, partial.done, partial.alive)
            if during <= partial.peak and after <= partial.alive:  # nothing is gained by putting it off
                costs = [(node, during, after)]
                break
            costs.append((node, during, after))
        for node, during, after in costs:
            if during < self.peak:
                done = partial.done | 1 << node
                freed = [later for later in self.followers[node] if all(done >> n & 1 for n in self.needs[later])]
                ready = tuple(sorted({*partial.ready, *freed} - {node}))
                yield Partial(max(partial.peak, during), after, done, ready, node, partial)

    def start(self, peak: int) -> Partial:
        alive = self.bytes(index for index in self.inputs if self.readers[index])
        return Partial(peak, alive, 0, tuple(number for number, needed in enumerate(self.needs) if not needed))

    def cost(self, node: int, done: int, alive: int) -> tuple[int, int]:
        """The bytes alive while `node` runs, and afterwards."""
        waiting = ~(done | 1 << node)
        dying = [value for value in self.reads[node] if not self.readers[value] & waiting]
        in_place = any(value in dying for value in self.targets[node])
        during = alive + self.extra[node] + (0 if in_place else self.bytes(self.makes[node]))
        return during, alive - self.bytes(dying) + self.bytes(v for v in self.makes[node] if self.readers[v])

    def measure(self, order: list[int]) -> tuple[int, int]:
        """An order's peak, and a figure that no order can go below."""
        peak = bound = self.bytes(self.inputs)
        alive, done, fullest = self.start(0).alive, 0, None
        for node in order:
            during, alive = self.cost(node, done, alive)
            done |= 1 << node
            if during > peak:
                peak, fullest = during, node
        return peak, bound if fullest is None else max(bound, self.unavoidable(fullest))

    def unavoidable(self, node: int) -> int:
        """What is alive at `node` in every order: values made by its ancestors and read by it or its descendants."""
        earlier, later = {node}, 1 << node | 1 << self.count
        for number in range(node, 0, -1):
            if number in earlier:
                earlier |= self.needs[number]
        for number in range(node, self.count):
            if any(later >> needed & 1 for needed in self.needs[number]):
                later |= 1 << number
        made = self.inputs.union(*(self.makes[number] for number in earlier - {node}))
        alive = self.bytes(value for value in made if self.readers[value] & later)
        return self.cost(node, ~later, alive)[0]

    def bytes(self, values: Iterable[int]) -> int:
        return sum(self.size[value] for value in values)

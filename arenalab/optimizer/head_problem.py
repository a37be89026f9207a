"""Micro's head as a packing problem whose answer can be stored in the model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from time import monotonic

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.graph.model import Model, SubgraphSpec, TensorId
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.targets.target import Target
from arenalab.optimizer.head_sharing import Sharing
from arenalab.optimizer.node_order import OrderSearch
from arenalab.packing.placing import place_quickly
from arenalab.packing.planners import by_size, lowest_gap, no_reuse
from arenalab.packing.problem import Buffer, floor, height, live_bytes, round_up
from arenalab.packing.record import Packing
from arenalab.packing.solve import INTERRUPTED, OUT_OF_TIME, solve

SCRATCH_IN_THE_WAY = "The gap is room for buffers that Micro places itself, whose offsets no plan can fix."

Orders = dict[int, list[int]]  # by subgraph: its nodes' present numbers, in the order that they should run


class HeadProblem:
    """The buffers of `plan`, which is Micro's own, and the lowest placing of them so far.

    The placing must be right on all of `builds`, and leave the inputs in `kept` whole. With `share`, tensors that may
    have one offset are one buffer. `orders` says how the plan's model was reordered. The main subgraph's
    `unshared` tensors are buffers of their own.
    """

    def __init__(
        self,
        plan: MicroPlan,
        builds: Sequence[Target],
        kept: Collection[int],
        share: bool,
        orders: Orders,
        unshared: Collection[int] = (),
    ) -> None:
        self.plan, self.orders = plan, orders
        model, blocks = plan.trace.model, plan.layout.blocks
        self.sizes = {block.tensor: round_up(block.bytes, ALIGNMENT) for block in blocks}
        self.scratch = {block.tensor for block in blocks if block.is_temporary}
        free = self.sizes.keys() - self.scratch - left_to_micro(model)
        if not all(build.sdk.reads_plan_by_subgraph for build in builds):
            free -= misread(self.sizes.keys() - self.scratch)
        not_in_place = {op for build in builds for op in build.not_in_place}
        shared = free - {TensorId(0, index) for index in unshared} if share else set()
        self.sharings = [
            Sharing(graph, {id.index for id in shared if id.subgraph == number}, not_in_place)
            for number, graph in enumerate([with_inputs_kept(model.main, kept), *model.subgraphs[1:]])
        ]
        roots = [sharing.roots() for sharing in self.sharings]
        groups = defaultdict(list)
        for block in sorted(blocks, key=lambda block: (block.is_temporary, block.tensor)):  # as Micro numbers them
            subgraph, index = block.tensor
            groups[subgraph, roots[subgraph][index] if block.tensor in free else index].append(block)
        self.buffers = [
            Buffer(number, self.sizes[group[0].tensor], min(b.first for b in group), max(b.last for b in group))
            for number, group in enumerate(groups.values())
        ]
        self.members = [[block.tensor for block in group] for group in groups.values()]
        keeps = free & {TensorId(0, index) for index in kept}
        start, end = min((block.first for block in blocks), default=0), len(plan.layout.columns) - 1
        on_top = {number for number, members in enumerate(self.members) if keeps.intersection(members)}
        self.kept = [Buffer(number, self.buffers[number].size, start, end) for number in sorted(on_top)]
        self.stored = [b for b in self.buffers if self.members[b.id][0] in free and b.id not in on_top]
        for buffer in self.kept:
            self.buffers[buffer.id] = buffer
        self.online = [buffer for buffer in self.buffers if self.members[buffer.id][0] not in free]
        self.lower_bound = floor(self.buffers)
        self.head = plan.head_bytes
        self.offsets: dict[TensorId, int] = {}  # none: Micro's own plan
        self.note = ""
        self.is_settled = False  # more time would not close the gap
        if self.kept:  # Micro's own plan may not keep them
            self.head = sum(buffer.size for buffer in self.buffers) + 1
            self.offer(no_reuse(self.stored + self.online, ALIGNMENT))

    def pack(self, seconds: float, on_progress: Callable[[], None], quick: bool) -> None:
        """Lower `head` and raise `lower_bound`. Ctrl-C is raised again once the best plan is kept."""
        deadline = monotonic() + seconds
        if self.head == self.lower_bound:
            return
        packing = self.solve(self.stored + self.online, seconds, on_progress, quick)
        self.lower_bound = max(self.lower_bound, packing.lower_bound + self.kept_bytes)
        note = packing.note
        if self.head > packing.height + self.kept_bytes:  # Micro did not find the gaps that were left for its scratch
            joined = self.solve(self.with_scratch_joined(), max(0, deadline - monotonic()), on_progress, quick)
            note = packing.note or joined.note
        self.is_settled = not note
        self.note = (
            note.removeprefix(OUT_OF_TIME).strip() if note else SCRATCH_IN_THE_WAY * (self.head > self.lower_bound)
        )

    @property
    def kept_bytes(self) -> int:
        return sum(buffer.size for buffer in self.kept)

    def solve(self, buffers: list[Buffer], seconds: float, on_progress: Callable[[], None], quick: bool) -> Packing:
        offered = None

        def offer(packing: Packing) -> None:
            nonlocal offered
            if packing.height + self.kept_bytes < self.head and packing.height != offered:
                self.offer(packing.offsets)
                offered = packing.height
            on_progress()

        capacity = self.lower_bound - self.kept_bytes
        packing = solve(buffers, ALIGNMENT, seconds=seconds, capacity=capacity, on_progress=offer, quick=quick)
        if packing.note == INTERRUPTED:
            self.offer(packing.offsets)
            raise KeyboardInterrupt
        offer(packing)
        return packing

    def offer(self, offsets: dict[int, int]) -> None:
        """Only tensors' offsets can be stored. Micro then puts the rest, largest first, into the lowest gaps.

        It takes a kept input for such a gap once its last reader has run. So those go on top of everything.
        """
        offsets = {buffer.id: offsets[buffer.id] for buffer in self.stored}
        if self.online:
            offsets = place_quickly(self.stored + by_size(self.online, ALIGNMENT), lowest_gap, ALIGNMENT, offsets)
        head = height(self.stored + self.online, offsets)
        for buffer in self.kept:
            offsets[buffer.id], head = head, head + buffer.size
        if head < self.head:
            self.head = head
            self.offsets = {id: offsets[b.id] for b in self.stored + self.kept for id in self.members[b.id]}

    def with_scratch_joined(self) -> list[Buffer]:
        """One gap for all of a node's scratch, which Micro cannot fail to use."""
        totals: Counter[tuple[int, int]] = Counter()
        for buffer in self.online:
            totals[buffer.first, buffer.last] += buffer.size
        numbered = enumerate(totals.items(), len(self.buffers))
        return self.stored + [Buffer(number, size, *life) for number, (life, size) in numbered]

    def live(self) -> dict[int, int]:
        """The bytes alive at each step where that can change."""
        return live_bytes(self.buffers)

    @property
    def fullest_step(self) -> int:
        """-1 stands for the tensors that Micro never reaches."""
        alive = self.live()
        return max(alive, key=lambda step: (alive[step], step != 0), default=0)

    def live_by_node(self) -> list[int]:
        """The most bytes alive while each node of the main subgraph runs, in the subgraphs that it calls too."""
        changes, live, node = self.live(), 0, 0
        most = [0] * len(self.plan.trace.model.main.nodes)
        for step, (subgraph, number) in enumerate(self.plan.layout.columns):
            live, node = changes.get(step, live), node if subgraph else number or 0
            most[node] = max(most[node], live)
        return most

    def holder(self, buffer: Buffer, step: int) -> TensorId:
        """Of the tensors that share a buffer, the latest to be born by `step`."""
        births = {id: self.plan.state.tensors[id].first or 0 for id in self.members[buffer.id]}
        return max((id for id in births if births[id] <= step), key=births.__getitem__)

    def better_orders(self, keep_going: Callable[[], bool]) -> tuple[Orders, bool]:
        """For each subgraph that Micro runs and that could keep fewer bytes alive; and whether time ran out."""
        graphs, tensors = self.plan.trace.model.subgraphs, self.plan.state.tensors
        reached = {subgraph for subgraph, _ in self.plan.layout.columns}
        calls = {number: {c for node in graphs[number].nodes for c in node.callees} & reached for number in reached}
        peaks: dict[int, int] = {}
        orders, is_cut_short = {}, False
        for number in TopologicalSorter(calls).static_order():  # callees first
            nodes = enumerate(graphs[number].nodes)
            extra = Counter({n: max((peaks.get(c, 0) for c in node.callees), default=0) for n, node in nodes})
            sizes = {id.index: size for id, size in self.sizes.items() if id.subgraph == number}
            for index in sizes:
                if (owner := tensors[TensorId(number, index)].owner) is not None:
                    extra[owner] += sizes[index]
            search = OrderSearch(self.sharings[number], sizes, extra)
            is_cut_short |= not search.improve(keep_going)
            peaks[number] = search.peak
            if search.order != sorted(search.order):
                orders[number] = search.order
        return orders, is_cut_short


def with_inputs_kept(graph: SubgraphSpec, kept: Collection[int]) -> SubgraphSpec:
    """To whatever works out lives, an input that must survive is one more output."""
    return replace(graph, outputs=(*graph.outputs, *kept))


def misread(planned: Collection[TensorId]) -> set[TensorId]:
    """Some SDKs give tensor i of every subgraph the plan's i-th offset. With none stored for these, no harm is done."""
    return {each for id in planned if id.subgraph for each in (id, TensorId(0, id.index))}


def left_to_micro(model: Model) -> set[TensorId]:
    """Tensors that must have no stored offset, because of a slip in Micro.

    For variable i of any subgraph it looks at the plan's i-th offset, and gives the variable no memory if one is set.
    """
    ids = [TensorId(n, index) for n, graph in enumerate(model.subgraphs) for index in range(len(graph.tensors))]
    return {ids[id.index] for id in ids if model.subgraphs[id.subgraph].tensors[id.index].is_variable}

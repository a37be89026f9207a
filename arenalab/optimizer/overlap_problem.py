"""Micro's head as a packing problem in which outputs may overlap inputs, in the main subgraph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from time import monotonic

from arenalab.graph.model import Node
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.planning.overlap import Overlaps, rule_on_micro
from arenalab.optimizer.baseline import scratch_by_node
from arenalab.optimizer.head_problem import SCRATCH_IN_THE_WAY, HeadProblem
from arenalab.optimizer.head_sharing import writes_each_once
from arenalab.packing.interlock import Interlock, Nest
from arenalab.packing.problem import Buffer, round_up

UNPROVEN = "The search for overlaps found no lower plan, but did not prove that there is none."


class OverlapProblem(HeadProblem):
    """It has the order and the kept inputs of `plain`. A node with the user's `scratch` has an unknown kernel."""

    def __init__(self, plain: HeadProblem, kept: Collection[int]) -> None:
        plan, self.graph = plain.plan, plain.plan.trace.model.main
        self.overlaps, unknown = Overlaps(self.graph.tensors, plan.target), scratch_by_node(plan.trace.settings)
        columns = plan.layout.columns if writes_each_once(self.graph) else ()
        self.nodes = {  # by step
            step: self.graph.nodes[number]
            for step, (subgraph, number) in enumerate(columns)
            if not subgraph and number is not None and (0, number) not in unknown
        }
        reads = Counter(index for node in self.graph.nodes for index in node.inputs)
        self.slices = {  # to nest. One that is its input's only reader is freer with a lead
            node.outputs[0]
            for node in self.nodes.values()
            if node.op == "SLICE" and self.nested_lead(node, 0) is not None and reads[node.inputs[0]] > 1
        }
        super().__init__(plan, [plan.target], kept, True, plain.orders, unshared=self.slices)
        self.buffer_of = {id.index: b for b in self.stored for id in self.members[b.id] if not id.subgraph}
        self.hosts: dict[int, Nest] = dict(self.joined())
        for id, nest in self.sliced():
            self.hosts[id] = nest
        self.nests = {id: [*self.nests_around(id)][-1] for id in self.hosts}
        self.leads = dict(self.led())
        self.lower_bound = max(self.live().values(), default=0)
        if plain.head < self.head:
            self.head, self.offsets = plain.head, plain.offsets

    def nested_lead(self, node: Node, position: int) -> int | None:
        lead = self.overlaps.nested_lead(node, position)
        return None if lead is None or lead % ALIGNMENT else lead

    def dying(self, step: int, position: int) -> Buffer | None:
        """The buffer of this input, if nothing else needs it: no other operand, no later node, and not the caller."""
        node = self.nodes[step]
        buffer = self.buffer_of.get(node.inputs[position])
        users = [index for index in (*node.inputs, *self.graph.outputs) if self.buffer_of.get(index) is buffer]
        return buffer if buffer and buffer.last == step and len(users) == 1 else None

    def placed(self, *ops: str) -> Iterator[tuple[int, Node, Buffer]]:
        """The nodes whose output a plan may place, with its buffer. Of these operators, if any are named."""
        for step, node in self.nodes.items():
            if node.inputs and node.outputs and node.outputs[0] in self.buffer_of and (node.op in ops or not ops):
                yield step, node, self.buffer_of[node.outputs[0]]

    def joined(self) -> Iterator[tuple[int, Nest]]:
        """A CONCATENATION's inputs are written where it would copy them to."""
        for step, node, whole in self.placed("CONCATENATION"):
            for position in range(len(node.inputs)):
                part, lead = self.dying(step, position), self.nested_lead(node, position)
                if part and lead is not None:
                    yield part.id, Nest(whole.id, lead)

    def sliced(self) -> Iterator[tuple[int, Nest]]:
        """A SLICE's output stays where it is, unless a node works in place on those bytes while it lives."""
        rewritten = defaultdict(list)
        for step, node, buffer in self.placed():
            if step > buffer.first and (rule := rule_on_micro(node)) and rule.writes:
                rewritten[buffer.id].append(step)
        for step, node, part in self.placed("SLICE"):
            whole, lead = self.buffer_of.get(node.inputs[0]), self.nested_lead(node, 0)
            if whole and lead is not None and node.outputs[0] in self.slices and part.id not in self.hosts:
                around = [whole.id, *(nest.host for nest in self.nests_around(whole.id))]
                if not any(step < later <= part.last for id in around for later in rewritten[id]):
                    yield part.id, Nest(whole.id, -lead)

    def nests_around(self, id: int) -> Iterator[Nest]:
        """From the innermost outwards."""
        offset = 0
        while id in self.hosts:
            id, offset = self.hosts[id].host, offset + self.hosts[id].offset
            yield Nest(id, offset)

    def nest(self, buffer: Buffer) -> Nest:
        return self.nests.get(buffer.id, Nest(buffer.id, 0))

    def led(self) -> Iterator[tuple[tuple[int, int], int]]:
        for step, node, y in self.placed():
            x = self.dying(step, 0)
            if x and self.nest(x).host != self.nest(y).host and (lead := self.overlaps.safe_lead(node)) is not None:
                yield (x.id, y.id), min(round_up(lead, ALIGNMENT), y.size)

    @property
    def has_choices(self) -> bool:
        return bool(self.nests or self.leads)

    def live(self) -> dict[int, int]:
        """Nested bytes count once, and each node overlaps as far as it may."""
        live, nested = super().live(), [self.buffers[id] for id in self.nests]

        for step in {step for buffer in nested for step in live if buffer.first <= step <= buffer.last}:
            alive = sorted((self.nest(b), b.size) for b in self.buffers if b.first <= step <= b.last)
            ends: dict[int, int] = defaultdict(int)
            for (host, offset), size in alive:
                live[step] -= min(size, max(0, ends[host] - offset))
                ends[host] = max(ends[host], offset + size)
        for (x, y), lead in self.leads.items():
            input, output = self.buffers[x], self.buffers[y]
            live[output.first] -= min(output.size - lead, input.size, output.size)
        return live

    def pack(self, seconds: float, on_progress: Callable[[], None], quick: bool) -> None:
        deadline, kept = monotonic() + seconds, self.kept_bytes

        def go_on() -> bool:
            on_progress()
            return monotonic() < deadline

        buffers = self.with_scratch_joined()
        search = Interlock(buffers, self.nests, self.leads, ALIGNMENT)
        bound = kept + search.lower(self.lower_bound - kept, self.head - kept, self.offer, go_on)
        is_exact = len(buffers) == len(self.stored + self.online)  # joining scratch may have cost something
        self.lower_bound = min(bound, self.head) if is_exact else self.lower_bound
        self.is_settled = monotonic() < deadline
        self.note = (UNPROVEN if bound < self.head else SCRATCH_IN_THE_WAY) * (
            self.is_settled and self.lower_bound < self.head
        )

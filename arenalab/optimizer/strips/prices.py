"""What nodes cost on a target, quickly enough to weigh thousands of strips. The few best are then planned in full."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from arenalab.analysis.estimates.code import has_estimates
from arenalab.analysis.estimates.instructions import instructions
from arenalab.graph.arithmetic import multiply_accumulates
from arenalab.graph.in_place import IN_PLACE, may_overlap
from arenalab.graph.model import OPTIONAL, Model, Node, SubgraphSpec, TensorSpec
from arenalab.graph.pieces import NO_NODE
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.planning.overlap import Overlaps
from arenalab.micro.sizing.arena import ENDLESS, Rehearsal
from arenalab.micro.targets.catalog import target_of
from arenalab.optimizer.strips.draft import Draft
from arenalab.optimizer.strips.reach import CONVOLUTIONS
from arenalab.packing.problem import round_up
from arenalab.settings import Settings


class Price(NamedTuple):
    peak: int  # the most bytes of head that are alive at once
    tail: int
    work: int  # in the unit of `Prices`


def in_head(tensor: TensorSpec) -> int:
    return 0 if tensor.data is not None or tensor.is_variable else round_up(tensor.bytes, ALIGNMENT)


class Prices:
    """`scratch` is what the user says that the main subgraph's nodes ask for. Each copy is taken to ask for as much."""

    def __init__(self, settings: Settings, scratch: Mapping[int, int], overlaps: bool) -> None:
        self.settings, self.scratch = settings.but(scratch={}), scratch
        self.target, self.overlaps = target_of(settings), overlaps
        self.is_timed = has_estimates(self.target)
        self.unit = "instructions" if self.is_timed else "multiplications"
        self.known: dict[tuple[object, ...], Price] = {}
        self.leads: dict[tuple[object, ...], int | None] = {}

    def work(self, graph: SubgraphSpec, nodes: Iterable[Node]) -> int:
        """Instructions where they can be estimated. Elsewhere the convolutions' products, which strips repeat."""
        if self.is_timed:
            return sum(instructions(graph, node) or 0 for node in nodes)
        return sum(multiply_accumulates(graph, node) for node in nodes if node.op in CONVOLUTIONS)

    def of_draft(self, draft: Draft, results: Collection[int]) -> Price:
        """Its nodes, run in order. Only pieces are counted as alive, and `results` are kept to the end."""
        sizes = {index: in_head(draft.tensors[index]) for index in draft.pieces}
        last_read = {index: number for number, node in enumerate(draft.nodes) for index in node.inputs}
        cut_out = {node.outputs[0] for node in draft.nodes if node.inputs[0] not in sizes and node.op == "SLICE"}
        alive = peak = tail = work = 0
        for number, node in enumerate(draft.nodes):
            [output] = node.outputs
            price = self.of_node(node, draft.tensors, draft.pieces[output].copy_of)
            dying = {i for i in node.inputs if i in sizes and last_read[i] == number and i not in results}
            new = self.growth(node, draft, dying, self.overlaps and node.inputs[0] not in cut_out)
            peak, tail, work = max(peak, alive + new + price.peak), tail + price.tail, work + price.work
            alive += sizes[output] - sum(sizes[index] for index in dying)
        return Price(peak, tail, work)

    def growth(self, node: Node, draft: Draft, dying: Collection[int], may_lead: bool) -> int:
        """The bytes that its output takes beyond those of the inputs that die with it.

        No lead is counted over rows that are nested in the region's input, as there may be no room below them.
        """
        x, y = draft.tensors[node.inputs[0]], draft.tensors[node.outputs[0]]
        copy_of = draft.pieces[node.outputs[0]].copy_of
        if _can_overwrite(node, draft.tensors, dying):
            return 0
        if not may_lead or node.inputs[0] not in dying or copy_of in self.scratch:
            return in_head(y)
        if (key := (copy_of, node.op, x.shape, y.shape)) not in self.leads:
            self.leads[key] = Overlaps(draft.tensors, self.target).safe_lead(node)
        if (lead := self.leads[key]) is None:
            return in_head(y)
        return min(in_head(y), max(round_up(lead, ALIGNMENT), in_head(y) - in_head(x), 0))

    def nests(self, maps: Iterable[TensorSpec], axis: int) -> bool:
        """Whether strips of these can lie inside them: each is one stretch of bytes, at an aligned offset."""
        return (
            self.overlaps
            and axis == 1
            and all(m.shape[0] == 1 and m.bytes // m.shape[1] % ALIGNMENT == 0 for m in maps)
        )

    def of_node(self, node: Node, tensors: Sequence[TensorSpec], copy_of: int = NO_NODE) -> Price:
        """With the record of its output. Its `peak` is its scratch, which on some targets depends on its shapes."""
        operands = tensors[node.inputs[0]].shape, tensors[node.outputs[0]].shape
        added = node.op, len(node.inputs), self.is_timed and (operands, tensors[node.outputs[0]].type)
        key = added if copy_of == NO_NODE else (copy_of, node.options.get("padding"), operands)
        if key not in self.known:
            self.known[key] = self.rehearse(node, tensors, copy_of)
        return self.known[key]

    def rehearse(self, node: Node, tensors: Sequence[TensorSpec], copy_of: int) -> Price:
        """Let Micro prepare it, in a model of its own."""
        used = [index for index in node.inputs + node.outputs if index != OPTIONAL]
        *inputs, output = (index if index == OPTIONAL else used.index(index) for index in node.inputs + node.outputs)
        lone = Node(node.op, tuple(inputs), (output,), node.options)
        graph = SubgraphSpec("", tuple(tensors[index] for index in used), (lone,), (), ())
        runtime = Rehearsal(Model("", (graph,)), self.settings)
        runtime.prepare_node_and_registration_data_from_flatbuffer()
        runtime.init_subgraphs()
        runtime.prepare_subgraphs()
        runtime.allocate_scratch_buffer_handles()
        records = runtime.records
        amounts = 1 if copy_of == NO_NODE or node.op.endswith("PAD") else 0  # its constants, of which many are shared
        tail = ENDLESS - runtime.allocator.tail + records.node + records.tensor * (1 + amounts)
        scratch = [tensor.bytes for tensor in runtime.scratch] + [self.scratch.get(copy_of, 0)]
        work = self.work(graph, [lone])
        return Price(sum(round_up(bytes, ALIGNMENT) for bytes in scratch), tail, work)


def _can_overwrite(node: Node, tensors: Sequence[TensorSpec], dying: Collection[int]) -> bool:
    rule, output = IN_PLACE.get(node.op), tensors[node.outputs[0]]
    return rule is not None and any(
        index in dying and may_overlap(rule, position, tensors[index], output)
        for position, index in enumerate(node.inputs)
    )

"""AllocateTensors on Micro: every request for memory, in order. Upstream: MicroAllocator.

It happens once. Afterwards nothing is resized, moved or freed, so a model that allocates never runs out of memory.
"""

from contextlib import suppress
from typing import NamedTuple

from arenalab.errors import KernelError, UsageError
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.kernels.op import Op
from arenalab.kernels.tensor import Tensor
from arenalab.lite.subgraph import ids
from arenalab.micro import what_if
from arenalab.micro.allocator import ALIGNMENT, Allocator, Request, smallest_capacity
from arenalab.micro.cautions import Caution
from arenalab.micro.lifetimes import Lifetimes
from arenalab.micro.offline import doubts, read_offline_plan
from arenalab.micro.planners import HeadBuffer, HeadPlanner
from arenalab.micro.records import MAX_SCRATCH_PER_NODE, RECORDS
from arenalab.micro.resource_variables import ResourceVariables, slots_needed
from arenalab.micro.subgraph import Subgraph
from arenalab.packing.problem import round_up
from arenalab.settings import Settings
from arenalab.trace.events import VariablesReset
from arenalab.trace.micro_events import ArenaCreated, OfflinePlanRead, Warned
from arenalab.trace.recorder import Recorder
from arenalab.trace.trace import Column

ENDLESS = 2**80


class Rehearsal(NamedTuple):
    """What allocating in an endless arena shows."""

    smallest: int
    decided_by: str
    slots: int  # in the table of resource variables
    chosen: dict[int, int] | None = None  # another planner's answer, kept so that it is asked only once
    timeline: tuple[Column, ...] = ()


def rehearse(model: Model, settings: Settings, slots: int | None = None) -> Rehearsal:
    if settings.resize:
        raise UsageError("Micro cannot resize: it takes every shape from the file. Export the model with that shape.")
    slots = slots_needed(model) if slots is None else slots
    runtime = MicroRuntime(model, settings, Rehearsal(ENDLESS, "", slots), backed=False)
    with suppress(KernelError):  # the real allocation will get as far, and report it
        runtime.allocate_tensors()
    return Rehearsal(*smallest_capacity(runtime.allocator.demands), slots, runtime.chosen, tuple(runtime.timeline))


class MicroRuntime:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        rehearsal: Rehearsal,
        recorder: Recorder | None = None,
        backed: bool = True,
    ) -> None:
        self.model = model
        self.settings = settings
        self.rehearsal = rehearsal
        self.is_rehearsal = rehearsal.smallest == ENDLESS
        self.recorder = recorder or Recorder(on=False)
        self.record = self.recorder.for_subgraph(0)
        self.backed = backed  # False to plan without committing memory
        self.records = RECORDS[settings.pointer_bits]
        capacity = ENDLESS if self.is_rehearsal else int(settings.arena_size or rehearsal.smallest)
        self.allocator = Allocator(capacity, self.recorder, backed, rehearsal.smallest)
        self.resources = ResourceVariables(rehearsal.slots)
        self.handles: dict[Tensor, int] = {}  # the id in each VAR_HANDLE's output
        self.vendor_scratch = what_if.vendor_scratch(model, settings)
        self.chosen = rehearsal.chosen
        self.subgraphs = [Subgraph(self, index) for index in range(len(model.subgraphs))]
        self.main = self.subgraphs[0]
        self.stored: list[Tensor] = [tensor for subgraph in self.subgraphs for tensor in subgraph.stored]
        self.scratch: list[Tensor] = []
        self.timeline: list[Column] = []
        self.warnings: dict[str, Warned] = {}

    def allocate_tensors(self) -> None:
        restated = tuple(t.sized() for t in self.stored if (t.bytes, t.kind) != (t.spec.bytes, t.spec.kind))
        self.record(ArenaCreated(self.allocator.capacity, *self.rehearsal[:2], restated))
        self.create_allocator()
        self.start_model_allocation()
        self.prepare_nodes()
        self.commit_static_memory_plan()
        self.describe_inputs_and_outputs()
        self.reset()

    def create_allocator(self) -> None:
        """With no heap, even the allocator lives in the arena."""
        take, records = self.allocator.allocate_persistent, self.records
        linear = self.settings.preserve_all_tensors
        take(records.aligned("allocator", records.linear_allocator if linear else records.allocator))
        if slots := self.resources.capacity:
            take(Request("variable table", records.variable_table))
            take(Request("variable table", records.variable_slot * slots))

    def start_model_allocation(self) -> None:
        take, records = self.allocator.allocate_persistent, self.records
        take(records.aligned("allocator", records.options_allocator))
        self.make_room_for_scratch_requests()
        take(records.aligned("subgraph records", records.subgraph * len(self.subgraphs)))
        for subgraph in self.subgraphs:
            take(records.aligned("tensor records", records.tensor * len(subgraph.stored)))  # constants too
        for subgraph in self.subgraphs:
            take(records.aligned("node records", records.node * len(subgraph.ops)))

    def prepare_nodes(self) -> None:
        """Three passes, each over every node of every subgraph, whether or not anything calls it."""
        nodes = [(subgraph, op) for subgraph in self.subgraphs for op in subgraph.ops]
        for _, op in nodes:
            if options := self.records.options(op.name):
                self.allocator.allocate_persistent(options, op)
        for subgraph, op in nodes:
            subgraph.init(op)
        for subgraph, op in nodes:
            subgraph.prepare(op)
            if scratch := subgraph.scratch[op.index]:
                self.scratch += scratch
                self.make_room_for_scratch_requests(op)

    def make_room_for_scratch_requests(self, op: Op | None = None) -> None:
        """Until there is a plan, the head holds the list of requests, with room for the next node's."""
        bytes = self.records.scratch_request * (len(self.scratch) + MAX_SCRATCH_PER_NODE)
        self.allocator.resize_head(Request("list of scratch requests", bytes), op)

    def commit_static_memory_plan(self) -> None:
        allocator, records, everything = self.allocator, self.records, self.stored + self.scratch
        if self.scratch:
            allocator.allocate_persistent(records.aligned("scratch handles", records.pointer * len(self.scratch)))
        table = records.pointer * len(self.subgraphs) + records.lifetime * len(everything)
        allocator.allocate_temp(records.aligned("table of lifetimes", table))
        offline = self.allocate_variables(read_offline_plan(self.model))
        numbers = {t: number for number, t in enumerate(everything) if t.kind is Kind.ARENA and t.bytes}
        buffers = self.mark_lifetimes(numbers)
        rows = 0 if self.settings.preserve_all_tensors else records.planner_row * len(buffers)
        allocator.allocate_temp(Request("planner's own tables", round_up(rows, ALIGNMENT)))
        plan = self.create_plan(buffers, offline)
        allocator.reset_temp_allocations()
        allocator.resize_head(Request("planned buffers", plan.head))
        for tensor in numbers:
            tensor.bind(plan.offsets[tensor.id], allocator.buffer)

    def allocate_variables(self, offline: dict[TensorId, int]) -> dict[TensorId, int]:
        """Variables go to the tail unless the offline plan places them. Returns the part of that plan that counts."""
        for tensor in (tensor for subgraph in self.subgraphs for tensor in subgraph.variables):
            if tensor.id in offline:
                tensor.kind = Kind.ARENA
            else:
                self.keep_in_tail(tensor, "variable tensor")
        planned = [tensor for tensor in self.stored + self.scratch if tensor.kind is Kind.ARENA and tensor.bytes]
        fixed = [tensor for tensor in planned if tensor.id in offline]
        if fixed:
            variables = ids([tensor for tensor in fixed if tensor.spec.is_variable])
            self.record(OfflinePlanRead(len(fixed), len(planned) - len(fixed), variables))
        return {tensor.id: offline[tensor.id] for tensor in fixed}

    def mark_lifetimes(self, numbers: dict[Tensor, int]) -> list[HeadBuffer]:
        settings, lives = self.settings, Lifetimes(self.subgraphs, list(numbers))
        self.timeline = lives.timeline
        kept = [self.tensor(find_tensor(self.model, wanted)) for wanted in settings.keep]
        lives.mark_allocation_lifetimes(numbers if settings.preserve_all_tensors and settings.planner else kept)
        if settings.lifetimes:
            what_if.choose_lifetimes(lives, self.model, settings.lifetimes)
        return [
            HeadBuffer(number, round_up(t.bytes, settings.alignment or ALIGNMENT), lives.first[t], lives.last[t], t.id)
            for t, number in numbers.items()
        ]

    def create_plan(self, buffers: list[HeadBuffer], offline: dict[TensorId, int]) -> HeadPlanner:
        plan = HeadPlanner(buffers, len(self.timeline) - 1, self.record)
        if planner := self.settings.planner_function:
            self.chosen = self.chosen or what_if.ask(planner, plan, self.settings.alignment or ALIGNMENT)
            what_if.place_with(planner, plan, self.chosen)
        elif self.settings.preserve_all_tensors:
            plan.linear(offline)
        else:
            plan.greedy(offline)
            for doubt in doubts(self.model, buffers, offline):
                self.warn(Caution(doubt.text, doubt))
        what_if.move(plan, self.model, self.settings.offsets or {})
        return plan

    def describe_inputs_and_outputs(self) -> None:
        """These come after the head is reserved, so they can be what fails."""
        for what, tensors in (("input records", self.main.inputs), ("output records", self.main.outputs)):
            self.allocator.allocate_persistent(Request(what, self.records.pointer * len(tensors)))
            for request in (request for tensor in tensors for request in self.records.describing(tensor, what)):
                self.allocator.allocate_persistent(request)

    def reset(self) -> None:
        variables = [tensor for subgraph in self.subgraphs for tensor in subgraph.variables]
        for tensor in variables:
            tensor.reset()
        self.resources.reset_all()
        if variables:
            self.record(VariablesReset(ids(variables)))

    def keep_in_tail(self, tensor: Tensor, what: str, op: Op | None = None) -> None:
        tensor.kind = Kind.PERSISTENT
        offset = self.allocator.allocate_persistent(Request(what, tensor.bytes), op, tensor.id)
        tensor.bind(offset, self.allocator.buffer)

    def tensor(self, id: TensorId) -> Tensor:
        return self.subgraphs[id.subgraph].tensors[id.index]

    def warn(self, caution: Caution, subgraph: int = 0) -> None:
        if caution.topic not in self.warnings:
            self.warnings[caution.topic] = caution.event
            self.subgraphs[subgraph].record(caution.event)

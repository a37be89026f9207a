"""AllocateTensors on Micro: every request for memory, in order. Upstream: MicroAllocator.

It happens once. Afterwards nothing is resized, moved or freed, so a model that allocates never runs out of memory.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from arenalab.common.errors import KernelError, UsageError
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.micro.allocator import ALIGNMENT, Request, smallest_capacity
from arenalab.micro.lifetimes import Lifetimes
from arenalab.micro.offline import offline_obstacles, read_offline_plan
from arenalab.micro.operators.context import ENDLESS, MicroContext, Rehearsal
from arenalab.micro.operators.resource_variables import slots_needed
from arenalab.micro.planners import HeadBuffer, HeadPlanner
from arenalab.micro.planning import what_if
from arenalab.micro.sizing import variable_table
from arenalab.micro.subgraph import Subgraph, scratch_of
from arenalab.micro.support import model_obstacles
from arenalab.micro.targets.records import MAX_SCRATCH_PER_NODE
from arenalab.packing.problem import round_up
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Runtime, ids
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import VariablesReset
from arenalab.trace.micro_events import ArenaCreated, OfflinePlanRead
from arenalab.trace.recorder import Recorder


def rehearse(model: Model, settings: Settings) -> Rehearsal:
    """Firmware is given its arena's size. To find the smallest, allocate once in an endless one."""
    if settings.resize:
        raise UsageError("Micro cannot resize: it takes every shape from the file. Export the model with that shape.")
    slots = slots_needed(model) if settings.resource_variables is None else settings.resource_variables
    runtime = MicroRuntime(model, settings, backed=False, rehearsal=Rehearsal(ENDLESS, "", slots))
    is_complete = False
    with suppress(KernelError):  # the real allocation will get as far, and report it
        runtime.allocate_tensors()
        is_complete = True
    smallest, decided_by = smallest_capacity(runtime.allocator.demands)
    obstacles, demands = tuple(runtime.obstacles.values()), tuple(runtime.allocator.demands)
    return Rehearsal(
        smallest, decided_by, slots, runtime.chosen, tuple(runtime.timeline), obstacles, is_complete, demands
    )


class MicroRuntime(MicroContext):
    subgraphs: list[Subgraph]

    def __init__(
        self,
        model: Model,
        settings: Settings,
        recorder: Recorder | None = None,
        backed: bool = True,
        *,
        rehearsal: Rehearsal,
    ) -> None:
        super().__init__(model, settings, recorder, backed, rehearsal)
        self.record = self.recorder.for_subgraph(0)
        self.chosen = rehearsal.chosen
        self.subgraphs = [Subgraph(self, index) for index in range(len(model.subgraphs))]
        self.main = self.subgraphs[0]
        self.nodes = [(subgraph, op) for subgraph in self.subgraphs for op in subgraph.execution_plan]
        self.stored = [tensor for subgraph in self.subgraphs for tensor in subgraph.tensors]
        self.scratch: list[Tensor] = []

    @classmethod
    def factory(cls, model: Model, settings: Settings) -> Callable[[Recorder, bool], Runtime]:
        return partial(cls, model, settings, rehearsal=rehearse(model, settings))

    def allocate_tensors(self, subgraph: int = 0) -> None:
        """Each pass goes over every node of every subgraph, whether or not anything calls it."""
        restated = tuple(t.sized() for t in self.stored if (t.bytes, t.kind) != (t.spec.bytes, t.spec.kind))
        capacity = self.allocator.capacity  # the one buffer that there will ever be
        self.record(ArenaCreated(capacity, *self.rehearsal[:2], restated))
        self.create_allocator()
        self.start_model_allocation()
        self.prepare_node_and_registration_data_from_flatbuffer()
        self.init_subgraphs()
        self.prepare_subgraphs()
        self.finish_model_allocation()
        self.allocate_persistent_tflite_tensors()
        self.reset()

    def create_allocator(self) -> None:
        """With no heap, even the allocator lives in the arena."""
        take, records = self.allocator.allocate_persistent_buffer, self.records
        linear = self.settings.preserve_all_tensors
        take(records.aligned("allocator", records.linear_allocator if linear else records.allocator))
        if own_arena := variable_table.own_arena(self.settings, records, self.resources.capacity):
            variable_table.require_room(own_arena, records, self.resources.capacity)
        else:
            for request in variable_table.requests(records, self.resources.capacity):
                take(request)

    def start_model_allocation(self) -> None:
        take, records = self.allocator.allocate_persistent_buffer, self.records
        take(records.aligned("allocator", records.options_allocator))
        self.make_room_for_scratch_requests()
        take(records.aligned("subgraph records", records.subgraph * len(self.subgraphs)))
        self.allocate_tflite_eval_tensors()
        self.allocate_node_and_registrations()

    def allocate_tflite_eval_tensors(self) -> None:
        take, records = self.allocator.allocate_persistent_buffer, self.records
        for subgraph in self.model.subgraphs:
            take(records.aligned("tensor records", records.tensor * len(subgraph.tensors)))  # constants too

    def allocate_node_and_registrations(self) -> None:
        take, records = self.allocator.allocate_persistent_buffer, self.records
        for subgraph in self.model.subgraphs:
            take(records.aligned("node records", records.node * len(subgraph.nodes)))

    def prepare_node_and_registration_data_from_flatbuffer(self) -> None:
        for _, op in self.nodes:
            if options := self.row(op).options_request():
                self.allocator.allocate_persistent_buffer(options, op)

    def init_subgraphs(self) -> None:
        for subgraph, op in self.nodes:
            subgraph.init(op)

    def prepare_subgraphs(self) -> None:
        for obstacle in model_obstacles.about(self.model, self.target):
            self.warn(obstacle)
        for subgraph, op in self.nodes:
            subgraph.prepare(op)
            self.finish_prepare_node_allocations(op)

    def finish_prepare_node_allocations(self, op: Op) -> None:
        self.allocator.reset_temp_allocations(op)
        if scratch := scratch_of(op):
            self.scratch += scratch
            self.make_room_for_scratch_requests(op)

    def make_room_for_scratch_requests(self, op: Op | None = None) -> None:
        """Until there is a plan, the head holds the list of requests, with room for the next node's."""
        bytes = self.records.scratch_request * (len(self.scratch) + MAX_SCRATCH_PER_NODE)
        self.allocator.resize_buffer(Request("list of scratch requests", bytes), op)

    def finish_model_allocation(self) -> None:
        self.allocate_scratch_buffer_handles()
        self.commit_static_memory_plan()

    def allocate_scratch_buffer_handles(self) -> None:
        take, records = self.allocator.allocate_persistent_buffer, self.records
        if self.scratch:
            take(records.aligned("scratch handles", records.pointer * len(self.scratch)))

    def commit_static_memory_plan(self) -> None:
        allocator, records, everything = self.allocator, self.records, self.stored + self.scratch
        table = records.pointer * len(self.subgraphs) + records.lifetime * len(everything)
        allocator.allocate_temp(records.aligned("table of lifetimes", table))
        offline = self.allocate_variables(read_offline_plan(self.model))
        numbers = {t: number for number, t in enumerate(everything) if t.kind is Kind.ARENA and t.bytes}
        buffers = self.mark_lifetimes(numbers)
        empty = sum(not tensor.bytes for tensor in self.scratch)  # unlike an empty tensor, each takes a row
        rows = 0 if self.settings.preserve_all_tensors else records.planner_row * (len(buffers) + empty)
        allocator.allocate_temp(Request("planner's own tables", round_up(rows, ALIGNMENT)))
        plan = self.create_plan(buffers, offline)
        allocator.reset_temp_allocations()
        allocator.resize_buffer(Request("planned buffers", plan.head))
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
        kept = [self.tensor(id) for id in self.kept]
        lives.mark_allocation_lifetimes(numbers if settings.preserve_all_tensors and settings.planner else kept)
        self.timeline = lives.timeline
        if settings.lifetimes:
            what_if.choose_lifetimes(lives, self.model, settings.lifetimes)
        return [
            HeadBuffer(number, round_up(t.bytes, settings.offset_alignment), lives.first[t], lives.last[t], t.id)
            for t, number in numbers.items()
        ]

    def create_plan(self, buffers: list[HeadBuffer], offline: dict[TensorId, int]) -> HeadPlanner:
        plan = HeadPlanner(buffers, len(self.timeline) - 1, self.record)
        if planner := self.settings.planner_function:
            self.chosen = self.chosen or what_if.ask(planner, plan, self.settings.offset_alignment)
            what_if.place_with(planner, plan, self.chosen)
        elif self.settings.preserve_all_tensors:
            plan.linear(offline)
        else:
            plan.calculate_offsets_if_needed(offline)
            for obstacle in offline_obstacles(self.model, buffers, offline, self.not_in_place):
                self.warn(obstacle)
        what_if.move(plan, self.model, self.settings.offsets or {})
        return plan

    def allocate_persistent_tflite_tensors(self) -> None:
        """The inputs' and outputs' full descriptions come after the head is reserved, so they can be what fails."""
        for what, tensors in (("input records", self.main.inputs), ("output records", self.main.outputs)):
            self.allocator.allocate_persistent_buffer(Request(what, self.records.pointer * len(tensors)))
            for request in (request for tensor in tensors for request in self.records.describing(tensor, what)):
                self.allocator.allocate_persistent_buffer(request)

    def reset(self) -> None:
        variables = [tensor for subgraph in self.subgraphs for tensor in subgraph.variables]
        for tensor in variables:
            tensor.reset()
        for _, op in self.nodes:
            op.reset()
        self.resources.reset_all()
        if variables:
            self.record(VariablesReset(ids(variables)))

    def tensor(self, id: TensorId) -> Tensor:
        return self.subgraphs[id.subgraph].tensors[id.index]

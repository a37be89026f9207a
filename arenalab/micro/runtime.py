"""AllocateTensors on Micro: every request for memory, in order. Upstream: MicroAllocator.

It happens once. Afterwards nothing is resized, moved or freed, so a model that allocates never runs out of memory.
`records` holds the sizes of Micro's C structures, which depend on the target. Like `record`, a call of `warn` only
reports, and a reader can skip it.
"""

from arenalab.graph.model import Kind, Model, TensorId
from arenalab.micro.allocator import ALIGNMENT, Request
from arenalab.micro.lifetimes import MicroLifetimes
from arenalab.micro.offline import offline_obstacles, read_offline_plan
from arenalab.micro.operators.context import MicroContext
from arenalab.micro.planners import HeadBuffer, HeadPlanner
from arenalab.micro.sizing import variable_table
from arenalab.micro.subgraph import MicroSubgraph
from arenalab.micro.support import model_obstacles
from arenalab.micro.support.refusals import MAX_SCRATCH_PER_NODE, scratch_of
from arenalab.packing.problem import round_up
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import ids
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import VariablesReset
from arenalab.trace.micro_events import ArenaCreated, OfflinePlanRead, Use
from arenalab.trace.recorder import Recorder


class MicroRuntime(MicroContext):
    subgraphs: list[MicroSubgraph]

    def __init__(
        self, model: Model, settings: Settings, capacity: int, recorder: Recorder | None = None, backed: bool = True
    ) -> None:
        super().__init__(model, settings, capacity, recorder, backed)
        self.record = self.recorder.for_subgraph(0)
        self.subgraphs = [MicroSubgraph(self, index) for index in range(len(model.subgraphs))]
        self.main = self.subgraphs[0]
        self.nodes = [(subgraph, op) for subgraph in self.subgraphs for op in subgraph.execution_plan]
        self.tensors = [tensor for subgraph in self.subgraphs for tensor in subgraph.tensors]  # those in the file
        self.variables = [tensor for subgraph in self.subgraphs for tensor in subgraph.variables]
        self.scratch: list[Tensor] = []  # the buffers that kernels have asked for
        self.is_linear = settings.preserve_all_tensors  # the linear planner reuses nothing; the greedy one does

    def allocate_tensors(self, subgraph: int = 0) -> None:
        """Each pass goes over every node of every subgraph, whether or not anything calls it."""
        self.record(ArenaCreated(self.allocator.capacity, self.restated()))
        self.create_allocator()
        self.start_model_allocation()
        self.prepare_node_and_registration_data_from_flatbuffer()
        self.init_subgraphs()
        self.prepare_subgraphs()
        self.finish_model_allocation()
        self.allocate_persistent_tflite_tensors()
        self.leave_room_for_invoke()
        self.reset()

    def create_allocator(self) -> None:
        """With no heap, even the allocator lives in the arena."""
        take, records = self.allocator.allocate_persistent_buffer, self.records
        take(records.aligned(Use.ALLOCATOR, records.linear_allocator if self.is_linear else records.allocator))
        for request in variable_table.in_the_tail(self.settings, records, self.resources.capacity):
            take(request)

    def start_model_allocation(self) -> None:
        """A record in the tail for each subgraph, tensor and node. `aligned` asks for a pointer's alignment."""
        take, records = self.allocator.allocate_persistent_buffer, self.records
        take(records.aligned(Use.ALLOCATOR, records.options_allocator))
        self.make_room_for_scratch_requests()
        take(records.aligned(Use.SUBGRAPHS, records.subgraph * len(self.subgraphs)))
        self.allocate_tflite_eval_tensors()
        self.allocate_node_and_registrations()

    def allocate_tflite_eval_tensors(self) -> None:
        take, records = self.allocator.allocate_persistent_buffer, self.records
        for subgraph in self.model.subgraphs:
            take(records.aligned(Use.TENSORS, records.tensor * len(subgraph.tensors)))  # constants too

    def allocate_node_and_registrations(self) -> None:
        take, records = self.allocator.allocate_persistent_buffer, self.records
        for subgraph in self.model.subgraphs:
            take(records.aligned(Use.NODES, records.node * len(subgraph.nodes)))

    def prepare_node_and_registration_data_from_flatbuffer(self) -> None:
        """Each node's options are parsed out of the file into a structure."""
        for _, op in self.nodes:
            if options := self.row(op).options_request():
                self.allocator.allocate_persistent_buffer(options, op)

    def init_subgraphs(self) -> None:
        for subgraph, op in self.nodes:
            subgraph.init(op)

    def prepare_subgraphs(self) -> None:
        self.warn(model_obstacles.about(self.model, self.target))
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
        self.allocator.resize_buffer(Request(Use.SCRATCH_REQUESTS, bytes), op)

    def finish_model_allocation(self) -> None:
        self.allocate_scratch_buffer_handles()
        self.commit_static_memory_plan()

    def allocate_scratch_buffer_handles(self) -> None:
        """A kernel knows its scratch by number, and finds the address here."""
        take, records = self.allocator.allocate_persistent_buffer, self.records
        if self.scratch:
            take(records.aligned(Use.SCRATCH_HANDLES, records.pointer * len(self.scratch)))

    def commit_static_memory_plan(self) -> None:
        """Plan the head. The planner's tables are in the temporary section, and may take more than the plan."""
        allocator, records, everything = self.allocator, self.records, self.tensors + self.scratch
        table = records.pointer * len(self.subgraphs) + records.lifetime * len(everything)
        allocator.allocate_temp(records.aligned(Use.LIFETIMES, table))
        offline = self.get_offline_planned_offsets()
        self.allocate_variables(offline)

        # Constants stay in the file, and variables are now in the tail. A buffer's number settles ties of size.
        planned = {t: number for number, t in enumerate(everything) if t.kind is Kind.ARENA and t.bytes}
        offline = {tensor.id: offline[tensor.id] for tensor in planned if tensor.id in offline}
        if offline:
            self.record(OfflinePlanRead(len(offline), len(planned) - len(offline), self.variables_in_head()))
        lives = self.mark_lifetimes(list(planned))
        buffers = [
            HeadBuffer(number, round_up(t.bytes, self.settings.offset_alignment), lives.first[t], lives.last[t], t.id)
            for t, number in planned.items()
        ]

        empty = sum(not tensor.bytes for tensor in self.scratch)  # unlike an empty tensor, each takes a row
        rows = 0 if self.is_linear else records.planner_row * (len(buffers) + empty)
        allocator.allocate_temp(Request(Use.PLANNER, round_up(rows, ALIGNMENT)))
        plan = self.create_plan(buffers, offline)
        allocator.reset_temp_allocations()
        allocator.resize_buffer(Request(Use.PLAN, plan.head))
        for tensor in planned:
            tensor.bind(plan.offsets[tensor.id], allocator.buffer)

    def get_offline_planned_offsets(self) -> dict[TensorId, int]:
        """Offsets that were worked out beforehand, and stored in the model."""
        return read_offline_plan(self.model, self.target.sdk.reads_plan_by_subgraph)

    def allocate_variables(self, offline: dict[TensorId, int]) -> None:
        """Variables go to the tail, where nothing overwrites them, unless the offline plan places them."""
        for tensor in self.variables:
            if tensor.id in offline:
                tensor.kind = Kind.ARENA
            else:
                self.keep_in_tail(tensor, Use.VARIABLE)

    def variables_in_head(self) -> tuple[TensorId, ...]:
        return ids([tensor for tensor in self.variables if tensor.kind is Kind.ARENA and tensor.bytes])

    def mark_lifetimes(self, planned: list[Tensor]) -> MicroLifetimes:
        lives = MicroLifetimes(self.subgraphs, planned)
        lives.mark_allocation_lifetimes()
        self.timeline = lives.timeline
        self.warn(model_obstacles.unreached_scratch(self.subgraphs, lives.timeline))
        return lives

    def create_plan(self, buffers: list[HeadBuffer], offline: dict[TensorId, int]) -> HeadPlanner:
        plan = HeadPlanner(buffers, len(self.timeline) - 1, self.record)
        if self.is_linear:
            plan.linear(offline)
        else:
            plan.calculate_offsets_if_needed(offline)
        self.warn(offline_obstacles(self.model, buffers, offline, self.target))
        return plan

    def allocate_persistent_tflite_tensors(self) -> None:
        """The inputs' and outputs' full descriptions come after the head is reserved, so they can be what fails."""
        for what, tensors in ((Use.INPUTS, self.main.inputs), (Use.OUTPUTS, self.main.outputs)):
            self.allocator.allocate_persistent_buffer(Request(what, self.records.pointer * len(tensors)))
            for request in (request for tensor in tensors for request in self.records.describing(tensor, what)):
                self.allocator.allocate_persistent_buffer(request)

    def leave_room_for_invoke(self) -> None:
        """An old kernel may describe tensors when it runs too. The real Micro finds out only then that it cannot."""
        for subgraph, op in self.nodes:
            if looks := self.row(op).looks_in_invoke:
                subgraph.describe_tensors(op, looks(op))
                self.allocator.reset_temp_allocations(op)

    def reset(self) -> None:
        """All state starts at its zero point."""
        for tensor in self.variables:
            tensor.reset()
        for _, op in self.nodes:
            op.reset()
        self.resources.reset_all()
        if self.variables:
            self.record(VariablesReset(ids(self.variables)))

"""One graph at run time: prepare its nodes, have the planner place their tensors, run them.

Usually that happens in this order, once. But the size of a dynamic tensor is known only when its node has run, so
preparing stops there and is taken up again in the middle of Invoke.
"""

from collections.abc import Sequence

from arenalab.common.errors import KernelError, StateError
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind
from arenalab.lite.buffers import CallersBuffer
from arenalab.lite.planning.shortcuts import Repeats, prepare
from arenalab.lite.planning.what_if import planner_for
from arenalab.runtime import calls
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Runtime, Subgraph, ids
from arenalab.runtime.tensor import Tensor
from arenalab.trace.events import Borrowed, PreparePaused, PrepareResumed, Resized, Started, VariablesReset
from arenalab.trace.marks import line_of


class LiteSubgraph(Subgraph):
    def __init__(self, runtime: Runtime, index: int) -> None:
        super().__init__(runtime, index)
        self.planner = planner_for(self)  # an ArenaPlanner
        self.prepare = Repeats(runtime).prepare if self.recorder.outlines else prepare  # the kernel's Prepare
        self.custom_allocations: dict[Tensor, CallersBuffer] = {}
        self.invokable = False
        self.has_dynamic_tensors = False
        self.next_to_prepare = 0
        self.next_to_place = 0

    def resize_input_tensor(self, tensor: Tensor, shape: Sequence[int]) -> None:
        if tensor.has_memory and tensor.shape == tuple(shape):
            return
        before = tensor.shape
        tensor.resize(shape)
        self.record(Resized(tensor.id, before, tensor.sized()))
        self.invokable = False

    def fit_inputs(self, shapes: Sequence[Shape]) -> None:
        for tensor, shape in zip(self.inputs, shapes, strict=True):
            self.resize_input_tensor(tensor, shape)
        if not self.invokable:
            self.allocate_tensors()

    def set_custom_allocation(self, tensor: Tensor, buffer: CallersBuffer) -> None:
        """Leaving the arena calls for a new plan. Going from one of the caller's buffers to another does not."""
        self.invokable &= tensor.kind is Kind.CUSTOM
        self.custom_allocations[tensor], tensor.kind = buffer, Kind.CUSTOM
        self.record(Borrowed(tensor.id, None, buffer.number))
        tensor.unbind()

    def take_out_of_arena(self, tensor: Tensor, lender: Tensor) -> None:
        """Its bytes will be those of a tensor in the graph that calls this one."""
        tensor.kind = Kind.CUSTOM
        self.record(Borrowed(tensor.id, lender.id))
        tensor.unbind()
        self.invokable = False

    def allocate_tensors(self) -> None:
        if self.invokable and not first_dynamic(self.inputs):  # nothing can have changed
            if not self.planner.has_non_persistent_memory:
                self.planner.acquire_non_persistent_memory()
            self.bind_custom_allocations(self.next_to_place - 1)
            return
        self.invokable = False
        self.next_to_prepare = self.next_to_place = 0
        self.record(Started(len(self.execution_plan), ids(list(self.planner.allocations))))
        self.planner.reset_allocations()
        self.prepare_ops_and_tensors()
        self.invokable = True
        self.reset_variable_tensors()

    def prepare_ops_and_tensors(self) -> None:
        last = self.prepare_ops_starting_at(self.next_to_prepare)
        if not self.planner.is_planned:
            self.planner.plan_allocations()
        self.planner.execute_allocations(self.next_to_place, last)
        self.bind_custom_allocations(last)
        self.next_to_prepare = self.next_to_place = last + 1

    def bind_custom_allocations(self, last: int) -> None:
        for tensor, buffer in self.custom_allocations.items():
            if tensor.kind is Kind.CUSTOM and self.planner.lives.first.get(tensor, 0) <= last:
                buffer.hold(tensor, self.runtime.backed)

    def prepare_ops_starting_at(self, first: int) -> int:
        """Have each kernel size its outputs, until one cannot. Returns the last node prepared."""
        if first == 0:
            self.has_dynamic_tensors = first_dynamic(self.outputs) is not None
        for op in self.execution_plan[first:]:
            self.prepare(op)
            self.record(self.prepared(op), self.line_of_prepare(op))
            if dynamic := first_unknown(op):
                self.record(PreparePaused(op.index, dynamic.id, ids(op.shaped_by)))
                self.has_dynamic_tensors = True
                return op.index
        return max(len(self.execution_plan) - 1, 0)

    def reset_variable_tensors(self) -> None:
        for tensor in self.variables:
            tensor.reset()
        if self.variables:
            self.record(VariablesReset(tuple(tensor.id for tensor in self.variables)))

    def invoke(self) -> None:
        if not self.invokable:
            raise StateError("Invoke called on model that is not ready. Call allocate_tensors() first.")
        if not self.planner.has_non_persistent_memory:
            raise StateError("The arena's memory was released. Call allocate_tensors() to get it back.")
        self.invocations += 1
        self.record(self.invoke_started())
        with calls.computing():
            for op in self.execution_plan:
                if op.index == self.next_to_prepare:
                    self.record(PrepareResumed(op.index))
                    self.resume_preparing()
                self.invoke_op(op)
        self.record(self.invoke_finished())

    def resume_preparing(self) -> None:
        try:
            self.prepare_ops_and_tensors()
        except BaseException:  # half a plan must not be taken for a whole one next time
            self.planner.reset_allocations_after(self.next_to_place - 1)
            raise

    def invoke_op(self, op: Op) -> None:
        self.runtime.before_node(op)
        shapes_before = [tensor.shape for tensor in op.outputs]
        try:
            require_data(op)
            op.invoke()
            if self.recorder.on:
                self.record(self.invoked(op), line_of(op.invoke))
        except Exception as error:
            calls.blame(op, "invoke", error)
        finally:
            self.unprepare_after(op, shapes_before)

    def unprepare_after(self, op: Op, shapes_before: list[tuple[int, ...]]) -> None:
        """If a dynamic output changed size, then whatever later nodes worked out from the old size is void."""
        if shapes_before != [tensor.shape for tensor in op.outputs] and first_unknown(op):
            self.next_to_prepare = op.index + 1
            if self.next_to_place > self.next_to_prepare:
                self.next_to_place = self.next_to_prepare
                self.planner.reset_allocations_after(op.index)

    def release_non_persistent_memory(self) -> None:
        self.planner.release_non_persistent_memory()

    def tensors_read(self) -> set[Tensor]:
        return {*self.outputs, *self.kept, *(tensor for op in self.execution_plan for tensor in op.inputs)}


def require_data(op: Op) -> None:
    for tensor in op.inputs if op.kernel else ():  # a missing kernel is the first thing to complain of
        if not tensor.has_memory and tensor.bytes:
            raise KernelError(f"input tensor {tensor.id.index} lacks data: it is no graph input, and no node writes it")


def first_dynamic(tensors: list[Tensor]) -> Tensor | None:
    for tensor in tensors:
        if tensor.kind is Kind.DYNAMIC:
            return tensor
    return None


def first_unknown(op: Op) -> Tensor | None:
    """The first output whose shape is known only when the node has run."""
    return op.output if op.awaits_shape else first_dynamic(op.outputs)

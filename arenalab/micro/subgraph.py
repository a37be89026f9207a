"""One graph on Micro: prepare its nodes once, then run them. Upstream: MicroInterpreterGraph."""

from collections.abc import Sequence

import numpy as np

from arenalab.common.errors import KernelError, UnsupportedError, UsageError
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind
from arenalab.micro.allocator import ArenaTooSmall, Request, node_name
from arenalab.micro.operators import kernels  # noqa: F401  (they register themselves)
from arenalab.micro.operators.context import MicroContext
from arenalab.micro.operators.needs import Scratch
from arenalab.micro.operators.tensor import FixedTensor
from arenalab.micro.support import node_obstacles
from arenalab.micro.targets.records import MAX_SCRATCH_PER_NODE, back_to_back
from arenalab.runtime import calls, subgraph
from arenalab.runtime.op import Invoke, Op
from arenalab.runtime.tensor import Tensor
from arenalab.trace.events import Calling
from arenalab.trace.marks import caller, line_of
from arenalab.trace.micro_events import ScratchExplained
from arenalab.trace.words import Purpose


class Subgraph(subgraph.Subgraph):
    runtime: MicroContext
    tensor_class = FixedTensor

    def init(self, op: Op) -> None:
        """The kernel takes a block in the tail for what it will work out in Prepare."""
        if op.has_users_kernel:
            return
        for request in self.runtime.row(op).init_requests(op, self.runtime.records):
            if op.name == "VAR_HANDLE" and op.outputs and op.output.bytes == request.bytes:  # the block is its output
                self.runtime.keep_in_tail(op.output, request.what, op)
            else:
                self.runtime.allocator.allocate_persistent_buffer(request, op)

    def prepare(self, op: Op) -> None:
        row = self.runtime.row(op)
        if not row.looks_last:
            self.describe_tensors(op)
        if op.has_users_kernel:
            calls.prepare(op)
        else:
            self.prepare_reference_kernel(op)
        if extra := self.runtime.vendor_scratch.get((self.index, op.index)):
            op.temporaries.append(Scratch("vendor scratch", extra, "uint8").join(self.tensors, self.index))
        if row.looks_last:
            self.describe_tensors(op)
        self.record(self.prepared(op), line_of(op.kernel and op.kernel.prepare))
        for tensor in op.temporaries:
            if tensor.kind is Kind.PERSISTENT:
                self.runtime.keep_in_tail(tensor, "persistent buffer", op)
            elif isinstance(tensor, FixedTensor) and tensor.purpose:
                self.record(ScratchExplained(op.index, tensor.id, tensor.purpose), line_of(row.needs))
        for obstacle in node_obstacles.about(op, row, op.has_users_kernel):
            self.runtime.warn(obstacle, op)

    def describe_tensors(self, op: Op) -> None:
        """Micro keeps only a short record of each tensor. For Prepare it builds full ones in the temporary section."""
        records, tensors = self.runtime.records, self.runtime.row(op).looks(op)
        parts = [request for tensor in tensors for request in records.describing(tensor, "")]
        if parts:
            # Nothing reads the end of a quantized tensor's description: its axis and the copy of its zero points.
            unread = records.pointer + parts[-1].bytes if len(records.describing(tensors[-1], "")) > 1 else 0
            self.runtime.allocator.allocate_temp(
                records.aligned("tensor descriptions", back_to_back(parts)), op, unread
            )

    def prepare_reference_kernel(self, op: Op) -> None:
        """The shared kernel gives the arithmetic. What Micro's C kernel asks for is in the operator's row."""
        row = self.runtime.row(op)
        if row.needs_a_model or not self.runtime.is_rehearsal:
            self.fetch_invoke(op)
        op.temporaries = []
        for need in row.prepare_requests(op, self.runtime.records):
            if isinstance(need, Request):
                self.runtime.allocator.allocate_persistent_buffer(need, op)
            else:
                op.temporaries.append(need.join(self.tensors, self.index))

    def fetch_invoke(self, op: Op) -> None:
        """LiteRT's checks are not Micro's, so a node that fails them is still planned, and fails only when run."""
        row, count = self.runtime.row(op), len(self.tensors)
        try:
            calls.prepare(op)
        except KernelError as error:
            if isinstance(error.__cause__, ArenaTooSmall):
                raise error.__cause__ from None
            if row.needs_a_model:
                raise
            self.runtime.warn(node_obstacles.unprepared(row, error), op)
            op.invoke, op.assumed = _raising(error.__cause__ or error), "its kernel refused its operands"
        del self.tensors[count:]  # LiteRT's temporaries

    def fit_inputs(self, shapes: Sequence[Shape]) -> None:
        for tensor, shape in zip(self.inputs, shapes, strict=True):
            if shape != tensor.shape:
                raise UsageError(
                    f"Input {tensor.label} has the shape {list(tensor.shape)}, not {list(shape)}, "
                    "and Micro cannot resize. Reshape the array, or export the model with that shape."
                )
            if tensor.dtype == object:
                raise UnsupportedError(f"Micro has no {tensor.type} tensors.")

    def invoke(self) -> None:
        self.invocations += 1
        self.record(self.invoke_started())
        with calls.computing():
            for op in self.execution_plan:
                try:
                    op.invoke()
                except Exception as error:
                    calls.blame(op, "invoke", error)
                if self.recorder.on:
                    self.record(self.invoked(op), line_of(op.invoke))
        self.record(self.invoke_finished())

    def called_by(self, op: Op, purpose: Purpose, iteration: int | None = None) -> None:
        self.runtime.subgraphs[op.subgraph].record(Calling(op.index, self.index, purpose, iteration), caller())
        with self.recorder.deeper():
            self.invoke()

    def value_of(self, tensor: Tensor) -> np.ndarray | None:
        """A handle shows the value of its variable."""
        handles = self.runtime.handles
        return self.runtime.resources.find(handles[tensor]).array if tensor in handles else tensor.data


def scratch_of(op: Op) -> list[Tensor]:
    """The scratch buffers among a node's temporaries, if Micro allows them."""
    for tensor in op.temporaries:
        if tensor.kind is Kind.DYNAMIC:
            raise KernelError(
                f"The kernel of {node_name(op)} asks for {tensor.label} without a shape, "
                "but Micro has no heap. Give the largest shape that it can need."
            )
    scratch = [tensor for tensor in op.temporaries if tensor.kind is Kind.ARENA]
    if len(scratch) > MAX_SCRATCH_PER_NODE:
        raise KernelError(
            f"The kernel of {node_name(op)} asks for {len(scratch)} scratch buffers, "
            f"and Micro allows {MAX_SCRATCH_PER_NODE}. Merge some into one."
        )
    return scratch


def _raising(error: BaseException) -> Invoke:
    def invoke() -> None:
        raise error

    return invoke

"""One graph on Micro: prepare its nodes once, then run them. Upstream: MicroInterpreterGraph."""

from collections.abc import Sequence

import numpy as np

from arenalab.common.errors import UnsupportedError, UsageError
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind
from arenalab.micro.allocator import Request
from arenalab.micro.operators.context import MicroContext
from arenalab.micro.operators.tensor import FixedTensor
from arenalab.runtime import calls
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.trace.events import Calling
from arenalab.trace.marks import caller, line_of
from arenalab.trace.words import Purpose


class MicroSubgraph(Subgraph):
    """What each operator asks for is in its row of `operators/table.py`."""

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
        """The kernel looks at its tensors. It gets blocks in the tail at once, and scratch when the head is planned."""
        row = self.runtime.row(op)
        if not row.looks_last:  # the order decides whether the smallest arena must hold both at once
            self.describe_tensors(op, row.looks(op))
        for need in self.runtime.prepare_kernel(op):
            if isinstance(need, Request):
                self.runtime.allocator.allocate_persistent_buffer(need, op)
            else:
                op.temporaries.append(need.join(self.tensors, self.index))
        if row.looks_last:
            self.describe_tensors(op, row.looks(op))
        self.record(self.prepared(op), line_of(op.kernel and op.kernel.prepare))
        for tensor in op.temporaries:
            if tensor.kind is Kind.PERSISTENT:  # as a user's kernel asks for a block
                self.runtime.keep_in_tail(tensor, "persistent buffer", op)
        self.runtime.review(op)

    def describe_tensors(self, op: Op, tensors: list[Tensor]) -> None:
        """Micro keeps only a short record of each tensor. For Prepare it builds full ones in the temporary section."""
        if tensors:
            request, unread = self.runtime.row(op).descriptions(tensors, self.runtime.records)
            self.runtime.allocator.allocate_temp(request, op, unread)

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

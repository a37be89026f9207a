"""One graph on Micro: prepare its nodes once, then run them. Upstream: MicroInterpreterGraph."""

from typing import TYPE_CHECKING

from arenalab.errors import KernelError
from arenalab.graph.model import Kind, TensorId
from arenalab.kernels import calls
from arenalab.kernels.op import Invoke, Op, do_nothing
from arenalab.kernels.registry import find_kernel
from arenalab.kernels.tensor import Tensor
from arenalab.lite.subgraph import ids
from arenalab.micro import cautions
from arenalab.micro.allocator import ArenaTooSmall, Request, node_name
from arenalab.micro.kernels import NEEDS_A_MODEL
from arenalab.micro.lifetimes import callees
from arenalab.micro.needs import LOOKS_LAST, Scratch, looked_at, needs_of
from arenalab.micro.records import MAX_SCRATCH_PER_NODE, back_to_back
from arenalab.micro.tensor import FixedTensor
from arenalab.trace.events import Calling, Invoked, InvokeFinished, InvokeStarted, Prepared
from arenalab.trace.recorder import line_of
from arenalab.trace.values import Value

if TYPE_CHECKING:
    from arenalab.micro.runtime import MicroRuntime


class Subgraph:
    def __init__(self, runtime: "MicroRuntime", index: int) -> None:
        spec = runtime.model.subgraphs[index]
        self.runtime = runtime
        self.index = index
        self.record = runtime.recorder.for_subgraph(index)
        self.stored = [FixedTensor(TensorId(index, i), tensor) for i, tensor in enumerate(spec.tensors)]
        self.tensors: list[Tensor] = list(self.stored)  # and after them, what the kernels ask for
        self.inputs = [self.tensors[i] for i in spec.inputs]
        self.outputs = [self.tensors[i] for i in spec.outputs]
        self.variables = [tensor for tensor in self.tensors if tensor.kind is Kind.PERSISTENT]
        self.ops = [Op(index, i, node, self.tensors, runtime.settings, runtime) for i, node in enumerate(spec.nodes)]
        self.kernels = [find_kernel(op.name, "micro") for op in self.ops]
        self.invokes: list[Invoke] = [do_nothing] * len(self.ops)
        self.scratch: list[list[Tensor]] = [[] for _ in self.ops]
        self.invocations = 0

    def has_users_kernel(self, op: Op) -> bool:
        kernel = self.kernels[op.index]
        return kernel is not None and not kernel.is_builtin

    def init(self, op: Op) -> None:
        """The kernel takes a block in the tail for what it will work out in Prepare."""
        request = self.runtime.records.kernel_data(op.name)
        if request is None or self.has_users_kernel(op):
            return
        if op.name == "VAR_HANDLE" and op.outputs and op.output.bytes == request.bytes:  # the block is its output
            self.runtime.keep_in_tail(op.output, request.what, op)
        else:
            self.runtime.allocator.allocate_persistent(request, op)

    def prepare(self, op: Op) -> None:
        if op.name not in LOOKS_LAST:
            self.describe_tensors(op)
        assumed = self.prepare_users_kernel(op) if self.has_users_kernel(op) else self.prepare_reference_kernel(op)
        if extra := self.runtime.vendor_scratch.get((self.index, op.index)):
            op.temporaries.append(Scratch("vendor scratch", extra, "uint8").join(self.tensors, self.index))
        self.scratch[op.index] = scratch_of(op)
        if op.name in LOOKS_LAST:
            self.describe_tensors(op)
        outputs, temporaries = (tuple(t.sized() for t in tensors) for tensors in (op.outputs, op.temporaries))
        kernel = self.kernels[op.index]
        self.record(Prepared(op.index, outputs, temporaries, assumed), line_of(kernel and kernel.prepare))
        for tensor in op.temporaries:
            if tensor.kind is Kind.PERSISTENT:
                self.runtime.keep_in_tail(tensor, "persistent buffer", op)
        for warning in cautions.about(op, self.has_users_kernel(op)):
            self.runtime.warn(warning, self.index)
        self.runtime.allocator.reset_temp_allocations(op)

    def describe_tensors(self, op: Op) -> None:
        """Micro keeps only a short record of each tensor. For Prepare it builds full ones in the temporary section."""
        records, tensors = self.runtime.records, looked_at(op)
        parts = [request for tensor in tensors for request in records.describing(tensor, "")]
        if parts:
            # Nothing reads the end of a quantized tensor's description: its axis and the copy of its zero points.
            unread = records.pointer + parts[-1].bytes if len(records.describing(tensors[-1], "")) > 1 else 0
            self.runtime.allocator.allocate_temp(
                records.aligned("tensor descriptions", back_to_back(parts)), op, unread
            )

    def prepare_users_kernel(self, op: Op) -> str:
        self.invokes[op.index], assumed = calls.prepare(op, self.kernels[op.index])
        return assumed

    def prepare_reference_kernel(self, op: Op) -> str:
        """The shared kernel gives the arithmetic. What Micro's C kernel asks for is in `needs.py`."""
        assumed = "" if self.runtime.is_rehearsal and op.name not in NEEDS_A_MODEL else self.fetch_invoke(op)
        op.temporaries = []
        for need in needs_of(op, self.runtime.records):
            if isinstance(need, Request):
                self.runtime.allocator.allocate_persistent(need, op)
            else:
                op.temporaries.append(need.join(self.tensors, self.index))
        return assumed

    def fetch_invoke(self, op: Op) -> str:
        """LiteRT's checks are not Micro's, so a node that fails them is still planned, and fails only when run."""
        count = len(self.tensors)
        try:
            self.invokes[op.index], assumed = calls.prepare(op, self.kernels[op.index])
        except KernelError as error:
            if isinstance(error.__cause__, ArenaTooSmall):
                raise error.__cause__ from None
            if op.name in NEEDS_A_MODEL:
                raise
            self.runtime.warn(cautions.unprepared(op, error), self.index)
            self.invokes[op.index], assumed = _raising(error.__cause__ or error), "its kernel refused its operands"
        del self.tensors[count:]  # LiteRT's temporaries
        return assumed

    def invoke(self) -> None:
        self.record(InvokeStarted(self.invocations, ids(self.inputs), self.values(self.inputs + self.variables)))
        self.invocations += 1
        with calls.computing():
            for op in self.ops:
                try:
                    self.invokes[op.index]() if self.runtime.backed else self.walk_past(op)
                except Exception as error:
                    calls.blame(op, "invoke", error)
                if self.runtime.recorder.on:
                    self.record(self.report(op), line_of(self.invokes[op.index]))
        self.record(InvokeFinished(ids(self.outputs), self.values(self.outputs)))

    def called_by(self, op: Op, purpose: str, iteration: int | None = None) -> None:
        self.runtime.subgraphs[op.subgraph].record(Calling(op.index, self.index, purpose, iteration))
        with self.runtime.recorder.deeper():
            self.invoke()

    def walk_past(self, op: Op) -> None:
        """With no values to decide by, go once through every subgraph that the node may call."""
        for index, purpose in callees(op):
            callee = self.runtime.subgraphs[index]
            if self.runtime.recorder.on and not (op.name == "CALL_ONCE" and callee.invocations):
                callee.called_by(op, purpose, 0 if op.name == "WHILE" else None)

    def report(self, op: Op) -> Invoked:
        written = op.outputs + [tensor for tensor in op.inputs if tensor.spec.is_variable]
        return Invoked(op.index, ids(op.inputs), ids(written), ids(op.temporaries), self.values(written))

    def values(self, tensors: list[Tensor]) -> dict[TensorId, Value]:
        """A handle shows the value of its variable."""
        handles, find = self.runtime.handles, self.runtime.resources.find
        arrays = ((t.id, find(handles[t]).array if t in handles else t.data) for t in tensors)
        return self.runtime.recorder.values(arrays if self.runtime.backed else ())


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

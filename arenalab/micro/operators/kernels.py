"""The kernels that need the runtime itself: control flow and resource variables. All others are shared with LiteRT.

Nothing is shared across a subgraph's boundary. Every value is copied in, and copied out again.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np

from arenalab import limits
from arenalab.common.errors import KernelError
from arenalab.micro.allocator import Request
from arenalab.micro.operators.resource_variables import key_of
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor
from arenalab.runtime.walk import callees
from arenalab.trace.events import VariableAssigned
from arenalab.trace.micro_events import Use, VariableNamed
from arenalab.trace.words import Purpose


@kernel("IF", runtime="micro")
def if_(op: Op) -> Invoke:
    """Run one of two subgraphs on the inputs that follow the condition."""
    condition, arguments = op.input(0), op.inputs[1:]
    require(condition.type == "bool" and condition.size == 1, "its condition must be one bool")
    branches = [(op.host.subgraphs[index], purpose) for index, purpose in callees(op.node)]
    for branch, purpose in branches:
        _require_counts(arguments, branch.inputs, f"the inputs of its {purpose}")
        _require_counts(op.outputs, branch.outputs, f"the outputs of its {purpose}")

    def invoke() -> None:
        branch, purpose = branches[0 if condition.array.item() else 1]
        _copy(arguments, branch.inputs)
        branch.called_by(op, purpose)
        _copy(branch.outputs, op.outputs)

    return invoke


@kernel("WHILE", runtime="micro")
def while_(op: Op) -> Invoke:
    """Run the body while the condition holds. Between iterations, the node's outputs hold the loop's values."""
    condition, body = (op.host.subgraphs[index] for index, _ in callees(op.node))
    _require_counts(op.inputs, op.outputs, "its outputs")
    _require_counts(op.inputs, condition.inputs, "the inputs of its condition")
    _require_counts(op.inputs, body.inputs, "the inputs of its body")
    _require_counts(op.outputs, body.outputs, "the outputs of its body")
    require([(t.type, t.size) for t in condition.outputs[:1]] == [("bool", 1)], "its condition must give one bool")

    def invoke() -> None:
        _copy(op.inputs, condition.inputs)
        _copy(op.inputs, op.outputs)
        for iteration in count():
            condition.called_by(op, Purpose.CONDITION, iteration)
            if not condition.outputs[0].array.item():
                return
            limits.enforce("loop_iterations", iteration + 1, f"Iterations of node {op.index} (WHILE)")
            _copy(op.outputs, body.inputs)
            body.called_by(op, Purpose.BODY, iteration)
            _copy(body.outputs, op.outputs)
            _copy(op.outputs, condition.inputs)

    return invoke


@kernel("CALL_ONCE", runtime="micro")
def call_once(op: Op) -> Invoke:
    """Run a subgraph on the first invocation only. A reset does not make it run again."""
    require(not op.inputs and not op.outputs, "it takes no inputs and gives no outputs")
    [(index, purpose)] = callees(op.node)
    has_run = False

    def invoke() -> None:
        nonlocal has_run
        if not has_run:
            op.host.subgraphs[index].called_by(op, purpose)
            has_run = True

    return invoke


@kernel("VAR_HANDLE", runtime="micro")
def var_handle(op: Op) -> Invoke:
    """Give a variable's id. It is known in Prepare, and kept in the kernel's data, not in the head."""
    table, (container, name) = op.host.resources, key_of(op.node)
    known = len(table.variables)
    id = op.host.handles[op.output] = table.create_id_if_none_found(container, name)
    op.host.subgraphs[op.subgraph].record(VariableNamed(op.index, op.output.id, name, id, id == known, table.capacity))
    return lambda: op.output.write(id)


def _handle(op: Op) -> Tensor:
    handle = op.input(0)
    require(handle.size == 1 and handle.dtype == np.int32, f"{handle.label} is not the handle of a resource variable")
    return handle


@kernel("READ_VARIABLE", runtime="micro")
def read_variable(op: Op) -> Invoke:
    """Copy a variable out."""
    handle, output = _handle(op), op.output
    return lambda: op.host.resources.read(handle.array.item(), output)


@kernel("ASSIGN_VARIABLE", runtime="micro")
def assign_variable(op: Op) -> Invoke:
    """Copy a value in. The first assignment to be prepared takes the variable's bytes from the tail."""
    handle, value = _handle(op), op.input(1)
    table, allocator, subgraph = op.host.resources, op.host.allocator, op.host.subgraphs[op.subgraph]

    def take(bytes: int) -> np.ndarray | None:
        offset = allocator.allocate_persistent_buffer(Request(Use.RESOURCE, bytes), op, handle.id)
        return None if allocator.buffer is None else allocator.buffer[offset : offset + bytes]

    if handle in op.host.handles:  # the id in a handle that is passed to a subgraph is not known yet
        table.allocate(op.host.handles[handle], value, take)

    def invoke() -> None:
        id = handle.array.item()
        values = op.host.recorder.values([(handle.id, value.array)])
        table.assign(id, value)
        subgraph.record(VariableAssigned(op.index, handle.id, table.find(id).name, value.bytes, values))

    return invoke


def _require_counts(ours: Sequence[Tensor], theirs: Sequence[Tensor], what: str) -> None:
    require(len(ours) == len(theirs), f"it has {len(ours)} tensors for {what}, which number {len(theirs)}")


def _copy(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        if (source.type, source.bytes) != (target.type, target.bytes):
            ends = " to ".join(f"{each.label} ({each.type} {list(each.shape)})" for each in (source, target))
            raise KernelError(f"it cannot copy {ends}: on Micro no tensor changes its size")
        target.write(source.array)

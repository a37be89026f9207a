"""LiteRT's operators that run other subgraphs. `op.host.call` gives a `lite.calling.Call` for each."""

from collections.abc import Sequence
from typing import Any

from arenalab import limits
from arenalab.graph.elements import UNSIZED
from arenalab.graph.model import Kind
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor
from arenalab.trace.words import Purpose

SAFE_SHARING = ("safe", "none")  # under these rules, every result of a called subgraph reaches its caller


@kernel("IF", runtime="lite")
def if_(op: Op) -> Invoke:
    """Run one of two subgraphs on the inputs that follow the condition."""
    condition, arguments = op.input(0), op.inputs[1:]
    require(condition.type == "bool" and condition.size == 1, "its condition must be one bool")
    then = op.host.call(op, op.options["then_subgraph_index"], Purpose.THEN)
    otherwise = op.host.call(op, op.options["else_subgraph_index"], Purpose.ELSE)
    prepare_one_of(op, [then, otherwise], arguments)
    return lambda: run_once(op, then if condition.array.item() else otherwise, arguments)


@kernel("STABLEHLO_CASE", runtime="lite")
def case(op: Op) -> Invoke:
    """Run the branch that the first input numbers, or the last if there is no such branch."""
    number, arguments = op.input(0), op.inputs[1:]
    require(number.type == "int32" and number.size == 1, "its first input must be one int32")
    branches = [op.host.call(op, index, Purpose.BRANCH) for index in op.node.callees]
    require(branches, "it has no branch")
    prepare_one_of(op, branches, arguments)
    by_number = dict(enumerate(branches))
    return lambda: run_once(op, by_number.get(number.array.item(), branches[-1]), arguments)


@kernel("STABLEHLO_COMPOSITE", runtime="lite")
def composite(op: Op) -> Invoke:
    """An operator that an accelerator may know by name. Without one, its decomposition runs."""
    decomposition = op.host.call(op, op.options["decomposition_subgraph_index"], Purpose.DECOMPOSITION)
    prepare_one_of(op, [decomposition], op.inputs)
    return lambda: run_once(op, decomposition, op.inputs)


def prepare_one_of(op: Op, calls: list[Any], arguments: list[Tensor]) -> None:
    """The outputs can be planned only if their shapes are the same whichever subgraph runs. Once dynamic, they stay."""
    for call in calls:
        call.drop_unused_parameters()
        call.prepare(arguments)
        require_types(call, op.outputs)
    shapes = {tuple(result.shape for result in call.results) for call in calls}
    for output, result in zip(op.outputs, calls[0].results, strict=True):
        if len(shapes) > 1 or any(call.is_dynamic for call in calls):
            output.make_dynamic()
        elif output.kind is not Kind.DYNAMIC:
            output.resize(result.shape)


def run_once(op: Op, call: Any, arguments: list[Tensor]) -> None:
    """A result that is written in place is not copied, so one that is returned twice reaches its last place only."""
    is_static = all(output.kind is not Kind.DYNAMIC for output in op.outputs)
    in_place = call.run(arguments, into=op.outputs if is_static else ())
    skipped = () if op.settings.sharing in SAFE_SHARING else in_place
    copy(call.results, [None if result in skipped else y for result, y in zip(call.results, op.outputs, strict=True)])
    call.release()


@kernel("WHILE", runtime="lite")
def while_(op: Op) -> Invoke:
    """Run the body while the condition holds. The node's outputs carry the loop's values, and the body reads them."""
    require(len(set(op.node.callees)) == 2, "its condition and its body are the same subgraph")
    condition = op.host.call(op, op.options["cond_subgraph_index"], Purpose.CONDITION)
    body = op.host.call(op, op.options["body_subgraph_index"], Purpose.BODY)
    condition.borrows = False
    condition.drop_unused_parameters()
    condition.prepare(op.inputs)
    require([flag.type for flag in condition.results] == ["bool"], "its condition must give one bool")
    carried = carried_outputs(op, body)
    op.outputs = list(filter(None, carried))
    values = [output or input for output, input in zip(carried, op.inputs, strict=True)]
    body.prepare(op.inputs, lenders=values)
    is_dynamic = body.is_dynamic or any(map(changes_shape, body.parameters, body.results))
    for output, result in zip(carried, body.results, strict=True):
        if output and is_dynamic:
            output.make_dynamic()
        elif output and output.kind is not Kind.DYNAMIC:
            output.resize(result.shape)

    is_safe = op.settings.sharing in SAFE_SHARING

    def invoke() -> None:
        copy(op.inputs, carried)
        iteration, goes_on = 0, holds(condition, op.inputs, 0)
        while goes_on:
            limits.enforce("loop_iterations", iteration + 1, f"Iterations of node {op.index} (WHILE)")
            body.run(values, iteration=iteration)
            iteration += 1
            goes_on = holds(condition, body.results, iteration)
            copy(set_aside(body.results) if is_safe else body.results, carried)
        condition.release()
        body.release()

    return invoke


def holds(condition: Any, arguments: list[Tensor], iteration: int) -> bool:
    condition.run(arguments, iteration=iteration)
    [flag] = condition.results
    require(flag.size == 1, f"its condition must give one bool, not {list(flag.shape)}")
    return bool(flag.array.item())


def carried_outputs(op: Op, body: Any) -> list[Tensor | None]:
    """None for a value that the body only passes on and that nothing reads afterwards. There the input serves."""
    outputs, read = [body.caller.tensors[index] for index in op.node.outputs], body.caller.tensors_read()
    require_types(body, outputs)
    require_types(body, op.inputs)
    require(len(body.parameters) == len(outputs), f"its body takes {len(body.parameters)} tensors, not {len(outputs)}")
    return [
        None if parameter is result and output not in read and output.type not in UNSIZED else output
        for output, parameter, result in zip(outputs, body.parameters, body.results, strict=True)
    ]


def changes_shape(before: Tensor, after: Tensor) -> bool:
    """A scalar and a vector of one count as the same."""
    return before.shape != after.shape and {before.shape, after.shape} != {(), (1,)}


@kernel("CALL_ONCE", runtime="lite")
def call_once(op: Op) -> Invoke:
    """Run a subgraph the first time that any node asks for it, usually to give resource variables their values."""
    index = op.options["init_subgraph_index"]
    setup = op.host.call(op, index, Purpose.INITIALIZER)
    require(not (op.inputs or op.outputs or setup.parameters or setup.results), "it passes no tensors in or out")

    def invoke() -> None:
        if index not in op.host.initialized:
            setup.run([])
            setup.release()
            op.host.initialized.add(index)

    return invoke


def require_types(call: Any, outputs: list[Tensor]) -> None:
    given, wanted = ([tensor.type for tensor in tensors] for tensors in (call.results, outputs))
    require(given == wanted, f"its {call.purpose} gives {given}, where {wanted} is needed")


def set_aside(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Copies outside every arena."""
    copies = [Tensor(tensor.id, tensor.spec) for tensor in tensors]
    for each, tensor in zip(copies, tensors, strict=True):
        each.shape, each.data = tensor.shape, tensor.array.copy()
    return copies


def copy(sources: Sequence[Tensor], targets: Sequence[Tensor | None]) -> None:
    """One after another, as LiteRT does. So a body that returns an input at a later position gets it overwritten."""
    for source, target in zip(sources, targets, strict=True):
        if target is not None:
            values = source.array
            if target.kind is Kind.DYNAMIC:
                target.resize(source.shape)
            target.write(values.reshape(target.shape))

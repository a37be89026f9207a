"""What the real Micro refuses, gets wrong, or needs more memory for, in one node."""

from collections.abc import Iterator
from math import prod

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import printable, short_name
from arenalab.graph.accelerators import ACCELERATORS
from arenalab.micro.operators.row import Row
from arenalab.micro.operators.tensor import FixedTensor
from arenalab.micro.support.refusals import node_name
from arenalab.runtime import cures
from arenalab.runtime.acceptance import lack
from arenalab.runtime.op import Op

BY_GROUP = "Split the channels, convolve each group, and concatenate"


def about(op: Op, row: Row, has_users_kernel: bool) -> Iterator[Obstacle]:
    where, name = node_name(op), printable(op.name)
    if missing := _lack_of_any_kernel(op) or (None if has_users_kernel else _lack_of_its_kernel(op, row)):
        yield missing.after(f"Micro cannot run {where}: it has")
    elif not row.is_known and not has_users_kernel:
        text = f"The memory that the custom operator {name} takes for itself is not known, first at {where}."
        yield Obstacle(text, "The arena's size is a lower bound.", Weight.UNCOUNTED, topic=name)
    elif not has_users_kernel and (missing := _unchecked_lack(op, row)):
        yield missing._replace(weight=Weight.WRONG).after(f"Micro does not check {where}, and goes wrong there: it has")
    if op.optional(0) and op.outputs and not has_users_kernel:
        for rule in row.obstacles:
            yield from (obstacle._replace(topic=obstacle.topic or rule.__name__) for obstacle in rule(op))
    for output in op.outputs:
        if isinstance(output, FixedTensor) and output.true_shape != output.shape:
            yield _wrong_shape(op, output, "" if has_users_kernel else row.checks_output)


def _lack_of_any_kernel(op: Op) -> Obstacle | None:
    """What the allocator turns down."""
    for tensor in op.outputs:
        if 0 in tensor.shape and tensor.shape != (0,):
            return Obstacle(f"no dynamic tensors, and takes the shape {list(tensor.shape)} for one", cures.FIXED_SHAPES)
    if any(tensor.bytes for tensor in op.intermediates):
        return Obstacle("no room for intermediate tensors that are not empty", cures.QUANTIZE_AGAIN)
    return None


def _lack_of_its_kernel(op: Op, row: Row) -> Obstacle | None:
    """Firmware can register a custom operator, but not TensorFlow itself."""
    if op.node.is_custom and cures.is_flex(op.name):
        return Obstacle(f"none of TensorFlow's own operators, such as {printable(op.name)}", cures.NO_FLEX)
    if not row.is_known and (chip := next((each for each in ACCELERATORS if each.op == op.name), None)):
        cure = f"Use the model as it was before {chip.compiler}"
        return Obstacle(f"no kernel for it. The file is compiled for {chip.name}, and needs {chip.needs}", cure)
    if not op.node.is_custom and not row.is_known:
        return Obstacle(f"no {op.name}", cures.for_operator(op.name))
    return lack(op, row.accepts)


def _unchecked_lack(op: Op, row: Row) -> Obstacle | None:
    if any(tensor.spec.sparsity for tensor in op.inputs):
        return Obstacle("no sparse weights", cures.NO_SPARSITY)
    return lack(op, row.unchecked)


def _wrong_shape(op: Op, output: FixedTensor, checked: str) -> Obstacle:
    """Micro plans for the stored shape, and most kernels take it on trust."""
    true_size, cure = prod(output.true_shape), f"{cures.FIXED_SHAPES}."
    fault = (
        f"The file gives {short_name(output.name) or 'its output'} the shape {list(output.shape)}, but {node_name(op)} "
        f"computes {list(output.true_shape)}."
    )
    if checked == "shape" or (checked == "size" and true_size != output.size):
        return Obstacle(f"{fault} Micro stops there.", cure)
    if true_size == output.size == 1:
        return Obstacle(f"{fault} That does no harm, as it is one value either way.", weight=Weight.NOTE)
    harm = "Micro plans for the stored shape, so a kernel may write past its output or leave part of it unwritten."
    weight = Weight.WRONG if true_size > output.size else Weight.UNSURE
    return Obstacle(f"{fault} {harm}", cure, weight, overruns=true_size != output.size)


def wrong(op: Op, fault: str, cure: str, overruns: bool = False) -> Obstacle:
    """A kernel that reports no error. `fault` is a clause about it."""
    return Obstacle(f"At {node_name(op)}, {fault}.", f"{cure}.", Weight.WRONG, overruns=overruns)


def unprepared(row: Row, error: Exception) -> Obstacle:
    """The check that failed is LiteRT's, and Micro makes only some of those."""
    if row.checks_as_litert:
        return Obstacle(f"{error} Micro refuses that too.", "Convert the model again.")
    text = f"{error} It is planned from its stored shapes, and the real Micro either refuses it or goes wrong there."
    return Obstacle(text, weight=Weight.UNSURE)

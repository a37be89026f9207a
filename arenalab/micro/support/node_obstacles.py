"""What to tell the user about a node that the real Micro refuses, gets wrong, or needs more memory for.

Only what stops the real Micro is `Refused`. Where it runs on over bytes that are not what it takes them for, nobody can
tell what it needs, so the warning is marked `uncounted`.
"""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

from arenalab.common.wording import printable, short_name
from arenalab.micro.allocator import node_name
from arenalab.micro.operators.row import Row
from arenalab.micro.operators.tensor import FixedTensor
from arenalab.runtime import cures
from arenalab.runtime.acceptance import Lack, lack
from arenalab.runtime.op import Op
from arenalab.trace.micro_events import Missized, Refused, Warned


class Caution(NamedTuple):
    topic: str  # each is raised once, for the first node that it concerns
    event: Warned


def refusal(fault: str, cure: str, **fields: Any) -> Refused:
    return Refused(f"{fault} {cure}.", cure=f"{cure}.", **fields)


def about(op: Op, row: Row, has_users_kernel: bool) -> Iterator[Caution]:
    where, name = node_name(op), printable(op.name)
    is_unknown = not row.is_known and not has_users_kernel
    if missing := _lack_of_any_kernel(op) or (None if has_users_kernel else _lack_of_its_kernel(op, row)):
        fault = f"Micro cannot run {where}: it has {missing.what}."
        yield Caution(missing.what, refusal(fault, missing.cure, node=op.index, uncounted=is_unknown))
    elif is_unknown:
        text = f"The memory that the custom operator {name} takes for itself is not known, first at {where}."
        yield Caution(name, Warned(f"{text} The arena's size is a lower bound.", op.index, uncounted=True))
    elif not has_users_kernel and (missing := _unchecked_lack(op, row)):
        text = f"Micro does not check {where}, and goes wrong there: it has {missing.what}. {missing.cure}."
        yield Caution(missing.what, Warned(text, op.index, uncounted=True))
    if op.optional(0) and op.outputs and not has_users_kernel:
        for caveat in row.caveats:
            yield from (Caution(caveat.__name__, event) for event in caveat(op))
    for output in op.outputs:
        if isinstance(output, FixedTensor) and output.true_shape != output.shape:
            yield Caution(str(output.id), _wrong_shape(op, output, "" if has_users_kernel else row.checks_output))


def _lack_of_any_kernel(op: Op) -> Lack | None:
    """What the allocator turns down."""
    for tensor in op.outputs:
        if 0 in tensor.shape and tensor.shape != (0,):
            return Lack(f"no dynamic tensors, and takes the shape {list(tensor.shape)} for one", cures.FIXED_SHAPES)
    if any(tensor.bytes for tensor in op.intermediates):
        return Lack("no room for intermediate tensors that are not empty", cures.QUANTIZE_AGAIN)
    return None


def _lack_of_its_kernel(op: Op, row: Row) -> Lack | None:
    """Firmware can register a custom operator, but not TensorFlow itself."""
    if op.node.is_custom and cures.is_flex(op.name):
        return Lack(f"none of TensorFlow's own operators, such as {printable(op.name)}", cures.NO_FLEX)
    if not op.node.is_custom and not row.is_known:
        return Lack(f"no {op.name}", cures.for_operator(op.name))
    return lack(op, row.accepts)


def _unchecked_lack(op: Op, row: Row) -> Lack | None:
    if any(tensor.spec.sparsity for tensor in op.inputs):
        return Lack("no sparse weights", cures.NO_SPARSITY)
    return lack(op, row.unchecked)


def _wrong_shape(op: Op, output: FixedTensor, checked: str) -> Warned:
    """Micro plans for the stored shape, and most kernels take it on trust."""
    true_size = prod(output.true_shape)
    fault = (
        f"The file gives {short_name(output.name) or 'its output'} the shape {list(output.shape)}, but {node_name(op)} "
        f"computes {list(output.true_shape)}."
    )
    if checked == "shape" or (checked == "size" and true_size != output.size):
        return refusal(f"{fault} Micro stops there.", cures.FIXED_SHAPES, node=op.index, tensor=output.id)
    text = (
        f"{fault} Micro plans for the stored shape, so a kernel may write past its output or leave part of it "
        f"unwritten. {cures.FIXED_SHAPES}."
    )
    kind = Warned if true_size == output.size else Missized
    return kind(text, op.index, output.id, uncounted=not true_size == output.size == 1)  # one value is never misplaced


def unprepared(op: Op, row: Row, error: Exception) -> Caution:
    """The check that failed is LiteRT's, and Micro makes only some of those."""
    if row.checks_as_litert:
        event = refusal(f"{error} Micro refuses that too.", "Convert the model again", node=op.index)
        return Caution(node_name(op), event)
    text = f"{error} It is planned from its stored shapes, and the real Micro either refuses it or goes wrong there."
    return Caution(node_name(op), Warned(text, op.index, uncounted=True))

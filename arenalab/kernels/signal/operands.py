"""What Micro's signal operators have in common: options in a FlexBuffer, and strict types."""

from flatbuffers import flexbuffers

from arenalab.common.wording import listing
from arenalab.runtime.op import Op, require, require_count


def options(op: Op, names: str) -> list[int]:
    """The options with these names, which are in alphabetical order.

    Micro goes by position and never looks at a name, so with any other set of options it would read the wrong ones.
    """
    wanted = names.split()
    stored = flexbuffers.Loads(op.node.custom_options) if op.node.custom_options else {}
    has = listing(sorted(stored), most=12) or "none"
    require(
        sorted(stored)[: len(wanted)] == wanted, f"its options must be {listing(wanted, most=12)}, but it has {has}"
    )
    return [int(stored[name]) for name in wanted]


def require_operands(op: Op, inputs: str, outputs: str) -> None:
    """Each word is a type, and after a colon the number of dimensions if that is fixed: "int16:1 int32:0"."""
    for noun, tensors, forms in (("input", op.inputs, inputs.split()), ("output", op.outputs, outputs.split())):
        require_count(tensors, len(forms), noun)
        for tensor, form in zip(tensors, forms, strict=True):
            type, _, rank = form.partition(":")
            require(tensor.type == type, f"{tensor.label} must be {type}, not {tensor.type}")
            require(not rank or tensor.rank == int(rank), f"{tensor.label} must have rank {rank}, not {tensor.rank}")

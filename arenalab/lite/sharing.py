"""When may a node's output take over the bytes of an input?

Only a few operators ever may. For each of their inputs, a rule looks at a `Candidate` and either refuses, giving
its reason, or returns None to allow the share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from arenalab.graph.in_place import InPlace
from arenalab.graph.model import Kind
from arenalab.runtime.op import Op
from arenalab.trace.marks import Where, caller
from arenalab.trace.words import Because

# Which inputs an output may take over, in the order that they are tried. RELU, TANH and the like could, but do not.
SHARING_OPERATORS = {
    **dict.fromkeys(["RESHAPE", "SQUEEZE", "EXPAND_DIMS", "BITCAST"], InPlace(inputs=(0,), writes=False)),
    **dict.fromkeys(["ADD", "SUB", "MUL", "DIV"], InPlace(inputs=(0, 1), writes=True)),
    **dict.fromkeys(["SOFTMAX", "DYNAMIC_UPDATE_SLICE"], InPlace(inputs=(0,), writes=True)),
}
SCALAR_BYTES = 4


def in_place(op: Op) -> InPlace | None:
    """A kernel of your own says for itself what it bears."""
    if op.kernel is None:
        return None
    return SHARING_OPERATORS.get(op.name) if op.kernel.is_builtin else op.kernel.in_place


@dataclass(frozen=True)
class Candidate:
    """One input of one node, and all that a rule may know about it."""

    op: str
    writes: bool  # ADD changes the bytes; RESHAPE only gives them a new shape
    input_bytes: int
    output_bytes: int
    input_refs: int  # its readers, plus one if it is pinned
    root_refs: int  # the same for the tensor that owns the input's bytes
    input_is_graph_input: bool
    output_is_graph_output: bool
    input_kind: Kind
    output_kind: Kind
    preserve_all_tensors: bool
    read_later: bool  # whether a later node reads these bytes, under any name. LiteRT never asks


class Refusal(NamedTuple):
    rule: Because
    where: Where | None  # the comparison that refused, for the stepper to show
    final: bool = False  # no other input is tried


SharingRule = Callable[[Candidate], Refusal | None]


def litert(share: Candidate) -> Refusal | None:
    """LiteRT's rule. It looks at the input and at its root, but never at an alias between the two."""
    if share.writes:
        if share.input_bytes != share.output_bytes:
            return refuse(Because.SIZES_DIFFER)
        if share.input_bytes <= SCALAR_BYTES:  # it may be broadcast, and so be read again
            return refuse(Because.SCALAR)
        if share.input_refs > 1:
            return refuse(Because.OTHER_READERS)
    if share.input_is_graph_input:
        return refuse(Because.GRAPH_INPUT)
    if share.output_is_graph_output:
        return refuse(Because.GRAPH_OUTPUT)
    if share.input_kind != share.output_kind and share.input_kind != Kind.ARENA:
        return refuse(Because.KINDS_DIFFER)
    if share.preserve_all_tensors:
        return refuse(Because.PRESERVE_ALL)
    if share.writes and share.root_refs > 1:
        return refuse(Because.ROOT_HAS_OTHER_READERS, final=True)
    return None


def safe(share: Candidate) -> Refusal | None:
    """LiteRT's rule with its hole closed."""
    if refusal := litert(share):
        return refusal
    if share.writes and share.read_later:
        return refuse(Because.ALIAS_READ_LATER)
    return None


def none(share: Candidate) -> Refusal | None:
    """As if no operator could work in place."""
    return refuse(Because.SHARING_OFF, final=True)


def refuse(rule: Because, final: bool = False) -> Refusal:
    return Refusal(rule, caller(), final)

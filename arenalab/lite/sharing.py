"""When may a node's output take over the bytes of an input?

A rule looks at a `Candidate` and either refuses, giving its reason, or returns None to allow the share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from arenalab.graph.model import Kind
from arenalab.trace.recorder import Line, calling_line, line_of

SCALAR_BYTES = 4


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
    rule: str
    line: Line | None
    final: bool = False  # no other input is tried


Rule = Callable[[Candidate], Refusal | None]


def litert(share: Candidate) -> Refusal | None:
    """LiteRT's rule. It looks at the input and at its root, but never at an alias between the two."""
    if share.writes:
        if share.input_bytes != share.output_bytes:
            return refuse("sizes differ")
        if share.input_bytes <= SCALAR_BYTES:  # it may be broadcast, and so be read again
            return refuse("scalar")
        if share.input_refs > 1:
            return refuse("other readers")
    if share.input_is_graph_input:
        return refuse("graph input")
    if share.output_is_graph_output:
        return refuse("graph output")
    if share.input_kind != share.output_kind and share.input_kind != Kind.ARENA:
        return refuse("kinds differ")
    if share.preserve_all_tensors:
        return refuse("preserve all")
    if share.writes and share.root_refs > 1:
        return refuse("root has other readers", final=True)
    return None


def safe(share: Candidate) -> Refusal | None:
    """LiteRT's rule with its hole closed."""
    if refusal := litert(share):
        return refusal
    if share.writes and share.read_later:
        return refuse("alias read later")
    return None


def none(share: Candidate) -> Refusal | None:
    return refuse("sharing off", final=True)


def refuse(rule: str, final: bool = False) -> Refusal:
    return Refusal(rule, calling_line(), final)


def rule_for(choice: str | Callable[[Candidate], Any]) -> Rule:
    """A rule by name, or one made from a user's function that answers "may it share?"."""
    if callable(choice):
        return lambda share: None if choice(share) else Refusal("your rule", line_of(choice))
    return {"litert": litert, "safe": safe, "none": none}[choice]

"""When an output may share bytes with an input on one build of Micro. The optimizer and the sanitizer both ask here.

A lead is the input's offset less the output's. There are three ways to share:
in place, at a lead of 0, for the operators in `graph/in_place.py`;
with a safe lead or more, where a kernel writes over the part of its input that it has finished with;
nested, at the one lead at which a SLICE or a CONCATENATION copies each byte onto itself.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import printable
from arenalab.graph.in_place import InPlace, may_overlap
from arenalab.graph.model import OFFLINE_PLAN, Model, Node, SubgraphSpec, TensorSpec
from arenalab.graph.order import PLANNED_FOR
from arenalab.kernels.textbook.leads import Reading, reading_of
from arenalab.micro.targets.target import Target
from arenalab.runtime.op import Invoke, Op
from arenalab.runtime.registry import find_kernel, overlap_rule

VERSION = 1  # of the metadata entry, which is JSON
COPIES = ("SLICE", "CONCATENATION")
MOST_IN_LOOPS = 500_000  # reads of the input, which take a few seconds


def rule_on_micro(node: Node) -> InPlace | None:
    return overlap_rule(node.op, find_kernel(node.op, "micro"))


class Overlaps(NamedTuple):
    """For nodes over these tensors."""

    tensors: Sequence[TensorSpec]
    target: Target

    def reading(self, node: Node, position: int = 0) -> Reading | None:
        """None unless the order of the routine that the target picks is known."""
        row, kernel = self.target.operators.get(node.op), find_kernel(node.op, "micro")
        if not (row and row.in_place and kernel and kernel.is_builtin):
            return None
        reading = reading_of(node, self.tensors, position)
        ordered_axes = reading and row.order(node, self.tensors)
        return reading.in_blocks(ordered_axes) if reading and ordered_axes else None

    def safe_lead(self, node: Node) -> int | None:
        """The least over its first input. CONCATENATION has none: it calls memcpy, whose order is not known."""
        reading = node.op != "CONCATENATION" and self.reading(node)
        return reading.safe_lead if reading else None

    def nested_lead(self, node: Node, position: int) -> int | None:
        reading = node.op in COPIES and self.reading(node, position)
        return reading.safe_lead if reading and reading.is_one_stretch else None

    def is_nested(self, node: Node, input: int, lead: int) -> bool:
        """Whether the node leaves the bytes of this tensor as they are."""
        return any(index == input and self.nested_lead(node, at) == lead for at, index in enumerate(node.inputs))

    def leads_safely(self, node: Node, input: int, lead: int) -> bool:
        """Whether it has read each byte of this tensor for the last time before it writes there."""
        reading = node.op != "CONCATENATION" and input not in node.inputs[1:] and self.reading(node)
        return reading.first_spoiled(lead) is None if reading and node.inputs[0] == input else False

    def is_in_place(self, node: Node, input: int, lead: int) -> bool:
        if lead or len(node.outputs) != 1 or input not in node.inputs or node.op in self.target.not_in_place:
            return False
        rule, x, y = rule_on_micro(node), self.tensors[input], self.tensors[node.outputs[0]]
        return all(may_overlap(rule, at, x, y) for at, index in enumerate(node.inputs) if index == input)

    def bears(self, node: Node, input: int, lead: int) -> bool:
        """Whether its output comes out right. The input may be lost."""
        return any(way(node, input, lead) for way in (self.is_in_place, self.is_nested, self.leads_safely))

    def only_renames(self, node: Node, input: int, lead: int) -> bool:
        """Whether all of its output is there already, as bytes of this tensor."""
        if rule := rule_on_micro(node):
            return not rule.writes and self.is_in_place(node, input, lead)
        return node.op == "SLICE" and self.is_nested(node, input, lead)


def spoiling(op: Op, overlaps: Overlaps) -> Invoke | None:
    """The fast kernels read before they write, and so hide a lead that is too short. The textbook's loops do not."""
    if op.assumed or not (op.inputs and op.outputs) or op.name in COPIES:
        return None
    x, y = op.inputs[0], op.outputs[0]
    if x.offset is None or y.offset is None or not -x.bytes < x.offset - y.offset < y.bytes:
        return None
    if not (reading := overlaps.reading(op.node)) or not reading.first_spoiled(x.offset - y.offset):
        return None
    from arenalab.kernels.textbook.loops import loops_of  # most runs never need them

    loops = loops_of(op)
    products = y.size * (prod(loops.window.size) * x.shape[3] if loops and loops.window else 1)
    return loops.run if loops and products <= MOST_IN_LOOPS else None


def overlapping_nodes(graph: SubgraphSpec, offsets: Mapping[int, int]) -> list[int]:
    """Those whose output shares bytes with an input, other than in place. `offsets` are by tensor."""

    def overlaps(node: Node) -> Iterator[bool]:
        for y in offsets.keys() & node.outputs:
            for x in offsets.keys() & node.inputs:
                yield -graph.tensors[x].bytes < offsets[x] - offsets[y] < graph.tensors[y].bytes

    return [number for number, node in enumerate(graph.nodes) if any(overlaps(node)) and not rule_on_micro(node)]


def encode_planned_for(target: Target) -> bytes:
    return json.dumps({"version": VERSION, "target": target.name, "sdk": target.sdk.name}).encode()


def has_overlaps(model: Model) -> bool:
    """Whether its stored plan is for one build only."""
    return PLANNED_FOR in model.metadata and OFFLINE_PLAN in model.metadata


def planned_for_another(model: Model, target: Target) -> Iterator[Obstacle]:
    if not has_overlaps(model):
        return
    again = "run `arenalab optimize` on it for this target, which replaces the plan."
    try:
        stored = json.loads(model.metadata[PLANNED_FOR])
        name, sdk = {VERSION: (str(stored["target"]), str(stored["sdk"]))}[stored["version"]]
    except (ValueError, LookupError, TypeError):
        text = f"Its plan overlaps tensors for one target's kernels, and the {PLANNED_FOR} metadata does not say which."
        yield Obstacle(text, f"Update arenalab, or {again}", topic=PLANNED_FOR)
        return
    if (name, sdk) != (target.name, target.sdk.name):
        yield Obstacle(
            printable(
                f"Its plan lets outputs overlap inputs, and holds only for the kernels of {name} with the {sdk} SDK. "
                "Other kernels may read in another order, and then give wrong outputs without an error."
            ),
            printable(f'Give target="{name}" and sdk="{sdk}" (--target, --sdk), or {again}'),
            topic=PLANNED_FOR,
        )

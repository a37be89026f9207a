"""What editing leaves in a model: tensors with new numbers, and a mark on one that is good only for sizing.

The mark is a metadata entry of JSON: a version, the names of the random constants, and those of nodes left out.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.common.wording import listing, short_name
from arenalab.graph.model import OPTIONAL, Model, SubgraphSpec

SIZING = "arenalab_sizing"  # the entry's name
VERSION = 1


class SizingMark(NamedTuple):
    random: Sequence[str] = ()
    left_out: Sequence[str] = ()  # broken nodes, and those that wait for them

    def encoded(self) -> dict[str, bytes]:
        return {SIZING: json.dumps({"version": VERSION, **self._asdict()}).encode()} if any(self) else {}


def sizing_mark(model: Model) -> SizingMark:
    """One that cannot be read is taken to cover every constant."""
    if SIZING not in model.metadata:
        return SizingMark()
    try:
        stored = json.loads(bytes(model.metadata[SIZING]))
        if stored["version"] == VERSION:
            return SizingMark(*([str(name) for name in stored[field]] for field in SizingMark._fields))
    except (ValueError, LookupError, TypeError):
        pass
    return SizingMark([spec.name for spec in model.main.tensors if spec.data])


def sizing_obstacles(model: Model) -> Iterator[Obstacle]:
    random, left_out = (listing(map(short_name, names), most=3) for names in sizing_mark(model))
    if left_out:
        yield Obstacle(f"An edit broke the graph, and this plan leaves out {left_out}.", "Mend the node, or undo it.")
    if random:
        text = f"This model is for sizing only: its outputs mean nothing, since made-up values stand in for {random}."
        yield Obstacle(text, "Train a model of this shape to use it.", Weight.NOTE)


def with_tensors(graph: SubgraphSpec, kept: Sequence[int]) -> SubgraphSpec:
    """The graph with only these tensors, numbered in this order."""
    numbers: Mapping[int, int] = {old: new for new, old in enumerate(kept)} | {OPTIONAL: OPTIONAL}

    def renumbered(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(numbers[index] for index in indices)

    nodes = tuple(
        replace(
            n, inputs=renumbered(n.inputs), outputs=renumbered(n.outputs), intermediates=renumbered(n.intermediates)
        )
        for n in graph.nodes
    )
    tensors = tuple(graph.tensors[index] for index in kept)
    return SubgraphSpec(graph.name, tensors, nodes, renumbered(graph.inputs), renumbered(graph.outputs))

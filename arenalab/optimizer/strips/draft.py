"""A subgraph while it is rewritten: new tensors, and the nodes that cut and join maps."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from arenalab.common.wording import NAME_WIDTH
from arenalab.graph.model import Node, TensorSpec
from arenalab.graph.pieces import NO_NODE, Piece

MOST_JOINED = 10  # by one CONCATENATION, on Micro
# By type, the first version of the operator that has it. LiteRT checks these.
SLICE_VERSIONS = {"float32": 1, "int8": 2, "int16": 4}
PAD_VERSIONS = {"float32": 1, "int8": 2, "int16": 3}
JOIN_VERSIONS = {"float32": 1, "int8": 2, "int16": 3}


class Draft:
    """Every tensor costs a record in Micro's tail, so `unused` numbers are given out again and constants are shared."""

    def __init__(self, tensors: Iterable[TensorSpec], pieces: Mapping[int, Piece], unused: Iterable[int] = ()) -> None:
        self.tensors = list(tensors)
        self.is_open = any(-1 in spec.shape_signature for spec in self.tensors if spec.shape_signature)
        self.nodes: list[Node] = []
        self.unused = sorted(unused, reverse=True)
        self.pieces = {index: piece for index, piece in pieces.items() if index not in self.unused}
        self.constants: dict[str, int] = {}

    def add(self, spec: TensorSpec) -> int:
        if not self.unused:
            self.tensors.append(spec)
            return len(self.tensors) - 1
        self.tensors[self.unused[-1]] = spec
        return self.unused.pop()

    def constant(self, values: list[Any]) -> int:
        if (name := str(values)) not in self.constants:
            array = np.array(values, "<i4")
            self.constants[name] = self.add(TensorSpec(name, array.shape, "int32", data=array.tobytes()))
        return self.constants[name]

    def piece(self, whole: TensorSpec, piece: Piece) -> int:
        """A tensor for some rows of a map, on the map's scale.

        An open batch stays open. Otherwise LiteRT's SLICE would trust the stored shape after a resize.
        """
        shape = (*whole.shape[: piece.axis], len(piece.rows), *whole.shape[piece.axis + 1 :])
        name = _with_rows(whole.name, piece.rows)
        signature = (-1, *shape[1:3], (whole.shape_signature or shape)[3]) if self.is_open else None
        index = self.add(TensorSpec(name, shape, whole.type, whole.quantization, shape_signature=signature))
        self.pieces[index] = piece
        return index

    def slice(self, source: int, start: int, part: int) -> None:
        """Fill the piece `part` from `source`, whose row `start` is its first. A size of -1 takes all of an axis."""
        piece, begin, size = self.pieces[part], [0] * 4, [-1] * 4
        begin[piece.axis], size[piece.axis] = start, len(piece.rows)
        inputs = source, self.constant(begin), self.constant(size)
        self.nodes.append(Node("SLICE", inputs, (part,), version=SLICE_VERSIONS[self.tensors[part].type]))

    def join(self, parts: Sequence[int], axis: int, whole: int) -> None:
        if len(parts) > MOST_JOINED:
            first, last = self.pieces[parts[0]], self.pieces[parts[MOST_JOINED - 1]]
            rows = range(first.rows.start, last.rows.stop)
            joined = self.piece(self.tensors[whole], Piece(last.strip, axis, first.length, rows, rows, NO_NODE))
            self.join(parts[:MOST_JOINED], axis, joined)
            return self.join([joined, *parts[MOST_JOINED:]], axis, whole)
        self.nodes.append(joining(parts, axis, whole, self.tensors[whole].type))


def _with_rows(label: str, rows: range) -> str:
    """Short enough to be shown whole. A converter's name ends in an operation, which tells less than the layer."""
    ending = f"[{rows.start}:{rows.stop}]"
    room = NAME_WIDTH - len(ending)
    return (label if len(label) <= room else (label.rpartition("/")[0] or label)[-room:]) + ending


def joining(parts: Sequence[int], axis: int, whole: int, type: str) -> Node:
    options = {"axis": axis, "fused_activation_function": "NONE"}
    return Node("CONCATENATION", tuple(parts), (whole,), options, version=JOIN_VERSIONS[type])

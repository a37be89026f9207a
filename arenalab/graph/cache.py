"""A language model's KV cache: state that each signature takes and returns, with a row for every token so far.

A file does not mark it. An input belongs to it if DYNAMIC_UPDATE_SLICE turns it into an output, or if its name says so
and an output has its shape.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from arenalab.graph.model import Model, Signature, SubgraphSpec, TensorId

SOUNDS_LIKE_A_CACHE = re.compile(r"(?i)(?<![a-z])kv(?![a-z])|cache|past_key")


class CachePart(NamedTuple):
    """The keys or the values of one layer."""

    name: str  # of its input, in every signature
    pairs: Mapping[int, tuple[TensorId, TensorId]]  # the input and the output, by subgraph
    bytes: int
    axis: int | None  # the one that counts tokens, if that can be told
    rows: int


@dataclass(frozen=True)
class KvCache:
    parts: tuple[CachePart, ...]

    def __bool__(self) -> bool:
        return bool(self.parts)

    @property
    def bytes(self) -> int:
        """Of one copy."""
        return sum(part.bytes for part in self.parts)

    @property
    def context(self) -> int:
        """The tokens that it has room for, or 0 if that cannot be told."""
        return max((part.rows for part in self.parts), default=0)

    @property
    def growing(self) -> list[CachePart]:
        """A layer with a sliding window has fewer rows, however long the context is."""
        context = self.context
        return [part for part in self.parts if part.rows == context > 0]

    @property
    def bytes_per_token(self) -> int:
        return sum(part.bytes // part.rows for part in self.growing)

    @cached_property
    def pairs(self) -> dict[TensorId, TensorId]:
        """For each of its inputs, in any signature, the output."""
        return dict(pair for part in self.parts for pair in part.pairs.values())


def kv_cache(model: Model) -> KvCache:
    """One without parts if the model has none."""
    found: dict[tuple[str, int], dict[int, tuple[TensorId, TensorId]]] = {}
    axes: dict[tuple[str, int], int | None] = {}
    for signature in model.signatures:
        number, graph = signature.subgraph, model.stored.subgraphs[signature.subgraph]
        pairs = list(_pairs(signature, graph))
        others = set(graph.inputs) - {input for _, input, _, _ in pairs}
        lengths = {length for index in others for length in graph.tensors[index].shape[-1:]} - {1}  # as of a mask
        for name, input, output, written in pairs:
            spec = graph.tensors[input]
            found.setdefault((name, spec.bytes), {})[number] = TensorId(number, input), TensorId(number, output)
            alike = written or [axis for axis, length in enumerate(spec.shape) if length in lengths]
            if written or axes.get((name, spec.bytes)) is None:
                axes[name, spec.bytes] = alike[0] if len(alike) == 1 else None
    return KvCache(tuple(_part(model, *key, pairs, axes[key]) for key, pairs in found.items()))


def _part(
    model: Model, name: str, bytes: int, pairs: Mapping[int, tuple[TensorId, TensorId]], axis: int | None
) -> CachePart:
    input, _ = next(iter(pairs.values()))
    return CachePart(name, pairs, bytes, axis, 0 if axis is None else model.tensor(input).shape[axis])


def _pairs(signature: Signature, graph: SubgraphSpec) -> Iterator[tuple[str, int, int, list[int]]]:
    """A name, the input, the output, and the axes along which only a part of it is written."""
    updates = {node.inputs[0]: node for node in graph.nodes if node.op == "DYNAMIC_UPDATE_SLICE" and node.inputs[1:]}
    free = {name: index for name, index in sorted(signature.outputs.items()) if index not in graph.inputs}
    for name, input in sorted(signature.inputs.items()):
        spec, update = graph.tensors[input], updates.get(input)
        updated = [key for key, index in free.items() if index in update.outputs] if update else []
        if len(spec.shape) < 3 or not (updated or SOUNDS_LIKE_A_CACHE.search(name)):
            continue
        outputs = ((key, graph.tensors[index]) for key, index in free.items())
        alike = [key for key, output in outputs if (output.shape, output.type) == (spec.shape, spec.type)]
        rows = graph.tensors[update.inputs[1]].shape if update else ()
        written = [axis for axis, (whole, part) in enumerate(zip(spec.shape, rows, strict=False)) if whole != part]
        for key in [key for key in (*updated, name, *alike) if key in alike][:1]:
            yield name, input, free.pop(key), written

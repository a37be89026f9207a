"""Which nodes each node must wait for, however the graph is regrouped."""

from collections.abc import Iterator
from itertools import pairwise

from arenalab.graph.order import CONTROL_DEPENDENCIES
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor

VERSION = 1
ControlEdges = list[tuple[int, int]]  # a node, and one that must run after it


def dependencies(graph: Subgraph) -> list[list[int]]:
    """For each node, those that write its inputs, and those whose side effects come before its own."""
    writers: dict[Tensor, int] = {}
    found = []
    for op in graph.execution_plan:
        found.append([writers[tensor] for tensor in op.inputs if tensor in writers])
        writers.update(dict.fromkeys(op.outputs, op.index))
    for before, after in control_edges(graph):
        if 0 <= before < after < len(found):
            found[after].append(before)
    return found


def control_edges(graph: Subgraph) -> ControlEdges:
    """The converter may have stored them. Otherwise all nodes that might have side effects keep their order."""
    model = graph.runtime.model
    stored = _parse(model.metadata.get(CONTROL_DEPENDENCIES, b""))
    if len(stored) == len(model.subgraphs):
        return stored[graph.index]
    return list(pairwise(op.index for op in graph.execution_plan if might_have_side_effect(op)))


def might_have_side_effect(op: Op) -> bool:
    return op.name in ("IF", "WHILE", "CALL_ONCE") or any(t.type == "resource" for t in op.inputs + op.outputs)


def _parse(data: bytes) -> list[ControlEdges]:
    """A version, then counted lists of pairs, in which each node's number is doubled. LiteRT ignores a damaged one."""
    numbers = _varints(data)
    try:
        if next(numbers) != VERSION:
            return []
        graphs = [
            [(next(numbers) // 2, next(numbers) // 2) for _ in range(next(numbers))] for _ in range(next(numbers))
        ]
    except StopIteration:
        return []
    return graphs if next(numbers, None) is None else []


def _varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << min(shift, 32), shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0

"""The memory that LiteRT holds for tensors: two arenas for each subgraph, and blocks on the heap."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from arenalab.common.wording import short_name
from arenalab.graph.model import Kind, TensorId
from arenalab.trace import events as e
from arenalab.trace.recorder import Step
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

NO_SUBGRAPH = -1  # signatures may share a buffer of the caller's


class HeapBlock(NamedTuple):
    """One request to the system's allocator."""

    kind: Kind  # ARENA or PERSISTENT for a whole arena, DYNAMIC for a tensor on the heap, CUSTOM for the caller's
    subgraph: int
    tensor: int | None = None  # the index of that tensor, or the number of the caller's buffer


class ResourceVariable(NamedTuple):
    handle: TensorId
    name: str
    bytes: int


def most_held(trace: Trace) -> Counter[HeapBlock]:
    """The most that each block ever takes. Arenas only grow and heap tensors stay, so the sum is the peak."""
    held: Counter[HeapBlock] = Counter()
    for step in trace.steps:
        for block, bytes in _sizes(step):
            held[block] = max(held[block], bytes)
    for id, number in trace.buffers.items():
        if (tensor := trace.final.tensors[id]).kind is Kind.CUSTOM:
            block = HeapBlock(Kind.CUSTOM, NO_SUBGRAPH, number)
            held[block] = max(held[block], tensor.bytes)
    return held


def _sizes(step: Step) -> Iterator[tuple[HeapBlock, int]]:
    event = step.event
    if isinstance(event, e.Committed):
        yield HeapBlock(Kind.ARENA, step.subgraph), event.bytes
        yield HeapBlock(Kind.PERSISTENT, step.subgraph), event.persistent_bytes
    for sized in sized_by(event):
        if sized.kind in (Kind.DYNAMIC, Kind.FOLDED) and sized.is_sized:
            yield HeapBlock(Kind.DYNAMIC, *sized.tensor), sized.bytes


def sized_by(event: e.Event) -> tuple[e.Sized, ...]:
    """The tensors that a kernel gave a size or a kind, in Prepare or as it ran."""
    if isinstance(event, e.Prepared):
        return event.outputs + event.temporaries
    return event.resized if isinstance(event, e.Invoked) else ()


def resource_variables(trace: Trace, state: State) -> list[ResourceVariable]:
    """Each is sized by the largest value that is assigned to it or read from it."""
    found: dict[tuple[str, str], ResourceVariable] = {}
    for subgraph, graph in enumerate(trace.model.stored.subgraphs):
        keys = {}
        for node in graph.nodes:
            if node.op == "VAR_HANDLE":
                key = keys[node.outputs[0]] = (node.options["container"] or "", node.options["shared_name"] or "")
                found.setdefault(key, ResourceVariable(TensorId(subgraph, node.outputs[0]), short_name(key[1]), 0))
            elif node.op in ("ASSIGN_VARIABLE", "READ_VARIABLE") and node.inputs[0] in keys:
                key, value = keys[node.inputs[0]], state.tensors[TensorId(subgraph, (node.inputs + node.outputs)[1])]
                found[key] = found[key]._replace(bytes=max(found[key].bytes, value.bytes))
    return list(found.values())

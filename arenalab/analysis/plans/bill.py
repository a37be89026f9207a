"""Everything that LiteRT takes from the heap for a model, item by item."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from arenalab.analysis.plans import report
from arenalab.analysis.plans.usage import HeapBlock
from arenalab.common.wording import listing
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.delegate_events import WeightsPacked, WorkspacePlanned
from arenalab.trace.state import TensorState
from arenalab.trace.trace import Trace

ON_THE_HEAP = {  # by the field of WeightsPacked
    "packed": ("packed weights", "a copy in the order that the processor reads them"),
    "unpacked": ("unpacked constants", "dequantized or made dense, once"),
    "indirection": ("indirection buffers", "a pointer for each pixel of each window"),
    "records": ("operator records", "XNNPACK's own description of the graph"),
}


class Item(NamedTuple):
    name: str
    bytes: int
    holds: str = ""
    is_estimate: bool = False


@dataclass(frozen=True, repr=False)
class Bill:
    items: tuple[Item, ...]

    def __repr__(self) -> str:
        return self.table(self.sum)

    @property
    def total(self) -> int:
        return sum(item.bytes for item in self.items)

    @property
    def estimated(self) -> int:
        """The part of the total that is not worked out to the byte."""
        return sum(item.bytes for item in self.items if item.is_estimate)

    @property
    def sum(self) -> Item:
        return Item("in all", self.total, is_estimate=bool(self.estimated))

    def table(self, *more: Item) -> str:
        rows = [(f"{'about ' * i.is_estimate}{i.bytes:,}", i.name, i.holds) for i in (*self.items, *more)]
        return report.table([("bytes", "where", "for" * any(row[2] for row in rows)), *rows], numeric=1)


def bill_of(traces: list[Trace], held: Counter[HeapBlock]) -> Bill:
    items = [*_arenas(traces, held), *_delegates_own(traces), _heap_tensors(traces, held)]
    return Bill(tuple(item for item in items if item.bytes))


def workspace_bytes(trace: Trace, until: int | None = None) -> int:
    """The most that any partition has asked for by that step."""
    planned = trace.events(WorkspacePlanned)
    return max((event.bytes for number, event in planned if until is None or number <= until), default=0)


def _arenas(traces: list[Trace], held: Counter[HeapBlock]) -> Iterator[Item]:
    for block, bytes in sorted(entry for entry in held.items() if entry[0].tensor is None):
        where = f" of subgraph {block.subgraph}" if block.subgraph else ""
        if block.kind is Kind.PERSISTENT:
            yield Item(f"the persistent arena{where}", bytes, _persistent_contents(traces, block.subgraph))
        elif traces[0].settings.delegate and not block.subgraph:
            yield Item("the arena", bytes, "tensors at the edges of partitions, and those of LiteRT's own nodes")
        else:
            yield Item(f"the arena{where}", bytes)


def _persistent_contents(traces: list[Trace], subgraph: int) -> str:
    """Its tensors, by the reason why they must outlast a run, the largest first."""
    found: dict[TensorId, tuple[int, str, str]] = {}
    for trace in traces:
        for id, tensor in trace.final.tensors.items():
            if id.subgraph == subgraph and tensor.kind is Kind.PERSISTENT and tensor.offset is not None:
                found[id] = (tensor.bytes, _why_persistent(trace, id, tensor), trace.labels[id])
    groups = defaultdict(list)
    for _, why, label in sorted(found.values(), key=lambda entry: -entry[0]):
        groups[why].append(label)
    return "; ".join(f"{why}: {listing(labels, most=2)}" for why, labels in groups.items())


def _why_persistent(trace: Trace, id: TensorId, tensor: TensorState) -> str:
    if tensor.owner is not None:
        return "what kernels compute once and keep"
    if trace.model.tensor(id).is_variable:
        return "state that is carried between runs"
    return "the ids of variables" if tensor.type == "resource" else "constants that are unpacked once"


def _delegates_own(traces: list[Trace]) -> Iterator[Item]:
    """Of a user's own delegate nothing is known, so even its workspace is a guess."""
    is_guess = callable(traces[0].settings.delegate)
    holds = "tensors inside a partition" + (", were they packed like an arena" if is_guess else ", and scratch")
    yield Item("the workspace", max(map(workspace_bytes, traces)), holds, is_guess)
    latest = {
        (trace.steps[number].subgraph, event.node): event
        for trace in traces
        for number, event in trace.events(WeightsPacked)
    }
    for field, (name, holds) in ON_THE_HEAP.items():
        yield Item(name, sum(getattr(event, field) for event in latest.values()), holds, is_estimate=True)


def _heap_tensors(traces: list[Trace], held: Counter[HeapBlock]) -> Item:
    blocks = [block for block, _ in held.most_common() if block.tensor is not None]
    labels = {id: label for trace in traces for id, label in trace.labels.items()} if blocks else {}
    names = listing((labels[TensorId(block.subgraph, block.tensor or 0)] for block in blocks), most=3)
    return Item("the heap", sum(held[block] for block in blocks), names)

"""Everything that LiteRT takes from the heap for a model, item by item."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from arenalab.analysis.plans import report
from arenalab.analysis.plans.usage import HeapBlock
from arenalab.common.wording import count, listing, printable
from arenalab.graph.model import Kind, TensorId
from arenalab.trace.delegate_events import WeightsPacked, WorkspacePlanned
from arenalab.trace.state import TensorState
from arenalab.trace.trace import Trace

MOST_CALLED = 3  # subgraphs whose arenas get a row each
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


def bill_of(traces: list[Trace], held: Counter[HeapBlock], idle: list[Trace]) -> Bill:
    """`idle` has the signatures that are never called."""
    items = [_callers_buffers(traces, held), *_arenas(traces, held), *_delegates_own(traces, idle)]
    return Bill(tuple(item for item in [*items, _heap_tensors(traces, held)] if item.bytes))


def workspace_bytes(trace: Trace, until: int | None = None, subgraphs: Container[int] | None = None) -> int:
    """The most that any partition, of those subgraphs, has asked for by that step."""
    planned = ((n, e) for n, e in trace.events(WorkspacePlanned) if until is None or n <= until)
    return max((e.bytes for n, e in planned if subgraphs is None or trace.steps[n].subgraph in subgraphs), default=0)


def _callers_buffers(traces: list[Trace], held: Counter[HeapBlock]) -> Item:
    sizes = [bytes for block, bytes in held.items() if block.kind is Kind.CUSTOM]
    tensors = sum(len(trace.buffers) for trace in traces)
    return Item("your buffers", sum(sizes), f"{count(tensors, 'external tensor')}, in {count(len(sizes), 'buffer')}")


def _arenas(traces: list[Trace], held: Counter[HeapBlock]) -> Iterator[Item]:
    """Those of many called subgraphs, such as one for each norm of a language model, make one row."""
    model = traces[0].model
    blocks = {block: held[block] for block in sorted(block for block in held if block.tensor is None)}
    called = [block for block in blocks if block.kind is Kind.ARENA and block.subgraph not in model.entries]
    grouped = {block: blocks.pop(block) for block in called if len(called) > MOST_CALLED}
    keys = {each.subgraph: printable(each.key) for each in model.signatures if len(model.signatures) > 1}
    for block, bytes in blocks.items():
        name = keys.get(block.subgraph, f"subgraph {block.subgraph}" * bool(block.subgraph))
        where = name and f" of {name}"
        if block.kind is Kind.PERSISTENT:
            yield Item(f"the persistent arena{where}", bytes, _persistent_contents(traces, block.subgraph))
        elif traces[0].settings.delegate and block.subgraph == model.entry:
            yield Item(f"the arena{where}", bytes, "tensors at the edges of partitions, or in LiteRT's own nodes")
        else:
            yield Item(f"the arena{where}", bytes)
    nodes = (node for graph in model.subgraphs for node in graph.nodes) if grouped else ()
    callers = Counter(printable(node.options.get("name") or node.op) for node in nodes if node.callees)
    yield Item(f"{len(grouped):,} more arenas", sum(grouped.values()), f"the subgraphs of {listing(callers, most=3)}")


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


def _delegates_own(traces: list[Trace], idle: list[Trace]) -> Iterator[Item]:
    """Of a user's own delegate nothing is known, so even its workspace is a guess."""
    is_guess = callable(traces[0].settings.delegate)
    holds = "tensors inside a partition" + (", were they packed like an arena" if is_guess else ", and scratch")
    yield Item("the workspace", max(map(workspace_bytes, traces)), holds, is_guess)
    latest = {
        (trace.steps[number].subgraph, event.node): event
        for trace in traces + idle
        for number, event in trace.events(WeightsPacked)
    }
    for field, (name, holds) in ON_THE_HEAP.items():
        yield Item(name, sum(getattr(event, field) for event in latest.values()), holds, is_estimate=True)


def _heap_tensors(traces: list[Trace], held: Counter[HeapBlock]) -> Item:
    blocks = [block for block, _ in held.most_common() if block.kind is Kind.DYNAMIC]
    labels = {id: label for trace in traces for id, label in trace.labels.items()} if blocks else {}
    names = listing(dict.fromkeys(labels[TensorId(block.subgraph, block.tensor or 0)] for block in blocks), most=3)
    return Item("the heap", sum(held[block] for block in blocks), names)

"""LiteRT's plan: its arenas, what it keeps on the heap, and the same for the model's other signatures."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from arenalab import limits
from arenalab.analysis.plans import report, uncounted
from arenalab.analysis.plans.bill import Bill, bill_of
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.usage import HeapBlock, most_held, resource_variables
from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.model import Kind, Model
from arenalab.lite.support.models import model_faults
from arenalab.trace.events import Prepared
from arenalab.trace.trace import Trace

BY_DEFAULT = (
    "By default LiteRT applies XNNPACK, which takes a different amount, often several times as much. "
    'To see it, give delegate="xnnpack" (--delegate xnnpack).'
)


class SignatureSize(NamedTuple):
    key: str
    subgraph: int
    bytes: int  # of its subgraph, and of those that it calls


@dataclass(frozen=True, repr=False)
class LitePlan(Plan):
    other_entries: tuple[Trace, ...] = ()  # for the subgraphs that LiteRT allocates only when they are called for

    @property
    def traces(self) -> list[Trace]:
        return [self.outline, *self.other_entries]

    @cached_property
    def held(self) -> Counter[HeapBlock]:
        """Every arena and heap block at the peak, with every signature allocated."""
        held: Counter[HeapBlock] = Counter()
        for trace in self.traces:
            held |= most_held(trace)
        for handle, _, bytes in resource_variables(self.outline, self.state):
            held[HeapBlock(Kind.DYNAMIC, *handle)] = bytes
        return +held

    @cached_property
    def bill(self) -> Bill:
        return bill_of(self.traces, self.held)

    @property
    def persistent_bytes(self) -> int:
        return self.state.arenas[0].persistent

    @property
    def heap_bytes(self) -> int:
        """Of dynamic and folded tensors and resource variables, as far as their sizes are known."""
        return sum(bytes for block, bytes in self.held.items() if block.kind is Kind.DYNAMIC)

    @property
    def needed_bytes(self) -> int:
        return self.held.total()

    @property
    def description(self) -> str:
        arena = self.held[HeapBlock(Kind.ARENA, 0)]
        return f"an arena of {size(arena)}" + (f", and {size(self.needed_bytes)} in all" if len(self.held) > 1 else "")

    @property
    def signatures(self) -> list[SignatureSize]:
        model = self.outline.model
        return [
            SignatureSize(each.key, each.subgraph, self._bytes_of(_reached(model, each.subgraph)))
            for each in model.signatures
        ]

    @cached_property
    def runtimes_obstacles(self) -> list[Obstacle]:
        failures = [Obstacle(trace.stopped.reason) for trace in self.traces if trace.stopped and trace.stopped.failed]
        in_the_file = [obstacle.after("The real LiteRT") for obstacle in model_faults(self.outline.model.stored)]
        more = dict.fromkeys(obstacle for trace in self.traces for obstacle in uncounted.of_litert(trace))
        return [*failures, *in_the_file, *self._refused_nodes(), *more]

    def _refused_nodes(self) -> list[Obstacle]:
        """Those that lack the same thing are told together."""
        nodes: dict[Obstacle, dict[str, None]] = defaultdict(dict)
        for trace in self.traces:
            for step in trace.steps:
                if isinstance(step.event, Prepared) and step.event.obstacle:
                    nodes[step.event.obstacle][trace.node_label(step.subgraph, step.event.node)] = None
        return [obstacle.after(f"At {listing(labels, most=3)},") for obstacle, labels in nodes.items()]

    def figures(self) -> dict[str, Any]:
        planned = [id for id, t in sorted(self.state.tensors.items()) if id.subgraph == 0 and t.kind != Kind.CONSTANT]
        return {
            "arena_bytes": self.arena_bytes,
            "persistent_bytes": self.persistent_bytes,
            "heap_bytes": self.heap_bytes,
            "was_run": self.outline.has_run,
            "signatures": [signature._asdict() for signature in self.signatures],
            "tensors": [self.row(id) for id in planned],
        }

    def sections(self) -> list[str]:
        trace = self.outline
        last = trace.final if trace.has_run else self.state  # a run may plan more
        return [
            "\n".join(filter(None, self.summary())),
            self._signature_section(),
            *report.peak_and_floor(trace, last),
            report.versions(trace.model.stored),
        ]

    def summary(self) -> list[str]:
        """The report's first paragraph."""
        return [*self._parts(), self._assumptions(), BY_DEFAULT if self.runs else ""]

    def _parts(self) -> list[str]:
        when = "At the peak of the run it" if self.outline.has_run else "It"
        return [f"{when} is made of:", self.bill.table()] if len(self.bill.items) > 1 else []

    def _assumptions(self) -> str:
        settings = self.outline.settings
        threads = f", {settings.num_threads} threads" if settings.num_threads > 1 else ""
        text = f"That is on LiteRT with {settings.kernels} kernels{threads} and no delegate; weights stay in the file."
        if self.arena_bytes > limits.committed_bytes:
            text += f"\nIt is planned but never allocated, being past the limit of {size(limits.committed_bytes)}."
        return text

    def _signature_section(self) -> str:
        if len(signatures := self.signatures) < 2:
            return ""
        rows = [(f"{each.bytes:,}", printable(each.key)) for each in signatures]
        rows = [("bytes", "signature"), *rows, (f"{self.needed_bytes:,}", "with all of them allocated")]
        return f"It has {count(len(signatures), 'signature')}, each with arenas of its own:\n{report.table(rows, 1)}"

    def _bytes_of(self, subgraphs: set[int]) -> int:
        return sum(bytes for block, bytes in self.held.items() if block.subgraph in subgraphs)


def _reached(model: Model, subgraph: int) -> set[int]:
    callees = {callee for node in model.subgraphs[subgraph].nodes for callee in node.callees}
    return {subgraph}.union(*(_reached(model, callee) for callee in callees))

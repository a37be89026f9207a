"""LiteRT's plan: its arenas, what it keeps on the heap, and the same for the model's other signatures."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from arenalab import limits
from arenalab.analysis.plans import report, uncounted
from arenalab.analysis.plans.bill import Bill, bill_of
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.usage import Block, most_held, resource_variables
from arenalab.analysis.record.recording import record_other_entries, record_with
from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.lite.support.models import model_faults
from arenalab.settings import Settings
from arenalab.trace.delegate_events import SubsetReplaced
from arenalab.trace.events import Prepared
from arenalab.trace.trace import Trace


class SignatureSize(NamedTuple):
    key: str
    subgraph: int
    bytes: int  # of its subgraph, and of those that it calls


class LitePlan(Plan):
    @cached_property
    def traces(self) -> list[Trace]:
        """Its own, and one for each subgraph that LiteRT allocates only when it is called for."""
        return [self.trace, *record_other_entries(self.trace)]

    @cached_property
    def held(self) -> Counter[Block]:
        """Every arena and heap block at the peak, with every signature allocated."""
        held: Counter[Block] = Counter()
        for trace in self.traces:
            held |= most_held(trace)
        for handle, _, bytes in resource_variables(self.trace, self.state):
            held[Block(Kind.DYNAMIC, *handle)] = bytes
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
        arena = self.held[Block(Kind.ARENA, 0)]
        return f"an arena of {size(arena)}" + (f", and {size(self.needed_bytes)} in all" if len(self.held) > 1 else "")

    @property
    def signatures(self) -> list[SignatureSize]:
        model = self.trace.model
        return [
            SignatureSize(each.key, each.subgraph, self._bytes_of(_reached(model, each.subgraph)))
            for each in model.signatures
        ]

    @cached_property
    def runtimes_obstacles(self) -> list[Obstacle]:
        failures = [Obstacle(trace.stopped.reason) for trace in self.traces if trace.stopped and trace.stopped.failed]
        in_the_file = [obstacle.after("The real LiteRT") for obstacle in model_faults(self.trace.model.stored)]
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
            "was_run": self.trace.has_run,
            "signatures": [signature._asdict() for signature in self.signatures],
            "tensors": [self.row(id) for id in planned],
        }

    def sections(self) -> list[str]:
        trace = self.trace
        last = trace.state(-1) if trace.has_run else self.state  # a run may plan more
        return [
            "\n".join(filter(None, self.summary())),
            self._signature_section(),
            *report.peak_and_floor(trace, last),
            report.versions(trace.model.stored),
        ]

    def summary(self) -> list[str]:
        """The report's first paragraph."""
        return [*self._parts(), self._assumptions(), self._as_it_really_runs() if self.runs else ""]

    def _parts(self) -> list[str]:
        when = "At the peak of the run it" if self.trace.has_run else "It"
        return [f"{when} is made of:", self.bill.table()] if len(self.bill.items) > 1 else []

    def _as_it_really_runs(self) -> str:
        """This takes a second plan, so only the report asks for it."""
        trace = self.trace
        last, inputs = trace.state(-1), [TensorId(0, index) for index in trace.model.main.inputs]
        shapes = {id: last.tensors[id].shape for id in inputs if last.tensors[id].kind is Kind.ARENA}
        settings = Settings(delegate="xnnpack", num_threads=trace.settings.num_threads).but(resize=shapes)
        other = LitePlan(record_with(trace.model, settings, invocations=0, inspects=False))
        if other.trace.stopped or not any(other.trace.events(SubsetReplaced)):
            return ""
        amount = f"{'at least' if other.is_lower_bound else 'about'} {size(other.bill.total)}"
        text = f"By default LiteRT applies XNNPACK, and then takes {amount} in all, packed weights included."
        return f'{text} See delegate="xnnpack" (--delegate xnnpack).'

    def _assumptions(self) -> str:
        settings = self.trace.settings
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

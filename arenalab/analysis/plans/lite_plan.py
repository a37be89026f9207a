"""LiteRT's plan: its arenas, what it keeps on the heap, and the same for the model's other signatures."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from arenalab import limits
from arenalab.analysis.plans import report, uncounted
from arenalab.analysis.plans.bill import Bill, bill_of, workspace_bytes
from arenalab.analysis.plans.layout import layout
from arenalab.analysis.plans.picture import thumbnail
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.usage import NO_SUBGRAPH, HeapBlock, most_held, resource_variables
from arenalab.analysis.record.recording import is_called
from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.cache import KvCache, kv_cache
from arenalab.graph.model import Kind, Signature
from arenalab.lite.support.models import model_faults
from arenalab.trace.events import Prepared
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

BY_DEFAULT = (
    "By default LiteRT applies XNNPACK, which takes a different amount, often several times as much. "
    'To see it, give delegate="xnnpack" (--delegate xnnpack).'
)
INTO_BUFFERS = 'external="io" (--external io) leaves it in your own buffers, as CompiledModel does'
IN_PLACE = 'same_buffer="cache" (--same-buffer cache) writes it in place, which leaves one copy'


class SignatureSize(NamedTuple):
    key: str
    subgraph: int
    bytes: int  # in the arenas of its subgraph, and of those that it calls
    workspace_bytes: int = 0  # all signatures share one workspace
    external_bytes: int = 0  # and the caller's buffers for the KV cache
    peak_node: int | None = None

    @property
    def total(self) -> int:
        return self.bytes + self.workspace_bytes + self.external_bytes


@dataclass(frozen=True, repr=False)
class LitePlan(Plan):
    other_entries: tuple[Trace, ...] = ()  # for the subgraphs that LiteRT allocates only when they are called for
    longest_context: int | None = None  # in tokens, that fits the budget. Other plans were made to derive it

    @property
    def traces(self) -> list[Trace]:
        return [self.outline, *(each for each in self.other_entries if is_called(self.outline, each.model.entry))]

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
        return bill_of(self.traces, self.held, [each for each in self.other_entries if each not in self.traces])

    @property
    def persistent_bytes(self) -> int:
        return self.state.arenas[self.outline.model.entry].persistent

    @property
    def heap_bytes(self) -> int:
        """Of dynamic and folded tensors and resource variables, as far as their sizes are known."""
        return sum(bytes for block, bytes in self.held.items() if block.kind is Kind.DYNAMIC)

    @property
    def needed_bytes(self) -> int:
        return self.held.total()

    @property
    def external_bytes(self) -> int:
        """The part of `needed_bytes` that is in the caller's buffers."""
        return sum(bytes for block, bytes in self.held.items() if block.kind is Kind.CUSTOM)

    @property
    def description(self) -> str:
        return self._largest_arena + (f", and {size(self.needed_bytes)} in all" if len(self.held) > 1 else "")

    @property
    def _largest_arena(self) -> str:
        whose = [f" for {printable(each.key)}" for each in self.signatures if each.subgraph == self.neediest]
        arena = f"an arena of {size(self.held[HeapBlock(Kind.ARENA, self.neediest)])}"
        return arena + whose[0] if whose and len(self.outline.model.signatures) > 1 else arena

    @cached_property
    def signatures(self) -> list[SignatureSize]:
        """Those that are called."""
        return [self._sized(each) for each in self.outline.model.signatures if is_called(self.outline, each.subgraph)]

    @property
    def neediest(self) -> int:
        """The subgraph that the report is about: that of the signature that needs most."""
        signatures = self.signatures if len(self.outline.model.signatures) > 1 else []
        return max(signatures, key=lambda each: each.total).subgraph if signatures else self.outline.model.entry

    def planned(self, subgraph: int) -> tuple[Trace, State]:
        """The trace in which a signature is allocated, and the state that it is left in. A run may plan more."""
        if subgraph == self.outline.model.entry and not self.outline.has_run:
            return self.outline, self.state
        trace = next((each for each in self.traces if each.model.entry == subgraph), self.outline)
        return trace, trace.final

    @cached_property
    def cache(self) -> KvCache:
        """False if the model has none."""
        return kv_cache(self.outline.model)

    @cached_property
    def cache_copies(self) -> float:
        """In the arenas and the caller's buffers together."""
        homes: dict[object, int] = {}
        for id in (id for pair in self.cache.pairs.items() for id in pair if is_called(self.outline, id.subgraph)):
            homes[self.planned(id.subgraph)[0].buffers.get(id, id)] = self.outline.model.tensor(id).bytes
        return sum(homes.values()) / max(self.cache.bytes, 1)

    def notes(self) -> list[str]:
        if self.longest_context == 0:
            return ["Derived by resizing the KV cache: no context is short enough to fit."]
        tokens = self.longest_context and count(self.longest_context, "token")
        return [f"Derived by resizing the KV cache: the longest context that fits is about {tokens}."] * bool(tokens)

    def picture(self) -> str:
        trace, state = self.planned(self.neediest)
        return thumbnail(trace, layout(trace, state, self.neediest))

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
        tensors, entry = sorted(self.state.tensors.items()), self.outline.model.entry
        cache = {name: getattr(self.cache, name) for name in ("bytes", "context", "bytes_per_token")}
        cache |= {"copies": self.cache_copies, "longest_context": self.longest_context}
        return {
            "arena_bytes": self.arena_bytes,
            "persistent_bytes": self.persistent_bytes,
            "heap_bytes": self.heap_bytes,
            "external_bytes": self.external_bytes,
            "total_bytes": self.needed_bytes,
            "was_run": self.outline.has_run,
            "signatures": [signature._asdict() for signature in self.signatures],
            "kv_cache": cache if self.cache else None,
            "tensors": [self.row(id) for id, t in tensors if id.subgraph == entry and t.kind != Kind.CONSTANT],
        }

    def sections(self) -> list[str]:
        groups = dict.fromkeys(self.cache.pairs, "the KV cache, as inputs")
        groups |= dict.fromkeys(self.cache.pairs.values(), "the KV cache, as outputs")
        return [
            "\n".join(filter(None, self.summary())),
            self._cache_section(),
            self._signature_section(),
            *report.peak_and_floor(*self.planned(self.neediest), self.neediest, groups),
            report.versions(self.outline.model.stored),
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

    def _cache_section(self) -> str:
        if not (cache := self.cache):
            return ""
        text = f"The KV cache is {size(cache.bytes)} in {count(len(cache.parts), 'tensor')}"
        if cache.context:
            text += f", or {size(cache.bytes_per_token)} for each of {count(cache.context, 'token')}"
        if self.cache_copies <= 1:
            return f"{text}. This way of calling holds one copy."
        is_in_an_arena = any(self.planned(id.subgraph)[1].offset(id) is not None for id in cache.pairs)
        why = "each signature's arena has it as inputs and as outputs" if is_in_an_arena else "one in, and one out"
        cure = f"{INTO_BUFFERS}, and\n{IN_PLACE}" if is_in_an_arena else IN_PLACE
        return f"{text}.\nThis way of calling holds {self.cache_copies:.3g} copies: {why}.\n{cure}."

    def _signature_section(self) -> str:
        if len(signatures := sorted(self.signatures, key=lambda each: -each.total)) < 2:
            return ""
        names = {"bytes": "arenas", "workspace_bytes": "workspace", "external_bytes": "your buffers"}
        names = {field: name for field, name in names.items() if any(getattr(each, field) for each in signatures)}
        rows = [(*names.values(), "signature", "its arena's peak")]
        for each in signatures:
            peak = "" if each.peak_node is None else self.outline.node_label(each.subgraph, each.peak_node)
            rows.append((*(f"{getattr(each, field):,}" for field in names), printable(each.key), peak))
        table = report.table(rows, len(names))
        return f"It has {count(len(signatures), 'signature')}, each with arenas of its own:\n{table}"

    def _sized(self, signature: Signature) -> SignatureSize:
        number, (trace, state) = signature.subgraph, self.planned(signature.subgraph)
        subgraphs = trace.model.reached(number)
        buffers = {HeapBlock(Kind.CUSTOM, NO_SUBGRAPH, n) for id, n in trace.buffers.items() if id.subgraph == number}
        arena = layout(trace, state, number)
        return SignatureSize(
            signature.key,
            number,
            sum(bytes for block, bytes in self.held.items() if block.subgraph in subgraphs),
            workspace_bytes(trace, subgraphs=subgraphs),
            sum(self.held[block] for block in buffers),
            arena.columns[arena.peak][1],
        )

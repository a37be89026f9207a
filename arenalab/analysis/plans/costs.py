"""What each layer costs in RAM, in flash and in arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from typing_extensions import Unpack

from arenalab.analysis.plans import report
from arenalab.analysis.plans.layout import layout
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import Planned, as_plan
from arenalab.analysis.plans.verdict import CODE_IS_EXTRA
from arenalab.common.wording import listing, printable, size
from arenalab.graph.arithmetic import multiply_accumulates
from arenalab.graph.model import OPTIONAL, TensorId
from arenalab.options import Options
from arenalab.trace.trace import Column

FORMAT_VERSION = 1  # of `to_dict`


class LayerCost(NamedTuple):
    subgraph: int
    node: int
    op: str
    output: str
    live_bytes: int | None  # in the arena while it runs; None in a subgraph that this plan does not reach
    flash_bytes: int  # of the constants that it is the first to read
    multiply_accumulates: int

    @property
    def number(self) -> str:
        return f"{self.subgraph}:{self.node}" if self.subgraph else str(self.node)


def costs(planned: Planned, **options: Unpack[Options]) -> "Costs":
    """RAM, flash and multiply-accumulates, by layer and in total. The options are those of `plan`."""
    return Costs(as_plan(planned, options))


@dataclass(frozen=True, repr=False)
class Costs:
    plan: Plan

    @cached_property
    def layers(self) -> tuple[LayerCost, ...]:
        return tuple(_layers(self.plan))

    @property
    def ram_bytes(self) -> int:
        return self.plan.needed_bytes

    @property
    def flash_bytes(self) -> int:
        return self.plan.flash_bytes

    @property
    def weight_bytes(self) -> int:
        return sum(layer.flash_bytes for layer in self.layers)

    @property
    def multiply_accumulates(self) -> int:
        return self.plan.multiply_accumulates

    def to_dict(self) -> dict[str, Any]:
        totals = ("ram_bytes", "flash_bytes", "weight_bytes", "multiply_accumulates")
        return {
            "format_version": FORMAT_VERSION,
            "verdict": self.plan.verdict.to_dict(),
            **{name: getattr(self, name) for name in totals},
            "layers": [layer._asdict() for layer in self.layers],
        }

    def __repr__(self) -> str:
        rows = [
            (layer.number, *("" if n is None else f"{n:,}" for n in layer[-3:]), printable(layer.op), layer.output)
            for layer in self.layers
        ]
        head = ("node", "RAM alive", "flash", "multiply-accumulates", "operator", "output")
        rest = ("", "", f"{self.flash_bytes - self.weight_bytes:,}", "", "", "the graph, its names and its scales")
        total = ("all", f"{self.ram_bytes:,}", f"{self.flash_bytes:,}", f"{self.multiply_accumulates:,}", "", "")
        table = report.table([head, *rows, rest, total], numeric=4)
        return "\n\n".join([repr(self.plan.verdict), table, "\n".join(self._notes())])

    def _notes(self) -> Iterator[str]:
        graphs = self.plan.graphs
        yield f"Layers reuse one another's RAM, so its total of {size(self.ram_bytes)} is not their sum."
        if self.plan.trace.settings.delegate:
            yield "For a delegated node, the RAM alive is what its whole partition holds in the arena."
        yield f"Flash is the model's file. {CODE_IS_EXTRA}"
        if len(graphs) > 1:
            yield "Every node counts once: both branches of an IF, and one turn of a loop."
        if custom := {printable(node.op): None for graph in graphs for node in graph.nodes if node.is_custom}:
            yield f"The arithmetic of {listing(custom)} is not counted."


def _layers(plan: Plan) -> Iterator[LayerCost]:
    live, counted = _live_bytes(plan), set[int]()
    for subgraph, graph in enumerate(plan.graphs):
        for index, node in enumerate(graph.nodes):
            stored = (graph.tensors[tensor].data for tensor in node.inputs if tensor != OPTIONAL)
            buffers = {id(data): len(data) for data in stored if data and id(data) not in counted}  # some share one
            counted |= buffers.keys()
            output = plan.trace.labels[TensorId(subgraph, node.outputs[0])] if node.outputs else ""
            figures = live.get((subgraph, index)), sum(buffers.values()), multiply_accumulates(graph, node)
            yield LayerCost(subgraph, index, node.op, output, *figures)


def _live_bytes(plan: Plan) -> dict[Column, int]:
    """A node that is called from several places has the most of those."""
    live: dict[Column, int] = {}
    for index in {plan.state.arena_of(subgraph) for subgraph in range(len(plan.graphs))} & plan.state.arenas.keys():
        arena = layout(plan.trace, plan.state, index)
        for (subgraph, place), bytes in zip(arena.columns, arena.live_bytes, strict=True):
            for node in () if place is None else plan.trace.model.subgraphs[subgraph].stored_nodes(place):
                live[subgraph, node] = max(bytes, live.get((subgraph, node), 0))
    return live

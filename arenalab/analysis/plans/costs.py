"""What each layer costs in RAM, in flash, in arithmetic and in time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from typing_extensions import Unpack

from arenalab.analysis.estimates.code import MEASURED_ON, has_estimates
from arenalab.analysis.estimates.instructions import instructions, of_one_invoke
from arenalab.analysis.plans import report
from arenalab.analysis.plans.layout import layout
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import Planned, as_plan
from arenalab.analysis.plans.verdict import CODE_IS_EXTRA
from arenalab.common.arguments import Rule
from arenalab.common.errors import UsageError
from arenalab.common.wording import listing, printable, size
from arenalab.graph.arithmetic import multiply_accumulates
from arenalab.graph.model import OPTIONAL, TensorId
from arenalab.micro.targets.target import UPSTREAM, Target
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
    instructions: int | None  # an estimate, on a target that has them

    @property
    def number(self) -> str:
        return f"{self.subgraph}:{self.node}" if self.subgraph else str(self.node)


def _megahertz(value: Any) -> float:
    number = float(re.sub(r"(?i)\s*m(hz)?\s*$", "", str(value)))
    if not 0 < number < 10_000:  # more is likely meant as hertz
        raise ValueError
    return number


CLOCK = Rule("a clock in megahertz, such as 64 or '64 MHz'", _megahertz)


def costs(planned: Planned, *, clock: float | str | None = None, **options: Unpack[Options]) -> "Costs":
    """RAM, flash and multiply-accumulates, by layer and in total. The options are those of `plan`.

    For cortex-m4 it also estimates instructions and code size, and with a `clock` in megahertz the least time.
    """
    megahertz = None if clock is None else CLOCK.read("clock", clock)
    found = Costs(as_plan(planned, options), megahertz)
    if megahertz and found.instructions is None:
        raise UsageError(f'Only {MEASURED_ON} has an estimate of time. Give target="{MEASURED_ON}", or no clock.')
    return found


@dataclass(frozen=True, repr=False)
class Costs:
    plan: Plan
    megahertz: float | None = None

    @property
    def target(self) -> Target | None:
        return self.plan.target if isinstance(self.plan, MicroPlan) else None

    @cached_property
    def layers(self) -> tuple[LayerCost, ...]:
        return tuple(_layers(self.plan, has_estimates(self.target)))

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

    @property
    def instructions(self) -> int | None:
        """An estimate for one Invoke, with the longer branch of an IF and one turn of a loop."""
        return of_one_invoke(self.plan.graphs) if has_estimates(self.target) else None

    @property
    def milliseconds(self) -> float | None:
        """If every instruction took one cycle."""
        return self.instructions / self.megahertz / 1000 if self.megahertz and self.instructions else None

    @property
    def code_bytes(self) -> int | None:
        """An estimate."""
        return self.plan.code_bytes

    def to_dict(self) -> dict[str, Any]:
        totals = ("ram_bytes", "flash_bytes", "weight_bytes", "multiply_accumulates")
        estimates = ("instructions", "megahertz", "milliseconds", "code_bytes")
        return {
            "format_version": FORMAT_VERSION,
            "verdict": self.plan.verdict.to_dict(),
            **{name: getattr(self, name) for name in totals + estimates},
            "layers": [layer._asdict() for layer in self.layers],
        }

    def __repr__(self) -> str:
        names = ["RAM alive", "flash", "multiply-accumulates", "instructions (estimate)"][
            : 3 + has_estimates(self.target)
        ]

        def row(number: str, figures: Sequence[int | None], *words: str) -> tuple[str, ...]:
            return number, *("" if n is None else f"{n:,}" for n in figures[: len(names)]), *words

        rest = "other signatures, " * bool(self.plan.outline.settings.signature) + "the graph, its names and its scales"
        rows = [
            ("node", *names, "operator", "output"),
            *(row(layer.number, layer[-4:], printable(layer.op), layer.output) for layer in self.layers),
            row("", (None, self.flash_bytes - self.weight_bytes, None, None), "", rest),
            row("all", (self.ram_bytes, self.flash_bytes, self.multiply_accumulates, self.instructions), "", ""),
        ]
        table = report.table(rows, numeric=1 + len(names))
        return "\n\n".join([repr(self.plan.verdict), table, "\n".join([*self._notes(), *self._estimates()])])

    @property
    def has_loop(self) -> bool:
        return any(layer.op == "WHILE" for layer in self.layers)

    def _notes(self) -> Iterator[str]:
        graphs = self.plan.graphs
        yield f"Layers reuse one another's RAM, so its total of {size(self.ram_bytes)} is not their sum."
        if self.plan.outline.settings.delegate:
            yield "For a delegated node, the RAM alive is what its whole partition holds in the arena."
        if len(graphs) > 1:
            yield "Every node's multiply-accumulates count once: both branches of an IF, and one turn of a loop."
        if custom := {printable(node.op): None for graph in graphs for node in graph.nodes if node.is_custom}:
            yield f"The arithmetic of {listing(custom)} is not counted."

    def _estimates(self) -> Iterator[str]:
        if self.code_bytes is None or self.target is None:
            yield f"Flash is the model's file. {CODE_IS_EXTRA}"
            yield f"There is no estimate of time or code size for {self.plan.title}, only for {MEASURED_ON}."
            return
        yield f"Flash is the model's file. Micro and its kernels add about {_rounded(self.code_bytes)} B of code."
        counted = ", with one turn of each loop" * self.has_loop
        if unknown := {printable(layer.op): None for layer in self.layers if layer.instructions is None}:
            counted += f", not counting {listing(unknown)}"
        time = f"{_rounded(self.milliseconds)} ms at {self.megahertz:g} MHz" if self.milliseconds else "as many cycles"
        amount = _rounded(self.instructions or 0)
        yield f"An Invoke takes about {amount} instructions{counted}, so at least {time} on a Cortex-M4."
        if not self.megahertz:
            yield "For milliseconds, give clock= (--clock) in megahertz."
        other = "" if self.target.sdk is UPSTREAM else f", not of {self.target.sdk.title}"
        yield f"These are estimates for a release build of upstream's Micro{other}, and are usually within 20%."


def _rounded(estimate: float) -> str:
    return f"{float(f'{estimate:.2g}'):,.12g}"


def _layers(plan: Plan, is_timed: bool) -> Iterator[LayerCost]:
    live, counted = _live_bytes(plan), set[int]()
    for subgraph, graph in enumerate(plan.graphs):
        for index, node in enumerate(graph.nodes if subgraph in plan.called else ()):
            stored = (graph.tensors[tensor].data for tensor in node.inputs if tensor != OPTIONAL)
            buffers = {id(data): len(data) for data in stored if data and id(data) not in counted}  # some share one
            counted |= buffers.keys()
            output = plan.outline.labels[TensorId(subgraph, node.outputs[0])] if node.outputs else ""
            figures = live.get((subgraph, index)), sum(buffers.values()), multiply_accumulates(graph, node)
            yield LayerCost(subgraph, index, node.op, output, *figures, instructions(graph, node) if is_timed else None)


def _live_bytes(plan: Plan) -> dict[Column, int]:
    """A node that is called from several places has the most of those."""
    live: dict[Column, int] = {}
    for trace in plan.traces:
        state = plan.state if trace is plan.outline else trace.final
        for index in {state.arena_of(subgraph) for subgraph in range(len(plan.graphs))} & state.arenas.keys():
            arena = layout(trace, state, index)
            for (subgraph, place), bytes in zip(arena.columns, arena.live_bytes, strict=True):
                for node in () if place is None else trace.model.subgraphs[subgraph].stored_nodes(place):
                    live[subgraph, node] = max(bytes, live.get((subgraph, node), 0))
    return live

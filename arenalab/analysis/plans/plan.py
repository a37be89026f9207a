"""The plan: where everything is once AllocateTensors has returned, and whether that fits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from arenalab.analysis.plans import exports
from arenalab.analysis.plans.card import BAD, GOOD, NEUTRAL, card
from arenalab.analysis.plans.layout import Layout, layout
from arenalab.analysis.plans.picture import thumbnail
from arenalab.analysis.plans.verdict import Saving, Verdict, judge
from arenalab.analysis.sanitizer.faults import faults_in
from arenalab.common.bulk import in_bulk
from arenalab.common.obstacle import Obstacle, Weight, weighing
from arenalab.common.wording import count, printable, size
from arenalab.graph.accelerators import compiled_for
from arenalab.graph.arithmetic import multiply_accumulates
from arenalab.graph.edited import sizing_obstacles
from arenalab.graph.flatbuffer.writer import flatbuffer
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import SubgraphSpec, TensorId
from arenalab.graph.versions import oldest_runtime, operator_versions
from arenalab.packing.problem import NEVER
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

FORMAT_VERSION = 1  # of `to_dict`


@dataclass(frozen=True, repr=False)
class Plan(ABC):
    outline: Trace  # it has every result, but on LiteRT it may lack the steps that led there
    savings: tuple[Saving, ...] = ()  # what to do about a plan that is over its budget

    @in_bulk()
    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [repr(self.verdict), *self.sections(), self.other_costs(), self.elsewhere()]))

    def _repr_html_(self) -> str:
        is_judged = self.outline.settings.budget is not None
        colour = BAD if not self.verdict else GOOD if is_judged else NEUTRAL
        return card(repr(self), [self.picture()], colour)

    def picture(self) -> str:
        return thumbnail(self.outline, self.layout)

    @abstractmethod
    def sections(self) -> list[str]:
        """The paragraphs of the report, after the verdict."""

    @property
    @abstractmethod
    def persistent_bytes(self) -> int: ...

    @property
    @abstractmethod
    def needed_bytes(self) -> int:
        """What a budget must cover."""

    @property
    @abstractmethod
    def runtimes_obstacles(self) -> list[Obstacle]:
        """What the real runtime refuses or gets wrong, and why a run may take more than `needed_bytes`."""

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """What `to_dict` says for this runtime alone."""

    @property
    def trace(self) -> Trace:
        """Every step of making this plan."""
        return self.outline.whole

    @property
    def traces(self) -> list[Trace]:
        """Together they cover every subgraph that a caller can reach."""
        return [self.outline]

    @cached_property
    @in_bulk()
    def obstacles(self) -> list[Obstacle]:
        """All that stands between this plan and right outputs. The sanitizer's first finding speaks for the rest."""
        faults = (fault for trace in self.traces if not trace.has_failed for fault in faults_in(trace))
        first = [Obstacle(fault.text, fault.cure, Weight.WRONG) for fault in islice(faults, 1)]
        return [*sizing_obstacles(self.outline.model), *self.runtimes_obstacles, *first]

    @property
    def runs(self) -> bool:
        """Whether the real runtime gets through it, rightly or wrongly."""
        return not weighing(self.runtimes_obstacles, Weight.STOPS)

    @property
    def warnings(self) -> list[str]:
        return list(map(str, self.obstacles))

    @cached_property
    def state(self) -> State:
        trace = self.outline
        return trace.final if trace.allocated == len(trace) - 1 else trace.state(trace.allocated)

    @cached_property
    def layout(self) -> Layout:
        """Of the arena of the subgraph that is invoked."""
        return layout(self.outline, self.state)

    @property
    def arena_bytes(self) -> int:
        return self.outline.high_water(self.outline.allocated)

    @property
    def budget_bytes(self) -> int | None:
        return min(filter(None, [self.outline.settings.budget, self.given_bytes]), default=None)

    @property
    def description(self) -> str:
        """`needed_bytes` in words."""
        return f"an arena of {size(self.needed_bytes)}"

    @property
    def floor_bytes(self) -> int:
        return self.layout.floor

    @property
    def is_lower_bound(self) -> bool:
        return bool(weighing(self.runtimes_obstacles, Weight.UNCOUNTED))

    @property
    def estimated_bytes(self) -> int:
        """The part of `needed_bytes` that is not worked out to the byte."""
        return 0

    @cached_property
    def flash_bytes(self) -> int:
        return len(flatbuffer(self.outline.model))

    @property
    def code_bytes(self) -> int | None:
        """An estimate of the runtime's and the kernels' code, on a target that has one."""
        return None

    @cached_property
    def graphs(self) -> list[SubgraphSpec]:
        """The file's nodes, with the shapes that were planned or run, which after a resize are not the file's."""
        tensors = (self.outline.final if self.outline.has_run else self.state).tensors

        def shaped(number: int, graph: SubgraphSpec) -> SubgraphSpec:
            pairs = ((spec, tensors[TensorId(number, index)].shape) for index, spec in enumerate(graph.tensors))
            return replace(graph, tensors=tuple(t if t.shape == new else replace(t, shape=new) for t, new in pairs))

        return [shaped(number, graph) for number, graph in enumerate(self.outline.model.stored.subgraphs)]

    @cached_property
    def called(self) -> set[int]:
        """Every subgraph, unless the option `signature` leaves some out."""
        model = self.outline.model.stored
        is_chosen = self.outline.settings.signature is not None
        return model.reached(self.outline.model.entry) if is_chosen else set(range(len(model.subgraphs)))

    @property
    def multiply_accumulates(self) -> int:
        graphs = (self.graphs[number] for number in self.called)
        return sum(multiply_accumulates(graph, node) for graph in graphs for node in graph.nodes)

    def other_costs(self) -> str:
        arithmetic = count(self.multiply_accumulates, "multiply-accumulate")
        if any(node.op == "WHILE" for graph in self.graphs for node in graph.nodes):
            arithmetic += ", counting only one turn of each loop"
        if chip := compiled_for(self.outline.model):
            arithmetic += f", besides those on {chip.name}"
        flash = size(self.flash_bytes)
        return f"The model takes {flash} of flash and {arithmetic}. See `arenalab costs` for each layer."

    @property
    def given_bytes(self) -> int | None:
        """The memory that it was told to allocate in, which is a budget too."""
        return None

    @property
    def title(self) -> str:
        """Of what it is planned for."""
        return self.outline.settings.platform.title

    def notes(self) -> list[str]:
        """For the verdict."""
        return []

    def elsewhere(self) -> str:
        """The report's last paragraph: what other builds of the runtime would need."""
        return ""

    @cached_property
    def verdict(self) -> Verdict:
        verdict = judge(printable(self.outline.model.name), self.title, self, self.budget_bytes, self.outline.settings)
        return replace(verdict, savings=self.savings, notes=(*self.notes(), *verdict.notes))

    def offset(self, tensor: TensorLike) -> int | None:
        return self.state.offset(find_tensor(self.outline.model, tensor))

    @in_bulk()
    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "runtime": self.outline.settings.runtime,
            "verdict": self.verdict.to_dict(),
            "needed_bytes": self.needed_bytes,
            "is_lower_bound": self.is_lower_bound,
            "floor_bytes": self.floor_bytes,
            "flash_bytes": self.flash_bytes,
            "multiply_accumulates": self.multiply_accumulates,
            "warnings": self.warnings,
            "operator_versions": operator_versions(self.outline.model.stored),
            "oldest_runtime": oldest_runtime(self.outline.model),
            **self.figures(),
        }

    def to_json(self, path: exports.Destination = None) -> str:
        """`to_dict` as text, which is also written to `path` if one is given."""
        return exports.to_json(self.to_dict(), self.outline.model, path)

    def to_csv(self, path: exports.Destination = None) -> str:
        """A row for each tensor and scratch buffer of `to_dict`."""
        return exports.to_csv(self.to_dict(), self.outline.model, path)

    def row(self, id: TensorId) -> dict[str, Any]:
        tensor, holder = self.state.tensors[id], self.state.holder(id)
        last = self.state.tensors[holder].last
        return {
            "subgraph": id.subgraph,
            "index": id.index,
            "name": tensor.name,
            "type": tensor.type,
            "shape": list(tensor.shape),
            "kind": tensor.kind.value,
            "bytes": tensor.bytes,
            "offset": self.state.offset(id),
            "first_node": tensor.first,
            "last_node": None if last == NEVER else last,
            "alias_of": None if holder == id else holder.index,
            "temporary_of": tensor.owner,
        }

"""The plan: where everything is once AllocateTensors has returned."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from arenalab.analysis import exports
from arenalab.analysis.layout import Layout, layout
from arenalab.analysis.recording import record_with
from arenalab.errors import KernelError
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import Kind, TensorId
from arenalab.packing.problem import NEVER
from arenalab.settings import Settings
from arenalab.trace.events import Prepared
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

FORMAT_VERSION = 1  # of `to_dict`


def plan(model: ModelLike, **options: Any) -> "Plan":
    """Plan a model's memory, allocating none of it. The options are those of `Settings`."""
    trace = record_with(load(model), Settings().but(**options), invocations=0)
    if trace.stopped and trace.stopped.failed:
        raise KernelError(trace.stopped.reason)
    return plan_of(trace)


def plan_of(trace: Trace) -> "Plan":
    if trace.settings.runtime == "lite":
        return Plan(trace)
    from arenalab.analysis.micro_plan import MicroPlan  # which extends Plan

    return MicroPlan(trace)


@dataclass(frozen=True, repr=False)
class Plan:
    trace: Trace

    def __repr__(self) -> str:
        from arenalab.analysis.report import report  # which reads plans

        return report(self)

    @cached_property
    def state(self) -> State:
        return self.trace.state(self.trace.allocated)

    @cached_property
    def layout(self) -> Layout:
        """Of the main arena."""
        return layout(self.trace, self.state)

    @property
    def arena_bytes(self) -> int:
        return self.state.arenas[0].high_water

    @property
    def persistent_bytes(self) -> int:
        return self.state.arenas[0].persistent

    @property
    def needed_bytes(self) -> int:
        """What a budget must cover: both arenas of every subgraph that has been planned."""
        return sum(arena.high_water + arena.persistent for arena in self.state.arenas.values())

    @property
    def is_lower_bound(self) -> bool:
        """Whether some tensor is sized only at run time, or some node's temporaries are not known."""
        tensors = self.state.tensors.values()
        is_dynamic = any(t.kind is Kind.DYNAMIC and t.owner is None for t in tensors)
        return is_dynamic or any(event.assumed for _, event in self.trace.events(Prepared))

    @property
    def floor_bytes(self) -> int:
        return self.layout.floor

    @property
    def warnings(self) -> list[str]:
        """Where the real runtime would refuse what is planned here."""
        steps = self.trace.steps[: self.trace.allocated + 1]
        return [
            f"At {self.trace.node_label(step.subgraph, step.event.node)}, {step.event.warning}."
            for step in steps
            if isinstance(step.event, Prepared) and step.event.warning
        ]

    def offset(self, tensor: TensorLike) -> int | None:
        return self.state.offset(find_tensor(self.trace.model, tensor))

    def to_dict(self) -> dict[str, Any]:
        planned = [id for id, t in sorted(self.state.tensors.items()) if id.subgraph == 0 and t.kind != Kind.CONSTANT]
        return {
            "format_version": FORMAT_VERSION,
            "runtime": self.trace.settings.runtime,
            "arena_bytes": self.arena_bytes,
            "persistent_bytes": self.persistent_bytes,
            "floor_bytes": self.floor_bytes,
            "warnings": self.warnings,
            "tensors": [self.row(id) for id in planned],
        }

    def to_json(self, path: exports.Destination = None) -> str:
        """`to_dict` as text, which is also written to `path` if one is given."""
        return exports.to_json(self.to_dict(), path)

    def to_csv(self, path: exports.Destination = None) -> str:
        """A row for each tensor and scratch buffer of `to_dict`."""
        return exports.to_csv(self.to_dict(), path)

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


Planned = Plan | Trace | ModelLike


def as_plan(planned: Planned, options: dict[str, Any]) -> Plan:
    if isinstance(planned, Plan):
        return planned
    return plan_of(planned) if isinstance(planned, Trace) else plan(planned, **options)

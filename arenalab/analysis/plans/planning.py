"""From a model or a trace to the plan of its runtime."""

from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from arenalab.analysis.plans.delegated_plan import DelegatedPlan
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.record.recording import record_other_entries, record_outline
from arenalab.common.errors import KernelError, UsageError
from arenalab.common.wording import listing
from arenalab.graph.loading import ModelLike, load
from arenalab.options import Options
from arenalab.settings import Settings
from arenalab.trace.trace import Trace

Planned = Plan | Trace | ModelLike


def plan_model(model: ModelLike, **options: Unpack[Options]) -> Plan:
    """Plan a model's memory, allocating none of it."""
    return plan_of(unless_failed(record_outline(load(model), Settings().but(**options))))


def unless_failed(trace: Trace) -> Trace:
    if trace.stopped and trace.stopped.failed:
        raise KernelError(trace.stopped.reason)
    return trace


def plan_of(trace: Trace) -> Plan:
    if trace.settings.runtime == "lite":
        kind = DelegatedPlan if trace.settings.delegate else LitePlan
        return kind(trace, other_entries=tuple(record_other_entries(trace)))
    from arenalab.analysis.plans.micro_plan import MicroPlan  # a plan for LiteRT does not wait for it

    return MicroPlan(trace)


def as_plan(planned: Planned, options: Mapping[str, Any]) -> Plan:
    if options and isinstance(planned, Plan | Trace):
        raise UsageError(f"It is already planned, so {listing(options)} would change nothing. Give the model instead.")
    if isinstance(planned, Plan):
        return planned
    return plan_of(planned) if isinstance(planned, Trace) else plan_model(planned, **options)

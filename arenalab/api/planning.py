"""The two calls that a build makes: how much does it need, and does it fit?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from typing_extensions import Unpack

from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of, unless_failed
from arenalab.analysis.plans.verdict import Verdict
from arenalab.analysis.record.inputs import Inputs
from arenalab.analysis.record.recording import record_outline, record_with
from arenalab.api.savings import ways_to_save
from arenalab.common.arguments import checked
from arenalab.common.errors import UsageError
from arenalab.graph.loading import ModelLike, load
from arenalab.options import Options, VerdictOptions
from arenalab.settings import Settings
from arenalab.trace.trace import Trace

if TYPE_CHECKING:
    from arenalab.analysis.plans.several import Models, SeveralPlans


@overload
def plan(model: ModelLike, *, run: bool = False, inputs: Inputs = None, **options: Unpack[Options]) -> Plan: ...
@overload
def plan(model: "Models", *, shared: bool = False, **options: Unpack[Options]) -> "SeveralPlans": ...
def plan(
    model: "ModelLike | Models",
    *,
    run: bool = False,
    inputs: Inputs = None,
    shared: bool = False,
    **options: Unpack[Options],
) -> "Plan | SeveralPlans":
    """Plan a model's memory, allocating none of it. The options are those of `Settings`.

    With `run` or `inputs` it is also invoked once, on those or on random ones, and `needed_bytes` is that run's peak.
    A list of models is planned for Micro: in separate arenas, or with `shared` in one.
    """
    if isinstance(model, list | tuple):
        return _several(model, run, inputs, shared, options)
    return advised(unless_failed(trace_for(model, run, inputs, **options)))


def verdict(
    model: "ModelLike | Models",
    budget: int | str | None = None,
    *,
    run: bool = False,
    inputs: Inputs = None,
    shared: bool = False,
    **options: Unpack[VerdictOptions],
) -> Verdict:
    """Fits, does not fit, does not run or cannot tell, with the reason and the cure. Only "fits" is true.

    Unlike `plan`, it does not raise for a model that fails to allocate: that is an answer too.
    """
    if isinstance(model, list | tuple):
        return _several(model, run, inputs, shared, {**options, "budget": budget}).verdict
    return advised(trace_for(model, run, inputs, budget=budget, **options)).verdict


def _several(models: "Models", run: bool, inputs: Inputs, shared: bool, options: Mapping[str, Any]) -> "SeveralPlans":
    from arenalab.analysis.plans.several import plan_several  # a plan for LiteRT needs none of Micro

    if run or inputs is not None:
        raise UsageError("Several models are planned, not run. On Micro a run takes no more, so leave that out.")
    return plan_several(models, shared, **options)


@checked
def trace_for(model: ModelLike, run: bool = False, inputs: Inputs = None, **options: Unpack[Options]) -> Trace:
    loaded, settings = load(model), Settings().but(**options)
    if run or inputs is not None:
        return record_with(loaded, settings, inputs, inspects=False)
    return record_outline(loaded, settings)


def advised(trace: Trace) -> Plan:
    """Looking for savings takes a few more plans, so it is done only for one that needs them."""
    found = plan_of(trace)
    is_over = found.budget_bytes is not None and not trace.has_failed and found.verdict.is_over_budget
    return replace(found, savings=ways_to_save(found)) if is_over else found

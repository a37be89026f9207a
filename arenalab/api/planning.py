"""The two calls that a build makes: how much does it need, and does it fit?"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from typing_extensions import Unpack

from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of, unless_failed
from arenalab.analysis.plans.verdict import Verdict
from arenalab.analysis.record.inputs import Inputs
from arenalab.analysis.record.recording import record_outline, record_with
from arenalab.api.savings import ways_to_save
from arenalab.common.arguments import checked
from arenalab.common.errors import UsageError
from arenalab.common.obstacle import Weight, weighing
from arenalab.common.wording import quoted
from arenalab.graph.cache import kv_cache
from arenalab.graph.loading import ModelLike, bundled, load
from arenalab.graph.model import Model
from arenalab.options import Options, VerdictOptions
from arenalab.settings import Settings
from arenalab.trace.trace import Trace

if TYPE_CHECKING:
    from arenalab.analysis.plans.bundle import BundlePlan
    from arenalab.analysis.plans.several import Models, SeveralPlans

ABOUT_ONE_MODEL = ("resize", "order", "keep", "offsets")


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
) -> "Plan | SeveralPlans | BundlePlan":
    """Plan a model's memory, allocating none of it. The options are those of `Settings`.

    With `run` or `inputs` it is also invoked once, on those or on random ones, and `needed_bytes` is that run's peak.
    A list of models is planned for Micro: in separate arenas, or with `shared` in one.
    A `.litertlm` with several models gets one report on them all.
    """
    if isinstance(model, list | tuple):
        return _several(model, run, inputs, shared, options)
    bundle = plan_bundle(model, run, inputs, **options)
    return bundle or advised(unless_failed(trace_for(model, run, inputs, **options)))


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
    bundle = plan_bundle(model, run, inputs, budget=budget, **options)
    return (bundle or advised(trace_for(model, run, inputs, budget=budget, **options))).verdict


def _several(models: "Models", run: bool, inputs: Inputs, shared: bool, options: Mapping[str, Any]) -> "SeveralPlans":
    from arenalab.analysis.plans.several import plan_several  # a plan for LiteRT needs none of Micro

    if run or inputs is not None:
        raise UsageError("Several models are planned, not run. On Micro a run takes no more, so leave that out.")
    return plan_several(models, shared, **options)


@checked
def plan_bundle(
    model: ModelLike, run: bool = False, inputs: Inputs = None, **options: Unpack[Options]
) -> "BundlePlan | None":
    """None unless it is a `.litertlm` with several models, and the options are about all of them."""
    if len(members := bundled(model)) < 2:  # before the options are read, as one may be an iterator
        return None
    settings = Settings().but(**options)
    is_about_one = run or inputs is not None or any(getattr(settings, name) for name in ABOUT_ONE_MODEL)
    if is_about_one or settings.runtime != "lite":
        return None
    from arenalab.analysis.plans.bundle import BundlePlan  # most plans never need it

    models = [load(member) for member in members]
    if settings.signature and not any(_has_signature(each, settings) for each in models):
        raise UsageError(f"None of its models has a signature {quoted(settings.signature)}. Plan one, to list its own.")
    plans = [plan_of(record_outline(each, _for_member(each, settings))) for each in models]
    total = sum(each.needed_bytes for each in plans)
    found = [_with_longest_context(each, total - each.needed_bytes) for each in plans]
    bundle = BundlePlan(Path(str(model)).name, [each for each in found if isinstance(each, LitePlan)], settings)
    return replace(bundle, savings=ways_to_save(bundle.largest)) if bundle.verdict.is_over_budget else bundle


def _has_signature(model: Model, settings: Settings) -> bool:
    return any(each.key == settings.signature for each in model.signatures)


def _for_member(model: Model, settings: Settings) -> Settings:
    """A signature and the KV cache are about those models of a bundle that have them."""
    settings = settings if _has_signature(model, settings) else settings.but(signature=None)
    return settings.but(same_buffer={}) if settings.same_buffer == "cache" and not kv_cache(model) else settings


@checked
def trace_for(model: ModelLike, run: bool = False, inputs: Inputs = None, **options: Unpack[Options]) -> Trace:
    loaded, settings = load(model), Settings().but(**options)
    if run or inputs is not None:
        return record_with(loaded, settings, inputs, inspects=False)
    return record_outline(loaded, settings)


def advised(trace: Trace) -> Plan:
    """Looking for savings takes a few more plans, so it is done only for one that needs them."""
    found = _with_longest_context(plan_of(trace))
    is_over = found.budget_bytes is not None and not trace.has_failed and found.verdict.is_over_budget
    return replace(found, savings=ways_to_save(found)) if is_over else found


def _with_longest_context(found: Plan, others: int = 0) -> Plan:
    """`others` is what other models take of the budget."""
    budget = found.budget_bytes
    if not (budget and isinstance(found, LitePlan) and found.cache.context):
        return found
    if weighing(found.obstacles, Weight.STOPS, Weight.WRONG):
        return found
    from arenalab.analysis.plans.context import longest_context

    return replace(found, longest_context=longest_context(found, budget - others))

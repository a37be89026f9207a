"""The stepper's header: which model, on what, with which options in force, and its verdict in a few words."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from arenalab.analysis.plans.bill import Item
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.verdict import Outcome, Verdict
from arenalab.common import wording
from arenalab.common.obstacle import Weight, weighing
from arenalab.common.wording import listing, printable, size
from arenalab.graph.edited import sizing_mark
from arenalab.graph.lookup import find_tensor
from arenalab.micro.targets.catalog import target_of
from arenalab.settings import Settings
from arenalab.trace.trace import Trace

TOLD_ELSEWHERE = ("runtime", "budget", "flash_budget", "arena_size", "sdk", "accept_lower_bound")


def heading(trace: Trace, plan: Plan | None) -> dict[str, Any]:
    verdict = None if plan is None else plan.verdict
    return {
        "title": printable(trace.model.name),
        "runtime": trace.settings.platform.title,
        "options": options_in_force(trace),
        "verdict": None if verdict is None else {"outcome": verdict.outcome, "text": _briefly(verdict)},
        "isForSizing": bool(sizing_mark(trace.model).random),
        "notes": [] if verdict is None else verdict.notes,
        "total": [] if plan is None or trace.has_failed else itemized(plan),
    }


def itemized(plan: Plan) -> list[Item]:
    """The verdict's figure in parts that add up to it, and last the figure itself."""
    if isinstance(plan, LitePlan):
        return [*plan.bill.items, plan.bill.sum]
    assert isinstance(plan, MicroPlan)
    items = [Item("the head", plan.head_bytes, "tensors and scratch, as planned")]
    items += [Item(f"the tail: {printable(item.what)}", item.bytes) for item in plan.tail]
    items.append(Item("the variables' own arena", plan.variable_arena_bytes))
    rest = plan.needed_bytes - sum(item.bytes for item in items)
    why = f"room for the {plan.decided_by} while allocating" if plan.setup_decides else "it depends on the arena's size"
    items.append(Item("start-up" if plan.setup_decides else "a change in padding", rest, why))
    return [*(item for item in items if item.bytes), Item("in all", plan.needed_bytes)]


def options_in_force(trace: Trace) -> list[str]:
    """Those that differ from the defaults."""
    defaults = Settings(runtime=trace.settings.runtime)
    given = {entry.name: getattr(trace.settings, entry.name) for entry in fields(Settings)}
    return [
        printable(_option(trace, name, value))
        for name, value in given.items()
        if name not in TOLD_ELSEWHERE and value and value != getattr(defaults, name)
    ]


def _option(trace: Trace, name: str, value: Any) -> str:
    def label(tensor: Any) -> str:
        return trace.labels[find_tensor(trace.model, tensor, trace.labels)]

    words = name.replace("_", " ")
    match name, value:
        case "resize", _:
            return listing(f"{label(tensor)} as {wording.shape(shape)}" for tensor, shape in value.items())
        case "offsets", _:
            return listing(f"{label(tensor)} moved to {offset:,}" for tensor, offset in value.items())
        case "keep", _:
            return f"{listing(map(label, value))} pinned"
        case "target" | "pointer_bits", _:
            return target_of(trace.settings).title
        case "order", _:
            return "nodes reordered"
        case _, True:
            return words
        case _, Mapping():
            return f"{words} {listing(f'{key}: {each}' for key, each in value.items())}"
    own = getattr(value, "__name__", value)
    return f"your {words}" if own == name else f"{words} {own}"


def _briefly(verdict: Verdict) -> str:
    if verdict.outcome is Outcome.DOES_NOT_RUN:
        return f"{verdict.outcome}{' correctly' * bool(weighing(verdict.obstacles, Weight.WRONG))}"
    amount = f"{'at least ' if verdict.is_lower_bound else 'about ' * verdict.is_estimate}{size(verdict.needed_bytes)}"
    return f"{amount} of {size(verdict.budget_bytes)}: {verdict.outcome}" if verdict.budget_bytes else f"needs {amount}"

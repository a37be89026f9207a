"""Micro's plan as text: the size first, then the node that sets it, then the tail."""

from arenalab.analysis.micro_plan import MicroPlan
from arenalab.analysis.report import floor_section, peak_section, table
from arenalab.wording import count, listing, printable, size


def report(plan: MicroPlan) -> str:
    sections = [
        _size_section(plan),
        peak_section(plan),
        floor_section(plan),
        _tail_section(plan),
        _state_section(plan),
        *(f"Warning: {warning}" for warning in plan.warnings),
    ]
    return "\n\n".join(filter(None, sections))


def _size_section(plan: MicroPlan) -> str:
    name, smallest, settings = printable(plan.trace.model.name), plan.smallest_arena_bytes, plan.trace.settings
    amount = f"at least {size(smallest)} (a lower bound)" if plan.is_lower_bound else size(smallest)
    lines = [f"{name} needs an arena of {amount}: head {size(plan.head_bytes)}, tail {size(plan.tail_bytes)}."]
    excess = smallest - plan.head_bytes - plan.tail_bytes
    if excess and plan.setup_decides:
        lines.append(f"It differs from their sum because allocating needs room for the {plan.decided_by}.")
    elif excess:
        lines.append(f"It differs from their sum by {size(abs(excess))}, as the tail's padding depends on the size.")
    if settings.arena_size:
        lines.append(f"An arena of {size(settings.arena_size)} has {size(settings.arena_size - smallest)} to spare.")
    return "\n".join([*lines, _assumptions(plan)])


def _assumptions(plan: MicroPlan) -> str:
    settings = plan.trace.settings
    scratch = [f"{size(bytes)} of vendor scratch at node {node}" for node, bytes in (settings.scratch or {}).items()]
    kernels = f"its reference kernels plus {listing(scratch)}" if scratch else "its reference kernels"
    target = "32-bit (derived, not measured)" if plan.is_derived else "64-bit"
    advice = "" if scratch else "\nCMSIS-NN and other vendors' kernels ask for more scratch, which you can add by node."
    return f"That is on {target} TFLite Micro with {kernels}, in a buffer aligned to 16.{advice}"


def _tail_section(plan: MicroPlan) -> str:
    rows = [(f"{item.bytes:,}", f"{item.requests or ''}", item.what) for item in plan.tail if item.bytes]
    return "The tail holds:\n" + table([("bytes", "requests", "what"), *rows], numeric=2)


def _state_section(plan: MicroPlan) -> str:
    lines = []
    if slots := plan.resource_variables:
        held = sum(item.bytes for item in plan.tail if item.what == "resource variable")
        lines.append(
            f"Its resource variables need a table of {count(slots, 'slot')}, and their values take {size(held)} "
            "of the tail."
        )
    if plan.offline:
        lines.append(
            f"Its offline plan fixes {count(plan.offline.fixed, 'offset')} and leaves "
            f"{count(plan.offline.online, 'buffer')} to the planner."
        )
    return "\n".join(lines)

"""A plan as text: the size first, then the node that sets it and what is alive there."""

from collections.abc import Sequence

from arenalab import limits, wording
from arenalab.analysis.plan import Plan
from arenalab.graph.model import Kind
from arenalab.trace.events import Prepared, PreparePaused
from arenalab.wording import count, listing, printable, size

BLOCKS_SHOWN = 12


def report(plan: Plan) -> str:
    settings = plan.trace.settings
    persistent = f", plus {size(plan.persistent_bytes)} persistent" if plan.persistent_bytes else ""
    threads = f", {settings.num_threads} threads" if settings.num_threads > 1 else ""
    sections = [
        f"{printable(plan.trace.model.name)} needs an arena of {size(plan.arena_bytes)}{persistent}.\n"
        f"That is on LiteRT with {settings.kernels} kernels{threads} and no delegate; weights stay in the file.",
        peak_section(plan),
        floor_section(plan),
        *_subgraph_section(plan),
        *(f"Warning: {warning}" for warning in plan.warnings),
        *(f"Note: {note}" for note in notes(plan)),
    ]
    return "\n\n".join(filter(None, sections))


def peak_section(plan: Plan) -> str:
    layout = plan.layout
    subgraph, node = layout.columns[layout.peak]
    alive = layout.alive_at(layout.peak)
    if not alive:
        return ""
    rows = [("bytes", "offset", "tensor", "shape", "")]
    for block in alive[:BLOCKS_SHOWN]:
        tensor = plan.state.tensors[block.tensor]
        sharers = listing((plan.trace.labels[alias] for alias in block.aliases), 2)
        remark = "temporary" if block.is_temporary else f"shared with {sharers}" if sharers else ""
        shape = f"{wording.shape(tensor.shape)} {tensor.type}"
        rows.append((f"{block.bytes:,}", f"{block.offset:,}", block.label, shape, remark))
    where = "before the first node" if node is None else f"at {plan.trace.node_label(subgraph, node)}"
    more = [f"  and {count(len(alive) - BLOCKS_SHOWN, 'smaller one')}"] if len(alive) > BLOCKS_SHOWN else []
    return "\n".join([f"The peak is {where}, where {size(layout.floor)} are alive:", table(rows, numeric=2), *more])


def floor_section(plan: Plan) -> str:
    if not plan.layout.blocks:
        return ""
    excess = plan.arena_bytes - plan.floor_bytes
    if excess < 0:
        return f"The plan is {size(-excess)} below that floor, so live tensors overlap. See `arenalab check`."
    if excess == 0:
        return "The plan is on that floor, so no other offsets would do better: to shrink it, change the graph."
    return f"The plan is {size(excess)} above that floor, in gaps and alignment."


def notes(plan: Plan) -> list[str]:
    """What makes LiteRT's figure less than the whole story."""
    trace, found = plan.trace, []
    steps = trace.steps[: trace.allocated + 1]
    assumed = {
        trace.node_label(step.subgraph, step.event.node): step.event.assumed
        for step in steps
        if isinstance(step.event, Prepared) and step.event.assumed
    }
    if assumed:
        found.append(
            f"The sizes at {listing(assumed)} are assumed from the file, with no temporaries or sharing: "
            f"{next(iter(assumed.values()))}."
        )
    last = len(trace.model.main.nodes) - 1
    for step in steps:
        if isinstance(step.event, PreparePaused) and step.subgraph == 0 and step.event.node < last:
            later = last - step.event.node
            rest = f"{count(later, 'node')} after node {step.event.node} {'is' if later == 1 else 'are'}"
            found.append(
                f"{trace.labels[step.event.tensor]} is sized at run time, so the {rest} planned during Invoke."
            )
    if plan.arena_bytes > limits.committed_bytes:
        found.append(
            f"This arena is planned but never allocated: it is past the limit of {size(limits.committed_bytes)}."
        )
    return found


def _subgraph_section(plan: Plan) -> list[str]:
    arenas = {number: arena.high_water for number, arena in sorted(plan.state.arenas.items()) if number}
    dynamic = [plan.trace.labels[id] for id, tensor in plan.state.tensors.items() if tensor.kind is Kind.DYNAMIC]
    lines = [f"Subgraph {number} has its own arena of {size(bytes)}." for number, bytes in arenas.items() if bytes]
    lines += [f"On the heap, outside any arena: {listing(dynamic)}."] if dynamic else []
    return ["\n".join(lines)]


def table(rows: Sequence[Sequence[str]], numeric: int) -> str:
    """Indented columns, the first `numeric` of them flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = (
        [
            cell.rjust(width) if i < numeric else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        for row in rows
    )
    return "\n".join(f"  {'  '.join(cells)}".rstrip() for cells in padded)

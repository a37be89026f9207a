"""The paragraphs that the reports of all runtimes have."""

from collections.abc import Sequence

from arenalab.analysis.plans.layout import Layout, layout
from arenalab.common import wording
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.model import Model
from arenalab.graph.versions import oldest_runtime, operator_versions
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

BLOCKS_SHOWN = 12
OPERATORS_SHOWN = 12


def peak_and_floor(trace: Trace, state: State) -> list[str]:
    """The node that sets the main arena's size, what is alive there, and how far the plan is above that."""
    arena = layout(trace, state)
    return [_peak(trace, state, arena), _floor(arena)] if arena.floor else []


def _peak(trace: Trace, state: State, arena: Layout) -> str:
    subgraph, node = arena.columns[arena.peak]
    alive = arena.alive_at(arena.peak)
    rows = [("bytes", "offset", "tensor", "shape", "")]
    for block in alive[:BLOCKS_SHOWN]:
        tensor = state.tensors[block.tensor]
        sharers = listing((trace.labels[alias] for alias in block.aliases), 2)
        remark = "temporary" if block.is_temporary else f"shared with {sharers}" if sharers else ""
        shape = f"{wording.shape(tensor.shape)} {tensor.type}"
        rows.append((f"{block.bytes:,}", f"{block.offset:,}", block.label, shape, remark))
    where = "before the first node" if node is None else f"at {trace.node_label(subgraph, node)}"
    more = [f"  and {count(len(alive) - BLOCKS_SHOWN, 'smaller one')}"] if len(alive) > BLOCKS_SHOWN else []
    return "\n".join([f"The peak is {where}, where {size(arena.floor)} are alive:", table(rows, numeric=2), *more])


def _floor(arena: Layout) -> str:
    excess = arena.high_water - arena.floor
    if excess < 0:
        return f"The plan is {size(-excess)} below that floor, so live tensors overlap. See `arenalab check`."
    if excess == 0:
        return "The plan is on that floor, so no other offsets would do better: to shrink it, change the graph."
    return f"The plan is {size(excess)} above that floor, in gaps and alignment."


def versions(model: Model) -> str:
    """What an older runtime may lack."""
    newer = [f"{printable(op)} v{version}" for op, version in operator_versions(model).items() if version > 1]
    sentences = [f"Operators past their first version: {listing(newer, OPERATORS_SHOWN)}."] if newer else []
    if oldest := oldest_runtime(model):
        sentences.append(f"By its metadata, the oldest TensorFlow Lite that takes it is {oldest}.")
    return "\n".join(sentences)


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

"""The paragraphs that the reports of all runtimes have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from arenalab.analysis.plans.layout import Block, Layout, layout
from arenalab.common import wording
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.model import Model, TensorId
from arenalab.graph.versions import oldest_runtime, operator_versions
from arenalab.packing.problem import round_up
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

BLOCKS_SHOWN, GROUPS_SHOWN = 12, 4
OPERATORS_SHOWN = 12


def peak_and_floor(
    trace: Trace, state: State, number: int | None = None, groups: Mapping[TensorId, str] | None = None
) -> list[str]:
    """The node that sets an arena's size, what is alive there, and how far the plan is above that.

    Tensors for which `groups` has the same name share a row, and then fewer rows are shown.
    """
    arena = layout(trace, state, number)
    return (
        [f"{_peak(trace, state, arena, groups or {})}\n{_floor(arena, trace.settings.offset_alignment)}"]
        if arena.floor
        else []
    )


def _peak(trace: Trace, state: State, arena: Layout, groups: Mapping[TensorId, str]) -> str:
    subgraph, node = arena.columns[arena.peak]
    alike: dict[object, list[Block]] = defaultdict(list)
    for block in arena.alive_at(arena.peak):
        alike[groups.get(block.tensor, block.tensor)].append(block)
    alive = sorted(alike.values(), key=lambda blocks: -sum(block.bytes for block in blocks))
    shown = GROUPS_SHOWN if groups else BLOCKS_SHOWN
    rows = [("bytes", "offset", "tensor", "shape", "")]
    rows += [_row(trace, state, blocks, groups) for blocks in alive[:shown]]
    where = "before the first node" if node is None else f"at {trace.node_label(subgraph, node)}"
    more = [f"  and {count(sum(map(len, alive[shown:])), 'smaller one')}"] if alive[shown:] else []
    opening = f"The peak is {where}, where {size(arena.floor)} are alive. That is the floor:"
    return "\n".join([opening, table(rows, numeric=2), *more])


def _row(
    trace: Trace, state: State, blocks: list[Block], groups: Mapping[TensorId, str]
) -> tuple[str, str, str, str, str]:
    block, tensor = blocks[0], state.tensors[blocks[0].tensor]
    if len(blocks) > 1:
        return f"{sum(each.bytes for each in blocks):,}", "", groups[block.tensor], count(len(blocks), "tensor"), ""
    sharers = listing((trace.labels[alias] for alias in block.aliases), 2)
    remark = "temporary" if block.is_temporary else f"shared with {sharers}" if sharers else ""
    return f"{block.bytes:,}", f"{block.offset:,}", block.label, f"{wording.shape(tensor.shape)} {tensor.type}", remark


def _floor(arena: Layout, alignment: int) -> str:
    """On Micro, tensors that no node reaches share one step before all others, so they can be what sets the head."""
    excess = arena.high_water - arena.floor
    if (unreached := sum(round_up(block.bytes, alignment) for block in arena.blocks if block.last < 0)) > arena.floor:
        return (
            f"The head is larger than that, as Micro also plans {size(unreached)} of tensors that the main subgraph "
            "never reaches, such as another signature's. It runs none of them, so convert the model without them."
        )
    if excess < 0:
        return f"The plan is {size(-excess)} below that floor, so live tensors overlap. See `arenalab check`."
    if excess == 0:
        return "That sum is the floor, and the plan reaches it, so repacking cannot shrink it."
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

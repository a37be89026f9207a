"""Why LiteRT and Micro need different amounts of memory for one model.

Both figures are built up from the same start by switching on one rule at a time. Each item is what its rule adds to
the peak, given those above it, so the items sum exactly to the totals.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from typing_extensions import Unpack

from arenalab.analysis.plans.layout import Block
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_model
from arenalab.common import wording
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import Kind
from arenalab.options import Options
from arenalab.packing.problem import Buffer, aligned_floor, floor, round_up
from arenalab.settings import MICRO_ONLY

FORMAT_VERSION = 1  # of `to_dict`
UNDELEGATED: dict[str, Any] = {"delegate": "none", "partitioner": None}
IN_THE_ARENA: dict[str, Any] = {"external": (), "same_buffer": {}}

REASONS = {
    "tensors": "the most bytes alive at once, if each tensor died at its last reader",
    "input lifetimes": "LiteRT keeps inputs, and results that nothing reads, to the end",
    "sharing": "LiteRT lets some operators work in place; Micro never does",
    "folded and dynamic": "LiteRT keeps these on the heap; Micro plans them from stored shapes",
    "other subgraphs": "LiteRT gives each an arena; Micro has one plan, with unused tensors in it too",
    "temporaries": "LiteRT's kernels ask for temporaries such as im2col; Micro's for scratch",
    "alignment": "LiteRT aligns offsets to 64; Micro rounds sizes up to 16",
    "fragmentation": "gaps that each planner leaves",
    "variables": "LiteRT's persistent arena; part of Micro's tail",
    "bookkeeping": "the rest of Micro's tail; LiteRT keeps its own on the heap, uncounted",
    "setup": "what Micro needs only while it allocates, less any padding that the smallest arena saves",
    "outside the arenas": "LiteRT's heap and other signatures; Micro's own arena for variables",
    "your buffers": "what it changes to keep LiteRT's tensors in the caller's buffers",
    "delegate": "what its workspace and its copy of the weights add, less the arena that it frees",
}


class Share(NamedTuple):
    what: str
    lite: int
    micro: int
    why: str

    @property
    def difference(self) -> int:
        return self.micro - self.lite


@dataclass(frozen=True, repr=False)
class RuntimeComparison:
    lite: Plan
    micro: MicroPlan
    items: tuple[Share, ...]

    @property
    def lite_bytes(self) -> int:
        return self.lite.needed_bytes

    @property
    def micro_bytes(self) -> int:
        return self.micro.needed_bytes

    @property
    def difference(self) -> int:
        """Micro's less LiteRT's."""
        return self.micro_bytes - self.lite_bytes

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys([*self.lite.warnings, *self.micro.warnings]))

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "lite_bytes": self.lite_bytes,
            "micro_bytes": self.micro_bytes,
            "difference": self.difference,
            "items": [item._asdict() | {"difference": item.difference} for item in self.items],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        rows = [item for item in self.items if item.lite or item.micro]
        rows.append(Share("total", self.lite_bytes, self.micro_bytes, ""))
        name = wording.printable(self.lite.trace.model.name)
        lines = [
            f"{name} needs {_amount(self.lite)} on LiteRT and {_amount(self.micro)} on Micro.",
            "",
            f"{'bytes':<20}{'LiteRT':>14}{'Micro':>14}{'difference':>14}",
            *(f"{r.what:<20}{r.lite:>14,}{r.micro:>14,}{r.difference:>+14,}" for r in rows),
            "",
            *(f"{r.what}: {r.why}." for r in rows if r.why),
            *(f"Warning: {warning}" for warning in self.warnings),
        ]
        return "\n".join(lines)


def compare_runtimes(model: ModelLike, **options: Unpack[Options]) -> RuntimeComparison:
    """LiteRT beside Micro, with the difference itemized. Each gets those options of `Settings` that it takes."""
    model = load(model)
    for_micro: dict[str, Any] = {**options, "runtime": "micro", **UNDELEGATED, **IN_THE_ARENA}
    micro = plan_model(model, **for_micro)
    assert isinstance(micro, MicroPlan)
    shared: dict[str, Any] = {name: value for name, value in options.items() if name not in MICRO_ONLY}
    shared["runtime"] = "lite"
    lite = plan_model(model, **shared)
    undelegated = plan_model(model, **shared | UNDELEGATED)
    shared |= UNDELEGATED | IN_THE_ARENA
    bare = plan_model(model, **shared)
    shared["sharing"] = "none"
    on_lite = _lite_items(bare, unshared=plan_model(model, **shared))
    on_lite["your buffers"] = undelegated.needed_bytes - bare.needed_bytes
    on_lite["delegate"] = lite.needed_bytes - undelegated.needed_bytes
    on_micro = _micro_items(micro, start=on_lite["tensors"])
    items = (Share(what, on_lite.get(what, 0), on_micro.get(what, 0), why) for what, why in REASONS.items())
    return RuntimeComparison(lite, micro, tuple(items))


def _amount(plan: Plan) -> str:
    return ("at least " if plan.is_lower_bound else "about " * bool(plan.estimated_bytes)) + wording.size(
        plan.needed_bytes
    )


def _lite_items(lite: Plan, unshared: Plan) -> dict[str, int]:
    main, blocks = lite.trace.model.main, lite.layout.blocks
    last_reader = {index: number for number, node in enumerate(main.nodes) for index in node.inputs}
    apart = [block for block in unshared.layout.blocks if not block.is_temporary]
    brief = [
        b if b.tensor.index in main.outputs else b._replace(last=last_reader.get(b.tensor.index, b.first))
        for b in apart
    ]
    items = _increments(
        {
            "tensors": floor(_buffers(brief)),
            "input lifetimes": floor(_buffers(apart)),
            "sharing": floor(_buffers(block for block in blocks if not block.is_temporary)),
            "temporaries": floor(_buffers(blocks)),
            "alignment": aligned_floor(_buffers(blocks), lite.trace.settings.offset_alignment),
            "fragmentation": lite.arena_bytes,
        }
    )
    persistent = [t for id, t in lite.state.tensors.items() if id.subgraph == 0 and t.kind is Kind.PERSISTENT]
    kept_by_kernels = sum(t.bytes for t in persistent if t.owner is not None and t.offset is not None)
    items["temporaries"] += kept_by_kernels
    items["variables"] = lite.persistent_bytes - kept_by_kernels
    items["other subgraphs"] = sum(a.high_water + a.persistent for number, a in lite.state.arenas.items() if number)
    items["outside the arenas"] = lite.needed_bytes - sum(items.values())
    return items


def _micro_items(micro: MicroPlan, start: int) -> dict[str, int]:
    blocks, alignment = micro.layout.blocks, micro.trace.settings.offset_alignment
    tensors = [block for block in blocks if not block.is_temporary]
    variables = sum(item.bytes for item in micro.tail if item.what in ("variable tensor", "resource variable"))
    return _increments(
        {
            "tensors": start,
            "folded and dynamic": floor(_buffers(b for b in tensors if b.tensor.subgraph == 0 and b.last >= 0)),
            "other subgraphs": floor(_buffers(tensors)),
            "temporaries": floor(_buffers(blocks)),
            "alignment": floor(_buffers(block._replace(bytes=round_up(block.bytes, alignment)) for block in blocks)),
            "fragmentation": micro.head_bytes,
            "variables": micro.head_bytes + variables,
            "bookkeeping": micro.head_bytes + micro.tail_bytes,
            "setup": micro.smallest_arena_bytes,
            "outside the arenas": micro.needed_bytes,
        }
    )


def _increments(running_totals: dict[str, int]) -> dict[str, int]:
    before = [0, *running_totals.values()]
    return {what: total - earlier for (what, total), earlier in zip(running_totals.items(), before, strict=False)}


def _buffers(blocks: Iterable[Block]) -> list[Buffer]:
    return [Buffer(number, block.bytes, block.first, block.last) for number, block in enumerate(blocks)]

"""What to do about a model that is over its budget, each with the bytes that it would save by itself."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from arenalab.analysis.plans.bill import workspace_bytes
from arenalab.analysis.plans.layout import Block, Layout, layout
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of, unless_failed
from arenalab.analysis.plans.verdict import Saving
from arenalab.analysis.record.recording import record_with
from arenalab.common.errors import ArenalabError
from arenalab.common.wording import listing
from arenalab.graph.loading import load
from arenalab.graph.model import Model, TensorId
from arenalab.trace.delegate_events import WeightsPacked
from arenalab.trace.events import Resized

if TYPE_CHECKING:
    from arenalab.optimizer.optimized import Optimized

OPTIMIZER_SECONDS, SPLITTER_SECONDS = 1, 3
MOST_HALVED = 100  # a longer plateau is no matter of one layer
NO_DELEGATE = {"delegate": None, "partitioner": None}
TIMES_INT8 = {"float32": 4, "float16": 2, "int16": 2}


def ways_to_save(plan: Plan) -> tuple[Saving, ...]:
    """Largest first. A way that would save nothing is left out."""
    advisor = _Advisor(plan)
    found: list[Saving] = []
    for way in (advisor.optimize, advisor.split, advisor.options, advisor.int8, advisor.inputs, advisor.peak):
        with suppress(ArenalabError):  # not open to this model
            found += way()
    return tuple(sorted((saving for saving in found if saving.bytes > 0), key=lambda saving: -saving.bytes))


class _Advisor:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.trace, self.settings = plan, plan.trace, plan.trace.settings
        self.state = plan.trace.state(-1)
        self.arena = layout(plan.trace, self.state)

    def optimize(self) -> Iterator[Saving]:
        if self.settings.platform.reads_offline_plan:
            text = "Store a better plan in the model with `arenalab optimize`. The firmware needs no change."
            yield Saving("optimize", self.saved_in(self.optimized(OPTIMIZER_SECONDS)), text)

    def split(self) -> Iterator[Saving]:
        if self.settings.platform.reads_offline_plan and (found := self.optimized(SPLITTER_SECONDS, True)).strips:
            text = (
                "Run the largest layers in strips with `arenalab optimize --split`, or with `--budget` for the least "
                f"extra work that fits. This takes {max(found.strips.extra_work, 0):.1%} more multiplications."
            )
            yield Saving("split", self.saved_in(found), text)

    def optimized(self, seconds: float, split: bool = False) -> "Optimized":
        from arenalab.optimizer.optimize import optimize  # most plans never need it

        model, target, scratch = self.trace.model, self.settings.target, self.settings.scratch
        return optimize(model, seconds=seconds, target=target, scratch=scratch, split=split, on_progress=lambda _: None)

    def saved_in(self, optimized: "Optimized") -> int:
        return self.saved_by(load(optimized.content), scratch=optimized.after.trace.settings.scratch)

    def options(self) -> Iterator[Saving]:
        if self.settings.preserve_all_tensors or self.settings.keep:
            text = "Let tensors die: do not keep or preserve them."
            yield Saving("lives", self.saved_by(preserve_all_tensors=False, keep=()), text)
        if self.settings.delegate:
            text = "Run without the delegate, which is slower but reads the weights from the file."
            yield Saving("delegate", self.saved_by(None, **NO_DELEGATE), text)
        if self.settings.kernels == "optimized" and self.settings.platform.has_optimized_kernels:
            text = "Use the reference kernels (OpResolverType.BUILTIN_REF), which are slower but ask for less."
            yield Saving("kernels", self.saved_by(None, kernels="reference", **NO_DELEGATE), text)

    def int8(self) -> Iterator[Saving]:
        saved = self.lowered(lambda block: block._replace(bytes=block.bytes // TIMES_INT8.get(self.type(block), 1)))
        if not any(spec.quantization or spec.blocks for spec in self.trace.model.main.tensors):
            packed = {event.node: event.packed for _, event in self.trace.events(WeightsPacked)}
            saved += (workspace_bytes(self.trace) + sum(packed.values())) * 3 // 4  # a delegate's own floats
        text = "Quantize to int8, inputs and outputs too: give the converter a representative_dataset."
        yield Saving("int8", saved, text, is_estimate=True)

    def inputs(self) -> Iterator[Saving]:
        """LiteRT keeps an input to the end, although the caller writes it anew before each run. Micro does not."""
        inputs = {TensorId(0, index) for index in self.trace.model.main.inputs}
        if self.settings.platform.keeps_inputs:
            saved = self.lowered(lambda block: block._replace(bytes=0) if block.tensor in inputs else block)
            names = listing(block.label for block in self.arena.blocks if block.tensor in inputs)
            text = f"The arena need not keep the input {names}: leave it in your own buffer, as a custom allocation."
            yield Saving("input", saved, text, is_estimate=True)

    def peak(self) -> Iterator[Saving]:
        """Where several nodes are equally full, each needs its largest tensor halved."""
        arena = self.arena
        fullest = [column for column, bytes in enumerate(arena.live_bytes) if bytes == arena.floor > 0]
        largest = dict.fromkeys(arena.alive_at(column)[0] for column in fullest[:MOST_HALVED])
        after = _changed(arena, lambda block: block._replace(bytes=block.bytes // 2) if block in largest else block)
        if largest and not self.settings.delegate:  # with one, the arena's peak is a small part of the bill
            then = "" if after.peak == arena.peak else f" The peak then moves to {self.place(after)}."
            names = listing((block.label for block in largest), most=3)
            text = f"Shrink {self.place(arena)}, the peak: halve {names} with fewer channels or a larger stride.{then}"
            yield Saving("peak", arena.floor - after.floor, text, is_estimate=True)

    def saved_by(self, model: Model | None = None, **changes: Any) -> int:
        settings = self.settings.but(order=None, arena_size=None, **changes)  # the trace's model is in order
        inputs = [TensorId(0, index) for index in self.trace.model.main.inputs]
        if shapes := {e.tensor: e.after.shape for _, e in self.trace.events(Resized) if e.tensor in inputs}:
            settings = settings.but(resize={**(settings.resize or {}), **shapes})  # as the user's inputs had it
        trace = record_with(model or self.trace.model, settings, invocations=int(self.trace.has_run), inspects=False)
        return self.plan.needed_bytes - plan_of(unless_failed(trace)).needed_bytes

    def lowered(self, change: Callable[[Block], Block]) -> int:
        return self.arena.floor - _changed(self.arena, change).floor

    def type(self, block: Block) -> str:
        return self.state.tensors[block.tensor].type

    def place(self, arena: Layout) -> str:
        subgraph, node = arena.columns[arena.peak]
        return "the start" if node is None else self.trace.node_label(subgraph, node)


def _changed(arena: Layout, change: Callable[[Block], Block]) -> Layout:
    return replace(arena, blocks=tuple(map(change, arena.blocks)))

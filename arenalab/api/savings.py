"""What to do about a model that is over its budget, each with the bytes that it would save by itself."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from arenalab.analysis.plans.bill import workspace_bytes
from arenalab.analysis.plans.layout import Block, Layout, layout
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of, unless_failed
from arenalab.analysis.plans.verdict import Saving
from arenalab.analysis.record.recording import record_outline, record_with
from arenalab.common.errors import ArenalabError
from arenalab.common.obstacle import Weight, weighing
from arenalab.common.wording import listing, printable
from arenalab.graph.loading import load
from arenalab.graph.model import Model, TensorId
from arenalab.trace.delegate_events import WeightsPacked
from arenalab.trace.events import Resized

if TYPE_CHECKING:
    from arenalab.optimizer.optimized import Optimized

OPTIMIZER_SECONDS = 4
MOST_HALVED = 100  # a longer plateau is no matter of one layer
LEAST_FOR_SPEED = 0.05  # of the total. A smaller saving is not worth a vendor's speed
NO_DELEGATE = {"delegate": None, "partitioner": None}
TIMES_INT8 = {"float32": 4, "float16": 2, "int16": 2}


def ways_to_save(plan: Plan) -> tuple[Saving, ...]:
    """Largest first. A way that would save nothing is left out, unless time ran out before that was known."""
    advisor = _Advisor(plan)
    found: list[Saving] = []
    for way in (advisor.optimize, advisor.options, advisor.vendor, advisor.int8, advisor.inputs, advisor.peak):
        with suppress(ArenalabError):  # not open to this model
            found += way()
    return tuple(sorted((each for each in found if each.bytes > 0 or each.timed_out), key=lambda each: -each.bytes))


class _Advisor:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.trace, self.settings = plan, plan.outline, plan.outline.settings
        shown = plan.planned(plan.neediest) if isinstance(plan, LitePlan) else (self.trace, self.trace.final)
        self.state, self.entry = shown[1], plan.neediest if isinstance(plan, LitePlan) else 0
        self.arena = layout(*shown, self.entry)

    def optimize(self) -> Iterator[Saving]:
        if not self.settings.platform.reads_offline_plan:
            return
        from arenalab.micro.targets.catalog import target_of  # most plans never need these
        from arenalab.optimizer.optimize import optimize

        target = target_of(self.settings)
        search = partial(optimize, self.trace.model, target=target, scratch=self.settings.scratch, on_progress=_quiet)
        found = search(seconds=OPTIMIZER_SECONDS, split=True)
        given, sdk = self.settings.target, self.settings.sdk
        name = given if isinstance(given, str) else target.name
        command = f"arenalab optimize --target {printable(name)}" + f" --sdk {sdk}" * bool(sdk)
        plain = found.plain or found
        change = "It also needs new operators." if plain.new_operators else "The firmware needs no change."
        text = f"Store a better plan in the model with `{command}`. {change}"
        yield Saving("optimize", self.saved_in(plain), text, timed_out=plain.timed_out and not plain.proven)
        if found.strips or (found.timed_out and plain.proven):
            text = f"Run the largest layers in strips with `{command} --split`, or with `--budget` for the least extra "
            text += f"work that fits. This takes {found.strips.work}." if found.strips else "work that fits."
            yield Saving("split", self.saved_in(found) if found.strips else 0, text, timed_out=found.timed_out)
        if not plain.timed_out and (found := search(seconds=OPTIMIZER_SECONDS / 4, overlap=True)).savings.get(
            "overlap"
        ):
            text = f"Let outputs overlap inputs with `{command} --overlap`. That takes no extra work, but the file is "
            yield Saving("overlap", self.saved_in(found), f"{text}then right for that target alone.")

    def saved_in(self, optimized: "Optimized") -> int:
        return self.saved_by(load(optimized.content), scratch=optimized.after.trace.settings.scratch)

    def options(self) -> Iterator[Saving]:
        if self.settings.preserve_all_tensors or self.settings.keep:
            text = "Let the planner reuse bytes: drop keep= and preserve_all_tensors."
            yield Saving("lives", self.saved_by(preserve_all_tensors=False, keep=()), text)
        if self.settings.delegate:
            text = "Run without the delegate, which is slower but reads the weights from the file."
            yield Saving("delegate", self.saved_by(None, **NO_DELEGATE), text)
        if self.settings.kernels == "optimized" and self.settings.platform.has_optimized_kernels:
            text = "Use the reference kernels (OpResolverType.BUILTIN_REF), which are slower but ask for less."
            yield Saving("kernels", self.saved_by(None, kernels="reference", **NO_DELEGATE), text)

    def vendor(self) -> Iterator[Saving]:
        if self.settings.target is None:
            return
        from arenalab.micro.targets.catalog import target, target_of

        if (build := target_of(self.settings)).library:
            name = "esp32-reference" if build.library == "esp-nn" else "cortex-m-reference"
            saved = self.saved_by(target=target(name, build.sdk.name), sdk=None)
            text = f"Build without {build.library.upper()}: the reference kernels (--target {name}) are slower, but "
            if saved > self.plan.needed_bytes * LEAST_FOR_SPEED:
                yield Saving("kernels", saved, f"{text}ask for no such scratch.")

    def int8(self) -> Iterator[Saving]:
        tensors = [state for state in self.state.tensors.values() if state.owner is None]
        if not any(state.type in TIMES_INT8 for state in tensors):  # a kernel's int16 scratch would stay
            return
        saved = self.lowered(lambda block: block._replace(bytes=block.bytes // TIMES_INT8.get(self.type(block), 1)))
        if not any(spec.quantization or spec.blocks for spec in self.trace.model.main.tensors):
            packed = {event.node: event.packed for _, event in self.trace.events(WeightsPacked)}
            saved += (workspace_bytes(self.trace) + sum(packed.values())) * 3 // 4  # a delegate's own floats
        text = "Quantize to int8, inputs and outputs too: give the converter a representative_dataset."
        yield Saving("int8", saved, text, is_estimate=True)

    def inputs(self) -> Iterator[Saving]:
        """LiteRT keeps an input to the end, although the caller writes it anew before each run. Micro does not."""
        inputs = {TensorId(self.entry, index) for index in self.trace.model.subgraphs[self.entry].inputs}
        if isinstance(self.plan, LitePlan) and self.plan.cache:
            text = 'Keep one copy of the KV cache, in your own buffers: same_buffer="cache" (--same-buffer cache).'
            yield Saving("cache", self.saved_by(same_buffer="cache") if self.plan.cache_copies > 1 else 0, text)
        elif self.settings.platform.keeps_inputs:
            saved = self.lowered(lambda block: block._replace(bytes=0) if block.tensor in inputs else block)
            names = listing(block.label for block in self.arena.blocks if block.tensor in inputs)
            text = f"The arena need not keep the input {names}: leave it in your own buffer, as a custom allocation."
            yield Saving("input", saved, text, is_estimate=True)

    def peak(self) -> Iterator[Saving]:
        """Where several nodes are equally full, each needs its largest tensor halved. Scratch may copy weights."""
        arena = self.arena
        fullest = [column for column, bytes in enumerate(arena.live_bytes) if bytes == arena.floor > 0]
        largest = dict.fromkeys(arena.alive_at(column)[0] for column in fullest[:MOST_HALVED])
        after = _changed(arena, lambda block: block._replace(bytes=block.bytes // 2) if block in largest else block)
        if largest and not self.settings.delegate:  # with one, the arena's peak is a small part of the bill
            then = "" if after.peak == arena.peak else f" The peak then moves to {self.place(after)}."
            names = listing((block.label for block in largest), most=3)
            how = "fewer channels" + " or a larger stride" * (not any(block.is_temporary for block in largest))
            text = f"Shrink {self.place(arena)}, the peak: halve {names} with {how}.{then}"
            yield Saving("peak", arena.floor - after.floor, text, is_estimate=True)

    def saved_by(self, model: Model | None = None, **changes: Any) -> int:
        """Nothing, if the change would make it fail or compute wrongly."""
        settings = self.settings.but(order=None, arena_size=None, **changes)  # the trace's model is in order
        inputs = self.trace.model.input_ids
        if shapes := {e.tensor: e.after.shape for _, e in self.trace.events(Resized) if e.tensor in inputs}:
            settings = settings.but(resize={**(settings.resize or {}), **shapes})  # as the user's inputs had it
        model = model or self.trace.model
        trace = record_with(model, settings, inspects=False) if self.trace.has_run else record_outline(model, settings)
        changed = plan_of(unless_failed(trace))
        is_broken = weighing(changed.obstacles, Weight.STOPS, Weight.WRONG)
        return 0 if is_broken else self.plan.needed_bytes - changed.needed_bytes

    def lowered(self, change: Callable[[Block], Block]) -> int:
        return self.arena.floor - _changed(self.arena, change).floor

    def type(self, block: Block) -> str:
        return self.state.tensors[block.tensor].type

    def place(self, arena: Layout) -> str:
        subgraph, node = arena.columns[arena.peak]
        return "the start" if node is None else self.trace.node_label(subgraph, node)


def _quiet(status: str) -> None:
    """A verdict shows no progress."""


def _changed(arena: Layout, change: Callable[[Block], Block]) -> Layout:
    return replace(arena, blocks=tuple(map(change, arena.blocks)))

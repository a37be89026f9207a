"""A smaller arena for TFLite Micro, with no change to the runtime: a better plan, and if need be strips."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.sanitizer.audit import SCHEDULE_THEIR_OWN_MEMORY
from arenalab.common.arguments import Room, Seconds, checked, percentage
from arenalab.common.errors import ModelError, UsageError
from arenalab.common.wording import printable
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import Model
from arenalab.graph.saving import model_destination, save
from arenalab.micro.targets.target import Target
from arenalab.optimizer.baseline import Baseline
from arenalab.optimizer.countdown import Countdown
from arenalab.optimizer.detours import with_detours
from arenalab.optimizer.optimized import Optimized
from arenalab.optimizer.optimizer import FULL_SHARE, Optimizer, ScratchByNode
from arenalab.optimizer.splitter import Goal, Splitter
from arenalab.optimizer.strips.report import Choice
from arenalab.settings import Settings

PLAN_SHARE = 0.3  # of the time, when overlap or strips may follow
NEEDS_A_TARGET = (
    "Overlap is right only for the kernels that it is planned for. "
    'Name yours with target= (--target), such as "cortex-m4", or "python" for that package.'
)


@checked
def optimize(
    model: ModelLike,
    out: str | os.PathLike[str] | None = None,
    *,
    seconds: Seconds = 10,
    overwrite: bool = False,
    target: str | Target | None = None,
    sdk: str | None = None,
    scratch: ScratchByNode | None = None,
    reuse_inputs: bool = False,
    overlap: bool | None = None,
    split: bool | None = None,
    budget: Room | None = None,
    extra_work: Annotated[float, percentage()] = 0.25,
    on_progress: Callable[[str], None] | None = None,
) -> Optimized:
    """Store the lowest plan that can be found in `seconds`, or before Ctrl-C, in a copy of the model.

    The copy is written to `out`, as a C array if its suffix is one of C's. That may be the model's own file only with
    `overwrite`. With a `target`, and perhaps its `sdk`, the plan is the best for that build; with none, it is worse on
    no known build. `scratch` gives more bytes by node. An input that survived an Invoke still does, unless
    `reuse_inputs`. `on_progress` gets status lines; without it a long run shows a bar.

    With `overlap`, which needs a target, an output may lie over the input that its kernel has finished with. With
    `split`, layers may run in strips, for at most `extra_work` more work. A `budget` asks for the least that makes it
    fit: a plan alone, then overlap if there is a target, then strips. False rules either out.
    """
    with closing(Countdown(seconds, on_progress)) as countdown:
        loaded = load(model)
        destination = None if out is None else model_destination(out, loaded.origin, overwrite)
        _require_movable(loaded)
        settings = Settings(runtime="micro").but(target=target, sdk=sdk, scratch=scratch or {})
        if overlap and target is None:
            raise UsageError(NEEDS_A_TARGET)
        splits = bool(budget) if split is None else split
        goal = Goal(budget, extra_work, splits, bool(budget and target) if overlap is None else overlap)
        result = _best(
            replace(loaded, content=loaded.content or write(loaded)), settings, goal, reuse_inputs, countdown
        )
    if destination is None:
        return result
    return replace(result, path=destination.path, notes=(*result.notes, *save(result.patched, destination)))


def _best(model: Model, settings: Settings, goal: Goal, reuse_inputs: bool, countdown: Countdown) -> Optimized:
    countdown.show("Planning as Micro does")
    baseline = Baseline(model, settings, reuse_inputs, countdown)
    detoured = with_detours(baseline.plan)
    optimizer = Optimizer(detoured.model, detoured.settings, baseline, baseline.kept)
    optimizer.search(PLAN_SHARE if goal.splits or goal.overlaps else FULL_SHARE)
    result = alone = optimizer.result()
    if goal.overlaps and alone.after.smallest_arena_bytes > (goal.budget or 0):
        optimizer.overlap(PLAN_SHARE if goal.splits else FULL_SHARE)
        optimizer.search_on(0 if goal.splits else FULL_SHARE)
        result = _smaller(optimizer.result(), alone)
    if goal.splits:
        result = Splitter(optimizer, result, goal).run()
    if result.trade and result.trade[0].arena_bytes < alone.after.smallest_arena_bytes:
        result = replace(result, trade=(Choice(alone.after.smallest_arena_bytes, 0.0, True), *result.trade))
    if detoured.sentences:
        result = _since(baseline.plan, result, detoured.sentences)
    return replace(result, budget=goal.budget)


def _smaller(new: Optimized, old: Optimized) -> Optimized:
    """Time may have run out before the new one was checked."""
    if new.after.smallest_arena_bytes <= old.after.smallest_arena_bytes:
        return new
    return replace(old, time_note=new.time_note, interrupted=new.interrupted)


def _since(original: MicroPlan, result: Optimized, rewrites: tuple[str, ...]) -> Optimized:
    """The result for a model with detours, as one for the user's own."""
    savings = {"rewrite": original.head_bytes - result.before.head_bytes} | result.savings
    plain = result.plain and _since(original, result.plain, rewrites)
    return replace(result, before=original, savings=savings, rewrites=rewrites, plain=plain)


def _require_movable(model: Model) -> None:
    for node in (node for graph in model.subgraphs for node in graph.nodes):
        if node.op in SCHEDULE_THEIR_OWN_MEMORY:
            raise ModelError(
                f"The {node.op} operator of {printable(model.name)} has its tensors' offsets compiled in, so they "
                "cannot move. Use its compiler's own options to save memory."
            )

"""A smaller arena for TFLite Micro, with no change to the runtime: a better plan, and if need be strips."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from arenalab.common.arguments import Room, Seconds, checked, percentage
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.saving import model_destination, save
from arenalab.micro.targets.target import Target
from arenalab.optimizer.countdown import Countdown
from arenalab.optimizer.levers import Optimizer, Scratch
from arenalab.optimizer.optimized import Optimized
from arenalab.optimizer.splitter import Goal, Splitter

PLAN_SHARE = 0.2  # of the time, when strips may follow


@checked
def optimize(
    model: ModelLike,
    out: str | os.PathLike[str] | None = None,
    *,
    seconds: Seconds = 10,
    overwrite: bool = False,
    target: str | Target | None = None,
    scratch: Scratch | None = None,
    split: bool | None = None,
    budget: Room | None = None,
    extra_work: Annotated[float, percentage()] = 0.25,
    on_progress: Callable[[str], None] | None = None,
) -> Optimized:
    """Store the lowest plan that can be found in `seconds`, or before Ctrl-C, in a copy of the model.

    The copy is written to `out`, as a C array if its suffix is one of C's. That may be the model's own file only with
    `overwrite`. With a `target`, the plan leaves room for its kernels' scratch; `scratch` gives more bytes by node.
    `on_progress` gets status lines; without it a long run shows a bar.

    With `split`, layers may run in strips, for at most `extra_work` more multiplications. A `budget` asks for the
    fewest that make it fit, and implies `split` unless that is False.
    """
    with closing(Countdown(seconds, on_progress)) as countdown:
        loaded = load(model)
        path = None if out is None else model_destination(out, loaded.origin, overwrite)
        splits = bool(budget) if split is None else split
        optimizer = Optimizer(loaded, scratch or {}, countdown.part(PLAN_SHARE) if splits else countdown, target)
        result = replace(optimizer.run(), budget=budget)
        if splits:
            result = Splitter(result, Goal(budget, extra_work), countdown).run()
    if path is None:
        return result
    return replace(result, path=path, notes=(*result.notes, *save(result.patched, loaded.origin, path)))

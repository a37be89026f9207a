"""Choosing the arena's size, which firmware is simply given."""

from arenalab.graph.model import Model
from arenalab.micro import runtime
from arenalab.micro.operators import context
from arenalab.settings import Settings
from arenalab.trace.recorder import Recorder

ENDLESS = context.ENDLESS
rehearse = runtime.rehearse


class Rehearsal(runtime.MicroRuntime):
    """In an endless arena."""

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings, backed=False, rehearsal=context.Rehearsal(ENDLESS, "", 0))


class SizedRuntime(runtime.MicroRuntime):
    """In `arena_size`, or else in the smallest arena that works."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        recorder: Recorder | None = None,
        backed: bool = True,
        rehearsal: context.Rehearsal | None = None,
    ) -> None:
        super().__init__(model, settings, recorder, backed, rehearsal=rehearsal or rehearse(model, settings))

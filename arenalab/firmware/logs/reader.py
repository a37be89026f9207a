"""What every explanation of an error starts from, and what it gives."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from arenalab.analysis.plans.card import BAD, NEUTRAL, card
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.recording import record_with
from arenalab.common.wording import size
from arenalab.graph.model import Model
from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.operators.resource_variables import slots_needed
from arenalab.micro.targets.reference import PYTHON
from arenalab.micro.targets.sdks.esphome import ESPHOME
from arenalab.settings import Settings

FORMAT_VERSION = 1  # of `to_dict`
NUMBER = r"(\d{1,20})"


@dataclass(frozen=True, repr=False)
class Diagnosis:
    cause: str
    cure: str
    arena_bytes: int | None = None  # the size to use, if that is the matter
    is_confirmed: bool = True  # whether this model fails so on this target

    def __repr__(self) -> str:
        return f"{self.cause}\n{self.cure}"

    def _repr_html_(self) -> str:
        return card(repr(self), [], NEUTRAL if self.is_confirmed else BAD)

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}


@dataclass(frozen=True)
class Log:
    text: str
    model: Model
    given: Settings  # for Micro
    is_of_micro: bool  # as far as the options tell

    @cached_property
    def plan(self) -> MicroPlan:
        return self.planned()

    def planned(self, **changes: Any) -> MicroPlan:
        """On Micro, with room for everything."""
        slots = max(self.given.resource_variables or 0, slots_needed(self.model))
        roomy = {"arena_size": None, "budget": None, "resource_variables": slots}
        settings = self.given.but(**roomy | changes, variable_arena=self.given.variable_arena and "auto")
        return MicroPlan(record_with(self.model, settings, invocations=0, inspects=False))

    @property
    def target(self) -> str:
        return "the Python package" if self.plan.target is PYTHON else self.plan.target.title

    def use(self, cause: str = "", note: str = "", extra: int = 0, is_confirmed: bool = True) -> Diagnosis:
        """With the size that works, and what that holds for."""
        plan = self.plan
        if not plan.runs:
            return Diagnosis(cause, f"A larger arena will not help. {plan.verdict}", None, is_confirmed)
        bytes = plan.smallest_arena_bytes + extra
        cure = f"Give the arena {'at least ' if plan.is_lower_bound else ''}{size(bytes)}, aligned to 16."
        if plan.target.sdk is ESPHOME:  # its heap aligns a block only to 4
            bytes += ALIGNMENT
            cure = f'In the model\'s manifest, set "tensor_arena_size": {bytes}.'
        holds_for = dict.fromkeys([*plan.holds_for.splitlines(), *plan.notes()])
        too_large = [plan.verdict.headline] * plan.verdict.is_over_budget  # for the chip
        lines = [f"{cure} {note}".rstrip(), *too_large, *map(str, plan.obstacles), *holds_for]
        return Diagnosis(cause, "\n".join(lines), bytes, is_confirmed)


Errors = dict[str, Callable[..., Diagnosis]]  # by pattern: a function of the log and the pattern's groups

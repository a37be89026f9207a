"""One report on all the models of a `.litertlm`, as if they were loaded at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from arenalab.analysis.plans import report
from arenalab.analysis.plans.card import BAD, NEUTRAL, card
from arenalab.analysis.plans.lite_plan import LitePlan
from arenalab.analysis.plans.verdict import Saving, Verdict, judge
from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import count, printable, size
from arenalab.settings import Settings

FORMAT_VERSION = 1  # of `to_dict`


@dataclass(frozen=True, repr=False)
class BundlePlan:
    name: str
    plans: Sequence[LitePlan]
    settings: Settings
    savings: tuple[Saving, ...] = ()  # in the largest model, if they are over their budget
    code_bytes = None

    @property
    def largest(self) -> LitePlan:
        return max(self.plans, key=lambda plan: plan.needed_bytes)

    @property
    def needed_bytes(self) -> int:
        return sum(plan.needed_bytes for plan in self.plans)

    @property
    def estimated_bytes(self) -> int:
        return sum(plan.estimated_bytes for plan in self.plans)

    @property
    def flash_bytes(self) -> int:
        return sum(plan.flash_bytes for plan in self.plans)

    @property
    def description(self) -> str:
        about = "about " * bool(self.estimated_bytes)
        return f"{about}{size(self.needed_bytes)} with its {count(len(self.plans), 'model')} loaded at once"

    @property
    def obstacles(self) -> list[Obstacle]:
        return [each._replace(text=f"{self._name(p)}: {each.text}") for p in self.plans for each in p.obstacles]

    @cached_property
    def verdict(self) -> Verdict:
        verdict = judge(printable(self.name), self.plans[0].title, self, self.settings.budget, self.settings)
        notes = (*(note for plan in self.plans for note in plan.notes()), *verdict.notes)
        return replace(verdict, notes=notes, savings=self.savings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "verdict": self.verdict.to_dict(),
            "needed_bytes": self.needed_bytes,
            "flash_bytes": self.flash_bytes,
            "models": [{"name": plan.outline.model.name, **plan.to_dict()} for plan in self.plans],
        }

    def __repr__(self) -> str:
        rows = [("needs", "file", "model")]
        rows += [(f"{plan.needed_bytes:,}", f"{plan.flash_bytes:,}", self._name(plan)) for plan in self.plans]
        largest = self.largest
        alone = f"For another, give its name after a colon. The largest is {printable(largest.outline.model.name)}."
        return "\n\n".join(filter(None, [repr(self.verdict), f"{report.table(rows, 2)}\n{alone}", *largest.sections()]))

    def _repr_html_(self) -> str:
        return card(repr(self), [], NEUTRAL if self.verdict else BAD)

    def _name(self, plan: LitePlan) -> str:
        return printable(plan.outline.model.name.removeprefix(f"{self.name}:"))

"""Does it fit? The command line, the reports, the stepper and the lessons all take their answer from `judge`."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple, Protocol

from arenalab.common.obstacle import Obstacle, Weight, weighing
from arenalab.common.wording import size
from arenalab.settings import Settings

MARGIN = 0.4  # estimates may be out by this share of themselves, so they cannot settle a closer call
CODE_IS_EXTRA = "The code of the runtime and its kernels comes on top."
LESS_FLASH = "Quantize the weights to int8, or narrow the layers that `arenalab costs` shows to be the largest."


class Outcome(str, Enum):
    FITS = "fits"
    DOES_NOT_FIT = "does not fit"
    DOES_NOT_RUN = "does not run"
    CANNOT_TELL = "cannot tell"

    def __str__(self) -> str:
        return self.value


class Saving(NamedTuple):
    """One thing to do about a model that is over its budget."""

    lever: str
    bytes: int
    text: str
    is_estimate: bool = False  # worked out from the bytes alive at the peak, not by planning again
    timed_out: bool = False  # a longer search may save more

    @property
    def amount(self) -> str:
        return "about " * self.is_estimate + "at least " * self.timed_out + size(self.bytes)


@dataclass(frozen=True, repr=False, eq=False)
class Verdict:
    """True only if it fits. With no budget, that means in `needed_bytes`."""

    outcome: Outcome
    headline: str
    obstacles: tuple[Obstacle, ...]  # those that decide the outcome
    needed_bytes: int
    budget_bytes: int | None
    is_lower_bound: bool
    savings: tuple[Saving, ...] = ()
    notes: tuple[str, ...] = ()  # what the figure holds for, and catches that do not change the outcome
    is_estimate: bool = False  # whether a part of `needed_bytes` is

    def __bool__(self) -> bool:
        return self.outcome is Outcome.FITS

    def __eq__(self, other: object) -> bool:
        """It equals its outcome too, as in `verdict == "fits"`."""
        return vars(self) == vars(other) if isinstance(other, Verdict) else other in (self.outcome, self.outcome.value)

    def __hash__(self) -> int:
        return hash(self.outcome.value)

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.details()])

    @property
    def is_over_budget(self) -> bool:
        """In RAM. One that is not may still not fit in flash."""
        return self.outcome is Outcome.DOES_NOT_FIT and self.needed_bytes > (self.budget_bytes or self.needed_bytes)

    @property
    def reason(self) -> str:
        return " ".join(obstacle.text for obstacle in self.obstacles) or self.headline

    @property
    def cure(self) -> str:
        cures = [saving.text for saving in self.savings] + [obstacle.cure for obstacle in self.obstacles]
        return " ".join(filter(None, dict.fromkeys(cures)))

    def untold(self, obstacles: list[Obstacle]) -> list[Obstacle]:
        """Those that a heavier one has kept out of it."""
        return [each for each in obstacles if each not in self.obstacles and each.weight is not Weight.NOTE]

    def details(self) -> list[str]:
        """The lines below the headline."""
        lines = []
        for cure in dict.fromkeys(obstacle.cure for obstacle in self.obstacles):  # one that several share is given once
            texts = [f"  {obstacle.text}" for obstacle in self.obstacles if obstacle.cure == cure]
            lines += [f"{texts[0]} {cure}".rstrip()] if len(texts) == 1 else texts + [f"  {cure}"] * bool(cure)
        if self.outcome is Outcome.CANNOT_TELL and self.budget_bytes and not weighing(self.obstacles, Weight.UNSURE):
            lines.append("  To let a lower bound pass, give accept_lower_bound=True (--accept-lower-bound).")
        lines += [f"  {note}" for note in self.notes]
        if any(saving.timed_out for saving in self.savings):
            lines.append("Time ran out in a short search for savings, so `arenalab optimize` may find more.")
        if self.savings:
            lines.append("What to do next, and what each would save by itself:")
            width = max(len(saving.amount) for saving in self.savings)
            lines += [f"  {saving.amount:>{width}}  {saving.text}" for saving in self.savings]
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome.value,
            "headline": self.headline,
            "reason": self.reason,
            "cure": self.cure,
            "needed_bytes": self.needed_bytes,
            "budget_bytes": self.budget_bytes,
            "is_lower_bound": self.is_lower_bound,
            "savings": [saving._asdict() for saving in self.savings],
            "notes": list(self.notes),
        }


class Figures(Protocol):
    """What a verdict rests on. A plan has these."""

    @property
    def needed_bytes(self) -> int: ...

    @property
    def description(self) -> str: ...

    @property
    def estimated_bytes(self) -> int: ...

    @property
    def flash_bytes(self) -> int: ...

    @property
    def code_bytes(self) -> int | None: ...

    @property
    def obstacles(self) -> list[Obstacle]: ...


def judge(name: str, runtime: str, figures: Figures, budget: int | None, settings: Settings) -> Verdict:
    """The heaviest obstacle decides. A figure over the budget does not fit even if it is only a lower bound."""
    needed, found, margin = figures.needed_bytes, figures.obstacles, int(MARGIN * figures.estimated_bytes)
    is_lower_bound = bool(weighing(found, Weight.UNCOUNTED))
    amount = f"at least {size(needed)} (a lower bound)" if is_lower_bound else "about " * bool(margin) + size(needed)
    is_close = budget is not None and abs(budget - needed) < margin
    if is_close:
        text = f"Of that, {size(figures.estimated_bytes)} are estimates, which depend on the processor."
        found = [*found, Obstacle(text, f"Allow {size(needed + margin)}, or measure on the device.", Weight.UNSURE)]
    deciding = weighing(found, Weight.UNSURE, Weight.UNCOUNTED)
    is_accepted = settings.accept_lower_bound and budget and not weighing(found, Weight.UNSURE)

    if stopping := weighing(found, Weight.STOPS):
        outcome, deciding = Outcome.DOES_NOT_RUN, stopping
        headline = f"{name} does not run on {runtime}, whatever the arena's size."
    elif wrong := weighing(found, Weight.WRONG):
        outcome, deciding = Outcome.DOES_NOT_RUN, wrong
        headline = f"{name} does not run correctly on {runtime}: it takes {amount}, and its outputs can be wrong."
    elif budget is not None and needed > budget and not is_close:
        over = f"which is {size(needed - budget)} over the budget of {size(budget)}"
        outcome, headline = Outcome.DOES_NOT_FIT, f"{name} does not fit: it needs {amount}, {over}."
    elif deciding and not is_accepted:
        unasked = f"how much {name} takes" if is_lower_bound else f"whether {name} runs correctly"
        question = f"whether {name} fits in {size(budget)}" if budget else unasked
        outcome, headline = Outcome.CANNOT_TELL, f"Cannot tell {question}: it needs {amount}."
    elif budget is not None:
        spare = f"{'at most ' if is_lower_bound else ''}{size(budget - needed)} to spare"
        outcome, headline = Outcome.FITS, f"{name} fits in {size(budget)}: it needs {amount}, with {spare}."
    else:
        outcome, headline = Outcome.FITS, f"{name} needs {figures.description}."
    notes = tuple(map(str, weighing(found, Weight.NOTE)))
    verdict = Verdict(outcome, headline, tuple(deciding), needed, budget, is_lower_bound, (), notes, bool(margin))
    return _with_flash(verdict, name, figures, settings.flash_budget) if settings.flash_budget else verdict


def _with_flash(verdict: Verdict, name: str, figures: Figures, flash_budget: int) -> Verdict:
    """A model is read where it is stored, so all of its file takes flash. The code counts where it can be estimated."""
    if verdict.outcome is Outcome.DOES_NOT_RUN:
        return verdict
    code = figures.code_bytes or 0
    total, about = figures.flash_bytes + code, "about " * bool(code)
    if total <= flash_budget:
        counting = f"with an estimate of {size(code)} for the code" if code else "not counting code"
        taken = f"In flash it takes {about}{size(total)} of {size(flash_budget)}, {counting}."
        return replace(verdict, headline=f"{verdict.headline} {taken}")
    excess = size(total - flash_budget)
    over = f"takes {about}{size(total)} of flash, which is {excess} over the flash budget of {size(flash_budget)}."
    of_code = f"Micro's code is counted, with an estimate of {size(code)}." if code else CODE_IS_EXTRA
    short = Obstacle(f"The flash is {excess} short. {of_code}", LESS_FLASH, Weight.TOO_LARGE)
    if verdict.outcome is Outcome.DOES_NOT_FIT:
        return replace(verdict, headline=f"{verdict.headline} It also {over}", obstacles=(short, *verdict.obstacles))
    headline, notes = f"{name} does not fit: it {over}", (f"As for RAM: {verdict.headline}", *verdict.notes)
    return replace(verdict, outcome=Outcome.DOES_NOT_FIT, headline=headline, obstacles=(short,), notes=notes)

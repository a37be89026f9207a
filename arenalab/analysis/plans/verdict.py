"""Does it fit? The command line, the reports, the stepper and the lessons all take their answer from `judge`."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, Protocol

from arenalab.common.wording import size


class Outcome(str, Enum):
    FITS = "fits"
    DOES_NOT_FIT = "does not fit"
    DOES_NOT_RUN = "does not run"
    CANNOT_TELL = "cannot tell"

    def __str__(self) -> str:
        return self.value


class Reason(NamedTuple):
    """Why a model does not run, or why it may need more than was counted."""

    text: str
    cure: str = ""  # empty if the text ends with it

    def __str__(self) -> str:
        return f"{self.text} {self.cure}".rstrip()


class Saving(NamedTuple):
    """One thing to do about a model that is over its budget."""

    lever: str
    bytes: int
    text: str
    is_estimate: bool = False  # worked out from the bytes alive at the peak, not by planning again


@dataclass(frozen=True, repr=False)
class Verdict:
    """True only if it fits. With no budget, that means in `needed_bytes`."""

    outcome: Outcome
    headline: str
    reasons: tuple[Reason, ...]
    needed_bytes: int
    budget_bytes: int | None
    is_lower_bound: bool
    savings: tuple[Saving, ...] = ()
    notes: tuple[str, ...] = ()  # what the figure holds for, and catches that do not change the outcome
    is_estimate: bool = False  # whether a part of `needed_bytes` is

    def __bool__(self) -> bool:
        return self.outcome is Outcome.FITS

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.details()])

    @property
    def is_over_budget(self) -> bool:
        """In RAM. One that is not may still not fit in flash."""
        return self.outcome is Outcome.DOES_NOT_FIT and self.needed_bytes > (self.budget_bytes or self.needed_bytes)

    @property
    def reason(self) -> str:
        return " ".join(reason.text for reason in self.reasons) or self.headline

    @property
    def cure(self) -> str:
        cures = [saving.text for saving in self.savings] + [reason.cure for reason in self.reasons]
        return " ".join(filter(None, dict.fromkeys(cures)))

    def details(self) -> list[str]:
        """The lines below the headline."""
        lines = []
        for cure in dict.fromkeys(reason.cure for reason in self.reasons):  # one that several share is given once
            texts = [f"  {reason.text}" for reason in self.reasons if reason.cure == cure]
            lines += [f"{texts[0]} {cure}".rstrip()] if len(texts) == 1 else texts + [f"  {cure}"] * bool(cure)
        if self.outcome is Outcome.CANNOT_TELL and self.budget_bytes:
            lines.append("  To let a lower bound pass, give accept_lower_bound=True (--accept-lower-bound).")
        lines += [f"  {note}" for note in self.notes]
        amounts = [f"{'about ' if saving.is_estimate else ''}{size(saving.bytes)}" for saving in self.savings]
        if amounts:
            lines.append("What to do next, and what each would save by itself:")
            width = max(map(len, amounts))
            lines += [f"  {amount:>{width}}  {s.text}" for amount, s in zip(amounts, self.savings, strict=True)]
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
    def refusals(self) -> list[Reason]: ...

    @property
    def doubts(self) -> list[Reason]: ...


def judge(name: str, runtime: str, figures: Figures, budget: int | None, accept_lower_bound: bool) -> Verdict:
    """A refusal settles it. So does a figure over the budget, even a lower bound. Under the budget, a doubt counts."""
    needed, refusals, doubts = figures.needed_bytes, figures.refusals, figures.doubts
    amount = f"at least {size(needed)} (a lower bound)" if doubts else size(needed)
    if refusals:
        outcome, headline = Outcome.DOES_NOT_RUN, f"{name} does not run on {runtime}, whatever the arena's size."
    elif budget is not None and needed > budget:
        over = f"which is {size(needed - budget)} over the budget of {size(budget)}"
        outcome, headline = Outcome.DOES_NOT_FIT, f"{name} does not fit: it needs {amount}, {over}."
    elif doubts and not (accept_lower_bound and budget):
        question = f"whether {name} fits in {size(budget)}" if budget else f"how much {name} takes"
        outcome, headline = Outcome.CANNOT_TELL, f"Cannot tell {question}: it needs {amount}."
    elif budget is not None:
        spare = f"{'at most ' if doubts else ''}{size(budget - needed)} to spare"
        outcome, headline = Outcome.FITS, f"{name} fits in {size(budget)}: it needs {amount}, with {spare}."
    else:
        outcome, headline = Outcome.FITS, f"{name} needs {figures.description}."
    return Verdict(outcome, headline, tuple(refusals or doubts), needed, budget, is_lower_bound=bool(doubts))

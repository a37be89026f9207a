"""What a check found, and how a notebook shows it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

from arenalab.course.moves import write_into_the_cell
from arenalab.trace.trace import Trace

HEADINGS = {"right": "✓ Solved.", "wrong": "✗ Not yet.", "unsolved": "✎ Your turn."}
COLOURS = {
    "right": "var(--jp-success-color1, #2e7d32)",
    "wrong": "var(--jp-warn-color0, #e65100)",
    "unsolved": "var(--jp-brand-color1, #1976d2)",
}
TYPEFACE = "font: var(--jp-content-font-size1, 14px)/1.5 var(--jp-content-font-family, sans-serif)"


@dataclass(frozen=True, repr=False)
class Help:
    """Hints, each folded inside the one before, with the solution innermost."""

    hints: tuple[str, ...]
    solution: str

    def to_html(self) -> str:
        inner = _folded("Solution", _listing(self.solution))
        for number, hint in reversed(list(enumerate(self.hints, 1))):
            inner = _folded(f"Hint {number} of {len(self.hints)}", _paragraph(hint) + inner)
        return inner


@dataclass(frozen=True, repr=False)
class Feedback:
    status: str  # "right", "wrong" or "unsolved"
    text: str  # with `code` between backticks
    trace: Trace | None = None  # the run to draw
    step: int = 0  # where to open it
    printed: str = ""  # by the learner's code, on the case that failed
    help: Help | None = None
    is_malformed: bool = False  # the answer could not be tried, so the text is Python's or the engine's
    exercise: str = ""  # saved with the output, where `progress` finds it
    moves: tuple[tuple[str, int], ...] = ()  # a puzzle's offsets by tensor, to be saved in the check's cell
    again: Callable[[], Any] | None = None  # tries the case that failed once more
    is_crash: bool = False  # the learner's code raised, or did not end
    solution: Callable[..., Any] | None = None  # if a right answer returns just what it does

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{HEADINGS[self.status]} {self.text}"

    def stepper(self) -> Any:
        """The run, or for a refused function its own lines, opened where they go wrong. None if there is neither."""
        from arenalab.course.parting import stepper_at_the_parting
        from arenalab.views.stepper import step

        again = self.again if self.status == "wrong" else None
        found = again and stepper_at_the_parting(self.exercise, again, self.is_crash, self.solution, self.step)
        return found or (self.trace and step(self.trace, at=self.step, controls=False))

    def to_html(self) -> str:
        body = _paragraph(self.text, heading=HEADINGS[self.status])
        if self.printed:
            body += _paragraph("On this case your code printed:") + _listing(self.printed)
        if self.help:
            body += self.help.to_html()
        look = f"border-left: 4px solid {COLOURS[self.status]}; padding: 2px 12px; {TYPEFACE}"
        marks = f'data-exercise="{self.exercise}" data-status="{self.status}"'
        return f'<div class="al-verdict" {marks} style="{look}">{body}</div>'

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display({"text/html": self.to_html(), "text/plain": repr(self)}, raw=True)
        if self.moves:
            write_into_the_cell(self.moves)
        if stepper := self.stepper():
            display(stepper)


def right(text: str, trace: Trace | None = None, step: int | None = None) -> Feedback:
    """With no step, the trace opens on the finished plan."""
    return Feedback("right", text, trace, trace.allocated if trace and step is None else step or 0)


def wrong(text: str, trace: Trace | None = None, step: int | None = None) -> Feedback:
    return Feedback("wrong", text, trace, trace.allocated if trace and step is None else step or 0)


def malformed(text: str, trace: Trace | None = None, step: int = 0) -> Feedback:
    return Feedback("wrong", text, trace, step, is_malformed=True)


def _paragraph(text: str, heading: str = "") -> str:
    marked_up = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
    return f'<p style="margin: 4px 0"><b>{heading}</b> {marked_up}</p>'


def _listing(text: str) -> str:
    return f'<pre style="margin: 6px 0 6px 16px">{escape(text)}</pre>'


def _folded(title: str, body: str) -> str:
    look = "cursor: pointer; color: var(--jp-content-link-color, #0d47a1)"
    return f'<details><summary style="{look}">{title}</summary>{body}</details>'

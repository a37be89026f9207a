"""A time limit that shows its progress."""

import sys
from collections.abc import Callable
from math import isfinite
from time import monotonic
from typing import Any

GRACE_SECONDS = 1.0  # how long after the limit work may end that cannot be cut short
QUIET_SECONDS = 1.0  # a shorter run shows no bar
REDRAW_SECONDS = 0.25


class OutOfTime(Exception):
    pass


class Countdown:
    """Status lines go to `on_progress`, or else to a bar in a terminal or a notebook."""

    def __init__(self, seconds: float, on_progress: Callable[[str], None] | None) -> None:
        self.seconds = seconds
        self.on_progress = on_progress
        self.started = monotonic()
        self.wanted = max(2 * seconds, 10)  # the limit to suggest if time runs out
        self.text = ""
        self.drawn = QUIET_SECONDS
        self.bar: Any = None

    @property
    def elapsed(self) -> float:
        return monotonic() - self.started

    @property
    def left(self) -> float:
        return max(0.0, self.seconds - self.elapsed)

    def require(self, seconds: float = 0.0) -> None:
        """Call before work that takes this long and cannot be cut short."""
        if (end := self.elapsed + seconds) > self.seconds + GRACE_SECONDS:
            self.suggest(2 * end)
            raise OutOfTime

    def suggest(self, seconds: float) -> None:
        self.wanted = max(self.wanted, seconds)

    def ran_out(self) -> str:
        return f"Time ran out, so more may be saved. Give {self.wanted:.0f} seconds or more (--seconds)."

    def keeps_going(self, text: str, seconds: float) -> Callable[[], bool]:
        """For a search that may take this long from now."""
        until = self.elapsed + seconds

        def keep_going() -> bool:
            self.show(text)
            return self.elapsed < until

        return keep_going

    def show(self, text: str) -> None:
        if self.on_progress is None:
            self.draw(text)
        elif text != self.text:
            self.on_progress(text)
        self.text = text

    def draw(self, text: str) -> None:
        if self.elapsed < self.drawn + REDRAW_SECONDS:
            return
        self.drawn = self.elapsed
        if self.bar is None:
            from tqdm.auto import tqdm

            if sys.platform == "emscripten":
                tqdm.monitor_interval = 0  # its monitor is a thread, which a browser lacks
            total, form = self.seconds if isfinite(self.seconds) else None, "{desc} {bar} {n:.0f} s"
            self.bar = tqdm(desc=text, total=total, bar_format=form, leave=False, disable=None)  # None: off in a log
        self.bar.n = min(self.drawn, self.seconds)
        self.bar.set_description_str(text)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.n = self.bar.total or self.bar.n  # or a notebook keeps the bar, in red, as if it had failed
            self.bar.close()

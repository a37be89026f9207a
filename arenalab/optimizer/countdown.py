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
            self.bar = _new_bar(text, self.seconds if isfinite(self.seconds) else None)
        self.bar.n = min(self.drawn, self.seconds)
        self.bar.set_description_str(text)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


def _new_bar(text: str, total: float | None) -> Any:
    """It is off in a log. In a notebook it is text, since a saved widget would reopen as an error."""
    from tqdm import auto, tqdm

    if sys.platform == "emscripten":
        tqdm.monitor_interval = 0  # its monitor is a thread, which a browser lacks
    where: dict[str, Any] = {"disable": None} if auto.notebook_tqdm is tqdm else {"file": sys.stdout}
    return tqdm(desc=text, total=total, bar_format="{desc} {bar} {n:.0f} s", leave=False, **where)

"""Running a learner's function inside the engine, so that a slip ends in a sentence and not a traceback or a hang."""

import linecache
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from arenalab.course.feedback import Feedback, malformed, wrong
from arenalab.trace.lines import CLOCK, UsersTracer

PATIENCE = 3.0  # seconds of processor time for one call
ARGUMENTS_WIDTH = 120
PACKAGE = str(Path(__file__).parents[1])


class Mishap(BaseException):
    """Not an Exception, so that it passes through the engine's handlers and the learner's own."""

    def __init__(self, verdict: Feedback) -> None:
        self.verdict = verdict


class Guarded:
    """A learner's function. It has that function's name and code, so the stepper shows the learner's own lines."""

    def __init__(self, function: Callable[..., Any], returns: bool = True) -> None:
        self.function = function
        self.returns = returns
        self.slack = 1  # times PATIENCE, for a task whose right answer is slow
        self.__name__ = getattr(function, "__name__", "your function")
        self.__code__ = getattr(function, "__code__", None)

    def inside(self, caller: Callable[..., Any]) -> "Guarded":
        """For a piece of something larger: `caller`, which uses this function, under this function's name."""
        whole = copy(self)
        whole.function = caller
        return whole

    def again(self, *arguments: Any) -> None:
        """The same call, for a tracer to watch."""
        with suppress(Mishap):
            self(*arguments)

    def __call__(self, *arguments: Any) -> Any:
        name, tracer = self.__name__, sys.gettrace()
        try:
            if not isinstance(getattr(tracer, "__self__", None), UsersTracer):  # which keeps the time itself
                sys.settrace(_watchdog(name, PATIENCE * self.slack))
            result = self.function(*arguments)
        except Mishap as mishap:
            raise Mishap(replace(mishap.verdict, again=partial(self.again, *arguments), is_crash=True)) from None
        except (Exception, SystemExit) as error:
            verdict = _explained(error, name, arguments)
            raise Mishap(replace(verdict, again=partial(self.again, *arguments), is_crash=True)) from None
        finally:
            sys.settrace(tracer)
        if self.returns and (result is None or result is Ellipsis):
            raise Mishap(malformed(f"`{name}` returned nothing. Does every path through it end in a `return`?"))
        return result


def _watchdog(name: str, seconds: float) -> Callable[[FrameType, str, Any], Any]:
    """A trace function that looks at the clock on every line of the learner's, and on every call of the engine's."""
    deadline = CLOCK() + seconds

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        if CLOCK() > deadline:
            text = f"`{name}` was still running after {seconds:g} s, so it was stopped. Does every loop come to an end?"
            raise Mishap(wrong(text))
        return None if frame.f_code.co_filename.startswith(PACKAGE) else watch

    return watch


def _explained(error: BaseException, name: str, arguments: tuple[Any, ...]) -> Feedback:
    frames = list(traceback.walk_tb(error.__traceback__))
    if isinstance(error, NotImplementedError):
        unwritten = frames[-1][0].f_code.co_name
        if unwritten == name:
            return Feedback("unsolved", f"Write the body of `{name}`, and run this cell again.")
        borrow = f'`{unwritten} = arenalab.exercise("{unwritten}").borrow()`'
        return Feedback("unsolved", f"`{name}` needs `{unwritten}`, which is not written yet. To go on, run {borrow}.")
    given = ", ".join(map(repr, arguments))
    call = f"{name}({given if len(given) <= ARGUMENTS_WIDTH and '<' not in given else '…'})"
    text = f"`{call}` raised {type(error).__name__}: {str(error).rstrip('.')}."
    outside = [(f.f_code.co_filename, line) for f, line in frames if not f.f_code.co_filename.startswith(PACKAGE)]
    in_their_cell = [line for file, line in outside if file == outside[0][0]]
    if in_their_cell and (source := linecache.getline(outside[0][0], in_their_cell[-1]).strip()):
        text += f" That was on the line `{source}`."
    return malformed(text)

"""What a debugger would show at each line of some code, kept so that one can go through it in both directions."""

import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from inspect import getargvalues
from math import inf
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from arenalab import limits
from arenalab.common.errors import KernelError
from arenalab.trace.frames import weighed_at
from arenalab.trace.marks import Line, is_users, line_of_code, recording_lines

CLOCK = getattr(time, "thread_time", time.monotonic)  # a browser has only the clock on the wall
MOST_LINES = 5_000  # that are kept of one call; its last line is kept too
MOST_LINES_IN_ALL = 30_000
CONTAINERS = (list, dict, set, deque)
CHANGEABLE = (*CONTAINERS, np.ndarray)
DEFINITIONS = (FunctionType, ModuleType, type)
LARGEST_COPY = 2**14  # elements of an array; a larger one is shown as it ends up


class Scope(NamedTuple):
    """A function that is running."""

    function: str
    line: Line
    variables: dict[str, Any]  # copies, of which an unchanged one is the same object as on the line before


class Moment(NamedTuple):
    """A line is about to run, or with a `note`, has returned or raised."""

    scopes: tuple[Scope, ...]  # the outermost first
    note: str = ""


class Tracer:
    """Keeps the moments of the functions whose files it `follows`, between `start` and `stop`."""

    def __init__(self, follows: Callable[[FrameType], bool], most: int = MOST_LINES) -> None:
        self.follows, self.most = follows, most
        self.moments: list[Moment] = []
        self._scopes: dict[FrameType, Scope] = {}  # the latest of each
        self._previous: tuple[FrameType, int] | None = None
        self._raised: BaseException | None = None  # while it passes through the callers
        self._left_out = 0
        self._outer = sys.gettrace()

    def start(self) -> None:
        """Functions that are under way are followed too."""
        frame: FrameType | None = sys._getframe(1)
        while frame:
            frame.f_trace, frame = self._traced if self.follows(frame) else frame.f_trace, frame.f_back
        sys.settrace(self._called)

    def stop(self) -> None:
        sys.settrace(self._outer)

    def take(self) -> list[Moment]:
        """Those since the last time."""
        taken, self.moments, self._left_out, self._previous = self.moments, [], 0, None
        self._scopes.clear()
        return taken

    def keep(self, frame: FrameType, note: str = "", **more: Any) -> None:
        if self._left_out:
            note = f"{note} The {self._left_out:,} lines before this one are left out.".strip()
            self._scopes.clear()
        self._scopes[frame] = innermost = self._scope(frame)
        scopes = [innermost._replace(variables=innermost.variables | more)]
        while frame := frame.f_back:  # type: ignore[assignment]
            if frame.f_trace == self._traced and self._is_shown(frame):
                scopes.append(self._scopes.get(frame) or self._scopes.setdefault(frame, self._scope(frame)))
        self.moments.append(Moment(tuple(reversed(scopes)), note))

    def _called(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self._traced if self.follows(frame) else None

    def _traced(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            self._raised = None
            if len(self.moments) >= self.most:
                self._left_out += 1
            elif self._is_new_line(frame):
                self.keep(frame)
        elif event == "exception" and self._is_shown(frame):
            if argument[1] is not self._raised and not isinstance(argument[1], StopIteration | GeneratorExit):
                self._raised = argument[1]
                self._keep_last(frame, f"It raises {type(self._raised).__name__}: {str(self._raised).rstrip('.')}.")
        elif event == "return":
            if argument is not None and not self._raised and self._is_shown(frame) and not self._left_out:
                self.keep(frame, **{"return": kept(argument)})
            self._scopes.pop(frame, None)
        return self._traced

    def _keep_last(self, frame: FrameType, note: str, **more: Any) -> None:
        del self.moments[self.most :]
        self.keep(frame, note, **more)

    def _is_shown(self, frame: FrameType) -> bool:
        """A comprehension or a lambda is part of the line that holds it."""
        return not frame.f_code.co_name.startswith("<")

    def _is_new_line(self, frame: FrameType) -> bool:
        here, before = (frame, frame.f_lineno), self._previous
        if not self._is_shown(frame) or frame.f_lineno in recording_lines(frame.f_code.co_filename):
            return False
        self._previous = here
        return here != before

    def _scope(self, frame: FrameType) -> Scope:
        line = Line(frame.f_code.co_filename, frame.f_lineno)
        before = self._scopes[frame].variables if frame in self._scopes else {}
        variables = {
            name: kept(value, before.get(name)) if isinstance(value, CHANGEABLE) else value
            for name, value in frame.f_locals.items()
            if not isinstance(value, DEFINITIONS)
        }
        if "self" in variables and not is_users(frame):  # what the line takes from it tells more
            del variables["self"]
            variables = dict(weighed_at(line, frame)) | variables
        return Scope(frame.f_code.co_name, line, variables)


def kept(value: Any, before: Any = None) -> Any:
    """A copy that later lines cannot change, or `before` if that still is one."""
    if isinstance(value, np.ndarray):
        if value.size > LARGEST_COPY:
            return value
        return before if isinstance(before, np.ndarray) and np.array_equal(value, before) else value.copy()
    if not isinstance(value, CONTAINERS):
        return value
    with suppress(ValueError):  # arrays inside it refuse to say
        if type(before) is type(value) and before == value:
            return before
    duplicate: Any = copy(value)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, CONTAINERS):
            duplicate[key] = copy(item)
    return duplicate


@dataclass(eq=False)
class UsersCall:
    """One call of a user's function from the engine, with all that it calls in turn."""

    function: str
    line: Line  # of its `def`
    arguments: tuple[Any, ...]
    moments: list[Moment] = field(default_factory=list)
    result: Any = None
    has_failed: bool = False


class UsersTracer(Tracer):
    """Follows users' own code, and stops a call that runs for more than so many seconds."""

    def __init__(self, files: frozenset[str] = frozenset(), seconds: float = inf) -> None:
        super().__init__(lambda frame: is_users(frame) or frame.f_code.co_filename in files)
        self.calls: list[UsersCall] = []
        self.room = MOST_LINES_IN_ALL
        self._seconds, self._deadline, self._lines = seconds, inf, 0
        self._outermost: FrameType | None = None

    def start(self) -> None:
        """Also after a call was stopped, which ends all tracing."""
        sys.settrace(self._called)

    def _called(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self.follows(frame):
            return None
        if self._outermost is None:
            code, self._outermost, self._raised = frame.f_code, frame, None
            _, rest, _, given = getargvalues(frame)
            arguments = (
                *(given.get(name) for name in code.co_varnames[: code.co_argcount]),
                *given.get(rest or "", ()),
            )
            self.calls.append(UsersCall(code.co_name, line_of_code(code), tuple(map(kept, arguments))))
            self.most, self._deadline = max(min(MOST_LINES, self.room), 0), CLOCK() + self._seconds
        return self._traced

    def _traced(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._lines += 1
        if not self._lines % 32 and CLOCK() > self._deadline:
            self._give_up(frame)
        Tracer._traced(self, frame, event, argument)
        if event == "return" and frame is self._outermost:
            if self._left_out and not self._raised:
                self._keep_last(frame, "", **{"return": kept(argument)})
            self._end_call(kept(argument), has_failed=self._raised is not None)
        return self._traced

    def _is_shown(self, frame: FrameType) -> bool:
        return frame is self._outermost or super()._is_shown(frame)

    def _end_call(self, result: Any, has_failed: bool) -> None:
        call, self._outermost = self.calls[-1], None
        call.moments, call.result, call.has_failed = self.take(), result, has_failed
        self.room -= len(call.moments)

    def _give_up(self, frame: FrameType) -> None:
        while not (self._is_shown(frame) and self.follows(frame)) and frame.f_back:
            frame = frame.f_back
        self._keep_last(frame, "It was still running, so it was stopped here.")
        self._end_call(None, has_failed=True)
        self._seconds = min(self._seconds, 1)  # Micro may call it once more
        raise KernelError(
            f"{self.calls[-1].function} was still running after {limits.user_seconds:g} s, so it was stopped. "
            "Does every loop come to an end? If it only needs longer, raise arenalab.limits.user_seconds."
        )

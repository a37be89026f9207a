"""Recording a run under a line tracer. A trace holds no lines: they are worked out when they are asked for."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary

from arenalab import limits
from arenalab.analysis.record.recording import record_with
from arenalab.common.errors import ArenalabError, KernelError
from arenalab.graph.model import Model
from arenalab.packing import heuristics, planners
from arenalab.runtime.registry import find_kernel
from arenalab.settings import Settings
from arenalab.trace.events import InvokeStarted
from arenalab.trace.frames import is_chapter
from arenalab.trace.lines import MOST_LINES_IN_ALL, Moment, Tracer, UsersCall, UsersTracer
from arenalab.trace.marks import line_of
from arenalab.trace.recorder import Step, TraceFull, on_step
from arenalab.trace.trace import Trace

GALLERY = frozenset({str(planners.__file__), str(heuristics.__file__)})  # these planners are followed like a user's

Calls = dict[int, list[UsersCall]]  # by the step that they lead up to
_calls: WeakKeyDictionary[Trace, Calls] = WeakKeyDictionary()


def record_watched(model: Model, settings: Settings, **run: Any) -> Trace:
    """As `record_with`, keeping the lines of users' functions. If one raises or never ends, that is the last step."""
    if not (files := _users_files(model, settings)):
        return record_with(model, settings, **run)
    tracer = UsersTracer(files, limits.user_seconds)
    blamed: dict[str, Any] = {name: _blamed(function, tracer) for name, function in given_functions(settings).items()}
    with watching(tracer) as found:
        trace = replace(record_with(model, replace(settings, **blamed), **run), settings=settings)
    _calls[trace] = found.during(trace)
    return trace


def users_calls(trace: Trace) -> Calls:
    if trace not in _calls:
        _calls[trace] = {}
        is_gallery = isinstance(trace.settings.planner, str)
        if files := _users_files(trace.model, trace.settings) | (GALLERY if is_gallery else frozenset()):
            with watching(UsersTracer(files, limits.user_seconds)) as found:
                again = _record_again(trace)
            if again and len(again) == len(trace) and all(map(_is_alike, again.steps, trace.steps)):
                _calls[trace] = found.during(again)
    return _calls[trace]


def remember(trace: Trace, calls: Calls) -> None:
    """For a trace whose calls were watched as it was made."""
    _calls[trace] = calls


def given_functions(settings: Settings) -> dict[str, Callable[..., Any]]:
    """A user's planner, rules and so on, by option."""
    return {name: value for name, value in vars(settings).items() if callable(value)}


class FoundCalls:
    """Files a tracer's calls by step, for each recording that is made meanwhile."""

    def __init__(self, tracer: UsersTracer) -> None:
        self._tracer, self._filed = tracer, 0
        self._recordings: list[tuple[list[Step], Calls]] = []

    def note(self, steps: list[Step]) -> None:
        if len(steps) == 1:
            self._recordings.append((steps, {}))
            self._tracer.room = MOST_LINES_IN_ALL  # Micro's rehearsals may have used it up
        if new := self._tracer.calls[self._filed :]:
            self._recordings[-1][1][len(steps) - 1] = new
            self._filed += len(new)
        self._tracer.start()

    def during(self, trace: Trace) -> Calls:
        return next((calls for steps, calls in self._recordings if steps[-1] is trace.steps[-1]), {})


@contextmanager
def watching(tracer: UsersTracer) -> Iterator[FoundCalls]:
    found = FoundCalls(tracer)
    with _traced(tracer, found.note):
        tracer.start()
        yield found


def chapter_lines(trace: Trace, first: int, enough: int) -> dict[int, list[Moment]]:
    """The lines of arenalab's that lead up to each step from `first` on, until there are `enough` of them.

    It is empty if the run cannot be made again, as when an interpreter was driven by hand.
    """
    has_crashed = any(call.has_failed for calls in users_calls(trace).values() for call in calls)
    last, found = len(trace) - 1 - has_crashed, dict[int, list[Moment]]()
    if first > last or (has_crashed and trace.settings.platform.has_one_arena):  # Micro would call it in a rehearsal
        return found
    marked = {step.line.file for step in trace.steps}
    tracer = Tracer(lambda frame: frame.f_code.co_filename in marked or is_chapter(frame.f_code.co_filename))

    def note(steps: list[Step]) -> None:
        nonlocal enough
        number = len(steps) - 1
        if not _is_alike(steps[number], trace.steps[number]):
            raise TraceFull
        if number >= first:
            found[number] = tracer.take()
            enough -= len(found[number]) + 1
        if number == last or enough <= 0:
            raise TraceFull
        if number == max(first - 1, 0):
            tracer.start()

    with _traced(tracer, note):
        _record_again(trace)
    return found


@contextmanager
def _traced(tracer: Tracer, note: Callable[[list[Step]], None]) -> Iterator[None]:
    token = on_step.set(note)
    try:
        yield
    finally:
        tracer.stop()
        on_step.reset(token)


def _record_again(trace: Trace) -> Trace | None:
    """With the same inputs, and without a word of what users' functions print."""
    starts = [event for number, event in trace.events(InvokeStarted) if not trace.steps[number].depth]
    inputs = [{id: value.array for id, value in start.values.items() if id in start.inputs} for start in starts]
    settings = replace(trace.settings, order=None)  # the trace's model is in that order
    with suppress(Exception), redirect_stdout(io.StringIO()):  # a user's function may have changed since
        return record_with(trace.model, settings, inputs, compute=any(start.values for start in starts))
    return None


def _is_alike(one: Step, other: Step) -> bool:
    same = (getattr(one.event, name, None) == getattr(other.event, name, None) for name in ("node", "tensor", "offset"))
    return type(one.event) is type(other.event) and all(same)


def _users_files(model: Model, settings: Settings) -> frozenset[str]:
    operators = {node.op for graph in model.stored.subgraphs for node in graph.nodes}
    kernels = filter(None, (find_kernel(op, settings.runtime) for op in operators))
    own = [k.prepare for k in kernels if k.is_users]
    lines = map(line_of, [*given_functions(settings).values(), *own])
    return frozenset(line.file if line else "" for line in lines)


def _blamed(function: Callable[..., Any], tracer: UsersTracer) -> Callable[..., Any]:
    """The same function, whose exceptions end the recording as a kernel's do."""

    @wraps(function, updated=())
    def call(*arguments: Any) -> Any:
        tracer.start()
        try:
            return function(*arguments)
        except ArenalabError:
            raise
        except Exception as error:
            raise KernelError(f"{call.__name__} raised {type(error).__name__}: {str(error).rstrip('.')}.") from error

    call.__name__ = getattr(function, "__name__", "your function")
    return call

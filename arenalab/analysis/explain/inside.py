"""What lies within a step: the lines that lead up to it, or for a kernel its output's elements, each with its lines."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple

from arenalab.analysis.explain.element import OneElement, can_explain, prepared_again
from arenalab.analysis.explain.replay import chapter_lines, users_calls
from arenalab.common.errors import UsageError
from arenalab.graph.model import TensorId
from arenalab.kernels.textbook.grid import Touch
from arenalab.kernels.textbook.loops import FORMS, TEXTBOOK_FILES, Loops, loops_of
from arenalab.trace.events import Invoked
from arenalab.trace.lines import Moment, Tracer, UsersCall
from arenalab.trace.marks import Line, line_of
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

LINES_AHEAD = 50  # of later steps, that are worked out along with those asked for
MOST_KERNEL_LINES = 20_000


class Passage(NamedTuple):
    """Lines that can be gone through one by one."""

    steps: range  # those that it explains. One call of a planner explains every placement
    moments: Sequence[Moment]
    call: UsersCall | None = None  # the last, if they are a user's lines
    element: OneElement | None = None
    touches: Mapping[int, list[tuple[TensorId, Touch]]] = MappingProxyType({})  # a kernel's, by moment

    @property
    def stored_at(self) -> int:
        """The moment at which a kernel gives the element its final value."""
        index = self.element and self.element.result.flat
        writes = (at for at, found in self.touches.items() for _, t in found if t.is_write and t.element == index)
        return max(writes, default=0)


class Inside:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._chapters: dict[int, list[Moment]] = {}
        self.can_replay = True
        self._element: OneElement | None = None
        self._forms: dict[tuple[str, ...], Line | None] = {}

    def marked_line(self, number: int, state: State) -> Line:
        """That of the step itself. For a kernel that has a textbook form, it is where that begins."""
        step = self.trace.steps[number]
        if not (self.has_elements(number) and isinstance(step.event, Invoked)):
            return step.line
        node = self.trace.model.subgraphs[step.subgraph].nodes[step.event.node]
        kind = node.op, *(state.tensors[id].type for id in step.event.reads)
        if kind not in self._forms and node.op in FORMS:
            with suppress(UsageError):  # its inputs were not kept
                loops = loops_of(prepared_again(self.trace, number, state))
                self._forms[kind] = line_of(loops and loops.function)
        return self._forms.get(kind) or step.line

    def has_elements(self, number: int) -> bool:
        """Whether a kernel ran whose output can be gone through an element at a time."""
        event = self.trace.steps[number].event
        if not (isinstance(event, Invoked) and event.writes and (value := event.values.get(event.writes[0]))):
            return False
        return bool(value.array is not None and value.array.size and can_explain(self.trace, number, event.writes[0]))

    def lines(self, number: int) -> Passage | None:
        """The user's own if there are any, and otherwise arenalab's."""
        if passage := self.users_lines(number):
            return passage
        if number not in self._chapters:
            self.work_out(number, LINES_AHEAD)
        return self.known_lines(number)

    def work_out(self, first: int, enough: int) -> None:
        if self.can_replay:
            self._chapters = chapter_lines(self.trace, first, enough)
            self.can_replay = bool(self._chapters) or first == len(self.trace) - 1

    def known_lines(self, number: int) -> Passage | None:
        moments = self._chapters.get(number)
        return Passage(range(number, number + 1), moments) if moments else None

    def users_lines(self, number: int) -> Passage | None:
        """The calls made for this step, or else the one call that decided this step and those around it."""
        calls, steps = users_calls(self.trace), self.trace.steps
        if not calls:
            return None
        line, first, end = steps[number].line, number, number + 1
        while first not in calls and first > 0 and steps[first - 1].line == line:
            first -= 1
        while end not in calls and end < len(steps) and steps[end].line == line:
            end += 1
        early = calls.get(0, [])  # Micro may keep what a function answered in a rehearsal
        own = (calls.get(first) if first or len(steps) == 1 else None) or [c for c in early if c.line == line][-1:]
        if not any(call.line == line for call in own):
            first, end, own = number, number + 1, own if first == number else []
        if not own and self.trace.has_failed and number == len(steps) - 1:
            own = [call for call in early if call.has_failed][-1:]
        moments = [moment for call in own for moment in call.moments]
        return Passage(range(first, end), moments, own[-1]) if moments else None

    def element(self, number: int, element: int | Sequence[int], with_lines: bool) -> Passage:
        """Without its lines, it has the one moment at which the element is stored, if the kernel has lines at all."""
        one = self._element
        if not (one and one.step == number and isinstance(element, int) and one.result.flat == element):
            one = self._element = OneElement(self.trace, number, element)
        computed = one.op.output.array.copy()  # the loops round a float's sum differently
        moments, touches = _run(loops, one.result.flat, with_lines) if (loops := loops_of(one.op)) else ([], {})
        one.op.output.write(computed)
        return Passage(range(number, number + 1), moments, None, one, touches)


def _run(loops: Loops, element: int, with_lines: bool) -> tuple[list[Moment], dict[int, list[Any]]]:
    tracer = Tracer(lambda frame: frame.f_code.co_filename in TEXTBOOK_FILES, MOST_KERNEL_LINES)
    touches: dict[int, list[Any]] = {}

    def watch(touch: Touch) -> None:
        is_result = touch.is_write and touch.element == element
        if is_result and not with_lines:
            tracer.take()
            tracer.keep(sys._getframe(2))
        if is_result if not with_lines else len(tracer.moments) < MOST_KERNEL_LINES:
            touches.setdefault(len(tracer.moments) - 1, []).append((loops.operands[touch.operand].id, touch))

    try:
        if with_lines:
            tracer.start()
        loops.run(range(element, element + 1), watch)
    finally:
        tracer.stop()
    return tracer.moments, touches


def deciding_moment(moments: Sequence[Moment], result: Any, key: Any = None) -> int:
    """The line that gave a call's result, or its entry `key`, the value that it kept. At the latest, the `return`."""
    value = result if key is None else result[key]
    wanted = [value, *value] if isinstance(value, tuple) and key is not None else [value]
    own = [(at, moment.scopes[0].variables) for at, moment in enumerate(moments) if len(moment.scopes) == 1]

    def holds(variables: dict[str, Any], name: str, value: Any) -> bool:
        with suppress(KeyError, IndexError, TypeError, ValueError):
            held = variables[name] if key is None else variables[name][key]
            return type(held) is type(value) and bool(held == value)
        return False

    if not own:
        return len(moments) - 1
    given = own[0][1].keys() | {"return"}
    for each in wanted:
        for name in (name for name in own[-1][1] if name not in given and holds(own[-1][1], name, each)):
            return max(at for at, variables in own if not holds(variables, name, each))
    return own[-1][0]

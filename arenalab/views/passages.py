"""What lies within steps, as the data that web/inside.js goes through."""

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from arenalab.analysis.explain.element import OneElement
from arenalab.analysis.explain.inside import Inside, Passage, deciding_moment
from arenalab.analysis.explain.replay import given_functions
from arenalab.analysis.explain.terms import Element
from arenalab.common.errors import UsageError
from arenalab.graph.model import Kind
from arenalab.kernels.textbook.grid import Grid
from arenalab.kernels.textbook.loops import TEXTBOOK_FILES
from arenalab.trace.events import LifeChosen, Phase, Placed
from arenalab.trace.frames import is_chapter
from arenalab.trace.lines import Moment, Scope
from arenalab.trace.marks import line_of, parsed
from arenalab.trace.trace import Trace
from arenalab.views.listings import Listings
from arenalab.views.previews import Plane
from arenalab.views.variables import Shapes, text_of

WITHHELD = "…"
LINES_IN_A_PAGE = 4_000  # of the chapters, and as many of the kernels. All of a user's own are there
PLANNING = (Phase.COUNTING, Phase.SHARING, Phase.LIFETIMES, Phase.PLACING)  # which never look at a value


class Book:
    """Passages, with one table of the variables that they mention. `reveals` says whose values may be shown."""

    def __init__(self, trace: Trace, reveals: Callable[[Passage], bool] = lambda passage: True) -> None:
        self.trace, self.reveals = trace, reveals
        self.numbers = {id: number for number, id in enumerate(trace.labels)}
        self.listings = Listings()
        self.variables: list[tuple[str, str, Any]] = []
        self.passages: list[dict[str, Any]] = []
        self._deciders = set(map(line_of, given_functions(trace.settings).values()))

    def data(self) -> dict[str, Any]:
        return {"sources": self.listings.shown, "variables": self.variables, "passages": self.passages}

    def add(self, passage: Passage, with_lines: bool = True) -> None:
        step, shapes = passage.steps[0], Shapes(self.trace, passage, self.numbers)
        is_open, seen = self.reveals(passage), dict[tuple[str, int], int]()
        sees_no_values = self.trace.steps[step].phase in PLANNING or getattr(passage.call, "line", 0) in self._deciders

        def variable(name: str, value: Any, is_shown: bool) -> int:
            if (key := (name, id(value) * is_shown)) not in seen:  # the passage keeps every value alive
                text = text_of(value, self.trace.labels, is_open) if is_shown else WITHHELD
                seen[key] = len(self.variables)
                self.variables.append(
                    (name, text, shapes.of(name, value) if is_shown and not passage.element else None)
                )
            return seen[key]

        def scope(each: Scope) -> list[Any]:
            file = each.line.file
            is_shown, indices = is_open or sees_no_values or is_chapter(file), _loop_variables(file)
            numbers = [variable(name, value, is_shown or name in indices) for name, value in shown(each).items()]
            return [*self.listings.place(each.line), each.function, numbers]

        def moment(number: int, each: Moment) -> dict[str, Any]:
            touches = [
                [self.numbers[id], touch.element, touch.is_write] for id, touch in passage.touches.get(number, ())
            ]
            return {"scopes": list(map(scope, each.scopes)), "note": each.note, "touches": touches}

        self.passages.append(
            {
                "steps": (step, passage.steps[-1]),
                "starts": {
                    number: start for number in passage.steps if (start := start_of(self.trace, passage, number))
                },
                "moments": [moment(*each) for each in enumerate(passage.moments)],
                "storedAt": passage.stored_at,
                "isWhole": with_lines,
                "buffers": shapes.buffers,
                "element": passage.element and self._element(passage.element, is_open),
            }
        )

    def _element(self, one: OneElement, is_open: bool) -> dict[str, Any]:
        """Each operand that is computed, and the output, as a map with the elements that this one involves."""
        involved: dict[Any, list[Element]] = {}
        for element in (element for term in one.terms for element in term if not element.tensor.is_constant):
            involved.setdefault(element.tensor, []).append(element)
        maps = [self._map(one, elements, is_open) for elements in involved.values()]
        return {
            "index": one.result.flat,
            "shape": one.op.output.shape,
            "maps": [*maps, self._map(one, [one.result], is_open)],
            "sentence": one.explanation.sentence(is_open),
            "html": one.explanation._repr_html_() if is_open else "",
        }

    def _map(self, one: OneElement, elements: list[Element], is_open: bool) -> dict[str, Any]:
        tensor = elements[0].tensor
        plane, is_in_arena = Plane(tensor.shape), one.state.tensors[tensor.id].kind is Kind.ARENA
        return {
            "tensor": self.numbers[tensor.id],
            "offset": one.state.offset(tensor.id) if is_in_arena else None,
            "itemBytes": tensor.dtype.itemsize,
            "rows": plane.rows,
            "columns": plane.columns,
            "channels": plane.channels,
            "cells": list(dict.fromkeys(plane.cell(element.at) for element in elements)),
            "runs": _runs(element.flat for element in elements if not element.is_padding),
            "heat": plane.heat(tensor.array, elements[0].at) if is_open else None,
        }


def shown(scope: Scope) -> dict[str, Any]:
    """A textbook kernel's operands are drawn as maps instead, and its tables are left out."""
    if scope.line.file not in TEXTBOOK_FILES:
        return scope.variables
    plumbing = ("window", "w_scales", "powers", "_")
    return {name: v for name, v in scope.variables.items() if not isinstance(v, Grid) and name not in plumbing}


def start_of(trace: Trace, passage: Passage, step: int) -> int:
    """Where to step in. Of a call that explains many steps, the later ones open at the line that decided them."""
    event, call = trace.steps[step].event, passage.call
    if step == passage.steps[0] or not (call and isinstance(call.result, dict)):
        return (len(passage.moments) - 1) * bool(call and call.has_failed)
    if isinstance(event, Placed):
        key = list(call.result)[min(step - passage.steps[0] - 1, len(call.result) - 1)]
    else:
        key = event.tensor.index if isinstance(event, LifeChosen) else None
    is_known = key in call.result and len(passage.steps) * len(passage.moments) < 10**5  # or it would take seconds
    return deciding_moment(passage.moments, call.result, key) if is_known else 0


def whole_book(trace: Trace, reveals: Callable[[Passage], bool], opened: Passage | None) -> dict[str, Any]:
    """For a page, which cannot ask Python: users' lines, the first of arenalab's, and each kernel's first element."""
    inside, book, room, number = Inside(trace), Book(trace, reveals), LINES_IN_A_PAGE, 0
    inside.work_out(0, LINES_IN_A_PAGE)
    if opened:
        book.add(opened, with_lines=len(opened.moments) > 1)
    while number < len(trace):
        passage = inside.users_lines(number)
        if not passage and room > 0 and inside.has_elements(number):
            with suppress(UsageError):  # it reads a tensor that nothing wrote, or whose values were not kept
                passage = inside.element(number, 0, with_lines=True)
                room -= len(passage.moments) + 100
        if passage := passage or inside.known_lines(number):
            book.add(passage)
        number = passage.steps.stop if passage else number + 1
    book.passages.sort(key=lambda each: each["steps"][0])
    return book.data()


@cache
def _loop_variables(file: str) -> set[str]:
    """In the textbook they are all indices, which tell nothing of the weights."""
    loops = [node for node in ast.walk(parsed(file)) if isinstance(node, ast.For)] if file in TEXTBOOK_FILES else []
    return {name.id for loop in loops for name in ast.walk(loop.target) if isinstance(name, ast.Name)}


def _runs(indices: Iterable[int]) -> list[list[int]]:
    """As (start, end), with neighbours joined."""
    runs: list[list[int]] = []
    for index in sorted(set(indices)):
        if runs and runs[-1][1] == index:
            runs[-1][1] += 1
        else:
            runs.append([index, index + 1])
    return runs

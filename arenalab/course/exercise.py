"""An exercise: a judge, some hints and an answer."""

import ast
import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from arenalab.common.errors import ArenalabError
from arenalab.course.feedback import Feedback, Help, malformed, wrong
from arenalab.course.guard import Guarded, Mishap
from arenalab.graph.lookup import find_tensor

# What a solution may use that its notebook has not imported.
IMPORTS = {
    "Counter": "collections",
    "combinations": "itertools",
    "inf": "math",
    "prod": "math",
    "Random": "random",
    "NEVER": "arenalab.packing.problem",
}
# A right answer to these need not return what the solution does.
MANY_ANSWERS = {"turn", "better_planner", "partitioner", "back_to_back", "operators", "safe_rule"}


class Text(str):
    """Shown as it reads, without quotes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(repr=False)
class Exercise:
    """The answer is a function, which the judge gets guarded, or a plain value."""

    name: str
    judge: Callable[[Any], Feedback]
    answer: Any
    hints: tuple[str, ...]
    form: str = ""  # what a learner is told to do when their answer cannot even be tried
    hints_given: int = field(default=0, init=False)
    status: str = field(default="", init=False)  # the last verdict's, or "borrowed"

    def __repr__(self) -> str:
        return f"<Exercise {self.name!r}: check(yours), hint(), solution(), borrow()>"

    def check(self, attempt: Any) -> Feedback:
        """Try it in the real engine. The verdict is true if it is right, and in a notebook it draws the run."""
        try:
            verdict = self._judged(attempt)
        except Mishap as mishap:
            verdict = mishap.verdict
        except ArenalabError as error:
            verdict = malformed(str(error))
        except Exception as error:  # an answer of a form that no judge foresaw
            verdict = malformed(f"Your answer could not be used ({type(error).__name__}: {error}).")
        self.status = "borrowed" if callable(attempt) and attempt is self.answer else verdict.status
        text = f"{verdict.text} {self.form}".rstrip() if verdict.is_malformed else verdict.text
        help = None if verdict else Help(self.hints, self.solution())
        solution = self.answer if callable(self.answer) and self.name not in MANY_ANSWERS else None
        return replace(verdict, text=text, help=help, exercise=self.name, solution=solution)

    def hint(self) -> Text:
        """One more hint on each call."""
        self.hints_given = min(self.hints_given + 1, len(self.hints))
        given = enumerate(self.hints[: self.hints_given], 1)
        return Text("\n".join(f"Hint {number} of {len(self.hints)}: {hint}" for number, hint in given))

    def solution(self) -> Text:
        """Source to paste into the notebook."""
        return Text(_source(self.answer) if callable(self.answer) else f"{self.name} = {self.answer!r}")

    def borrow(self) -> Any:
        """The solution itself, unread, for going on without solving this one."""
        return self.answer

    def _judged(self, attempt: Any) -> Feedback:
        if not callable(self.answer):
            if attempt is None or attempt is Ellipsis:
                return Feedback("unsolved", f"Give `{self.name}` a value, and run this cell again.")
            return self.judge(attempt)
        if not callable(attempt):
            return wrong(f"Give the function itself, without calling it: `check({self.name})`.")
        return self.judge(Guarded(attempt))


class Puzzle(Exercise):
    """Solved by dragging. The judge gets the stepper's trace, and the answer is an offset for each tensor to move."""

    def solution(self) -> Text:
        return Text("\n".join(f'{self.name}.move("{tensor}", {offset})' for tensor, offset in self.answer.items()))

    def _judged(self, attempt: Any) -> Feedback:
        if not hasattr(attempt, "trace"):
            return wrong(f"Give the stepper in which you dragged the tensors: `check({self.name})`.")
        verdict = self.judge(trace := attempt.trace)
        if hasattr(attempt, "history"):  # an editor, which saves its own moves
            return verdict
        moved = {find_tensor(trace.model, tensor): offset for tensor, offset in trace.settings.offsets.items()}
        return replace(verdict, moves=tuple((trace.labels[id], offset) for id, offset in moved.items()))


class GraphPuzzle(Puzzle):
    """Solved in an editor. The judge gets the edited model, and the answer is the arguments of each `apply`."""

    def solution(self) -> Text:
        return Text("\n".join(f"{self.name}.apply({edit})" for edit in self.answer))

    def _judged(self, attempt: Any) -> Feedback:
        if not hasattr(attempt, "history"):
            return wrong(f"Give the editor in which you changed the graph: `check({self.name})`.")
        if not json.loads(attempt.history)["entries"]:
            return Feedback("unsolved", "Change the graph in the editor above, and run this cell again.")
        return self.judge(attempt.model)


@dataclass(repr=False)
class Assembly(Exercise):
    """Made of earlier exercises. The answer is their solutions by name, and a piece left as None is borrowed."""

    helpers: tuple[Callable[..., Any], ...] = ()  # what those solutions call

    def solution(self) -> Text:
        pieces = ", ".join(f'"{name}": {name}' for name in self.answer)
        functions = [*self.helpers, *self.answer.values()]
        return Text("\n\n\n".join([*map(_source, functions), f"{self.name} = {{{pieces}}}"]))

    def _judged(self, attempt: Any) -> Feedback:
        if not isinstance(attempt, dict) or attempt.keys() - self.answer.keys():
            return wrong(f"Give a dictionary with the keys {', '.join(self.answer)}.")
        yours = {name: Guarded(piece) for name, piece in attempt.items() if piece is not None}
        if not yours:
            return Feedback("unsolved", "Put at least one function of yours in place of a `None`, and run this again.")
        return self.judge(self.answer | yours)


def _source(function: Callable[..., Any]) -> str:
    """Without its type annotations, whose names a notebook has not imported."""
    text = inspect.getsource(function)
    definition = ast.parse(text).body[0]
    assert isinstance(definition, ast.FunctionDef) and definition.returns
    body = text.splitlines()[definition.returns.end_lineno :]
    body = [re.sub(r" -> None(?=:)|: dict\[int, int\]", "", line) for line in body]
    header = f"def {definition.name}({', '.join(inspect.signature(function).parameters)}):"
    imports = [f"from {home} import {name}" for name, home in IMPORTS.items() if name in function.__code__.co_names]
    return "\n".join([*imports, *(["", ""] if imports else []), header, *body])

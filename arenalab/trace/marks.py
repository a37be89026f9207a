"""Which line of source a step marks: the one that decides, not the one that reports.

A report stands right after the statement that it tells of, or first in the branch that a comparison chose:

    if size <= room < best_gap:      # marked
        self.record(GapTried(...))

    self.last[root] = node           # marked
    self.record(Died(...))
"""

import ast
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from inspect import unwrap
from pathlib import PurePath
from traceback import walk_tb
from types import CodeType, FrameType
from typing import NamedTuple


class Line(NamedTuple):
    file: str
    number: int


Where = FrameType | Line  # a function that is running, or a line of one that is not
_is_users: dict[str, bool] = {}  # by file


def caller() -> FrameType:
    """The function that called the function that calls this."""
    return sys._getframe(2)


def line_of(function: object) -> Line | None:
    """Its `def`, below any decorators."""
    code = getattr(unwrap(function), "__code__", None)  # type: ignore[arg-type]
    return line_of_code(code) if code else None


def line_of_code(code: CodeType) -> Line:
    return _definition(code.co_filename, code.co_firstlineno)


def raising_line(error: BaseException) -> Line:
    """Where a failure began: the user's innermost line, or else the innermost that is not NumPy's or a `require`."""
    frames = list(walk_tb((error.__cause__ or error).__traceback__))
    own = [each for each in frames if each[0].f_code.co_name != "require" and _package_of(each[0]) != "numpy"]
    frame, number = ([each for each in own if is_users(each[0])] or own)[-1]
    return Line(frame.f_code.co_filename, number)


def is_users(frame: FrameType) -> bool:
    """Whether it runs a cell or a script, as against arenalab, an installed library or generated code."""
    file = frame.f_code.co_filename
    if file not in _is_users:
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)
        is_library = _package_of(frame) in {"arenalab", *sys.stdlib_module_names}
        _is_users[file] = not (is_installed or is_library or file.startswith(("<string", "<frozen")))
    return _is_users[file]


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


@cache
def deciding_line(file: str, number: int) -> Line:
    """The line to mark when this one is running."""
    return Line(file, _reports(file).get(number, (number, False))[0])


@cache
def recording_lines(file: str) -> frozenset[int]:
    """Those that only record, which a reader can skip."""
    return frozenset(number for number, (_, is_recording) in _reports(file).items() if is_recording)


@cache
def parsed(file: str) -> ast.Module:
    """Empty for a notebook's cell, which may hold magics and change under the same name."""
    with suppress(SyntaxError):  # the file is being edited
        return ast.parse("".join(linecache.getlines(file)) if file.endswith(".py") else "")
    return ast.parse("")


@cache
def _definition(file: str, first: int) -> Line:
    decorated = (node for node in ast.walk(parsed(file)) if isinstance(node, ast.FunctionDef) and node.decorator_list)
    return Line(file, next((node.lineno for node in decorated if node.decorator_list[0].lineno == first), first))


@cache
def _reports(file: str) -> dict[int, tuple[int, bool]]:
    """For each line of a report: the line that it tells of, and whether it does nothing but record."""
    found: dict[int, tuple[int, bool]] = {}
    for owner, block in _blocks(parsed(file)):
        decided = owner
        for statement in block:
            is_recording = _only_records(statement) or _only_serves_records(statement, block)
            if is_recording or (isinstance(statement, ast.Return) and _calls(statement.value, "refuse")):
                for number in range(statement.lineno, (statement.end_lineno or 0) + 1):
                    found.setdefault(number, (decided, is_recording))
            elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):  # a docstring
                decided = statement.lineno
    return found


def _blocks(tree: ast.AST) -> Iterator[tuple[int, list[ast.stmt]]]:
    """Each list of statements, the outer ones first, with the line that opens it. An `elif` is a choice of its own."""
    for node in ast.walk(tree):
        for name in ("body", "orelse", "finalbody"):
            block = getattr(node, name, None)
            if isinstance(node, ast.stmt) and block and block[0].col_offset > node.col_offset:
                yield node.lineno, block


def _only_records(statement: ast.stmt) -> bool:
    """A call of `record`, or an `if` that holds nothing else."""
    if isinstance(statement, ast.If):
        return not statement.orelse and all(map(_only_records, statement.body))
    return isinstance(statement, ast.Expr) and _calls(statement.value, "record")


def _only_serves_records(statement: ast.stmt, block: list[ast.stmt]) -> bool:
    """An assignment to a name that the rest of its block records, and does nothing else with."""
    if not (isinstance(statement, ast.Assign) and isinstance(name := statement.targets[0], ast.Name)):
        return False
    users = [each for each in block if any(getattr(node, "id", "") == name.id for node in ast.walk(each))]
    return len(users) > 2 and all(map(_only_records, users[1:]))


def _calls(value: ast.expr | None, name: str) -> bool:
    return isinstance(value, ast.Call) and name in (getattr(value.func, "attr", ""), getattr(value.func, "id", ""))

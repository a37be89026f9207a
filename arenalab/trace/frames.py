"""What a debugger would show at a step: the call stack, and the values on the marked line."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FrameType

from arenalab.graph.model import TensorId
from arenalab.trace.marks import Line, parsed

CHAPTERS = [Path(__file__).parents[1] / name for name in ("lite", "micro")]
MOST_VALUES = 6

Stack = tuple[str, ...]  # function names, the outermost first
Weighed = tuple[tuple[str, float | str | TensorId], ...]  # expressions as the source has them, with their values


def stack_at(line: Line, frame: FrameType | None) -> Stack:
    """The textbook's own functions, which leaves out the helpers between them, and last the one that holds `line`."""
    names = [function_at(line)]
    while frame:
        if (name := _name_of(frame.f_code)) and name != names[-1]:
            names.append(name)
        frame = frame.f_back
    return _stack(*names)


def weighed_at(line: Line, frame: FrameType) -> Weighed:
    """As they are once the line has run. Nothing is called, and only what reads in a word or two is kept."""
    found, variables = [], frame.f_locals
    for text, code in _operands(line):
        with suppress(Exception):  # such as the right side of an `and` that was never reached
            if (value := _plain(eval(code, frame.f_globals, variables))) is not None:
                found.append((text, value))
    return tuple(found[:MOST_VALUES])


@cache
def is_chapter(file: str) -> bool:
    return Path(file).parent in CHAPTERS


def _plain(value: object) -> float | str | TensorId | None:
    if isinstance(value, Enum):
        return str(value.value)
    if isinstance(value, int | float | str | TensorId):
        return value
    id = getattr(value, "id", None)
    return id if isinstance(id, TensorId) else None


@cache
def _stack(*innermost_first: str) -> Stack:
    return tuple(filter(None, reversed(innermost_first)))


@cache
def _name_of(code: CodeType) -> str:
    return code.co_name if is_chapter(code.co_filename) and not code.co_name.startswith(("_", "<")) else ""


@cache
def function_at(line: Line) -> str:
    """The outermost, so that a kernel goes by its own name and not by that of its `invoke`."""
    for node in ast.walk(parsed(line.file)):
        if isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            if first <= line.number <= (node.end_lineno or 0):
                return node.name
    return ""


@cache
def _operands(line: Line) -> list[tuple[str, CodeType]]:
    """The variables in the statement on that line, without its body."""
    statements = (node for node in ast.walk(parsed(line.file)) if isinstance(node, ast.stmt))
    statement = next((each for each in statements if each.lineno == line.number), ast.Pass())
    is_loop = isinstance(statement, ast.For)  # whose variable has only the last of its values by now
    parts = [] if is_loop else ast.iter_child_nodes(statement)
    texts = [ast.unparse(each) for part in parts if isinstance(part, ast.expr) for each in _variables(part)]
    return [(text.replace("self.", ""), compile(text, line.file, "eval")) for text in dict.fromkeys(texts)]


def _variables(node: ast.AST) -> Iterator[ast.AST]:
    """Names, attributes and items, from left to right. An item's key is a variable too."""
    if isinstance(node, ast.Call):
        inner: list[ast.AST] = [*node.args, *node.keywords]
    elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        is_member = isinstance(node, ast.Attribute) and node.attr.isupper()  # of an enum, which says its own value
        if not is_member and not any(isinstance(part, ast.Call) for part in ast.walk(node)):
            yield node
        inner = [node.slice] if isinstance(node, ast.Subscript) else []
    else:
        inner = list(ast.iter_child_nodes(node))
    for part in inner:
        yield from _variables(part)

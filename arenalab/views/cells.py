"""An edit lives only as long as the kernel. Written into the editor's cell, it is saved with the notebook."""

import ast
import re
from collections.abc import Iterator


def calls_of_edit(cell: str) -> list[ast.Call]:
    try:
        tree = ast.parse(re.sub(r"(?m)^[%!].*", "", cell))  # IPython's own lines are no Python
    except (SyntaxError, ValueError):
        return []
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if getattr(call.func, "attr", getattr(call.func, "id", "")) == "edit"]


def as_argument(history: str) -> str:
    """On one line, or the cell would grow and push the editor away from under the pointer."""
    return "history=r'''{}'''".format(history.replace("'", r"\u0027"))


def with_history(cell: str, made_by: ast.Call, history: str) -> str | None:
    """None unless the cell has just one call, and that is `made_by` but for its history."""
    calls = calls_of_edit(cell)
    if len(calls) != 1 or list(_arguments(calls[0])) != list(_arguments(made_by)):
        return None
    [call], text = calls, cell.encode()
    lines = text.splitlines(keepends=True)

    def start_of(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    if old := next((each for each in call.keywords if each.arg == "history"), None):
        start, end, comma = start_of(old.lineno, old.col_offset), start_of(old.end_lineno, old.end_col_offset), ""
    else:
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        start = end = start_of(call.end_lineno, call.end_col_offset) - 1  # before the bracket
        last = max((start_of(each.end_lineno, each.end_col_offset) for each in given), default=end)
        comma = ", " if given and b"," not in re.sub(rb"#.*", b"", text[last:end]) else ""
    return f"{text[:start].decode()}{comma}{as_argument(history)}{text[end:].decode()}"


def _arguments(call: ast.Call) -> Iterator[str]:
    yield from map(ast.dump, call.args)
    yield from (ast.dump(each) for each in call.keywords if each.arg != "history")

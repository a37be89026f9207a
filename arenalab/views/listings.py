"""The source that the stepper shows: the function around each marked line, as coloured tokens."""

import ast
import linecache
from functools import lru_cache
from inspect import getdoc
from pathlib import Path
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from arenalab.common.wording import printable
from arenalab.runtime.registry import find_kernel
from arenalab.trace.marks import Line, parsed, recording_lines
from arenalab.trace.trace import Trace

PACKAGE = Path(__file__).parents[1]
LOOKS = [  # the first that a token is a kind of
    (Token.Comment, "comment"),
    (Token.String.Doc, "comment"),
    (Token.String, "string"),
    (Token.Number, "number"),
    (Token.Keyword, "keyword"),
    (Token.Operator.Word, "keyword"),
    (Token.Name.Function, "function"),
]


class Listings:
    def __init__(self) -> None:
        self.shown: list[dict[str, Any]] = []
        self._numbers: dict[tuple[str, range], int] = {}
        self._places: dict[Line, tuple[int, int]] = {}

    def place(self, line: Line) -> tuple[int, int]:
        """The number of the listing that holds this line, and the line's own."""
        if line not in self._places:
            function = line.file, _function_around(line)
            if function not in self._numbers:
                self._numbers[function] = len(self.shown)
                self.shown.append(_listing(*function))
            self._places[line] = self._numbers[function], line.number
        return self._places[line]


def formulas(trace: Trace) -> dict[str, str]:
    """For each of the model's operators, the first line of its kernel's docstring, which says what it computes."""
    operators = dict.fromkeys(node.op for graph in trace.model.subgraphs for node in graph.nodes)
    kernels = {op: find_kernel(op, trace.settings.runtime) for op in operators}
    return {printable(op): (getdoc(each.prepare) or "").partition("\n")[0] for op, each in kernels.items() if each}


@lru_cache(4096)
def _function_around(line: Line) -> range:
    """The lines of the outermost one, or all those of a notebook's cell."""
    top = parsed(line.file).body
    for statement in (inner for each in top for inner in (each.body if isinstance(each, ast.ClassDef) else [each])):
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
        if line.number in (lines := range(first, (statement.end_lineno or first) + 1)):
            return lines
    return range(1, len(linecache.getlines(line.file)) + 1)


@lru_cache(256)
def _listing(file: str, numbers: range) -> dict[str, Any]:
    """The name says nothing of where the file is installed, since an exported page travels."""
    path, recording = Path(file), recording_lines(file)
    texts = [linecache.getline(file, number).expandtabs(4) for number in numbers]
    indents = [len(text) - len(text.lstrip(" ")) for text in texts]
    lines = [
        {"number": number, "indent": max(indent - indents[0], 0), "tokens": tokens, "records": number in recording}
        for number, indent, tokens in zip(numbers, indents, _tokens(texts), strict=False)
    ]
    name = path.relative_to(PACKAGE).as_posix() if path.is_relative_to(PACKAGE) else "your code"
    return {"name": name, "lines": lines}


def _tokens(texts: list[str]) -> list[list[tuple[str, str]]]:
    """For each line, without its indent: pieces of text, each with its look."""
    lines: list[list[tuple[str, str]]] = [[]]
    for _, kind, text in PythonLexer().get_tokens_unprocessed("".join(text.lstrip(" ") for text in texts)):
        look = next((look for general, look in LOOKS if kind in general), "")
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == look:
                piece = lines[-1].pop()[1] + piece
            lines[-1].append((look, piece))
    return lines

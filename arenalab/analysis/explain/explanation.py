"""How one value came about, as data, as text and as HTML."""

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np

from arenalab.analysis.explain.working import Calculation, figure
from arenalab.analysis.plans.card import NO_TEX
from arenalab.common.wording import capitalized, count, listing
from arenalab.graph.elements import Shape

MOST_ROWS = 27  # that are shown: a 3×3 window over a colour image


class Located(NamedTuple):
    tensor: str
    element: Shape
    value: float  # as stored
    place: str  # "at 1,024" in the arena, "in the file" or "padding"
    is_weight: bool

    @property
    def name(self) -> str:
        return f"{self.tensor}[{', '.join(map(figure, self.element))}]"


class TermRow(NamedTuple):
    operands: tuple[Located, ...]
    product: float | None  # of the two, each less its zero point, where the node adds up products


@dataclass(frozen=True, repr=False)
class Explanation:
    result: Located
    shape: Shape
    node: str
    rows: tuple[TermRow, ...]  # what went in
    lines: tuple[Calculation, ...]  # the arithmetic
    stored_bytes: bytes
    real: float | None  # what a quantized result stands for
    warning: str = ""

    @property
    def index(self) -> int:
        """Counted through the whole tensor."""
        return int(np.ravel_multi_index(self.result.element, self.shape)) if self.shape else 0

    @property
    def title(self) -> str:
        return f"{self.result.name} = {figure(self.result.value)}, from {self.node}"

    def sentence(self, with_value: bool) -> str:
        read = [x for row in self.rows for x in row.operands if not x.is_weight and x.place != "padding"]
        sources = (
            f"{count(len(read), 'value')} of {listing(dict.fromkeys(x.tensor for x in read))}" if read else "nothing"
        )
        value = f"{figure(self.result.value)} to " if with_value else ""
        return f"{capitalized(self.node)} reads {sources}, and writes {value}{self.result.name} {self.result.place}."

    @property
    def ending(self) -> str:
        bytes = " ".join(f"0x{byte:02X}" for byte in self.stored_bytes)
        meaning = "" if self.real is None else f" It stands for {figure(self.real)}."
        return f"{self.warning} It is stored as {bytes} {self.result.place}.{meaning}".strip()

    @property
    def left_out(self) -> str:
        rest = self.rows[MOST_ROWS:]
        if rest and rest[0].product is not None:
            return f"{count(len(rest), 'more product')}, which add up to {figure(sum(r.product or 0 for r in rest))}"
        return f"{len(rest):,} more" if rest else ""

    def __repr__(self) -> str:
        lines = [f"  {line.action}: {line.formula} → {figure(line.result)}" for line in self.lines]
        rows = [
            "  "
            + ", ".join(f"{x.name} = {figure(x.value)} ({x.place})" for x in row.operands)
            + ("" if row.product is None else f" → {figure(row.product)}")
            for row in self.rows[:MOST_ROWS]
        ]
        return "\n".join([self.title, *lines, self.ending, "What went in:", *rows, f"  {self.left_out}"]).rstrip()

    def _repr_html_(self) -> str:
        lines = "".join(
            f"<tr><td>{escape(action)}</td><td><code>{escape(formula)}</code></td><td><b>{figure(result)}</b></td></tr>"
            for action, formula, result in self.lines
        )
        return (
            f'<div class="{NO_TEX}"><h4>{escape(self.title)}</h4><table>{lines}</table>'
            f'<p class="al-result">{escape(self.ending)}</p>'
            f"<table>{self._heading()}{''.join(map(_row, self.rows[:MOST_ROWS]))}</table>"
            + (f"<p>And {self.left_out}.</p>" if self.left_out else "")
            + "</div>"
        )

    def _heading(self) -> str:
        first = self.rows[0] if self.rows else TermRow((), None)
        names = [word for role in ("input", "weight")[: len(first.operands)] for word in (role, "where", "value")]
        names += [] if first.product is None else ["product"]
        return f"<tr>{''.join(f'<th>{name}</th>' for name in names)}</tr>"


def _row(row: TermRow) -> str:
    cells = []
    for x in row.operands:
        kind = "padding" if x.place == "padding" else "weight" if x.is_weight else "input"
        cells += [f'<td class="al-{kind}">{escape(text)}</td>' for text in (x.name, x.place, figure(x.value))]
    cells += [] if row.product is None else [f"<td>{figure(row.product)}</td>"]
    return f"<tr>{''.join(cells)}</tr>"

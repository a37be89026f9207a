"""A picture of the funnel cut into strips, for the lesson on them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from IPython.display import SVG

from arenalab.common.arguments import Positive, checked
from arenalab.common.errors import UsageError
from arenalab.course.digits.images import digit
from arenalab.optimizer.strips.reach import Reach

ROWS = {"x": 35, "wide": 33, "narrow": 16}
LAYERS = (Reach(35, 3, 1), Reach(33, 3, 2))
PIXEL, COLUMN, GAP, TOP = 4, 215, 12, 28
INK, STRIP, HALO = "#7a7f87", "#4c8fd6", "#e8862d"  # each shows on a light and on a dark page
PAGE = """<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" fill="{ink}" \
font-family="sans-serif" font-size="12"><title>An image cut into strips of rows, which share a halo</title>
<pattern id="halo" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
<rect width="2" height="5" fill="{halo}"/></pattern>{body}</svg>"""


@checked
def strip_picture(cuts: Sequence[Positive]) -> SVG:
    """A line for each strip, with the rows that it needs of each tensor. `cuts` are rows of the output."""
    if list(cuts) != sorted(set(cuts)) or max(cuts, default=0) >= ROWS["narrow"]:
        raise UsageError(f"Give a rising list of rows between 1 and {ROWS['narrow'] - 1}, such as [5, 10].")
    strips = [_rows_needed(range(*ends)) for ends in pairwise([0, *cuts, ROWS["narrow"]])]
    parts = [_text(0, 16, "the whole image"), *_pixels(0, TOP, range(ROWS["x"]))]
    parts += [_text(COLUMN * column, 16, f"strips of {name}") for column, name in enumerate(ROWS, 1)]
    top = TOP
    for strip in strips:
        for column, (name, rows) in enumerate(zip(ROWS, strip, strict=True)):
            shared = [row for row in rows if any(row in other[column] for other in strips if other is not strip)]
            parts += _strip(COLUMN * (column + 1), top, name, rows, shared)
        top += len(strip[0]) * PIXEL + GAP
    height = max(top, TOP + ROWS["x"] * PIXEL)
    return SVG(PAGE.format(width=4 * COLUMN, height=height, ink=INK, halo=HALO, body="".join(parts)))


def _rows_needed(output: range) -> tuple[range, range, range]:
    wide = LAYERS[1].needs(output)
    return LAYERS[0].needs(wide), wide, output


def _strip(left: int, top: int, name: str, rows: range, shared: list[int]) -> Iterator[str]:
    width = ROWS[name]
    yield from _pixels(left, top, rows) if name == "x" else [_box(left, top, width, len(rows), STRIP, 0.35)]
    yield from (_box(left, top + (row - rows.start) * PIXEL, width, 1, "url(#halo)") for row in shared)
    yield _text(left + width * PIXEL + 6, top + 10, f"({rows.start}, {rows.stop})")
    yield _text(left - 16, top + len(rows) * PIXEL // 2 + 4, "→")


def _pixels(left: int, top: int, rows: range) -> Iterator[str]:
    """Those rows of a handwritten 7, enlarged to fill the image."""
    image = np.pad(digit(7)[0, ..., 0].repeat(4, axis=0).repeat(4, axis=1), (1, 2))[rows]
    yield _box(left, top, ROWS["x"], len(rows), STRIP, 0.15)
    for row, column in np.argwhere(image > 0.1):
        yield _box(left + column * PIXEL, top + row * PIXEL, 1, 1, STRIP, image[row, column])


def _box(left: int, top: int, columns: int, rows: int, fill: str, opacity: float = 1) -> str:
    place = f'x="{left}" y="{top}" width="{columns * PIXEL}" height="{rows * PIXEL}"'
    return f'<rect {place} fill="{fill}" opacity="{opacity:.2f}"/>'


def _text(left: int, top: int, text: str) -> str:
    return f'<text x="{left}" y="{top}">{text}</text>'

"""A layout as a still picture, for viewers that run no scripts. Its ink is that of the page around it."""

from collections.abc import Collection
from html import escape
from typing import Any

from arenalab.analysis.plans.layout import Block, Layout
from arenalab.common.wording import size
from arenalab.graph.model import TensorId
from arenalab.trace.trace import Trace

MOST_BLOCKS = 2_000  # in a notebook, where a picture of more would only swell the file
LEFT, RIGHT, TOP, BOTTOM = 4, 150, 40, 22
INK, RED = "#22262b", "#e0353d"  # on the boxes, which are pale in any theme
CHARACTER = 6.4  # a generous width at this font size
COLOURS = {"tensor": ("#cfe1f7", "#2166ac"), "shared": ("#e1d5f2", "#6b3fa0"), "temporary": ("#fbe3b8", "#9a5b00")}
HATCH = (
    '<pattern id="hatch" width="7" height="7" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    '<rect width="7" height="7" fill="#fff4e0"/><rect width="3" height="7" fill="#fbd79b"/></pattern>'
)


def category(block: Block) -> str:
    return "temporary" if block.is_temporary else "shared" if block.aliases else "tensor"


def thumbnail(trace: Trace, layout: Layout, title: str = "Offsets over nodes", **look: Any) -> str:
    """For a report in a notebook, or nothing."""
    is_drawn = 0 < len(layout.blocks) <= MOST_BLOCKS
    return picture(layout, title, trace.settings.platform.words.level, **look) if is_drawn else ""


def picture(
    layout: Layout,
    title: str,
    level: str = "high water",
    *,
    width: int = 720,
    height: int = 240,
    top: int = 0,
    marked: Collection[TensorId] = (),
    paper: str = "none",
) -> str:
    """Offsets over nodes. Pictures with the same `top`, in bytes, are on one scale. `marked` tensors are outlined."""
    column, base = (width - LEFT - RIGHT) / len(layout.columns), height - BOTTOM
    byte = (base - TOP) / max(layout.high_water, layout.floor, top, 1)
    parts = [_tag("title", escape(title)), HATCH, _tag("rect", width=width, height=height, fill=paper)]
    parts.append(_tag("text", escape(title), x=LEFT, y=18, font_size=13, font_weight="bold"))
    shown = {block: not {block.tensor, *block.aliases}.isdisjoint(marked) for block in layout.blocks}
    for block in sorted((block for block in shown if block.first >= 0), key=shown.__getitem__):
        box = (block.last - block.first + 1) * column, block.bytes * byte
        parts += _block(block, shown[block], LEFT + block.first * column, base - block.offset * byte - box[1], *box)
    levels = [(level, layout.high_water, "none"), ("floor", layout.floor, "6 4")]
    for (name, bytes, dash), shift in zip(sorted(levels, key=lambda each: -each[1]), (-4, 12), strict=True):
        y = base - bytes * byte
        parts.append(_tag("path", d=f"M{LEFT} {y:.1f}H{width - 8}", stroke="currentColor", stroke_dasharray=dash))
        parts.append(_tag("text", f"{name} {size(bytes)}", x=width - 8, y=y + shift, text_anchor="end"))
    for position in range(0, len(layout.columns), int(24 // column) + 1):
        node = layout.columns[position][1]
        label = "in" if node is None else str(node)
        parts.append(_tag("text", label, x=LEFT + (position + 0.5) * column, y=base + 15, text_anchor="middle"))
    return _tag(
        "svg",
        "\n".join(parts),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        role="img",
        fill="currentColor",
        font_family="sans-serif",
        font_size=11,
        style="max-width: 100%; height: auto" + ("" if paper == "none" else f"; color: {INK}"),
    )


def _block(block: Block, is_marked: bool, x: float, y: float, width: float, height: float) -> list[str]:
    fill, stroke = COLOURS[category(block)]
    hover = _tag("title", escape(f"{block.label}: {size(block.bytes)} at {block.offset:,}"))
    style = {"fill": "url(#hatch)" if block.is_temporary else fill, "stroke": RED if is_marked else stroke}
    edge = 3 if block.aliases or is_marked else 1
    parts = [_tag("rect", hover, x=x, y=y, width=width, height=height, stroke_width=edge, **style)]
    for along, across, angle in ((width, height, 0), (height, width, -90)):
        if across >= 13 and along >= CHARACTER * len(block.label):
            place = f"translate({x + width / 2:.1f} {y + height / 2:.1f}) rotate({angle})"
            return [*parts, _tag("text", escape(block.label), y=4, transform=place, text_anchor="middle", fill=INK)]
    return parts


def _tag(name: str, content: str = "", **attributes: Any) -> str:
    pairs = (
        f' {key.replace("_", "-")}="{round(value, 1) if isinstance(value, float) else value}"'
        for key, value in attributes.items()
    )
    return f"<{name}{''.join(pairs)}>{content}</{name}>"

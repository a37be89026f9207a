"""Plotly figures that move, for slides."""

from dataclasses import replace
from textwrap import wrap
from typing import Any

import plotly.graph_objects as go
from typing_extensions import Unpack

from arenalab.analysis.compare.comparison import compare
from arenalab.analysis.explain.sentences import narrate
from arenalab.analysis.plans.layout import Layout, layout
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import Planned, as_plan
from arenalab.common.wording import size
from arenalab.options import Options
from arenalab.trace.events import Placed
from arenalab.trace.trace import Trace
from arenalab.views.figures import as_text, bars, extent, levels, name_of, styled, total

MOST_FRAMES = 80  # each holds a whole layout, so a larger graph places several tensors a frame
TWEENS = 16


def animation(planned: Planned, **options: Unpack[Options]) -> go.Figure:
    """The plan being made, a placement to a frame, each under its sentence."""
    found = as_plan(planned, options)
    trace, final = found.trace, found.layout
    placements = [number for number, _ in trace.events(Placed) if number <= trace.allocated]
    shown = set(placements[:: -(len(placements) // MOST_FRAMES + 1)])
    frames = [(f"{name_of(found)}: nothing is placed yet.", replace(final, blocks=(), high_water=0))]
    for number, (_, state, sentence) in enumerate(narrate(trace)):
        if number in shown:
            frames.append(("<br>".join(map(as_text, wrap(sentence, 110))), layout(trace, state)))
    frames.append((f"{name_of(found)}: the finished plan takes {extent(found)}.", final))
    return _animated(frames, found, milliseconds=1200)


def before_and_after(a: Plan | Trace, b: Plan | Trace) -> go.Figure:
    """Each tensor slides from its place in one plan to its place in the other."""
    change = compare(a, b)
    before, after = change.before.layout, change.after.layout
    starts = {change.before.trace.labels[id]: block for block in before.blocks for id in (block.tensor, *block.aliases)}
    frames = [(f"Before: {total(change.before)}", before)]
    for tween in range(1, TWEENS):

        def between(start: int, end: int, share: float = tween / TWEENS) -> int:
            return round(start + (end - start) * share)

        blocks = tuple(b._replace(offset=between(starts.get(b.label, b).offset, b.offset)) for b in after.blocks)
        moving = replace(after, blocks=blocks, high_water=between(before.high_water, after.high_water))
        frames.append((f"From {size(change.before.needed_bytes)} to {size(change.after.needed_bytes)}", moving))
    frames.append((f"After: {total(change.after)}", after))
    return _animated(frames, change.after, milliseconds=90)


def _animated(scenes: list[tuple[str, Layout]], found: Plan, milliseconds: int) -> go.Figure:
    final = found.layout
    frames = [
        go.Frame(
            name=str(n),
            data=[*bars(arena.blocks), levels(arena, found)[0], levels(final, found)[1]],
            layout={"title": {"text": title}},
        )
        for n, (title, arena) in enumerate(scenes)
    ]
    figure = styled(go.Figure(frames[0].data, frames=frames), scenes[0][0], final, "offset (bytes)")
    top = max(final.floor, *(arena.high_water for _, arena in scenes), 1)

    def control(label: str, names: list[str | None] | None, duration: int) -> dict[str, Any]:
        timing = {"frame": {"duration": duration, "redraw": True}, "transition": {"duration": 0}, "mode": "immediate"}
        return {"label": label, "method": "animate", "args": [names, timing]}

    buttons = [control("Play", None, milliseconds), control("Pause", [None], 0)]
    slider = {"steps": [control("", [frame.name], 0) for frame in frames], "currentvalue": {"visible": False}}
    return figure.update_layout(
        height=500,
        title_font_size=14,
        yaxis_range=[0, 1.04 * top],
        updatemenus=[
            {"type": "buttons", "buttons": buttons, "direction": "left", "x": 0, "xanchor": "left", "y": -0.16}
        ],
        sliders=[slider | {"x": 0.2, "len": 0.8, "y": -0.14}],
    )

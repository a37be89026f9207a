"""Plotly figures of plans. Rectangles are bars, which Plotly draws far faster than shapes."""

from collections.abc import Sequence
from typing import Annotated, Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots
from typing_extensions import Unpack

from arenalab.analysis.compare.comparison import compare
from arenalab.analysis.gallery import rank_planners
from arenalab.analysis.plans.layout import Block, Layout
from arenalab.analysis.plans.picture import COLOURS, INK, RED, category
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import Planned, as_plan
from arenalab.common.arguments import Rule, checked, list_of
from arenalab.common.wording import count, printable, size
from arenalab.graph.loading import ModelLike
from arenalab.options import Options
from arenalab.platforms import Words
from arenalab.trace.trace import Trace
from arenalab.views.theme import GREY, TEMPLATE

SHORT_LABEL = 6  # letters; such labels are never turned to fit
PATTERNS = {"tensor": "", "shared": ".", "temporary": "/"}
TwoNames = Annotated[Sequence[str], list_of(Rule("a name", str), length=2)]


def layout(planned: Planned, **options: Unpack[Options]) -> go.Figure:
    """The finished plan: offsets over nodes."""
    found = as_plan(planned, options)
    figure = go.Figure([*bars(found.layout.blocks), *levels(found.layout, found)])
    return styled(figure, f"{name_of(found)}: {extent(found)}", found.layout, "offset (bytes)")


def live_bytes(planned: Planned, **options: Unpack[Options]) -> go.Figure:
    """The bytes alive at each node, against the arena's size. What lies between the two is idle."""
    found = as_plan(planned, options)
    columns = found.layout.columns
    hover = [as_text("the start" if node is None else found.trace.node_label(graph, node)) for graph, node in columns]
    temporaries = Layout(columns, tuple(b for b in found.layout.blocks if b.is_temporary), 0).live_bytes
    tensors = [live - temporary for live, temporary in zip(found.layout.live_bytes, temporaries, strict=True)]
    stacks = [
        go.Bar(y=heights, name=kind, marker=_marker(kind), hovertext=hover, hovertemplate="%{hovertext}: %{y:,} B")
        for kind, heights in (("tensor", tensors), ("temporary", temporaries))
        if any(heights)
    ]
    title = f"{name_of(found)}: at most {size(found.floor_bytes)} alive, in {extent(found)}"
    figure = styled(go.Figure([*stacks, *levels(found.layout, found)]), title, found.layout, "live bytes")
    return figure.update_layout(barmode="stack", bargap=0.1 if len(columns) < 200 else 0)


def planners(model: ModelLike, **options: Unpack[Options]) -> go.Figure:
    """Every planner in the gallery on one model, ranked against the floor."""
    plans = sorted(rank_planners(model, **options).items(), key=lambda item: -item[1].arena_bytes)
    floor = plans[0][1].floor_bytes
    sizes = [found.arena_bytes for _, found in plans]
    ranking = go.Bar(
        x=sizes,
        y=[name.replace("_", " ") for name, _ in plans],
        orientation="h",
        marker=_marker("tensor"),
        text=[f"{size(bytes)} ({f'+{bytes / floor - 1:.1%}' if bytes > floor else 'the floor'})" for bytes in sizes],
        insidetextanchor="start",
        insidetextfont={"color": INK},
        hoverinfo="skip",
    )
    figure = go.Figure(ranking).add_vline(floor, line={"dash": "dash", "color": GREY})
    figure.add_annotation(x=floor, y=1, yref="paper", yanchor="bottom", text=f"floor {size(floor)}", showarrow=False)
    figure.update_xaxes(title=f"{words(plans[0][1]).arena} (bytes)", tickformat=",d")
    return figure.update_layout(title=f"{name_of(plans[0][1])}: the planners", template=TEMPLATE, height=360)


@checked
def comparison(a: Plan | Trace, b: Plan | Trace, names: TwoNames = ("before", "after")) -> go.Figure:
    """Two plans side by side on one scale, with what moved or changed size outlined."""
    change = compare(a, b)
    plans = (change.before, change.after)
    moved = ({move.tensor_before for move in change.moves}, {move.tensor_after for move in change.moves})
    titles = [f"{as_text(name)}: {total(found)}" for name, found in zip(names, plans, strict=True)]
    figure = make_subplots(cols=2, shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.04)
    for side, (found, ids) in enumerate(zip(plans, moved, strict=True), start=1):
        outlined = [block for block in found.layout.blocks if block.tensor in ids]
        outline = {"color": "rgba(0,0,0,0)", "line": {"color": RED, "width": 2}}
        outlines = _rectangles(outlined).update(
            name="moved", marker=outline, text=None, hovertemplate=None, hoverinfo="skip"
        )
        for trace in [*bars(found.layout.blocks), outlines, *levels(found.layout, found)]:
            figure.add_trace(trace.update(legendgroup=trace.name, showlegend=side == 2), row=1, col=side)
    title = f"{name_of(change.after)}: {count(len(change.moves), 'tensor')} moved or changed size"
    styled(figure, title, change.after.layout, "").update_xaxes(node_axis(change.before.layout), col=1)
    return figure.update_yaxes(title="offset (bytes)", col=1)


def name_of(found: Plan) -> str:
    return as_text(printable(found.trace.model.name))


def words(found: Plan) -> Words:
    return found.trace.settings.platform.words


def extent(found: Plan) -> str:
    """Such as "an arena of 640 B". What is drawn may be a small part of the total, which is then given too."""
    noun = words(found).arena
    in_all = f" ({size(found.needed_bytes)} in all)" * (found.needed_bytes != found.arena_bytes)
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun} of {size(found.arena_bytes)}{in_all}"


def total(found: Plan) -> str:
    """For a comparison, where the figure that decides comes first."""
    drawn = f" in all, {size(found.arena_bytes)} in the {words(found).arena}"
    return size(found.needed_bytes) + drawn * (found.needed_bytes != found.arena_bytes)


def as_text(name: str) -> str:
    """Plotly reads a label as HTML, `$...$` as TeX and `%{...}` as a field. It decodes few entities by name."""
    return name.translate({ord(mark): f"&#{ord(mark)};" for mark in "&<>$%"})


def bars(blocks: Sequence[Block]) -> list[go.Bar]:
    """Always one trace for each category, so that the frames of an animation line up."""
    return [
        _rectangles([block for block in blocks if category(block) == kind]).update(name=kind, marker=_marker(kind))
        for kind in COLOURS
    ]


def levels(arena: Layout, of: Plan) -> list[go.Scatter]:
    ends, level = [-0.5, len(arena.columns) - 0.5], words(of).level
    return [
        go.Scatter(x=ends, y=[bytes] * 2, name=name, mode="lines", line={"color": GREY, "dash": dash, "width": 2})
        for name, bytes, dash in ((level, arena.high_water, "solid"), ("floor", arena.floor, "dash"))
    ]


def styled(figure: go.Figure, title: str, arena: Layout, y_title: str) -> go.Figure:
    figure.update_xaxes(node_axis(arena))
    figure.update_yaxes(title=y_title, tickformat=",d", rangemode="tozero")
    figure.update_layout(uniformtext={"minsize": 9, "mode": "hide"})  # a name that does not fit is left to the hover
    margin = {"l": 70, "r": 20, "t": 70, "b": 50}
    return figure.update_layout(title=title, template=TEMPLATE, barmode="overlay", height=600, margin=margin)


def node_axis(arena: Layout) -> dict[str, Any]:
    ticks = list(enumerate(arena.columns))[:: len(arena.columns) // 20 + 1]
    return {
        "title": "node",
        "range": [-0.5, len(arena.columns) - 0.5],
        "tickvals": [position for position, _ in ticks],
        "ticktext": [f"{f'{graph}:' if graph else ''}{'in' if node is None else node}" for _, (graph, node) in ticks],
    }


def _rectangles(blocks: Sequence[Block]) -> go.Bar:
    blocks = [block for block in blocks if block.first >= 0]
    return go.Bar(
        ids=[str(tuple(block.tensor)) for block in blocks],
        x=[(block.first + block.last) / 2 for block in blocks],
        width=[block.last - block.first + 1 for block in blocks],
        base=[block.offset for block in blocks],
        y=[block.bytes for block in blocks],
        text=[as_text(block.label) for block in blocks],
        hovertext=[f"{as_text(block.label)}<br>{size(block.bytes)} at {block.offset:,}" for block in blocks],
        hovertemplate="%{hovertext}<extra></extra>",
        textposition="inside",
        textangle=0 if all(len(block.label) <= SHORT_LABEL for block in blocks) else None,
        insidetextanchor="middle",
        textfont={"color": INK, "size": 11},
    )


def _marker(kind: str) -> dict[str, Any]:
    fill, edge = COLOURS[kind]
    pattern = {"shape": PATTERNS[kind], "fillmode": "overlay", "fgcolor": edge, "fgopacity": 0.25, "solidity": 0.15}
    return {"color": fill, "line": {"color": edge, "width": 1}, "pattern": pattern}

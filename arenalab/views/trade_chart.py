"""What overlap and strips trade: a smaller arena for more work."""

from typing import Annotated

import plotly.graph_objects as go

from arenalab.analysis.plans.picture import COLOURS, RED
from arenalab.common.arguments import checked, instance
from arenalab.common.errors import UsageError
from arenalab.common.wording import size
from arenalab.optimizer.optimized import Optimized
from arenalab.views.figures import name_of
from arenalab.views.theme import GREY, TEMPLATE

HOVER = "%{y:,} B for %{x:.1%} more<extra></extra>"


@checked
def trade(optimized: Annotated[Optimized, instance(Optimized, "what `optimize` returned")]) -> go.Figure:
    """The smallest arena that was found for each amount of extra work, and the one that was chosen."""
    if not optimized.trade:
        raise UsageError("No strips were searched for, so there is no trade to draw. Call optimize with split=True.")
    _, edge = COLOURS["tensor"]
    arenas, work, is_planned, overlaps = zip(*optimized.trade, strict=True)
    symbols = ["circle" if planned else "circle-open" for planned in is_planned]
    line, marker = {"shape": "hv", "color": edge}, {"symbol": symbols, "size": 8}
    figure = go.Figure(go.Scatter(x=work, y=arenas, mode="lines+markers", line=line, marker=marker))
    chosen = optimized.strips.extra_work if optimized.strips else 0, optimized.after.smallest_arena_bytes
    figure.add_scatter(x=chosen[:1], y=chosen[1:], mode="markers", marker={"size": 13, "color": RED})
    figure.add_annotation(x=chosen[0], y=chosen[1], text=f"chosen: {size(chosen[1])}", showarrow=False, yshift=-20)
    for arena, share, has_overlap in zip(arenas[:2], work, overlaps, strict=False):
        if share == 0 and (arena, share) != chosen[::-1]:
            text = f"{'overlap alone' if has_overlap else 'a plan alone'}: {size(arena)}"
            figure.add_annotation(x=0, y=arena, text=text, showarrow=False, xanchor="left", xshift=6, yshift=12)
    if optimized.budget:
        label = {"text": f"budget: {size(optimized.budget)}", "textposition": "end", "yanchor": "bottom"}
        figure.add_hline(optimized.budget, line={"dash": "dash", "color": GREY}, label=label)
    figure.update_xaxes(title=f"more {optimized.work_unit} (hollow points are estimates)", tickformat=".1~%")
    top = 1.1 * max(arenas[0], optimized.budget or 0)
    figure.update_yaxes(title="smallest arena (bytes)", tickformat=",d", range=[0, top])
    title = f"{name_of(optimized.before)}: memory against work{', with overlap' * any(overlaps)}"
    figure.update_traces(hovertemplate=HOVER)
    return figure.update_layout(title=title, template=TEMPLATE, height=430, showlegend=False)

"""RAM, flash and arithmetic, layer by layer. They seldom peak in the same place."""

from itertools import cycle

import plotly.graph_objects as go
from plotly.subplots import make_subplots
from typing_extensions import Unpack

from arenalab.analysis.plans.costs import Costs
from arenalab.analysis.plans.picture import COLOURS
from arenalab.analysis.plans.planning import Planned, as_plan
from arenalab.common.wording import printable, size
from arenalab.options import Options
from arenalab.views.figures import as_text, name_of
from arenalab.views.theme import TEMPLATE

MOST_TICKS = 32


def costs(planned: Costs | Planned, **options: Unpack[Options]) -> go.Figure:
    """What each layer costs in RAM, in flash and in multiply-accumulates, and on a Cortex-M4 in instructions."""
    found = planned if isinstance(planned, Costs) else Costs(as_plan(planned, options))
    layers, turn = found.layers, ", with one turn of each loop" * found.has_loop
    panels = {
        "live_bytes": f"RAM alive, in bytes: {size(found.ram_bytes)} needed in all",
        "flash_bytes": f"Weights, in bytes: {size(found.weight_bytes)} of the file's {size(found.flash_bytes)}",
        "multiply_accumulates": f"Multiply-accumulates: {found.multiply_accumulates:,} in all{turn}",
    }
    if found.instructions is not None:
        panels["instructions"] = f"Instructions on a Cortex-M4, estimated: about {found.instructions:,} in all{turn}"
    names = [as_text(f"{layer.number} {printable(layer.op)} {layer.output}") for layer in layers]
    figure = make_subplots(
        rows=len(panels), shared_xaxes=True, subplot_titles=list(panels.values()), vertical_spacing=0.33 / len(panels)
    )
    for row, (field, (fill, edge)) in enumerate(zip(panels, cycle(COLOURS.values()), strict=False), start=1):
        bars = go.Bar(y=[getattr(layer, field) for layer in layers], name=field, hovertext=names)
        marker = {"color": fill, "line": {"color": edge, "width": 1}}
        figure.add_trace(bars.update(marker=marker, hovertemplate="%{hovertext}: %{y:,}<extra></extra>"), row, 1)
    ticks = range(0, len(layers), len(layers) // MOST_TICKS + 1)
    figure.update_xaxes(tickvals=list(ticks), ticktext=[layers[at].number for at in ticks])
    figure.update_xaxes(title="node", row=len(panels)).update_yaxes(tickformat=",d", rangemode="tozero")
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    margin = {"l": 80, "r": 20, "t": 80, "b": 50}
    title = f"{name_of(found.plan)}: what each layer costs"
    return figure.update_layout(
        title=title, template=TEMPLATE, height=140 * (len(panels) + 1), showlegend=False, margin=margin
    )

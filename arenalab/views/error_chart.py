"""Where a quantized model parts from its float twin, layer by layer."""

from typing import Annotated

import plotly.graph_objects as go
from IPython.display import display
from plotly.callbacks import Points
from plotly.subplots import make_subplots

from arenalab.analysis.plans.picture import COLOURS
from arenalab.analysis.quantization.errors import QuantizationErrors, percent
from arenalab.common.arguments import checked, instance
from arenalab.common.errors import UsageError
from arenalab.common.wording import printable
from arenalab.views.figures import as_text
from arenalab.views.stepper import Stepper
from arenalab.views.still import standing_in
from arenalab.views.theme import GREY, TEMPLATE

MOST_TICKS = 32
TITLES = ["Error, as a share of the float values", "Values beyond the layer's range"]


@checked
def quantization(
    errors: Annotated[QuantizationErrors, instance(QuantizationErrors, "what compare_quantized() returns")],
    stepper: Annotated[Stepper, instance(Stepper, "what step(errors.trace) returns")] | None = None,
) -> go.Figure:
    """Each layer's own and accumulated error, and its saturation. A click on a layer takes `stepper` to its step."""
    layers, (own, beyond, *_) = errors.layers, COLOURS.values()
    names = [as_text(f"{printable(layer.op)} {layer.output}, step {layer.step}") for layer in layers]
    hover = {"hovertext": names, "hovertemplate": "%{hovertext}: %{y:.2%}<extra>%{fullData.name}</extra>"}
    figure = make_subplots(2, shared_xaxes=True, row_heights=[2, 1], subplot_titles=TITLES, vertical_spacing=0.13)
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    figure.add_bar(y=[layer.own_error for layer in layers], name="own", marker=_marker(*own), **hover)
    figure.add_scatter(y=[layer.accumulated_error for layer in layers], name="accumulated", line_color=GREY, **hover)
    saturation = [layer.saturation for layer in layers]
    figure.add_bar(y=saturation, name="saturated", marker=_marker(*beyond), row=2, col=1, **hover)
    ticks = range(0, len(layers), len(layers) // MOST_TICKS + 1)
    numbers = ["in" if layers[at].node is None else str(layers[at].node) for at in ticks]
    figure.update_xaxes(tickvals=list(ticks), ticktext=numbers).update_xaxes(title="node", row=2)
    figure.update_yaxes(tickformat=".3~%", rangemode="nonnegative")
    if (worst := errors.worst).cause:
        text = f"{percent(worst.own_error)}: {worst.cause}"
        x = layers.index(worst)
        arrow = {"ax": 0, "ay": -24, "arrowcolor": GREY, "xanchor": "right" if x > len(layers) / 2 else "left"}
        figure.add_annotation(x=x, y=worst.own_error, text=text, **arrow)
    title = as_text(f"{printable(errors.trace.model.name)} against {printable(errors.original)}")
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1.02, "yanchor": "bottom"}
    figure.update_layout(title=title, template=TEMPLATE, height=480, legend=legend, margin={"r": 20, "t": 90, "b": 50})
    return figure if stepper is None else _linked(figure, errors, stepper)


class LinkedChart(go.FigureWidget):
    """Plotly opens a widget empty and fills it afterwards, which a browser still loading its script misses."""

    def __init__(self, figure: go.Figure) -> None:
        super().__init__(figure)
        super().open()

    def open(self) -> None:
        """Not before it is whole."""

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), raw=True)
        display(standing_in(f"al-still-{self.model_id}", "Run the cell to see this chart."), raw=True)


def _marker(fill: str, edge: str) -> dict[str, object]:
    return {"color": fill, "line": {"color": edge, "width": 1}}


def _linked(figure: go.Figure, errors: QuantizationErrors, stepper: Stepper) -> go.FigureWidget:
    if stepper.trace is not errors.trace:
        raise UsageError("The stepper shows another trace. Make it with arenalab.step(errors.trace).")

    def go_to(trace: object, points: Points, state: object) -> None:
        for layer in (errors.layers[index] for index in points.point_inds[:1]):
            if layer.step is not None and stepper.trace is errors.trace:
                stepper.step, stepper.selected = layer.step, layer.tensor

    widget = LinkedChart(figure.update_layout(hovermode="x"))
    for trace in widget.data:
        trace.on_click(go_to)
    return widget

"""What a notebook shows of a stepper where the widget does not run: reopened, on GitHub, or with its script blocked."""

from base64 import b64encode
from typing import Any

from ipywidgets import Widget

from arenalab.analysis.plans.layout import layout
from arenalab.analysis.plans.picture import picture
from arenalab.common.wording import printable
from arenalab.trace.trace import Trace

GREY = "#7a7f87"  # about 4 to 1 against white, and against JupyterLab's dark background
LIVE = ".al, .al-pad, .js-plotly-plot"  # what our widgets draw
ADVICE = (
    "This is a still picture. Run the cell to step through it. "
    "If no stepper appears, this editor cannot load widgets: add .as_page() to the call."
)

# It waits before it shows, since a live stepper hides it. It hides in turn the error of a widget that has no kernel.
STILL = """<figure class="al-still {name}" style="margin: 0">
<style>
@keyframes al-wait {{ from, to {{ position: absolute; opacity: 0; }} }}
.al-still {{ animation: al-wait 1.5s; }}
.jp-OutputArea-child:has(+ .jp-OutputArea-child .{name}):not(:has({live})) {{ display: none; }}
.jp-OutputArea-child:has({live}) + .jp-OutputArea-child:has(.{name}) {{ display: none; }}
</style>
{picture}
<figcaption>{advice}</figcaption>
</figure>"""

PICTURE = '<img alt="The finished plan: offsets over nodes" src="data:image/svg+xml;base64,{}" style="max-width: 100%">'


def still(trace: Trace, name: str) -> dict[str, Any]:
    """`name` is the CSS class by which the stepper, once it runs, hides this. Its ink suits either theme."""
    title, level = f"{printable(trace.model.name)}: offsets over nodes", trace.settings.platform.words.level
    drawn = picture(layout(trace, trace.state(trace.allocated)), title, level, width=860, height=400)
    inked = drawn.replace('fill="currentColor"', f'fill="currentColor" color="{GREY}"', 1)
    return standing_in(name, ADVICE, PICTURE.format(b64encode(inked.encode()).decode()))


def live(widget: Widget) -> dict[str, Any]:
    """The output that shows a widget. Colab's ipywidgets 7 has no method that gives it."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return {"application/vnd.jupyter.widget-view+json": view, "text/plain": repr(widget)}


def standing_in(name: str, advice: str, picture: str = "") -> dict[str, Any]:
    """The output to display right after any widget, in whose place it shows when that has no kernel."""
    return {"text/html": STILL.format(name=name, picture=picture, advice=advice, live=LIVE), "text/plain": advice}

"""Running a notebook, and turning each cell into HTML that needs no kernel."""

import json
import re
from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

import nbformat
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert.filters import markdown2html_mistune, strip_ansi
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from arenalab.common.errors import StateError
from arenalab.course.kernel import running

WIDGET, CHART = "application/vnd.jupyter.widget-view+json", "application/vnd.plotly.v1+json"
STEPPER_TRAITS = ("drawing", "step", "selected", "breakpoints", "notice")


def run_to_html(path: Path) -> str:
    """Each widget appears as it stood right after its own cell, whatever later cells do to it."""
    notebook = nbformat.read(path, as_version=4)
    parts = []
    with running(notebook) as client:
        outputs = CellOutputs(client.widget_state)
        for number, cell in enumerate(notebook.cells):
            try:
                client.execute_cell(cell, number)
            except (CellExecutionError, DeadKernelError) as error:
                cause = strip_ansi(str(error)).strip().splitlines()[-1]
                raise StateError(
                    f"Cell {number + 1} of {path.name} failed, so no page was written. Run it in JupyterLab. {cause}"
                ) from error
            parts.append(_cell(cell, outputs))
    return "\n".join(parts)


def _cell(cell: Any, outputs: "CellOutputs") -> str:
    if cell.cell_type == "markdown":
        return prose(cell.source)
    if cell.cell_type != "code" or not cell.source.strip():
        return ""
    code = highlight(cell.source, PythonLexer(), HtmlFormatter())
    return f'<section class="cell">{code}{outputs.of_cell(cell.outputs)}</section>'


class CellOutputs:
    """Cells' outputs as HTML. `widgets` is the kernel's present state of each widget, by id."""

    def __init__(self, widgets: dict[str, dict[str, Any]]) -> None:
        self.widgets = widgets
        self.shown: dict[str, str] = {}  # each stepper, as the page last showed it

    def of_cell(self, outputs: list[Any]) -> str:
        """A cell that moves an earlier stepper gets that stepper again, since a page cannot change behind a reader."""
        own = self._all(outputs)
        moved = [id for id, html in self.shown.items() if html != _stepper(self.widgets[id])]
        return own + "".join(map(self._widget, moved))

    def _all(self, outputs: list[Any]) -> str:
        return "".join(map(self._output, outputs)).replace('</pre><pre class="text">', "")

    def _output(self, output: Any) -> str:
        data = output.get("data", {})
        if output["output_type"] == "stream":
            return _text(output["text"])
        if output["output_type"] == "error":
            return _text(f"{output['ename']}: {output['evalue']}\n")
        if WIDGET in data:
            return self._widget(data[WIDGET]["model_id"])
        if CHART in data:
            return _mount("chart", data[CHART])
        if "text/html" in data and "al-still" in data["text/html"]:  # it stands in for a stepper, which is here
            return ""
        if "text/html" in data:
            return f'<div class="rich">{data["text/html"]}</div>'
        if "text/markdown" in data:
            return prose(data["text/markdown"])
        if "image/svg+xml" in data:
            return _picture("image/svg+xml", b64encode(data["image/svg+xml"].encode()).decode())
        if "image/png" in data:
            return _picture("image/png", data["image/png"])
        return _text(data["text/plain"] + "\n") if "text/plain" in data else ""

    def _widget(self, id: str) -> str:
        """Buttons and other controls are left out, since only Python could answer them."""
        state = self.widgets[id]
        if "drawing" in state:
            self.shown[id] = _stepper(state)
            return self.shown[id]
        if state["_model_name"] == "HTMLModel":
            return f'<div class="rich">{state["value"]}</div>' if state["value"] else ""
        children = [child.removeprefix("IPY_MODEL_") for child in state.get("children", ())]
        return self._all(state.get("outputs", [])) + "".join(map(self._widget, children))


def prose(markdown: str) -> str:
    html = re.sub(r'<a class="anchor-link".*?</a>', "", markdown2html_mistune(markdown))  # each heading's pilcrow
    return f'<div class="prose">{html}</div>'


def _text(text: str) -> str:
    return f'<pre class="text">{escape(strip_ansi(text))}</pre>'


def _picture(type: str, base64: str) -> str:
    return f'<img class="picture" alt="The output of the code above" src="data:{type};base64,{base64}">'


def _stepper(state: dict[str, Any]) -> str:
    return _mount("stepper", {trait: state[trait] for trait in STEPPER_TRAITS})


def _mount(kind: str, data: Any) -> str:
    """An element that pages.js draws in, from the data inside it."""
    text = json.dumps(data).replace("<", "\\u003c")  # so that no name can close the script element
    return f'<div class="{kind}"><script type="application/json">{text}</script></div>'

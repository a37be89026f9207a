"""The stepper as one page that needs no Python and no network."""

import gzip
import json
from base64 import b64encode
from dataclasses import dataclass
from html import escape
from typing import Any

from typing_extensions import Unpack

from arenalab.analysis.explain.inside import Passage
from arenalab.analysis.plans.exports import Destination
from arenalab.analysis.sanitizer.check import trace_of
from arenalab.common.arguments import checked
from arenalab.common.files import write_atomically
from arenalab.common.wording import printable
from arenalab.graph.loading import ModelLike, load
from arenalab.options import RunOptions
from arenalab.trace.trace import Trace
from arenalab.views.assets import PAGE, script, style
from arenalab.views.drawing import as_json, drawing
from arenalab.views.feeding import fed
from arenalab.views.passages import whole_book
from arenalab.views.positions import Position, find_step
from arenalab.views.previews import Disclosure, Previews
from arenalab.views.published import has_secret_weights
from arenalab.views.what_ifs import recorded

SECRET: dict[bool | None, Disclosure] = {None: "unweighted", True: "of the inputs"}  # by `values`
BODY = """<main class="al-alone"></main>
<noscript>The stepper needs JavaScript.</noscript>
<script type="application/gzip" id="stepper">{packed}</script>
<script type="module">{script}
mountPacked(document.querySelector("main"), document.getElementById("stepper").textContent);
</script>"""
FRAME = '<iframe title="Stepper" allowfullscreen style="{look}" srcdoc="{page}"></iframe>'


@checked
def to_html(
    model: ModelLike | Trace,
    path: Destination = None,
    *,
    step: Position = 0,
    diagnosis: bool = True,
    values: bool | None = None,
    **options: Unpack[RunOptions],
) -> str:
    """The page's text, also written to `path` if one is given. `step` is where it opens, as `at` is for `step()`.

    It previews only values that no weight went into. With `values=True` it previews all that depend on an input,
    from which weights can be worked out, and with `values=False` none.
    """
    trace = trace_of(model, options) if isinstance(model, Trace) else recorded(load(model), options)
    return page_of(trace, path, diagnosis, values, step=find_step(trace, step), fed=fed(trace, options.get("inputs")))


def page_of(
    trace: Trace, path: Destination, diagnosis: bool, values: bool | None, opened: Passage | None = None, **traits: Any
) -> str:
    """`traits` are those of the widget that the page stands for, and `opened` the lines that it is in."""
    is_secret = has_secret_weights(trace.model)
    previews = Previews(trace, "none" if values is False else "all" if not is_secret else SECRET[values])
    drawn = drawing(trace, diagnosis, previews)
    data = json.dumps({"drawing": drawn, "book": as_json(whole_book(trace, previews.reveals, opened)), **traits})
    packed = b64encode(gzip.compress(data.encode(), compresslevel=6, mtime=0)).decode()
    body = BODY.format(packed=packed, script=script())
    page = PAGE.format(title=escape(printable(trace.model.name)), style=style(), body=body)
    if path is not None:
        write_atomically(path, page, trace.model.origin.sources)
    return page


@dataclass(frozen=True, repr=False)
class Framed:
    """A page as a cell's output."""

    page: str

    def _repr_html_(self) -> str:
        return FRAME.format(look="width: 100%; height: 600px; border: 0", page=escape(self.page))

    def __repr__(self) -> str:
        return "<The stepper as a page, which a trusted notebook shows>"

"""The finished plan as an SVG file."""

from typing_extensions import Unpack

from arenalab.analysis.plans.exports import Destination
from arenalab.analysis.plans.picture import picture
from arenalab.analysis.plans.planning import Planned, as_plan
from arenalab.common.files import write_atomically
from arenalab.common.wording import printable
from arenalab.options import Options


def to_svg(planned: Planned, path: Destination = None, **options: Unpack[Options]) -> str:
    """The picture's text, also written to `path` if one is given."""
    plan = as_plan(planned, options)
    model, level = plan.trace.model, plan.trace.settings.platform.words.level
    title = f"{printable(model.name)}: offsets over nodes"
    text = picture(plan.layout, title, level, width=860, height=400, paper="white")
    if path is not None:
        write_atomically(path, text, model.origin.sources)
    return text

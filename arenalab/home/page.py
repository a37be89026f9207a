"""The page's files. They hold the first picture with all its steps, so nothing waits for Python."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from arenalab.graph.model import Model
from arenalab.home.session import PageSession
from arenalab.views.assets import script, style

WEB = Path(__file__).parent / "web"
# The browser itself then sees to it that the page speaks to no other address, and runs no script but its own.
POLICY = "default-src 'self'; style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
HOME = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>arenalab</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<script type="module" src="home.js"></script>
<body class="al-page">
<main class="al-alone al-home"></main>
<noscript>arenalab needs JavaScript.</noscript>
<script type="application/json" id="home">{data}</script>
{more}
</html>
"""


def page_files(
    example: Callable[..., Any], model: Model | None = None, more: str = "", **addresses: str
) -> dict[str, str]:
    """`addresses` are those of Python, as a `worker` or a `socket`, and of the `course` if there is one."""
    with closing(PageSession(example, print, model)) as session:
        data = json.dumps({"traits": session.traits(), **addresses}).replace("<", "\\u003c")
    styles = style() + (WEB / "home.css").read_text(encoding="utf-8")
    return {"index.html": HOME.format(policy=POLICY, style=styles, data=data, more=more), "home.js": script(WEB)}

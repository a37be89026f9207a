"""The stepper's script and style, as the notebook and the exported page both get them."""

import re
from functools import cache
from pathlib import Path

WEB = Path(__file__).parent / "web"
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · arenalab</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<body class="al-page">
{body}
</html>
"""


@cache
def script(*folders: Path) -> str:
    """All the modules as one, since a widget is sent a single text. So their top-level names must all differ."""
    modules = sorted(WEB.glob("*.js"), key=lambda path: (path.name == "stepper.js", path.name))
    modules += sorted(path for folder in folders for path in folder.glob("*.js"))
    text = "\n".join(path.read_text(encoding="utf-8") for path in modules)
    return re.sub(r"(?m)^import [^;]*;\n|^export (?!default)", "", text)


@cache
def style() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(WEB.glob("*.css")))

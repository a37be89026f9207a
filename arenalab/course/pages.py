"""The course as static pages, for reading with nothing installed and no network."""

import os
import re
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from plotly.offline import get_plotlyjs
from pygments.formatters import HtmlFormatter
from tqdm import tqdm

from arenalab.common.errors import UsageError
from arenalab.common.files import make_folder
from arenalab.course.lesson_files import GLOSSARY, course_files
from arenalab.course.page_cells import prose, run_to_html
from arenalab.views.assets import PAGE, script, style

WEB = Path(__file__).parent / "web"
INDEX, PLOTLY = "index.html", "plotly.min.js"
LESSON = """{links}
<main>
<p class="prose aside">This copy is for reading: the cells have been run, and the steppers step.
To edit code, drag tensors or change settings, run <code>arenalab lab</code>.
<noscript>The steppers and charts need JavaScript.</noscript></p>
{cells}
</main>
{links}
{plotly}<script type="module">{script}</script>"""
CONTENTS = """<main class="prose">
<h1>How a model's memory is planned</h1>
<p>The arenalab course, on LiteRT and TFLite Micro. These pages need no network and nothing installed.
Click a stepper and use the arrow keys to go through it.</p>
<ul class="contents">
{entries}
</ul>
<p>Exercises, dragging and what-ifs need Python. For those, install arenalab and run <code>arenalab lab</code>.</p>
</main>"""


class LessonPage(NamedTuple):
    file: str
    title: str  # as HTML
    cells: str


def export_course(folder: Path, notebooks: Sequence[Path] | None = None) -> Path:
    """Run each lesson and write it as a page. Returns the index page. A failure leaves the folder as it was."""
    notebooks = course_files() if notebooks is None else notebooks
    folder = make_folder(folder)
    _require_own([folder / name for name in (INDEX, PLOTLY, *map(_file, notebooks))])
    with _drafts_in(folder) as drafts:
        files = _files([_lesson(path, notebooks) for path in tqdm(notebooks, unit="lesson", leave=False, disable=None)])
        _require_own([folder / name for name in files])  # again, since the lessons took a while
        try:
            for name, text in files.items():
                Path(drafts, name).write_bytes(_signed(name, text.encode()))
            for name in files:
                Path(drafts, name).replace(folder / name)
        except OSError as error:
            raise _unwritable(folder, error) from None
    return folder / INDEX


def _file(notebook: Path) -> str:
    return f"{notebook.stem}.html"


def _lesson(notebook: Path, course: Sequence[Path]) -> LessonPage:
    cells = prose(GLOSSARY.read_text(encoding="utf-8")) if notebook == GLOSSARY else run_to_html(notebook)
    for other in course:
        cells = cells.replace(f'href="{other.name}', f'href="{_file(other)}')
    heading = re.search(r"<h1[^>]*>(.*?)</h1>", cells, re.DOTALL)
    return LessonPage(_file(notebook), re.sub("<[^>]*>", "", heading[1]) if heading else escape(notebook.stem), cells)


def _files(course: Sequence[LessonPage]) -> dict[str, str]:
    looks = _style()
    files = {PLOTLY: get_plotlyjs()}
    for number, lesson in enumerate(course):
        body = LESSON.format(
            links=_links(course, number),
            cells=lesson.cells,
            plotly=f'<script src="{PLOTLY}"></script>\n' if 'class="chart"' in lesson.cells else "",
            script=script() + (WEB / "pages.js").read_text(encoding="utf-8"),
        )
        files[lesson.file] = PAGE.format(title=lesson.title, style=looks, body=body)
    entries = "\n".join(f'<li><a href="{lesson.file}">{lesson.title}</a></li>' for lesson in course)
    return files | {INDEX: PAGE.format(title="The course", style=looks, body=CONTENTS.format(entries=entries))}


def _links(course: Sequence[LessonPage], number: int) -> str:
    before = [f'<a rel="prev" href="{lesson.file}">← {lesson.title}</a>' for lesson in course[:number][-1:]]
    after = [f'<a rel="next" href="{lesson.file}">{lesson.title} →</a>' for lesson in course[number + 1 :][:1]]
    return "".join(["<nav>", *before, f'<a class="home" href="{INDEX}">Contents</a>', *after, "</nav>"])


def _style() -> str:
    sheets = [style(), (WEB / "pages.css").read_text(encoding="utf-8")]
    for scheme, colours in (("light", "default"), ("dark", "github-dark")):
        rules = "\n".join(HtmlFormatter(style=colours).get_token_style_defs(".highlight"))
        sheets.append(f"@media (prefers-color-scheme: {scheme}) {{\n{rules}\n}}")
    return "\n".join(sheets)


def _signed(name: str, content: bytes) -> bytes:
    """With a last line by which a later export knows the file for its own, and unedited."""
    signature = f"arenalab course, version 1, sha256 {sha256(content).hexdigest()}"
    return content + (f"\n// {signature}" if name.endswith(".js") else f"\n<!-- {signature} -->").encode()


def _is_own(path: Path) -> bool:
    try:
        found = path.read_bytes()
    except OSError:
        return False
    return found == _signed(path.name, found.rpartition(b"\n")[0])


def _require_own(paths: Sequence[Path]) -> None:
    for path in paths:
        if os.path.lexists(path) and not _is_own(path):
            raise UsageError(
                f"{path} was not written by this command, or was edited since. Move it, or choose another folder."
            )


def _drafts_in(folder: Path) -> TemporaryDirectory[str]:
    try:
        return TemporaryDirectory(prefix=".drafts-", dir=folder)
    except OSError as error:
        raise _unwritable(folder, error) from None


def _unwritable(folder: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write in {folder}: {error.strerror}. Choose another folder.")

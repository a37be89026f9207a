import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from arenalab.common.errors import StateError, UsageError
from arenalab.course import pages
from arenalab.course.lesson_files import GLOSSARY
from arenalab.course.pages import export_course
from browser import PROJECTOR

ODD_NAME = "</script><b id='markup'>"
FIRST = [
    new_markdown_cell("# One & only\n\nOn to [the second](02-second.ipynb)."),
    new_code_cell(
        f"""import arenalab
g = arenalab.Graph("odd")
g.output(g.neg(g.input({ODD_NAME!r}, (1, 64))))
stepper = arenalab.step(g, at=2)
print({ODD_NAME!r})
stepper"""
    ),
    new_code_cell("stepper.step = 4"),
    new_code_cell("arenalab.charts.layout(g)"),
    new_code_cell("g.save('stray.tflite');"),
]


def notebook(path, *cells):
    nbformat.write(new_notebook(cells=list(cells)), path)
    return path


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    first = notebook(folder / "01-first.ipynb", *FIRST)
    second = notebook(folder / "02-second.ipynb", new_markdown_cell("# Two"))
    return export_course(folder / "my pages", [first, second])


@pytest.fixture(scope="module")
def page(browser, index):
    context = browser.new_context(offline=True, viewport=PROJECTOR)
    page, trouble = context.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("requestfailed", lambda request: trouble.append(request.url))
    page.goto(index.as_uri())
    page.get_by_role("link", name="One & only").click()
    page.wait_for_load_state()
    yield page
    context.close()
    assert trouble == []


@pytest.fixture
def quick(monkeypatch, tmp_path):
    """Exports to tmp_path / "out" without starting a kernel."""
    monkeypatch.setattr(pages, "run_to_html", lambda path: f"<p>{path.name}</p>")
    return lambda *names: export_course(tmp_path / "out", [tmp_path / name for name in names])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_only_pages_are_written(index):
    assert set(contents(index.parent)) == {"index.html", "01-first.html", "02-second.html", "plotly.min.js"}
    assert not (index.parents[1] / "stray.tflite").exists()


def test_each_stepper_opens_where_its_cell_left_it_and_steps_alone(page):
    steppers = page.locator(".al")
    assert [stepper.get_attribute("data-step") for stepper in steppers.all()] == ["2", "4"]
    steppers.first.press("ArrowRight")
    assert [stepper.get_attribute("data-step") for stepper in steppers.all()] == ["3", "4"]


def test_charts_are_drawn_and_code_is_coloured(page):
    page.wait_for_selector(".chart .bars .point")
    colour = "element => getComputedStyle(element).color"
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.locator(".highlight .kn").first.evaluate(colour) != page.locator("body").evaluate(colour)


def test_names_stay_text(page):
    assert page.locator("#markup").count() == 0
    assert ODD_NAME in page.locator(".text").first.inner_text()


def test_links_lead_through_the_course(page):
    assert page.locator("[rel=prev]").count() == 0
    page.get_by_role("link", name="the second").click()
    page.wait_for_url("**/02-second.html")
    assert page.locator("[rel=next]").count() == 0
    page.locator("[rel=prev]").first.click()
    page.wait_for_url("**/01-first.html")
    assert page.locator("[rel=next]").first.get_attribute("href") == "02-second.html"


def test_a_failing_lesson_is_named_and_changes_nothing(index, tmp_path):
    before = contents(index.parent)
    broken = notebook(tmp_path / "01-first.ipynb", new_markdown_cell("# New"), new_code_cell("1 / 0"))
    with pytest.raises(StateError, match=r"Cell 2 of 01-first\.ipynb.*ZeroDivisionError"):
        export_course(index.parent, [broken])
    assert contents(index.parent) == before


def test_its_own_pages_are_replaced_and_other_files_stay(quick):
    folder = quick("01-a.ipynb").parent
    (folder / "notes.txt").write_text("mine")
    assert "02-b.html" in quick("01-a.ipynb", "02-b.ipynb").read_text(encoding="utf-8")
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["index.html", "01-a.html", "02-b.html", "plotly.min.js"])
def test_a_foreign_or_edited_file_is_never_replaced(quick, name):
    folder = quick("01-a.ipynb").parent
    (folder / name).write_bytes(b"mine" + contents(folder).get(name, b""))
    before = contents(folder)
    with pytest.raises(UsageError, match=name):
        quick("01-a.ipynb", "02-b.ipynb")
    assert contents(folder) == before


def test_a_file_is_no_folder(quick, tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(UsageError, match="as a folder"):
        quick("01-a.ipynb")


def test_the_glossary_is_a_page_that_the_lessons_link(tmp_path):
    lesson = notebook(tmp_path / "01-a.ipynb", new_markdown_cell("# A\n\n[Glossary](glossary.md)"))
    folder = export_course(tmp_path / "pages", [lesson, GLOSSARY]).parent
    assert '<a href="glossary.html">Glossary' in (folder / "01-a.html").read_text(encoding="utf-8")
    assert "<table>" in (folder / "glossary.html").read_text(encoding="utf-8")

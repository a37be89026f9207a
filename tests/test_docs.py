"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import arenalab
from arenalab.cli.arguments import parser
from arenalab.options import Options
from judges import litert

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
API = ROOT / "docs" / "api.md"


def text(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", text(page)))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    if "compare_with_real" in examples(page):
        litert()
        pytest.importorskip("tflite_micro", reason="tflite-micro has no wheel for this platform")
    done = subprocess.run([sys.executable, "-"], input=examples(page).encode(), cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", text(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text(target))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_no_install_hint_asks_pypi_for_this_package():
    files = [*PAGES, *(ROOT / "arenalab").rglob("*.py"), *(ROOT / "notebooks").glob("*.ipynb")]
    by_name = r"""(?:pipx? install|uv add)(?: -\S+)* [\\"']*arenalab\b(?!\S* @)"""
    assert [file.name for file in files if re.search(by_name, text(file))] == []


def test_the_manual_lists_every_public_name_and_page():
    assert [name for name in [*arenalab.__all__, *Options.__optional_keys__] if f"`{name}`" not in text(API)] == []
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in text(PAGES[0])] == []


def test_the_manual_lists_every_command_and_flag():
    listed = set(re.findall(r"[\w-]+", text(API).partition("## Command line")[2].replace("[no-]", "")))
    listed |= {"--" + name.replace("_", "-") for name in Options.__optional_keys__} | {"--help"}
    listed |= set(re.findall(r"\(`(--[\w-]+)`\)", text(API)))  # the options whose flags have other names
    commands = parser()._subparsers._group_actions[0].choices
    actions = [action for command in commands.values() for action in command._actions]
    assert commands.keys() - listed == set()
    assert [each.dest for each in actions if each.option_strings and listed.isdisjoint(each.option_strings)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_cited_source_files_exist(page):
    cited = re.findall(r"(?<![\w/.-])(?:[\w.]+/)+\w+\.(?:py|js|csv|txt|yml)\b", text(page))
    folders = ROOT, ROOT / "arenalab", ROOT / "arenalab" / "views"
    assert [path for path in cited if not any((folder / path).exists() for folder in folders)] == []

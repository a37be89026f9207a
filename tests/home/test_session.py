import json

import pytest

import arenalab
from arenalab import limits
from arenalab.home.boards import OFFERED
from arenalab.home.links import MOST_ENTRIES, Link, link_text, read_link
from arenalab.home.page import page_files
from arenalab.home.session import PageSession

INPUT = {"do": "add", "layer": "input", "name": "x"}


class Page:
    """Stands in for the browser."""

    def __init__(self, model=None):
        self.traits, self.session = {}, PageSession(arenalab.example, self.hear, model)

    def hear(self, text):
        message = json.loads(text)
        self.traits |= message.get("traits", {})
        self.reply = message.get("reply")

    def ask(self, action, traits=None, **details):
        self.session.receive(json.dumps({"traits": traits or {}, "request": {"action": action, **details}}))
        return self.reply

    def refusal(self, action, **details):
        assert self.ask(action, **details)["failed"]
        return self.traits["notice"]["text"]


def link_to(*entries, example="", **options):
    return link_text(Link(example, options, {"version": 1, "entries": list(entries)}, 0))


def layer(kind, **settings):
    return {"do": "add", "layer": kind, "name": "y", "reads": ["x"], **settings}


def test_each_board_gives_the_verdict_that_its_name_gives_elsewhere():
    page, model = Page(), arenalab.example("tour")
    page.ask("budget", size="96k")
    for name in [name for titles in OFFERED.values() for name in titles][::-1]:
        page.ask("board", name=name)
        verdict = arenalab.verdict(model, "96k", **({} if name == "litert" else {"target": name}))
        assert (page.traits["bar"]["board"], page.traits["bar"]["verdict"]["headline"]) == (name, verdict.headline)
    assert page.traits["bar"]["budget"] == "96 KiB"


def test_a_link_carries_the_example_its_edits_its_options_and_its_step():
    page, other = Page(), Page()
    page.ask("board", name="esp32")
    page.ask("example", name="residual")
    page.ask("edit", edit={"do": "set", "node": "wide", "filters": 16})
    page.ask("set", option="planner", value="no_reuse")
    page.ask("edit", edit={"do": "rename", "node": "wide", "name": "private"})
    page.ask("undo")
    text = page.ask("link", {"step": 7})["text"]
    assert "private" not in str(read_link(text))
    other.ask("follow", link=text)
    assert other.traits["step"] == 7 and other.traits["bar"]["verdict"] == page.traits["bar"]["verdict"]
    assert json.loads(other.traits["drawing"])["steps"] == json.loads(page.traits["drawing"])["steps"]


def test_a_file_gets_no_link_even_under_an_examples_name():
    page, content = Page(), arenalab.edit(arenalab.example("tour")).model.content
    page.session.receive(content)
    page.ask("upload")
    assert page.ask("open", name="tour")["isModel"]
    assert "never carries" in page.refusal("link") and "never carries" in Page(arenalab.load(content)).refusal("link")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("not a link", "damaged"),
        ("é", "damaged"),
        (link_to(INPUT)[:-12], "damaged"),
        (link_to({"do": "rename", "name": "a" * 100_000}), "damaged"),
        ("a" * 9000, "over 8,000 characters"),
        (link_to(example="../model.tflite"), "no example"),
        (link_to(INPUT, inputs="picture.png"), "cannot carry the option 'inputs'"),
        (link_to(INPUT, {"do": "what_if", "invocations": 10**9}), "cannot carry the option 'invocations'"),
        (link_to(INPUT, target="board.py"), "no target"),
        (link_to(*[INPUT] * (MOST_ENTRIES + 1)), "entries"),
        (link_to(INPUT, layer("conv", filters=10**6)), "Random weights"),
        (link_to(INPUT | {"shape": [1, 999, 999, 3]}, layer("max_pool", size=500, stride=1)), "operations"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_link_is_refused_and_changes_nothing(text, said):
    page, before = Page(), vars(limits).copy()
    assert said in page.refusal("follow", link=text)
    assert page.traits["bar"]["work"]["example"] == "tour" and vars(limits) == before


def test_a_link_to_a_vast_graph_is_planned_but_not_run():
    page = Page()
    page.ask("follow", link=link_to(INPUT, layer("memory", bytes=2**29)))
    assert page.session._stepper.plan.arena_bytes > 2**29 and not page.session._stepper.trace.has_run


def test_a_newer_link_says_so(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("arenalab.home.links.LINK_VERSION", 2)
        text = link_to()
    assert "newer" in Page().refusal("follow", link=text)


def test_what_is_for_a_board_asks_for_one():
    assert all("Choose a board" in Page().refusal(action) for action in ("optimize", "firmware"))


def test_a_models_name_cannot_end_the_pages_data():
    g = arenalab.Graph("</script><b>")
    g.output(g.relu(g.input("x", (4,))))
    assert "<b>" not in page_files(arenalab.example, arenalab.load(g))["index.html"]

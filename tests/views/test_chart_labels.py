"""Plotly reads markup in every label. Only a browser shows what it then draws."""

import pytest

import arenalab
from arenalab import charts
from arenalab.common.wording import short_name

NAMES = ["$x^2$", "$$y$$", "<b>z</b><br>", "\"q\" &amp; 'r'", "%{y} %{meta}", "&#36;"]
# Plotly hands a label with $...$ to MathJax if the page has it, as an exported notebook does. This one only tells.
MATHJAX = "window.asked = 0; window.MathJax = { get version() { window.asked += 1; return '1'; } };"
FIGURES = {
    "layout": charts.layout,
    "live_bytes": charts.live_bytes,
    "planners": lambda plan: charts.planners(plan.trace.model),
    "comparison": lambda plan: charts.comparison(plan, plan, NAMES[:2]),
    "animation": charts.animation,
}


@pytest.fixture(scope="module")
def plan():
    g = arenalab.Graph(" ".join(NAMES))
    x = g.input("x", (64,))
    for name in NAMES:
        x = g.op("$op$", x, name=name)
    g.output(x)
    return arenalab.plan(g)


@pytest.fixture(scope="module")
def page(browser):
    from plotly.offline import get_plotlyjs

    page = browser.new_page(viewport={"width": 1600, "height": 600})
    page.set_content('<div id="chart"></div>')
    page.add_script_tag(content=get_plotlyjs())
    page.add_script_tag(content=MATHJAX)
    return page


def draw(page, figure):
    page.evaluate("async (json) => { asked = 0; await Plotly.newPlot('chart', JSON.parse(json)); }", figure.to_json())
    return page.locator("#chart text").all_text_contents()


@pytest.mark.parametrize("name", FIGURES)
def test_a_models_name_is_drawn_as_it_is_spelt(page, plan, name):
    assert any(text.startswith(" ".join(NAMES)) for text in draw(page, FIGURES[name](plan)))
    assert page.evaluate("asked") == 0


def test_so_are_the_bars_their_hover_texts_and_the_sentences(page, plan):
    assert {short_name(name) for name in NAMES} <= set(draw(page, charts.layout(plan)))
    for number, block in enumerate(plan.layout.blocks):
        page.evaluate("(n) => Plotly.Fx.hover('chart', [{ curveNumber: 0, pointNumber: n }])", number)
        page.wait_for_function(
            "(name) => document.querySelector('.hovertext')?.textContent.startsWith(name)", arg=block.label
        )
    draw(page, charts.animation(plan))
    page.evaluate("async () => { await Plotly.animate('chart', ['2'], { frame: { duration: 0 } }); }")
    assert any(name in page.locator(".gtitle").text_content() for name in NAMES)
    assert page.evaluate("asked") == 0


def test_the_page_would_notice_tex(page, plan):
    draw(page, charts.layout(plan).update_layout(title="$x^2$"))
    assert page.evaluate("asked") > 0

"""The stepper as a person uses it: in JupyterLab, and as an exported page."""

import re

import pytest
from playwright.sync_api import expect

import arenalab
from arenalab.trace.events import Calling, GapTried, Invoked, Placed
from browser import execute

HOSTILE = "</script><img src=x onerror=alert(1)>"
TOUR = arenalab.record(arenalab.example("tour"))
PLACED = ".al-plot .al-box[data-tensor]:not(.al-waiting, .al-hovering)"
expect.set_options(timeout=30_000)

# The contrast of every piece of text against the nearest painted surface behind it.
WORST_CONTRAST = """() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const rgba = (colour) => {
    canvas.clearRect(0, 0, 1, 1); canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  };
  const linear = (c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.05 + 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
  const behind = (element) => {
    const colour = rgba(getComputedStyle(element).backgroundColor);
    return colour[3] > 250 ? colour : behind(element.parentElement);
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  return [...document.querySelectorAll(".al *")].filter((e) => hasText(e) && e.checkVisibility()).map((element) => {
    const [a, b] = [rgba(getComputedStyle(element).color), behind(element)].map(light);
    return [Math.max(a / b, b / a), element.textContent];
  }).sort((a, b) => a[0] - b[0])[0];
}"""


@pytest.fixture(scope="module")
def notebook(lab):
    cells = ["import arenalab", "other = arenalab.step(arenalab.example('chain')); other"]
    page = lab.run(cells[0], "s = arenalab.step(arenalab.example('tour')); s", cells[1], dark=True, unfolded=True)
    expect(page.locator(".al")).to_have_count(2)
    yield page
    page.close()


@pytest.fixture
def page(notebook):
    reset = "s.reset(); s.open_model(arenalab.example('tour')); s.step = 1"
    execute(notebook, reset)
    expect(notebook.locator(".al").first).to_have_attribute("data-step", "1")
    yield notebook
    assert [error for error in notebook.errors if "blob:" in error] == []  # a widget's script is loaded as a blob


@pytest.fixture
def view(page):
    return page.locator(".al").first


def box(view, label):
    return view.locator(f".al-plot .al-box[data-tensor='{list(TOUR.labels.values()).index(label)}']")


def open_drawer(view, name):
    opener = view.get_by_role("button", name=name)
    if opener.get_attribute("aria-expanded") != "true":
        opener.click()


def share(element, side):
    return float(element.evaluate(f"element => element.style.{side}").rstrip("%"))


def test_stepping_both_ways_draws_each_placement(page, view):
    placements = list(TOUR.events(Placed))
    number, placed = placements[2]
    execute(page, f"s.step = {number - 1}")
    expect(view.locator(PLACED)).to_have_count(2)

    view.get_by_label("Next decision").click()
    expect(view.locator(PLACED)).to_have_count(3)
    expect(view.locator(".al-sentence")).to_contain_text(f"goes to offset {placed.offset:,}")
    expect(view.locator(".al-source .al-now")).to_contain_text("self.claim(")
    drawn = box(view, TOUR.labels[placed.tensor])
    assert share(drawn, "bottom") / share(drawn, "height") == pytest.approx(placed.offset / placed.bytes, rel=1e-3)

    page.keyboard.press("ArrowLeft")
    expect(view.locator(PLACED)).to_have_count(2)
    page.keyboard.press("End")
    expect(view.locator(PLACED)).to_have_count(len(placements))
    expect(view.locator(".al-high-water")).to_have_text("high water 2,560 B")
    expect(page.locator(".al").nth(1)).to_have_attribute("data-step", "0")
    wait_in_python(page, "s.step", len(TOUR) - 1)


def wait_in_python(page, expression, wanted):
    for _ in range(100):
        if execute(page, f"print({expression})") == str(wanted):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"{expression} never became {wanted}")


def test_a_click_links_a_tensor_across_the_panes(page, view):
    execute(page, "s.step = -1")
    box(view, "skip").click()
    expect(view.locator(".al-graph .al-edge-label.al-selected")).to_have_text("skip")
    expect(view.locator(".al-inspector")).to_contain_text("1,920 to 2,560")
    expect(view.locator(".al-inspector canvas")).to_be_visible()
    wait_in_python(page, "s.trace.labels.get(s.selected)", "skip")
    view.get_by_role("button", name="Price").click()
    expect(view.locator(".al-notice")).to_contain_text("Keeping skip alone")


def test_a_breakpoint(page, view):
    open_drawer(view, "Breakpoints")
    view.get_by_label("Break on").first.select_option("decision")
    view.get_by_label("What to break on").fill("gap tried")
    view.get_by_role("button", name="Add").click()
    gaps = [number for number, _ in TOUR.events(GapTried)]
    for label, wanted in (("Continue", gaps[0]), ("Continue", gaps[1]), ("Reverse", gaps[0])):
        view.get_by_role("button", name=label).click()
        expect(view).to_have_attribute("data-step", str(wanted))
    expect(view.locator(".al-callout")).to_contain_text("best so far")
    wait_in_python(page, "(s.step, len(s.view.breakpoints))", (gaps[0], 1))
    assert execute(page, "print(s.continue_())") == str(gaps[1])


def test_a_what_if_from_a_control(page, view):
    open_drawer(view, "What if")
    view.get_by_role("combobox", name="Kernels").select_option("reference")
    wanted = arenalab.plan(arenalab.example("tour"), kernels="reference").arena_bytes
    expect(view.locator(".al-notice")).to_contain_text(f"from 2,560 B to {wanted:,} B")
    expect(view.locator(".al-outcome")).to_contain_text(f"{wanted:,} B")


def test_dragging_a_tensor_onto_a_live_one_breaks_the_output(page, view):
    execute(page, "s.go_to('planned')")
    expect(view).to_have_attribute("data-step", str(TOUR.allocated))
    # Given a box that still slides, Playwright tries again from other scroll positions, even in the middle of a drag.
    page.wait_for_function("view => !view.getAnimations({ subtree: true }).length", arg=view.element_handle())
    box(view, "a").drag_to(box(view, "skip"))
    expect(view.locator(".al-notice")).to_contain_text("The outputs are broken.")
    expect(box(view, "skip")).to_have_class(re.compile("al-faulty"))


def test_the_upload(page, view, tmp_path):
    arenalab.example("alias_overwrite").save(tmp_path / "mön modèle.bin")
    (tmp_path / "page.tflite").write_text("<!doctype html>")
    for name, where, words in (("page.tflite", "notice", "web page"), ("mön modèle.bin", "trouble", "overwritten")):
        with page.expect_file_chooser() as chooser:
            view.get_by_role("button", name="Open").click()
        chooser.value.set_files(tmp_path / name)
        expect(view.locator(f".al-{where}")).to_contain_text(words)


def test_the_head_stays_in_sight_above_tiny_tensors(exported):
    g = arenalab.Graph()
    g.output(g.neg(g.input("x", (1,))))
    page = exported(g, runtime="micro")
    page.keyboard.press("End")
    expect(page.locator(".al-high-water")).to_have_text("head 32 B")
    assert share(page.locator(".al-at-high-water"), "bottom") <= 100


def test_an_exported_page_keeps_a_hostile_name_as_text(exported):
    g = arenalab.Graph(HOSTILE)
    g.output(g.op(HOSTILE, g.neg(g.input("x", (64,)), name=HOSTILE)))
    page = exported(g)
    for _ in range(len(arenalab.record(g))):
        page.keyboard.press("ArrowRight")
    page.get_by_label("Find a tensor").fill("onerror")
    page.keyboard.press("Enter")
    expect(page.locator(".al-full-name")).to_contain_text(HOSTILE)
    expect(page.locator(".al-model")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0


def test_stepping_by_phase_and_over_and_out_of_a_subgraph(exported):
    trace = arenalab.record(arenalab.example("loop"))
    call = next(number for number, _ in trace.events(Calling) if number > trace.allocated)
    done = next(number for number, _ in trace.events(Invoked) if number > call and not trace.steps[number].depth)
    page = exported(trace, step=call)
    page.keyboard.press("o")
    expect(page.locator(".al")).to_have_attribute("data-step", str(done))
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".al-graph header")).to_contain_text("Subgraph")
    page.keyboard.press("u")
    expect(page.locator(".al-graph header")).to_have_text("Graph")
    page.keyboard.press("PageUp")
    expect(page.locator(".al-sentence")).to_contain_text("Invocation 1 starts")


def test_play_runs_to_the_end(exported):
    page = exported(TOUR, step=len(TOUR) - 8)
    page.get_by_label("Steps a second").select_option("30")
    page.get_by_label("Play or pause").click()
    expect(page.locator(".al")).to_have_attribute("data-step", str(len(TOUR) - 1))
    expect(page.get_by_label("Play or pause")).to_have_attribute("aria-pressed", "false")


def test_a_long_graph_is_seen_through_a_window_that_finds_the_peak(exported):
    g = arenalab.Graph()
    x = g.input("x", (1, 16))
    for node in range(300):
        x = g.neg(x) if node != 250 else g.reduce_max(g.tile(x, [64, 1], name="wide"), [0], keep_dims=True)
    g.output(x)
    page = exported(g, step=arenalab.record(g).allocated)
    assert page.locator(PLACED).count() < 60
    page.keyboard.press("p")
    expect(page.locator(".al-node.al-now")).to_have_text("251REDUCE_MAX")
    page.keyboard.press("0")
    assert page.locator(PLACED).count() > 300


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_labels_contrast_and_reduced_motion(exported, scheme):
    page = exported(arenalab.example("alias_overwrite"), scheme, motion="reduce")
    unlabelled = "all => all.filter((e) => !(e.ariaLabel || e.labels.length || /\\w/.test(e.textContent))).length"
    assert page.locator(".al :is(button, input, select)").evaluate_all(unlabelled) == 0
    for key in [*["PageDown"] * 6, "ArrowLeft", "ArrowLeft", "i", "i", "i"]:
        page.keyboard.press(key)
        ratio, text = page.evaluate(WORST_CONTRAST)
        assert ratio >= 4.5, text
    assert page.locator(PLACED).first.evaluate("box => getComputedStyle(box).transitionDuration") == "0s"

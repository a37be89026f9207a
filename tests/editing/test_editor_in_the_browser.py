import re

import pytest
from playwright.sync_api import expect

import arenalab
from browser import KERNEL_IS_IDLE, UNFOLD, command, execute
from judges import SHARED, assert_same_plan

CELL = "jupyterapp.shell.currentWidget.content.widgets[1].model.sharedModel.getSource()"
PATIENT = {"timeout": 60_000}


def test_a_residual_block_is_built_by_keyboard_and_survives_reopening(lab, tmp_path):
    page = lab.run("import arenalab", "editor = arenalab.edit()\neditor")
    view, keys, entries = page.locator(".al"), page.keyboard, page.locator(".al-history li")

    def tab_to(name):
        while page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent") != name:
            keys.press("Tab")
            assert page.evaluate("!!document.activeElement.closest('.al-editor')")

    def enter(text, count):
        keys.type(text)
        keys.press("Enter")
        expect(entries).to_have_count(count, **PATIENT)

    view.press("a")
    enter("", 1)
    tab_to("conv")
    for count in (2, 3, 4):
        enter("", count)
    tab_to("add")
    enter("", 5)
    expect(view.get_by_label("input 1")).to_have_value("conv1")
    for key in ("Escape", "k", "e", "Control+a"):
        keys.press(key)
    enter("5", 6)
    expect(view.locator("[data-node=add1] .al-broken")).to_have_attribute("title", re.compile("do not broadcast"))
    for key in ("Escape", "z"):
        keys.press(key)
    expect(view.locator(".al-broken")).to_have_count(0, **PATIENT)
    expect(view.locator(".al-sizing")).to_be_visible()
    with page.expect_download() as download:
        view.get_by_role("button", name="Save").click()
    saved = arenalab.load(download.value.path())
    assert [node.op for node in saved.main.nodes] == ["CONV_2D"] * 3 + ["ADD"]
    assert saved.main.nodes[3].inputs == saved.main.nodes[2].outputs + saved.main.nodes[0].outputs
    assert_same_plan(saved.content, kernels="optimized")

    page.wait_for_function(f"{CELL}.includes('\"undone\": 1')")
    command(page, "docmanager:save")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.reload()
    page.wait_for_function(KERNEL_IS_IDLE)
    command(page, "notebook:run-all-cells")
    expect(entries).to_have_count(5, **PATIENT)
    assert execute(page, "print(editor.model.content.hex())") == saved.content.hex()
    view.get_by_role("button", name="Redo").click()
    expect(view.locator(".al-broken")).to_have_count(1, **PATIENT)
    assert page.errors == []


def test_the_peak_layer_is_shrunk_and_that_is_undone(lab):
    path = SHARED / "models/person_detect.tflite"
    g = arenalab.Graph()
    g.output(g.conv(g.depthwise(g.conv(g.input("x", (1, 48, 48, 8)), 16, size=1), stride=2), 8, size=1))
    model = path if path.exists() else arenalab.quantize(g).save(lab.folder / "built.tflite")
    needed = arenalab.plan(model, target="cortex-m4").needed_bytes
    page = lab.run("import arenalab", f"arenalab.edit({str(model)!r}, target='cortex-m4', budget={needed - 9000})")
    view, outcome = page.locator(".al"), page.locator(".al-outcome")
    expect(outcome).to_contain_text("does not fit", **PATIENT)
    boxes = view.locator(".al-plot .al-box.al-plain")
    boxes.evaluate_all("all => all.forEach((box) => (box.isOld = true))")
    view.get_by_label("filters").fill("8")
    page.keyboard.press("Enter")
    expect(outcome).to_contain_text(": fits", **PATIENT)
    expect(view.locator(".al-notice")).to_contain_text(re.compile("RAM −18,.*Flash −.*Work −"))
    assert boxes.evaluate_all("all => all.every((box) => box.isOld)")  # so they slide
    view.get_by_role("button", name="Python").click()
    expect(view.locator(".al-python")).to_contain_text("arenalab.plan(g, target='cortex-m4'", **PATIENT)
    page.keyboard.press("Escape")
    view.get_by_role("button", name="Undo").click()
    expect(outcome).to_contain_text(f"{needed:,} B of", **PATIENT)
    expect(view.locator(".al-sizing")).to_be_hidden()
    assert page.errors == []


@pytest.mark.parametrize("blocks", [2, 500])
def test_branches_lie_side_by_side_and_repeats_are_folded(browser, tmp_path, blocks):
    g = arenalab.Graph()
    x = g.input("x", (1, 8))
    for _ in range(blocks):
        x = g.add(g.reduce_max(g.tile(x, [8, 1]), [0], keep_dims=True), g.tanh(x))
    g.output(x)
    arenalab.to_html(g, tmp_path / "page.html", values=False, invocations=0)
    page = browser.new_page()
    page.add_init_script(UNFOLD)
    page.goto((tmp_path / "page.html").as_uri())
    left, right = (page.locator(".al-node", has_text=op).first.bounding_box() for op in ("TILE", "TANH"))
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]
    widths = page.locator(".al-edges path").evaluate_all("all => all.map((path) => path.getAttribute('stroke-width'))")
    assert (max(map(float, widths)) - 1) / (min(map(float, widths)) - 1) == pytest.approx(8, rel=0.1)
    expect(page.locator(".al-fold b")).to_have_text([re.compile("49. more blocks")] * (blocks > 2))
    if blocks > 2:
        page.locator(".al-fold").click()
        page.locator(".al-scroller").evaluate("pane => pane.scrollTo(0, pane.scrollHeight)")
        expect(page.locator(".al-node").last).to_have_text("1999ADD")
        assert page.locator(".al-node").count() < 30
    page.close()

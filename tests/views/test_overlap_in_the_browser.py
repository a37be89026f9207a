"""Overlap and strips, as the stepper draws them."""

from playwright.sync_api import expect

OVERLAP = """import arenalab
g = arenalab.Graph("chain")
g.output(g.depthwise(g.input("x", (1, 16, 16, 8)), name="y"))
result = arenalab.optimize(g, target="python", overlap=True, reuse_inputs=True)
arenalab.step(result.content, runtime="micro", at=-2)"""
STRIPS = """g = arenalab.Graph()
g.output(g.conv(g.conv(g.input("image", (1, 16, 8, 1)), 8, name="wide"), 2, name="y"))
arenalab.step(arenalab.in_strips(g, arenalab.Region(0, 1, [8])), runtime="micro", at=-3)"""


def test_boxes_interlock_and_strips_have_bands(lab):
    page = lab.run(OVERLAP, STRIPS)
    overlap, strips = page.locator(".al").first, page.locator(".al").nth(1)
    expect(strips.locator(".al-plot .al-strip-band")).to_have_count(2, timeout=60_000)
    for text in ("strip 2", "wide[", "A halo is"):
        expect(strips).to_contain_text(text)
    expect(overlap).to_contain_text("chain")
    expect(overlap.locator(".al-plot .al-slope")).to_have_count(2)
    overlap.get_by_text("Step in").click()
    expect(overlap).to_contain_text("This write is 544 B behind the lowest read.", timeout=30_000)
    assert [error for error in page.errors if "blob:" in error] == []
    page.close()

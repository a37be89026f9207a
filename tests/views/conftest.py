import pytest

import arenalab
from browser import PROJECTOR, UNFOLD


@pytest.fixture
def exported(browser, tmp_path):
    """Opens the exported page of a model, a trace or a stepper, with the network off."""
    context = browser.new_context(offline=True, viewport=PROJECTOR)
    context.add_init_script(UNFOLD)
    trouble, path = [], tmp_path / "page.html"

    def open_page(model, scheme="light", motion="no-preference", **options):
        model.to_html(path, **options) if hasattr(model, "view") else arenalab.to_html(model, path, **options)
        page = context.new_page()
        page.emulate_media(color_scheme=scheme, reduced_motion=motion)
        for name in ("pageerror", "dialog", "requestfailed"):
            page.on(name, lambda what: trouble.append(what))
        page.goto(path.as_uri())
        page.locator(".al").focus()
        return page

    yield open_page
    context.close()
    assert trouble == []

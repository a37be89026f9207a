"""Using the page that takes a file, wherever it is served from."""

import re
from base64 import b64encode
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from zipfile import ZipFile

from playwright.sync_api import expect

import arenalab
from judges import assert_same_plan

LAPTOP = {"width": 1280, "height": 720}
PATIENT = {"timeout": 60_000}
DROP = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  const letters = atob(content);
  dataTransfer.items.add(new File([new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at))], name));
  document.querySelector(".al-arena").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


class Files(SimpleHTTPRequestHandler):
    def log_request(self, code, *_):
        self.server.answered.append((self.command, self.path, int(code)))

    def log_message(self, *_):
        pass


@contextmanager
def plain_server(folder):
    """Plain files, below the server's root as on GitHub Pages."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder.parent)) as local:
        local.answered, local.home = [], f"http://127.0.0.1:{local.server_port}/{folder.name}/"
        Thread(target=local.serve_forever, daemon=True).start()
        yield local
        local.shutdown()


@contextmanager
def visitor(browser, home, **options):
    """A page in a new browser profile. `page.blocked` collects what was asked for outside `home`."""
    with browser.new_context(**{"viewport": LAPTOP, **options}) as context:
        page = context.new_page()
        page.set_default_timeout(300_000)
        page.blocked, page.errors = [], []
        page.on("pageerror", lambda error: page.errors.append(error.stack))

        def block(route):
            page.blocked.append(route.request.url)
            route.abort()

        context.route(re.compile(f"^(?!{re.escape(home)})"), block)
        yield page


def drop(page, name, content):
    page.evaluate(DROP, [name, b64encode(content).decode()])


def enter(field, text):
    field.fill(text)
    field.press("Enter")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    return download.value.path()


def take_a_model_to_firmware(page, content, folder):
    """Drop it, get the verdict, optimize it, shrink its peak layer, undo, reload, and download its firmware."""
    headline, entries = page.locator(".al-home-verdict b"), page.locator(".al-history li")
    model = arenalab.load(content, "mine.tflite")
    budget = arenalab.plan(model, target="esp32-s3").needed_bytes - 1
    drop(page, model.name, content)
    expect(headline).to_contain_text(model.name, **PATIENT)
    page.get_by_label("Board").select_option("esp32-s3")
    enter(page.get_by_label("Budget"), str(budget))
    too_large = arenalab.verdict(model, budget, target="esp32-s3").headline
    expect(headline).to_have_text(too_large, **PATIENT)

    page.get_by_role("button", name="Edit", exact=True).click()
    enter(page.get_by_label("filters"), "2")
    expect(headline).to_contain_text("fits in", **PATIENT)
    page.get_by_role("button", name="Firmware").click()
    expect(page.locator(".al-notice.al-failed")).to_contain_text("for sizing only", **PATIENT)
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(headline).to_have_text(too_large, **PATIENT)

    page.reload()
    expect(headline).to_have_text(too_large, **PATIENT)
    expect(entries).to_have_count(2)
    expect(page.get_by_role("button", name="Redo")).to_be_enabled()
    page.get_by_role("button", name="Link").click()
    expect(page.locator(".al-notice.al-failed")).to_contain_text("never carries your own file", **PATIENT)

    page.get_by_role("button", name="Firmware").click()
    with ZipFile(downloaded(page, "Download")) as archive:
        got = {name.removeprefix("mine_firmware/"): archive.read(name) for name in archive.namelist()}
    written = arenalab.to_firmware(model, folder, target="esp32-s3").files
    wanted = {path.relative_to(folder).as_posix(): path.read_bytes() for path in written}
    differing = {name for name in got | wanted if got.get(name) != wanted.get(name)}
    # A self-test's floats are computed, and WebAssembly rounds them otherwise. They have a tolerance.
    assert got.keys() == wanted.keys() and differing <= {"mine_model_self_test.cpp"}, differing
    page.keyboard.press("Escape")


def build_a_residual_block(page):
    """Returns its link."""
    entries = page.locator(".al-history li")
    page.get_by_label("Examples").select_option(label="An empty graph")
    expect(page.get_by_role("button", name="conv", exact=True)).to_be_disabled(**PATIENT)
    for count, layer in enumerate(["input", "conv", "conv", "conv", "add"], 1):
        page.get_by_role("button", name=layer, exact=True).click()
        expect(entries).to_have_count(count, **PATIENT)
    saved = arenalab.load(downloaded(page, "Save"))
    assert saved.main.nodes[3].inputs == saved.main.nodes[2].outputs + saved.main.nodes[0].outputs
    assert_same_plan(saved.content, kernels="optimized")
    page.locator(".al[role=group]").press("ArrowLeft")
    page.get_by_role("button", name="Link").click()
    link = page.locator("dialog pre").inner_text()
    page.keyboard.press("Escape")
    return link


def assert_alike(page, other):
    expect(other.locator(".al-history li")).to_have_text(page.locator(".al-history li").all_text_contents(), **PATIENT)
    expect(other.locator(".al-sentence")).to_have_text(page.locator(".al-sentence").text_content())
    expect(other.locator(".al-counter")).to_have_text(page.locator(".al-counter").text_content())

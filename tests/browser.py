"""Real JupyterLab in real Chromium."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener
from uuid import uuid4

import nbformat

PROJECTOR = {"width": 1280, "height": 800}
KERNEL_IS_IDLE = """() => {
  const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
  return kernel?.connectionStatus === "connected" && kernel.status === "idle";
}"""
UNFOLD = "localStorage.setItem('arenalab.unfolded', 'true')"  # as for a reader who has once pressed More
SETTINGS = {
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},  # or cells off screen are not rendered
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
}


def chromium_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=["--disable-background-networking"])
        yield browser
        browser.close()


class Lab:
    def __init__(self, browser, folder, port, token):
        self.browser, self.folder, self.url, self.token = browser, folder, f"http://127.0.0.1:{port}", token

    def run(self, *cells, **options):
        """A page with a new notebook of these cells, all run."""
        return self.open(self.write(*cells), **options)

    def write(self, *cells):
        name = f"{uuid4().hex[:8]}.ipynb"
        kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = kernelspec
        nbformat.write(notebook, self.folder / name)
        return name

    def open(self, name, dark=False, viewport=PROJECTOR, run=True, unfolded=False):
        """`page.errors` collects the scripts' uncaught exceptions."""
        page = self.browser.new_page(viewport=viewport)
        page.set_default_timeout(90_000)
        page.add_init_script(UNFOLD if unfolded else "")
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(error.stack))
        page.goto(f"{self.url}/lab/workspaces/{uuid4().hex}/tree/{name}?token={self.token}")
        page.wait_for_function(KERNEL_IS_IDLE)
        command(page, "apputils:change-theme", theme=f"JupyterLab {'Dark' if dark else 'Light'}")
        page.wait_for_selector(f"body[data-jp-theme-light='{str(not dark).lower()}']", state="attached")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        page.evaluate("jupyterapp.shell.collapseLeft()")
        if run:
            command(page, "notebook:run-all-cells")
        return page


def command(page, name, **arguments):
    page.evaluate("async ([name, args]) => { await jupyterapp.commands.execute(name, args); }", [name, arguments])


def execute(page, code):
    """Run code in the notebook's kernel, and return what it prints."""
    return page.evaluate(
        """async (code) => {
          const future = jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code });
          let text = "";
          future.onIOPub = ({ content }) => { text += content.text ?? content.evalue ?? ""; };
          await future.done;
          return text.trim();
        }""",
        code,
    )


@contextmanager
def jupyter_lab(browser, folder, launch=(sys.executable, "-m", "jupyterlab")):
    """A server on the loopback address that keeps all its state in `folder`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], uuid4().hex
    state = folder / ".jupyter"
    for name, values in SETTINGS.items():
        path = state / "settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    homes = {"JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "spaces", "JUPYTER_RUNTIME_DIR": "run"}
    flags = f"""--no-browser --allow-root --ip=127.0.0.1 --port={port} --IdentityProvider.token={token}
        --LabApp.expose_app_in_browser=True --LabApp.news_url=None --LabApp.extension_manager=readonly
        --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate --ServerApp.port_retries=0"""
    with (state / "server.log").open("w") as log:
        server = subprocess.Popen(
            [*launch, *flags.split()],
            cwd=folder,
            env=os.environ | {name: str(state / home) for name, home in homes.items()},
            stdout=log,
            stderr=log,
        )
        try:
            wait_for_server(f"http://127.0.0.1:{port}/api", server)
            yield Lab(browser, folder, port, token)
        finally:
            server.terminate()
            server.wait()


def wait_for_server(url, server):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return build_opener(ProxyHandler({})).open(url).close()
        except URLError:
            time.sleep(0.2)
    raise RuntimeError("JupyterLab did not start")


TYPED_PLANNER = """import arenalab


def stacked(buffers, alignment):
    offsets = {}
    cursor = 0
    for buffer in buffers:
        offsets[buffer.id] = cursor
        cursor += -(-buffer.size // alignment) * alignment
    return offsets


s = arenalab.step(arenalab.example("chain"), planner=stacked, at="ExecuteAllocations")
s"""


def step_through_a_typed_planner(view):
    """In, on, back and out, in the stepper that `TYPED_PLANNER` shows."""
    from playwright.sync_api import expect

    marked, placed = view.locator(".al-source .al-now"), view.locator(".al-plot .al-plain, .al-plot .al-pinned")
    placed = placed.and_(view.locator(":not(.al-waiting, .al-hovering)"))
    step = view.get_attribute("data-step")
    view.press("i")
    expect(marked).to_have_text("offsets = {}", timeout=60_000)
    for _ in range(8):
        view.press("i")
    expect(marked).to_have_text("for buffer in buffers:")
    expect(placed).to_have_count(2)
    cursor = view.locator("[data-variable=cursor].al-changed span").inner_text()
    expect(view.locator(".al-callout.al-pointer")).to_have_text(f"cursor = {int(cursor):,}")
    for _ in range(2):
        view.press("ArrowLeft")
    expect(placed).to_have_count(1)
    view.press("u")
    expect(view.locator(".al-variables")).to_be_hidden()
    expect(view).to_have_attribute("data-step", step)

"""The stepper's main path in Debian's Firefox. Playwright needs a patched one, so this speaks WebDriver BiDi itself."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager

import pytest
from websocket import create_connection

from browser import KERNEL_IS_IDLE, TYPED_PLANNER, jupyter_lab

LEFT, END = "\ue012", "\ue010"


class Tab:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, expression):
        found = self.send("script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True)
        return found.get("result", {}).get("value")

    def wait_for(self, expression, wanted=True):
        deadline = time.monotonic() + 120
        while (found := self.evaluate(expression)) != wanted:
            assert time.monotonic() < deadline, (expression, found)
            time.sleep(0.2)

    def shows(self, selector, text):
        self.wait_for(f"document.querySelector('{selector}')?.innerText", text)

    def press(self, keys):
        self.evaluate("document.querySelector('.al').focus()")
        actions = [{"type": type, "value": key} for key in keys for type in ("keyDown", "keyUp")]
        self.send(
            "input.performActions", context=self.context, actions=[{"type": "key", "id": "k", "actions": actions}]
        )


@contextmanager
def firefox(profile):
    profile.mkdir()
    command = ["firefox-esr", "--headless", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))[0]
            with closing(create_connection(f"{address}/session", suppress_origin=True, timeout=120)) as socket:
                yield Tab(socket)
        finally:
            process.terminate()


@pytest.mark.browser
def test_stepping_in_and_a_what_if(tmp_path):
    if not shutil.which("firefox-esr"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Firefox is not on the PATH")
    with jupyter_lab(None, tmp_path) as lab, firefox(tmp_path / "profile") as tab:
        url = f"{lab.url}/lab/tree/{lab.write(TYPED_PLANNER)}?token={lab.token}"
        tab.send("browsingContext.navigate", context=tab.context, url=url, wait="complete")
        tab.wait_for(f"({KERNEL_IS_IDLE})()")
        tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        tab.shows(".al-pane.al-arena .al-title small", "offsets over nodes")

        tab.press("i" * 9)
        tab.shows(".al-source .al-now", "for buffer in buffers:")
        cursor = int(tab.evaluate("document.querySelector('[data-variable=cursor] span').innerText"))
        tab.shows(".al-callout.al-pointer", f"cursor = {cursor:,}")
        tab.press(f"xmu{END}{LEFT}i")
        tab.shows(".al-variables header", "How it comes about")
        assert tab.evaluate("document.querySelectorAll('.al-plane canvas').length") == 2

        tab.evaluate("[...document.querySelectorAll('.al-what-if label')].at(-1).control.click()")
        tab.shows(".al-option", "preserve all tensors")

"""`arenalab open`, in Chromium with every other address blocked."""

import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import arenalab
from arenalab.graph.flatbuffer.writer import flatbuffer
from home_page import PATIENT, assert_alike, build_a_residual_block, downloaded, drop, take_a_model_to_firmware, visitor
from judges import SHARED, needs_shared

UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "a"}


@contextmanager
def opened(*words):
    command = [sys.executable, "-m", "arenalab", "open", "--no-browser", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def home():
    with opened() as address:
        yield address


@pytest.fixture
def page(browser, home):
    with visitor(browser, home) as page:
        page.goto(home)
        yield page
    assert page.blocked == [] and page.errors == []


def content_of(name):
    return flatbuffer(arenalab.load(arenalab.example(name)))


@pytest.mark.parametrize("name", ["chain", pytest.param("person_detect", marks=needs_shared)])
def test_a_dropped_model_is_judged_edited_and_taken_to_firmware(page, tmp_path, name):
    content = content_of(name) if name in arenalab.example() else (SHARED / f"models/{name}.tflite").read_bytes()
    take_a_model_to_firmware(page, content, tmp_path)


def test_a_hand_built_graph_survives_a_reload_and_travels_in_a_link(page, browser, home):
    link = build_a_residual_block(page)
    assert link.startswith("#")  # with no token
    page.reload()
    expect(page.locator(".al-history li")).to_have_count(5, **PATIENT)
    with visitor(browser, home) as other:
        other.goto(home + link)
        assert_alike(page, other)
        other.goto(home + link[:40])
        expect(other.locator(".al-notice.al-failed")).to_contain_text("cut short", **PATIENT)


def test_the_optimized_model_and_the_page_are_downloaded(page):
    drop(page, "<i>mine.tflite", content_of("fragmented"))
    expect(page.locator(".al-home-verdict")).to_contain_text("<i>mine.tflite", **PATIENT)
    page.get_by_label("Board").select_option("cortex-m4")
    page.get_by_role("button", name="Optimize").click()
    plan = arenalab.plan(downloaded(page, "Download"), target="cortex-m4")
    assert plan.needed_bytes < arenalab.plan(arenalab.example("fragmented"), target="cortex-m4").needed_bytes
    page.get_by_role("button", name="Open it here").click()
    expect(page.locator(".al-home-verdict")).to_contain_text(f"{plan.needed_bytes:,} B", **PATIENT)
    assert "mine_optimized.tflite · arenalab</title>" in downloaded(page, "Page").read_text(encoding="utf-8")


def test_a_reload_that_would_lose_work_asks_first(page):
    g = arenalab.Graph()
    g.output(g.dense(g.input("x", (1, 1100)), 1000))
    drop(page, "large.tflite", flatbuffer(arenalab.load(g)))
    expect(page.locator(".al-model")).to_have_text("large.tflite", **PATIENT)
    page.get_by_role("button", name="Edit", exact=True).click()
    page.get_by_role("button", name="relu", exact=True).click()
    expect(page.locator(".al-history li")).to_have_count(1, **PATIENT)
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.reload()
    expect(page.locator(".al-notice")).to_contain_text("Open it again")
    assert asked == ["beforeunload"]


def test_a_named_model_is_shown_and_still_steps_once_python_has_stopped(browser, tmp_path):
    (path := tmp_path / "named.tflite").write_bytes(content_of("chain"))
    with browser.new_page() as page:
        with opened(path) as address:
            page.goto(address)
            page.get_by_label("Board").select_option("rp2040")
            headline = arenalab.verdict(path, target="rp2040").headline
            expect(page.locator(".al-home-verdict b")).to_have_text(headline, **PATIENT)
        expect(page.locator(".al-notice")).to_contain_text("Run arenalab open again", **PATIENT)
        view = page.locator(".al[role=group]")
        view.press("Home")
        expect(view).to_have_attribute("data-step", "0")


@pytest.mark.parametrize(("name", "headers", "fine"), [("", {}, 200), ("home.js", {}, 200), ("python", UPGRADE, 101)])
def test_it_answers_only_its_own_page_with_the_token(home, name, headers, fine):
    own = urlsplit(home)

    def status(path=own.path, **more):
        connection = HTTPConnection(own.netloc)
        connection.request("GET", path + name, headers=headers | more)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    assert own.hostname == "127.0.0.1" and status() == fine
    assert status("/wrong/") == status(Host="other.invalid") == status(Origin="http://other.invalid") == 403

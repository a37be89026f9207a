import os

import pytest

from browser import chromium, chromium_path, jupyter_lab


@pytest.fixture(scope="module")
def browser():
    if chromium_path() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    with jupyter_lab(browser, tmp_path_factory.mktemp("lab")) as served:
        yield served


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")

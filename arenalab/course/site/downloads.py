"""What a site is made of, fetched once, checked against pinned hashes and kept in the user's cache."""

import re
import subprocess
import sys
from pathlib import Path

import pooch

from arenalab.common.errors import DownloadError
from arenalab.course.downloads import fetch

PINS = Path(__file__).with_name("requirements.txt")
PIP_FLAGS = "--no-deps --only-binary=:all: --platform=pyemscripten_2026_0_wasm32 --python-version=3.14"
PYODIDE = "https://registry.npmjs.org/pyodide/-/pyodide-314.0.8.tgz"  # the release that the pinned kernel is made for
PYODIDE_SHA256 = "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb"


def cache() -> Path:
    return Path(pooch.os_cache("arenalab"), "site")


def pyodide() -> Path:
    """The archive of Python for the browser."""
    return fetch(PYODIDE, PYODIDE_SHA256, cache() / Path(PYODIDE).name, "Pyodide, MPL-2.0")


def wheels() -> list[Path]:
    """pip fetches them, so that the user's own index and proxy are used."""
    pinned = re.findall(r"sha256:(\w+)", PINS.read_text(encoding="utf-8"))
    if not (found := _cached()).keys() >= set(pinned):
        command = [sys.executable, "-m", "pip", "download", *PIP_FLAGS.split(), "--require-hashes"]
        if subprocess.run([*command, "-r", PINS, "-d", cache()], stdout=sys.__stderr__).returncode:
            raise DownloadError("pip could not download the site's wheels, and says why above. Try again when it can.")
        found = _cached()
    return [found[sha256] for sha256 in pinned]


def _cached() -> dict[str, Path]:
    return {pooch.file_hash(str(path)): path for path in cache().glob("*.whl")}

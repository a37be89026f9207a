"""Putting JupyterLite, the browser's Python and the notebooks together."""

import json
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from arenalab.common.errors import StateError, UsageError
from arenalab.common.files import make_folder
from arenalab.course.lesson_files import TOUR, lessons
from arenalab.course.site import downloads
from arenalab.course.site.publishing import publish, require_free
from arenalab.course.site.python import KERNEL, write_python

PYTHON = "static/pyodide"
FRONT_ENDS = (KERNEL, "anywidget", "jupyterlab_widgets", "plotly")  # the wheels that hold an extension of JupyterLab
SETTINGS = {
    "@jupyterlab/docmanager-extension:plugin": {"autosaveInterval": 5},  # seconds; a tab is closed without a thought
    "@jupyterlab/notebook-extension:tracker": {"autoStartDefaultKernel": True},
}
ENVIRONMENT = {"PLOTLY_RENDERER": "plotly_mimetype"}  # or it would also paste its whole script into the notebook
ICON = (
    '<link rel="icon" href="data:,">'  # until JupyterLite sets its own, or the browser asks the server's root for one
)
# The home page is also where JupyterLite's pages look for their settings, so it keeps its element for them.
HOME = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>arenalab</title>
{ICON}
<meta http-equiv="refresh" content="0; url=lab/index.html?path={TOUR}">
<script id="jupyter-config-data" type="application/json" data-jupyter-lite-root=".">{{}}</script>
<a href="lab/index.html?path={TOUR}">Open the course</a>
</html>
"""


def build_site(folder: Path, tell: Callable[[str], None] = print) -> Path:
    """Returns the folder's absolute path. A failure leaves the folder as it was."""
    if not find_spec("jupyterlite_core"):
        raise UsageError('Building the site needs the site extra. Run pip install ".[site]" in a clone of arenalab.')
    folder = make_folder(folder)
    require_free(folder, ["index.html", "lab", "files"])  # the likeliest to be taken, before the wait
    tell(f"1/4 Finding Python for the browser, and its packages. They are kept in {downloads.cache()}.")
    pyodide, wheels = downloads.pyodide(), downloads.wheels()
    with TemporaryDirectory(prefix="arenalab-") as scratch:
        source = Path(scratch)
        tell(f"2/4 Packing arenalab and {len(wheels)} packages.")
        packages = write_python(source / "python", pyodide, wheels)
        tell(f"3/4 Building JupyterLite around {len(lessons())} notebooks.")
        site = _jupyterlite(source, packages, [wheel for wheel in wheels if wheel.name.startswith(FRONT_ENDS)])
        (source / "python").rename(site / PYTHON)
        (site / "index.html").write_text(HOME, encoding="utf-8")
        lab = site / "lab" / "index.html"
        lab.write_bytes(lab.read_bytes().replace(b"<head>", f"<head>{ICON}".encode(), 1))
        (site / ".nojekyll").touch()  # or GitHub Pages would drop files whose names start with an underscore
        tell("4/4 Writing the site.")
        publish(site, folder)
    return folder


def _jupyterlite(source: Path, packages: list[str], front_ends: list[Path]) -> Path:
    kernel = {
        "pyodideUrl": f"./{PYTHON}/pyodide.mjs",
        "disablePyPIFallback": True,  # a missing package fails at once, and nothing is asked of the network
        "loadPyodideOptions": {"packages": packages, "env": ENVIRONMENT},
    }
    page = {
        "appName": "arenalab",
        "exposeAppInBrowser": True,
        "litePluginSettings": {"@jupyterlite/pyodide-kernel-extension:kernel": kernel},
    }
    build = {
        "apps": ["lab"],
        "contents": list(map(str, lessons())),
        "federated_extensions": list(map(str, front_ends)),
        "ignore_sys_prefix": True,  # the user's own extensions
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
        "output_dir": str(source / "site"),
    }
    for name, content in {
        "jupyter-lite.json": {"jupyter-lite-schema-version": 0, "jupyter-config-data": page},
        "jupyter_lite_config.json": {"LiteBuildConfig": build},
        "overrides.json": SETTINGS,
    }.items():
        (source / name).write_text(json.dumps(content), encoding="utf-8")
    command = [sys.executable, "-m", "jupyterlite_core", "build"]
    built = subprocess.run(command, cwd=source, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if built.returncode:
        raise StateError(f"JupyterLite's build failed, so nothing was written. It ended:\n{built.stdout[-2000:]}")
    (source / "site" / PYTHON).parent.mkdir(exist_ok=True)
    return source / "site"

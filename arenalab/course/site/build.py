"""Putting the home page, JupyterLite, the browser's Python and the notebooks together."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from arenalab.common.errors import StateError, UsageError
from arenalab.common.files import make_folder
from arenalab.course.examples import example
from arenalab.course.lesson_files import TOUR, course_files, lessons
from arenalab.course.site import downloads
from arenalab.course.site.publishing import publish, require_free
from arenalab.course.site.python import KERNEL, write_python
from arenalab.home.page import page_files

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
# JupyterLite's pages look for their settings in the home page, so it has an element for them.
FOR_JUPYTERLITE = '<script id="jupyter-config-data" type="application/json" data-jupyter-lite-root=".">{}</script>'
WEB = Path(__file__).parent / "web"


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
        _add_own_pages(site)
        (site / ".nojekyll").touch()  # or GitHub Pages would drop files whose names start with an underscore
        tell("4/4 Writing the site.")
        publish(site, folder)
    return folder


def _add_own_pages(site: Path) -> None:
    addresses = {"worker": f"{PYTHON}/worker.js", "course": f"lab/index.html?path={TOUR}"}
    for name, text in page_files(example, None, FOR_JUPYTERLITE, **addresses).items():
        (site / name).write_text(text, encoding="utf-8")
    shutil.copyfile(WEB / "worker.js", site / addresses["worker"])
    shutil.copyfile(WEB / "lab.js", site / "lab" / "arenalab.js")
    lab, added = site / "lab" / "index.html", f'{ICON}<script type="module" src="arenalab.js"></script>'
    lab.write_bytes(lab.read_bytes().replace(b"<head>", f"<head>{added}".encode(), 1))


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
        "contents": list(map(str, course_files())),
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

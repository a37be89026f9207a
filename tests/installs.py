"""The last commit, installed in each documented way into a fresh environment, and used. Run by scripts/installs.

OLDEST_PYTHON, NEWEST_PYTHON and BINDER_PYTHON each take a version for uv to find, or an interpreter's path.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from browser import KERNEL_IS_IDLE, PROJECTOR, command, jupyter_lab

ROOT = Path(__file__).parents[1]
OLDEST = os.environ.get("OLDEST_PYTHON", "3.10")
NEWEST = os.environ.get("NEWEST_PYTHON", "3.15")
BINDER = os.environ.get("BINDER_PYTHON", (ROOT / "binder/runtime.txt").read_text().strip().removeprefix("python-"))
RUNTIMES = ("litert", "micro")
NO_BROWSER = ("--quiet", "--tb=short", "-m", "not browser")
SKIPPED_FOR_A_RUNTIME = r"(?im)^SKIPPED \S+ \S+ .*(litert|micro)"
REPORTED = ("numpy", "jupyterlab", "notebook", "plotly", "anywidget", "ai-edge-litert", "tflite-micro")
LAST_CELL_RAN = """() => {
  const cells = [...jupyterapp.shell.currentWidget.model.cells];
  const code = cells.filter((cell) => cell.type === "code" && cell.sharedModel.source.trim());
  return code.at(-1).executionCount || document.querySelector("[data-mime-type$='jupyter.stderr'] .ansi-red-fg");
}"""
HOLD_OPEN = """
import contextlib, sys, nbclient, nbformat, psutil
with contextlib.ExitStack() as kernels:
    for path in sys.argv[1:]:
        client = nbclient.NotebookClient(nbformat.read(path, 4), shutdown_kernel="immediate")
        kernels.enter_context(client.setup_kernel())
        for number, cell in enumerate(client.nb.cells):
            client.execute_cell(cell, number)
    for kernel in psutil.Process().children():
        print(kernel.memory_full_info().pss)  # pages that kernels share count once in the sum
"""


def run(*words, cwd=None):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"{words}\n{done.stdout[-20_000:]}\n{done.stderr[-5_000:]}"
    return done.stdout


class Install:
    """A new environment, a clone and a home for Jupyter's files, all outside the checkout."""

    def __init__(self, folder):
        self.clone, self.bin, self.home = folder / "clone", folder / "env" / "bin", folder / "jupyter"
        self.python = self.bin / "python"
        self.path = f"PATH={self.bin}{os.pathsep}{os.environ['PATH']}"
        run("git", "clone", ROOT, self.clone)

    def create(self, python):
        run("uv", "venv", "--seed", "--python", python, self.bin.parent)

    def uv(self, *words):
        run("uv", "pip", "install", "--python", self.python, *words, cwd=self.clone)

    def pip(self, *words):
        run(self.python, "-m", "pip", "install", "--prefer-binary", *words, cwd=self.clone)

    def report(self):
        packages = json.loads(run("uv", "pip", "list", "--python", self.python, "--format", "json"))
        versions = [f"{package['name']} {package['version']}" for package in packages if package["name"] in REPORTED]
        print(f"\n{run(self.python, '--version').strip()}: {', '.join(versions)}")


def oldest_from_wheel(install):
    install.create(OLDEST)
    run("uv", "build", "--python", install.python, cwd=install.clone)  # by way of the source distribution
    extras = [f"--extra={extra}" for extra in ("solver", "test", *RUNTIMES)]
    install.uv("--resolution=lowest-direct", "-r", "pyproject.toml", *extras, "notebook>=7.2")
    install.uv("--no-deps", *install.clone.glob("dist/*.whl"))


def newest_from_git(install):
    """With no extras, as most people install it."""
    install.create(NEWEST)
    install.pip(f"git+{install.clone.as_uri()}", "notebook")


def binder(install):
    """What repo2docker does with binder/, less its base image."""
    install.create(BINDER)
    install.pip("-r", "binder/requirements.txt")
    run("env", install.path, f"JUPYTERLAB_WORKSPACES_DIR={install.home}", "binder/postBuild", cwd=install.clone)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    made = {}

    def once(way):
        if way not in made:
            install = Install(tmp_path_factory.mktemp(way.__name__))
            way(install)
            install.report()
            made[way] = install
        return made[way]

    return once


@pytest.fixture(params=[oldest_from_wheel, newest_from_git, binder])
def install(request, installed):
    return installed(request.param)


def visit(browser, url):
    page = browser.new_page(viewport=PROJECTOR)
    page.set_default_timeout(180_000)
    page.goto(url)
    return page


def assert_steps(page):
    stepper = page.locator(".al[data-step]").first
    step = int(stepper.get_attribute("data-step"))
    stepper.press("ArrowLeft" if step else "ArrowRight")
    assert int(stepper.get_attribute("data-step")) == abs(step - 1)
    page.close()


def assert_runs_the_tour(page):
    page.wait_for_function(KERNEL_IS_IDLE)
    assert page.evaluate("jupyterapp.shell.currentWidget.context.path").endswith("00-tour.ipynb")
    command(page, "notebook:run-all-cells")
    page.wait_for_function(LAST_CELL_RAN)
    outputs = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells.flatMap(cell => cell.outputs ?? [])")
    assert [output for output in outputs if output["output_type"] == "error" or output.get("name") == "stderr"] == []
    if any("application/vnd.plotly.v1+json" in output.get("data", {}) for output in outputs):
        page.wait_for_selector(".js-plotly-plot .main-svg", state="attached")
    assert_steps(page)


def test_the_command_line(install, browser, tmp_path):
    def arenalab(words):
        return run(install.bin / "arenalab", *words.split(), cwd=tmp_path)

    assert json.loads(arenalab("plan example:resnet --json"))["arena_bytes"] > 0
    arenalab("optimize example:fragmented -o small.tflite --seconds 1")
    arenalab("check small.tflite --runtime micro")
    (tmp_path / "in.csv").write_text("id,lower,upper,size\na,0,2,4\nb,1,3,4\nc,2,4,4\n")
    arenalab("pack in.csv --capacity 8 -o out.csv")
    arenalab("export small.tflite -o page.html")
    assert_steps(visit(browser, (tmp_path / "page.html").as_uri()))


def test_the_whole_course(install, browser, tmp_path):
    run(install.bin / "arenalab", "course", "-o", "pages", cwd=tmp_path)
    assert len(list(tmp_path.glob("pages/[0-9]*.html"))) == len(list(install.clone.glob("notebooks/*.ipynb")))
    assert_steps(visit(browser, (tmp_path / "pages" / "00-tour.html").as_uri()))


def test_the_tour_in_jupyterlab_and_notebook_7(install, browser, tmp_path):
    with jupyter_lab(browser, tmp_path, [install.bin / "arenalab", "lab", "--jupyter"]) as lab:
        assert_runs_the_tour(visit(browser, f"{lab.url}/?token={lab.token}"))
    launch = [install.bin / "jupyter-notebook", "--JupyterNotebookApp.expose_app_in_browser=True"]
    with jupyter_lab(browser, tmp_path, launch) as lab:
        assert_runs_the_tour(visit(browser, f"{lab.url}/notebooks/arenalab-course/00-tour.ipynb?token={lab.token}"))


def test_binder_opens_on_the_tour(installed, browser):
    install = installed(binder)
    launch = ["binder/start", install.bin / "jupyter-lab", f"--LabApp.workspaces_dir={install.home}"]
    with jupyter_lab(browser, install.clone, launch) as lab:
        assert_runs_the_tour(visit(browser, f"{lab.url}/lab?token={lab.token}"))


def test_binder_holds_every_lesson_open_at_once(installed, tmp_path):
    install = installed(binder)
    notebooks = sorted(install.clone.glob("notebooks/*.ipynb"))
    held = run(install.clone / "binder/start", install.python, "-c", HOLD_OPEN, *notebooks, cwd=tmp_path)
    mebibytes = [int(line) >> 20 for line in held.split()]
    print(f"\nThe kernels take {sum(mebibytes)} MiB together: {mebibytes}")
    assert sum(mebibytes) < 1700  # of 2,048, which leaves room for the server


def test_repo2docker_reads_binder():
    dockerfile = run("uv", "tool", "run", "jupyter-repo2docker", "--no-build", ROOT)
    for used in ("binder/requirements.txt", "binder/postBuild", "binder/start"):
        assert used in dockerfile


def test_scripts_lab_on_a_fresh_clone(browser, tmp_path):
    clone = Install(tmp_path).clone
    run(clone / "scripts/install", "solver")  # as scripts/lab would, but outside the wait for its server
    with jupyter_lab(browser, clone, ["scripts/lab", "--jupyter"]) as lab:
        assert_runs_the_tour(visit(browser, f"{lab.url}/?token={lab.token}"))


def test_the_suite_on_the_oldest_versions(installed):
    install = installed(oldest_from_wheel)
    summary = run("env", install.path, "pytest", *NO_BROWSER, cwd=install.clone)
    print(summary.splitlines()[-1])
    assert not re.search(SKIPPED_FOR_A_RUNTIME, summary)


def test_scripts_test_on_the_newest_python(tmp_path):
    """The real runtimes may have no wheel for it. Then their tests skip, and say so."""
    install = Install(tmp_path)
    install.create(NEWEST)
    words = ["scripts/test", *NO_BROWSER, "--numprocesses=0"]
    summary = run("env", "-u", "CI", f"PYTHON={install.python}", *words, cwd=install.clone)
    print(summary.splitlines()[-1])
    both = all((install.clone / ".venv" / f"installed-{runtime}").exists() for runtime in RUNTIMES)
    assert both or re.search(SKIPPED_FOR_A_RUNTIME, summary)

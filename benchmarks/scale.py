"""Whole commands, timed beside the first release and the real LiteRT: python benchmarks/scale.py

A time is the least CPU time of several alternating rounds, with bytecode cached as it is for a user.
It takes about two minutes. The exit status is 1 if a figure is past its target.
"""

import argparse
import gc
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from ai_edge_litert.interpreter import Interpreter, OpResolverType

import arenalab

Work = Callable[[], object]
HERE = Path(__file__).resolve().parents[1]
RELEASE = "86d28f8"
SMALL, LARGE, WIDE, MEGABYTES = 1_000, 10_000, 1_500, 40

# A child's peak counts its parent's at the fork, so a small process starts the command and reports on it.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)"""


def residual_chain(nodes: int) -> bytes:
    """Blocks of two layers, an activation and a sum with the block's input."""
    g = arenalab.Graph("chain")
    x = g.input("x", (1, 16))
    for _ in range(nodes // 4):
        x = g.add(x, g.dense(g.tanh(g.dense(x, 32)), 16))
    g.output(x)
    return g.to_bytes()


def wide(branches: int) -> bytes:
    """Every branch's result is alive until they are joined, ten at a time since Micro joins no more."""
    g = arenalab.Graph("wide")
    x = g.input("x", (1, 16))
    parts = [g.dense(x, 4 + branch % 37) for branch in range(branches)]
    g.output(*(g.concatenation(*parts[first : first + 10], axis=1) for first in range(0, branches, 10)))
    return g.to_bytes()


def heavy(megabytes: int) -> bytes:
    g = arenalab.Graph("heavy")
    x = g.input("x", (1, 500))
    for _ in range(megabytes):
        x = g.dense(x, 500)
    g.output(x)
    return g.to_bytes()


def planning(model: object, **options: object) -> Work:
    return lambda: arenalab.plan(model, **options).arena_bytes


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(work: Work) -> float:
    gc.collect()
    start = cpu_seconds()
    work()
    return cpu_seconds() - start


class Bench:
    def __init__(self, folder: Path, release: Path | None, rounds: int) -> None:
        self.folder, self.rounds, self.missed = folder, rounds, False
        self.release = release.resolve() if release else self.check_out(RELEASE)

    def check_out(self, commit: str) -> Path:
        subprocess.run(["git", "archive", "-o", self.folder / "release.zip", commit, "arenalab"], cwd=HERE, check=True)
        shutil.unpack_archive(self.folder / "release.zip", self.folder / "release")
        return self.folder / "release"

    def file(self, name: str, content: bytes) -> Path:
        (path := self.folder / f"{name}.tflite").write_bytes(content)
        return path

    def python(self, *words: str | Path, package: Path = HERE) -> Callable[[], str]:
        cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")}
        env = os.environ | cached | {"PYTHONPATH": str(package), "OPENBLAS_NUM_THREADS": "1"}
        return lambda: subprocess.check_output([sys.executable, *words], cwd=self.folder, env=env, text=True)

    def plan(self, *words: str | Path, package: Path = HERE) -> Work:
        return self.python("-m", "arenalab", "plan", *words, package=package)

    def compare(self, title: str, target: float, ours: Work, other: Work, times: int = 1) -> None:
        rounds = [(seconds(ours), seconds(other)) for _ in range(times * self.rounds)]
        first, second = map(min, zip(*rounds, strict=True))
        self.report(f"{title} ({first:.2f} s, {second:.3f} s)", first / second, target, "")

    def report(self, title: str, figure: float, target: float, unit: str) -> None:
        self.missed |= figure > target
        print(f"{title:90}{figure:8.2f} {unit:2}{target:8.2f}{'  MISSED' * (figure > target)}", flush=True)


def measure(bench: Bench) -> None:
    small, large = (bench.file(f"chain{nodes}", residual_chain(nodes)) for nodes in (SMALL, LARGE))
    usual, micro = bench.file("resnet", arenalab.example("resnet").to_bytes()), ("--runtime", "micro")
    for package in (HERE, bench.release):  # which caches the bytecode
        bench.plan(usual, package=package)(), bench.plan(usual, *micro, package=package)()
    print(f"{'':90}{'figure':>8}   {'target':>8}")

    numpy = bench.python("-c", "import numpy")
    bench.compare("`plan` on a small ResNet, against `import numpy`", 4, bench.plan(usual), numpy, times=3)
    for runtime, flags in (("LiteRT", ()), ("Micro", micro)):
        ours, released = bench.plan(large, *flags), bench.plan(large, *flags, package=bench.release)
        bench.compare(f"`plan` for {runtime} on {LARGE:,} nodes, against release {RELEASE}", 1 / 3, ours, released)

    sys.path.insert(0, str(HERE / "tests"))
    from llama import SMOLLM2, llama

    decoder = bench.file("llama", llama(30, 4096, 128, SMOLLM2).to_bytes())
    for runtime, flags in (("LiteRT", ()), ("XNNPACK", ("--delegate", "xnnpack"))):
        ours, released = bench.plan(decoder, *flags), bench.plan(decoder, *flags, package=bench.release)
        bench.compare(f"`plan` for {runtime} on 30 layers of SmolLM2's size, against {RELEASE}", 1 / 3, ours, released)

    model, bare = arenalab.load(large), OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    bench.compare(
        "arenalab.plan on them, loaded, against LiteRT's load and allocate",
        10,
        planning(model),
        lambda: Interpreter(str(large), experimental_op_resolver_type=bare).allocate_tensors(),
        times=3,
    )
    sides = (planning(path, preserve_all_tensors=True) for path in (large, small))
    bench.compare(f"arenalab.plan with all tensors preserved, {LARGE:,} nodes against {SMALL:,}", 15, *sides)

    crowded = bench.plan(bench.file("wide", wide(WIDE)), *micro)
    least = min(seconds(crowded) for _ in range(bench.rounds))
    bench.report(f"`plan` for Micro with {WIDE:,} tensors alive at once", least, 3, "s")
    command = "-m", "arenalab", "firmware", bench.file("heavy", heavy(MEGABYTES)), "--target", "cortex-m7", "-o", "out"
    peak = float(bench.python("-c", PEAK, sys.executable, *command)())
    bench.report(f"The peak memory of `firmware` on {MEGABYTES} MB of weights", peak, 200, "MB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, metavar="FOLDER", help=f"a checkout of {RELEASE} (default: from git)")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        measure(bench := Bench(Path(folder), arguments.release, arguments.rounds))
    return int(bench.missed)


if __name__ == "__main__":
    sys.exit(main())

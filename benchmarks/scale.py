"""How arenalab's cost grows, as ratios measured side by side: python benchmarks/scale.py [MODEL]

Times are the least CPU time of several alternating rounds. MODEL is the file that the command line is timed on.
The exit status is 1 if a ratio is past its target.
"""

import argparse
import gc
import os
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from ai_edge_litert.interpreter import Interpreter, OpResolverType

import arenalab
from arenalab.common.bulk import in_bulk
from arenalab.graph.model import Model
from arenalab.lite.runtime import LiteRuntime
from arenalab.settings import Settings

Work = Callable[[], object]
SMALL, LARGE, WIDE = 1_000, 10_000, 2_000
BYTECODE = TemporaryDirectory()


def residual_chain(nodes: int) -> bytes:
    """Blocks of two layers, an activation and a sum with the block's input."""
    g = arenalab.Graph("chain")
    x = g.input("x", (1, 16))
    for _ in range(nodes // 4):
        x = g.add(x, g.dense(g.tanh(g.dense(x, 32)), 16))
    g.output(x)
    return g.to_bytes()


def wide(branches: int) -> bytes:
    """Every branch's result is alive until they are all joined."""
    g = arenalab.Graph("wide")
    x = g.input("x", (1, 16))
    g.output(g.concatenation(*(g.dense(x, 4 + branch % 37) for branch in range(branches)), axis=1))
    return g.to_bytes()


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(work: Work) -> float:
    gc.collect()
    start = cpu_seconds()
    work()
    return cpu_seconds() - start


def peak_megabytes(work: Work) -> float:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@in_bulk()
def allocate(model: Model) -> None:
    """As an interpreter plans: with no trace."""
    LiteRuntime(model, Settings(), backed=False).main.allocate_tensors()


def allocate_on_litert(content: bytes) -> None:
    no_delegate = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    Interpreter(model_content=content, experimental_op_resolver_type=no_delegate).allocate_tensors()


def planning(content: bytes | Model, **options: object) -> Work:
    return lambda: arenalab.plan(content, **options).arena_bytes


def running(*words: str | Path) -> Work:
    """With bytecode cached, as it is for a user, from the second round on."""
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": BYTECODE.name}
    return lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True, env=os.environ | cached)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    verdicts = []

    def compare(title: str, target: float, ours: Work, other: Work, measure: Callable[[Work], float] = seconds) -> None:
        rounds, unit = (arguments.rounds, "s") if measure is seconds else (1, "MB")
        first, second = map(min, zip(*((measure(ours), measure(other)) for _ in range(rounds)), strict=True))
        verdicts.append(first <= target * second)
        figures = f"{first:8.3f} {unit:2} {second:8.3f} {unit:2} {first / second:6.1f} {target:6}"
        print(f"{title:62} {figures}{'' if verdicts[-1] else '  MISSED'}", flush=True)

    small, large = residual_chain(SMALL), residual_chain(LARGE)
    print(f"{'':86} {'ratio':>6} {'target':>6}")
    for title, options in {
        "LiteRT": {},
        "Micro": {"runtime": "micro"},
        "preserving all": {"preserve_all_tensors": True},
    }.items():
        for measure in (seconds, peak_megabytes):
            sides = planning(large, **options), planning(small, **options)
            compare(f"Read and plan ({title}): {LARGE:,} against {SMALL:,} nodes", 15, *sides, measure)
    model = arenalab.load(large)
    alone, real = partial(allocate, model), partial(allocate_on_litert, large)
    compare("Planning alone against LiteRT's load and allocate", 20, alone, real)
    compare("arenalab.plan, with its trace, against the same", 10, planning(model), real)
    compare("arenalab.plan, with its trace, against planning alone", 3, planning(model), alone)
    sides = planning(arenalab.load(wide(WIDE)), runtime="micro"), planning(model, runtime="micro")
    compare(f"Micro: {WIDE:,} tensors alive at once against {LARGE:,} nodes", 1, *sides)
    if arguments.model:
        command, numpy = running("-m", "arenalab", "plan", arguments.model), running("-c", "import numpy")
        compare(f"`arenalab plan {arguments.model.name}` against `import numpy`", 4, command, numpy)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())

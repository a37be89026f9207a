"""Time Invoke against LiteRT's C++ reference kernels, side by side: python benchmarks/invoke.py MODEL...

Times are the least CPU time of several alternating rounds. Set OPENBLAS_NUM_THREADS=1 to give both sides one thread.
"""

import argparse
import statistics
import time
import timeit
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, OpResolverType

import arenalab
from arenalab.analysis.record.inputs import arrays_for
from arenalab.lite.runtime import LiteRuntime
from arenalab.settings import Settings


def seconds(path: Path, rounds: int) -> tuple[float, float]:
    """Ours and LiteRT's, on the same seeded inputs."""
    model = arenalab.load(path)
    ours = LiteRuntime(model, Settings()).main
    real = Interpreter(model_path=str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    ours.allocate_tensors()
    real.allocate_tensors()
    for tensor, array in zip(ours.inputs, arrays_for(model, ours.inputs, None, seed=0), strict=True):
        tensor.write(array)
        real.set_tensor(tensor.id.index, array)
    timers = [timeit.Timer(side.invoke, timer=time.process_time) for side in (ours, real)]
    times = [[timer.timeit(number=1) for timer in timers] for _ in range(rounds)]
    return min(pair[0] for pair in times), min(pair[1] for pair in times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    ratios = []
    print(f"{'model':40} {'arenalab':>11} {'LiteRT':>11} {'ratio':>6}")
    for path in arguments.models:
        ours, real = seconds(path, arguments.rounds)
        ratios.append(ours / real)
        print(f"{path.stem:40} {ours * 1e3:8.2f} ms {real * 1e3:8.2f} ms {ratios[-1]:6.2f}")
    print(f"{'geometric mean':64} {statistics.geometric_mean(ratios):6.2f}")


if __name__ == "__main__":
    main()

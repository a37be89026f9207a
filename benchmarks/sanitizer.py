"""Judge the sanitizer by the real LiteRT on seeded random graphs, then time it against recording the same trace.

LiteRT is wrong when its outputs differ from its own with all tensors preserved. Every such graph must be flagged and
mended by the cure given. With sharing="safe", none may be flagged and all must be right.
"""

import argparse
import sys
from pathlib import Path
from time import process_time

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import arenalab
from random_graphs import random_graph
from sanitizer_sweep import Outcome, examine, holds

SHARES = {"reshapes": 0.7, "mixed": 0.2, "dynamic": 0.1}


def sweep(graphs: int) -> list[tuple[str, int]]:
    """Prints the counts, and returns the graphs that break a promise."""
    print("| kind | graphs |", " | ".join(name.replace("_", " ") for name in Outcome._fields), "|")
    print("|---|" + "--:|" * (len(Outcome._fields) + 1))
    broken = []
    for mode, share in SHARES.items():
        outcomes = [examine(seed, mode) for seed in range(round(graphs * share))]
        counts = [len(outcomes), *map(sum, zip(*outcomes, strict=True))]
        print(f"| {mode} |", " | ".join(f"{count:,}" for count in counts), "|", flush=True)
        broken += [(mode, seed) for seed, outcome in enumerate(outcomes) if not holds(outcome)]
    return broken


def time_it(nodes: int) -> None:
    model = arenalab.load(random_graph(0, nodes, "reshapes"))
    began = process_time()
    trace = arenalab.record(model)
    recorded = process_time()
    faults = len(arenalab.check(trace).faults)
    checking = process_time() - recorded
    ratio = checking / (recorded - began)
    print(f"{nodes:,} nodes, {faults} faults: {checking:.2f} s of CPU, {ratio:.2f} times that of recording")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=2000, help="how many, of 30 nodes each (default: 2000)")
    broken = sweep(parser.parse_args().graphs)
    print(f"\nFailed: {broken or 'none'}")
    for nodes in (1_000, 10_000):
        time_it(nodes)
    return int(bool(broken))


if __name__ == "__main__":
    sys.exit(main())

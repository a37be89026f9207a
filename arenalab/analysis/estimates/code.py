"""The bytes of code that Micro and a model's kernels take in a release build for a Cortex-M4.

Kernels share routines, and the linker keeps each once. So `code.csv` gives bytes by the operators that draw them in.
"""

import csv
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from arenalab.graph.model import Model
from arenalab.micro.targets.target import Target

MEASURED_ON = "cortex-m4"
ALWAYS = "*"  # stands for the interpreter itself


def has_estimates(target: Target | None) -> bool:
    return target is not None and target.name == MEASURED_ON


def code_bytes(target: Target | None, models: Iterable[Model]) -> int | None:
    """With every type of each operator registered. None for a target that has no estimate."""
    if not has_estimates(target):
        return None
    used = {ALWAYS, *(node.op for model in models for graph in model.subgraphs for node in graph.nodes)}
    return sum(bytes for operators, bytes in _routines() if operators & used)


@cache
def _routines() -> list[tuple[set[str], int]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        return [(set(row["operators"].split()), int(row["bytes"])) for row in csv.DictReader(file)]

"""No random graph that "fits" fails or differs on the real runtime, before or after `optimize`.

For a larger sweep, give a first and a last seed: PYTHONPATH=tests python tests/optimize/test_fits_works.py 0 99
"""

import sys

import numpy as np
import pytest

import arenalab
from arenalab.graph.flatbuffer.writer import write
from convolutional import convolutional
from delegate_graphs import delegate_graph
from delegate_judge import real_default
from judges import real_lite, run_real
from micro_judge import Case, judge, random_runs
from random_graphs import random_graph

FAMILIES = {
    "mixed": lambda seed: random_graph(seed, 14, "mixed"),
    "reshapes": lambda seed: random_graph(seed, 16, "reshapes"),
    "quantized": lambda seed: arenalab.quantize(convolutional(seed, "float32", layers=3)),
    "delegated": delegate_graph,
}
LITERT = {"xnnpack": real_default, "none": lambda content: real_lite(content, kernels="optimized")}
STEPS_APART = 6  # kernel libraries round differently, and a later layer widens that. A spoiled value is far off


def is_close(got, wanted):
    if wanted.dtype.kind == "f":
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        return np.allclose(got, wanted, rtol=0, atol=1e-3 * largest, equal_nan=True)
    return got.shape == wanted.shape and np.abs(got.astype(int) - wanted).max(initial=0) <= STEPS_APART


def findings(family, seeds):
    """For each graph and runtime on which it fits, what went wrong, or None. The truth comes from no reuse at all."""
    found, on_micro = {}, {}
    for seed in seeds:
        old = write(arenalab.load(FAMILIES[family](seed)))
        new = arenalab.optimize(old, seconds=3, split=family == "quantized", target="python" if seed % 2 else None)
        [arrays] = runs = random_runs(old, 1)
        truth = run_real(real_lite(old, preserve_all_tensors=True), arrays)
        for stage, content in (("before", old), ("after", new.content)):
            for delegate, real in LITERT.items():
                if arenalab.verdict(content, "1 GiB", delegate=delegate):
                    is_right = all(map(is_close, run_real(real(content), arrays), truth))
                    found[seed, stage, delegate] = None if is_right else "other outputs"
                elif (seed, "before", delegate) in found:
                    found[seed, stage, delegate] = "it no longer fits"
            if verdict := arenalab.verdict(content, runtime="micro"):
                on_micro[seed, stage, "micro"] = Case(content, runs, (verdict.needed_bytes,)), truth
            elif (seed, "before", "micro") in on_micro:
                found[seed, stage, "micro"] = "it no longer fits"
    for (key, (_, truth)), real in zip(on_micro.items(), judge(case for case, _ in on_micro.values()), strict=True):
        is_right = all(real.works.values()) and all(map(is_close, real.outputs[0], truth))
        found[key] = None if is_right else f"it fails or gives other outputs. {real.log}"
    return found


@pytest.mark.parametrize("family", FAMILIES)
def test_what_fits_works(family):
    found = findings(family, (0, 16, 19) if family == "quantized" else range(8))
    assert {key: wrong for key, wrong in found.items() if wrong} == {}
    assert {key[1:] for key in found} >= {(stage, runtime) for stage in ("before", "after") for runtime in LITERT}
    assert family == "delegated" or any(key[1:] == ("after", "micro") for key in found)


if __name__ == "__main__":
    for name in FAMILIES:
        results = findings(name, range(int(sys.argv[1]), int(sys.argv[2]) + 1))
        print(name, len(results), "checked:", {key: wrong for key, wrong in results.items() if wrong}, flush=True)


def test_a_verdict_equals_its_outcome():
    fits, again, short = (arenalab.verdict(arenalab.example("fragmented"), each) for each in ("1GiB", "1GiB", 16))
    assert fits == "fits" == again and fits == again and len({fits, again, short}) == 2
    assert short == "does not fit" and short != "fits" and short != fits


def test_an_int8_model_is_not_told_to_quantize():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 8, 8, 16)), 16))
    levers = [{s.lever for s in arenalab.verdict(m, 64, target="cortex-m4").savings} for m in (g, arenalab.quantize(g))]
    assert ["int8" in each for each in levers] == [True, False]

"""One random graph before the sanitizer and the real LiteRT. The tests take a few, the benchmark thousands."""

from typing import NamedTuple

import numpy as np

import arenalab
from flawed import with_outputs
from judges import our_lite, real_lite, run_ours, run_real
from random_graphs import random_graph, random_inputs


class Outcome(NamedTuple):
    wrong: bool  # LiteRT's outputs differ from its own with all tensors preserved
    flagged: bool
    reaches_an_output: bool  # by the sanitizer's account
    cured: bool  # LiteRT is right once the faults' cures are applied
    flagged_when_safe: bool
    right_when_safe: bool


def examine(seed, mode, nodes=30):
    graph = random_graph(seed, nodes, mode)
    content, arrays = graph.to_bytes(), random_inputs(graph, seed)
    right = run_real(real_lite(content, preserve_all_tensors=True), arrays)

    def litert_is_right(model):
        outputs = run_real(real_lite(model), arrays)[: len(right)]
        return all(np.array_equal(a, b) for a, b in zip(outputs, right, strict=True))

    report = arenalab.check(content, kernels="reference")
    pins = sorted({fault.origin.index for fault in report.faults})
    safe = run_ours(our_lite(content, kernels="reference", sharing="safe"), arrays)
    return Outcome(
        wrong=not litert_is_right(content),
        flagged=bool(report.faults),
        reaches_an_output=any(report.fate(index).verdict != "intact" for index in graph.outputs),
        cured=bool(pins) and litert_is_right(with_outputs(content, pins)),
        flagged_when_safe=bool(arenalab.check(content, kernels="reference", sharing="safe").faults),
        right_when_safe=all(np.allclose(a, b, rtol=1e-4, atol=1e-4) for a, b in zip(safe, right, strict=True)),
    )


def holds(outcome):
    caught = outcome.reaches_an_output or not outcome.wrong
    return caught and outcome.cured == outcome.flagged and outcome.right_when_safe and not outcome.flagged_when_safe

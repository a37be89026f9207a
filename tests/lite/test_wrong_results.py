"""A node that the real LiteRT gets wrong does not fit, and one beside it that it gets right does."""

import numpy as np
import pytest

import arenalab
from arenalab.analysis.record.inputs import arrays_for
from delegate_judge import real_default
from judges import our_lite, real_lite, run_ours, run_real
from layers import layer


def matmul(mix, x, y, **options):
    return layer("BATCH_MATMUL", mix, x, y, len(y) - 1, bias=False, **options)


def dense(lowest, depth):
    g, weights = arenalab.Graph(), np.random.default_rng(0).integers(-127, 128, (8, depth))
    weights[:, ::2] = lowest
    g.output(g.op("FULLY_CONNECTED", g.input("x", (2, depth)), g.constant(weights, "int8", scale=0.01)))
    return g


def convolution(size, padding):
    return layer("CONV_2D", "float32", (1, *size, 3), (4, *size, 3), padding=padding)


def depthwise(**quantization):
    g, weights = arenalab.Graph(), np.random.default_rng(0).integers(-127, 128, (1, 3, 3, 8))
    operands = g.input("x", (1, 5, 5, 8)), g.constant(weights, "int8", **quantization), np.zeros(8, np.float32)
    g.output(g.op("DEPTHWISE_CONV_2D", *operands))
    return g


def enlargement(width):
    g = arenalab.Graph()
    g.output(g.op("RESIZE_BILINEAR", g.input("x", (1, 4, 9, 1), "int16", scale=1), g.constant([4, width], "int32")))
    return g


def normalization():
    g = arenalab.Graph()
    g.output(g.op("LOCAL_RESPONSE_NORMALIZATION", g.input("x", (1, 2, 2, 8)), radius=1, bias=1.0, alpha=1.0, beta=1.0))
    return g


CASES = {  # with the runtimes that are wrong
    "two batch dimensions": (matmul("hybrid", (2, 3, 4, 8), (8, 5)), "reference plain threads"),
    "one batch dimension": (matmul("hybrid", (2, 1, 4, 8), (3, 8, 5)), ""),
    "two in the weights": (matmul("hybrid", (4, 8), (2, 3, 8, 5)), ""),
    "those, asymmetric": (
        matmul("hybrid", (4, 8), (2, 3, 8, 5), asymmetric_quantize_inputs=True),
        "reference plain threads",
    ),
    "16x8 by channel": (matmul("16x8 per channel", (4, 8), (8, 5)), "reference plain threads default"),
    "int8 by channel": (matmul("int8 per channel", (4, 8), (8, 5)), "reference plain threads default"),
    "hybrid by channel": (matmul("hybrid per channel", (4, 8), (8, 5)), ""),
    "-128": (dense(-128, 16), "reference plain threads"),
    "-128 in a short row": (dense(-128, 15), ""),
    "-127": (dense(-127, 16), ""),
    "2x2": (convolution((2, 2), "SAME"), "threads"),
    "1x2": (convolution((1, 2), "SAME"), "threads"),
    "2x3": (convolution((2, 3), "SAME"), ""),
    "2x2 unpadded": (convolution((2, 2), "VALID"), ""),
    "one scale for all channels": (depthwise(scale=0.01), "reference plain threads default"),
    "a scale for each": (depthwise(scale=[0.01] * 8, axis=3), ""),
    "past the edge": (enlargement(300), "reference plain threads default"),
    "up to the edge": (enlargement(200), ""),
    "normalization": (normalization(), "reference"),
}
RUNTIMES = {"reference": {"kernels": "reference"}, "plain": {}, "threads": {"num_threads": 2}, "default": None}


@pytest.mark.parametrize("case", CASES)
def test_it_fits_just_where_the_real_one_is_right(case):
    graph, wrong = CASES[case]
    ours = our_lite(graph)
    arrays = arrays_for(arenalab.load(graph), ours.inputs, None, seed=0)
    right = run_ours(ours, arrays)[0].astype(float)
    for name, options in RUNTIMES.items():
        real = real_default(graph) if options is None else real_lite(graph, **{"kernels": "optimized"} | options)
        is_right = np.abs(run_real(real, arrays)[0] - right).max() < 0.03 * np.abs(right).max()
        verdict = arenalab.verdict(graph, "1 MiB", **({} if options is None else options | {"delegate": "none"}))
        assert bool(verdict) == is_right == (name not in wrong), (name, verdict)


@pytest.mark.parametrize("divisor", [1, 3, 4, 7, 8, 100])
def test_a_quantized_quotient_near_zero(divisor):
    g, dividends = arenalab.Graph(), np.arange(-20, 20, dtype=np.int8)
    g.output(g.op("DIV", g.input("x", (40,), "int8", scale=1), g.constant([divisor], "int8", scale=1), scale=0.4))
    error = np.abs(run_real(real_default(g), [dividends])[0] - dividends / divisor / 0.4).max()
    assert bool(arenalab.verdict(g, "1 MiB")) == (error < 1.5) == (divisor < 8)


def test_one_scale_along_the_channels_is_refused_as_the_real_one_refuses_it():
    graph = depthwise(scale=0.01, axis=3)
    with pytest.raises(RuntimeError):
        real_lite(graph)
    assert not arenalab.plan(graph).runs

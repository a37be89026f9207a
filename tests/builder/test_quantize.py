"""A quantized graph runs on the real LiteRT, and its answers stay near the float graph's."""

import numpy as np
import pytest

import arenalab
from arenalab import Graph
from arenalab.common.errors import UsageError
from judges import assert_same_outputs, real_lite, run_real

BLOCKS = {
    "layers": lambda g, x: g.dense(g.flatten(g.max_pool(g.depthwise(g.conv(x, 6, activation="relu")))), 10),
    "deconv": lambda g, x: g.deconv(x, 3),
    "arithmetic": lambda g, x: g.sub(g.mul(g.add(x, g.conv(x, 2)), 0.5), np.array([1.0, -1.0])),
    "joined": lambda g, x: g.concatenation(
        x, g.mul(x, 3), g.pad(g.max_pool(x), [[0, 0], [1, 1], [1, 1], [0, 0]]), axis=3
    ),
    "fixed scales joined": lambda g, x: g.concatenation(g.reshape(g.tanh(x), x.shape), g.logistic(x), x, axis=1),
    "softmax": lambda g, x: g.softmax(g.mean(x, [1, 2])),
    "no bias": lambda g, x: g.fully_connected(x, np.linspace(-1, 1, 96).reshape(3, 32), None),
}


@pytest.mark.parametrize("block", BLOCKS)
def test_close_to_float_on_the_real_runtime(block):
    g = Graph()
    g.output(BLOCKS[block](g, g.input("x", (1, 4, 4, 2))))
    samples = list(np.random.default_rng(1).uniform(-1, 2, (8, 1, 4, 4, 2)).astype(np.float32))
    before, q = g.to_bytes(), arenalab.quantize(g, samples)
    assert g.to_bytes() == before
    assert "float32" not in {spec.type for spec in q.specs}
    assert_same_outputs(q)

    real = real_lite(q)
    (in_scale, in_zero), (out_scale, out_zero) = (
        d[0]["quantization"] for d in (real.get_input_details(), real.get_output_details())
    )
    [wanted] = run_real(real_lite(g), samples[:1])
    [got] = run_real(real, [np.clip(np.round(samples[0] / in_scale) + in_zero, -128, 127).astype(np.int8)])
    assert np.abs((got.astype(float) - out_zero) * out_scale - wanted).max() <= 4 * out_scale


@pytest.mark.parametrize(
    ("build", "samples", "complaint"),
    [
        (lambda g, x: g.sin(x), None, r"Node 0 \(SIN\) cannot be quantized"),
        (lambda g, x: g.fully_connected(x, x, None), None, "constant float32 weights"),
        (lambda g, x: g.composite("c", lambda g, x: g.relu(x), x), None, "subgraphs"),
        (lambda g, x: g.relu(x), [], "no samples"),
        (lambda g, x: g.relu(x), [np.ones(4)], r"shape \[1, 4\], not \[4\]"),
        (lambda g, x: g.relu(x), [np.full((1, 4), np.nan)], "NaN"),
    ],
)
def test_refusals(build, samples, complaint):
    g = Graph()
    g.output(build(g, g.input("x", (1, 4))))
    with pytest.raises(UsageError, match=complaint):
        arenalab.quantize(g, samples)

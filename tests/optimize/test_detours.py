"""Layers that a build gets wrong are rewritten into others that compute the same bytes."""

import numpy as np
import pytest

import arenalab
from arenalab.optimizer.detours import DETOURS
from judges import real_lite, run_real
from micro_judge import Case, judge, random_runs
from micro_operators import Lone


def quantized(shape, layer):
    g = arenalab.Graph()
    g.output(layer(g, g.input("x", shape)))
    return arenalab.quantize(g)


def transposed(g, x):
    weights = np.random.default_rng(0).standard_normal((3, 4, 4, 2), np.float32)
    return g.transpose_conv([1, 10, 8, 3], weights, x, np.zeros(3, np.float32), stride=2, padding="same")


def dense(has_bias):
    n = Lone("FULLY_CONNECTED", "int8")
    weights = n.g.constant(n.random.integers(-127, 128, (40, 256)), "int8", scale=n.random.uniform(1, 3, 40) / 4096)
    scales = np.array(weights.spec.quantization.scales) / 16
    return n.node(n.x((2, 256)), weights, n.g.constant(np.arange(40), "int32", scale=scales) if has_bias else None)


FAULTY = {
    "softmax": (quantized((1, 4, 3, 16), lambda g, x: g.softmax(x)), {"target": "esp32"}),
    "convolution": (quantized((1, 8, 8, 16), lambda g, x: g.conv(x, 8, 4)), {"target": "esp32-s3"}),
    "depthwise": (quantized((1, 9, 8, 16), lambda g, x: g.depthwise(x, stride=2)), {"target": "esp32-s3"}),
    "large depthwise": (quantized((1, 56, 56, 16), lambda g, x: g.depthwise(x, stride=2)), {"target": "esp32-s3"}),
    "transposed": (quantized((1, 5, 4, 2), transposed), {"target": "cortex-m4"}),
    "dense": (dense(True), {"target": "cortex-m4", "sdk": "arduino"}),
    "dense with no bias": (dense(False), {"target": "nano33ble"}),
    "dense on a sequence": (
        quantized((1, 5, 8), lambda g, x: g.fully_connected(x, np.eye(8, dtype="f"), None, keep_num_dims=True)),
        {"target": "cortex-m4", "sdk": "zephyr"},
    ),
    "blocks": (quantized((1, 3, 3, 1), lambda g, x: g.space_to_batch_nd(g.relu(x), [2, 2], [[1, 0], [1, 0]])), {}),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_layer_is_rewritten_to_one_that_fits_and_gives_the_same_bytes(name):
    graph, where = FAULTY[name]
    old, result = graph.to_bytes(), arenalab.optimize(graph, **where)
    assert not arenalab.verdict(old, runtime="micro", **where)
    assert arenalab.verdict(result.content, runtime="micro", **where) and "would go wrong" in str(result)
    assert sum(result.savings.values()) == result.saved_bytes and result.new_operators
    assert result.added_flash_bytes < 4000, "no weights are copied"
    runs = random_runs(old, 3)
    before, after = judge([Case(old, runs), Case(result.content, runs)])
    if name == "blocks":  # the real Micro gets the original wrong too
        before = before._replace(outputs=[run_real(real_lite(old), arrays) for arrays in runs])
    assert np.array_equal(after.outputs, before.outputs)
    assert np.array_equal(run_real(real_lite(result.content), runs[0]), after.outputs[0])


def test_every_detour_is_tried_above():
    assert {graph.nodes[-1].op for graph, _ in FAULTY.values()} == DETOURS.keys()


def test_a_layer_is_left_alone_where_it_is_computed_rightly():
    assert not any(arenalab.optimize(FAULTY["softmax"][0], target=name).rewrites for name in (None, "cortex-m4"))

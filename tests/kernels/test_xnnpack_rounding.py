"""8-bit values under XNNPACK, byte for byte against the real default interpreter."""

import platform
import re

import numpy as np
import pytest

import arenalab
from arenalab.analysis.compare.arithmetic import caveat
from arenalab.analysis.compare.real_child import partitions, run_lite
from delegate_judge import our_partitions, real_default
from elementwise import Operand, every, floats, node, pairs, quantization, some
from judges import content_of
from layers import layer
from low_bit import dense

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="other processors round otherwise"
)
both_types = pytest.mark.parametrize("type", ["int8", "uint8"])
SEEDS = range(6)
ACTIVATIONS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
WINDOW = {"padding": "SAME", "stride_h": 2, "stride_w": 2, "filter_height": 3, "filter_width": 3}


def assert_like_default(graph, arrays=None, is_taken=True):
    ours, real = arenalab.Interpreter(model_content=content_of(graph), delegate="xnnpack"), real_default(graph)
    plan = arenalab.plan(content_of(graph), delegate="xnnpack")
    assert our_partitions(plan) == partitions(real) and bool(partitions(real)) == is_taken
    assert not caveat(plan.trace)
    arrays = arrays or [some(each["shape"], each["dtype"], 1, each["index"]).array for each in real.get_input_details()]
    for got, wanted in zip(run_lite(ours, arrays), run_lite(real, arrays), strict=True):
        np.testing.assert_array_equal(got, wanted)


def image(type, seed, shape=(2, 9, 11, 19)):
    return some(shape, type, 2, seed)


def with_constants(op, x, *constants, **options):
    g = arenalab.Graph()
    input = g.input("x", x.array.shape, x.array.dtype.name, **x.quantization)
    g.output(g.op(op, input, *(g.constant(np.int32(each)) for each in constants), **options))
    return g, (x.array,)


@pytest.mark.parametrize("mix", ["int8", "int8 per channel", "uint8"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_layers(mix, activation):
    fused, same = {"fused_activation_function": activation}, {"padding": "SAME"}
    assert_like_default(layer("CONV_2D", mix, (1, 40, 40, 5), (24, 3, 3, 5), **same, **fused))
    assert_like_default(layer("CONV_2D", mix, (2, 32, 32, 16), (32, 1, 1, 16), **fused))
    assert_like_default(layer("CONV_2D", mix, (1, 32, 32, 8), (16, 3, 3, 4), stride_h=2, **same, **fused))
    for multiplier in (1, 2) if mix != "uint8" else ():  # it declines uint8 scales that name an axis
        filter = (1, 3, 3, 16 * multiplier)
        options = {"depth_multiplier": multiplier, **same, **fused}
        assert_like_default(layer("DEPTHWISE_CONV_2D", mix, (1, 40, 40, 16), filter, axis=3, **options))
    assert_like_default(layer("FULLY_CONNECTED", mix, (500, 40), (64, 40), bias=activation != "RELU", **fused))
    options = {"before": lambda g: g.constant(np.int32([1, 40, 40, 16])), "stride_h": 2, "stride_w": 2}
    assert_like_default(layer("TRANSPOSE_CONV", mix, (1, 20, 20, 8), (16, 3, 3, 8), **options, **same, **fused))


def test_a_uint8_depthwise_convolution():
    g, filter = arenalab.Graph(), image("uint8", 1, (1, 3, 3, 16))
    x = g.input("x", (1, 40, 40, 16), "uint8", **quantization("uint8", 2, 0))
    bias = g.constant(np.arange(16), "int32", scale=quantization("uint8", 2, 0)["scale"] * filter.quantization["scale"])
    weights = g.constant(filter.array, **filter.quantization)
    g.output(g.op("DEPTHWISE_CONV_2D", x, weights, bias, depth_multiplier=1, **quantization("uint8", 12, 0)))
    assert_like_default(g)


def test_int4_weights_and_batched_products():
    assert_like_default(layer("FULLY_CONNECTED", "int4", (500, 64), (64, 64)))
    for fed in (False, True):
        assert_like_default(layer("BATCH_MATMUL", "int8", (3, 200, 40), (3, 40, 64), axis=2, bias=False, fed=fed))


@both_types
@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL"])
def test_every_pair_of_bytes(op, type):
    for seed in SEEDS:
        a, b = pairs(type, seed, reaches=(2, (3, 0.1, 40)[seed % 3]))
        options = {"fused_activation_function": ACTIVATIONS[seed % 4], **quantization(type, 5, seed)}
        assert_like_default(*node(op, a, b, **options))
        assert_like_default(*node(op, b, a, **options))


@both_types
@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL"])
def test_an_operand_that_is_the_other_or_a_constant(op, type):
    for seed in range(12):
        g, x = arenalab.Graph(), every(type, 2, seed)
        round_scales = seed % 2  # which make exact halves
        input = g.input("x", (256,), type, **x.quantization | ({"scale": 0.1} if round_scales else {}))
        result = quantization(type, 5, seed) | ({"scale": 0.02 * seed} if round_scales else {})
        zero, one = (g.constant(np.array(n, type), scale=0.25, zero_point=3) for n in (3, 7))
        for a, b in ((input, input), (input, zero), (input, one), (one, input), (one, one)):
            g.output(g.op(op, a, b, **result))
        assert_like_default(g, [x.array])


@both_types
@pytest.mark.parametrize("op", ["LOGISTIC", "TANH", "LEAKY_RELU", "QUANTIZE", "DEQUANTIZE", "ELU"])
def test_every_byte(op, type):
    lowest = np.iinfo(type).min
    for seed in range(20):
        options = {
            "LOGISTIC": {"scale": 1 / 256, "zero_point": lowest},
            "TANH": {"scale": 1 / 128, "zero_point": lowest + 128},
            "LEAKY_RELU": {"alpha": 0.07 * (seed - 3.5), **quantization(type, 4, seed)},
            "DEQUANTIZE": {"type": "float32"},
        }.get(op, {"type": type, **quantization(type, 4, seed)})
        if (op, type) != ("ELU", "uint8"):
            assert_like_default(*node(op, every(type, 5, seed), **options))


@both_types
def test_quantizing_floats(type):
    halves = floats()._replace(array=np.float32(np.arange(-600, 600) * 0.05))
    assert_like_default(*node("QUANTIZE", halves, type=type, scale=0.1, zero_point=7))
    assert_like_default(*node("QUANTIZE", floats((300, 300)), type=type, **quantization(type, 4, 0)))


@both_types
@pytest.mark.parametrize("op", ["MEAN", "SUM"])
def test_reductions(op, type):
    for seed, axes in enumerate([[1, 2], [-1], [0], [1], [0, 3], [2, 1]]):
        x = image(type, seed, (2, 4, 6, 300))
        for result in (x.quantization, quantization(type, 1 if op == "MEAN" else 9, seed)):
            assert_like_default(*with_constants(op, x, axes, keep_dims=seed % 2 == 0, **result))


@both_types
@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resizing(type, mode):
    for seed, size in enumerate([(18, 22), (25, 13), (4, 1), (9, 40)]):
        assert_like_default(*with_constants("RESIZE_BILINEAR", image(type, seed), size, **mode))


@both_types
def test_an_activations_bound_at_half_a_step(type):
    for zero_point in (10, 11):
        x = Operand(image(type, 0).array, {"scale": 0.4, "zero_point": zero_point})
        assert_like_default(*node("MAX_POOL_2D", x, fused_activation_function="RELU_N1_TO_1", **WINDOW))


@both_types
def test_softmax_is_left_to_literts_optimized_kernel(type):
    for seed, reach in enumerate([0.5, 2, 5, 12, 30]):
        for depth in (2, 12, 100):
            options = {"beta": 1.0 + seed % 2, "scale": 1 / 256, "zero_point": np.iinfo(type).min}
            x = some((20_000 // depth, depth), type, reach, seed)
            assert_like_default(*node("SOFTMAX", x, **options), is_taken=False)


@both_types
@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "RELU", "RELU6", "HARD_SWISH", "MAXIMUM", "MINIMUM", "QUANTIZE"])
def test_optimized_kernels_that_round_as_the_reference_ones(op, type):
    for seed in range(12):
        x = image(type, seed)
        other = {"int8": "uint8", "uint8": "int8"}[type]
        operands, options = {
            "AVERAGE_POOL_2D": ([x], WINDOW),
            "MAXIMUM": ([x, x._replace(array=x.array[::-1].copy())], {}),
            "MINIMUM": ([x, x._replace(array=x.array[::-1].copy())], {}),
            "QUANTIZE": ([x], {"type": other, **quantization(other, 3, seed), "scale": x.quantization["scale"]}),
        }.get(op, ([x], quantization(type, 3, seed)))
        assert_like_default(*node(op, *operands, **options), is_taken=False)


def test_optimized_int8_kernels_that_round_as_the_reference_ones():
    for seed in SEEDS:
        result = quantization("int8", 6, seed)
        assert_like_default(*node("GELU", every("int8", 5, seed), approximate=seed % 2 == 1, **result), is_taken=False)
        assert_like_default(*node("SQUARED_DIFFERENCE", *pairs("int8", seed), **result), is_taken=False)
        enlarged = with_constants("RESIZE_NEAREST_NEIGHBOR", image("int8", seed), (18 + seed, 22 + 3 * seed))
        assert_like_default(*enlarged, is_taken=False)


def network():
    g = arenalab.Graph()
    x = g.conv(g.input("x", (1, 32, 32, 3)), 16, activation="relu", name="first")
    y = g.add(x, g.conv(x, 16), name="sum")
    g.output(x, g.softmax(g.dense(g.average_pool(y, 4), 10)))
    return arenalab.quantize(g)


def test_a_network_with_several_partitions():
    assert_like_default(network())
    found = arenalab.compare_with_real(network(), delegate="xnnpack")
    assert found.agrees and "The outputs are XNNPACK's" in found.note


def test_a_board_is_compared_from_the_first_layer_that_differs():
    """That layer's output leaves its partition, so it is recorded after the later layers'."""
    python, board = arenalab.record(network(), delegate="xnnpack"), arenalab.record(network(), target="cortex-m4")
    for found in (arenalab.compare(python, board), arenalab.compare(board, python)):
        assert found.outputs_hold is False
        assert re.search(r"is first, from .*node 0 \(CONV_2D\), by up to 1 step, in \d+ of 16,384", str(found))


def test_a_float_node_is_named_and_nothing_is_claimed_past_it():
    g = layer("CONV_2D", "int8", (1, 40, 40, 5), (24, 3, 3, 5))
    g.output(g.exp(g.input("z", (4,))))
    found = arenalab.compare(arenalab.record(g, delegate="xnnpack"), arenalab.record(g, kernels="reference"))
    assert found.outputs_hold is None
    assert "not modelled for node 1 (EXP) on XNNPACK" in str(found) and "the real runs first differ there" in str(found)


@pytest.mark.parametrize("options", [{}, {"delegate": "xnnpack"}])
def test_a_refusal_by_the_reference_kernel_alone_is_not_reported(options):
    found = arenalab.compare_with_real(dense("int4", "size"), **options)
    assert "refused" not in repr(found) and found.first_difference is None
    assert found.findings[-1].topic == "outputs" and "reference kernels do not run" in found.note

"""The textbook's loops against the fast kernels, which the other tests hold equal to the real ones."""

from pathlib import Path

import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.graph.model import Kind, TensorId
from arenalab.kernels.textbook.loops import TEXTBOOK_FILES, loops_of
from arenalab.runtime import calls
from arenalab.runtime.op import Op
from arenalab.runtime.registry import find_kernel
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from elementwise import BROADCASTS, floats, node, quantization, some
from judges import assert_close
from layers import QUANTIZATION, layer, mixes
from operands import values

RUNTIMES = ("lite", "micro")
TYPES = ("float32", "int8", "uint8", "int16")
WINDOWS = [
    {},
    {"stride": (2, 3), "activation": "relu"},
    {"dilation": (2, 1), "padding": "valid", "activation": "relu6"},
    {"stride": 2, "dilation": 3, "bias": False},
]


def prepared(graph, runtime="lite"):
    """The graph's only node, with random inputs."""
    main, settings = arenalab.load(graph.to_bytes()).main, Settings(runtime=runtime)
    tensors = [Tensor(TensorId(0, index), spec) for index, spec in enumerate(main.tensors)]
    [only] = main.nodes
    op = Op(0, 0, only, tensors, settings, find_kernel(only.op, runtime))
    calls.prepare(op)
    for seed, tensor in enumerate(op.inputs + op.outputs):
        if tensor.kind is not Kind.CONSTANT:
            tensor.data = values(tensor.shape, tensor.type, seed)
    return op


def assert_like_the_fast_kernel(graph):
    for runtime in RUNTIMES:
        op = prepared(graph, runtime)
        loops_of(op).run()
        slow = op.output.array.copy()
        op.output.write(0)
        op.invoke()
        assert_close(slow, op.output.array)


def touches(op, elements=None):
    seen = []
    loops_of(op).run(elements, seen.append)
    return seen


def unary(op, shape, type, *operands, **options):
    g = Graph()
    g.output(g.op(op, g.input("x", shape, type, **QUANTIZATION[type]), *operands, **options))
    return g


@pytest.mark.parametrize("mix", mixes("hybrid", "16x16"))
@pytest.mark.parametrize("options", WINDOWS)
def test_convolutions(mix, options):
    assert_like_the_fast_kernel(layer("CONV_2D", mix, (2, 5, 4, 2), (3, 2, 3, 2), **options))
    assert_like_the_fast_kernel(layer("DEPTHWISE_CONV_2D", mix, (2, 5, 4, 2), (1, 3, 2, 4), axis=3, **options))


@pytest.mark.parametrize("mix", ["float32", "int8 per channel"])
def test_groups(mix):
    assert_like_the_fast_kernel(layer("CONV_2D", mix, (1, 3, 3, 6), (6, 2, 2, 2)))


@pytest.mark.parametrize("mix", mixes("hybrid"))
def test_dense(mix):
    assert_like_the_fast_kernel(layer("FULLY_CONNECTED", mix, (3, 2, 7), (11, 7), keep_num_dims=True))
    assert_like_the_fast_kernel(layer("FULLY_CONNECTED", mix, (2, 3, 4), (9, 12), bias=False, activation="relu"))


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("op", ["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"])
def test_pools(op, type):
    type = "float32" if op == "L2_POOL_2D" else type
    assert_like_the_fast_kernel(unary(op, (2, 5, 7, 3), type, size=2, stride=2, padding="valid"))
    assert_like_the_fast_kernel(unary(op, (2, 5, 7, 3), type, size=(2, 5), stride=(3, 2), activation="relu_n1_to_1"))


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("op", ["ADD", "MUL"])
def test_add_and_mul(op, type):
    for seed, shapes in enumerate([*BROADCASTS, ((20, 1), (20,))]):
        options = {"activation": ("none", "relu")[seed % 2]}
        if type == "float32":
            operands = map(floats, shapes)
        else:
            operands = (some(shape, type, reach, seed) for shape, reach in zip(shapes, (2, 3), strict=True))
            options |= quantization(type, 4, seed)
        assert_like_the_fast_kernel(node(op, *operands, **options)[0])


@pytest.mark.parametrize("shape", [(1,), (40, 2), (2, 3, 10), (300,)])
def test_softmax(shape):
    assert_like_the_fast_kernel(node("SOFTMAX", floats(shape), beta=0.7)[0])
    outputs = [("int8", "int8", 256, -128), ("uint8", "uint8", 256, 0), ("int8", "int16", 65536, -32768)]
    for type, result, levels, zero_point in outputs:
        for reach in (0.5, 8, 300):
            x = some(shape, type, reach, 0)
            assert_like_the_fast_kernel(node("SOFTMAX", x, type=result, scale=1 / levels, zero_point=zero_point)[0])


@pytest.mark.parametrize("type", TYPES)
def test_pad(type):
    assert_like_the_fast_kernel(unary("PAD", (2, 3, 4, 2), type, np.int32([[0, 1], [2, 0], [1, 1], [0, 3]])))
    assert_like_the_fast_kernel(unary("PADV2", (3,), type, np.int32([[2, 1]]), np.array([7], type)))


def test_one_element_reads_its_window_in_order_and_then_writes():
    op = prepared(layer("CONV_2D", "int8", (1, 3, 3, 1), (2, 3, 3, 1)))
    before = op.output.array.copy()
    seen = touches(op, range(1, 2))  # the top left corner, under the second filter
    taps = [("x", 0), ("w", 13), ("x", 1), ("w", 14), ("x", 3), ("w", 16), ("x", 4), ("w", 17)]
    assert [touch[:2] for touch in seen] == [*taps, ("bias", 1), ("y", 1)]
    assert [touch.is_write for touch in seen] == [False] * 9 + [True]
    assert list(loops_of(op).window.rows(0)) == [-1, 0, 1]
    before.flat[1] = seen[-1].value
    assert np.array_equal(op.output.array, before)


def test_a_broadcast_input_is_read_again():
    seen = touches(prepared(node("ADD", floats((2, 2)), floats((2,)))[0]))
    assert [touch.element for touch in seen if touch.operand == "b"] == [0, 1, 0, 1]


def test_softmax_computes_the_row_of_an_element():
    seen = touches(prepared(node("SOFTMAX", floats((3, 2)))[0]), range(3, 4))
    assert [touch.element for touch in seen if touch.is_write] == [2, 3, 2, 3]


@pytest.mark.parametrize(
    ("graph", "holds"),
    [
        (node("ADD", floats((4, 4)), floats((4,)))[0], True),
        (layer("CONV_2D", "int8", (1, 4, 4, 1), (1, 3, 3, 1)), False),
    ],
)
def test_in_place_suits_add_and_spoils_a_convolution(graph, holds):
    op = prepared(graph)
    op.invoke()
    right, op.output.data = op.output.array, op.input(0).array
    loops_of(op).run()
    assert np.array_equal(op.output.array, right) == holds


def test_what_has_no_loops():
    assert loops_of(prepared(layer("CONV_2D", "hybrid", (1, 3, 3, 1), (2, 3, 3, 1)))) is None
    assert loops_of(prepared(unary("TANH", (3,), "float32"))) is None
    assert loops_of(prepared(unary("SOFTMAX", (3,), "int16", scale=1 / 32768))) is None


def test_the_lines_fit_a_narrow_pane():
    lines = [line for file in TEXTBOOK_FILES for line in Path(file).read_text("utf-8").splitlines()]
    assert [line for line in lines if len(line) > 64] == []

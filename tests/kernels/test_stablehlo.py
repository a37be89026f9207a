"""Judged by LiteRT's default kernels, since its reference resolver lacks some of these operators."""

import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from arenalab.graph.model import TensorSpec
from judges import assert_close, assert_same_plan, our_lite, real_lite, run_ours, run_real
from operands import values

WHOLE = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "bool")
NUMBERS = ("float16", "float32", "float64", *WHOLE)
ARITHMETIC = ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")


def assert_like_litert(g, *runs):
    ours, real = our_lite(g), real_lite(g, "optimized")
    for arrays in runs:
        for got, wanted in zip(run_ours(ours, arrays), run_real(real, arrays), strict=True):
            assert_close(got, wanted)
    assert_same_plan(g, kernels="optimized")
    assert arenalab.plan(g).runs


def node(op, *arrays, constants=(), body=None, **options):
    """`body` is the option that names a subgraph, and the operator in that, if any."""
    g = Graph()
    inputs = [g.input(f"x{n}", array.shape, array.dtype) for n, array in enumerate(arrays)]
    if body:
        scalars = [g.constant(np.zeros((), arrays[0].dtype))] * 2
        options[body[0]], _ = g._subgraph("body", lambda g, a, b: g.op(body[1], a, b) if body[1] else b, scalars)
    results = g.op(op, *inputs, *constants, **options)
    g.output(*(results if isinstance(results, tuple) else [results]))
    return g


def check(op, *arrays, **options):
    assert_like_litert(node(op, *arrays, **options), arrays)


@pytest.mark.parametrize("op", [*ARITHMETIC, "STABLEHLO_AND"])
def test_elementwise(op):
    for type in WHOLE if op == "STABLEHLO_AND" else NUMBERS:
        check(op, values((3, 5), type), values((3, 5), type, seed=1))


@pytest.mark.parametrize("type", ["int8", "int16", "int32"])
def test_shift_left(type):
    check("STABLEHLO_SHIFT_LEFT", values(32, type), (np.arange(32) % np.iinfo(type).bits).astype(type))


def test_there_is_no_broadcasting():
    with pytest.raises(KernelError, match="one type and one shape"):
        node("STABLEHLO_ADD", values((3, 5)), values(5))


def layout(seed):
    """A random way to cut windows from a tensor: its shape, the indices, and the axes that the options list."""
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(2, 5, random.integers(1, 4)).tolist())
    dropped = [axis for axis in range(len(shape)) if random.random() < 0.4]
    sizes = [1 if axis in dropped else int(random.integers(1, n + 1)) for axis, n in enumerate(shape)]
    given = random.permutation(len(shape))[: random.integers(1, len(shape) + 1)].tolist()
    batch = random.integers(1, 4, random.integers(1, 3)).tolist()
    along = int(random.integers(0, len(batch) + 1))
    indices = random.integers(-1, 5, [*batch[:along], len(given), *batch[along:]], "int64" if seed % 3 else "int32")
    kept = len(shape) - len(dropped)
    window_axes = sorted(random.permutation(len(batch) + kept)[:kept].tolist())
    return shape, indices, sizes, dropped, given, along, window_axes


def gather(seed, type="float32"):
    shape, indices, sizes, dropped, given, along, window_axes = layout(seed)
    arrays = values(shape, type), indices
    axes = {"offset_dims": window_axes, "collapsed_slice_dims": dropped, "start_index_map": given}
    return node("STABLEHLO_GATHER", *arrays, slice_sizes=sizes, index_vector_dim=along, **axes), arrays


def test_gather():
    for seed in range(36):
        assert_like_litert(*gather(seed, NUMBERS[seed % len(NUMBERS)]))


def test_corners_of_one_coordinate_need_no_axis_to_list_it():
    """LiteRT reads past the end of the indices' shape here, so it is no judge."""
    x, rows = values((4, 3)), np.int32([[3, 0], [1, 9]])
    axes = {"offset_dims": [2], "collapsed_slice_dims": [0], "start_index_map": [0], "index_vector_dim": 2}
    [got] = run_ours(our_lite(node("STABLEHLO_GATHER", x, rows, slice_sizes=[1, 3], **axes)), [x, rows])
    assert_close(got, x[rows.clip(0, 3)])


@pytest.mark.parametrize("combine", [None, *ARITHMETIC])
def test_scatter(combine):
    for seed in range(12):
        shape, indices, _, dropped, given, along, window_axes = layout(seed)
        type = NUMBERS[seed]
        updates = values(our_lite(gather(seed)[0]).outputs[0].shape, type, seed=1)
        axes = {"update_window_dims": window_axes, "inserted_window_dims": dropped, "index_vector_dim": along}
        body = ("update_computation_subgraph_index", combine)
        arrays = values(shape, type), indices, updates
        check("STABLEHLO_SCATTER", *arrays, scatter_dims_to_operand_dims=given, body=body, **axes)


def test_pad():
    for seed in range(24):
        (low, high), between = np.random.default_rng(seed).integers(-2, 4, (2, 3)), [seed % 3, 0, seed % 2]
        widths = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": between}
        check("STABLEHLO_PAD", values((5, 6, 5), NUMBERS[seed % 12]), values((), NUMBERS[seed % 12], seed=1), **widths)


def test_dilate():
    x, dilations, value = values((3, 4, 2), "int16"), np.int32([2, 1, 3]), np.array(7, np.int16)
    check("DILATE", x, constants=[dilations, value])
    check("DILATE", x, dilations, value)


@pytest.mark.parametrize("combine", [*ARITHMETIC, "ADD", "MUL", "MAXIMUM", "MINIMUM", "LOGICAL_AND", "LOGICAL_OR"])
def test_reduce_window(combine):
    for seed, type in enumerate(["bool"] * 3 if "LOGICAL" in combine else ["float32", "int32", "int64", "float32"]):
        random = np.random.default_rng(seed)
        names = ("window_dimensions", "window_strides", "window_dilations", "base_dilations")
        options = {name: random.integers(1, 3, 3) for name in names} | {"padding": random.integers(-1, 3, 6)}
        arrays = values((5, 6, 7), type), values((), type, seed)
        check("STABLEHLO_REDUCE_WINDOW", *arrays, body=("body_subgraph_index", combine), **options)


@pytest.mark.parametrize("function", ["ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"])
def test_plain_reduce_window(function):
    for type in ["bool"] if function in ("ALL", "ANY") else ["float32", "float64", "int8", "uint8", "int16"]:
        window = list(np.int64([[2, 3], [2, 1], [1, 2]]))
        check("REDUCE_WINDOW", values((5, 8), type), values((), type), constants=window, reduce_function=function)


def test_a_body_that_litert_cannot_read_is_refused_and_one_that_it_can_is_never_called():
    def reduction(combine):
        body = ("body_subgraph_index", combine)
        return node("STABLEHLO_REDUCE_WINDOW", values(4), values(()), window_dimensions=[2], body=body)

    assert "must be a single sum" in arenalab.plan(reduction("SUB")).verdict.reason
    assert {step.subgraph for step in arenalab.record(reduction("ADD")).steps} == {0}
    assert not arenalab.check(reduction("ADD")).faults


@pytest.mark.parametrize(("algorithm", "words"), [("THREEFRY", 2), ("PHILOX", 2), ("PHILOX", 3), ("DEFAULT", 3)])
def test_random_bits(algorithm, words):
    for type in ("uint32", "int32", "uint64", "int64"):
        outputs = [TensorSpec("state", (words,), "uint64"), TensorSpec("bits", (3, 5), type)]
        g = node("STABLEHLO_RNG_BIT_GENERATOR", values(words, "uint64"), algorithm=algorithm, outputs=outputs)
        assert_like_litert(g, [values(words, "uint64")], [np.full(words, 2**64 - 2, np.uint64)])


def case(last):
    g = Graph()
    branches = [lambda g, x, y: g.add(g.tanh(x), y), lambda g, x, y: x, last]
    g.output(g.neg(g.case(g.input("n", (1,), "int32"), branches, g.abs(g.input("x", (2, 9))), g.input("y", (2, 9)))))
    return g


@pytest.mark.parametrize("last", [lambda g, x, y: g.mul(x, y), lambda g, x, y: g.concatenation(x, y, axis=0)])
def test_case(last):
    runs = [[np.int32([n]), values((2, 9), seed=n + 1), values((2, 9))] for n in (0, 1, 2, 0, -1, 7)]
    assert_like_litert(case(last), *runs)
    assert not arenalab.check(case(last)).faults
    assert arenalab.load(case(last).to_bytes()).main.nodes[1].callees == (1, 2, 3)


def test_litert_takes_any_other_subgraph_for_a_branch():
    g = case(lambda g, x, y: y)
    g.output(g.composite("twice", lambda g, x: g.add(x, x), g.input("z", (2,))))
    assert "unlike its branches" in arenalab.plan(g).verdict.reason
    with pytest.raises(RuntimeError):
        real_lite(g, "optimized")

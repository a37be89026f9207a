"""A warning comes exactly when the real Micro refuses a node, or when an offline plan does harm."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import TensorId
from arenalab.micro.offline import METADATA_NAME, encode_offline_plan
from arenalab.micro.operators.table import OPERATORS
from micro_judge import Case, judge

IMAGE, WIDTHS = np.ones((1, 2, 2, 2), np.float32), [[0, 0], [1, 1], [0, 0], [0, 0]]
# By operator: its operands, then its options.
SIZED_BY_OPERANDS = {
    "BROADCAST_TO": (IMAGE, [3, 2, 2, 2], {}),
    "EXPAND_DIMS": (IMAGE[0], 0, {}),
    "FILL": ([2, 3], np.float32(1), {}),
    "PAD": (IMAGE, WIDTHS, {}),
    "PADV2": (IMAGE, WIDTHS, np.float32(1), {}),
    "RESIZE_BILINEAR": (IMAGE, [4, 4], {}),
    "RESIZE_NEAREST_NEIGHBOR": (IMAGE, [4, 4], {}),
    "SPLIT": (1, IMAGE, {"num_splits": 2}),
    "SPLIT_V": (IMAGE, [1, 1], 1, {"num_splits": 2}),
    "STRIDED_SLICE": (IMAGE, [0] * 4, [1] * 4, [1] * 4, {}),
    "TRANSPOSE": (IMAGE, [0, 2, 1, 3], {}),
}


def case(op, *operands, fed=None, **options):
    """One node, whose float arrays are fed. So is the operand at the position `fed`."""
    g, arrays = arenalab.Graph(), [np.asarray(x, getattr(x, "dtype", np.int32)) for x in operands]
    handles = [g.constant(array) for array in arrays]
    results = g.op(op, *handles, **options)
    g.output(*(results if isinstance(results, tuple) else [results]))
    model = arenalab.load(g.to_bytes())
    inputs = {handles[at].index: x for at, x in enumerate(arrays) if at == fed or x.dtype == np.float32}
    tensors = tuple(replace(t, data=None) if i in inputs else t for i, t in enumerate(model.main.tensors))
    main = replace(model.main, tensors=tensors, inputs=tuple(inputs))
    return Case(write(replace(model, subgraphs=(main,), content=None)), (list(inputs.values()),))


def assert_warned_if_refused(cases):
    warned = {name: bool(arenalab.plan(each.content, runtime="micro").warnings) for name, each in cases.items()}
    assert warned == {name: v.outputs is None for name, v in zip(cases, judge(cases.values()), strict=True)}
    assert set(warned.values()) == {False, True}


def test_operands_that_must_be_constants():
    assert SIZED_BY_OPERANDS.keys() == {op for op, row in OPERATORS.items() if row.accepts.constants}
    cases = {}
    for op, (*operands, options) in SIZED_BY_OPERANDS.items():
        cases |= {(op, fed): case(op, *operands, fed=fed, **options) for fed in range(len(operands))}
    assert_warned_if_refused(cases)


def test_counts_ranks_and_index_types():
    cases = {count: case("CONCATENATION", *[IMAGE] * count) for count in (10, 11)}
    cases |= {type: case("ARG_MAX", IMAGE, 1, output_type=type) for type in ("int32", "int64")}
    for rank in (4, 5, 6):
        x, zeros, ones = np.ones([2] * rank, np.float32), [0] * rank, [1] * rank
        cases["BROADCAST_TO", rank] = case("BROADCAST_TO", x[:1], [2] * rank)
        if rank < 6:
            cases["SLICE", rank] = case("SLICE", x, zeros, ones)
            cases["STRIDED_SLICE", rank] = case("STRIDED_SLICE", x, zeros, ones, ones)
    assert_warned_if_refused(cases)


def all_at_zero(build):
    g = arenalab.Graph()
    g.output(*build(g, g.input("x", (1, 8))))
    model = arenalab.load(g.to_bytes())
    plan = encode_offline_plan(model, {TensorId(0, index): 0 for index in range(len(model.main.tensors))})
    return write(replace(model, metadata={METADATA_NAME: plan}, content=None))


@pytest.mark.parametrize(
    "build, is_sound",
    [
        (lambda g, x: [g.softmax(g.reshape(g.tanh(x), [2, 4]))], True),
        (lambda g, x: [g.add(g.reshape(g.reshape(x, [8]), [1, 8]), x)], True),
        (lambda g, x: [x, g.reshape(x, [8])], True),
        (lambda g, x: [g.add(g.tanh(x), x)], False),
        (lambda g, x: [x, g.tanh(x)], False),
        (lambda g, x: [g.tanh(g.reshape(x, [8])), x], False),
        (lambda g, x: [g.dense(x, 8)], False),
    ],
)
def test_only_a_harmful_overlap_is_warned_of(build, is_sound):
    content = all_at_zero(build)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        arenalab.MicroInterpreter(model_content=content)
    assert (not caught, not arenalab.check(content, runtime="micro").faults) == (is_sound, is_sound)

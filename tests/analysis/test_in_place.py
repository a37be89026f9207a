"""Every operator that the table lets run in place is run in place by the real Micro, and by our own kernels."""

import numpy as np
import pytest

import arenalab
from arenalab.graph.in_place import IN_PLACE, may_overlap
from arenalab.graph.model import TensorSpec
from arenalab.lite.sharing import SHARING_OPERATORS
from flawed import with_offline_plan
from micro_judge import Case, judge

SHAPE = (1, 2, 4, 8)
CONSTANTS = {"RESHAPE": [[64]], "EXPAND_DIMS": [0], "PRELU": [np.full((1, 1, 8), 0.25, np.float32)]}
CONSTANTS |= {"DYNAMIC_UPDATE_SLICE": [np.ones((1, 1, 2, 2), np.float32), [0, 1, 1, 1]]}
OPTIONS = {"CAST": {"type": "int32"}, "BITCAST": {"type": "int32"}, "QUANTIZE": {"scale": 0.5}}
OPTIONS |= {"LEAKY_RELU": {"alpha": 0.25}}


def lone_node(op):
    """The graph, and inputs for it."""
    g, random = arenalab.Graph(), np.random.default_rng(0)
    type = "bool" if op.startswith("LOGICAL") else "int8" if op == "QUANTIZE" else "float32"
    quantization = {"scale": 0.2} if type == "int8" else {}
    inputs = [g.input(f"x{position}", SHAPE, type, **quantization) for position in IN_PLACE[op].inputs]
    g.output(g.op(op, *inputs, *CONSTANTS.get(op, []), name="y", **OPTIONS.get(op, {})))
    low = 0.1 if op in ("LOG", "SQRT", "RSQRT", "POW") else -8
    values = [random.uniform(low, 8, SHAPE) for _ in inputs]
    return g, [each > 0 if type == "bool" else each.astype(type) for each in values]


CASES = [(op, position) for op, rule in IN_PLACE.items() for position in rule.inputs]


@pytest.mark.parametrize(("op", "position"), CASES)
def test_our_kernel_is_right_in_place(op, position):
    g, arrays = lone_node(op)
    apart = arenalab.record(g, tuple(arrays))
    together = arenalab.record(g, tuple(arrays), offsets={f"x{position}": 1024, "y": 1024})
    assert arenalab.compare(apart, together).outputs_hold
    assert not arenalab.check(together).faults


def test_the_real_micro_is_right_in_place():
    cases = []
    for op, position in CASES:
        g, arrays = lone_node(op)
        cases += [Case(g.to_bytes(), (arrays,)), Case(with_offline_plan(g, {f"x{position}": 0, "y": 0}), (arrays,))]
    verdicts = judge(cases)
    runnable = [row for row in zip(CASES, verdicts[::2], verdicts[1::2], strict=True) if row[1].outputs]
    assert len(runnable) > 40
    for case, apart, together in runnable:
        np.testing.assert_array_equal(together.outputs[0][0], apart.outputs[0][0], err_msg=str(case))


def test_whatever_litert_shares_is_allowed():
    spec = TensorSpec("", SHAPE)
    for op, rule in SHARING_OPERATORS.items():
        assert all(may_overlap(IN_PLACE[op], position, spec, spec) for position in rule.inputs), op


def test_a_broadcast_or_a_wider_type_is_not_in_place():
    assert not may_overlap(IN_PLACE["ADD"], 0, TensorSpec("", (1, 4)), TensorSpec("", (4, 4)))
    assert not may_overlap(IN_PLACE["CAST"], 0, TensorSpec("", (4,), "int8"), TensorSpec("", (4,)))
    assert not may_overlap(IN_PLACE["PRELU"], 1, TensorSpec("", (4,)), TensorSpec("", (4,)))

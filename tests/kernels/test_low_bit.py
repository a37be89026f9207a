"""Weights of two and four bits, and weights in blocks."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import arenalab
from arenalab.common.errors import KernelError
from arenalab.graph.flatbuffer.writer import write
from delegate_judge import assert_delegated_like_litert
from judges import assert_close, assert_like_litert, assert_same_plan, our_lite, real_lite, run_ours, run_real
from low_bit import RANGES, dense, expanded, lookup, weights
from operands import values


def inputs_of(ours):
    return [np.zeros(1, "int32") if x.type == "int32" else values(x.shape, x.type) for x in ours.inputs]


def assert_computed_or_refused_like_litert(g):
    """Returns under how many sets of kernels it runs."""
    runs = 0
    for kernels in ("reference", "optimized"):
        ours = our_lite(g, kernels=kernels)
        if not arenalab.plan(g, kernels=kernels).runs:
            with pytest.raises(RuntimeError):
                run_real(real_lite(g, kernels), inputs_of(ours))
            continue
        wanted = run_real(real_lite(g, kernels), inputs_of(ours))
        for pair in zip(run_ours(ours, inputs_of(ours)), wanted, strict=True):
            assert_close(*pair, tolerance=1e-4)
        assert_same_plan(g, kernels=kernels)
        runs += 1
    return runs


@pytest.mark.parametrize("form", ["tensor", "rows"])
def test_int2(form):
    for g in (*(dense("int2", form, data) for data in ("float32", "int8", "int16")), expanded("int2", form)):
        assert_like_litert(g)
        assert_delegated_like_litert(g)
    assert assert_computed_or_refused_like_litert(lookup("int2", form)) == 2


@pytest.mark.parametrize("type", RANGES)
def test_blocks_given_by_their_shape(type):
    for g in (dense(type, "shape"), dense(type, "shape", "int8"), lookup(type, "shape"), expanded(type, "shape")):
        assert assert_computed_or_refused_like_litert(g) == 2
    assert assert_computed_or_refused_like_litert(dense(type, "shape", "int16")) == 0


@pytest.mark.parametrize("type", RANGES)
def test_blocks_given_by_their_size(type):
    graphs = dense(type, "size"), dense(type, "size", "int8"), lookup(type, "size"), expanded(type, "size")
    runs = [assert_computed_or_refused_like_litert(g) for g in graphs]
    assert runs == [type == "int4", 0, 2 * (type in ("int2", "int4")), 0]


@pytest.mark.parametrize("form", ["size", "shape"])
@pytest.mark.parametrize(
    "how",
    [{"scales": "float32"}, {"has_zero_points": True}, {"block": 16}, {"asymmetric": True}, {"shape": (3, 64)}],
)
def test_forms_of_blocks(form, how):
    assert assert_computed_or_refused_like_litert(dense("int4", form, **how)) or form == "size"


@pytest.mark.parametrize(("form", "block", "is_taken"), [("size", 32, True), ("size", 16, False), ("shape", 32, False)])
def test_xnnpack_takes_int4_in_blocks_of_32(form, block, is_taken):
    plan = assert_delegated_like_litert(dense("int4", form, block=block))
    assert is_taken == (not plan.left_out)


def test_micro_has_no_blocks():
    for g in (dense("int8", "shape", "int8"), expanded("int8", "shape"), lookup("int8", "shape")):
        assert "quantized in blocks" in arenalab.plan(g, runtime="micro").verdict.reason


def test_blocks_survive_the_writer():
    model = arenalab.load(dense("int4", "shape", has_zero_points=True).to_bytes())
    assert write(model) == model.content


def test_blocks_that_do_not_divide_their_tensor_are_named():
    with pytest.raises(KernelError, match=r"blocks of \[1, 24\] do not divide"):
        dense("int4", "shape", block=24)


def test_a_quant_spec_is_named_and_not_ignored():
    g, spec = arenalab.Graph(), flexbuffers.Dumps({"spec": "cint2_fp32_int4_e8m0_drq", "act_dilation": 0.0})
    x, w = g.input("x", (1, 64)), weights(g, (8, 64), "int2", "rows")
    g.output(g.fully_connected(x, w, None, quant_spec=tuple(spec), shape=(1, 8)))
    for delegate in (None, "xnnpack"):
        assert "quant_spec cint2_fp32_int4_e8m0_drq" in arenalab.record(g.to_bytes(), delegate=delegate).stopped.reason

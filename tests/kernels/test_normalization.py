import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import assert_close, assert_like_litert, our_lite, real_lite, run_ours, run_real
from micro_judge import differences
from operands import values

ZERO_POINTS = {"int8": (-7, 0), "uint8": (131, 128)}


def l2(shape, type):
    g = Graph()
    if type == "float32":
        g.output(g.l2_normalization(g.input("x", shape)))
    else:
        x = g.input("x", shape, type, scale=0.1, zero_point=ZERO_POINTS[type][0])
        g.output(g.l2_normalization(x, scale=1 / 128, zero_point=ZERO_POINTS[type][1]))
    return g


@pytest.mark.parametrize("type", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("shape", [(5,), (40, 1), (50, 3), (2, 3, 4, 70)])
def test_l2(shape, type):
    assert_like_litert(l2(shape, type), tolerance=0)


@pytest.mark.parametrize(("type", "zero"), [("float32", 0), ("int8", -7)])
def test_l2_of_zeros(type, zero):
    assert_like_litert(l2((2, 3), type), {"x": np.full((2, 3), zero, type)})


def test_l2_on_micro():
    assert differences([l2((6, 11), "float32"), l2((6, 11), "int8")]) == [None, None]


def test_l2_refuses_another_output_scale():
    g = Graph()
    with pytest.raises(KernelError, match=r"must be \(0.0078125, 0\), not \(0.5, 0\)"):
        g.l2_normalization(g.input("x", (3,), "int8", scale=0.5))


@pytest.mark.parametrize("kernels", ["optimized", "reference"])
@pytest.mark.parametrize(("radius", "beta"), [(0, 1.0), (2, 0.5), (3, 0.75), (20, 0.6)])
def test_local_response(radius, beta, kernels):
    g, x = Graph(), [values((2, 3, 2, 9))]
    g.output(g.local_response_normalization(g.input("x", (2, 3, 2, 9)), radius=radius, bias=2, alpha=0.3, beta=beta))
    assert_close(run_ours(our_lite(g, kernels=kernels), x)[0], run_real(real_lite(g, kernels), x)[0])

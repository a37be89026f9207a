import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import assert_close, assert_like_litert, our_lite, real_lite, run_ours, run_real
from layers import assert_values_like_micro, layer, mixes

DENSE = [
    ((1, 7), (5, 7), {}),
    ((40, 33), (50, 33), {"activation": "relu"}),
    ((2, 3, 4), (9, 12), {"bias": False}),
    ((2, 3, 34), (6, 34), {"keep_num_dims": True, "activation": "relu_n1_to_1"}),
    ((3, 64), (8, 64), {"asymmetric_quantize_inputs": True}),
]
BATCHED = [((3, 4), (4, 5)), ((1, 3, 7, 9), (9, 6)), ((2, 1, 5, 8), (3, 8, 4)), ((6, 7), (2, 1, 3, 7, 2))]


def batch_matmul(mix, x, y, adj_x=False, adj_y=False, **options):
    x, y = ((*s[:-2], s[-1], s[-2]) if adjoint else s for s, adjoint in ((x, adj_x), (y, adj_y)))
    axis = len(y) - (2 if adj_y else 1)
    return layer("BATCH_MATMUL", mix, x, y, axis, bias=False, adj_x=adj_x, adj_y=adj_y, **options)


@pytest.mark.parametrize("mix", mixes())
@pytest.mark.parametrize(("x", "weights", "options"), DENSE)
def test_fully_connected(mix, x, weights, options):
    assert_like_litert(layer("FULLY_CONNECTED", mix, x, weights, **options))


@pytest.mark.parametrize("mix", ["float32", "hybrid", "int8", "uint8"])
def test_weights_that_are_fed_are_read_again(mix):
    assert_like_litert(layer("FULLY_CONNECTED", mix, (3, 8), (5, 8), fed=True))


def test_litert_rounds_once_and_micro_twice():
    g = Graph()
    x = g.input("x", (1, 1), "int8", scale=1)
    g.output(g.fully_connected(x, g.constant([[1]], "int8", scale=0.25), scale=1))
    micro = arenalab.MicroInterpreter(model_content=g.to_bytes())
    micro.set_input(np.int8([[1]]), 0)
    micro.invoke()
    assert run_ours(our_lite(g), [np.int8([[1]])])[0].item() == 0  # 0.25 → 0
    assert micro.get_output(0).item() == 1  # 0.5 → 1, and half of that → 1


@pytest.mark.parametrize("mix", ["float32", "hybrid", "hybrid per channel", "int8", "16x8", "16x16"])
@pytest.mark.parametrize(("x", "y"), BATCHED)
@pytest.mark.parametrize(("adj_x", "adj_y"), [(False, False), (True, False), (False, True)])
def test_batch_matmul(mix, x, y, adj_x, adj_y):
    assert_like_litert(batch_matmul(mix, x, y, adj_x, adj_y, asymmetric_quantize_inputs=len(x) == 4))


@pytest.mark.parametrize("mix", ["float32", "int8", "16x16"])
def test_batch_matmul_of_two_activations(mix):
    assert_like_litert(batch_matmul(mix, (2, 5, 8), (2, 8, 3), adj_x=True, adj_y=True, fed=True))


def test_batch_matmul_with_zero_points_on_both_sides():
    g = Graph()
    x = g.input("x", (2, 9, 6), "int8", scale=0.02, zero_point=17)
    g.output(g.batch_matmul(x, g.input("y", (2, 6, 7), "int8", scale=0.03, zero_point=-40), scale=0.3, zero_point=3))
    assert_like_litert(g)


def test_hybrid_batch_matmul_gives_every_row_its_own_scale_although_litert_does_not():
    x = np.random.default_rng(0).standard_normal((2, 3, 7, 9), np.float32)
    (batched,) = run_ours(our_lite(batch_matmul("hybrid", x.shape, (9, 6))), [x])
    (flat,) = run_real(real_lite(batch_matmul("hybrid", (42, 9), (9, 6))), [x.reshape(42, 9)])
    assert_close(batched.reshape(42, 6), flat)


def test_batch_matmul_to_int32():
    assert_like_litert(batch_matmul("int8", (2, 5, 8), (8, 3), type="int32"))


def test_on_micro():
    dense = ("float32", "int8", "int8 per channel", "int4", "16x8", "16x8 per channel", "16x8 int32 bias")
    graphs = [layer("FULLY_CONNECTED", mix, x, w, **options) for mix in dense for x, w, options in DENSE[1:4]]
    graphs += [batch_matmul(mix, *shapes) for mix in ("float32", "int8", "16x16") for shapes in BATCHED[1:3]]
    assert_values_like_micro(graphs)


def test_refusals():
    with pytest.raises(KernelError, match="last dimension must be 4"):
        layer("FULLY_CONNECTED", "float32", (2, 8), (3, 4), keep_num_dims=True)
    with pytest.raises(KernelError, match="rows of 4 by columns of 5"):
        batch_matmul("float32", (3, 4), (5, 2))

import numpy as np
import pytest

from arenalab.common.errors import KernelError
from arenalab.graph.model import Kind
from judges import KERNEL_SETS, assert_same_outputs, our_lite, real_addresses, real_lite, run_ours, run_real
from layers import assert_values_like_micro, layer, mixes

# (the filter's size, the output's, options), all for an input of 4 × 5
WINDOWS = [
    ((3, 3), (4, 5), {}),
    ((3, 2), (8, 10), {"stride": 2, "activation": "relu"}),
    ((4, 5), (7, 13), {"stride": (2, 3), "bias": False}),
    ((1, 2), (11, 15), {"stride": 3}),
    ((3, 2), (10, 6), {"stride": (2, 1), "padding": "valid", "activation": "relu6"}),
]


def transpose_conv(mix, size, space, options, before=None):
    before = before or (lambda g: [2, *space, 6])
    return layer("TRANSPOSE_CONV", mix, (2, 4, 5, 3), (6, *size, 3), before=before, **options)


def assert_same_values_and_temporaries(g, *shape):
    """Most temporaries here are dynamic, so they are compared after a run."""
    assert_same_outputs(g, {"shape": shape[0]} if shape else None)
    for options in KERNEL_SETS[::2]:
        ours, real = our_lite(g, **options), real_lite(g, **options)
        assert (ours.outputs[0].kind is Kind.ARENA) == (g.outputs[0] in real_addresses(real))
        arrays = [np.zeros(ours.inputs[0].shape, ours.inputs[0].dtype), *shape]
        run_ours(ours, arrays)
        run_real(real, arrays)
        sizes = [size for index, (_, size) in real_addresses(real).items() if index >= len(g.specs)]
        assert [tensor.bytes for tensor in ours.tensors[len(g.specs) :]] == sizes


@pytest.mark.parametrize("mix", mixes("16x16", "int4"))
@pytest.mark.parametrize(("size", "space", "options"), WINDOWS)
def test_transpose_conv(mix, size, space, options):
    assert_same_values_and_temporaries(transpose_conv(mix, size, space, options))


@pytest.mark.parametrize("mix", ["float32", "int8"])
def test_a_shape_that_is_fed_or_folded_makes_the_output_dynamic(mix):
    fed = transpose_conv(mix, *WINDOWS[1], before=lambda g: g.input("shape", (4,), "int32"))
    assert_same_values_and_temporaries(fed, np.int32([2, 7, 9, 6]))
    assert_same_values_and_temporaries(transpose_conv(mix, *WINDOWS[1], before=lambda g: g.reshape([2, 8, 9, 6], [4])))


@pytest.mark.parametrize(
    ("space", "options"),
    [((6, 4, 10), {"stride_d": 2, "stride_w": 2}), ((5, 6, 6), {"dilation_d_factor": 2, "padding": "valid"})],
)
def test_conv_3d_transpose(space, options):
    shapes = (2, 3, 4, 5, 3), (2, 3, 2, 4, 3)
    g = layer("CONV_3D_TRANSPOSE", "float32", *shapes, axis=3, before=lambda g: [2, *space, 4], **options)
    assert_same_values_and_temporaries(g)


def test_on_micro():
    on_micro = ("float32", "int8", "int8 per channel", "16x8 per channel")
    assert_values_like_micro([transpose_conv(mix, *window) for mix in on_micro for window in WINDOWS])


def test_an_output_shape_that_the_input_cannot_come_from_is_refused():
    with pytest.raises(KernelError, match=r"comes from \[2, 9, 5, 6\], not \[2, 4, 5, 6\]"):
        run_ours(our_lite(transpose_conv("float32", (3, 3), (9, 5), {})), [np.zeros((2, 4, 5, 3), np.float32)])

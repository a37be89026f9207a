import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from arenalab.kernels.nn import convolution
from judges import assert_like_litert, assert_same_outputs, our_lite, real_lite, run_ours, run_real
from layers import assert_values_like_micro, layer, mixes

WINDOWS = [
    ((1, 1), {}),
    ((1, 1), {"stride": 2}),
    ((3, 3), {"activation": "relu"}),
    ((2, 4), {"stride": (3, 2), "activation": "relu_n1_to_1"}),
    ((3, 2), {"padding": "valid", "stride": (2, 1), "activation": "relu6"}),
    ((3, 2), {"dilation": (2, 3)}),
    ((2, 3), {"dilation": 2, "stride": 2, "padding": "valid"}),
    ((11, 13), {}),
]
ON_MICRO = ("float32", "int8", "int8 per channel", "int4", "16x8", "16x8 per channel")


def conv(mix, size, options):
    return layer("CONV_2D", mix, (2, 9, 10, 3), (5, *size, 3), **options)


def depthwise(mix, size, options, multiplier=1):
    filters = (1, *size, 3 * multiplier)
    return layer("DEPTHWISE_CONV_2D", mix, (2, 9, 10, 3), filters, axis=3, depth_multiplier=multiplier, **options)


@pytest.mark.parametrize("mix", mixes("16x16"))
@pytest.mark.parametrize(("size", "options"), WINDOWS)
def test_conv_2d(mix, size, options):
    assert_like_litert(conv(mix, size, options))


@pytest.mark.parametrize("mix", ["float32", "int8"])
@pytest.mark.parametrize("band_bytes", [1, 5000])
@pytest.mark.parametrize(("size", "options"), [*WINDOWS, ((2, 2), {"stride": 4}), ((3, 3), {"dilation": 12})])
def test_each_band_is_padded_for_itself(mix, size, options, band_bytes, monkeypatch):
    monkeypatch.setattr(convolution, "BAND_BYTES", band_bytes)
    assert_like_litert(conv(mix, size, options))


@pytest.mark.parametrize("mix", [mix for mix in mixes("16x16") if mix != "hybrid"])
@pytest.mark.parametrize("groups", [2, 6])
def test_groups(mix, groups):
    assert_like_litert(layer("CONV_2D", mix, (2, 5, 6, 6), (12, 3, 2, 6 // groups)))


@pytest.mark.parametrize("mix", ["float32", "int8 per channel"])
def test_a_filter_that_is_fed_is_read_again_and_never_kept_transposed(mix):
    assert_like_litert(conv(mix, (3, 3), {"fed": True}))
    assert_like_litert(depthwise(mix, (3, 3), {"fed": True}))


def test_a_large_image_is_convolved_in_bands():
    assert_same_outputs(layer("CONV_2D", "int8 per channel", (2, 151, 150, 4), (2, 5, 5, 4)), runs=1)


def test_sums_too_large_for_float32_stay_exact():
    g, depth = Graph(), 4001
    x = g.input("x", (1, 1, 2, depth), "int8", scale=1, zero_point=-128)
    bias = g.constant([-255 * 127 * depth], scale=1)
    g.output(g.conv_2d(x, g.constant(np.full((1, 1, 1, depth), 127), "int8", scale=1), bias, scale=1))
    (y,) = run_ours(our_lite(g), [np.full(x.shape, 127, np.int8)])
    assert y.ravel().tolist() == [0, 0]


@pytest.mark.parametrize("mix", ["hybrid", "hybrid per channel"])
def test_hybrid_inputs_that_are_blank_or_of_one_sign(mix):
    images = np.random.default_rng(0).random((3, 4, 4, 2), np.float32) * np.float32([0, 1, -1]).reshape(3, 1, 1, 1)
    assert_same_outputs(layer("CONV_2D", mix, images.shape, (3, 2, 2, 2)), images)


@pytest.mark.parametrize("mix", ["float32", "int8"])
def test_im2col_holds_what_the_real_one_holds(mix):
    g = conv(mix, (3, 3), {})
    ours, real = our_lite(g, preserve_all_tensors=True), real_lite(g, "optimized", preserve_all_tensors=True)
    x = np.random.default_rng(0).integers(-100, 100, (2, 9, 10, 3)).astype(mix)
    run_ours(ours, [x])
    run_real(real, [x])
    np.testing.assert_array_equal(ours.tensors[-1].array, real.get_tensor(len(g.specs)))


def test_an_im2col_over_a_gibibyte_is_planned_and_a_vast_one_warns_that_litert_refuses():
    assert arenalab.plan(layer("CONV_2D", "float32", (1, 2048, 2048, 8), (1, 3, 3, 8)).to_bytes()).arena_bytes > 2**30
    vast = layer("CONV_2D", "int8", (1, 4096, 4096, 16), (1, 3, 3, 16))
    assert "refuses an im2col of 2,415,919,104 elements" in arenalab.plan(vast.to_bytes()).warnings[0]
    with pytest.raises(RuntimeError, match="im2col"):
        real_lite(vast, "optimized")


@pytest.mark.parametrize("mix", [mix for mix in mixes("16x16", "int32", "hybrid int4") if mix != "hybrid"])
@pytest.mark.parametrize(("size", "options"), WINDOWS)
def test_depthwise_conv_2d(mix, size, options):
    assert_like_litert(depthwise(mix, size, options, multiplier=size[0] % 3 + 1))


@pytest.mark.parametrize("mix", ["float32", "int8 per channel"])
def test_depthwise_without_bias(mix):
    assert_like_litert(depthwise(mix, (3, 3), {"bias": False}))


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((1, 1, 1), {}),
        ((2, 3, 2), {"stride_d": 2, "activation": "relu"}),
        ((2, 2, 3), {"dilation_d_factor": 2, "stride": (1, 2), "padding": "valid"}),
    ],
)
def test_conv_3d(size, options):
    assert_like_litert(layer("CONV_3D", "float32", (2, 5, 6, 7, 3), (*size, 3, 4), axis=4, **options))


@pytest.mark.parametrize("mix", ["float32", "int8"])
@pytest.mark.parametrize("shape", [(0, 5, 5, 3), (1, 2, 5, 3)])
def test_empty_outputs(mix, shape):
    for op, filters, axis in (("CONV_2D", (4, 3, 3, 3), 0), ("DEPTHWISE_CONV_2D", (1, 3, 3, 3), 3)):
        g = layer(op, mix, shape, filters, axis, padding="valid")
        (y,) = run_ours(our_lite(g), [np.zeros(shape, mix)])
        assert list(y.shape) == real_lite(g).get_output_details()[0]["shape"].tolist()


def test_on_micro():
    windows = WINDOWS[2:6]
    assert_values_like_micro(
        [make(mix, *window) for make in (conv, depthwise) for mix in ON_MICRO for window in windows]
        + [conv("16x8 int32 bias", *WINDOWS[2])]
    )


@pytest.mark.parametrize(
    ("op", "filters", "options", "complaint"),
    [
        ("CONV_2D", (4, 3, 3, 4), {}, "6 channels but its filter takes 4"),
        ("CONV_2D", (4, 3, 3, 2), {}, "4 filters do not divide into 3 groups"),
        ("CONV_2D", (4, 7, 3, 6), {"padding": "valid"}, r"spans \[7, 3\], more than its input's \[5, 5\]"),
        ("CONV_2D", (4, 3, 6), {}, "4 dimensions, not 3"),
        ("CONV_2D", (4, 3, 3, 6), {"stride": 0}, "strides must be positive"),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 8), {"axis": 3}, "8 filters are no multiple of its 6"),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 6), {"axis": 1}, "3 biases for 6 output channels"),
    ],
)
def test_refusals(op, filters, options, complaint):
    with pytest.raises(KernelError, match=complaint):
        layer(op, "float32", (1, 5, 5, 6), filters, **options)


def test_float16_weights():
    g, random = Graph(), np.random.default_rng(0)
    filters = g.dequantize(random.standard_normal((4, 3, 3, 2)).astype(np.float16))
    g.output(g.conv_2d(g.input("x", (1, 6, 5, 2)), filters, g.dequantize(np.float16([1, 2, 3, 4]))))
    assert_like_litert(g)

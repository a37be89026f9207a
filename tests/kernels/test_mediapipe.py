"""The real LiteRT has these operators only in XNNPACK, which judges the values."""

import struct

import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import SHARED, assert_close, litert, needs_shared, our_lite, run_ours, run_real
from operands import values

SAME, VALID = 1, 2


def ours_and_xnnpacks(content, x):
    real = litert().Interpreter(model_content=content, num_threads=1)
    real.allocate_tensors()
    return run_ours(our_lite(content), [x]), run_real(real, [x])


def assert_like_xnnpack(content, x, tolerance=1e-5):
    [got], [wanted] = ours_and_xnnpacks(content, x)
    assert_close(got, wanted, tolerance)


def pool_options(padding, size, stride=None, activation=0):
    return struct.pack("<10i", padding, *(stride or size)[::-1], *size[::-1], activation, 0, 0, 0, 0)


def deconvolution(space, size, stride, padding):
    g = Graph()
    operands = g.input("x", (2, *space, 3)), values((5, *size, 3)), values(5)
    g.output(g.op("Convolution2DTransposeBias", *operands, custom_options=struct.pack("<3i", padding, *stride[::-1])))
    return g


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(("size", "stride"), [((2, 2), (2, 2)), ((4, 3), (2, 3)), ((3, 3), (1, 1)), ((5, 4), (2, 2))])
def test_transposed_convolution(size, stride, padding):
    assert_like_xnnpack(deconvolution((4, 6), size, stride, padding).to_bytes(), values((2, 4, 6, 3)))


def test_an_odd_size_is_not_quite_doubled():
    """MediaPipe's rule: stride × (n − 1) + taps − max(0, taps − (n − 1) % stride − 1)."""
    assert our_lite(deconvolution((3, 4), (2, 2), (2, 2), SAME)).outputs[0].shape == (2, 5, 8, 5)


@pytest.mark.parametrize("size", [(2, 2), (2, 3), (3, 2)])
@pytest.mark.parametrize("padding", [SAME, VALID])
def test_pooling(size, padding):
    g = Graph()
    g.output(*g.op("MaxPoolingWithArgmax2D", g.input("x", (2, 6, 12, 3)), custom_options=pool_options(padding, size)))
    (largest, _), (wanted, _) = ours_and_xnnpacks(g.to_bytes(), values((2, 6, 12, 3)))  # it numbers places its own way
    assert_close(largest, wanted)


@pytest.mark.parametrize("size", [(2, 2), (3, 3)])
def test_unpooling_undoes_pooling(size):
    g, options = Graph(), pool_options(VALID, size)
    largest, places = g.op("MaxPoolingWithArgmax2D", g.input("x", (1, 6, 12, 3)), custom_options=options)
    g.output(g.op("MaxUnpooling2D", g.neg(largest), places, custom_options=options))
    assert_like_xnnpack(g.to_bytes(), values((1, 6, 12, 3)))


def test_places_are_floats_as_in_mediapipes_own_kernel():
    g, options = Graph(), pool_options(VALID, (2, 2), stride=(1, 1), activation=3)
    g.output(*g.op("MaxPoolingWithArgmax2D", g.input("x", (1, 2, 3, 1)), custom_options=options))
    largest, places = run_ours(our_lite(g), [np.float32([1, np.nan, 9, 3, 2, 9]).reshape(1, 2, 3, 1)])
    assert largest.ravel().tolist() == [3, 6]
    assert places.ravel().tolist() == np.float32([2.1, 1.1]).tolist()


@pytest.mark.parametrize(("options", "complaint"), [(b"", "0 bytes where 24"), (bytes(24), "its padding is 0")])
def test_bad_options_are_named(options, complaint):
    g = Graph()
    with pytest.raises(KernelError, match=complaint):
        g.op("MaxPoolingWithArgmax2D", g.input("x", (1, 2, 2, 1)), custom_options=options)


@needs_shared
def test_selfie_segmentation():
    content = (SHARED / "models" / "selfie_segmentation.tflite").read_bytes()
    rows, columns = np.indices((256, 256)) / 256
    bust = (np.hypot(rows - 0.4, columns - 0.5) < 0.2) | (np.hypot(rows - 1, columns - 0.5) < 0.4)
    image = np.where(bust[..., None], np.float32([0.8, 0.6, 0.5]), np.float32([0.1, 0.3, 0.2]))[None]
    assert_like_xnnpack(content, image, tolerance=5e-3)  # of 246 nodes, whose sums XNNPACK takes in another order
    assert not arenalab.plan(content).is_lower_bound

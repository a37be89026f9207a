import numpy as np
import pytest

from judges import our_lite, run_ours
from operands import ARRIVALS, assert_node_like_litert, assert_refused, one_node, values

OPERATORS = ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]
CONVENTIONS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
SIZES = [((4, 5), [8, 10]), ((7, 9), [3, 4]), ((1, 3), [4, 1]), ((5, 6), [5, 6]), ((9, 11), [31, 23])]


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("type", ["float32", "int8", "uint8", "int16"])
def test_values_are_exact(type, convention, op):
    for before, after in SIZES:
        assert_node_like_litert(op, values((2, *before, 3), type), after, arrivals=ARRIVALS[:1], **convention)


@pytest.mark.parametrize("op", OPERATORS)
def test_a_run_time_size_makes_the_output_dynamic(op):
    assert_node_like_litert(op, values((1, 3, 4, 2)), [5, 7])


def test_nearest_neighbor_takes_both_conventions_at_once():
    both = {"align_corners": True, "half_pixel_centers": True}
    assert_node_like_litert("RESIZE_NEAREST_NEIGHBOR", values((1, 5, 4, 2)), [7, 9], **both)
    assert_refused("cannot both be set", "RESIZE_BILINEAR", values((1, 5, 4, 2)), [7, 9], **both)


def test_a_large_integer_enlargement_stays_inside_the_image():
    image = values((1, 1, 9, 1), "int8")
    graph, fed = one_node("RESIZE_BILINEAR", [image, [1, 300]], ARRIVALS[0], {})
    enlarged, _ = run_ours(our_lite(graph), fed)
    np.testing.assert_array_equal(enlarged[0, 0, -30:], np.full((30, 1), image[0, 0, -1]))


@pytest.mark.parametrize("op", OPERATORS)
def test_refusals(op):
    assert_refused(r"cannot be scaled to \[0, 2\]", op, values((1, 2, 2, 1)), [0, 2])
    assert_refused("3 dimensions where 4", op, values((2, 2, 1)), [2, 2])

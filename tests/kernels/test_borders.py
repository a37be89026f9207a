import pytest

from operands import NUMBERS, assert_node_like_litert, assert_refused, control, values

CASES = [
    ((5,), [[2, 3]]),
    ((3, 4), control([[0, 2], [1, 0]], "int64")),
    ((2, 4, 5, 3), [[0, 0], [1, 2], [3, 1], [0, 0]]),
    ((2, 2, 3, 2, 3), [[1, 0], [0, 1], [2, 2], [0, 0], [1, 1]]),
]


@pytest.mark.parametrize("type", [*NUMBERS, "bool"])
@pytest.mark.parametrize(("shape", "paddings"), CASES)
def test_pad(shape, paddings, type):
    assert_node_like_litert("PAD", values(shape, type), paddings)
    assert_node_like_litert("PADV2", values(shape, type), paddings, values((), type, 3))


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
@pytest.mark.parametrize(("shape", "paddings"), CASES)
def test_mirror_pad(shape, paddings, mode, type):
    assert_node_like_litert("MIRROR_PAD", values(shape, type), paddings, mode=mode)


def test_only_a_symmetric_border_may_be_as_wide_as_the_input():
    assert_node_like_litert("MIRROR_PAD", values((3,)), [[3, 3]], mode="symmetric")
    assert_refused("too small to mirror 3", "MIRROR_PAD", values((3,)), [[3, 3]], mode="reflect")


def test_refusals():
    assert_refused("include a negative one", "PAD", values((3,)), [[-1, 1]])
    assert_refused("2 elements where 4 are needed", "PAD", values((3, 3)), [[1, 1]])
    assert_refused("a single float32", "PADV2", values((3,)), [[1, 1]], values((2,)))

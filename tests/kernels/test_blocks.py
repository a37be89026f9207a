import pytest

from operands import NUMBERS, assert_node_like_litert, assert_refused, values


@pytest.mark.parametrize("type", ["float32", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("block", [1, 2, 3])
def test_space_and_depth(block, type):
    assert_node_like_litert("SPACE_TO_DEPTH", values((2, 6, 12, 3), type), block_size=block)
    assert_node_like_litert("DEPTH_TO_SPACE", values((2, 2, 3, 36), type), block_size=block)


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize(
    ("shape", "block", "widths"),
    [((12, 4, 6, 2), [2, 3], [[0, 0], [0, 0]]), ((12, 5, 3, 1), [3, 2], [[1, 3], [2, 1]]), ((8, 5, 3), [4], [[2, 1]])],
)
def test_space_and_batch(shape, block, widths, type):
    assert_node_like_litert("SPACE_TO_BATCH_ND", values(shape, type), block, widths)
    assert_node_like_litert("BATCH_TO_SPACE_ND", values(shape, type), block, widths)


def test_refusals():
    complaint = "a dimension of 3 does not divide into blocks of 2"
    assert_refused(complaint, "SPACE_TO_DEPTH", values((1, 3, 4, 1)), block_size=2)
    assert_refused(complaint, "DEPTH_TO_SPACE", values((1, 1, 1, 6)), block_size=2)
    assert_refused(complaint, "SPACE_TO_BATCH_ND", values((1, 2, 1)), [2], [[1, 0]])
    assert_refused(complaint, "BATCH_TO_SPACE_ND", values((3, 2, 1)), [2], [[0, 0]])
    assert_refused("blocks of 0", "SPACE_TO_DEPTH", values((1, 2, 2, 1)), block_size=0)

import pytest

from operands import ARRIVALS, NUMBERS, assert_node_like_litert, assert_refused, control, values


@pytest.mark.parametrize("type", [*NUMBERS, "bool"])
@pytest.mark.parametrize("shape", [[2, 3], control([4, 1, 2], "int64"), [3, 0]])
def test_fill(shape, type):
    assert_node_like_litert("FILL", shape, values((), type))


def test_fill_with_a_string():
    assert_node_like_litert("FILL", [2, 3], values((), "string"), arrivals=ARRIVALS[3:])


@pytest.mark.parametrize("type", ["float32", "int32", "int64"])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_zeros_like(shape, type):
    assert_node_like_litert("ZEROS_LIKE", values(shape, type))


@pytest.mark.parametrize(
    ("type", "numbers"),
    [
        ("int32", (0, 10, 3)),
        ("int32", (5, 5, 1)),
        ("int32", (7, -8, -5)),
        ("int64", (2**40, 2**40 + 9, 2)),
        ("float32", (0.3, 100, 0.1)),
        ("float32", (1, -2, -0.75)),
    ],
)
def test_range(type, numbers):
    assert_node_like_litert("RANGE", *(control(number, type) for number in numbers))


@pytest.mark.parametrize("type", ["float32", "int8", "uint8", "int32", "int64", "bool"])
@pytest.mark.parametrize(
    ("indices", "axis"), [(2, 0), ([0, 3, -1, 9], -1), ([[1, 2, 0], [3, 3, 1]], 1), (control([1, 0], "int64"), 0)]
)
def test_one_hot(indices, axis, type):
    assert_node_like_litert("ONE_HOT", indices, 4, values((), type), values((), type, 2), axis=axis)


@pytest.mark.parametrize("type", NUMBERS)
@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 5), (2, 2, 4, 2)])
def test_diagonals(shape, type):
    diagonal = values((*shape[:-2], min(shape[-2:])), type, 1)
    assert_node_like_litert("MATRIX_DIAG", diagonal)
    assert_node_like_litert("MATRIX_SET_DIAG", values(shape, type), diagonal)


def test_refusals():
    assert_refused("negative dimension", "FILL", [2, -1], values(()))
    assert_refused("steps of 0 do not lead", "RANGE", 0, 5, 0)
    assert_refused("steps of -1 do not lead from 0 to 5", "RANGE", 0, 5, -1)
    assert_refused(r"diagonal is \[3\] where \[2\]", "MATRIX_SET_DIAG", values((2, 3)), values((3,)))

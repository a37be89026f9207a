from dataclasses import replace

import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from arenalab.graph.model import Kind
from judges import our_lite
from operands import ARRIVALS, NUMBERS, assert_node_like_litert, assert_refused, assert_same_runs, control, values


@pytest.mark.parametrize("type", [*NUMBERS, "bool", "string"])
def test_slice_types(type):
    assert_node_like_litert("SLICE", values((3, 4, 5), type), [1, 0, 2], [2, -1, 2])


@pytest.mark.parametrize(
    ("shape", "begin", "size"),
    [
        ((7,), [7], [0]),
        ((4, 6), control([1, 2], "int64"), control([-1, 3], "int64")),
        ((2, 3, 2, 3, 2, 3), [0, 1, 0, 2, 1, 1], [2, 2, -1, 1, 1, -1]),
    ],
)
def test_slice_shapes(shape, begin, size):
    assert_node_like_litert("SLICE", values(shape), begin, size)


def test_slice_trusts_a_stored_shape_even_with_run_time_operands():
    assert_node_like_litert("SLICE", values((4, 6)), [1, 2], [2, 3], shape=(2, 3))


def test_slice_of_a_resizable_input_is_dynamic_even_with_constant_operands():
    g = Graph()
    y = g.slice(g.input("x", (-1, 6)), [0, 2], [-1, 3])
    g.output(g.transpose(y, [1, 0]))
    assert our_lite(g).tensors[y.index].kind is Kind.DYNAMIC
    assert_same_runs(g, *([values((rows, 6))] for rows in (1, 9, 4)))


def test_slice_sizes_an_output_stored_without_a_shape_only_once():
    g = Graph()
    y = g.slice(g.input("x", (4, 6)), [0, 2], [-1, 3])
    g.specs[y.index] = replace(y.spec, shape=(), shape_signature=None)
    g.output(y)
    assert_same_runs(g, [values((4, 6))])
    main = our_lite(g)
    main.resize_input_tensor(main.inputs[0], (8, 6))
    with pytest.raises(KernelError, match=r"the slice is \[8, 3\], but the output is fixed at \[4, 3\]"):
        main.allocate_tensors()


@pytest.mark.parametrize("type", [*NUMBERS, "bool", "string"])
def test_strided_slice_types(type):
    assert_node_like_litert("STRIDED_SLICE", values((5, 6), type), [4, 1], [0, 9], [-2, 2])


@pytest.mark.parametrize("seed", range(120))
def test_strided_slice_masks(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(3, 7, random.integers(1, 5)).tolist()
    roles = random.choice(["range", "range", "shrink_axis"], random.integers(1, len(shape) + 1)).tolist()
    for extra in ("new_axis", "ellipsis") if len(roles) < len(shape) else ("new_axis",):
        if random.random() < 0.4:
            roles.insert(random.integers(len(roles) + 1), extra)
    masks = {f"{role}_mask": sum(1 << i for i, r in enumerate(roles) if r == role) for role in set(roles) - {"range"}}
    masks |= {mask: int(random.integers(1 << len(roles))) for mask in ("begin_mask", "end_mask")}
    begin, end, strides = [], [], []
    for role in roles:
        stride = 1 if role == "shrink_axis" else int(random.choice([1, 1, 2, 3, -1, -2]))
        bounds = [random.integers(-3, 3), 0] if role == "shrink_axis" else random.integers(-8, 8, 2)
        if role == "range" and random.random() < 0.7:  # or most slices would be empty
            bounds = [random.choice([-9, 0, 1]), random.choice([-1, 3, 9])][:: np.sign(stride)]
        begin, end, strides = [*begin, bounds[0]], [*end, bounds[1]], [*strides, stride]
    assert_node_like_litert("STRIDED_SLICE", values(shape), begin, end, strides, **masks)


@pytest.mark.parametrize("position", [0, 1, 2])
def test_an_ellipsis_takes_an_axis_even_when_none_is_spare(position):
    assert_node_like_litert("STRIDED_SLICE", values((4, 5)), [1, 2, 3], [3, 4, 5], [1] * 3, ellipsis_mask=1 << position)


@pytest.mark.parametrize("begin_is_fed", [True, False])
@pytest.mark.parametrize(("begin", "lengths", "strides"), [([1, 2], [3, 4], [1, 3]), ([4, 0], [-3, 2], [-1, 1])])
def test_strided_slice_with_offset_is_planned_wherever_it_begins(begin, lengths, strides, begin_is_fed):
    g = Graph()
    x, start = g.input("x", (5, 7)), g.input("begin", (2,), "int32")
    g.output(g.strided_slice(x, start if begin_is_fed else begin, lengths, strides, offset=True))
    assert_same_runs(g, [values((5, 7)), np.array(begin, np.int32)])


@pytest.mark.parametrize("type", [*NUMBERS, "bool"])
@pytest.mark.parametrize(
    ("block", "begin"), [((1, 2, 3), [1, 1, 1]), ((2, 4, 1), [9, 0, -3]), ((3, 4, 5), control([1, 1, 1], "int64"))]
)
def test_dynamic_update_slice(block, begin, type):
    operands = values((3, 4, 5), type), values(block, type, 1), begin
    assert_node_like_litert("DYNAMIC_UPDATE_SLICE", *operands, arrivals=ARRIVALS[:4])


def test_dynamic_update_slice_works_in_place():
    g = Graph()
    cache = g.reverse_v2(g.input("x", (8, 20)), [0])
    updated = g.dynamic_update_slice(cache, g.input("row", (1, 20)), [3, 0])
    g.output(g.transpose(updated, [1, 0]))
    assert_same_runs(g, [values((8, 20)), values((1, 20), seed=1)])
    main = our_lite(g)
    assert main.tensors[updated.index].offset == main.tensors[cache.index].offset


def test_refusals():
    assert_refused("3 elements from 2 do not fit a dimension of 4", "SLICE", values((4,)), [2], [3])
    assert_refused("from -1 do not fit", "SLICE", values((4,)), [-1], [1])
    assert_refused(r"the output is fixed at \[3\]", "SLICE", values((4,)), [0], [2], shape=(3,))
    assert_refused("stride 0 is zero", "STRIDED_SLICE", values((4,)), [0], [2], [0])
    assert_refused("index 4 is out of bounds", "STRIDED_SLICE", values((4,)), [4], [5], [1], shrink_axis_mask=1)
    assert_refused("is larger than", "DYNAMIC_UPDATE_SLICE", values((4,)), values((5,)), [0])

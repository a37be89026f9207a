"""One node, judged with its operands constant, folded and fed at run time, which decides where its output lives."""

import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from arenalab.graph.model import Kind
from judges import assert_close, our_lite, real_addresses, real_lite, run_ours

QUANTIZATION = {
    "int8": {"scale": 0.5, "zero_point": -7},
    "uint8": {"scale": 0.5, "zero_point": 131},
    "int16": {"scale": 0.5},
}
NUMBERS = ("float32", "int8", "uint8", "int16", "int32", "int64")
# (the data, the operands that say what to do with it)
ARRIVALS = (("fed", "constant"), ("fed", "folded"), ("fed", "fed"), ("constant", "constant"), ("folded", "folded"))


def values(shape, type="float32", seed=0):
    random = np.random.default_rng(seed)
    if type == "string":
        return np.array([b"word" * n for n in random.integers(0, 4, shape).ravel()], object).reshape(shape)
    if type == "bool":
        return np.asarray(random.random(shape) < 0.5)
    if type.startswith("float"):
        return np.asarray(random.standard_normal(shape), type)
    return np.asarray(random.integers(np.iinfo(type).min, np.iinfo(type).max, shape, type, endpoint=True))


def add_operand(g, array, arrival, **quantization):
    if arrival == "fed":
        type = "string" if array.dtype == object else array.dtype.name
        return g.input(f"input{len(g.inputs)}", array.shape, type, **quantization)
    constant = g.constant(array, **quantization)
    return g.reshape(constant, np.array(array.shape, np.int32)) if arrival == "folded" else constant


def one_node(op, operands, arrivals, options):
    """A graph and its inputs. Arrays are data. Lists, numbers and `Control`s are sizes, axes or indices."""
    g, fed, handles = Graph(), [values((3,), "int8")], []
    marker = g.input("marker", (3,), "int8")
    for operand in operands:
        is_data = type(operand) is np.ndarray
        array = np.asarray(operand, None if isinstance(operand, np.ndarray) else np.int32)
        arrival = arrivals[0 if is_data else 1]
        handles.append(add_operand(g, array, arrival, **(QUANTIZATION.get(array.dtype.name, {}) if is_data else {})))
        fed += [array] if arrival == "fed" else []
    results = g.op(op, *handles, **options)
    g.output(*(results if isinstance(results, tuple) else [results]))
    g.output(g.reshape(marker, [1, 3]))  # its offset shows what the node left in the arena, and whether it paused
    return g, fed


class Control(np.ndarray):
    """Sizes, axes or indices of another type than int32."""


def control(numbers, type):
    return np.array(numbers, type).view(Control)


def assert_same_places(ours, real):
    """At this moment, the same tensors have memory and those in the arena have the same offsets, up to ties."""
    addresses = real_addresses(real)
    visible = [t for t in ours.tensors if t.rank and t.size and t.type != "string"]
    assert {t.id.index for t in visible if t.has_memory} == addresses.keys()
    planner = ours.planner  # past a pause, tensors may still point into an older arena
    placed = [t for t in visible if t.kind is Kind.ARENA and planner.lives.find_shared_tensor(t) in planner.allocations]
    base = addresses[placed[0].id.index][0] - placed[0].offset
    assert sorted((base + t.offset, t.size * t.dtype.itemsize) for t in placed) == sorted(
        addresses[t.id.index] for t in placed
    )


def real_outputs(real, arrays):
    """The real runtime will not hand over an empty output, but it tells its shape."""
    for detail, array in zip(real.get_input_details(), arrays, strict=True):
        real.set_tensor(detail["index"], array)
    real.invoke()
    return [
        real.get_tensor(detail["index"]) if all(detail["shape"]) else np.empty(detail["shape"], detail["dtype"])
        for detail in real.get_output_details()
    ]


def assert_same_runs(graph, *runs, tolerance=0):
    """Places after allocating, then outputs and places after each run. Inputs are resized to fit each run."""
    ours, real = our_lite(graph, kernels="reference"), real_lite(graph)
    for arrays in runs:
        for tensor, array in zip(ours.inputs, arrays, strict=True):
            if tensor.shape != array.shape:
                ours.resize_input_tensor(tensor, array.shape)
                real.resize_tensor_input(tensor.id.index, array.shape)
        ours.allocate_tensors()
        real.allocate_tensors()
        assert_same_places(ours, real)
        for got, wanted in zip(run_ours(ours, arrays), real_outputs(real, arrays), strict=True):
            assert_close(got, wanted, tolerance)
        assert_same_places(ours, real)


def assert_node_like_litert(op, *operands, arrivals=ARRIVALS, **options):
    for each in arrivals:
        graph, fed = one_node(op, operands, each, options)
        assert_same_runs(graph, fed, fed)


def assert_refused(complaint, op, *operands, **options):
    """Whether the fault is in the file or arrives at run time."""
    for arrivals in (("fed", "constant"), ("fed", "fed")):
        with pytest.raises(KernelError, match=complaint):
            graph, fed = one_node(op, operands, arrivals, options)
            run_ours(our_lite(graph), fed)

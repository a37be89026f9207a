"""Values of the wrong type, wherever inputs are fed."""

import re

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.micro.kernel_runner import Operand
from arenalab.trace.events import InvokeStarted

REAL = np.array([[-1e6, -0.26, 0.0, 0.3, 0.74, 1e6]], np.float32)


def passing(type="int8", **quantization):
    g = arenalab.Graph()
    g.output(g.reshape(g.input("x", REAL.shape, type, **quantization), [6]))
    g.signature()
    return g


def set_tensor(graph, x):
    lite = arenalab.Interpreter(model_content=graph)
    lite.allocate_tensors()
    lite.set_tensor("x", x)


def set_runners_input(graph, x):
    spec = graph.specs[0]
    operand = Operand(np.zeros(spec.shape, spec.type), spec.quantization.scales, spec.quantization.zero_points)
    arenalab.KernelRunner("RESHAPE", [operand, [6]]).set_input(x, 0)


def as_constant(graph, x):
    found = graph.specs[0].quantization
    graph.constant(x, graph.specs[0].type, scale=found.scales, zero_point=found.zero_points)


WAYS = {
    "Interpreter": set_tensor,
    "signature": lambda graph, x: arenalab.Interpreter(model_content=graph).get_signature_runner()(x=x),
    "MicroInterpreter": lambda graph, x: arenalab.MicroInterpreter(graph).set_input(x, 0),
    "record": arenalab.record,
    "step on Micro": lambda graph, x: arenalab.step(graph, {"x": x}, runtime="micro"),
    "quantize": lambda graph, x: arenalab.quantize(graph, [x]),
    "KernelRunner": set_runners_input,
    "constant": as_constant,
}


def advised(feed, x, **names):
    """What comes of typing the refusal's formula."""
    with pytest.raises(UsageError) as refusal:
        feed(x)
    return eval(re.search(r"np\.clip\(.*", str(refusal.value))[0], {"np": np, "x": x, **names})


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("type", "zero_point", "wanted"),
    [
        ("int8", -3, [-128, -6, -3, 0, 4, 127]),
        ("uint8", 128, [0, 125, 128, 131, 135, 255]),
        ("int16", 0, [-32768, -3, 0, 3, 7, 32767]),
    ],
)
def test_floats_get_a_formula_that_rounds_and_clips(way, type, zero_point, wanted):
    graph = passing(type, scale=0.1, zero_point=zero_point)
    stored = advised(lambda x: WAYS[way](graph, x), REAL)
    assert stored.tolist() == [wanted]
    WAYS[way](graph, stored)


def test_an_operand_of_floats_with_a_scale_gets_it_too():
    stored = advised(lambda x: arenalab.KernelRunner("ABS", [Operand(x, 0.1, -3)]), REAL)
    assert stored.tolist() == [[-128, -6, -3, 0, 4, 127]]


def test_the_formula_for_four_bits_and_for_each_channel():
    assert advised(lambda x: as_constant(passing("int4", scale=0.1), x), REAL).tolist() == [[-8, -3, 0, 3, 7, 7]]
    graph = passing(scale=[1, 0.01, 1, 0.1, 0.5, 1], axis=1)
    stored = advised(lambda x: set_tensor(graph, x), REAL, scales=graph.specs[0].quantization.scales, zero_points=0)
    assert stored.tolist() == [[-128, -26, 0, 3, 1, 127]]


def test_a_cast_is_advised_only_if_it_changes_nothing():
    pixels = np.uint8([[0, 1, 100, 128, 200, 255]])
    stored = advised(lambda x: set_tensor(passing(scale=1.0, zero_point=-128), x), pixels)
    assert stored.tolist() == [[-128, -127, -28, 0, 72, 127]]
    with pytest.raises(UsageError, match=r"Convert it with x\.astype\(np\.int8\)"):
        set_tensor(passing(scale=0.1), np.ones(REAL.shape, np.int64))
    with pytest.raises(UsageError, match="Round them"):
        set_tensor(passing("int32"), REAL)


def test_whole_floats_are_recorded_as_stored_values_with_a_warning():
    with pytest.warns(UserWarning, match=r"quantized already.*x / 0\.1"):
        trace = arenalab.record(passing(scale=0.1), np.ones(REAL.shape))
    [(_, started)] = trace.events(InvokeStarted)
    assert started.values[0, 0].array.tolist() == [[1] * 6]

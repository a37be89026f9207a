import numpy as np
import pytest

import arenalab
from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import assert_like_litert
from operands import values

BATCH, STEPS, FEATURES = 2, 4, 7
FORMS = [("float32", False), ("int8", False), ("int8", True)]  # weights; whether inputs quantize asymmetrically
LAYOUTS = [{"time_major": major, "merge_outputs": merged} for major in (False, True) for merged in (False, True)]


def parts(type, second, time_major):
    """A graph, its two inputs, and a maker of matrices."""
    g, shape = Graph(), (STEPS, BATCH, FEATURES) if time_major else (BATCH, STEPS, FEATURES)

    def matrix(*shape):
        array = values(shape, type, seed=len(g.specs))
        return g.constant(array / 3) if type == "float32" else g.constant(array.clip(-127), scale=0.004)

    return g, g.input("x", shape), g.input("second", shape) if second else None, matrix


def finished(g, op, *operands, **options):
    results = g.op(op, *operands, activation="tanh", **options)
    g.output(*(results if isinstance(results, tuple) else [results]))
    return g


def rnn(type, second, **options):
    g, x, other, matrix = parts(type, second, options["time_major"])
    operands = []
    for units in (5, 9):
        operands += [matrix(units, FEATURES), matrix(units, units), values(units), g.variable("h", (BATCH, units))]
    weighing = [matrix(units, FEATURES) if second == "weighed" else None for units in (5, 9)]
    return finished(g, "BIDIRECTIONAL_SEQUENCE_RNN", x, *operands, other, *weighing, **options)


def lstm(type, second, features="", **options):
    g, x, other, matrix = parts(type, second, options["time_major"])
    weights, states, weighing = [], [], []
    outputs, cells = 6 if "projection" in features else 9, 9

    def gates(make, present=True):
        return [make() if present and (n or "coupled" not in features) else None for n in range(4)]

    for _ in range(2):
        peepholes = gates(lambda: matrix(cells), "peephole" in features)
        weights += gates(lambda: matrix(cells, FEATURES)) + gates(lambda: matrix(cells, outputs))
        weights += [*peepholes[:2], peepholes[3], *gates(lambda: g.constant(values(cells, seed=len(g.specs))))]
        weights += [matrix(outputs, cells), values(outputs)] if "projection" in features else [None, None]
        states += [g.variable("hidden", (BATCH, outputs)), g.variable("cell", (BATCH, cells))]
        weighing += gates(lambda: matrix(cells, FEATURES), second == "weighed")
    return finished(g, "BIDIRECTIONAL_SEQUENCE_LSTM", x, *weights, *states, other, *weighing, **options)


@pytest.mark.parametrize("layer", [rnn, lstm])
@pytest.mark.parametrize(("type", "asymmetric"), FORMS)
@pytest.mark.parametrize("second", ["", "backward", "weighed"])
def test_forms(layer, type, asymmetric, second):
    for layout in LAYOUTS:
        g = layer(type, second, asymmetric_quantize_inputs=asymmetric, **layout)
        is_unsound = (
            layout["time_major"] and type == "int8" and not asymmetric if layer is rnn else not layout["time_major"]
        )
        if layout["merge_outputs"] and is_unsound:  # LiteRT would reach outside its tensors
            assert "that merges a" in arenalab.plan(g).verdict.reason
        else:
            assert_like_litert(g)
            assert arenalab.plan(g).runs


@pytest.mark.parametrize("type", ["float32", "int8"])
@pytest.mark.parametrize("features", ["coupled", "peephole", "projection", "coupled peephole projection"])
def test_lstm_features(type, features):
    assert_like_litert(lstm(type, "weighed", features, time_major=True, cell_clip=0.8, proj_clip=0.7))


def test_a_wrong_count_of_inputs_is_refused():
    g = Graph()
    with pytest.raises(KernelError, match="2 inputs where 48"):
        g.bidirectional_sequence_lstm(g.input("x", (1, 2, 3)), np.float32([1]))

"""The trained networks. Each function's docstring is its line in the catalogue."""

from arenalab.api.quantize import quantize
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.course.digits.images import SHAPE, from_counts, trained


def digits() -> Graph:
    """Trained: a small CNN with a skip connection, which reads `arenalab.digit(7)` and other handwritten digits."""
    g = Graph("digits")
    skip = _layer(g, "CONV_2D", g.input("image", SHAPE), "skip", activation="relu")
    gate = g.logistic(g.average_pool(_layer(g, "CONV_2D", skip, "a"), name="mean"), name="gate")  # for each channel
    b = _layer(g, "CONV_2D", g.mul(skip, gate, name="passed"), "b", activation="relu")
    pool = g.max_pool(b, name="pool")
    g.output(g.softmax(_layer(g, "FULLY_CONNECTED", pool, "logits"), name="scores"))
    return g


def digits_int8() -> Graph:
    """Trained: the same network in int8."""
    g = quantize(digits(), list(map(from_counts, trained()["calibration"])))
    g.name = "digits_int8"
    return g


def gated_digits() -> Graph:
    """Trained: a digit reader with a gated layer. Every node is right, and yet LiteRT misreads the digits."""
    g = Graph("gated_digits")
    features = _layer(g, "FULLY_CONNECTED", g.input("image", SHAPE), "features")
    grid = g.reshape(features, [4, 8], name="grid")
    row = g.reshape(grid, [1, 32], name="row")
    scaled = g.mul(row, g.constant(trained()["slopes"], name="slopes"), name="scaled")
    gate = g.reshape(g.logistic(scaled, name="open"), [4, 8], name="gate")
    y = _layer(g, "FULLY_CONNECTED", g.mul(gate, grid, name="passed"), "y")
    g.output(g.softmax(y, name="scores"))
    return g


def _layer(g: Graph, op: str, x: Handle, name: str, activation: str = "none") -> Handle:
    weights, bias = (g.constant(trained()[f"{name}/{part}"], name=f"{name}/{part}") for part in ("weights", "bias"))
    return g.op(op, x, weights, bias, activation=activation, name=name)


TRAINED = (digits, digits_int8, gated_digits)

"""The trained networks. Each function's docstring is its line in the catalogue."""

import numpy as np

from arenalab.api.quantize import quantize
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.course.digits.images import SHAPE, from_counts, trained

ZOOM = 12  # pixels of the meter reader's camera, for each of a digit's


def digits() -> Graph:
    """Trained: a small CNN with a skip connection, which reads `arenalab.digit(7)` and other handwritten digits."""
    g = Graph("digits")
    g.output(_scores(g, _features(g, g.input("image", SHAPE))))
    return g


def digits_int8() -> Graph:
    """Trained: the same network in int8."""
    g = quantize(digits(), list(map(from_counts, trained()["calibration"])))
    g.name = "digits_int8"
    return g


def meter_reader() -> Graph:
    """Trained: the int8 digit reader behind a camera's 96 × 96 picture, with a second output for a demonstration."""
    g = Graph("meter_reader")
    blur = g.constant(np.full((1, 3, 3, 1), 1 / 9, np.float32), name="smooth/weights")
    bias = g.constant(np.zeros(1, np.float32), name="smooth/bias")
    smooth = g.depthwise_conv_2d(g.input("photo", (1, 8 * ZOOM, 8 * ZOOM, 1)), blur, bias, name="smooth")
    features = _features(g, g.average_pool(smooth, size=ZOOM, name="image"))
    g.output(_scores(g, features), g.upsample(features, ZOOM, name="heat_map"))
    return quantize(g, [photographed(from_counts(counts)) for counts in trained()["calibration"]])


def photographed(image: np.ndarray) -> np.ndarray:
    """A digit at the size of the meter reader's picture."""
    return image.repeat(ZOOM, axis=1).repeat(ZOOM, axis=2)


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


def _features(g: Graph, image: Handle) -> Handle:
    skip = _layer(g, "CONV_2D", image, "skip", activation="relu")
    gate = g.logistic(g.average_pool(_layer(g, "CONV_2D", skip, "a"), name="mean"), name="gate")  # for each channel
    return _layer(g, "CONV_2D", g.mul(skip, gate, name="passed"), "b", activation="relu")


def _scores(g: Graph, features: Handle) -> Handle:
    return g.softmax(_layer(g, "FULLY_CONNECTED", g.max_pool(features, name="pool"), "logits"), name="scores")


def _layer(g: Graph, op: str, x: Handle, name: str, activation: str = "none") -> Handle:
    weights, bias = (g.constant(trained()[f"{name}/{part}"], name=f"{name}/{part}") for part in ("weights", "bias"))
    return g.op(op, x, weights, bias, activation=activation, name=name)


TRAINED = (digits, digits_int8, gated_digits, meter_reader)

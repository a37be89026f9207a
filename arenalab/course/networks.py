"""Networks with the shapes of real ones. Their weights are random, so their answers mean nothing."""

from typing import Any

import numpy as np

from arenalab.api.quantize import quantize
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.builder.layers import RANDOM_WEIGHTS
from arenalab.graph.elements import Shape

WAKE_WORD_BLOCKS = [(3, 128), (5, 128), (10, 128), (15, 32)]  # frames in a window, and filters; together they hear 30


def keyword_spotter() -> Graph:
    """A depthwise-separable int8 CNN over 49 frames of audio features. Random weights."""
    g = Graph("keyword_spotter")
    x = g.input("features", (1, 49, 10, 1))
    x = g.conv(x, 64, size=(10, 4), stride=2, activation="relu", name="stem")
    for block in range(1, 5):
        x = g.depthwise(x, activation="relu", name=f"dw{block}")
        x = g.conv(x, 64, size=1, activation="relu", name=f"pw{block}")
    g.output(_classify(g, x, classes=12))
    return quantize(g)


def wake_word(frames: int = 1) -> Graph:
    """A streaming wake-word network, which takes one frame of sound at a time and keeps its past. Random weights."""
    g = Graph("wake_word")
    x = g.input("x", (1, frames, 1, 40))
    for block, (window, filters) in enumerate(WAKE_WORD_BLOCKS, start=1):
        if frames == 1:
            x = _with_its_past(g, x, window, block)
        x = _seeded(g, "DEPTHWISE_CONV_2D", x, (1, window, 1, x.shape[3]), f"time{block}", padding="valid")
        x = _seeded(g, "CONV_2D", x, (filters, 1, 1, x.shape[3]), f"mix{block}", activation="relu")
    g.output(g.logistic(g.flatten(_seeded(g, "CONV_2D", x, (1, 1, 1, x.shape[3]), "logit"), name="flat"), name="y"))
    g.description = RANDOM_WEIGHTS
    return g


def _seeded(g: Graph, op: str, x: Handle, shape: Shape, name: str, **options: Any) -> Handle:
    """Its weights follow from its name, and not from its place, so they are the same with and without streaming."""
    outputs = shape[0] if op == "CONV_2D" else shape[3]
    values = np.random.default_rng(list(name.encode())).standard_normal(shape, np.float32)
    weights = g.constant(values * (1.5 * outputs / values.size) ** 0.5, name=f"{name}/weights")
    return g.op(op, x, weights, g.constant(np.zeros(outputs, np.float32), name=f"{name}/bias"), name=name, **options)


def _with_its_past(g: Graph, frame: Handle, window: int, block: int) -> Handle:
    """The last `window` frames. All but the oldest are kept for the next run."""
    shape = (1, window - 1, *frame.shape[2:])
    past = g.resource(f"past{block}", np.zeros(shape, np.float32))
    frames = g.concatenation(g.read(past, name=f"old{block}"), frame, axis=1, name=f"window{block}")
    g.assign(past, g.slice(frames, [0, 1, 0, 0], shape, name=f"new{block}"))
    return frames


def resnet() -> Graph:
    """An int8 ResNet-8 for 32×32 images, whose shortcuts keep tensors alive. Random weights."""
    g = Graph("resnet")
    x = g.conv(g.input("image", (1, 32, 32, 3)), 16, activation="relu", name="stem")
    for block, (filters, stride) in enumerate([(16, 1), (32, 2), (64, 2)], start=1):
        y = g.conv(x, filters, stride=stride, activation="relu", name=f"conv{block}a")
        y = g.conv(y, filters, name=f"conv{block}b")
        shortcut = x if stride == 1 else g.conv(x, filters, size=1, stride=stride, name=f"shortcut{block}")
        x = g.add(shortcut, y, activation="relu", name=f"sum{block}")
    g.output(_classify(g, x, classes=10))
    return quantize(g)


def unet() -> Graph:
    """An int8 U-Net for 48×48 images, whose skip connections span the whole graph. Random weights."""
    g = Graph("unet")
    x, skips = g.input("image", (1, 48, 48, 3)), []
    for level, filters in enumerate([8, 16, 32], start=1):
        skips.append(g.conv(x, filters, activation="relu", name=f"down{level}"))
        x = g.max_pool(skips[-1], name=f"pool{level}")
    x = g.conv(x, 64, activation="relu", name="bottom")
    for level, skip in reversed(list(enumerate(skips, start=1))):
        x = g.concatenation(g.upsample(x, name=f"large{level}"), skip, axis=3, name=f"join{level}")
        x = g.conv(x, skip.shape[3], activation="relu", name=f"up{level}")
    g.output(g.logistic(g.conv(x, 1, size=1, name="logits"), name="mask"))
    return quantize(g)


def _classify(g: Graph, x: Handle, classes: int) -> Handle:
    features = g.flatten(g.average_pool(x, name="pool"), name="flat")
    return g.softmax(g.dense(features, classes, name="logits"), name="scores")

"""Seeded random convolutional graphs: odd sizes, strides, dilations, SAME and VALID, with branches that join again."""

import random
from dataclasses import replace

import numpy as np

import arenalab
from arenalab.graph.elements import decode
from arenalab.graph.model import Quantization
from arenalab.optimizer.strips.reach import can_be_padded
from arenalab.optimizer.strips.region import Region

TYPES = ("float32", "int8", "16x8")


def convolutional(seed, type="float32", layers=6):
    rng, g = random.Random(seed), arenalab.Graph(f"convolutional{seed}", seed)
    x = g.input("x", (rng.choice([1, 1, 2]), rng.randint(19, 45), rng.randint(19, 33), rng.randint(1, 3)))
    pool = [x]

    def window(x, **fixed):
        roomy = min(x.shape[1:3]) >= 12
        size = (rng.randint(1, 5 if roomy else 2), rng.randint(1, 3))
        stride = (rng.choice([1, 1, 2, 3]), rng.choice([1, 2])) if roomy else (1, 1)
        return {"size": size, "stride": stride, "padding": rng.choice(["same", "valid"]) if roomy else "same"} | fixed

    def filters(x, **fixed):
        dilation = rng.choice([1, 1, 2]) if min(x.shape[1:3]) >= 16 else 1
        return window(x, dilation=dilation, activation=rng.choice(["none", "relu6"]), **fixed)

    def branch(x):
        return g.conv(x, x.shape[3], **filters(x, stride=1, padding="same"))

    def pad(x):
        amounts = [[0, 0], *([rng.randint(0, 3), rng.randint(0, 3)] for _ in "hw"), [0, 0]]
        mirrors = type != "16x8" and min(x.shape[1:3]) > 3 and rng.random() < 0.4
        return g.mirror_pad(x, amounts, mode=rng.choice(["reflect", "symmetric"])) if mirrors else g.pad(x, amounts)

    def shortcut(x):
        stride = 2 if min(x.shape[1:3]) >= 12 else 1
        return g.add(g.conv(g.conv(x, 4, 3, stride=stride), 4, 3), g.conv(x, 4, 1, stride=stride))

    moves = [
        lambda x: g.conv(x, rng.randint(2, 6), **filters(x)),
        lambda x: g.depthwise(x, multiplier=rng.randint(1, 2) if x.shape[3] < 6 else 1, **filters(x)),
        lambda x: rng.choice([g.max_pool, g.average_pool])(x, **window(x)),
        lambda x: rng.choice([g.add, g.mul, g.sub])(x, branch(branch(x))),
        lambda x: g.concatenation(branch(x), x, axis=3),
        lambda x: g.mul(x, np.linspace(-1, 1, x.shape[3], dtype=np.float32)),
        lambda x: g.relu(x),
        shortcut,
        pad,
    ]
    for _ in range(layers):
        pool.append(rng.choice(moves)(pool[-1]))
    g.output(*dict.fromkeys([pool[-1], rng.choice(pool[1:] + pool[-1:] * 8)]))
    model = g.build() if type == "float32" else arenalab.quantize(g).build()
    return in_16x8(model) if type == "16x8" else model


def in_16x8(model):
    """An int8 model with int16 activations and int64 biases."""
    graph = model.main
    convolutions = [node for node in graph.nodes if node.op.endswith("CONV_2D")]
    weights, biases = ({node.inputs[at] for node in convolutions} for at in (1, 2))

    def widened(index, spec):
        if index in weights or not spec.quantization:
            return spec
        scales, zero = spec.quantization.scales, spec.quantization.zero_points[0]
        type = "int64" if index in biases else "int16"
        data = spec.data and ((decode(spec.data, spec.type, spec.shape).astype(type) - zero) * 128).tobytes()
        finer = Quantization(tuple(scale / 128 for scale in scales), (0,) * len(scales))
        return replace(spec, type=type, quantization=finer, data=data)

    tensors = tuple(widened(index, spec) for index, spec in enumerate(graph.tensors))
    return replace(model, subgraphs=(replace(graph, tensors=tensors),))


def random_regions(model, seed):
    """One or two, cut anywhere, with every choice made at random."""
    rng, graph = random.Random(seed), model.main
    middle = rng.randrange(len(graph.nodes))
    spans = rng.choice([[(0, len(graph.nodes) - 1)], [(0, middle), (middle + 1, len(graph.nodes) - 1)]])
    regions = []
    for first, last in (span for span in spans if span[0] <= span[1]):
        axis, nodes = rng.choice([1, 1, 2]), range(first, last + 1)
        length = graph.tensors[graph.nodes[last].outputs[0]].shape[axis]
        cuts = sorted(rng.sample(range(1, length), min(rng.choice([1, 2, 3, 12]), length - 1)))
        paddable = [number for number in nodes if can_be_padded(graph, graph.nodes[number], axis)]
        sets = [frozenset(n for n in among if rng.random() < 0.4) for among in (nodes, paddable, nodes)]
        regions.append(
            Region(first, last, cuts, axis, *sets, release=rng.choice([None, 0, 1]), backwards=seed % 2 == 1)
        )
    return regions

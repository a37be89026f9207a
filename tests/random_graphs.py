"""Seeded random graphs, in float32, that the real runtimes run.

    random_graph(seed, nodes=30, mode="reshapes")

mixed     arithmetic, layers, pooling, joining and splitting, with tensors of many sizes
reshapes  mostly chains of RESHAPE under in-place arithmetic, which is where LiteRT's sharing rule has its hole
micro     as mixed, but only what TFLite Micro runs, with no tensor that nothing reads
dynamic   as mixed, with nodes whose sizes depend on the input's values

Every tensor has a first dimension of 1, the batch, and in all modes but "dynamic" the inputs can be resized along it.
"""

import random
from math import prod

import numpy as np

from arenalab.builder.graph import Graph

MODES = ("mixed", "reshapes", "micro", "dynamic")
WIDTHS = (4, 8, 12, 16, 20, 24, 36, 40, 48, 64, 72, 100)
LARGEST = 600  # elements


def random_graph(seed, nodes=12, mode="mixed"):
    """A graph of about `nodes` nodes."""
    grower = Grower(seed, mode)
    while len(grower.g.nodes) < nodes:
        grower.grow()
    return grower.finish()


def random_inputs(graph, seed=0, batch=1):
    generator = np.random.default_rng(seed)
    return [generator.standard_normal((batch, *graph.specs[i].shape[1:]), np.float32) for i in graph.inputs]


class Grower:
    def __init__(self, seed, mode):
        self.random = random.Random(seed)
        self.mode = mode
        self.g = Graph(f"{mode}{seed}", seed)
        self.pool = [self.g.input(f"x{i}", (1, self.random.choice(WIDTHS))) for i in range(self.random.randint(1, 2))]
        mixed = {self.unary: 3, self.binary: 5, self.reshape: 2, self.dense: 4, self.image: 1.5, self.softmax: 0.5}
        mixed |= {self.join: 1, self.split: 0.5}
        self.moves = {
            "mixed": mixed | {self.fold: 0.3},
            "reshapes": {self.reshape: 8, self.binary: 5, self.unary: 2, self.softmax: 0.5, self.dense: 0.5},
            "micro": mixed,
            "dynamic": mixed | {self.dynamic: 2},
        }[mode]

    def grow(self):
        [move] = self.random.choices(list(self.moves), list(self.moves.values()))
        self.pool.append(move(self.pick()))

    def finish(self):
        """What nothing reads becomes an output, though LiteRT's graphs keep a few such tensors as they are."""
        read = {index for node in self.g.nodes for index in node.inputs}
        for x in self.pool[len(self.g.inputs) :]:
            chance = 0.05 if x.index in read else 1 if self.mode == "micro" or x is self.pool[-1] else 0.8
            if self.random.random() < chance:
                self.g.output(x)
        return self.g

    def pick(self, among=None):
        """Mostly a recent tensor, sometimes an old one, which makes a long life."""
        among = among or self.pool
        return self.random.choice(among[-3:] if self.random.random() < 0.75 else among)

    def flat(self, x):
        return x if len(x.shape) == 2 else self.g.flatten(x)

    def unary(self, x):
        return self.g.op(self.random.choice(["NEG", "TANH", "RELU", "ABS", "LOGISTIC"]), x)

    def softmax(self, x):
        return self.g.softmax(x)

    def binary(self, x):
        op = self.random.choice(["ADD", "ADD", "SUB", "MUL"])
        if self.random.random() < 0.3:
            return self.g.op(op, x, self.random.choice([-1.5, 0.5, 2.0]))
        other = self.pick([y for y in self.pool if y.shape == x.shape])
        if op == "MUL":  # products of products would overflow
            other = self.g.tanh(other)
        return self.g.op(op, *self.random.sample([x, other], 2))

    def reshape(self, x):
        size = prod(x.shape)
        shape = self.random.choice([[size], [size], [2, size // 2], [1, size]] if size % 2 == 0 else [[size]])
        return self.g.reshape(x, [-1, *shape])

    def dense(self, x):
        return self.g.dense(self.flat(x), self.random.choice(WIDTHS), activation=self.random.choice(["none", "relu"]))

    def image(self, x):
        size = prod(x.shape)
        if size % 4 or size > LARGEST // 4:
            return self.dense(x)
        image = self.g.reshape(x, [-1, 2, size // 4, 2])
        layer = self.random.choice(["conv", "conv", "depthwise", "pool"])
        if layer == "conv":
            # With two threads, LiteRT leaves most of the output unwritten when a 2×2 filter meets a 2×2 image.
            sizes = [1, 3, 3] if size == 8 else [1, 2, 3]
            return self.g.conv(image, self.random.randint(1, 5), size=self.random.choice(sizes))
        return self.g.depthwise(image) if layer == "depthwise" else self.g.max_pool(image, padding="same")

    def join(self, x):
        other = self.pick()
        if prod(x.shape) + prod(other.shape) > LARGEST:
            return self.dense(x)
        return self.g.concatenation(self.flat(x), self.flat(other), axis=1)

    def split(self, x):
        size = prod(x.shape)
        if size < 6:
            return self.unary(x)
        first, second = self.g.split_v(self.flat(x), [size // 3, size - size // 3], 1, num_splits=2)
        self.pool.append(first)
        return second

    def fold(self, x):
        """A shape that Prepare computes."""
        return self.g.reshape(self.g.neg(x), self.g.op("SHAPE", x))

    def dynamic(self, x):
        """A few nodes on the values above zero, of which there may be none, and then back to a fixed size."""
        g, values = self.g, self.g.reshape(x, [-1])
        kept = g.gather_nd(values, g.where(g.greater(values, 0.01)))
        for _ in range(self.random.randint(0, 3)):
            kept = self.random.choice([g.tanh, lambda y: g.add(y, y), lambda y: g.concatenation(y, y, values)])(kept)
        return g.reshape(g.strided_slice(g.concatenation(kept, values), [0], [prod(x.shape)], [1]), [1, -1])

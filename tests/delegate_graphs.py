"""Seeded random graphs of images, with operators, types and options on both sides of what XNNPACK takes."""

import random
from contextlib import suppress
from math import prod

import numpy as np

from arenalab.builder.graph import Graph
from arenalab.common.errors import ArenalabError

UNARY = "ABS NEG RELU RELU6 LOGISTIC TANH HARD_SWISH ELU SQUARE FLOOR GELU SIN SIGN LEAKY_RELU SOFTMAX".split()  # noqa: SIM905
BINARY = ["ADD", "ADD", "SUB", "MUL", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "PRELU"]
FOR_INTEGERS = {"RELU", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU", "ADD", "SUB", "MUL", "MAXIMUM"}
OUTPUT_SCALES = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}
LARGEST = 2000  # elements


def delegate_graph(seed, nodes=14):
    grower = Grower(seed)
    while len(grower.g.nodes) < nodes:
        grower.grow()
    return grower.finish()


class Grower:
    def __init__(self, seed):
        self.random, self.values = random.Random(seed), np.random.default_rng(seed)
        self.g, self.choose = Graph(f"delegated{seed}", seed), self.random.choice
        self.pool = [self.g.input("x", (1, self.choose([4, 6, 8]), self.choose([4, 8]), self.choose([2, 4, 5])))]
        self.moves = [self.unary, self.binary, self.convolution, self.reshape, self.convert] * 3
        self.moves += [self.dense, self.matmul, self.pooling, self.pad, self.pad, self.reduce, self.join, self.split]
        self.moves += [self.slice, self.transpose, self.resize, self.deconvolution, self.blocks]

    def grow(self):
        x = self.choose(self.pool[-2:] if self.random.random() < 0.8 else self.pool)
        with suppress(ArenalabError), self.g._all_or_nothing():  # not every move suits every shape
            y = self.choose(self.moves)(x)
            if not 0 < prod(y.shape) <= LARGEST or len(y.shape) != 4:
                raise ArenalabError
            self.pool.append(y)

    def finish(self):
        read = {index for node in self.g.nodes for index in node.inputs}
        for x in self.pool[1:]:
            if x is self.pool[-1] or self.random.random() < (0.05 if x.index in read else 0.8):
                self.g.output(x)
        return self.g

    def is_float(self, x):
        return x.spec.type == "float32"

    def activation(self):
        return self.choose(["none", "none", "relu", "relu6"])

    def weights(self, x, shape):
        """Of x's own type, or for a float x also int8, or dequantized from int8 or float16."""
        integers = self.values.integers(-9, 9, shape)
        if not self.is_float(x):
            return self.g.constant(integers, "int8", scale=0.02)
        form = self.choose(["float32"] * 4 + ["hybrid", "int8", "float16"])
        if form in ("hybrid", "int8"):
            stored = self.g.constant(integers, "int8", scale=0.02)
        else:
            stored = self.g.constant(integers / 50, form)
        return stored if form in ("float32", "hybrid") else self.g.dequantize(stored, type="float32")

    def bias(self, x, length):
        if self.is_float(x):
            return self.g.constant(np.ones(length), "float32")
        return self.g.constant(np.ones(length), "int32", scale=0.02 * x.spec.quantization.scales[0])

    def convert(self, x):
        if self.is_float(x) or self.random.random() < 0.3:
            return self.g.quantize(x, type="int8", scale=self.choose([0.05, 0.1]), zero_point=self.choose([0, 0, -3]))
        return self.g.dequantize(x, type="float32")

    def unary(self, x):
        op = self.choose([op for op in UNARY if self.is_float(x) or op in FOR_INTEGERS])
        options = {"alpha": self.choose([0.2, 0.2, 0.0])} if op == "LEAKY_RELU" else {}
        options |= {"beta": self.choose([1.0, 1.0, 2.0])} if op == "SOFTMAX" else {}
        if op in OUTPUT_SCALES and not self.is_float(x):
            options["scale"], options["zero_point"] = OUTPUT_SCALES[op]
        return self.g.op(op, x, **options)

    def alike(self, x):
        form = (x.shape, x.spec.type, x.spec.quantization)
        return self.choose([y for y in self.pool if (y.shape, y.spec.type, y.spec.quantization) == form])

    def binary(self, x):
        op = self.choose([op for op in BINARY if self.is_float(x) or op in FOR_INTEGERS])
        other = self.alike(x)
        if self.random.random() < 0.4:
            scale = {} if self.is_float(x) else {"scale": x.spec.quantization.scales[0]}
            other = self.g.constant(
                np.full(self.choose([(1,), x.shape[3:]]), self.choose([0, 1, 2])), x.spec.type, **scale
            )
        options = {"activation": self.activation()} if op in ("ADD", "SUB", "MUL") else {}
        return self.g.op(op, x, other, **options)

    def convolution(self, x):
        size, channels = self.choose([1, 2, 3]), self.choose([1, 3, 8])
        options = {"stride": self.choose([1, 1, 2]), "padding": self.choose(["same", "valid"])}
        options["activation"] = self.activation()
        if self.random.random() < 0.3:
            filter, bias = self.weights(x, (1, size, size, x.shape[3])), self.bias(x, x.shape[3])
            return self.g.op("DEPTHWISE_CONV_2D", x, filter, bias, depth_multiplier=1, **options)
        return self.g.op(
            "CONV_2D", x, self.weights(x, (channels, size, size, x.shape[3])), self.bias(x, channels), **options
        )

    def deconvolution(self, x):
        size, (_, height, width, channels) = self.choose([1, 2, 3]), x.shape
        filter = self.weights(x, (3, size, size, channels))
        return self.g.op("TRANSPOSE_CONV", [1, 2 * height, 2 * width, 3], filter, x, self.bias(x, 3), stride=2)

    def dense(self, x):
        units, keeps = self.choose([3, 16, 20]), self.choose([True, False])
        filter, bias = self.weights(x, (units, x.shape[3])), self.choose([None, self.bias(x, units)])
        if self.is_float(x) and self.random.random() < 0.2:
            filter, bias = self.g.reshape(self.alike(x), [-1, x.shape[3]]), None
        y = self.g.op("FULLY_CONNECTED", x, filter, bias, keep_num_dims=keeps, activation=self.activation())
        return y if keeps else self.g.reshape(y, [1, *x.shape[1:3], y.shape[1]])

    def matmul(self, x):
        form = self.choose(["adj_x", "adj_y", "transposed", "weights"])
        if form == "weights":
            return self.g.batch_matmul(x, self.weights(x, (x.shape[3], 6)))
        if form == "transposed":
            return self.g.batch_matmul(x, self.g.transpose(self.alike(x), [0, 1, 3, 2]))
        return self.g.batch_matmul(x, self.alike(x), **{form: True})

    def pooling(self, x):
        options = {"size": self.choose([1, 2, 2]), "stride": self.choose([1, 2]), "activation": self.activation()}
        return self.g.op(self.choose(["MAX_POOL_2D", "AVERAGE_POOL_2D"]), x, padding="same", **options)

    def pad(self, x):
        y = self.g.pad(x, [[0, 0], [1, 1], [0, 1], [0, self.choose([0, 0, 0, 1])]])
        return self.convolution(y) if self.random.random() < 0.7 else y

    def reduce(self, x):
        op = self.choose(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
        squares = self.is_float(x) and self.random.random() < 0.4
        return self.g.op(op, self.g.mul(x, x) if squares else x, self.choose([[1], [1, 2], [3]]), keep_dims=True)

    def reshape(self, x):
        _, height, width, channels = x.shape
        form = self.choose(["flat", "squeezed", "plain", "plain", "plain"])
        if form != "plain":
            x = self.g.reshape(x, [self.choose([-1, prod(x.shape)])]) if form == "flat" else self.g.squeeze(x)
        return self.g.reshape(x, [self.choose([1, 1, -1]), *self.choose([(height, width), (width, height)]), channels])

    def join(self, x):
        return self.g.concatenation(x, *(self.alike(x) for _ in range(self.choose([1, 1, 2, 4, 5]))), axis=3)

    def split(self, x):
        return self.choose(self.g.split(3, x, num_splits=self.choose([2, 2, 4, 5])))

    def slice(self, x):
        if self.random.random() < 0.5:
            return self.g.slice(x, [0, 1, 0, 0], [1, self.choose([1, 2, -1]), *x.shape[2:]])
        return self.g.strided_slice(x, [0, 0, 1, 0], list(x.shape), [1, self.choose([1, 1, 2]), 1, 1])

    def transpose(self, x):
        return self.g.transpose(x, self.choose([[0, 2, 1, 3], [0, 3, 1, 2]]))

    def resize(self, x):
        return self.g.op(self.choose(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]), x, [6, 4])

    def blocks(self, x):
        return self.g.op(self.choose(["SPACE_TO_DEPTH", "DEPTH_TO_SPACE"]), x, block_size=2)

"""A language model with the structure that litert-torch exports, whose int8 weights are zeros."""

from typing import NamedTuple

import numpy as np

import arenalab


class Widths(NamedTuple):
    heads: int  # of keys
    group: int  # heads of queries for each of those
    depth: int
    wide: int
    vocabulary: int


TINY, SMOLLM2 = Widths(2, 2, 16, 128, 260), Widths(3, 3, 64, 1536, 49_152)


def llama(layers, context, prompt, widths=TINY):
    g = arenalab.Graph("llama")
    g.signature(f"prefill_{prompt}")
    _signature(g, layers, context, prompt, widths)
    _signature(g.entry_point("decode"), layers, context, 1, widths)
    return g


def _rms_norm(g, x, scale):
    mean = g.mul(g.sum(g.mul(x, x), [-1], keep_dims=True), 1 / x.shape[-1])
    return g.mul(g.mul(x, g.rsqrt(g.add(mean, 1e-6))), scale)


def _signature(g, layers, context, length, widths):
    count, group, depth, wide, vocabulary = widths
    width = count * group * depth

    def weights(rows, columns):
        return g.constant(np.zeros((rows, columns), np.int8), scale=np.linspace(0.01, 0.02, rows))

    def dense(x, units, name=""):
        return g.fully_connected(x, weights(units, x.shape[-1]), None, keep_num_dims=True, name=name)

    def norm(x):
        return g.composite("odml.rms_norm", _rms_norm, x, np.ones(width, np.float32))

    def heads(x, number):
        return g.transpose(g.reshape(dense(x, number * depth), [1, length, number, depth]), [0, 2, 1, 3])

    def rotated(x):
        low, high = (g.slice(x, [0, 0, 0, at], [*x.shape[:3], depth // 2]) for at in (0, depth // 2))
        return g.add(g.mul(x, cos), g.mul(g.concatenation(g.mul(high, -1.0), low, axis=3), sin))

    tokens, positions = g.input("tokens", (1, length), "int32"), g.input("input_pos", (length,), "int32")
    mask = g.input("mask", (1, 1, length, context))
    x = g.embedding_lookup(g.reshape(tokens, [length]), weights(vocabulary, width), type="float32")
    x = g.reshape(x, [1, length, width])
    angles = g.mul(g.cast(g.reshape(positions, [1, length, 1]), type="float32"), np.ones((1, 1, depth), np.float32))
    cos, sin, masks = g.cos(angles), g.sin(angles), g.concatenation(*[mask] * group, axis=2)
    zero, first = g.constant(0), g.reshape(g.slice(positions, [0], [1]), np.zeros(0, np.int32))
    row, column = (g.pack(*at, axis=0, values_count=4) for at in ((zero, zero, first, zero), (zero, zero, zero, first)))
    for n in range(layers):
        normed = norm(x)
        keys = g.input(f"kv_cache_k_{n}", (1, count, context, depth))
        values = g.input(f"kv_cache_v_{n}", (1, count, depth, context))
        keys = g.dynamic_update_slice(keys, rotated(heads(normed, count)), row)
        values = g.dynamic_update_slice(values, g.transpose(heads(normed, count), [0, 1, 3, 2]), column)
        g.output(keys, values)
        if length > 1 and n == layers - 1:
            return
        queries = g.reshape(g.mul(rotated(heads(normed, group * count)), 0.25), [1, count, group * length, depth])
        attention = g.softmax(g.add(g.batch_matmul(queries, keys, adj_y=True), masks))
        x = g.add(x, dense(g.reshape(g.batch_matmul(attention, values, adj_y=True), [1, length, width]), width))
        gate = dense(normed := norm(x), wide)
        x = g.add(x, dense(g.mul(g.mul(gate, g.logistic(gate)), dense(normed, wide)), width))
    g.output(dense(norm(x), vocabulary, name="logits"))

"""A language model with the structure that litert-torch exports, and zeros for weights."""

import numpy as np

import arenalab

WIDTH, HEADS, DEPTH, VOCABULARY = 64, 2, 16, 260  # each head of keys serves two of queries


def llama(layers, context, prompt):
    g = arenalab.Graph("llama")
    g.signature(f"prefill_{prompt}")
    _signature(g, layers, context, prompt)
    _signature(g.entry_point("decode"), layers, context, 1)
    return g


def _rms_norm(g, x, scale):
    mean = g.mul(g.sum(g.mul(x, x), [-1], keep_dims=True), 1 / WIDTH)
    return g.mul(g.mul(x, g.rsqrt(g.add(mean, 1e-6))), scale)


def _signature(g, layers, context, length):
    def dense(x, units):
        return g.fully_connected(x, np.zeros((units, x.shape[-1]), np.float32), None, keep_num_dims=True)

    def norm(x):
        return g.composite("odml.rms_norm", _rms_norm, x, np.ones(WIDTH, np.float32))

    def heads(x, count):
        return g.transpose(g.reshape(dense(x, count * DEPTH), [1, length, count, DEPTH]), [0, 2, 1, 3])

    def rotated(x):
        low, high = (g.slice(x, [0, 0, 0, at], [*x.shape[:3], DEPTH // 2]) for at in (0, DEPTH // 2))
        return g.add(g.mul(x, cos), g.mul(g.concatenation(g.mul(high, -1.0), low, axis=3), sin))

    tokens, positions = g.input("tokens", (1, length), "int32"), g.input("input_pos", (length,), "int32")
    mask = g.input("mask", (1, 1, length, context))
    x = g.embedding_lookup(g.reshape(tokens, [length]), np.zeros((VOCABULARY, WIDTH), np.float32), type="float32")
    x = g.reshape(x, [1, length, WIDTH])
    angles = g.mul(g.cast(g.reshape(positions, [1, length, 1]), type="float32"), np.ones((1, 1, DEPTH), np.float32))
    cos, sin, masks = g.cos(angles), g.sin(angles), g.concatenation(mask, mask, axis=2)
    zero, first = g.constant(0), g.reshape(g.slice(positions, [0], [1]), np.zeros(0, np.int32))
    row, column = (g.pack(*at, axis=0, values_count=4) for at in ((zero, zero, first, zero), (zero, zero, zero, first)))
    for n in range(layers):
        normed = norm(x)
        keys = g.input(f"kv_cache_k_{n}", (1, HEADS, context, DEPTH))
        values = g.input(f"kv_cache_v_{n}", (1, HEADS, DEPTH, context))
        keys = g.dynamic_update_slice(keys, rotated(heads(normed, HEADS)), row)
        values = g.dynamic_update_slice(values, g.transpose(heads(normed, HEADS), [0, 1, 3, 2]), column)
        g.output(keys, values)
        if length > 1 and n == layers - 1:
            return
        queries = g.reshape(g.mul(rotated(heads(normed, 2 * HEADS)), 0.25), [1, HEADS, 2 * length, DEPTH])
        attention = g.softmax(g.add(g.batch_matmul(queries, keys, adj_y=True), masks))
        x = g.add(x, dense(g.reshape(g.batch_matmul(attention, values, adj_y=True), [1, length, WIDTH]), WIDTH))
        gate = dense(normed := norm(x), 2 * WIDTH)
        x = g.add(x, dense(g.mul(g.mul(gate, g.logistic(gate)), dense(normed, 2 * WIDTH)), WIDTH))
    g.output(g.dense(norm(x), VOCABULARY, name="logits"))

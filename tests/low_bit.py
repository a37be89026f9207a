"""Layers with weights of a few bits, with one scale, one for each row, or one for each block."""

from dataclasses import replace

import numpy as np

from arenalab.builder.graph import Graph
from arenalab.builder.specs import constant_spec
from arenalab.graph.flatbuffer.blocks import IN_BLOCKS
from arenalab.graph.model import Blocks
from operands import values

RANGES = {"int2": (-2, 2), "int4": (-8, 8), "uint4": (0, 16), "int8": (-127, 128), "uint8": (0, 256)}


def weights(g, shape, type, form, block=32, scales="float16", has_zero_points=False):
    """`form` is "tensor", "rows", or how the file gives a block: by its "size" or by its "shape"."""
    random = np.random.default_rng(0)
    steps = random.integers(*RANGES[type], shape)
    if form in ("tensor", "rows"):
        return g.constant(steps, type, "w", scale=0.02 if form == "tensor" else random.uniform(0.01, 0.03, shape[0]))
    grid = (shape[0], shape[1] // block)
    blocks = Blocks(
        constant_spec("scales", random.uniform(0.01, 0.03, grid), scales, None),
        constant_spec("zero_points", random.integers(0, 2, grid), "int32", None) if has_zero_points else None,
        *((block, ()) if form == "size" else (0, (1, block))),
    )
    return g.tensor(replace(constant_spec("w", steps, type, None), blocks=blocks, unreadable=IN_BLOCKS))


def dense(type, form, data="float32", shape=(8, 64), rows=3, asymmetric=False, **blocks):
    g, is_float = Graph(), data == "float32"
    x = g.input("x", (rows, shape[1]), data, scale=None if is_float else 0.05)
    bias = values(shape[0]) if is_float else None
    options = {"asymmetric_quantize_inputs": asymmetric, "scale": None if is_float else 0.4 if data == "int8" else 0.8}
    g.output(g.fully_connected(x, weights(g, shape, type, form, **blocks), bias, **options))
    return g


def lookup(type, form, **blocks):
    g = Graph()
    rows = g.add(g.input("zero", (1,), "int32"), np.int32([5, 0, 7, 5]))
    g.output(g.embedding_lookup(rows, weights(g, (8, 64), type, form, **blocks), type="float32"))
    return g


def expanded(type, form, **blocks):
    g = Graph()
    g.output(g.add(g.input("x", (8, 64)), g.dequantize(weights(g, (8, 64), type, form, **blocks), type="float32")))
    return g

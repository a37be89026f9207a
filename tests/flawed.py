"""Small graphs and plans with something wrong in them, and sound ones to set beside them."""

from dataclasses import replace

import numpy as np

import arenalab
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.lookup import find_tensor
from arenalab.micro.offline import METADATA_NAME, encode_offline_plan

X = np.arange(1, 17, dtype=np.float32).reshape(1, 16)


def alias_hole():
    """y should be -11x, but LiteRT lets MUL overwrite b and returns -20x."""
    g = arenalab.Graph()
    a = g.neg(g.input("x", X.shape), name="a")
    b = g.reshape(a, [1, 16], name="b")
    c = g.reshape(b, [1, 16], name="c")
    g.output(g.add(g.mul(c, 10.0, name="d"), b, name="y"))
    return g


def residual():
    """y = a + c, so a must outlive b and c. Each tensor has 64 bytes."""
    g = arenalab.Graph()
    a = g.neg(g.input("x", X.shape), name="a")
    c = g.tanh(g.abs(a, name="b"), name="c")
    g.output(g.add(a, c, name="y"))
    return g


def chain(length=4, shape=X.shape):
    g = arenalab.Graph()
    x = g.input("x", shape)
    for number in range(length):
        x = g.neg(x, name=f"t{number}")
    g.output(x)
    return g


def stateful():
    """An SVDF with 64 bytes of state, and two nodes after it."""
    g, random = arenalab.Graph(), np.random.default_rng(0)
    weights = [random.standard_normal(shape, np.float32) for shape in ((4, 16), (4, 4), (4,))]
    s = g.svdf(g.input("x", X.shape), *weights, g.variable("state", (1, 16)), rank=1, name="s")
    g.output(g.neg(g.neg(s, name="t"), name="y"))
    return g


def with_offline_plan(graph, offsets):
    model = arenalab.load(graph)
    stored = encode_offline_plan(model, {find_tensor(model, name): offset for name, offset in offsets.items()})
    return write(replace(model, metadata={METADATA_NAME: stored}))


def with_outputs(model, indices):
    model = arenalab.load(model)
    main = replace(model.main, outputs=(*model.main.outputs, *indices))
    return write(replace(model, subgraphs=(main, *model.subgraphs[1:])))

"""Against what real 32-bit builds did under emulation, with graphs that are built here. docs/targets.md has the builds.

In lone_nodes.csv a cell holds head, tail and smallest arena. An empty one is as that to its left; "?" was not recorded.
"""

import csv
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

import arenalab
from micro_operators import lone


def table(name):
    with (Path(__file__).parent / "recorded" / name).open(encoding="utf-8") as file:
        return list(csv.reader(file))


(_, _, *BUILDS), *LONE_NODES = table("lone_nodes.csv")


@pytest.fixture(scope="module")
def lone_nodes():
    return [
        (arenalab.load(lone(op, type)), list(accumulate(cells, lambda left, cell: cell or left)))
        for op, type, *cells in LONE_NODES
    ]


@pytest.mark.parametrize("build", BUILDS)
def test_every_operator_alone(lone_nodes, build):
    target = arenalab.target(*build.split())
    for model, cells in lone_nodes:
        recorded, plan = cells[BUILDS.index(build)].split(), arenalab.plan(model, target=target)
        node = model.main.nodes[0].op, model.main.tensors[0].type
        if recorded[-1] in ("refused", "wrong"):
            assert not plan.verdict, node
        if len(recorded) >= 3:
            head, tail, smallest = map(int, recorded[:3])
            assert (plan.head_bytes, plan.tail_bytes) == (head, tail), node
            assert 0 <= plan.smallest_arena_bytes - smallest <= 16, node  # it may survive by overwriting what is unread


def convolution(op, input, weights, output, stride, padding, zero_point):
    g = arenalab.Graph()
    x = g.input("x", input, "int8", scale=0.1, zero_point=zero_point)
    filters = g.constant(np.ones(weights, np.int8), scale=0.1, zero_point=0)
    bias = g.constant(np.zeros(output[3], np.int32), scale=0.01, zero_point=0)
    options = {"stride_h": stride[0], "stride_w": stride[1], "padding": padding}
    if op == "DEPTHWISE_CONV_2D":
        options["depth_multiplier"] = output[3] // input[3]
    operands = (output, filters, x, bias) if op == "TRANSPOSE_CONV" else (x, filters, bias)
    g.output(g.op(op, *operands, **options))
    return g


def test_convolutions_on_both_sides_of_each_fault():
    for target, op, *shapes, padding, zero_point, result in table("convolutions.csv")[1:]:
        model = convolution(op, *([int(n) for n in shape.split()] for shape in shapes), padding, int(zero_point))
        assert bool(arenalab.verdict(model, target=target)) == (result == "right"), (op, shapes, padding)

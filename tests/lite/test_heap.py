"""The total under XNNPACK, against how much the real default interpreter grows the heap of a child process."""

import ctypes
import platform
import subprocess
import sys
from dataclasses import replace

import pytest

import arenalab
from arenalab.analysis.plans.verdict import MARGIN
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Signature
from judges import litert

BOOKKEEPING = 16_384  # LiteRT's own small objects, which a plan leaves out
CHILD = """
import ctypes, sys
from ai_edge_litert.interpreter import Interpreter

class Heap(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]

libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Heap

def heap():
    info = libc.mallinfo2()
    return info.used + info.mapped

Interpreter(model_path=sys.argv[1]).allocate_tensors()  # XNNPACK's first use sets up tables of its own
for path in sys.argv[1:]:
    real, before = Interpreter(model_path=path), heap()
    for subgraph in range(len(real.get_signature_list()) or 1):
        real._interpreter.AllocateTensors(subgraph)
    print(heap() - before)
    del real
"""


def elementwise(width=200_000):
    """Nearly all workspace. Values live side by side, and others share bytes."""
    g = arenalab.Graph()
    x = g.input("x", (1, width))
    a, b, c = g.tanh(x), g.abs(x), g.neg(x)
    g.output(g.mean(g.mul(g.concatenation(g.add(a, b), g.logistic(c), axis=0), a), [0, 1]))
    return g


def interrupted():
    """Two partitions, which share the workspace."""
    g = arenalab.Graph()
    x = g.input("x", (1, 100_000))
    y = g.sign(g.add(g.tanh(x), g.abs(x)))
    g.output(g.mean(g.concatenation(g.neg(y), g.logistic(y), axis=1), [1]))
    return g


def two_signatures():
    """Each has an arena, and they share the workspace too."""
    graphs = elementwise().build().main, elementwise(300_000).build().main
    signatures = [Signature(f"s{n}", n, {"x": g.inputs[0]}, {"y": g.outputs[0]}) for n, g in enumerate(graphs)]
    return write(replace(elementwise().build(), subgraphs=graphs, signatures=tuple(signatures)))


def convolutions():
    g = arenalab.Graph()
    g.output(g.dense(g.average_pool(g.conv(g.conv(g.input("x", (1, 64, 64, 3)), 32), 64), 8), 100))
    return g


def real_growth(models, folder):
    litert()
    if platform.machine() != "x86_64" or sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("the estimates are for x86-64, and the heap is read with glibc's mallinfo2")
    paths = [folder / f"{number}.tflite" for number in range(len(models))]
    for path, model in zip(paths, models, strict=True):
        path.write_bytes(model if isinstance(model, bytes) else model.to_bytes())
    said = subprocess.run([sys.executable, "-c", CHILD, *paths], capture_output=True, text=True, check=True)
    return map(int, said.stdout.split())


def test_the_workspace_is_the_real_one(tmp_path):
    models = [elementwise(), interrupted(), two_signatures()]
    for model, grown in zip(models, real_growth(models, tmp_path), strict=True):
        plan = arenalab.plan(model, delegate="xnnpack")
        assert plan.workspace_bytes > 20 * (BOOKKEEPING + plan.estimated_bytes)  # so one value more or less would show
        assert abs(grown - plan.needed_bytes) <= BOOKKEEPING + plan.estimated_bytes


def test_packed_weights_and_indirection_buffers_are_within_their_margin(tmp_path):
    models = [convolutions(), arenalab.quantize(convolutions())]
    for model, grown in zip(models, real_growth(models, tmp_path), strict=True):
        plan = arenalab.plan(model, delegate="xnnpack")
        assert plan.estimated_bytes > plan.needed_bytes / 4
        assert abs(grown - plan.needed_bytes) <= MARGIN * plan.estimated_bytes

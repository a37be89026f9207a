"""One element-wise node with seeded quantization, fed every value that a small type has."""

from typing import NamedTuple

import numpy as np
import pytest

from arenalab.builder.graph import Graph
from arenalab.common.errors import KernelError
from judges import assert_close, assert_like_litert, assert_same_outputs, content_of, our_lite, run_ours
from micro_judge import Case, judge
from micro_judge import run_ours as run_our_micro

BROADCASTS = [((2, 3), (2, 3)), ((), ()), ((4, 3), ()), ((1,), (2, 5)), ((2, 1, 4, 1), (3, 1, 5))]


class Operand(NamedTuple):
    array: np.ndarray
    quantization: dict


def plain(array):
    return Operand(np.asarray(array), {})


def floats(shape=(7, 9), seed=0, spread=3.0, type="float32"):
    return plain(np.asarray(spread * np.random.default_rng(seed).standard_normal(shape), type))


def integers(shape, type, low, high, seed=0):
    return plain(np.asarray(np.random.default_rng(seed).integers(low, high, shape), type))


def quantization(type, reach, seed):
    """Real values up to about `reach` fill half the type. The scale is not round, nor an 8-bit zero point central."""
    random, bounds = np.random.default_rng([seed, int(1000 * reach)]), np.iinfo(type)
    zero_point = 0 if type == "int16" else bounds.min + int(random.integers(64, 192))
    return {"scale": reach * random.uniform(0.7, 1.4) / 2 ** (bounds.bits - 1), "zero_point": zero_point}


def every(type, reach, seed):
    return Operand(np.arange(np.iinfo(type).min, np.iinfo(type).max + 1).astype(type), quantization(type, reach, seed))


def some(shape, type, reach, seed):
    array = integers(shape, type, np.iinfo(type).min, np.iinfo(type).max + 1, seed).array
    return Operand(array, quantization(type, reach, seed))


def pairs(type, seed, reaches=(2, 3)):
    """A column and a row, which broadcast to every pair of bytes, or to as many pairs of int16."""
    if type == "int16":
        return some((256, 1), type, reaches[0], seed), some((256,), type, reaches[1], seed + 100)
    a, b = every(type, reaches[0], seed), every(type, reaches[1], seed + 100)
    return a._replace(array=a.array[:, None]), b


def only(operand, keep):
    """The values for which `keep` holds of their distance from the zero point."""
    return operand._replace(array=operand.array[keep(operand.array.astype(int) - operand.quantization["zero_point"])])


def node(op, *operands, **options):
    """A graph, and the arrays to feed it."""
    g = Graph()
    inputs = [g.input(f"x{i}", x.array.shape, x.array.dtype.name, **x.quantization) for i, x in enumerate(operands)]
    g.output(g.op(op, *inputs, **options))
    return g, tuple(x.array for x in operands)


def check(op, *operands, tolerance=1e-6, **options):
    assert_like_litert(*node(op, *operands, **options), tolerance=tolerance)


def check_each(cases):
    """Values alone, which is quicker."""
    for graph, arrays in cases:
        assert_same_outputs(graph, arrays, tolerance=1e-6, runs=1)


def check_on_micro(cases):
    cases = [Case(content_of(graph), (arrays,)) for graph, arrays in cases]
    for case, verdict in zip(cases, judge(cases), strict=True):
        assert verdict.outputs, verdict.log
        assert_close(run_our_micro(case.content, case.runs)[0][0], verdict.outputs[0][0], 1e-6)


def check_refused(complaint, op, *operands, **options):
    with pytest.raises(KernelError, match=complaint):
        graph, arrays = node(op, *operands, **options)
        run_ours(our_lite(graph), arrays)

"""One-node graphs with weights, in every mix of element types, scaled so that outputs seldom saturate."""

from math import prod, sqrt
from typing import NamedTuple

import numpy as np

import micro_judge
from arenalab.builder.graph import Graph
from judges import assert_close


class Mix(NamedTuple):
    x: str
    weights: str
    bias: str
    per_channel: bool = False


MIXES = {
    "float32": Mix("float32", "float32", "float32"),
    "hybrid": Mix("float32", "int8", "float32"),
    "hybrid per channel": Mix("float32", "int8", "float32", True),
    "hybrid int4": Mix("float32", "int4", "float32", True),
    "uint8": Mix("uint8", "uint8", "int32"),
    "int8": Mix("int8", "int8", "int32"),
    "int8 per channel": Mix("int8", "int8", "int32", True),
    "int4": Mix("int8", "int4", "int32"),
    "16x8": Mix("int16", "int8", "int64"),
    "16x8 per channel": Mix("int16", "int8", "int64", True),
    "16x8 int32 bias": Mix("int16", "int8", "int32", True),
    "16x16": Mix("int16", "int16", "int64"),
}
# Each type's stored values stand for real ones of about unit size.
QUANTIZATION = {
    "float32": {},
    "int4": {"scale": 0.21},
    "int8": {"scale": 0.0137, "zero_point": -11},
    "uint8": {"scale": 0.0137, "zero_point": 119},
    "int16": {"scale": 5.3e-5},
}
RANGES = {"int4": (-7, 7), "int8": (-127, 127), "uint8": (0, 255), "int16": (-32767, 32767)}


def mixes(*but):
    return [name for name in MIXES if not any(word in name for word in but)]


def weights_and_bias(g, mix, shape, axis, fed=False):
    """They keep the output at about unit size too."""
    random, channels = np.random.default_rng(prod(shape)), shape[axis]
    gain = 1 / sqrt(prod(shape) / channels)
    if mix.weights == "float32":
        values, quantization = random.normal(0, gain, shape), {}
    else:
        values = random.integers(*RANGES[mix.weights], shape, endpoint=True)
        scales = (
            QUANTIZATION[mix.weights]["scale"] * gain * random.uniform(0.3, 0.7, channels if mix.per_channel else 1)
        )
        quantization = {"scale": scales, "zero_point": 125 if mix.weights == "uint8" else 0, "axis": axis}
    weights = (
        g.input("w", shape, mix.weights, **quantization) if fed else g.constant(values, mix.weights, **quantization)
    )
    bias = random.normal(0, 0.2, channels)
    if mix.bias == "float32":
        return weights, g.constant(bias)
    sum_scales = scales * QUANTIZATION[mix.x]["scale"]
    return weights, g.constant(np.round(bias / sum_scales), mix.bias, scale=sum_scales)


def layer(op, mix, x_shape, weights_shape, axis=0, bias=True, fed=False, before=None, **options):
    """`before` makes the operand that comes ahead of the weights, for operators that take their input after them."""
    g, mix = Graph(), MIXES[mix]
    x = g.input("x", x_shape, mix.x, **QUANTIZATION[mix.x])
    weights, biases = weights_and_bias(g, mix, weights_shape, axis, fed)
    operands = [before(g), weights, x] if before else [x, weights]
    if mix.x == "int16" and op not in ("DEPTHWISE_CONV_2D", "BATCH_MATMUL"):
        options["quantized_bias_type"] = mix.bias
    if mix.x != "float32" and "type" not in options:
        options |= {"scale": QUANTIZATION[mix.x]["scale"] * 1.1, "zero_point": {"int8": 5, "uint8": 131}.get(mix.x)}
    g.output(g.op(op, *operands, *([biases] if bias else []), **options))
    return g


def assert_values_like_micro(graphs):
    cases = [micro_judge.Case(g.to_bytes(), micro_judge.random_runs(g.to_bytes())) for g in graphs]
    for case, verdict in zip(cases, micro_judge.judge(cases), strict=True):
        assert verdict.outputs, verdict.log
        for ours, real in zip(micro_judge.run_ours(case.content, case.runs), verdict.outputs, strict=True):
            assert_close(ours[0], real[0])

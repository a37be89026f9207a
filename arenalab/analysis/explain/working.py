"""The arithmetic from one output element's terms to its value, a line at a time, as one would do it on paper."""

from collections.abc import Callable, Generator, Iterator
from math import exp
from typing import NamedTuple

import numpy as np

from arenalab.analysis.explain.terms import Element, Term
from arenalab.common.wording import count
from arenalab.graph.elements import Shape
from arenalab.kernels.nn.linear import Layer
from arenalab.kernels.quantized.fixed_point import (
    doubling_high_multiply,
    quantize_multiplier,
    rescale,
    round_away,
)
from arenalab.kernels.quantized.fused import RANGES, stored_range
from arenalab.kernels.quantized.requantizing import Rounding, round_once, round_twice
from arenalab.runtime.op import Op


class Calculation(NamedTuple):
    action: str
    formula: str
    result: float


Lines = Iterator[Calculation]
Derivation = Generator[Calculation, None, float]  # some lines, and the figure that they arrive at
Working = Callable[[Op, Shape, list[Term]], Lines]


def figure(value: float) -> str:
    return (f"{value:,}" if isinstance(value, int) else f"{value:.6g}").replace("-", "−")


def product_of(op: Op, term: Term) -> float:
    """Each factor less its zero point."""
    (x, w), layer = term, op.state
    return _steps(x) * (w.value if layer.is_per_channel or layer.symmetric_weights else _steps(w))


def layer(op: Op, at: Shape, terms: list[Term]) -> Lines:
    layer: Layer = op.state
    total, y = sum(product_of(op, term) for term in terms), op.output
    x = f"(x − {_operand(layer.x.zero_point)})" if layer.x.zero_point else "x"
    w = f"(w − {_operand(layer.weights.zero_point)})" if layer.weights.zero_point else "w"
    yield Calculation(f"Add up {count(len(terms), 'product')}", f"Σ {x} × {w}", total)
    channel = Element(y, at).flat % layer.channels
    if layer.bias:
        bias = layer.bias.array.ravel()[channel].item()
        yield Calculation(
            f"Add the bias of channel {channel}", f"{figure(total)} + {_operand(bias)}", total := total + bias
        )
    if y.dtype.kind != "f":
        scale = layer.weight_scales[channel if layer.is_per_channel else 0]
        real = yield from _factor(layer.x.scale, scale, y.scale)
        total = yield from _requantize(total, real, layer.rounding)
    yield from _store(op, total)


def max_pool(op: Op, at: Shape, terms: list[Term]) -> Lines:
    largest = max(x.value for (x,) in terms)
    yield Calculation(f"Take the largest of {count(len(terms), 'value')}", "max x", largest)
    yield from _clip(op, largest)


def average(op: Op, at: Shape, terms: list[Term]) -> Lines:
    total, n = sum(x.value for (x,) in terms), len(terms)
    yield Calculation(f"Add up {count(n, 'value')}", "Σ x", total)
    mean = total / n if op.output.dtype.kind == "f" else int(round_away(total / n))
    yield Calculation("Divide" if op.output.dtype.kind == "f" else "Divide and round", f"{figure(total)} / {n}", mean)
    yield from _clip(op, mean)


def sum_of_two(op: Op, at: Shape, terms: list[Term]) -> Lines:
    (a,), (b,) = terms
    y, sign, (p, q) = op.output, "+" if op.name == "ADD" else "−", (a.value, b.value)
    bits, coarse = 15 if y.type == "int16" else 20, 2 * max(a.tensor.scale, b.tensor.scale)
    if y.scale:
        p = yield from _to_common_scale("a", a, bits, coarse)
        q = yield from _to_common_scale("b", b, bits, coarse)
    total = p + q if op.name == "ADD" else p - q
    yield Calculation("Add" if op.name == "ADD" else "Subtract", f"{figure(p)} {sign} {_operand(q)}", total)
    if y.scale:
        real = coarse / 2**bits / y.scale
        yield Calculation("The common scale over the output's", f"{figure(coarse / 2**bits)} / {figure(y.scale)}", real)
        total = yield from _requantize(total, real)
    yield from _store(op, total)


def product_of_two(op: Op, at: Shape, terms: list[Term]) -> Lines:
    (a,), (b,) = terms
    total = _steps(a) * _steps(b)
    yield Calculation("Multiply", f"{_less_zero_point(a)} × {_less_zero_point(b)}", total)
    if op.output.scale:
        real = yield from _factor(a.tensor.scale, b.tensor.scale, op.output.scale)
        total = yield from _requantize(total, real)
    yield from _store(op, total)


def rescaled(op: Op, at: Shape, terms: list[Term]) -> Lines:
    """QUANTIZE, and the RELUs, which are that and a clip."""
    [(x,)], y = terms, op.output
    total = _steps(x)
    if x.tensor.scale and y.scale:
        yield Calculation("Take off the zero point", _less_zero_point(x), total)
        real = x.tensor.scale / y.scale
        yield Calculation("The input's scale over the output's", f"{figure(x.tensor.scale)} / {figure(y.scale)}", real)
        total = yield from _requantize(total, real)
    elif y.scale:
        total = int(round_away(np.float32(total) / np.float32(y.scale)))
        yield Calculation("Divide by the scale and round", f"{figure(x.value)} / {figure(y.scale)}", total)
    yield from _store(op, total)


def softmax(op: Op, at: Shape, terms: list[Term]) -> Lines:
    """In real numbers. The integer kernel comes to the same by tables, or else this is not shown."""
    y, row, own = op.output, [x for (x,) in terms], Element(op.input(0), at)
    largest, factor = max(x.value for x in row), op.options["beta"] * (own.tensor.scale or 1)
    times = "" if factor == 1 else f" × {figure(factor)}"
    yield Calculation(f"Take the largest of {count(len(row), 'value')}", "max x", largest)
    power, total = exp((own.value - largest) * factor), sum(exp((x.value - largest) * factor) for x in row)
    yield Calculation("This one's power", f"e^(({figure(own.value)} − {_operand(largest)}){times})", power)
    yield Calculation("Add up all the powers", f"Σ e^((x − {_operand(largest)}){times})", total)
    yield Calculation("Its share", f"{figure(power)} / {figure(total)}", share := power / total)
    if y.scale:
        steps = int(round_away(share / y.scale))
        yield Calculation("Divide by the scale and round", f"{figure(share)} / {figure(y.scale)}", steps)
        yield from _store(op, steps)


def in_real_numbers(op: Op, at: Shape, terms: list[Term]) -> Lines:
    """Where the kernel's own way is long or a table: what its operands stand for, and what it answers."""
    for x in [x for term in terms for x in term] if len(terms) <= len(op.inputs) else ():
        if x.tensor.quantization and len(x.tensor.quantization.scales) == 1:
            formula = f"{_less_zero_point(x)} × {figure(x.tensor.scale)}"
            yield Calculation(f"What {figure(x.value)} stands for", formula, _steps(x) * x.tensor.scale)
    summary = ((op.kernel and op.kernel.prepare.__doc__) or "").strip().partition("\n")[0]
    yield Calculation(f"Apply {op.name}", summary, Element(op.output, at).value)


def _factor(first: float, second: float, output: float) -> Derivation:
    real = first * second / output
    yield Calculation(
        "The operands' scales over the output's", f"{figure(first)} × {figure(second)} / {figure(output)}", real
    )
    return real


def _requantize(total: float, real: float, rounding: Rounding = round_twice) -> Derivation:
    result = int(rounding(np.array([real]))(np.array([total], np.int64))[0])
    multiplier, shift = quantize_multiplier(real)
    if rounding is round_once:
        yield Calculation("Multiply by that and round", f"{figure(total)} × {figure(real)}", result)
        return result
    yield Calculation("That as a whole number M", f"{figure(real)} × 2^{31 - shift}", multiplier)
    if rounding is round_twice:
        high = int(doubling_high_multiply(int(total) << max(shift, 0), multiplier))
        yield Calculation("Multiply and round", f"{figure(total)} × M / 2^{31 - max(shift, 0)}", high)
        if shift < 0:
            yield Calculation("Shift right and round again", f"{figure(high)} / 2^{-shift}", result)
    else:
        yield Calculation(
            "Multiply by M's top 15 bits and round", f"{figure(total)} × (M / 2^16) / 2^{15 - shift}", result
        )
    return result


def _to_common_scale(name: str, x: Element, bits: int, coarse: float) -> Derivation:
    share = x.tensor.scale / coarse
    result = int(rescale(int(_steps(x)) << bits, *quantize_multiplier(share)))
    yield Calculation(f"Bring {name} to a common scale", f"{_less_zero_point(x)} × 2^{bits} × {figure(share)}", result)
    return result


def _store(op: Op, total: float) -> Lines:
    if zero_point := op.output.zero_point:
        yield Calculation(
            "Add the output's zero point", f"{figure(total)} + {_operand(zero_point)}", total + zero_point
        )
    yield from _clip(op, total + zero_point)


def _clip(op: Op, total: float) -> Lines:
    activation = op.options.get("fused_activation_function", op.name)
    low, high = stored_range(op.output, *RANGES.get(activation, (-np.inf, np.inf)))
    if np.isfinite(low):
        why = activation if activation in RANGES else op.output.type
        bounds = f"{figure(low)} to {figure(high)}".replace("inf", "∞")
        yield Calculation(f"Clip for {why}", f"{figure(total)} within {bounds}", min(max(total, low), high))


def _steps(x: Element) -> float:
    return x.value - x.tensor.zero_point


def _less_zero_point(x: Element) -> str:
    return f"({figure(x.value)} − {_operand(x.tensor.zero_point)})" if x.tensor.zero_point else _operand(x.value)


def _operand(value: float) -> str:
    return f"({figure(value)})" if value < 0 else figure(value)


WORKINGS: dict[str, Working] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"), layer),
    **dict.fromkeys(("QUANTIZE", *RANGES), rescaled),
    **dict.fromkeys(("ADD", "SUB"), sum_of_two),
    "SOFTMAX": softmax,
    "MUL": product_of_two,
    "MAX_POOL_2D": max_pool,
    "AVERAGE_POOL_2D": average,
}

"""Matrix products."""

import re
from functools import cache
from math import prod

import numpy as np

from arenalab.common.errors import UnsupportedError
from arenalab.graph.elements import Shape
from arenalab.graph.model import Blocks, Kind
from arenalab.kernels.nn.linear import TYPES, Layer, fill, row_quantizer
from arenalab.kernels.nn.windows import require_rank
from arenalab.kernels.quantized import blockwise
from arenalab.kernels.quantized.fixed_point import round_away
from arenalab.kernels.quantized.fused import RANGES, activation_range
from arenalab.kernels.quantized.hybrid import quantize_rows
from arenalab.kernels.quantized.requantizing import round_once, round_wide
from arenalab.runtime.op import Invoke, Op, require, require_type
from arenalab.runtime.registry import kernel
from arenalab.runtime.tensor import Tensor

# The optimized kernel for int4 weights works on blocks of this many units and this depth.
INT4_UNITS, INT4_DEPTH = 4, 32


@kernel("FULLY_CONNECTED", types=TYPES)
def fully_connected(op: Op) -> Invoke:
    """y[row, unit] = Σ x[row, i] × weights[unit, i], where x is cut into rows as long as those of the weights."""
    require_rank(op, 2, 1)
    layer = Layer(op, op.input(0), op.input(1), op.optional(2), channel_axis=0, arrange=np.transpose)
    x, (units, depth) = layer.x, layer.weights.shape
    rows = x.size // depth if depth else prod(x.shape[:-1])
    if op.options["keep_num_dims"]:
        require(x.shape[-1:] == (depth,), f"its input's last dimension must be {depth}, like that of its weights")
        op.output.resize((*x.shape[:-1], units))
    elif not (op.platform.trusts_stored_shapes and op.output.size == rows * units):
        op.output.resize((rows, units))
    layer.arrange_input = lambda values: values.reshape(-1)[: rows * depth].reshape(rows, depth)

    activation, layout = op.options["fused_activation_function"], op.options["weights_format"]
    if layout != "DEFAULT" or activation not in ("NONE", *RANGES):
        raise UnsupportedError(f"its kernel does not take {activation if layout == 'DEFAULT' else layout}")
    if spec := bytes(op.options["quant_spec"]):
        raise UnsupportedError(f"its kernel does not take the quant_spec{_named(spec)}, a way of rounding the input")
    if layer.weights.spec.blocks:
        return _in_blocks(layer, layer.weights.spec.blocks, rows)
    if layer.is_hybrid:
        _make_fully_connected_hybrid(layer, rows)
    elif op.platform.arithmetic.rounds_dense_once and layer.weights.type != "int16":
        layer.rounding = round_once
    elif layer.has_wide_sums or layer.weights.type == "int16":
        layer.rounding = round_wide
    return layer.summing(np.matmul)


@kernel("BATCH_MATMUL", types=("float32", "int8", "int16"))
def batch_matmul(op: Op) -> Invoke:
    """z[..., i, j] = Σ x[..., i, k] × y[..., k, j]. adj_x and adj_y transpose an operand first."""
    x, y, adj_x, adj_y = op.input(0), op.input(1), op.options["adj_x"], op.options["adj_y"]
    require(2 <= x.rank <= 5 and 2 <= y.rank <= 5, f"its operands need 2 to 5 dimensions, not {x.rank} and {y.rank}")
    *x_batch, rows, depth = _transposed(x.shape) if adj_x else x.shape
    *y_batch, y_depth, columns = _transposed(y.shape) if adj_y else y.shape
    require(depth == y_depth, f"it multiplies rows of {depth} by columns of {y_depth}")
    op.output.resize((*np.broadcast_shapes(tuple(x_batch), tuple(y_batch)), rows, columns))

    # LiteRT wants k last in both operands. It reserves both copies, whether or not it will make them.
    x_copy = op.temporary("transposed_x", _transposed(x.shape), x.type)
    y_copy = op.temporary("transposed_y", _transposed(y.shape), y.type, persistent=y.kind is Kind.CONSTANT)

    def arrange_x(values: np.ndarray) -> np.ndarray:
        return _transpose_into(x_copy, x) if adj_x else values

    def arrange_y(values: np.ndarray) -> np.ndarray:
        if adj_y:
            return values.swapaxes(-1, -2)
        _transpose_into(y_copy, y)
        return values

    layer = Layer(op, x, y, None, y.rank - (2 if adj_y else 1), arrange_y, arrange_x)
    if op.output.type == "int32" and x.type == y.type == "int8":
        return lambda: op.output.write(arrange_x(x.array).astype(np.float64) @ arrange_y(y.array))  # the bare sums
    if layer.is_hybrid:
        # With two batch dimensions above 1, LiteRT scales some rows by another row's scale. That is not imitated.
        _make_hybrid(layer, x.shape, prod(x_batch) * rows, (columns, rows), prod(y_batch) * columns)
    elif layer.has_wide_sums:
        layer.rounding = round_wide
    return layer.summing(np.matmul)


def _in_blocks(layer: Layer, blocks: Blocks, rows: int) -> Invoke:
    """The same product of real values, after a float input has been rounded to int8 row by row."""
    op, x, bias, y = layer.op, layer.x, layer.bias, layer.op.output
    blockwise.block_shape(layer.weights, blocks)
    require_type(x, ("float32", "int8"))
    require_type(y, (x.type,))
    require(not bias or bias.size == layer.channels, f"it needs a bias for each of its {layer.channels} units")
    if not blocks.shape:
        _make_fully_connected_hybrid(layer, rows)
    is_asymmetric = op.options["asymmetric_quantize_inputs"] or not blocks.shape
    weights, (low, high) = cache(lambda: blockwise.real_values(layer.weights, blocks).T), activation_range(op)

    def invoke() -> None:
        values = layer.arrange_input(x.array)
        if x.type == "float32":
            steps, scales, zero_points = quantize_rows(values, is_asymmetric)
            results = (steps - zero_points) @ weights() * scales + (bias.array if bias else 0)
        else:
            real = (values - np.float64(x.zero_point)) @ weights() * x.scale + (_real_bias(bias) if bias else 0)
            results = round_away(real / y.scale) + y.zero_point
        y.write(results.clip(low, high).reshape(y.shape))

    return invoke


def _real_bias(bias: Tensor) -> np.ndarray:
    return bias.array * np.array(bias.quantization.scales if bias.quantization else 1.0)


def _named(quant_spec: bytes) -> str:
    """It is a FlexBuffer. Its longest word is the scheme's name."""
    words = re.findall(rb"\w{4,60}", quant_spec)
    return f" {max(words, key=len).decode()}" if words else ""


def _transposed(shape: Shape) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2])


def _transpose_into(temporary: Tensor, tensor: Tensor) -> np.ndarray:
    transposed = tensor.array.swapaxes(-1, -2)
    fill(temporary, transposed)
    return transposed


def _make_fully_connected_hybrid(layer: Layer, rows: int) -> None:
    weights, (units, depth) = layer.weights, layer.weights.shape
    is_packable = weights.type == "int4" and weights.kind is Kind.CONSTANT and depth % 2 == 0
    if layer.op.optimized and is_packable and rows and units >= INT4_UNITS and depth >= INT4_DEPTH:
        rows = _round_up(rows, 4 if rows >= 4 else min(rows, 2))
        _make_hybrid(layer, (rows, _round_up(depth, INT4_DEPTH)), rows, (rows, _round_up(units, INT4_UNITS)), None)
    else:
        _make_hybrid(layer, layer.x.shape, rows, (units, rows), units)
        if weights.spec.sparsity:  # for each unit, how many blocks it has and where they are
            blocks = weights.spec.sparsity.levels[1].indices
            layer.op.temporary("ledger", (units + len(blocks),), "uint8", persistent=True)


def _make_hybrid(layer: Layer, input_shape: Shape, rows: int, sums_shape: Shape, weight_rows: int | None) -> None:
    op = layer.op
    values = op.temporary("quantized_input", input_shape, "int8")
    scales = op.temporary("input_scales", (rows,), "float32")
    op.temporary("sums", sums_shape, "int32")
    zero_points = op.temporary("input_zero_points", (rows,), "int32")
    if weight_rows is not None:
        op.temporary("row_sums", (weight_rows,), "int32", persistent=True)
    layer.quantizer = row_quantizer(values, scales, zero_points if op.options["asymmetric_quantize_inputs"] else None)


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step

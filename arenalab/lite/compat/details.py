"""Tensors and nodes as the dictionaries that LiteRT's Python interface returns."""

from typing import Any

import numpy as np

from arenalab.graph.model import OPTIONAL, Quantization
from arenalab.graph.sparsity import Level, Sparsity
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

_SCALAR_TYPES = {"string": np.bytes_, "resource": np.object_, "variant": np.object_}


def tensor_details(tensor: Tensor, compress_zero_points: bool = False) -> dict[str, Any]:
    quantization = tensor.quantization or Quantization((), ())
    zero_points = quantization.zero_points
    if compress_zero_points and len(set(zero_points)) == 1:
        zero_points = zero_points[:1]
    return {
        "name": tensor.name,
        "index": tensor.id.index,
        "shape": np.array(tensor.shape, np.int32),
        "shape_signature": np.array(signature_of(tensor), np.int32),
        "dtype": scalar_type(tensor),
        "quantization": (tensor.scale, tensor.zero_point) if len(quantization.scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(quantization.scales, np.float32),
            "zero_points": np.array(zero_points, np.int64).astype(np.int32),
            "quantized_dimension": quantization.axis,
            "block_size": 0,
        },
        "sparsity_parameters": _sparsity(tensor.spec.sparsity) if tensor.spec.sparsity else {},
    }


def _sparsity(sparsity: Sparsity) -> dict[str, Any]:
    return {
        "traversal_order": np.array(sparsity.order, np.int32),
        "block_map": np.array(sparsity.block_axes, np.int32),
        "dim_metadata": [_level(level) for level in sparsity.levels],
    }


def _level(level: Level) -> dict[str, Any]:
    if not level.segments:
        return {"format": 0, "dense_size": level.size}
    segments, indices = np.array(level.segments, np.int32), np.array(level.indices, np.int32)
    return {"format": 1, "array_segments": segments, "array_indices": indices}


def op_details(op: Op, tensors: list[Tensor]) -> dict[str, Any]:
    return {
        "index": op.index,
        "op_name": op.name,
        "inputs": np.array(op.node.inputs, np.int32),
        "outputs": np.array(op.node.outputs, np.int32),
        "operand_types": [scalar_type(tensors[index]) for index in op.node.inputs if index != OPTIONAL],
        "result_types": [scalar_type(tensors[index]) for index in op.node.outputs],
    }


def scalar_type(tensor: Tensor) -> type:
    return _SCALAR_TYPES.get(tensor.type, tensor.dtype.type)


def signature_of(tensor: Tensor) -> tuple[int, ...]:
    """Its shape, with -1 where the model says that a dimension may change."""
    return tensor.spec.shape_signature or tensor.shape

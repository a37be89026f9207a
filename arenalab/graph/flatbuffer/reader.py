"""From `.tflite` bytes to a `Model`."""

import struct
from collections.abc import Iterator
from typing import Any

import tflite

from arenalab import limits
from arenalab.common.errors import ArenalabError, ModelError
from arenalab.common.wording import quoted
from arenalab.graph.flatbuffer.blocks import BLOCKWISE, IN_BLOCKS, MULTI_AXIS, with_blocks
from arenalab.graph.flatbuffer.schema import (
    OPERATORS,
    TYPES,
    default_options,
    options_table,
    read_options,
    scalar,
    text,
    union_of,
    vector,
)
from arenalab.graph.model import Header, Model, Node, OperatorCode, Quantization, Signature, SubgraphSpec, TensorSpec
from arenalab.graph.sparsity import read_sparsity

_EXTERNAL_BUFFER, _BUILTIN_CODE = 10, 3  # fields of Tensor and of OperatorCode


def read(content: bytes, name: str) -> Model:
    try:
        return _model(content, name)
    except ArenalabError:
        raise
    except (struct.error, IndexError, TypeError, ValueError, OverflowError):
        raise ModelError(
            f"it is cut short or damaged: it points outside its own {len(content):,} bytes. Download or export it again"
        ) from None


def _model(content: bytes, name: str) -> Model:
    root = tflite.Model.GetRootAs(content)
    limits.enforce("nodes", sum(graph.OperatorsLength() for graph in _each(root, "Subgraphs", content)), "Nodes")
    buffers = [_buffer(buffer, content) for buffer in _each(root, "Buffers", content)]
    opcodes = [read_opcode(opcode) for opcode in _each(root, "OperatorCodes", content)]
    return Model(
        name=name,
        subgraphs=tuple(_subgraph(graph, opcodes, buffers, content) for graph in _each(root, "Subgraphs", content)),
        signatures=tuple(_signature(signature, content) for signature in _each(root, "SignatureDefs", content)),
        metadata={
            text(entry.Name()): bytes(_pick(buffers, entry.Buffer(), "a metadata entry", "buffer") or b"")
            for entry in _each(root, "Metadata", content)
        },
        description=text(root.Description()),
        content=content,
        header=Header(root.Version(), tuple(opcodes), _has_weights_outside(root, content)),
    )


def _has_weights_outside(root: tflite.Model, content: bytes) -> bool:
    outside = {index for index, buffer in enumerate(_each(root, "Buffers", content)) if buffer.Offset() > 1}
    tensors = (tensor for graph in _each(root, "Subgraphs", content) for tensor in _each(graph, "Tensors", content))
    return bool(outside) and any(tensor.Buffer() in outside for tensor in tensors)


def _each(table: Any, accessor: str, content: bytes) -> Iterator[Any]:
    length = getattr(table, f"{accessor}Length")()
    if 4 * length > len(content):
        raise IndexError
    return map(getattr(table, accessor), range(length))


def _pick(items: list[Any], index: int, who: str, what: str) -> Any:
    if index >= len(items):
        raise ModelError(f"{who} uses {what} {index}, out of range for {len(items)}. Export the model again")
    return items[index]


def _buffer(buffer: tflite.Buffer, content: bytes) -> memoryview | None:
    if buffer.Offset() > 1:  # a large model keeps its weights past the end of the flatbuffer
        return _outside(content, buffer.Offset(), buffer.Size()) or None
    return None if buffer.DataIsNone() else buffer.DataAsNumpy().data


def _outside(content: bytes, offset: int, size: int) -> memoryview:
    if offset + size > len(content):
        raise IndexError
    return memoryview(content)[offset : offset + size]


def _subgraph(graph: tflite.SubGraph, opcodes: list[Any], buffers: list[Any], content: bytes) -> SubgraphSpec:
    stored = list(_each(graph, "Tensors", content))
    tensors = [_tensor(tensor, buffers) for tensor in stored]
    return SubgraphSpec(
        name=text(graph.Name()),
        tensors=tuple(with_blocks(*pair, tensors) for pair in zip(tensors, stored, strict=True)),
        nodes=tuple(_node(operator, opcodes, content) for operator in _each(graph, "Operators", content)),
        inputs=vector(graph, "Inputs"),
        outputs=vector(graph, "Outputs"),
    )


def _tensor(tensor: tflite.Tensor, buffers: list[Any]) -> TensorSpec:
    name, type, buffer = text(tensor.Name()), tensor.Type(), tensor.Buffer()
    if type not in TYPES:
        raise ModelError(f"tensor {quoted(name)} has the unknown element type {type}. Export it with another type")
    shape, data = vector(tensor, "Shape"), _pick(buffers, buffer, "a tensor", "buffer") if buffer else None
    if not data and 0 not in shape:  # an empty buffer makes only an empty tensor a constant
        data = b"" if scalar(tensor, _EXTERNAL_BUFFER) else None
    quantization = tensor.Quantization()
    return TensorSpec(
        name=name,
        shape=shape,
        type=TYPES[type],
        quantization=_quantization(quantization),
        data=data,
        is_variable=tensor.IsVariable(),
        shape_signature=vector(tensor, "ShapeSignature") or None,
        unreadable="" if data is None else _unreadable(tensor, quantization),
        sparsity=read_sparsity(tensor.Sparsity()) if data else None,
    )


def _unreadable(constant: tflite.Tensor, quantization: tflite.QuantizationParameters | None) -> str:
    if scalar(constant, _EXTERNAL_BUFFER):
        return "is stored in another file"
    if constant.Sparsity() is not None:
        return "is stored sparse"
    details = quantization.DetailsType() if quantization else 0
    if details > MULTI_AXIS:
        return "is quantized in a way that the schema does not know"
    return {BLOCKWISE: IN_BLOCKS, MULTI_AXIS: "is quantized along several axes"}.get(details, "")


def _quantization(stored: tflite.QuantizationParameters | None) -> Quantization | None:
    if stored is None or not stored.ScaleLength():
        return None
    return Quantization(vector(stored, "Scale"), vector(stored, "ZeroPoint"), stored.QuantizedDimension())


def read_opcode(opcode: tflite.OperatorCode) -> OperatorCode:
    """Old files have only the 8-bit code, and some new ones only the 32-bit one. LiteRT takes the greater."""
    code = max(opcode.DeprecatedBuiltinCode(), scalar(opcode, _BUILTIN_CODE))
    is_custom = code == tflite.BuiltinOperator.CUSTOM
    op = text(opcode.CustomCode()) if is_custom else OPERATORS.get(code, f"BUILTIN_{code}")
    return OperatorCode(op, is_custom, opcode.Version())


def _node(operator: tflite.Operator, opcodes: list[Any], content: bytes) -> Node:
    op, is_custom, version = _pick(opcodes, operator.OpcodeIndex(), "a node", "operator code")
    return Node(
        op=op,
        inputs=vector(operator, "Inputs"),
        outputs=vector(operator, "Outputs"),
        options={} if is_custom else _options(operator, op),
        intermediates=vector(operator, "Intermediates"),
        is_custom=is_custom,
        custom_options=_custom_options(operator, content) if is_custom else b"",
        version=version,
    )


def _options(operator: tflite.Operator, op: str) -> dict[str, Any]:
    if table := options_table(op):
        union, number = union_of(table)
        stored = getattr(operator, union)() if getattr(operator, f"{union}Type")() == number else None
        if stored is not None:
            return read_options(table, stored.Bytes, stored.Pos)
    return dict(default_options(op))


def _custom_options(operator: tflite.Operator, content: bytes) -> bytes:
    if operator.LargeCustomOptionsOffset() > 1:
        return bytes(_outside(content, operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()))
    return operator.CustomOptionsAsNumpy().tobytes() if operator.CustomOptionsLength() else b""


def _signature(signature: tflite.SignatureDef, content: bytes) -> Signature:
    inputs, outputs = (
        {text(entry.Name()): entry.TensorIndex() for entry in _each(signature, side, content)}
        for side in ("Inputs", "Outputs")
    )
    return Signature(text(signature.SignatureKey()), signature.SubgraphIndex(), inputs, outputs)

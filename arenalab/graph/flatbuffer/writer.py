"""From a `Model` to `.tflite` bytes that the real runtimes load."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tflite
from flatbuffers import Builder

from arenalab.common.errors import ModelError
from arenalab.common.wording import quoted
from arenalab.graph.flatbuffer.blocks import IN_BLOCKS, with_block_parameters, write_blocks
from arenalab.graph.flatbuffer.schema import (
    OPERATORS,
    TYPES,
    codes,
    options_table,
    union_of,
    write_options,
    write_table,
)
from arenalab.graph.model import SCHEMA_VERSION, Model, Node, Signature, SubgraphSpec, TensorSpec

_OPERATOR_CODES, _TYPE_CODES = codes(OPERATORS), codes(TYPES)
_BUFFER_ALIGNMENT = 16  # kernels read weights in place, with aligned loads
_Opcode = tuple[str, bool, int]


def flatbuffer(model: Model) -> bytes:
    """The bytes that it was read from, if it was."""
    return model.content or write(model)


def write(model: Model) -> bytes:
    builder = Builder()
    buffers = [write_buffer(builder, None)]  # buffer 0 means "no data"
    opcodes = list(dict.fromkeys(opcode_of(node) for graph in model.subgraphs for node in graph.nodes))
    subgraphs = [_subgraph(builder, graph, opcodes, buffers) for graph in model.subgraphs]
    metadata = []
    for name, data in model.metadata.items():
        metadata.append(write_table(builder, "Metadata", Name=builder.CreateString(name), Buffer=len(buffers)))
        buffers.append(write_buffer(builder, data))
    root = write_table(
        builder,
        "Model",
        Version=SCHEMA_VERSION,
        OperatorCodes=write_tables(builder, [write_operator_code(builder, *opcode) for opcode in opcodes]),
        Subgraphs=write_tables(builder, subgraphs),
        Description=builder.CreateString(model.description),
        Buffers=write_tables(builder, buffers),
        Metadata=write_tables(builder, metadata),
        SignatureDefs=write_tables(builder, [_signature(builder, signature) for signature in model.signatures]),
    )
    builder.Finish(root, file_identifier=b"TFL3")
    return bytes(builder.Output())


def write_tables(builder: Builder, tables: Sequence[int]) -> int:
    builder.StartVector(4, len(tables), 4)
    for table in reversed(tables):
        builder.PrependUOffsetTRelative(table)
    return builder.EndVector()


def write_buffer(builder: Builder, data: bytes | memoryview | None) -> int:
    if data is None:
        return write_table(builder, "Buffer")
    builder.Prep(_BUFFER_ALIGNMENT, len(data))
    return write_table(builder, "Buffer", Data=builder.CreateByteVector(bytes(data)))


def _numbers(builder: Builder, values: Iterable[float], dtype: type = np.int32) -> int:
    return builder.CreateNumpyVector(np.array(list(values), dtype))


def opcode_of(node: Node) -> _Opcode:
    return node.op, node.is_custom, node.version


def write_operator_code(builder: Builder, op: str, is_custom: bool, version: int) -> int:
    name = "CUSTOM" if is_custom else op
    code = _OPERATOR_CODES[name] if name in _OPERATOR_CODES else int(name.removeprefix("BUILTIN_"))
    return write_table(
        builder,
        "OperatorCode",
        DeprecatedBuiltinCode=min(code, tflite.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        BuiltinCode=code,
        CustomCode=builder.CreateString(op) if is_custom else None,
        Version=version,
    )


def _subgraph(builder: Builder, graph: SubgraphSpec, opcodes: list[_Opcode], buffers: list[int]) -> int:
    tensors = with_block_parameters(graph.tensors)
    indices = {id(tensor): index for index, tensor in enumerate(tensors)}
    return write_table(
        builder,
        "SubGraph",
        Tensors=write_tables(builder, [write_tensor(builder, tensor, buffers, indices) for tensor in tensors]),
        Inputs=_numbers(builder, graph.inputs),
        Outputs=_numbers(builder, graph.outputs),
        Operators=write_tables(builder, [write_operator(builder, node, opcodes) for node in graph.nodes]),
        Name=builder.CreateString(graph.name),
    )


def write_tensor(
    builder: Builder, tensor: TensorSpec, buffers: list[int], indices: dict[int, int] | None = None
) -> int:
    """Blocks can be written only given the `indices` of the subgraph's tensors, by `id`."""
    if tensor.unreadable and not (tensor.unreadable == IN_BLOCKS and tensor.blocks and indices):
        raise ModelError(
            f"Cannot write the model: {quoted(tensor.name)} {tensor.unreadable}, which would be lost. "
            "Use the original file, or export it with plain weights."
        )
    if tensor.data is not None:
        buffers.append(write_buffer(builder, tensor.data))
    return write_table(
        builder,
        "Tensor",
        Shape=_numbers(builder, tensor.shape),
        Type=_TYPE_CODES[tensor.type],
        Buffer=0 if tensor.data is None else len(buffers) - 1,
        Name=builder.CreateString(tensor.name),
        Quantization=_quantization(builder, tensor, indices or {}),
        IsVariable=tensor.is_variable,
        ShapeSignature=_numbers(builder, tensor.shape_signature) if tensor.shape_signature else None,
        HasRank=True,
    )


def _quantization(builder: Builder, tensor: TensorSpec, indices: dict[int, int]) -> int | None:
    if tensor.blocks:
        return write_blocks(builder, tensor.blocks, indices)
    if (quantization := tensor.quantization) is None:
        return None
    return write_table(
        builder,
        "QuantizationParameters",
        Scale=_numbers(builder, quantization.scales, np.float32),
        ZeroPoint=_numbers(builder, quantization.zero_points, np.int64),
        QuantizedDimension=quantization.axis,
    )


def write_operator(builder: Builder, node: Node, opcodes: list[_Opcode]) -> int:
    options = {}
    if not node.is_custom and (table := options_table(node.op)):
        union, number = union_of(table)
        options = {f"{union}Type": number, union: write_options(builder, table, node.options)}
    return write_table(
        builder,
        "Operator",
        OpcodeIndex=opcodes.index(opcode_of(node)),
        Inputs=_numbers(builder, node.inputs),
        Outputs=_numbers(builder, node.outputs),
        Intermediates=_numbers(builder, node.intermediates) if node.intermediates else None,
        CustomOptions=builder.CreateByteVector(node.custom_options) if node.custom_options else None,
        **options,
    )


def _signature(builder: Builder, signature: Signature) -> int:
    def tensor_map(indices: Mapping[str, int]) -> int:
        entries = [
            write_table(builder, "TensorMap", Name=builder.CreateString(name), TensorIndex=index)
            for name, index in indices.items()
        ]
        return write_tables(builder, entries)

    return write_table(
        builder,
        "SignatureDef",
        Inputs=tensor_map(signature.inputs),
        Outputs=tensor_map(signature.outputs),
        SignatureKey=builder.CreateString(signature.key),
        SubgraphIndex=signature.subgraph,
    )

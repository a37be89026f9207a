"""From `.tflite` bytes to a `Model`. Each table's fields are unpacked in the schema's order."""

import struct
from typing import Any

import tflite

from arenalab import limits
from arenalab.common.errors import ArenalabError, ModelError
from arenalab.common.wording import quoted
from arenalab.graph.compression import with_compressed_marked
from arenalab.graph.flatbuffer.blocks import BLOCKWISE, IN_BLOCKS, MULTI_AXIS, with_blocks
from arenalab.graph.flatbuffer.schema import (
    OPERATORS,
    TYPES,
    default_options,
    leading_scalars,
    options_table,
    read_options,
    scalar,
    text,
    union_of,
)
from arenalab.graph.flatbuffer.tables import Decoder
from arenalab.graph.model import Header, Model, Node, OperatorCode, Quantization, Signature, SubgraphSpec, TensorSpec
from arenalab.graph.sparsity import read_sparsity

# The types of each table's fields, as `Decoder.table` takes them.
_MODEL, _SUBGRAPH, _BUFFER, _NAMED_INDEX, _SIGNATURE = "IPPPPPPP", "PPPPP", "PQQ", "PI", "PPPPI"
_TENSOR, _QUANTIZATION, _OPERATOR = "PbIPP?PP?PI", "PPPPBPi", "IPPBPPbPPQQBP"
_BUILTIN_CODE = 3  # a field of OperatorCode
_DETAILS = {BLOCKWISE: IN_BLOCKS, MULTI_AXIS: "is quantized along several axes"}
IN_ANOTHER_FILE = "is stored in another file"


def read(content: bytes, name: str) -> Model:
    try:
        return with_compressed_marked(_Reader(content).model(name))
    except ArenalabError:
        raise
    except (struct.error, IndexError, TypeError, ValueError, OverflowError):
        raise ModelError(
            f"it is cut short or damaged: it points outside its own {len(content):,} bytes. Download or export it again"
        ) from None


class _Reader(Decoder):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.buffers: list[memoryview | None] = []
        self.opcodes: list[OperatorCode] = []
        self.outside: set[int] = set()  # the buffers that lie past the end of the flatbuffer
        self.has_weights_outside = False
        self.known_options: dict[object, dict[str, Any]] = {}

    def model(self, name: str) -> Model:
        version, opcodes, subgraphs, description, buffers, _, metadata, signatures = self.table(self.root, _MODEL)
        graphs = [self.table(at, _SUBGRAPH) for at in self.tables(subgraphs)]
        limits.enforce("nodes", sum(self.length(operators) for *_, operators, _ in graphs), "Nodes")
        self.buffers = [self.buffer(number, at) for number, at in enumerate(self.tables(buffers))]
        self.opcodes = [read_opcode(self.generated(tflite.OperatorCode, at)) for at in self.tables(opcodes)]
        return Model(
            name=name,
            subgraphs=tuple(self.subgraph(*graph) for graph in graphs),
            signatures=tuple(map(self.signature, self.tables(signatures))),
            metadata={
                key: bytes(_pick(self.buffers, index, "a metadata entry", "buffer") or b"")
                for key, index in self.named_indices(metadata).items()
            },
            description=self.text(description),
            content=self.content,
            header=Header(version, tuple(self.opcodes), self.has_weights_outside),
        )

    def generated(self, kind: type, at: int) -> Any:
        """A rare table, through the accessors of the `tflite` package."""
        table = kind()
        table.Init(self.content, at)
        return table

    def buffer(self, number: int, at: int) -> memoryview | None:
        data, offset, size = self.table(at, _BUFFER)
        if offset > 1:  # as in a large model
            self.outside.add(number)
            return self.view(offset, size) or None
        return self.view(data + 4, self.length(data)) if data else None

    def subgraph(self, tensors: int, inputs: int, outputs: int, operators: int, name: int) -> SubgraphSpec:
        blocks: dict[int, int] = {}
        specs = [self.tensor(index, at, blocks) for index, at in enumerate(self.tables(tensors))]
        for index, at in blocks.items():
            specs[index] = with_blocks(specs[index], self, at, specs)
        nodes = tuple(map(self.node, self.tables(operators)))
        return SubgraphSpec(self.text(name), tuple(specs), nodes, self.vector(inputs), self.vector(outputs))

    def tensor(self, index: int, at: int, blocks: dict[int, int]) -> TensorSpec:
        """If it is quantized in blocks, their position is added to `blocks`, since they name other tensors."""
        shape, type, buffer, name, quantization, is_variable, sparse, signature, *_, external = self.table(at, _TENSOR)
        name, shape = self.text(name), self.vector(shape)
        if type not in TYPES:
            raise ModelError(f"tensor {quoted(name)} has the unknown element type {type}. Export it with another type")
        data = _pick(self.buffers, buffer, "a tensor", "buffer") if buffer else None
        self.has_weights_outside |= buffer in self.outside
        if not data and 0 not in shape:  # an empty buffer makes only an empty tensor a constant
            data = b"" if external else None
        quantization, details_type, details = self.quantization(quantization) if quantization else (None, 0, 0)
        if details and details_type == BLOCKWISE:
            blocks[index] = details
        unreadable = "" if data is None else _unreadable(external, sparse, details_type)
        sparsity = read_sparsity(self.generated(tflite.SparsityParameters, sparse)) if sparse and data else None
        signature = self.vector(signature) or None
        return TensorSpec(
            name, shape, TYPES[type], quantization, data, bool(is_variable), signature, unreadable, sparsity
        )

    def quantization(self, at: int) -> tuple[Quantization | None, int, int]:
        """And the type and the position of its details."""
        _min, _max, scales, zero_points, details_type, details, axis = self.table(at, _QUANTIZATION)
        scales = self.vector(scales, "f")
        return Quantization(scales, self.vector(zero_points, "q"), axis) if scales else None, details_type, details

    def node(self, at: int) -> Node:
        fields = self.table(at, _OPERATOR)
        opcode, inputs, outputs, type, options, custom, _, _, intermediates, offset, size, type_2, options_2 = fields
        op, is_custom, version = _pick(self.opcodes, opcode, "a node", "operator code")
        if is_custom:
            place = (offset, size) if offset > 1 else (custom + 4, self.length(custom))
            options, custom = {}, bytes(self.view(*place))
        else:
            unions = {("BuiltinOptions", type): options, ("BuiltinOptions2", type_2): options_2}
            options, custom = self.options(op, unions), b""
        inputs, outputs, intermediates = self.vector(inputs), self.vector(outputs), self.vector(intermediates)
        return Node(op, inputs, outputs, options, intermediates, is_custom, custom, version)

    def options(self, op: str, unions: dict[tuple[str, int], int]) -> dict[str, Any]:
        """A table of another type than the operator's counts for nothing."""
        table = options_table(op)
        if not (table and (at := unions.get(union_of(table)))):
            return dict(default_options(op))
        key = op, self.fingerprint(at, leading_scalars(op))
        if key not in self.known_options:
            self.known_options[key] = read_options(table, self.content, at)
        return dict(self.known_options[key])

    def signature(self, at: int) -> Signature:
        inputs, outputs, key, _, subgraph = self.table(at, _SIGNATURE)
        return Signature(self.text(key), subgraph, self.named_indices(inputs), self.named_indices(outputs))

    def named_indices(self, at: int) -> dict[str, int]:
        entries = (self.table(entry, _NAMED_INDEX) for entry in self.tables(at))
        return {self.text(name): index for name, index in entries}


def _pick(items: list[Any], index: int, who: str, what: str) -> Any:
    if index >= len(items):
        raise ModelError(f"{who} uses {what} {index}, out of range for {len(items)}. Export the model again")
    return items[index]


def _unreadable(external_buffer: int, sparsity: int, details_type: int) -> str:
    if external_buffer:
        return IN_ANOTHER_FILE
    if sparsity:
        return "is stored sparse"
    return _DETAILS.get(details_type, "is quantized in a way that the schema does not know" * (details_type > 1))


def read_opcode(opcode: tflite.OperatorCode) -> OperatorCode:
    """Old files have only the 8-bit code, and some new ones only the 32-bit one. LiteRT takes the greater."""
    code = max(opcode.DeprecatedBuiltinCode(), scalar(opcode, _BUILTIN_CODE))
    is_custom = code == tflite.BuiltinOperator.CUSTOM
    op = text(opcode.CustomCode()) if is_custom else OPERATORS.get(code, f"BUILTIN_{code}")
    return OperatorCode(op, is_custom, opcode.Version())

"""A model as its file states it. Nothing here changes when the model is planned or run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal, NamedTuple

from arenalab.common.errors import UsageError
from arenalab.common.files import Source
from arenalab.common.wording import listing, quoted
from arenalab.graph.containers.c_reader import CArray
from arenalab.graph.elements import UNSIZED, Shape, byte_size
from arenalab.graph.sparsity import Sparsity

SCHEMA_VERSION = 3
OFFLINE_PLAN = "OfflineMemoryAllocation"  # the metadata that holds offsets for Micro
OPTIONAL = -1  # in a node's inputs: an operand that is left out
_PARTS = ("then", "else", "cond", "body", "init", "decomposition", "comparator", "update_computation")
_NAME_SUBGRAPHS = {"branch_subgraph_indices", *(f"{part}_subgraph_index" for part in _PARTS)}  # among options


class TensorId(NamedTuple):
    subgraph: int
    index: int  # type: ignore[assignment]


class Kind(str, Enum):
    """Where a tensor's bytes live. The values are LiteRT's names."""

    CONSTANT = "mmap_ro"  # in the model file
    ARENA = "arena_rw"  # in the main arena, for its life only
    PERSISTENT = "arena_rw_persistent"  # in the second arena (Micro: the tail), never reused
    DYNAMIC = "dynamic"  # in a heap block of its own, sized at run time
    FOLDED = "persistent_ro"  # in a block of its own, computed in Prepare
    CUSTOM = "custom"  # in a buffer that the caller supplies
    WORKSPACE = "workspace"  # inside a delegate's partition. LiteRT has no name for it, and gives it no bytes


@dataclass(frozen=True, slots=True)
class Quantization:
    """real value = scale × (stored value − zero point), for the whole tensor or for each slice along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0


@dataclass(frozen=True, slots=True)
class Blocks:
    """Quantization with a scale for each block of a tensor. There are so many that they are a tensor themselves."""

    scales: "TensorSpec"
    zero_points: "TensorSpec | None" = None
    size: int = 0  # the older form: so many elements of a row
    shape: Shape = ()  # the newer form, which overrules it


@dataclass(frozen=True, slots=True)
class TensorSpec:
    name: str
    shape: Shape
    type: str = "float32"
    quantization: Quantization | None = None
    data: bytes | memoryview | None = field(default=None, repr=False)
    is_variable: bool = False
    shape_signature: Shape | None = None  # -1 where a dimension may be resized
    unreadable: str = ""  # why it can be planned but its values cannot be read, if so: "is stored sparse"
    sparsity: Sparsity | None = field(default=None, repr=False)  # with this, a sparse constant can be read after all
    blocks: Blocks | None = field(default=None, repr=False)  # and with this, by the kernels that know of blocks

    @property
    def bytes(self) -> int:
        return byte_size(self.type, self.shape)

    @property
    def kind(self) -> Kind:
        """The kind that it starts as. A kernel's Prepare may change it."""
        if self.data is not None:
            return Kind.CONSTANT
        if self.type in UNSIZED:
            return Kind.DYNAMIC
        return Kind.PERSISTENT if self.is_variable else Kind.ARENA


@dataclass(frozen=True, slots=True)
class Node:
    op: str  # "CONV_2D", or a custom operator's own name
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any] = field(default_factory=dict)  # {"padding": "SAME", "stride_w": 2, ...}
    intermediates: tuple[int, ...] = ()
    is_custom: bool = False
    custom_options: bytes = b""
    version: int = 1
    stored: int | tuple[int, ...] | None = None  # after delegation: its number in the file, or those that it replaces

    @property
    def callees(self) -> tuple[int, ...]:
        """The subgraphs that it runs: then and else, condition and body, and so on."""
        if self.op in ("STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SCATTER"):  # these only look which operator theirs holds
            return ()
        if _NAME_SUBGRAPHS.isdisjoint(self.options):
            return ()
        named = tuple(value for name, value in self.options.items() if name.endswith("subgraph_index"))
        return named + self.options.get("branch_subgraph_indices", ())


@dataclass(frozen=True, slots=True)
class SubgraphSpec:
    name: str
    tensors: tuple[TensorSpec, ...]
    nodes: tuple[Node, ...]  # in the order that they run
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def execution_plan(self) -> tuple[int | tuple[int, ...], ...]:
        """The file's number for each node, and for a delegate's node those that it replaces."""
        return tuple(number if node.stored is None else node.stored for number, node in enumerate(self.nodes))

    def stored_nodes(self, place: int) -> tuple[int, ...]:
        """The same for one node, always as a tuple."""
        stored = self.nodes[place].stored
        return stored if isinstance(stored, tuple) else (place if stored is None else stored,)


@dataclass(frozen=True, slots=True)
class Signature:
    """A named entry point: a subgraph, with names for its input and output tensors."""

    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


class OperatorCode(NamedTuple):
    op: str
    is_custom: bool
    version: int


class Header(NamedTuple):
    """What a file says besides its graph. A runtime can refuse it for any of these."""

    schema_version: int = SCHEMA_VERSION
    operator_codes: tuple[OperatorCode, ...] = ()  # also those that no node uses
    has_weights_outside: bool = False  # past the end of the flatbuffer


class Origin(NamedTuple):
    """Where a model was found."""

    sources: tuple[Source, ...] = ()  # the file that was named, then any that it includes. No export may replace them
    held_in: Literal["flatbuffer", "C array", "include", "bundle"] = "flatbuffer"
    array: CArray | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Model:
    name: str
    subgraphs: tuple[SubgraphSpec, ...]
    signatures: tuple[Signature, ...] = ()
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    description: str = ""
    content: bytes | None = None  # the flatbuffer that it was read from, if it was
    origin: Origin = field(default=Origin(), compare=False)
    header: Header = field(default=Header(), compare=False)
    undelegated: "Model | None" = field(default=None, compare=False)
    entry: int = field(default=0, compare=False)  # the subgraph that the caller invokes: see `entered`

    @property
    def stored(self) -> "Model":
        """As it was before a delegate replaced any nodes."""
        return self.undelegated or self

    @property
    def main(self) -> SubgraphSpec:
        return self.subgraphs[0]

    @property
    def entries(self) -> set[int]:
        """The subgraphs that a caller may invoke."""
        return {0, *(signature.subgraph for signature in self.signatures)}

    @property
    def input_ids(self) -> list[TensorId]:
        """Of the subgraph that the caller invokes."""
        return [TensorId(self.entry, index) for index in self.subgraphs[self.entry].inputs]

    def entered(self, signature: str | None) -> "Model":
        """The same model, to be invoked by this signature. With none, that is its first subgraph."""
        subgraphs = {each.key: each.subgraph for each in self.signatures}
        if signature is not None and signature not in subgraphs:
            cure = f"Choose one of {listing(map(quoted, subgraphs), 12)}." if subgraphs else "The model has none."
            raise UsageError(f"There is no signature {quoted(signature)}. {cure}")
        entry = 0 if signature is None else subgraphs[signature]
        return self if self.entry == entry else replace(self, entry=entry)

    def reached(self, subgraph: int) -> set[int]:
        """That subgraph, and all that it may call."""
        callees = {callee for node in self.subgraphs[subgraph].nodes for callee in node.callees}
        return {subgraph}.union(*map(self.reached, callees))

    def tensor(self, id: TensorId) -> TensorSpec:
        return self.subgraphs[id.subgraph].tensors[id.index]

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {sum(len(subgraph.nodes) for subgraph in self.subgraphs)} nodes>"

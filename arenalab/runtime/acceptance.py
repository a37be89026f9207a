"""The forms in which a real runtime takes an operator, and what to do about a node that has another.

Our kernels are shared by both runtimes, and compute more forms than either has. `micro/operators/table.py` and
`lite/support/nodes.py` say which each has. A rule gives its `Obstacle` as a clause, such as "no PAD for more than
5 dimensions", and the runtime that asked says where.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any, NamedTuple

from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import listing
from arenalab.graph.model import OPTIONAL, Kind
from arenalab.runtime import cures
from arenalab.runtime.op import Op
from arenalab.runtime.registry import builtin_kernel
from arenalab.runtime.tensor import Tensor

Types = str  # element types, with spaces between them
ANY: Types = ""

# Which inputs play which part, on any runtime. The data's position is the kernel's `operand`.
WEIGHTS = {"LSTM": 2, "UNIDIRECTIONAL_SEQUENCE_LSTM": 2}  # else input 1
BIAS = {"TRANSPOSE_CONV": 3}  # else input 2
INDICES = {  # else all but the data
    "DYNAMIC_UPDATE_SLICE": (2,),
    "ONE_HOT": (0,),
    "PADV2": (1,),
    "SPARSE_TO_DENSE": (0, 1),
    "SPLIT_V": (1,),
}


class Alike(NamedTuple):
    """Operands that must have one scale and zero point."""

    types: Types
    inputs: slice = slice(1)
    output_too: bool = True
    tolerance: float = 0  # of the scales


class Accepts(NamedTuple):
    types: Types = ANY  # of the input that holds the data
    weights: Mapping[str, Types] = {}  # these three are by the data's type, or ANY
    biases: Mapping[str, Types] = {}
    outputs: Mapping[str, Types] = {}
    indices: Types = ANY  # and sizes and axes
    constants: tuple[int, ...] = ()  # the inputs that must be constants in the file
    most_dimensions: int | None = None
    most_broadcast: int | None = None  # dimensions, where the inputs' shapes differ
    options: Mapping[str, tuple[Any, ...]] = {}  # the values that each may have
    scaled: Types = ANY  # those that must be quantized
    symmetric: bool = False  # whether int16 needs the zero point 0
    alike: Alike | None = None
    rules: tuple[Callable[[Op], Iterator[Obstacle]], ...] = ()  # whatever else


def lack(op: Op, accepts: Accepts) -> Obstacle | None:
    """The first thing that the node needs and the runtime does not have."""
    data = data_of(op)
    if data is None or not op.outputs:
        return None
    by_tables = [check(op, data, accepts) for check in (_types, _shapes, _options, _quantization)]
    return next(chain(*by_tables, *[rule(op) for rule in accepts.rules]), None)


def data_of(op: Op) -> Tensor | None:
    kernel = builtin_kernel(op.name)
    return op.optional(kernel.operand if kernel else 0)


def _types(op: Op, data: Tensor, accepts: Accepts) -> Iterator[Obstacle]:
    if _is_outside(data, accepts.types):
        only = f"only for {_listed(accepts.types)}"
        yield Obstacle(f"no {op.name} for {data.type}, {only}", cures.for_data(op.name, data, accepts.types.split()))
    for part, tensor, table in (
        ("weights", op.optional(WEIGHTS.get(op.name, 1)), accepts.weights),
        ("biases", op.optional(BIAS.get(op.name, 2)), accepts.biases),
        ("results", op.output, accepts.outputs),
    ):
        if table and tensor and _is_outside(tensor, types := table.get(data.type) or table.get(ANY, ANY)):
            what = f"no {op.name} for {data.type} data with {tensor.type} {part}, only with {_listed(types)} ones"
            yield Obstacle(what, cures.for_mix(part, data, tensor, types.split()))
    for position in INDICES.get(op.name, range(len(op.node.inputs))) if accepts.indices else ():
        if (tensor := op.optional(position)) and tensor is not data and _is_outside(tensor, accepts.indices):
            what = f"no {op.name} whose input {position} is {tensor.type}, only {_listed(accepts.indices, 'or')}"
            yield Obstacle(what, "Give it as int32 in the source model")


def _shapes(op: Op, data: Tensor, accepts: Accepts) -> Iterator[Obstacle]:
    for position in accepts.constants:
        if (tensor := op.optional(position)) and tensor.spec.kind is not Kind.CONSTANT:
            what = f"no {op.name} whose input {position} is computed, only one where that is a constant"
            yield Obstacle(what, cures.FIXED_SHAPES)
    if not (accepts.most_dimensions or accepts.most_broadcast):
        return
    rank = max(tensor.rank for tensor in op.inputs + op.outputs)
    if rank > (most := accepts.most_dimensions or rank):
        yield Obstacle(f"no {op.name} for more than {most} dimensions, and this has {rank}", cures.FEWER_DIMENSIONS)
    if rank > (most := accepts.most_broadcast or rank) and len({tensor.shape for tensor in op.inputs}) > 1:
        yield Obstacle(f"no {op.name} that broadcasts over more than {most} dimensions", cures.FEWER_DIMENSIONS)


def _options(op: Op, data: Tensor, accepts: Accepts) -> Iterator[Obstacle]:
    for name, values in accepts.options.items():
        if op.options[name] not in values:
            yield Obstacle(f"no {op.name} with {name} = {op.options[name]}", cures.for_option(name))


def _quantization(op: Op, data: Tensor, accepts: Accepts) -> Iterator[Obstacle]:
    if any(tensor.spec.blocks for tensor in op.inputs):  # LiteRT's are judged apart
        yield Obstacle(f"no {op.name} for weights that are quantized in blocks", "Quantize by channel")
    if data.dtype.kind == "f":
        return
    if data.type in accepts.scaled.split() and not data.quantization:
        yield Obstacle(
            f"no {op.name} for plain {data.type}, only for quantized", "Cast it to int32 in the source model"
        )
    wide = [tensor for tensor in op.inputs + op.outputs if tensor.type == data.type == "int16"]
    if accepts.symmetric and any(tensor.zero_point for tensor in wide):
        yield Obstacle(f"no int16 {op.name} with a zero point other than 0", cures.QUANTIZE_AGAIN)
    if (alike := accepts.alike) and data.type in alike.types.split():
        tensors = op.inputs[alike.inputs] + op.outputs * alike.output_too
        for a, b in pairwise(tensors):
            if abs(a.scale - b.scale) > alike.tolerance or a.zero_point != b.zero_point:
                yield Obstacle(f"no {op.name} between different scales or zero points", cures.QUANTIZE_AGAIN)


def _is_outside(tensor: Tensor, types: Types) -> bool:
    return types != ANY and tensor.type not in types.split()


def _listed(types: Types, conjunction: str = "and") -> str:
    return listing(types.split(), most=len(types)).replace(" and ", f" {conjunction} ")


# Rules that both runtimes have


def neighbouring_axes(op: Op) -> Iterator[Obstacle]:
    x, given = op.input(0), op.optional(1)
    if given and given.kind is Kind.CONSTANT and not given.spec.unreadable and given.size and x.rank:
        axes = sorted(given.array.ravel() % x.rank)
        if axes != list(range(axes[0], axes[0] + len(axes))):
            yield Obstacle(f"no {op.name} along axes that are not neighbours", "Reverse one axis at a time")


def no_gap_for_the_bias(op: Op) -> Iterator[Obstacle]:
    if OPTIONAL in op.node.inputs:
        yield Obstacle(f"no {op.name} whose bias is marked as left out", cures.ZERO_BIAS)


def bias_at_the_scale_of_the_sums(op: Op) -> Iterator[Obstacle]:
    """It is added to them as it is. Only layers with one scale for all weights are held to that."""
    x, weights, bias = data_of(op), op.optional(1), op.optional(BIAS.get(op.name, 2))
    if not (x and bias and weights and weights.quantization and len(weights.quantization.scales) == 1):
        return
    is_checked = x.type == "uint8" or (op.name == "FULLY_CONNECTED" and x.type != "float32")
    if is_checked and abs(x.scale * weights.scale - bias.scale) > 0.02 * op.output.scale:
        what = f"no {op.name} whose bias has the scale {bias.scale:g}"
        yield Obstacle(what, f"Give it the input's times the weights', {x.scale * weights.scale:g}")

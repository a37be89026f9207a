"""What XNNPACK asks of a tensor or an option. Each check passes, or raises the reason and the cure."""

from dataclasses import dataclass, field

from arenalab.common.wording import listing, short_name
from arenalab.graph.elements import Shape
from arenalab.graph.model import Blocks, Kind, TensorId
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor

MOST_DIMENSIONS = 6
BLOCK = 32  # weights
FLOAT = ("float32", "float16")
QUANTIZED = ("int8", "uint8")
ANY = FLOAT + QUANTIZED
NOT_HALF = ("float32", *QUANTIZED)
CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
FIX_SHAPES = "Convert the model with fixed input shapes, so that the converter can compute it."


@dataclass
class Known:
    """What the nodes so far have shown."""

    quasi_static: set[TensorId] = field(default_factory=set)  # unpacked from constants
    float16: set[TensorId] = field(default_factory=set)  # those of them that are packed straight from float16
    variables: dict[TensorId, tuple[str, Shape] | None] = field(default_factory=dict)  # by handle, once it is used


class Declined(Exception):
    """Its arguments are the reason and the cure."""


def require(condition: object, reason: str, cure: str = "") -> None:
    if not condition:
        raise Declined(reason, cure)


def named(tensor: Tensor) -> str:
    return short_name(tensor.name) or f"tensor {tensor.id.index}"


def check_count(tensors: list[Tensor], least: int, most: int, noun: str, cure: str = "") -> None:
    allowed = f"{least} to {most}" if least < most else least
    require(least <= len(tensors) <= most, f"it has {len(tensors)} {noun}, and XNNPACK takes {allowed}", cure)


def check_type(tensor: Tensor, types: tuple[str, ...]) -> None:
    if tensor.type not in types:
        cure = ""
        if tensor.type == "int16" and "int8" in types:
            cure = "Quantize the activations to int8, not int16."
        elif tensor.type in (*QUANTIZED, "int16") and "float32" in types:
            cure = "Leave this operator in float32 when you quantize."
        raise Declined(f"{named(tensor)} is {tensor.type}, and here XNNPACK takes only {listing(types, 7)}", cure)


def check_data(tensors: list[Tensor], types: tuple[str, ...] = ANY) -> None:
    """Of these types, and if quantized then with one scale."""
    for tensor in tensors:
        check_type(tensor, types)
        if tensor.type in QUANTIZED:
            check_scales(tensor, axis=None)


def check_weights(tensor: Tensor, axis: int, types: tuple[str, ...] = ANY) -> None:
    check_type(tensor, types)
    if tensor.type not in FLOAT:
        check_scales(tensor, None if tensor.type == "uint8" else axis)
    if tensor.type == "int2" and tensor.shape[axis] > 1:
        require(is_by_channel(tensor), f"{named(tensor)} is int2 with one scale", "Give each channel a scale.")
    if tensor.type == "int8" and is_by_channel(tensor):
        require(tensor.zero_point == 0, f"{named(tensor)} has zero points", "Quantize the weights symmetrically.")


def is_by_channel(tensor: Tensor) -> bool:
    return tensor.quantization is not None and len(tensor.quantization.scales) > 1


def check_blocks(tensor: Tensor, blocks: Blocks) -> None:
    cure = f"Quantize to int4 with float16 scales and a block_size that is a multiple of {BLOCK}."
    require(not blocks.shape, f"{named(tensor)} gives its blocks by a block_shape", cure)
    require(blocks.size > 0 and blocks.size % BLOCK == 0, f"{named(tensor)} has blocks of {blocks.size}", cure)
    is_usual = (tensor.type, blocks.scales.type) == ("int4", "float16")
    require(is_usual, f"{named(tensor)} has {tensor.type} blocks with {blocks.scales.type} scales", cure)


def check_bias(tensor: Tensor) -> None:
    check_type(tensor, (*FLOAT, "int32"))
    if tensor.type == "int32":
        check_scales(tensor, axis=0)
        require(tensor.zero_point == 0 or is_by_channel(tensor), f"the bias {named(tensor)} has a zero point")


def check_scales(tensor: Tensor, axis: int | None) -> None:
    """One for the whole tensor, or else one for each slice along `axis`."""
    quantization = tensor.quantization
    if quantization is None:
        raise Declined(f"{named(tensor)} is {tensor.type} with no scale", "")
    if axis is None:
        require(len(quantization.scales) == 1 and quantization.axis == 0, f"{named(tensor)} has a scale per channel")
    elif len(quantization.scales) > 1:
        require(quantization.axis == axis, f"{named(tensor)} has scales along axis {quantization.axis}, not {axis}")


def check_same_type(first: Tensor, *others: Tensor) -> None:
    for other in others:
        require(other.type == first.type, f"{named(first)} is {first.type}, but {named(other)} is {other.type}")


def check_same_scale(first: Tensor, *others: Tensor) -> None:
    for other in others:
        is_same = (other.scale, other.zero_point) == (first.scale, first.zero_point)
        require(is_same, f"{named(first)} and {named(other)} differ in scale or zero point")


def check_ratio(ratio: float, least: float, most: float) -> None:
    reason = f"its input and output scales have the ratio {ratio:.3g}, outside {least:.3g} to {most:.3g}"
    require(least <= ratio < most, reason, "Quantize again, with samples that are like the real inputs.")


def check_rank(tensor: Tensor, least: int = 0, most: int = MOST_DIMENSIONS) -> None:
    """It is the stored shape that counts, since nothing has been prepared."""
    allowed = f"{least} to {most}" if least < most else least
    require(least <= tensor.rank <= most, f"{named(tensor)} has rank {tensor.rank}, and XNNPACK takes {allowed}")


def check_shape(tensor: Tensor, least: int = 0, most: int = MOST_DIMENSIONS) -> None:
    check_rank(tensor, least, most)
    require(tensor.size, f"{named(tensor)} is empty")


def check_static(tensor: Tensor, what: str, known: Known | None = None, cure: str = "") -> None:
    """With `known`, the unpacked form of a constant will do."""
    is_static = tensor.kind is Kind.CONSTANT or (known is not None and tensor.id in known.quasi_static)
    require(is_static, f"{named(tensor)}, its {what}, is not a constant", FIX_SHAPES if known is None else cure)


def constant(tensor: Tensor, what: str, types: tuple[str, ...] = ("int32",)) -> list[int]:
    """The values of an operand that XNNPACK must know as it builds its own graph."""
    check_static(tensor, what)
    check_type(tensor, types)
    return tensor.array.ravel().tolist()


def check_activation(op: Op) -> None:
    activation = op.options.get("fused_activation_function", "NONE")
    cure = "Make the activation a node of its own."
    require(activation in CLAMPS, f"its fused activation is {activation}, and XNNPACK fuses only clamps", cure)

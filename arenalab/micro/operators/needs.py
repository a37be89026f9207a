"""What each of Micro's reference kernels asks for in Prepare: blocks in the tail, scratch buffers, and temporaries.

All of it follows from the stored shapes, so a model is planned without running any kernel. `table.py` says which
operator has which of these functions.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from flatbuffers import flexbuffers

from arenalab.graph.model import TensorId, TensorSpec
from arenalab.micro.allocator import Request
from arenalab.micro.operators.tensor import FixedTensor
from arenalab.micro.targets.records import Records, int_array
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor
from arenalab.trace.micro_events import Use


class Scratch(NamedTuple):
    """Working memory for one node, which the planner places in the head like a tensor."""

    name: str
    elements: int
    type: str = "int32"
    purpose: str = ""  # what it holds, where its name does not say enough

    def join(self, tensors: list[Tensor], subgraph: int) -> Tensor:
        """Become a tensor, numbered after a subgraph's others."""
        id = TensorId(subgraph, len(tensors))
        tensor = FixedTensor(id, TensorSpec(self.name, (self.elements,), self.type))
        tensor.purpose = self.purpose
        tensors.append(tensor)
        return tensor


Needs = Iterator[Request | Scratch]  # in the order asked; a Request goes to the tail


def nothing(op: Op, records: Records) -> Needs:
    return iter(())


def convolution(op: Op, records: Records) -> Needs:
    weights = op.input(1)
    channels = weights.shape[3 if op.name == "DEPTHWISE_CONV_2D" else 0]
    yield from per_channel(channels)  # in float models too, which never use them
    yield from unpacked(weights)


def transpose_conv(op: Op, records: Records) -> Needs:
    yield from per_channel(op.input(1).shape[0])
    x, bias = op.input(2), op.optional(3)
    if x.type in ("int8", "int16"):
        yield Scratch("sums", op.output.size, "int32" if x.type == "int8" else "int64")
    if x.type == "int16" and bias and bias.type == "int16":
        yield Scratch("wide bias", bias.size, "int64")


def fully_connected(op: Op, records: Records) -> Needs:
    weights = op.input(1)
    yield from unpacked(weights)
    if weights.quantization and len(weights.quantization.scales) > 1:
        yield from per_channel(len(weights.quantization.scales))


def batch_matmul(op: Op, records: Records) -> Needs:
    left, right = op.input(0), op.input(1)
    if left.type in ("int8", "int16"):
        yield Request(Use.KERNEL_DATA, 28)
    for operand, transposed in ((left, op.options["adj_x"]), (right, not op.options["adj_y"])):
        if transposed:
            for bytes in (records.tensor, int_array(operand.rank), operand.bytes):
                yield Request("transposed operand", bytes)
    yield from shape_copy(op, records)


def softmax(op: Op, records: Records) -> Needs:
    if op.input(0).type == "int16":
        yield from [Request("lookup table", 2 * 513)] * 2


def shape_copy(op: Op, records: Records) -> Needs:
    """The stored shape is read-only, so a kernel that writes its output's shape needs a copy."""
    yield Request("shape copy", int_array(op.output.rank))


def embedding_lookup(op: Op, records: Records) -> Needs:
    yield Request(Use.KERNEL_DATA, 2 * records.pointer)
    yield from shape_copy(op, records)


def log_softmax(op: Op, records: Records) -> Needs:
    if op.input(0).type == "int8":
        yield Request(Use.KERNEL_DATA, 40 if records.pointer == 8 else 28)


def cumsum(op: Op, records: Records) -> Needs:
    if op.output.type == "int8":
        yield Request(Use.KERNEL_DATA, 36)


def add_n(op: Op, records: Records) -> Needs:
    if op.output.type == "int8":
        yield Request(Use.KERNEL_DATA, 40)
    yield Scratch("addresses", len(op.inputs), f"uint{8 * records.pointer}")


def reduction(op: Op, records: Records) -> Needs:
    if op.name in ("MEAN", "SUM") and op.input(0).type in ("int8", "int16"):
        yield Scratch("sums", op.output.size)
    yield Scratch("index", op.input(0).rank)
    yield Scratch("axes", op.input(1).size)


def mirror_pad(op: Op, records: Records) -> Needs:
    yield Scratch("output strides", op.output.rank)
    yield Scratch("input strides", op.input(0).rank)


def svdf(op: Op, records: Records) -> Needs:
    x, filters = op.input(0), op.input(1).shape[0]
    yield Scratch("filtered", x.shape[0] * filters, "int32" if x.type == "int8" else "float32")
    if x.type == "int8":
        yield Scratch("sums", x.shape[0] * (filters // op.options["rank"]))


def lstm(op: Op, records: Records) -> Needs:
    cell = op.input(19)
    for number in range(4):
        yield Scratch(f"gate {number}", cell.size, cell.type)


def detection_postprocess(op: Op, records: Records) -> Needs:
    options, boxes = _custom_options(op), op.input(0).shape[1]
    most, classes = options["max_detections"], options["num_classes"]
    yield Scratch("candidates", boxes, "uint8")
    yield Scratch("boxes", 4 * boxes, "float32")
    yield Scratch("scores", op.input(1).shape[1] * op.input(1).shape[2], "float32")
    for number, per_box in enumerate((1, 1, most, most, 1, most, max(classes, most), min(boxes, most))):
        yield Scratch(f"ranking {number}", per_box * boxes)


def decode(op: Op, records: Records) -> Needs:
    """A decoder for each output. The first byte of its table says which: by look-up, by Huffman's codes, or pruned."""
    yield Request(Use.KERNEL_DATA, records.pointer * len(op.outputs))
    for table, output in zip(op.inputs[1::2], op.outputs, strict=True):
        method = int(table.array.flat[0])
        yield Request("decoder", records.pointer * (9, 7, 10)[method])
        zero_points = output.quantization.zero_points if output.quantization else ()
        if method == 2 and len(zero_points) > 1 and any(zero_points):
            yield Request("decoder", len(zero_points))


# Each time that Prepare looks at a tensor, a description of it is built in the temporary section.

Looks = Callable[[Op], list[Tensor]]
OUT = -1


def at_all(op: Op) -> list[Tensor]:
    return op.inputs + op.outputs


def at(*positions: int) -> Looks:
    """Inputs by position, and OUT for the output."""

    def looks(op: Op) -> list[Tensor]:
        output = op.output if op.outputs else None
        return list(filter(None, (output if position == OUT else op.optional(position) for position in positions)))

    return looks


def concatenation_looks(op: Op) -> list[Tensor]:
    return op.inputs[:1] + op.outputs + op.inputs


def reduction_looks(op: Op) -> list[Tensor]:
    return at(0, OUT, 1, 0, 1)(op) + [tensor for tensor in op.outputs[:1] if tensor.type == "int8"]


def transpose_conv_looks(op: Op) -> list[Tensor]:
    for_the_scales = () if op.outputs and op.output.type == "float32" else (2, 1, 3, OUT)
    return at(OUT, 2, 1, *for_the_scales)(op)


def per_channel(channels: int) -> list[Request]:
    """One array of multipliers and one of shifts."""
    return [Request("per-channel scales", 4 * channels)] * 2


def unpacked(weights: Tensor) -> list[Scratch]:
    return [Scratch("unpacked weights", weights.size, "int8")] if weights.type == "int4" else []


def _custom_options(op: Op) -> dict[str, Any]:
    return dict(flexbuffers.Loads(op.node.custom_options))

"""What some of Micro's kernels ask of a node, beyond the plain fields of `Accepts`. `table.py` says which."""

from collections.abc import Iterator

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.micro.support.refusals import OPTIMIZE_DOES_IT, node_name
from arenalab.runtime import cures
from arenalab.runtime.op import Op

MOST_CONCATENATED = 10
NEEDS_ZEROS = "zeroed arena"  # a topic


def few_tensors(op: Op) -> Iterator[Obstacle]:
    if len(op.inputs) > MOST_CONCATENATED:
        yield Obstacle(f"no {op.name} of more than {MOST_CONCATENATED} tensors", "Concatenate them in several steps")


def few_coordinates(op: Op) -> Iterator[Obstacle]:
    if op.inputs[-1].shape[-1:] > (5,):
        yield Obstacle(f"no {op.name} with more than 5 coordinates", cures.FEWER_DIMENSIONS)


def few_float_dimensions(op: Op) -> Iterator[Obstacle]:
    if op.output.type == "float32" and op.output.rank > 4:
        yield Obstacle(f"no float32 {op.name} for more than 4 dimensions", cures.FEWER_DIMENSIONS)


def as_many_elements(op: Op) -> Iterator[Obstacle]:
    x, y = op.input(0), op.output
    if x.size != y.size and (x.size, y.shape) != (1, (0,)):  # old converters wrote a scalar's shape as [0]
        yield Obstacle(f"no {op.name} from {list(x.shape)} to the stored {list(y.shape)}", cures.FIXED_SHAPES)


def no_scalar(op: Op) -> Iterator[Obstacle]:
    if not op.output.rank:
        yield Obstacle(f"no {op.name} of a scalar", "Leave the node out: it changes nothing")


def lowest_zero_point(op: Op) -> Iterator[Obstacle]:
    """A probability has no sign, so 8-bit data gives a result that starts at the bottom of its type."""
    y = op.output
    if op.input(0).type == "int8" and y.zero_point != (lowest := -(2 ** (8 * y.dtype.itemsize - 1))):
        yield Obstacle(f"no {op.name} whose result has a zero point other than {lowest}", cures.QUANTIZE_AGAIN)


def bias_at_the_scale_of_the_memory(op: Op) -> Iterator[Obstacle]:
    times, bias, state = (op.optional(position) for position in (2, 3, 4))
    if op.input(0).type == "int8" and times and bias and state and abs(bias.scale - state.scale * times.scale) >= 1e-5:
        yield Obstacle(f"no {op.name} whose bias has the scale {bias.scale:g}", cures.QUANTIZE_AGAIN)


def float_throughout(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "float32" and any(tensor.type != "float32" for tensor in op.inputs):
        yield Obstacle(f"no float32 {op.name} with operands of another type", cures.NO_HYBRID)


def plain_lstm(op: Op) -> Iterator[Obstacle]:
    given = {position for position in range(24) if op.optional(position)}
    if len(op.node.inputs) != 24 or given != {*range(9), *range(12, 16), 18, 19}:
        what = f"no {op.name} with coupled gates, peepholes, a projection, layer normalization or only 20 inputs"
        yield Obstacle(what, "Convert a plain Keras LSTM")


def stated_multiplier(op: Op) -> Iterator[Obstacle]:
    stated = op.options["depth_multiplier"]
    if op.input(0).rank == op.input(1).rank == 4 and op.input(0).shape[3] * stated != op.input(1).shape[3]:
        yield Obstacle(f"no {op.name} whose depth_multiplier, {stated}, is not that of its filter", "Convert it again")


def unset_padding(op: Op) -> Iterator[Obstacle]:
    """The value is kept in the kernel's data, which nothing writes. So it is whatever the arena held at first."""
    if op.output.size <= op.input(0).size:
        return
    text = f"Micro pads at {node_name(op)} with a value that it never sets"
    cure = f"Pad with a PAD before it, so that its own paddings are 0. {OPTIMIZE_DOES_IT}."
    if zero_point := op.output.zero_point:
        yield Obstacle(f"{text}, and not with the zero point, {zero_point}.", cure, Weight.WRONG)
    else:
        text = f"{text}, so the result is right only if the arena starts as zeros, as a static array does."
        yield Obstacle(text, cure, Weight.UNSURE, NEEDS_ZEROS)


def reads_past_the_edge(op: Op) -> Iterator[Obstacle]:
    """The step from pixel to pixel is rounded to 1/1024, and the error adds up along a row."""
    x, y = op.input(0), op.output
    if x.type != "int8" or not x.rank == y.rank == 4 or not y.size:
        return
    for before, after in zip(x.shape[1:3], y.shape[1:3], strict=True):
        corners = int(op.options["align_corners"] and after > 1)
        step = (1024 * (before - corners) + (after - corners) // 2) // (after - corners)
        if (after - 1) * step + (step // 2 - 512 if op.options["half_pixel_centers"] else 0) >= 1024 * before:
            fault = f"Micro reads outside the image at {node_name(op)}, as it rounds the step from {before} to {after}."
            yield Obstacle(fault, "Resize by a power of two, or in two steps.", Weight.WRONG)

"""What Micro has gained and mended over the years, which a copy of an earlier date is without."""

from collections.abc import Iterator, Mapping

from arenalab.common.obstacle import Obstacle
from arenalab.graph.compression import DECODE
from arenalab.micro.operators.needs import Needs, Scratch
from arenalab.micro.operators.row import Row, changed, stricter, with_faults
from arenalab.micro.support.node_obstacles import BY_GROUP, wrong
from arenalab.micro.support.refusals import OPTIMIZE_DOES_IT
from arenalab.micro.targets import cmsis_nn, geometry, reference
from arenalab.micro.targets.records import Records
from arenalab.micro.targets.target import Target
from arenalab.runtime import cures
from arenalab.runtime.op import Op

NEWER = "build with a newer Micro and name it with sdk="
RowsByOperator = dict[str, Row]


def of_february_2026(target: Target) -> RowsByOperator:
    rows = with_faults(target.operators, {"BATCH_MATMUL": [_merges_transposed_batches]})
    if target.library:
        rows = changed(rows, cmsis_nn.UNTRIED)
    if target.library != "cmsis-nn":
        return rows
    return with_faults(rows, {"AVERAGE_POOL_2D MAX_POOL_2D": [_pools_one_batch], "CONV_2D": [_groups_of_pixels]})


def of_december_2024(target: Target) -> RowsByOperator:
    rows = of_february_2026(target)
    rows.pop(reference.ETHOS_U, None)
    rows |= {op: reference.CORTEX_M.operators[op] for op in ("PAD", "PADV2", "TRANSPOSE", "MAXIMUM", "MINIMUM")}
    rows = changed(rows, {"MEAN SUM": {"needs": _sums}, "MEAN SUM REDUCE_MAX": {"kernel_data": 40}})
    rows = with_faults(rows, {"MEAN SUM": [_few_axes], "RESIZE_NEAREST_NEIGHBOR": [_no_half_pixels]})
    rows = without_types(rows, {"PACK UNPACK PRELU RELU TRANSPOSE": "int16", "SUB": "int32"})
    return without(rows, f"REDUCE_MIN REDUCE_ALL REVERSE_V2 DYNAMIC_UPDATE_SLICE {DECODE}")


def without(rows: Mapping[str, Row], ops: str) -> RowsByOperator:
    """They keep their rows, so that a model with them is still planned."""
    return stricter(rows, {ops: {"rules": (_absent,)}})


def without_types(rows: Mapping[str, Row], lacking: Mapping[str, str]) -> RowsByOperator:
    pairs = ((op, type) for ops, type in lacking.items() for op in ops.split())
    return stricter(rows, {op: {"types": " ".join(t for t in rows[op].types if t != type)} for op, type in pairs})


def _absent(op: Op) -> Iterator[Obstacle]:
    yield Obstacle(f"no {op.name} in this SDK", f"{cures.REWRITE}, or {NEWER}")


def _sums(op: Op, records: Records) -> Needs:
    """Its index and its axes are still on the stack: see `_few_axes`."""
    if op.input(0).type in ("int8", "int16"):
        yield Scratch("sums", op.output.size)


def _few_axes(op: Op) -> Iterator[Obstacle]:
    axes = op.optional(1)
    if op.input(0).rank > 5 or (axes and axes.size > 2):
        fault = "Micro writes past arrays on its stack that hold 5 dimensions and 2 axes"
        yield wrong(op, fault, "Reduce at most two axes at a time, of at most five")


def _no_half_pixels(op: Op) -> Iterator[Obstacle]:
    """That makes no difference to an enlargement by a whole factor."""
    pairs = list(zip(op.input(0).shape[1:3], op.output.shape[1:3], strict=False))
    if op.options["half_pixel_centers"] and any(not before or after % before for before, after in pairs):
        yield wrong(op, "Micro ignores half_pixel_centers", f"Enlarge by a whole factor, or {NEWER}")


def _merges_transposed_batches(op: Op) -> Iterator[Obstacle]:
    left, right = op.input(0), op.optional(1)
    if op.options["adj_x"] and right and min(left.rank, right.rank) > 2 and right.shape[-3] == 1 < left.shape[-3]:
        fault = "Micro merges the batches of a left operand that it has yet to transpose"
        yield wrong(op, fault, "Transpose it with a TRANSPOSE, in place of adj_x")


def _pools_one_batch(op: Op) -> Iterator[Obstacle]:
    if op.output.type != "float32" and op.output.shape[:1] > (1,):
        yield wrong(op, "CMSIS-NN pools only the first batch", "Convert the model with a batch of 1")


def _groups_of_pixels(op: Op) -> Iterator[Obstacle]:
    conv = geometry.of_int8(op)
    if conv and conv.is_grouped and conv.taps == 1 and not conv.is_dilated:
        yield wrong(op, "CMSIS-NN asks for no scratch for groups at 1 x 1, and then gives up", BY_GROUP)


def one_scale(op: Op) -> Iterator[Obstacle]:
    weights = op.optional(1)
    if weights and weights.quantization and len(set(weights.quantization.scales)) > 1:
        cure = f"{cures.PER_TENSOR}, or use a 1 x 1 convolution. {OPTIMIZE_DOES_IT}"
        yield wrong(op, "this SDK's kernel uses the first channel's scale for every channel", cure)

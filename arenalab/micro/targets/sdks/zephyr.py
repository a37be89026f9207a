"""Zephyr's module: Micro of February 2026, built without TF_LITE_STATIC_MEMORY and without NDEBUG.

It has CMSIS-NN's kernels only if a Kconfig option asks for them. Without that, name a -reference target.
"""

from collections.abc import Iterator
from dataclasses import replace

from arenalab.common.obstacle import Obstacle, Weight
from arenalab.micro.operators.row import changed, stricter, with_faults
from arenalab.micro.support.node_obstacles import wrong
from arenalab.micro.targets import cmsis_nn
from arenalab.micro.targets.sdks import older
from arenalab.micro.targets.target import Sdk, Target
from arenalab.runtime.op import Op


def halts(op: Op) -> Iterator[Obstacle]:
    return (found._replace(weight=Weight.STOPS) for found in cmsis_nn.asserts(op))


def one_batch(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "int8" and op.input(0).shape[:1] > (1,):
        yield Obstacle(f"no int8 {op.name} of several batches", "Convert the model with a batch of 1")


def four_dimensions(op: Op) -> Iterator[Obstacle]:
    if op.input(0).type == "int8" and op.input(0).rank < 4:
        yield Obstacle(f"no int8 {op.name} for fewer than 4 dimensions", "Reshape to 4 dimensions around it")


def no_vectors(op: Op) -> Iterator[Obstacle]:
    if op.output.type == "int8" and any(tensor.rank == 1 < tensor.size for tensor in op.inputs):
        yield wrong(op, "CMSIS-NN takes an operand of one dimension for a scalar", "Reshape it to two dimensions")


def adapt(target: Target) -> Target:
    rows, versions = older.of_february_2026(target), "Zephyr's tflite-micro module for v4.4.0"
    if target.library == "cmsis-nn":
        rows = changed(rows, {"FULLY_CONNECTED": {"obstacles": (halts,)}})
        rows = stricter(
            rows, {"DEPTHWISE_CONV_2D": {"rules": (one_batch,)}, "PAD PADV2": {"rules": (four_dimensions,)}}
        )
        rows, versions = with_faults(rows, {"MAXIMUM MINIMUM": [no_vectors]}), f"{versions} with CMSIS-NN e096196"
    return replace(target, records=target.records.without_static_memory(), operators=rows, versions=versions)


BUILDS = ("cortex-m4", "cortex-m0", "cortex-m55", "cortex-m-reference", "esp32-reference")
ZEPHYR = Sdk("zephyr", "Zephyr's module", BUILDS, "needs a larger arena", adapt, has_static_memory=False)

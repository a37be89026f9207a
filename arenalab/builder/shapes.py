"""The shapes that the builder stores for a node's outputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arenalab.common.errors import KernelError
from arenalab.graph.elements import Shape
from arenalab.graph.model import OPTIONAL, Kind, Node, TensorSpec
from arenalab.runtime import calls
from arenalab.runtime.op import Op
from arenalab.runtime.registry import find_kernel
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings

_SETTINGS = Settings(kernels="reference")
_TRIAL_VALUES = (1, 2, 0)
_TRIAL_BYTES = 2**24  # larger operands are not worth allocating just to learn a shape


def inferred(
    node: Node, number: int, tensors: list[Tensor], shapes_stated: bool, guessed: set[Tensor]
) -> dict[int, TensorSpec]:
    """Prepare the node on `tensors`, and return its outputs' specs by index. Adds to `guessed` if it has to guess."""
    op, count = Op(0, number, node, tensors, _SETTINGS, find_kernel(node.op, "lite")), len(tensors)
    try:
        with np.errstate(all="ignore"):
            calls.prepare(op)
    except KernelError:
        if guessed.isdisjoint(op.inputs):  # otherwise the guess may be what is wrong
            raise
    finally:
        del tensors[count:]  # the kernel's temporaries
    specs = {output.id.index: replace(output.spec, shape=output.shape) for output in op.outputs}
    is_dynamic = op.awaits_shape or any(output.kind is Kind.DYNAMIC for output in op.outputs)
    if is_dynamic or not guessed.isdisjoint(op.inputs):
        guessed.update(op.outputs)
    if is_dynamic and not shapes_stated:
        for output, seen in zip(op.outputs, _shapes_seen(op, tensors), strict=True):
            specs[output.id.index] = spec = covering(output.spec, seen, all_vary=len(set(seen)) == 1)
            output.shape, output.bytes = spec.shape, spec.bytes
    return specs


def covering(spec: TensorSpec, shapes: Sequence[Shape], all_vary: bool = False) -> TensorSpec:
    """`spec` with the first of `shapes`, and a signature of -1 wherever they differ."""
    same_rank = [shape for shape in shapes if len(shape) == len(shapes[0])]
    signature = tuple(-1 if all_vary or len(set(sizes)) > 1 else sizes[0] for sizes in zip(*same_rank, strict=True))
    shape = tuple(max(size, 1) if known == -1 else size for size, known in zip(shapes[0], signature, strict=True))
    return replace(spec, shape=shape, shape_signature=signature if -1 in signature else spec.shape_signature)


def _shapes_seen(op: Op, tensors: list[Tensor]) -> list[Sequence[Shape]]:
    """For each dynamic output, its shapes when the node runs on trial values. That gives its rank and fixed sizes."""
    given = op.optional(1)
    if op.awaits_shape and given and given.rank == 1 and given.size and not given.is_constant:
        return [[(1,) * (given.size - 1) + (op.input(0).size,)]]
    small = sum(tensor.bytes for tensor in op.inputs) <= _TRIAL_BYTES
    trials = [shapes for value in _TRIAL_VALUES if small and (shapes := _trial(op.node, list(tensors), value))]
    return list(zip(*trials, strict=True)) if trials else [[output.shape] for output in op.outputs]


def _trial(node: Node, tensors: list[Tensor], value: int) -> list[Shape] | None:
    for index in {*node.inputs, *node.outputs} - {OPTIONAL}:
        original = tensors[index]
        if not original.is_constant:
            tensors[index] = stand_in = Tensor(original.id, original.spec)
            stand_in.make_dynamic()
            stand_in.resize(original.shape)
            if stand_in.dtype != object:
                stand_in.write(value)
    op = Op(0, 0, node, tensors, _SETTINGS, find_kernel(node.op, "lite"))
    try:
        with np.errstate(all="ignore"):
            calls.prepare(op)
            op.invoke()
    except Exception:  # a made-up value need not be a valid one
        return None
    return [output.shape for output in op.outputs]

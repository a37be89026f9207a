"""The caller's side of a tensor: writing it, reading it and holding a view of it."""

from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike

from arenalab.common import wording
from arenalab.common.errors import StateError, UsageError
from arenalab.graph.feeding import unconverted
from arenalab.graph.model import Kind
from arenalab.lite.sharing import in_place
from arenalab.lite.subgraph import LiteSubgraph
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor


def label(tensor: Tensor) -> str:
    name = wording.short_name(tensor.name)
    return f"tensor {tensor.id.index}" + (f" ({name})" if name else "")


def write(tensor: Tensor, value: ArrayLike) -> None:
    """Nothing is converted or broadcast: the type and the shape must be the tensor's own."""
    array = unconverted(value, tensor.spec, label(tensor))
    if array.shape != tensor.shape:
        raise UsageError(
            f"Cannot set {label(tensor)}: Dimension mismatch. Got {list(array.shape)} but expected "
            f"{list(tensor.shape)}. Reshape the value, or call resize_tensor_input() and allocate_tensors()."
        )
    if tensor.kind is Kind.CONSTANT:
        raise UsageError(f"Cannot set {label(tensor)}: it is a constant of the model. Set one of the inputs.")
    if tensor.type == "string":
        tensor.resize(array.shape)
    elif tensor.data is None and tensor.size:
        raise UsageError(f"Cannot set {label(tensor)}: it is unallocated. Call allocate_tensors() first.")
    tensor.write(array)


def read(tensor: Tensor) -> np.ndarray:
    """Its elements, in place. Of pruned weights, those that the file lists."""
    if tensor.spec.sparsity and tensor.spec.data:
        return np.frombuffer(tensor.spec.data, tensor.dtype)
    if tensor.kind is Kind.WORKSPACE:
        cure = "Pass experimental_preserve_all_tensors=True, or leave out the delegate"
        raise UsageError(f"Cannot read {label(tensor)}: it lies inside a partition of the delegate. {cure}.")
    if tensor.data is None and tensor.size and tensor.kind is not Kind.CONSTANT:
        raise UsageError(
            f"Cannot read {label(tensor)}: its data is null. Call allocate_tensors() first, and invoke() too "
            "if its size is known only at run time."
        )
    return tensor.array


def as_returned(array: np.ndarray) -> Any:
    """LiteRT hands back a NumPy scalar, not an array of no dimensions."""
    return array[()] if array.ndim == 0 and array.dtype != object else array


class _Lease:
    """The base of a view that was given out. NumPy keeps it alive for as long as the view, or any slice of it."""

    def __init__(self, tensor: Tensor, array: np.ndarray) -> None:
        self.tensor = tensor
        self.array = array
        self.__array_interface__ = array.__array_interface__


class Holders:
    """The views and signature runners that the caller still holds. LiteRT counts both as pointing into the arena."""

    def __init__(self) -> None:
        self._leases: WeakSet[_Lease] = WeakSet()
        self.runners: WeakSet[Any] = WeakSet()

    def __bool__(self) -> bool:
        return bool(self._leases or self.runners)

    def lend(self, tensor: Tensor) -> Any:
        array = read(tensor)
        if array.dtype == object or array.ndim == 0:
            return as_returned(array.copy())
        lease = _Lease(tensor, array)
        self._leases.add(lease)
        return np.asarray(lease)

    def refuse_if_any(self, action: str) -> None:
        self.refuse_if_view(action)
        if held := sorted(set(map(repr, self.runners))):
            _refuse(action, wording.listing(held), "Call the runner instead, or delete it first.")

    def refuse_if_view(self, action: str) -> None:
        if held := sorted({label(lease.tensor) for lease in self._leases}):
            cure = "Delete the view, keep a .copy() of it, or keep only the function that tensor() returns."
            _refuse(action, f"a NumPy view of {wording.listing(held)}", cure)


def _refuse(action: str, holder: str, cure: str) -> None:
    raise StateError(
        f"Cannot {action}. There is at least 1 reference to internal data, {holder}, and the arena may move. {cure} "
        "In a notebook, a cell's output (_ or Out[n]) can hold it."
    )


def stale_reason(graph: LiteSubgraph, tensor: Tensor) -> str | None:
    """Why the bytes of `tensor` no longer hold its value once the graph has run, if they do not."""
    born = graph.planner.lives.first.get(tensor) if graph.planner.is_planned else None
    if born is None or not graph.invocations or tensor in graph.inputs or tensor in graph.outputs:
        return None
    for op in graph.execution_plan[born + 1 :]:
        for other in _written_by(graph, op):
            if _overlap(tensor, other):
                return (
                    f"The value of {label(tensor)} is gone: node {op.index} ({wording.printable(op.name)}) reused its "
                    f"bytes for {label(other)}. To read it, create the interpreter with keep=[{tensor.id.index}], "
                    "or with experimental_preserve_all_tensors=True."
                )
    return None


def _written_by(graph: LiteSubgraph, op: Op) -> list[Tensor]:
    only_renames = (rule := in_place(op)) and not rule.writes and op.output in graph.planner.lives.roots
    return [] if only_renames else op.temporaries + op.outputs


def _overlap(a: Tensor, b: Tensor) -> bool:
    if a.offset is None or b.offset is None or not (a.kind is b.kind is Kind.ARENA):
        return False
    return a.offset < b.offset + b.bytes and b.offset < a.offset + a.bytes

"""Tensors' values, cut down to what the stepper shows."""

from base64 import b64encode
from functools import cache, cached_property
from math import ceil, isqrt, prod
from typing import Any, Literal

import numpy as np

from arenalab.analysis.explain.element import can_explain
from arenalab.analysis.explain.inside import Passage
from arenalab.analysis.sanitizer.check import find_faults
from arenalab.graph.cache import kv_cache
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind, TensorId
from arenalab.runtime.walk import ids_in
from arenalab.trace.delegate_events import RanInside
from arenalab.trace.events import Invoked, InvokeStarted
from arenalab.trace.state import State
from arenalab.trace.trace import Trace
from arenalab.trace.values import Value

# Which values are shown. The second leaves out what is computed from constants alone, and the third all that a constant
# went into, since a copy, a sum or even a picture can give weights away.
Disclosure = Literal["all", "of the inputs", "unweighted", "none"]

FIRST_ELEMENTS = 8
MANY_VALUES = 400  # past this, heat maps are coarser
LARGEST_MAP = 256  # cells each way
HIGHEST, NO_ELEMENT, NOT_FINITE = 253, 254, 255  # the levels of a heat map, as in web/heat.js


class Previews:
    """`add` is given each value of a trace in turn."""

    def __init__(self, trace: Trace, values: Disclosure) -> None:
        self.trace, self.values = trace, values
        self.shown: list[dict[str, Any]] = []
        self._side = 12 if sum(1 for _ in trace.events(Invoked)) > MANY_VALUES else 48
        self.tensors: set[TensorId] = set()  # those of which a value is shown
        self._fed: set[TensorId] = set()  # those whose present value depends on an input
        self._fed_digests: set[int] = set()
        self._cache = kv_cache(trace.model)
        self._sources = cache(self._sources_in)

    def add(self, step: int, state: State, id: TensorId, number: int, value: Value) -> int | None:
        """Returns the value's number, unless it is left out."""
        if self.values == "none" or (self.values == "of the inputs" and not self._is_fed(step, state, id, value)):
            return None
        if self.values == "unweighted" and not self._is_unweighted(step, state, id):
            self.tensors.discard(id)
            return None
        self.tensors.add(id)
        self.shown.append({"step": step, "tensor": number, **preview(value, self._side)})
        if self.values == "all" and value.array is not None and value.array.size and can_explain(self.trace, step, id):
            self.shown[-1]["explained"] = True
        return len(self.shown) - 1

    def reveals(self, passage: Passage) -> bool:
        """Whether the variables on these lines may be shown: those of a kernel only if all that it reads is."""
        step = self.trace.steps[passage.steps[0]]
        node = getattr(step.event, "node", None)
        if self.values == "all" or node is None or not (passage.call or passage.element) or self._has_faults:
            return self.values == "all"
        spec = self.trace.model.subgraphs[step.subgraph].nodes[node]
        return self.tensors.issuperset(ids_in(step.subgraph, spec.inputs)) and not spec.custom_options

    def _is_unweighted(self, number: int, state: State, id: TensorId) -> bool:
        """An input, or what a built-in kernel makes of such values alone. Under a fault it may read any bytes."""
        step = self.trace.steps[number]
        if isinstance(step.event, InvokeStarted):
            is_given = id in step.event.inputs and id not in self._cache.pairs  # an earlier call computed those
            return not step.depth and is_given and state.tensors[id].kind is not Kind.CONSTANT
        if not isinstance(step.event, Invoked) or self._has_faults:
            return False
        node = self.trace.model.subgraphs[step.subgraph].nodes[step.event.node]
        is_opaque = node.is_custom or node.callees or isinstance(node.stored, tuple)
        return bool(step.event.reads) and not is_opaque and self.tensors.issuperset(step.event.reads)

    @cached_property
    def _has_faults(self) -> bool:
        return bool(find_faults(self.trace))

    def _is_fed(self, number: int, state: State, id: TensorId, value: Value) -> bool:
        """Calls and variables only pass values on, so those are known by their digests."""
        step = self.trace.steps[number]
        is_fed = value.digest in self._fed_digests
        if isinstance(step.event, InvokeStarted):
            is_fed |= step.depth == 0 and id in step.event.inputs
        elif isinstance(step.event, Invoked | RanInside):
            node = self.trace.model.subgraphs[step.subgraph].nodes[step.event.node]
            if isinstance(node.stored, tuple):  # one of a partition's results may come from constants alone
                is_fed |= not self._fed.isdisjoint(self._sources(step.subgraph, node.stored).get(id, ()))
            elif isinstance(step.event, Invoked):
                is_fed |= not node.callees and not self._fed.isdisjoint(step.event.reads)
        if not is_fed or state.tensors[id].kind in (Kind.CONSTANT, Kind.FOLDED):
            self._fed.discard(id)
            return False
        self._fed.add(id)
        self._fed_digests.add(value.digest)
        return True

    def _sources_in(self, subgraph: int, partition: tuple[int, ...]) -> dict[TensorId, set[TensorId]]:
        """For each tensor that a partition makes, those from outside it, constants aside, that it depends on."""
        graph, sources = self.trace.model.stored.subgraphs[subgraph], dict[TensorId, set[TensorId]]()
        for node in (graph.nodes[number] for number in partition):
            reads = [id for id in ids_in(subgraph, node.inputs) if graph.tensors[id.index].data is None]
            found = set[TensorId]().union(*(sources.get(id, {id}) for id in reads))
            sources.update(dict.fromkeys(ids_in(subgraph, node.outputs), found))
        return sources


def preview(value: Value, side: int) -> dict[str, Any]:
    """Statistics, the first elements, and a heat map of at most `side` cells each way."""
    shown: dict[str, Any] = {"low": value.low, "high": value.high, "mean": value.mean, "nans": value.nans}
    if value.mean is not None and not np.isfinite(value.mean):
        shown["mean"] = None  # JSON has no infinity
    if value.array is None:
        return shown
    first = value.array.flat[:FIRST_ELEMENTS].tolist()
    shown["count"], shown["more"] = value.array.size, value.array.size > FIRST_ELEMENTS
    shown["first"] = " ".join(f"{x:.4g}" if isinstance(x, float) else str(x)[:40] for x in first) or "no elements"
    if value.low is not None and value.high is not None:
        shown["heat"] = _heat_map(value.array, side)
    return shown


def _heat_map(array: np.ndarray, side: int) -> dict[str, Any]:
    """Each cell is one real element, at the flat index `first + row * down + column * across`."""
    flat, (width, channels) = array.ravel(), _rows(array, side)
    height = ceil(flat.size / (width * channels))
    skips = ceil(height / side), ceil(width / side)
    down, across = skips[0] * width * channels, skips[1] * channels
    indices = np.add.outer(np.arange(0, flat.size, down), np.arange(0, width * channels, across))
    with np.errstate(all="ignore"):
        first = 0
        if channels > 1:  # the one that varies most, since many are nearly flat
            first = int(flat.reshape(-1, channels)[indices.ravel() // channels].astype(np.float64).var(axis=0).argmax())
        cells = flat.take(indices + first, mode="clip").astype(np.float64)
    levels = _levels(cells)
    levels[indices >= flat.size] = NO_ELEMENT
    notes = [f"channel {first} of {channels}" if channels > 1 else "", "sampled" if skips != (1, 1) else ""]
    return {
        "width": levels.shape[1],
        "levels": b64encode(levels.tobytes()).decode(),
        "strides": (first, down, across),
        "caption": ", ".join(filter(None, notes)),
    }


def _levels(cells: np.ndarray) -> np.ndarray:
    finite = np.isfinite(cells)
    low, high = cells.min(initial=np.inf, where=finite) / 2, cells.max(initial=-np.inf, where=finite) / 2
    with np.errstate(all="ignore"):
        levels = ((cells / 2 - low) * (HIGHEST / (high - low or 1))).astype(np.uint8)  # halves never overflow
    levels[~finite] = NOT_FINITE
    return levels


class Plane:
    """A tensor laid out with a cell for every element, or for a feature map, for every pixel of one image."""

    def __init__(self, shape: Shape) -> None:
        self.shape, size = shape, prod(shape)
        if len(shape) == 4 and size > shape[3]:
            _, self.rows, self.columns, self.channels = shape
        else:
            self.columns = shape[-1] if shape and 1 < shape[-1] < size else min(size, max(16, isqrt(size)))
            self.rows, self.channels = ceil(size / self.columns), 0

    def cell(self, at: Shape) -> tuple[int, int]:
        """Padding lies outside it."""
        flat = 0 if self.channels or not at else int(np.ravel_multi_index(at, self.shape, mode="clip"))
        return (at[1], at[2]) if self.channels else divmod(flat, self.columns)

    def heat(self, array: np.ndarray, at: Shape) -> dict[str, Any]:
        """Of the image and the channel that `at` lies in."""
        if self.channels:
            at = tuple(np.clip(at, 0, np.subtract(self.shape, 1)))
            cells = array[at[0], :, :, at[3]]
        else:
            cells = np.resize(array, (self.rows, self.columns))
        skips = ceil(self.rows / LARGEST_MAP), ceil(self.columns / LARGEST_MAP)
        levels = _levels(cells[:: skips[0], :: skips[1]].real.astype(np.float64))
        if not self.channels and skips == (1, 1):
            levels.flat[array.size :] = NO_ELEMENT
        caption = f"channel {at[3]} of {self.channels}" if self.channels > 1 else ""
        return {"width": levels.shape[1], "levels": b64encode(levels.tobytes()).decode(), "caption": caption}


def _rows(array: np.ndarray, side: int) -> tuple[int, int]:
    """How many cells make a row, and how many channels lie behind each. A feature map looks like its picture."""
    shape = [length for length in array.shape if length > 1]
    if len(shape) > 2:
        return (shape[-2] * shape[-1], 1) if shape[-2] * shape[-1] <= side and shape[-2] < 6 else (shape[-2], shape[-1])
    if len(shape) == 2:
        return shape[1], 1
    return min(array.size, max(16, isqrt(array.size))), 1

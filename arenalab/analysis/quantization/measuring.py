"""Running a float model and its quantized twin side by side, and adding up how far apart they are.

A layer's accumulated error is against the float model's own run. For its own error, the float node runs once more, on
the very values that the quantized node was given, so that nothing which went wrong earlier is counted.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from arenalab.analysis.quantization.twins import CONVERSIONS, originals, varying_in
from arenalab.analysis.record.real_values import real_range, to_real, to_stored
from arenalab.common.errors import UsageError
from arenalab.graph.feeding import is_quantized
from arenalab.graph.model import Model
from arenalab.kernels.elementwise.conversion import channel_parameters
from arenalab.lite.runtime import LiteRuntime
from arenalab.runtime import calls
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings

Sample = list[np.ndarray]  # one array for each input


@dataclass
class Tally:
    """Sums of squares over all samples, for one tensor of the twin."""

    count: int = 0
    signal: float = 0
    accumulated: float = 0
    own: float | None = 0  # None if its node has no counterpart that can run alone
    clipped: float = 0  # the part of `own` that comes from values beyond its range
    saturated: int = 0  # how many such values
    low: float = np.inf  # these two are of the float values
    high: float = -np.inf

    def add(self, tensor: Tensor, wanted: np.ndarray, alone: np.ndarray | None) -> None:
        got, reference = real_values(tensor), wanted if alone is None else alone
        self.count += got.size
        self.signal += _squares(wanted)
        self.accumulated += _squares(got - wanted)
        self.own = None if alone is None or self.own is None else self.own + _squares(got - alone)
        self.low, self.high = float(reference.min(initial=self.low)), float(reference.max(initial=self.high))
        if is_quantized(tensor.spec):
            low, high = real_range(tensor.spec)
            beyond = (reference < low - tensor.scale) | (reference > high + tensor.scale)  # by more than rounding
            self.saturated += int(beyond.sum())
            self.clipped += _squares((got - reference)[beyond])


class Twins:
    def __init__(self, original: Model, twin: Model) -> None:
        self.original, self.twin = _with_every_tensor_kept(original), _with_every_tensor_kept(twin)
        self.originals = originals(original.main, twin.main)
        self.varying = varying_in(original.main)
        self.producers = {tensor.id.index: op for op in self.original.execution_plan for tensor in op.outputs}

    def tallies(self, samples: Iterable[Sample]) -> dict[int, Tally]:
        """By the twin's tensor, in the order of its run."""
        tallies: dict[int, Tally] = defaultdict(Tally)
        for sample in samples:
            _run(self.original, sample)
            _run(self.twin, self.for_the_twin(sample))
            for tensor, wanted, alone in self._results():
                tallies[tensor.id.index].add(tensor, wanted, alone)
        return dict(tallies)

    def for_the_twin(self, sample: Sample) -> Sample:
        given = dict(zip(self.original.spec.inputs, sample, strict=True))
        return [to_stored(given[self.originals[tensor.id.index]], tensor.spec) for tensor in self.twin.inputs]

    def has_other_weights(self, number: int) -> bool:
        """Whether a node's weights are further from the float ones than rounding could take them."""
        op = self.twin.execution_plan[number]
        node = self.producers.get(self.originals.get(op.output.id.index, -1))
        pairs = zip(node.inputs, op.inputs, strict=False) if node and node.name == op.name else ()
        return any(_are_unrelated(a, b) for a, b in pairs if a.id.index not in self.varying and a.shape == b.shape)

    def _results(self) -> Iterator[tuple[Tensor, np.ndarray, np.ndarray | None]]:
        """Each result of the twin, the float model's, and that of the float node alone."""
        floats = (self.original.tensors[index] for index in set(self.originals.values()))
        wanted = {t.id.index: t.array.copy() for t in floats if t.dtype.kind == "f" and t.has_memory}
        results = [(op, tensor) for op in self.twin.execution_plan for tensor in op.outputs]
        for op, tensor in [*((None, tensor) for tensor in self.twin.inputs), *results]:
            values = wanted.get(self.originals.get(tensor.id.index, -1))
            if values is None or not tensor.has_memory or values.shape != tensor.shape or not values.size:
                continue
            if not np.isfinite(values).all():
                raise UsageError(f"In the float model {tensor.label} takes a NaN or an infinity. Give other inputs.")
            yield tensor, values, self._alone(op, tensor) if op else values

    def _alone(self, op: Op, result: Tensor) -> np.ndarray | None:
        if op.name in CONVERSIONS:
            return real_values(op.input(0))
        output = self.original.tensors[self.originals[result.id.index]]
        node, given = self.producers[output.id.index], {self.originals.get(t.id.index): t for t in op.inputs}
        operands = [(t, given.get(t.id.index)) for t in node.inputs if t.id.index in self.varying]
        if node.name != op.name or node.node.callees or not all(b and b.shape == a.shape for a, b in operands):
            return None
        for ours, theirs in operands:
            ours.write(real_values(theirs or ours) if ours.dtype.kind == "f" else (theirs or ours).array)
        for state in node.inputs:
            if state.spec.is_variable:
                state.reset()
        with calls.computing():
            node.invoke()
        return output.array if output.shape == result.shape else None


def real_values(tensor: Tensor) -> np.ndarray:
    return to_real(tensor.array, tensor.spec)


def _are_unrelated(floats: Tensor, weights: Tensor) -> bool:
    is_readable = weights.spec.data and not weights.spec.unreadable and not floats.spec.unreadable
    if not (is_readable and is_quantized(weights.spec) and floats.dtype.kind == "f" and floats.rank > 1):
        return False
    scales, zero_points = channel_parameters(weights)
    gaps = (weights.array - zero_points) * scales - floats.array
    steps = np.broadcast_to(scales, gaps.shape)
    return _squares(gaps) > max(_squares(steps), _squares(floats.array) / 16)  # past a step, and past 25%


def _with_every_tensor_kept(model: Model) -> Subgraph:
    main = LiteRuntime(model, Settings(kernels="reference", preserve_all_tensors=True)).main
    main.allocate_tensors()
    return main


def _run(graph: Subgraph, sample: Sample) -> None:
    graph.fit_inputs([array.shape for array in sample])
    for tensor in graph.variables:
        tensor.reset()
    for tensor, array in zip(graph.inputs, sample, strict=True):
        tensor.write(array)
    graph.invoke()


def _squares(values: np.ndarray) -> float:
    return float(np.square(values, dtype=np.float64).sum())

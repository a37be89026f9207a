"""Quantizing a float graph: run it to learn the range of each tensor, then rebuild it in int8."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np

from arenalab.builder.graph import Graph
from arenalab.builder.quantization import Range, in_int8, require_quantizable
from arenalab.common.arguments import ANYTHING, checked, list_of
from arenalab.common.errors import UsageError
from arenalab.graph.feeding import converted
from arenalab.graph.loading import ModelLike, load
from arenalab.lite.compat import access
from arenalab.lite.runtime import LiteRuntime
from arenalab.runtime.subgraph import Subgraph
from arenalab.settings import Settings

RANDOM_SAMPLES = 4


@checked
def quantize(model: ModelLike, samples: Annotated[Iterable[Any], list_of(ANYTHING)] | None = None) -> Graph:
    """A new graph with int8 for every float32 tensor, inputs and outputs too.

    Each sample is an array, or a tuple with one for each input. With none, they are drawn from a normal distribution.
    """
    loaded = load(model)
    require_quantizable(loaded)
    main = LiteRuntime(loaded, Settings(kernels="reference", preserve_all_tensors=True)).main
    main.allocate_tensors()
    floats = [tensor for tensor in main.tensors[: len(loaded.main.tensors)] if tensor.type == "float32"]
    ranges: dict[int, Range] = {}
    samples = _random_samples(main) if samples is None else samples
    if not samples:
        raise UsageError("There are no samples. Give at least one, or None for random ones.")
    for sample in samples:
        _feed(main, sample if isinstance(sample, tuple) else (sample,))
        main.invoke()
        for tensor in floats:
            values = tensor.array if tensor.has_memory else np.zeros(0)
            if not np.isfinite(values).all():
                raise UsageError(f"{tensor.label} takes a NaN or an infinity, which int8 lacks. Give other samples.")
            low, high = ranges.get(tensor.id.index, (0.0, 0.0))
            ranges[tensor.id.index] = float(values.min(initial=low)), float(values.max(initial=high))
    return in_int8(loaded, ranges)


def _random_samples(main: Subgraph) -> list[tuple[np.ndarray, ...]]:
    if any(tensor.type != "float32" for tensor in main.inputs):
        raise UsageError("Only float32 inputs can be made up. Give samples: a list with a tuple of arrays for each.")
    random = np.random.default_rng(0)
    return [tuple(random.standard_normal(tensor.shape) for tensor in main.inputs) for _ in range(RANDOM_SAMPLES)]


def _feed(main: Subgraph, arrays: tuple[Any, ...]) -> None:
    if len(arrays) != len(main.inputs):
        raise UsageError(f"A sample is a tuple of {len(main.inputs)} arrays, one for each input, not {len(arrays)}.")
    for tensor, values in zip(main.inputs, arrays, strict=True):
        array = converted(values, tensor.spec, f"input {tensor.label}")
        if array.shape != tensor.shape:
            raise UsageError(
                f"A sample for {tensor.label} has the shape {list(tensor.shape)}, not {list(array.shape)}."
            )
        access.write(tensor, array)

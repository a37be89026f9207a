"""What a recorded run is fed: the user's arrays, and seeded random ones for the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from arenalab import limits
from arenalab.common.arguments import Count, checked
from arenalab.common.errors import UsageError
from arenalab.common.wording import count
from arenalab.graph.feeding import as_input
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Model
from arenalab.runtime.tensor import Tensor

# An array for the only input, a tuple with one for each, a dictionary by tensor, or a list of those by invocation.
Inputs = np.ndarray | tuple[Any, ...] | Mapping[Any, Any] | list[Any] | None


@checked
def by_invocation(given: Inputs, invocations: Count = 1) -> list[Any]:
    """What each invocation is fed. A list of plain numbers, however nested, is one array."""
    if isinstance(given, list) and not (given and all(type(item) in (list, int, float) for item in given)):
        return list(given)
    return [given] * min(invocations, limits.run_steps + 1)  # the recording ends before any more could begin


def arrays_for(model: Model, tensors: Sequence[Tensor], given: Inputs, seed: int) -> list[np.ndarray]:
    """One array for each input tensor, for one invocation."""
    by_id = {}
    if isinstance(given, Mapping):
        by_id = {find_tensor(model, wanted): values for wanted, values in given.items()}
    elif given is not None:
        arrays = given if isinstance(given, tuple) else (given,)
        if len(arrays) != len(tensors):
            raise UsageError(
                f"The model has {count(len(tensors), 'input')}, not {len(arrays)}. Give a tuple with an array for "
                "each, or a dictionary by name. A list of arrays is read as one for each invocation."
            )
        by_id = {tensor.id: values for tensor, values in zip(tensors, arrays, strict=True)}
    for id in by_id.keys() - {tensor.id for tensor in tensors}:
        raise UsageError(f"Tensor {id.index} is not an input. The inputs are {[tensor.name for tensor in tensors]}.")
    random = np.random.default_rng(seed)
    return [as_input(by_id[t.id], t.spec, f"input {t.label}") if t.id in by_id else sample(t, random) for t in tensors]


def sample(tensor: Tensor, random: "np.random.Generator") -> np.ndarray:  # quoted, since NumPy loads it on first use
    """Plausible values. Plain integers are often sizes or indices, so they stay small."""
    if tensor.dtype == object:
        return np.full(tensor.shape, b"text", object)
    if tensor.dtype.kind in "fc":
        return random.standard_normal(tensor.shape).astype(tensor.dtype)
    if tensor.dtype.kind == "b":
        return np.asarray(random.random(tensor.shape) < 0.5)
    if tensor.quantization or tensor.dtype.itemsize == 1:
        bounds = np.iinfo(tensor.dtype)
        return random.integers(bounds.min, bounds.max, tensor.shape, tensor.dtype, endpoint=True)
    return np.ones(tensor.shape, tensor.dtype)

"""What a recorded run is fed: the user's arrays and files, and seeded random values for the rest."""

import os
import warnings
from collections.abc import Mapping, Sequence
from inspect import currentframe
from traceback import walk_stack
from typing import Any

import numpy as np

from arenalab import limits
from arenalab.analysis.record.arrays import feed_array
from arenalab.analysis.record.images import decoded_image, feed_image
from arenalab.analysis.record.input_file import Fed, FileLike, Inlet, InputFile, Unusable
from arenalab.analysis.record.metadata import metadata_of
from arenalab.analysis.record.prompt import Prompt
from arenalab.analysis.record.real_values import RealRange, calibrated_range
from arenalab.analysis.record.sounds import feed_sound
from arenalab.common.arguments import Count, checked
from arenalab.common.errors import UsageError
from arenalab.common.wording import count, printable
from arenalab.graph.feeding import as_input
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Model, TensorId
from arenalab.runtime.tensor import Tensor
from arenalab.trace.events import InvokeStarted
from arenalab.trace.trace import Trace

# An array or a file for the only input, a tuple with one for each, a dictionary by tensor, a prompt, or a list of
# those by invocation.
Inputs = np.ndarray | FileLike | InputFile | Prompt | tuple[Any, ...] | Mapping[Any, Any] | list[Any] | None


class InputWarning(UserWarning):
    """A file was fed on an assumption. Whoever shows `input_notes` has said so already, and may filter this out."""


@checked
def by_invocation(given: Inputs, invocations: Count = 1) -> list[Any]:
    """What each invocation is fed. A list of plain numbers, however nested, is one array."""
    if isinstance(given, list) and not (given and all(type(item) in (list, int, float) for item in given)):
        return list(given)
    return [given] * min(invocations, limits.run_steps + 1)  # the recording ends before any more could begin


def arrays_for(model: Model, tensors: Sequence[Tensor], given: Inputs, seed: int) -> list[np.ndarray]:
    """One array for each input tensor, for one invocation."""
    by_id, random = by_tensor(model, tensors, given), np.random.default_rng(seed)
    return [_array(model, t, by_id[t.id]) if t.id in by_id else sample(t, random) for t in tensors]


def by_tensor(model: Model, tensors: Sequence[Tensor], given: Inputs) -> dict[TensorId, Any]:
    """What one invocation is given for each input. Paths and bytes become files, unless the input takes text."""
    by_id = {}
    if isinstance(given, Mapping):
        by_id = {_input(model, wanted): values for wanted, values in given.items()}
    elif given is not None and not isinstance(given, Prompt):
        arrays = given if isinstance(given, tuple) else (given,)
        if len(arrays) != len(tensors):
            raise UsageError(
                f"The model has {count(len(tensors), 'input')}, not {len(arrays)}. Give a tuple with an array or a "
                "file for each, or a dictionary by name. A list is read as one for each invocation."
            )
        by_id = {tensor.id: values for tensor, values in zip(tensors, arrays, strict=True)}
    for id in by_id.keys() - {tensor.id for tensor in tensors}:
        raise UsageError(f"Tensor {id.index} is not an input. The inputs are {[tensor.name for tensor in tensors]}.")
    return {id: InputFile(each) if _is_file(each, model.tensor(id).type) else each for id, each in by_id.items()}


def read_file(file: InputFile, model: Model, tensor: Tensor, calibrated: RealRange | None = None) -> Fed:
    """A file is known by its first bytes, whatever it is called. `calibrated` is for a model that does not know it."""
    calibrated = calibrated or calibrated_range(model.subgraphs[tensor.id.subgraph], tensor.id.index)
    inlet = Inlet(tensor.label, tensor.spec, tensor.shape, metadata_of(model, tensor.id, is_input=True), calibrated)
    try:
        if file.content.startswith(np.lib.format.MAGIC_PREFIX):
            return feed_array(file, inlet)
        if tensor.dtype.kind not in "iuf":
            raise Unusable(f"only an .npy can hold {tensor.type} values")
        if file.content[8:12] == b"WAVE":
            return feed_sound(file, inlet)
        return feed_image(decoded_image(file.content), file, inlet)
    except Unusable as error:
        raise UsageError(f"Cannot feed {printable(file.name)} to input {tensor.label}: {error}.") from None


def input_notes(trace: Trace, given: Inputs) -> list[str]:
    """For each file of the first invocation: what was done to it, and what was assumed."""
    model, notes = trace.model.stored, []
    for number, started in trace.events(InvokeStarted):
        tensors, state = [Tensor(id, model.tensor(id)) for id in started.inputs], trace.state(number)
        for tensor in tensors:
            tensor.shape = state.tensors[tensor.id].shape
        by_id = by_tensor(model, tensors, next(iter(by_invocation(given)), None))
        for tensor in tensors:
            if isinstance(file := by_id.get(tensor.id), InputFile):
                fed = read_file(file, model, tensor)
                opening = f"{printable(file.name)} goes into {trace.labels[tensor.id]}."
                notes.append(" ".join(filter(None, [opening, fed.done, _assumptions(fed)])))
        break
    return notes


def _input(model: Model, wanted: Any) -> TensorId:
    """A signature may take and return a tensor under one name."""
    keys = {key: at for each in model.signatures if each.subgraph == model.entry for key, at in each.inputs.items()}
    return TensorId(model.entry, keys[wanted]) if wanted in keys else find_tensor(model, wanted)


def _is_file(given: object, type: str) -> bool:
    return isinstance(given, os.PathLike) or (
        isinstance(given, str | bytes | bytearray | memoryview) and type != "string"
    )


def _array(model: Model, tensor: Tensor, given: Any) -> np.ndarray:
    if not isinstance(given, InputFile):
        return as_input(given, tensor.spec, f"input {tensor.label}")
    fed = read_file(given, model, tensor)
    if assumed := _assumptions(fed):
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
        caller = next((n for n, name in enumerate(modules, 1) if not name.startswith(("arenalab.", "contextlib"))), 1)
        warnings.warn(f"{printable(given.name)}: {assumed} See arenalab.InputFile.", InputWarning, stacklevel=caller)
    return fed.samples[0]


def _assumptions(fed: Fed) -> str:
    first = f"Only the first of its {len(fed.samples):,} samples is run. " * (len(fed.samples) > 1)
    return f"{first}{fed.assumed}".strip()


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

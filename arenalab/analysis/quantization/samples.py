"""The real values that a float model and its twin are compared on."""

from typing import Any

import numpy as np

from arenalab.analysis.quantization.measuring import Sample, Twins
from arenalab.analysis.record.input_file import InputFile
from arenalab.analysis.record.inputs import Inputs, arrays_for, by_invocation, by_tensor, read_file
from arenalab.analysis.record.real_values import RealRange, calibrated_range
from arenalab.common.errors import UsageError
from arenalab.graph.model import TensorId

RANDOM_SAMPLES = 4


def given_samples(twins: Twins, inputs: Inputs) -> tuple[list[Sample], tuple[str, ...]]:
    """Also what was assumed of any files. The twin's range tells how to scale an image, if no metadata does."""
    model, tensors, ranges = twins.original.runtime.model, twins.original.inputs, _ranges(twins)
    given = by_invocation(inputs)
    one = tensors[0].shape if len(tensors) == 1 else ()
    if one and isinstance(inputs, np.ndarray) and one in (inputs.shape[1:], (1, *inputs.shape[1:])):
        given = list(inputs.reshape(len(inputs), *one))
    samples: list[dict[TensorId, Any]] = []
    assumed = []
    for by_id in (by_tensor(model, tensors, each) for each in given):
        files = [(t, file) for t in tensors if isinstance(file := by_id.get(t.id), InputFile)]
        feeds = {t.id: read_file(file, model, t, ranges.get(t.id)) for t, file in files}
        assumed += [fed.assumed for fed in feeds.values() if fed.assumed]
        if len(counts := {len(fed.samples) for fed in feeds.values()} or {1}) > 1:
            raise UsageError(f"The inputs' files hold {sorted(counts)} samples. Give each input equally many.")
        samples += [by_id | {id: fed.samples[n] for id, fed in feeds.items()} for n in range(counts.pop())]
    if not samples:
        raise UsageError("There are no inputs. Give at least one sample, or None for random ones.")
    return [arrays_for(model, tensors, each, seed) for seed, each in enumerate(samples)], tuple(dict.fromkeys(assumed))


def random_samples(twins: Twins) -> list[Sample]:
    """Within the range that the twin was calibrated for, where it tells that."""
    tensors, ranges, random = twins.original.inputs, _ranges(twins), np.random.default_rng(0)
    samples = []
    for seed in range(RANDOM_SAMPLES):
        given = {
            tensor.id: random.uniform(*ranges[tensor.id], tensor.shape) for tensor in tensors if tensor.id in ranges
        }
        samples.append(arrays_for(twins.original.runtime.model, tensors, given, seed))
    return samples


def _ranges(twins: Twins) -> dict[TensorId, RealRange]:
    """By the float model's input."""
    found = {
        index: calibrated_range(twins.twin.spec, index) for index in twins.twin.spec.inputs if index in twins.originals
    }
    return {TensorId(0, twins.originals[index]): each for index, each in found.items() if each}

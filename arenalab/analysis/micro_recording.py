"""Making a trace of TFLite Micro."""

from typing import Any

from arenalab.analysis.endings import ending_recorded
from arenalab.analysis.inputs import arrays_for
from arenalab.errors import LimitError, UnsupportedError, UsageError
from arenalab.graph.model import Kind, Model
from arenalab.micro.runtime import MicroRuntime, Rehearsal, rehearse
from arenalab.settings import Settings
from arenalab.trace.recorder import Recorder
from arenalab.trace.trace import Trace


def record_micro(model: Model, settings: Settings, runs: list[Any], compute: bool) -> Trace:
    """`runs` holds the inputs of each invocation."""
    rehearsal = rehearse(model, settings)
    if compute and runs:
        try:
            return _record(model, settings, rehearsal, runs, backed=True)
        except (UnsupportedError, LimitError) as error:
            return _record(model, settings, rehearsal, runs, backed=False, why_not_run=str(error))
    return _record(model, settings, rehearsal, runs, backed=False)


def _record(
    model: Model, settings: Settings, rehearsal: Rehearsal, runs: list[Any], backed: bool, why_not_run: str = ""
) -> Trace:
    recorder = Recorder(ends_run=True)
    runtime = MicroRuntime(model, settings, rehearsal, recorder, backed)
    allocated = None
    with ending_recorded(recorder, why_not_run):
        runtime.allocate_tensors()
        allocated = len(recorder.steps) - 1
        for number, given in enumerate(runs):
            if backed:
                _feed(runtime, given, seed=number)
            runtime.main.invoke()
    steps = tuple(recorder.steps)
    return Trace(model, settings, steps, len(steps) - 1 if allocated is None else allocated, rehearsal.timeline)


def _feed(runtime: MicroRuntime, given: Any, seed: int) -> None:
    inputs = runtime.main.inputs
    for tensor, array in zip(inputs, arrays_for(runtime.model, inputs, given, seed), strict=True):
        if array.shape != tensor.shape:
            raise UsageError(
                f"Input {tensor.label} has the shape {list(tensor.shape)}, not {list(array.shape)}, "
                "and Micro cannot resize. Reshape the array, or export the model with that shape."
            )
        if tensor.dtype == object:
            raise UnsupportedError(f"Micro has no {tensor.type} tensors.")
        if tensor.kind is not Kind.CONSTANT:
            tensor.write(array)

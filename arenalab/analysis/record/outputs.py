"""What a run answered: the largest values of each output that is a row of scores, with their labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arenalab.analysis.record.metadata import labels_of
from arenalab.analysis.record.real_values import to_real
from arenalab.common.arguments import Count, checked
from arenalab.common.errors import UsageError
from arenalab.common.wording import printable, shape
from arenalab.graph.model import TensorId
from arenalab.trace.events import InvokeFinished
from arenalab.trace.trace import Trace
from arenalab.trace.values import Value


class Score(NamedTuple):
    element: int
    label: str  # empty if the model brings none
    value: float  # real, not as stored


@dataclass(frozen=True, repr=False)
class TopOutput:
    tensor: TensorId
    name: str
    scores: tuple[Score, ...]  # the largest first; none unless the output is one row
    summary: str  # its shape and range

    def __repr__(self) -> str:
        digits = max((len(str(score.element)) for score in self.scores), default=0)
        rows = [f"  {value:9.4g}  {f'[{at}]':{digits + 2}} {printable(label)}" for at, label, value in self.scores]
        return "\n".join([f"{self.name}: {self.summary}", *map(str.rstrip, rows)])


@checked
def top_outputs(trace: Trace, most: Count = 5) -> list[TopOutput]:
    """For each output of the last invocation that was computed. The list is empty if none was."""
    if not isinstance(trace, Trace):
        raise UsageError("Give a trace, such as `arenalab.record(model, inputs)` or a stepper's `.trace`.")
    runs = [event for number, event in trace.events(InvokeFinished) if event.values and not trace.steps[number].depth]
    return [_top(trace, id, value, most) for id, value in runs[-1].values.items()] if runs else []


def _top(trace: Trace, id: TensorId, value: Value, most: int) -> TopOutput:
    model, name, array = trace.model.stored, trace.labels[id], value.array
    if array is None or value.low is None:
        return TopOutput(id, name, (), "its values were not kept" if array is None else shape(array.shape))
    real = to_real(array, trace.model.tensor(id)).reshape(-1)
    summary = f"{shape(array.shape)}, from {np.nanmin(real):.4g} to {np.nanmax(real):.4g}"
    if real.size not in (1, *array.shape):
        return TopOutput(id, name, (), summary)
    labels = labels_of(model, id, real.size) or [""] * real.size
    largest = np.argsort(-real, kind="stable")[:most].tolist()
    return TopOutput(id, name, tuple(Score(at, labels[at], float(real[at])) for at in largest), summary)

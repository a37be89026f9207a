"""A pad on which to draw a digit for a stepper's network, beside what the network makes of it."""

from math import prod
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import numpy as np
from IPython.display import display

from arenalab.common.errors import UsageError
from arenalab.course.digits.images import SHAPE, digit, drawn
from arenalab.course.digits.reading import picture
from arenalab.graph.feeding import is_quantized
from arenalab.graph.model import Model, TensorSpec
from arenalab.trace.events import InvokeFinished, InvokeStarted
from arenalab.trace.trace import Trace
from arenalab.views.stepper import Stepper
from arenalab.views.still import live, standing_in

WEB = Path(__file__).parents[1] / "web"


def digit_pad(stepper: Stepper) -> "Pad":
    """Feed a stepper the digits that you draw, and see its answer. That follows every drag and what-if too."""
    if not (isinstance(stepper, Stepper) and stepper.view.can_replan and _reads_digits(stepper.trace.model)):
        example = 'arenalab.step(arenalab.example("digits"), arenalab.digit(7))'
        raise UsageError(f"Give a stepper of a model that takes 8 × 8 pixels and gives 10 scores, such as {example}.")
    return Pad(stepper)


class Canvas(anywidget.AnyWidget):
    """It sends the strokes drawn so far, or the digit whose button was pressed."""

    _esm = (WEB / "pad.js").read_text(encoding="utf-8")
    _css = (WEB / "pad.css").read_text(encoding="utf-8")


class Pad(widgets.HBox):
    answer: int | None  # None if the run gave no scores

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.canvas, self.reading = stepper, Canvas(), widgets.HTML()
        super().__init__([self.canvas, self.reading], layout={"flex_flow": "row wrap", "grid_gap": "8px 24px"})
        self.canvas.on_msg(lambda _, message, __: self._receive(message))
        stepper.observe(lambda change: self._read(change.new), "trace")
        self._read(stepper.trace)

    def __repr__(self) -> str:
        return f"<Pad whose network answers {self.answer}>"

    def _ipython_display_(self) -> None:
        display(live(self), raw=True)
        display(standing_in(f"al-still-{self.model_id}", "Run the cell to draw a digit."), raw=True)

    def _receive(self, message: dict[str, Any]) -> None:
        if _reads_digits(model := self.stepper.trace.model):
            image = drawn(message["strokes"]) if "strokes" in message else digit(message["digit"], message["example"])
            self.stepper.what_if(inputs=_stored(image, _ends(model)[0]))

    def _read(self, trace: Trace) -> None:
        if not _reads_digits(trace.model) or not trace.has_run or trace.stopped:
            self.answer, self.reading.value = None, "The stepper's model gave no scores for a digit."
            return
        image, scores = map(_real, (_last(trace, InvokeStarted), _last(trace, InvokeFinished)), _ends(trace.model))
        self.answer = int(scores.argmax()) if np.isfinite(scores).all() else None
        self.reading.value = picture(image, scores, self.answer)


def _ends(model: Model) -> list[TensorSpec]:
    return [model.main.tensors[index] for index in (*model.main.inputs, *model.main.outputs)]


def _reads_digits(model: Model) -> bool:
    ends = _ends(model)
    are_real = all(spec.type == "float32" or is_quantized(spec) for spec in ends)
    return len(model.main.inputs) == 1 and are_real and [prod(spec.shape) for spec in ends] == [prod(SHAPE), 10]


def _last(trace: Trace, kind: type[InvokeStarted] | type[InvokeFinished]) -> np.ndarray:
    *_, event = (event for step, event in trace.events(kind) if not trace.steps[step].depth)
    [value] = event.values.values()
    return np.ravel(np.asarray(value.array))


def _real(values: np.ndarray, spec: TensorSpec) -> np.ndarray:
    if spec.quantization and is_quantized(spec):
        return (values.astype(float) - spec.quantization.zero_points[0]) * spec.quantization.scales[0]
    return values


def _stored(image: np.ndarray, spec: TensorSpec) -> np.ndarray:
    if spec.quantization and is_quantized(spec):
        steps, bounds = np.round(image / spec.quantization.scales[0]), np.iinfo(spec.type)
        image = np.clip(steps + spec.quantization.zero_points[0], bounds.min, bounds.max).astype(spec.type)
    return image.reshape(spec.shape)

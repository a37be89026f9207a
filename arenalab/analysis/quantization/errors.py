"""Where did int8 go wrong? Each layer's error and saturation, and what the worst layer's look like."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from arenalab.analysis.plans import report
from arenalab.analysis.plans.card import card
from arenalab.analysis.quantization.measuring import Tally, Twins
from arenalab.analysis.quantization.samples import given_samples, random_samples
from arenalab.analysis.quantization.shared_scales import SharedScale, shared_scales
from arenalab.analysis.record.inputs import Inputs
from arenalab.analysis.record.real_values import real_range
from arenalab.analysis.record.recording import record
from arenalab.common.errors import UsageError
from arenalab.common.wording import count, listing, printable
from arenalab.graph.feeding import is_quantized
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import TensorId
from arenalab.trace.events import Invoked, InvokeStarted
from arenalab.trace.trace import Trace

FORMAT_VERSION = 1  # of `to_dict`
ROUNDING = 0.5  # steps. Rounding alone errs by 0.29 of one, as a root mean square, and by half of one at the most
FEW_STEPS = 64
MOST_JOINS = 3  # that are told
HEAD = ("node", "own error", "accumulated", "saturated", "steps used", "at step", "operator", "output")
FIGURES = 6  # columns


class LayerFigures(NamedTuple):
    """Errors are root mean squares, as a share of that of the float values."""

    node: int | None  # of the quantized model; None for an input
    op: str
    output: str
    own_error: float | None  # what it adds by itself, if the float model has the same node
    accumulated_error: float
    saturation: float | None  # the share of its values that lie beyond its range; None if it is not quantized
    steps_used: int | None  # how many of its integers the float values span
    cause: str  # of most of its own error: "clipping", "rounding", "weights" and so on; see `advice`
    step: int | None  # in the trace
    tensor: int  # the output's index


def compare_quantized(original: ModelLike, quantized: ModelLike, inputs: Inputs = None) -> "QuantizationErrors":
    """Each layer's error and saturation in `quantized`, against the float model that it was made of.

    `inputs` are real values, as the float model takes them: one sample, a list of samples, or an array of them.
    A sample may be a file, as for `record`, and an .npy may hold many.
    """
    first, second = load(original), load(quantized)
    if any(is_quantized(first.main.tensors[index]) for index in first.main.inputs):
        raise UsageError(f"{printable(first.name)} is quantized. Give the float model first, then its quantized twin.")
    twins = Twins(first, second)
    samples, assumed = (random_samples(twins), ()) if inputs is None else given_samples(twins, inputs)
    tallies = twins.tallies(samples)
    if tallies.keys() <= set(second.main.inputs):
        raise UsageError("No layer of one model has a counterpart in the other. Give two conversions of one network.")
    trace = record(second, tuple(twins.for_the_twin(samples[0])))
    joins = tuple(join for join in shared_scales(twins, tallies) if join.steps < FEW_STEPS)
    layers = tuple(_layers(trace, twins, tallies, {join.scale for join in joins}))
    return QuantizationErrors(layers, trace, first.name, len(samples), inputs is None, assumed, joins)


@dataclass(frozen=True, repr=False, eq=False)
class QuantizationErrors:
    layers: tuple[LayerFigures, ...]
    trace: Trace  # of the quantized model on the first sample: `arenalab.step(errors.trace, at=layer)`
    original: str
    samples: int
    is_random: bool
    assumed: tuple[str, ...] = ()  # in reading input files
    joins: tuple[SharedScale, ...] = ()

    @property
    def worst(self) -> LayerFigures:
        """The layer with the largest error of its own."""
        return max(self.layers, key=lambda layer: layer.own_error or 0)

    @property
    def output_error(self) -> float | None:
        """The largest accumulated error of a graph output."""
        outputs = self.trace.model.main.outputs
        return max((layer.accumulated_error for layer in self.layers if layer.tensor in outputs), default=None)

    def to_dict(self) -> dict[str, Any]:
        figures = {"samples": self.samples, "inputs_are_random": self.is_random, "output_error": self.output_error}
        return {"format_version": FORMAT_VERSION, **figures, "layers": [layer._asdict() for layer in self.layers]}

    def __repr__(self) -> str:
        rows = [(*cells(layer), "← worst" * (layer is self.worst)) for layer in self.layers]
        table = report.table([(*HEAD, ""), *rows], FIGURES)
        return "\n\n".join(["\n".join(self._summary()), table, "\n".join(self._notes())])

    def _repr_html_(self) -> str:
        rows = [_row(HEAD, True), *(_row(cells(layer), layer is self.worst) for layer in self.layers)]
        table = f'<table style="margin: 6px 0; table-layout: auto">{"".join(rows)}</table>'
        return card("\n\n".join(map("\n".join, (self._summary(), self._notes()))), [table])

    def _summary(self) -> Iterator[str]:
        name, worst, on = printable(self.trace.model.name), self.worst, count(self.samples, "sample")
        how = "is compared with" if self.output_error is None else f"ends {percent(self.output_error)} away from"
        yield f"{name} {how} {printable(self.original)}, on {on}."
        if worst.cause:
            where = f"The input {worst.output}" if worst.node is None else f"Node {worst.node} ({printable(worst.op)})"
            yield f"{where} adds the most error, {percent(worst.own_error)}. {advice(worst)}"
        yield from map(self._join, self.joins[:MOST_JOINS])
        others = [str(layer.node) for layer in self.layers if layer.cause == "other weights"]
        if others and worst.cause != "other weights":
            yield f"The two files have different weights at node {listing(others)}, so they may not be twins."
        yield from self.assumed
        if self.is_random:
            yield "The inputs were random, and a model is calibrated for real ones. Give some before you trust this."

    def _join(self, join: SharedScale) -> str:
        return (
            f"Node {join.node} (CONCATENATION) gives one scale to values that span {join.wide_span:.3g} and to "
            f"{self.trace.labels[TensorId(0, join.narrow)]}, which spans {join.narrow_span:.3g} and is left with "
            f"{count(join.steps, 'step')}. Keep the parts as separate outputs, or bring them to one range before they "
            "are joined: a detector's boxes should run from 0 to 1, as its scores do."
        )

    def _notes(self) -> Iterator[str]:
        yield "An error is a root mean square, as a share of that of the float values."
        yield "A layer's own error is against the float node, when both are given the same input."
        yield "To see a layer's values: `arenalab.step(errors.trace, at=errors.worst)`, or at any of `errors.layers`."


def advice(layer: LayerFigures) -> str:
    if layer.cause == "other weights":
        return "Its weights are not the float model's, rounded. Give the float model that this one was made of."
    if layer.cause == "shared scale":
        return "It has the scale of far larger values, which it is joined to."
    if layer.cause == "clipping":
        cure = "Scale it as in training, or calibrate" if layer.node is None else "Calibrate"
        return f"Its range is too narrow for {percent(layer.saturation)} of its values. {cure} with inputs like these."
    if layer.cause == "rounding" and (layer.steps_used or 0) < FEW_STEPS:
        cure = "Look for outliers among the calibration samples, or use int16 activations."
        return f"Its range is too wide: its values span only {count(layer.steps_used or 0, 'step')}. {cure}"
    if layer.cause == "rounding":
        return "That is the rounding of its output. Only int16 activations, or float, would lessen it."
    if layer.cause == "weights":
        return "That comes from its weights. Give each channel a scale, give them more bits, or leave it in float."
    return "That comes from the rounding inside it. Use int16 activations, or leave it in float."


def cells(layer: LayerFigures) -> tuple[str, ...]:
    node, used, step = ("" if n is None else f"{n:,}" for n in (layer.node, layer.steps_used, layer.step))
    shares = map(percent, (layer.own_error, layer.accumulated_error, layer.saturation))
    return node, *shares, used, step, printable(layer.op), layer.output


def _row(texts: tuple[str, ...], is_bold: bool) -> str:
    tag, sides = "th" if is_bold else "td", ["right"] * FIGURES + ["left"] * 2
    styled = (
        f'<{tag} style="text-align: {side}">{escape(text)}</{tag}>' for text, side in zip(texts, sides, strict=True)
    )
    return f"<tr>{''.join(styled)}</tr>"


def percent(share: float | None) -> str:
    return "" if share is None else "<0.01%" if 0 < share < 5e-5 else f"{share:.2%}"


def _layers(trace: Trace, twins: Twins, tallies: dict[int, Tally], shared: set[float]) -> Iterator[LayerFigures]:
    graph = trace.model.main
    producers = {index: number for number, node in enumerate(graph.nodes) for index in node.outputs}
    steps: dict[int | None, int] = {}
    for number, step in enumerate(trace.steps):
        if step.depth == 0 and isinstance(step.event, Invoked | InvokeStarted):
            steps.setdefault(getattr(step.event, "node", None), number)
    for index, tally in tallies.items():
        spec, node = graph.tensors[index], producers.get(index)
        scale = spec.quantization.scales[0] if spec.quantization and is_quantized(spec) else 0
        low, high = np.clip([tally.low, tally.high], *real_range(spec)) if scale else (0, 0)
        used, cause = round(high / scale) - round(low / scale) + 1 if scale else None, _cause(tally, scale, twins, node)
        is_dwarfed = cause == "rounding" and scale in shared and (used or 0) < FEW_STEPS
        yield LayerFigures(
            node=node,
            op="input" if node is None else graph.nodes[node].op,
            output=trace.labels[TensorId(0, index)],
            own_error=None if tally.own is None else _share(tally.own, tally),
            accumulated_error=_share(tally.accumulated, tally),
            saturation=tally.saturated / tally.count if scale else None,
            steps_used=used,
            cause="shared scale" if is_dwarfed else cause,
            step=steps.get(node),
            tensor=index,
        )


def _share(squares: float, tally: Tally) -> float:
    """Against a float tensor of zeros, any error is the whole. Below a millionth it is float32's own."""
    return round(sqrt(squares / tally.signal), 6) if tally.signal else float(squares > 0)


def _cause(tally: Tally, scale: float, twins: Twins, node: int | None) -> str:
    if not (tally.own and _share(tally.own, tally)):
        return ""
    if node is not None and twins.has_other_weights(node):
        return "other weights"
    if tally.clipped > tally.own / 2:
        return "clipping"
    if sqrt((tally.own - tally.clipped) / tally.count) <= ROUNDING * scale:
        return "rounding"
    operands = [] if node is None else twins.twin.execution_plan[node].inputs
    has_weights = not scale or any(each.spec.data and each.quantization for each in operands)
    return "weights" if has_weights and not any(each.spec.is_variable for each in operands) else "arithmetic"

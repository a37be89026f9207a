"""The stepper: a trace in a notebook, with controls that plan it again."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets
from IPython import get_ipython
from IPython.display import display
from typing_extensions import Unpack

from arenalab.analysis.explain.sentences import sentence_at
from arenalab.analysis.plans.exports import Destination
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.inputs import Inputs
from arenalab.analysis.sanitizer.check import Report, trace_of
from arenalab.common.arguments import Count, checked
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import KernelError, OutOfRangeError, UsageError
from arenalab.editing.source import to_python
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import TensorId
from arenalab.options import Options, RunOptions
from arenalab.trace.state import State
from arenalab.trace.trace import Trace
from arenalab.views.assets import script, style
from arenalab.views.controls import described
from arenalab.views.depths import Depths, Spot, out_of
from arenalab.views.drawing import drawing, opening
from arenalab.views.feeding import fed
from arenalab.views.marks import Breakpoints, stops
from arenalab.views.page import Framed, page_of
from arenalab.views.passages import shown
from arenalab.views.positions import Position, find_step, same_moment
from arenalab.views.requests import Requests
from arenalab.views.still import live, still
from arenalab.views.what_ifs import Variations, counterparts

MANY_STEPS = 3000  # past this, the first picture is sent ahead of the others


@checked
@in_bulk()
def step(
    model: ModelLike | Trace,
    inputs: Inputs = None,
    invocations: Count = 1,
    *,
    at: Position = 0,
    controls: bool = True,
    diagnosis: bool = True,
    **options: Unpack[Options],
) -> "Stepper":
    """Step through planning and running a model, or through a trace already made.

    `inputs`, `invocations` and the options are those of `record`. `at` is where it opens: a step's number, the name
    of a phase, "planned" or "end". Without `diagnosis`, a learner has to find any fault unaided.
    """
    if isinstance(model, Trace):
        return Stepper(trace_of(model, options), None, at, controls=False, diagnosis=diagnosis)
    what_ifs = Variations(load(model), {**options, "inputs": inputs, "invocations": invocations})
    return Stepper(what_ifs.original, what_ifs, at, controls, diagnosis)


class TraceView(anywidget.AnyWidget):
    """The part that the browser draws."""

    _esm = script()
    _css = style()
    drawing = traitlets.Unicode().tag(sync=True)
    step = traitlets.Int().tag(sync=True)
    selected: Any = traitlets.Any(None).tag(sync=True)
    spot: Any = traitlets.Any(None).tag(sync=True)  # where it stands within the step
    book = traitlets.Unicode().tag(sync=True)  # the lines around that
    breakpoints: Any = traitlets.List().tag(sync=True)
    notice: Any = traitlets.Dict().tag(sync=True)  # the outcome, or for a moment an error or a price
    controls: Any = traitlets.List().tag(sync=True)
    can_replan = traitlets.Bool().tag(sync=True)
    still = traitlets.Unicode().tag(sync=True)  # the CSS class of the picture that stands in for it
    fed: Any = traitlets.Dict().tag(sync=True)  # what was done to the input files
    depths: Depths
    outcome: dict[str, Any]  # of the last what-if

    def stand_at(self, spot: Spot | None) -> None:
        with self.hold_sync():
            self.step = spot.step if spot else self.step
            self.book, self.spot = self.depths.book, spot and spot._asdict()

    def tell(self, text: str = "", bad: bool = False) -> None:
        """In place of the outcome, which comes back with the next request or step. Its outlines stay."""
        self.notice = self.outcome | ({"text": text, "bad": bad} if text else {})


@checked
class Stepper(widgets.VBox):
    """`step` and `selected` are traits: set them from a cell, or `observe` them."""

    step = traitlets.Int()
    selected: Any = traitlets.Any(None)  # a tensor's (subgraph, index); it can be set to a name or an index too
    trace: Any = traitlets.Instance(Trace)
    _still: Any = None  # the output that a reopened notebook shows

    def __init__(
        self, trace: Trace, what_ifs: Variations | None, at: Position, controls: bool, diagnosis: bool
    ) -> None:
        self._what_ifs, self._has_controls, self._diagnosis = what_ifs, controls, diagnosis
        self._marks, requests, first_step = Breakpoints(), Requests(self), find_step(trace, at)
        self.view = view = TraceView(can_replan=what_ifs is not None)
        view.depths, view.outcome = Depths(trace), {}
        view.still = f"al-still-{view.model_id}"
        super().__init__([view], trace=trace)
        self._is_opening = bool(get_ipython()) and first_step == 0 and len(trace) > MANY_STEPS
        if self._is_opening:
            view.drawing = opening(trace)
            get_ipython().events.register("post_execute", self._finish_opening)  # in case the cell never displays it
        else:
            self._show(trace, first_step)
        view.observe(lambda change: self.set_trait("step", min(change.new, len(self.trace) - 1)), "step")
        view.observe(lambda change: self.set_trait("selected", change.new and tuple(change.new)), "selected")
        if trace.has_failed and (passage := self.view.depths.inside.users_lines(len(trace) - 1)) and at == 0:
            self.view.stand_at(self.view.depths.enter(passage.steps[-1]))
        view.on_msg(lambda _, request, buffers: view.send(requests.answer(request, buffers)))

    @property
    def sentence(self) -> str:
        return sentence_at(self.trace, self.step)

    @property
    def state(self) -> State:
        """Every tensor's life, offset and value at this step."""
        return self.trace.state(self.step)

    @property
    def inputs(self) -> Inputs:
        """What the model is fed. None stands for random values."""
        return self._what_ifs.options.get("inputs") if self._what_ifs else None

    @property
    def line(self) -> tuple[str, int]:
        """The file and the number of the marked line."""
        scope = self.view.depths.scope(self._spot)
        return scope.line if scope else self.view.depths.inside.marked_line(self.step, self.state)

    @property
    def variables(self) -> dict[str, Any]:
        """Those of the function at the marked line, as that is about to run. Outside, the values that it weighed."""
        scope = self.view.depths.scope(self._spot)
        return dict(shown(scope) if scope else self.trace.steps[self.step].weighed)

    @property
    def plan(self) -> Plan:
        """Like `arenalab.plan`, this raises if the model failed before it had one."""
        if self.trace.stopped and not Report(self.trace).has_plan:
            raise KernelError(self.trace.stopped.reason)
        return plan_of(self.trace)

    def go_to(self, position: Position) -> None:
        """A step's number, the name of a phase, "planned", "end", or an answer or fault that links to a step."""
        self.step = find_step(self.trace, position)

    def step_into(self, element: int | Sequence[int] | None = None) -> None:
        """Into the lines that lead up to this step, or on by one line. A kernel goes by element first, then by line.

        `element` goes to that element of a kernel's output: a place along each axis, or one running number.
        """
        if element is not None and not self.view.depths.inside.has_elements(self.step):
            raise UsageError("This step has no elements to go to. Choose one of Invoke, such as a convolution's.")
        self.view.stand_at(
            self.view.depths.into(self.step, self._spot)
            if element is None
            else self.view.depths.enter(self.step, element)
        )

    def step_out(self) -> None:
        """From a kernel's lines to their element, and from anywhere else back to the step."""
        self.view.stand_at(out_of(self._spot))

    def break_on(self, **conditions: Any) -> None:
        """Add breakpoints: node=3, op="ADD", tensor="x", write="x", decision="died", bytes=(0, 64), nan=True or when=f.

        A node has the number that the file gives it. `f` is given each step and the state after it.
        """
        marks = list(self.view.breakpoints)
        for kind, given in conditions.items():
            if (mark := self._marks.make(self.trace, kind, given)) not in marks:
                marks.append(mark)
        self.view.breakpoints = marks

    def clear_breakpoints(self) -> None:
        self.view.breakpoints = []

    def continue_(self) -> int:
        """Go to the next breakpoint, or else to the end. Returns the step."""
        self.step = min((hit for hit in self._hits() if hit > self.step), default=len(self.trace) - 1)
        return self.step

    def reverse_continue(self) -> int:
        self.step = max((hit for hit in self._hits() if hit < self.step), default=0)
        return self.step

    def what_if(self, **options: Unpack[RunOptions]) -> None:
        """Plan and run again with these options, `inputs` or `invocations` changed. A refusal changes nothing."""
        trace, notice = self._variations().attempt(dict(options), self._diagnosis)
        spot = self._spot
        self._show(trace, len(trace) - 1 if trace.has_failed else same_moment(self.trace, self.step, trace), notice)
        if trace.has_failed and self.view.depths.inside.users_lines(self.step):
            self.step_into()
        elif spot and spot.element is not None and self.view.depths.inside.has_elements(self.step):
            with suppress(OutOfRangeError):  # the output may have shrunk
                self.step_into(spot.element)

    def move(self, tensor: TensorLike, offset: int) -> None:
        """Put a tensor at another offset, as dragging it does."""
        self.what_if(offsets={**self.trace.settings.offsets, self._find(tensor): offset})
        self.step = max(self.step, self.trace.allocated)

    def reset(self) -> None:
        """Undo every what-if."""
        original = self._what_ifs.reset() if self._what_ifs else self.trace
        self._show(original, same_moment(self.trace, self.step, original))

    def open_model(self, model: ModelLike, name: str = "model") -> None:
        """Show another model, with the same budget. What-ifs that hold for any model stay, until a reset."""
        carried = "runtime", "kernels", "target", "sdk", "delegate"
        own = {option: getattr(self.trace.settings, option) for option in carried}
        first, changes = self._what_ifs.for_another_model() if self._what_ifs else (own, {})
        what_ifs = Variations(load(model, name), first)
        trace, notice = what_ifs.attempt(changes, self._diagnosis) if changes else (what_ifs.original, {})
        self._what_ifs = what_ifs
        self.selected, self.view.can_replan = None, True
        self.clear_breakpoints()
        self._show(trace, 0, notice)

    def open_inputs(self, inputs: Inputs) -> None:
        """Feed the model these from now on, also after a reset."""
        old = self._variations()
        what_ifs = Variations(old.model, old.first | {"inputs": inputs})
        trace, notice = what_ifs.attempt(old.options | {"inputs": inputs}, self._diagnosis)
        self._what_ifs = what_ifs
        self._show(trace, same_moment(self.trace, self.step, trace), notice)

    def to_html(self, path: Destination = None, *, values: bool | None = None) -> str:
        """One self-contained page that opens as the stepper now stands. See `arenalab.to_html`."""
        traits = {name: getattr(self.view, name) for name in ("step", "selected", "breakpoints", "spot", "fed")}
        opened = self.view.depths.passage if self.view.spot else None
        return page_of(self.trace, path, self._diagnosis, values, opened, notice=self.view.outcome, **traits)

    def as_page(self, *, values: bool | None = None) -> Framed:
        """The stepper as plain HTML in a cell's output, for an editor that cannot load widgets. It has no what-ifs."""
        return Framed(self.to_html(values=values))

    def close(self) -> None:
        """Close every widget inside too, or ipywidgets would keep them and the trace for ever."""
        if not hasattr(self, "view"):  # its making was refused
            return
        for widget in (self.view.layout, self.view, self.layout):
            widget.close()
        super().close()

    def _ipython_display_(self) -> None:
        """Two outputs, since a notebook that is opened again prefers a dead widget to anything saved with it."""
        display(live(self), raw=True)
        self._finish_opening()
        self._still = display(still(self.trace, self.view.still), raw=True, display_id=True)

    def _refresh_still(self) -> None:
        if self._still:
            self._still.update(still(self.trace, self.view.still), raw=True)

    def _finish_opening(self) -> None:
        if self._is_opening:
            self._is_opening = False
            get_ipython().events.unregister("post_execute", self._finish_opening)
            self._show(self.trace, self.step, self.view.outcome)

    def __repr__(self) -> str:
        return f"<Stepper of {self.trace.model.name!r} at step {self.step} of {len(self.trace) - 1}>"

    @traitlets.validate("step")
    def _in_range(self, proposal: Any) -> int:
        return find_step(self.trace, proposal.value)

    @traitlets.validate("selected")
    def _a_tensor(self, proposal: Any) -> TensorId | None:
        return None if proposal.value is None else self._find(proposal.value)

    @traitlets.observe("step", "selected")
    def _tell_the_view(self, change: Any) -> None:
        if self.view.spot and self.view.spot["step"] != self.step:
            self.view.spot = None
        if change.name == "step":
            self.view.tell()
        self.view.set_trait(change.name, list(change.new) if isinstance(change.new, tuple) else change.new)

    @property
    def _spot(self) -> Spot | None:
        return Spot(**self.view.spot) if self.view.spot else None

    def _variations(self) -> Variations:
        if self._what_ifs is None:
            raise UsageError("This stepper shows a finished trace. Give step() the model to try what-ifs.")
        return self._what_ifs

    def _find(self, tensor: TensorLike) -> TensorId:
        return find_tensor(self.trace.model, tensor, self.trace.labels)

    def _hits(self) -> set[int]:
        return stops(self.trace, self.view.breakpoints)

    def _controls(self, trace: Trace) -> list[dict[str, Any]]:
        return described(trace) if self._has_controls else []

    def _extras(self, trace: Trace) -> dict[str, Any]:
        """What an editor adds to the drawing."""
        return {}

    def _serve(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """The requests that only an editor takes."""
        return None

    def _listings(self) -> list[tuple[str, str]]:
        what_ifs = self._variations()
        return [("The graph, without its weights", to_python(what_ifs.model)), ("Its plan", what_ifs.as_call())]

    def _show(self, trace: Trace, step: int, notice: dict[str, Any] | None = None) -> None:
        view, data = self.view, drawing(trace, self._diagnosis, **self._extras(trace))
        marks = self._marks.carried(view.breakpoints, self.trace, trace)
        selected = self.selected and counterparts(self.trace, trace).get(self.selected)
        if trace is not self.trace:
            view.depths, view.spot, view.book = Depths(trace), None, ""
        view.outcome = notice or {}
        with view.hold_sync(), self.hold_trait_notifications():
            view.drawing, view.notice, view.breakpoints = data, self.view.outcome, marks
            view.fed = fed(trace, self.inputs)
            view.controls = self._controls(trace)
            self.trace, self.step, self.selected = trace, step, selected

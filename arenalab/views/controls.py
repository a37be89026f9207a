"""The ipywidgets controls above the stepper. Each one changes an option, and the model is planned again."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from arenalab.errors import UsageError
from arenalab.graph.model import Model
from arenalab.packing.planners import PLANNERS
from arenalab.settings import Settings
from arenalab.sizes import parse_shape
from arenalab.trace.micro_events import ArenaCreated
from arenalab.trace.trace import Trace
from arenalab.wording import count

ITS_OWN, YOURS = "its own", "your function"
Attempt = Callable[[Callable[[], object]], None]  # runs an action, and shows any refusal in the stepper


class Controls(widgets.VBox):
    def __init__(self, stepper: Any, attempt: Attempt) -> None:
        self._stepper, self._attempt = stepper, attempt
        self._showing = False  # true while the controls are being set from the settings, not by a person
        self.runtime = self._choice("runtime", "Runtime", [("LiteRT", "lite"), ("Micro", "micro")], 150)
        self.kernels = self._choice("kernels", "Kernels", ["optimized", "reference"], 160)
        self.sharing = self._choice("sharing", "Sharing", [], 150)
        self.planner = self._choice("planner", "Planner", [], 205)
        self.alignment = self._choice("alignment", "Alignment", [], 170)
        self.num_threads = self._choice("num_threads", "Threads", [], 115)
        self.preserve = self._option("preserve_all_tensors", widgets.Checkbox(indent=False), "Preserve all", 110)
        self.arena_size = self._option("arena_size", widgets.IntSlider(readout_format=",d"), "Arena size", 400)
        self.shapes = self._option("resize", widgets.Text(), "Input shapes", 250, self._parse_shapes)
        self.order = self._option("order", widgets.Text(placeholder="0 2 1 3"), "Node order", 210, _parse_order)
        self.arena_size.continuous_update = self.shapes.continuous_update = self.order.continuous_update = False

        self.more = widgets.ToggleButton(description="What if…", layout={"width": "90px"})
        self.reset = widgets.Button(description="Reset", tooltip="Undo every what-if", layout={"width": "70px"})
        self.upload = widgets.FileUpload(
            description="Upload", tooltip="Open a model of your own", layout={"width": "120px"}
        )
        self.reset.on_click(lambda _: attempt(stepper.reset))
        self.upload.observe(self._uploaded, "value")

        usual = [self.runtime, self.kernels, self.sharing, self.preserve, self.arena_size]
        self._extras = _row([self.planner, self.alignment, self.num_threads, self.shapes, self.order])
        _show(self._extras, False)
        self.more.observe(lambda change: _show(self._extras, change.new), "value")
        super().__init__([_row([*usual, self.more, self.reset, self.upload]), self._extras])

    def show(self, trace: Trace) -> None:
        """Make the controls agree with the trace on display."""
        settings, self._showing = trace.settings, True
        try:
            self.runtime.value, self.kernels.value = settings.runtime, settings.kernels
            self.preserve.value = settings.preserve_all_tensors
            _offer(self.sharing, ["litert", "safe", "none"], settings.sharing)
            _offer(self.planner, [ITS_OWN, *PLANNERS], settings.planner or ITS_OWN)
            _offer(self.alignment, [ITS_OWN, 1, 4, 16, 64, 128, 256], settings.alignment or ITS_OWN)
            _offer(self.num_threads, [1, 2, 4], settings.num_threads)
            self.order.value = " ".join(map(str, settings.order or ()))
            self.shapes.value = _shapes(trace)
            self._show_runtime(trace, settings)
        finally:
            self._showing = False

    def _show_runtime(self, trace: Trace, settings: Settings) -> None:
        arena = next((event for _, event in trace.events(ArenaCreated)), None)
        _show(self.arena_size, arena is not None)
        for control in (self.kernels, self.sharing, self.num_threads, self.shapes):
            _show(control, settings.runtime == "lite")
        if arena:
            self.arena_size.max = max(arena.capacity, arena.smallest * 5 // 4, 2)
            self.arena_size.min, self.arena_size.value = 1, arena.capacity

    def _choice(self, option: str, description: str, choices: list[Any], width: int) -> widgets.Dropdown:
        dropdown = widgets.Dropdown(options=choices)
        return self._option(option, dropdown, description, width, lambda value: None if value == ITS_OWN else value)

    def _option(
        self, option: str, control: Any, description: str, width: int, parse: Callable[[Any], Any] = lambda value: value
    ) -> Any:
        def changed(change: Any) -> None:
            if not self._showing:
                self._attempt(lambda: self._stepper.what_if(**{option: parse(change.new)}))

        control.description, control.layout.width, control.style.description_width = description, f"{width}px", "auto"
        control.observe(changed, "value")
        return control

    def _parse_shapes(self, text: str) -> dict[int, list[int]] | None:
        model: Model = self._stepper.trace.model
        shapes = [parse_shape(part) for part in text.split(";")]
        if not text.strip():
            return None
        if len(shapes) != len(model.main.inputs):
            wanted = count(len(model.main.inputs), "shape")
            raise UsageError(f"Give {wanted}, such as 1×96×96×3: one for each input, with semicolons between.")
        return dict(zip(model.main.inputs, shapes, strict=True))

    def _uploaded(self, change: Any) -> None:
        for file in change.new:
            self._attempt(lambda file=file: self._stepper.open_model(bytes(file.content), file.name))  # type: ignore[misc]
        if change.new:
            self.upload.value = ()  # so that the same file can be brought again


def _parse_order(text: str) -> list[int] | None:
    return parse_shape(text) or None


def _shapes(trace: Trace) -> str:
    tensors = trace.state(trace.allocated).tensors
    return "; ".join("×".join(map(str, tensors[0, index].shape)) for index in trace.model.main.inputs)  # type: ignore[index]


def _offer(dropdown: widgets.Dropdown, usual: list[Any], current: Any) -> None:
    choices = usual if current in usual else [*usual, current]
    dropdown.options = [(YOURS if callable(choice) else str(choice), choice) for choice in choices]
    dropdown.value = current


def _row(children: list[widgets.Widget]) -> widgets.HBox:
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "grid_gap": "0 8px"})


def _show(widget: widgets.DOMWidget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"

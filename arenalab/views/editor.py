"""The editor: a stepper whose graph can be changed. web/editor.js draws its controls."""

import os
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from IPython import get_ipython
from typing_extensions import Unpack

from arenalab.analysis.plans.costs import Costs
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.inputs import Inputs
from arenalab.builder.graph import Graph
from arenalab.common import wording
from arenalab.common.arguments import Count, checked
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import UsageError
from arenalab.common.files import write_atomically
from arenalab.common.wording import printable
from arenalab.editing.cutting import cutting_down
from arenalab.editing.draft import GraphDraft
from arenalab.editing.edits import Edit, in_words
from arenalab.editing.flow import Flow, results_of
from arenalab.editing.history import WHAT_IF, History, Stage
from arenalab.editing.options import by_key, for_model
from arenalab.editing.palette import ANY_NUMBER_OF_INPUTS, CHOICES, PALETTE, settings_of, template
from arenalab.editing.prices import price_of_change
from arenalab.graph.edited import sizing_mark
from arenalab.graph.flatbuffer.writer import flatbuffer
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import TensorLike
from arenalab.graph.model import Model
from arenalab.options import Options, RunOptions
from arenalab.trace.trace import Trace
from arenalab.views.cells import as_argument, calls_of_edit, with_history
from arenalab.views.positions import same_moment
from arenalab.views.stepper import Stepper
from arenalab.views.what_ifs import Given, Variations, combined, former_places

HINTS = {  # by whether it has controls
    True: "Add a layer, or choose a node and change it. This line then says what that cost.",
    False: "Drag a tensor up or down. This line then says what that cost. Z undoes it.",
}
EDITED_INSTEAD = ("resize", "order")  # what-ifs that the editor's own controls replace


@checked
@in_bulk()
def edit(
    model: ModelLike | None = None,
    *,
    history: str | Mapping[str, Any] | None = None,
    controls: bool = True,
    **options: Unpack[Options],
) -> "Editor":
    """A stepper whose graph can be changed, from a model or from nothing. The options are those of `plan`.

    `history` is an earlier editor's `.history`. In JupyterLab, the editor writes it into this call as you work.
    Without `controls` there is only dragging, with undo and redo.
    """
    return Editor(load(Graph() if model is None else model), history, dict(options), controls)


@checked
class Editor(Stepper):
    _fed: tuple[object, Inputs]  # with the graph's inputs that they were given for
    _plan: Plan | None  # which the next change is priced against

    def __init__(
        self, source: Model, history: str | Mapping[str, Any] | None, options: Any, controls: bool = True
    ) -> None:
        self._begin(source, options, history)
        self._unclaimed = list(self._history.now.entries)  # the code that made one may be about to make it again
        shell = get_ipython()
        calls = calls_of_edit(shell.history_manager.input_hist_raw[-1]) if shell else []
        self._call, self._is_in_a_notebook = calls[0] if len(calls) == 1 else None, bool(shell)
        self._flow, what_ifs = self._planned(self._history.now)
        super().__init__(what_ifs.original, what_ifs, "planned", controls, diagnosis=True)
        self._remember_plan(self.trace)
        self.view.outcome = {"text": self._breakage() or HINTS[self._has_controls], "bad": bool(self._flow.broken)}
        self.view.tell()

    @property
    def model(self) -> Model:
        """The result of the edits. There is none while a node is broken."""
        if self._flow.broken:
            raise UsageError(f"{self._breakage()} Mend that node, or undo the edit.")
        return self._flow.model

    @property
    def history(self) -> str:
        """Every edit and what-if as JSON, for `edit(model, history=...)`."""
        return self._history.saved()

    def apply(self, do: str, node: str | None = None, **details: Any) -> None:
        """Make an edit, such as `apply("set", "conv2", filters=8)`. docs/editor.md lists them."""
        self._enter({"do": do, **({} if node is None else {"node": node}), **details})

    def undo(self) -> None:
        self._go(self._history.moved(-1), "Undone.")

    def redo(self) -> None:
        self._go(self._history.moved(1), "Redone.")

    def remove(self, entry: Count) -> None:
        """Take one entry out of the history, counted from 0. Later ones that depended on it are skipped."""
        self._go(self._history.without([entry]), "Removed.")

    def cut_down(self) -> None:
        """Keep only the nodes that show the first fault."""
        self._enter(cutting_down(self._flow, self._options(self._history.now)))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `model` as a .tflite file, but never over the one that it came from."""
        return write_atomically(path, flatbuffer(self.model), self.model.origin.sources)

    def what_if(self, **options: Unpack[RunOptions]) -> None:
        given: Given = dict(options)
        if "inputs" in given:
            self.open_inputs(given.pop("inputs"))
        if given:
            self._enter({"do": WHAT_IF, **by_key(self._flow, given, self.trace.labels)})

    def move(self, tensor: TensorLike, offset: int) -> None:
        moved = by_key(self._flow, {"offsets": {self._find(tensor): offset}}, self.trace.labels)
        self._enter({"do": WHAT_IF, "also": True, **moved})

    def reset(self) -> None:
        """Remove every what-if. The edits stay."""
        numbers = [number for number, entry in enumerate(self._history.now.entries) if entry["do"] == WHAT_IF]
        self._go(self._history.without(numbers), "Reset.")

    def open_model(self, model: ModelLike, name: str = "model") -> None:
        """Edit another model, with the same budget and board. The cell keeps the edits of the first."""
        first, changes = self._variations().for_another_model()
        source, options = load(model, name), combined(first, first, changes)
        Variations(source, options | {"invocations": 0})  # so that a refusal changes nothing
        self._begin(source, options, None)
        self._call, self._plan, self.selected = None, None, None
        self.clear_breakpoints()
        self._go(self._history, "")

    def open_inputs(self, inputs: Inputs) -> None:
        """They are fed for as long as the graph's inputs stay as they are."""
        old, self._fed = self._fed, (_inlets(self._flow.model), inputs)
        try:
            self._go(self._history, "")
        except BaseException:
            self._fed = old
            raise

    def _begin(self, source: Model, options: Given, history: str | Mapping[str, Any] | None) -> None:
        draft = GraphDraft.of(replace(source.stored, content=flatbuffer(source.stored)))
        self._history, self._first = History.restored(draft, history), by_key(Flow(draft), options)
        self._fed = None, None
        self._added: str | None = None
        self._is_fresh = True  # until the model has been drawn

    def _enter(self, entry: Edit, is_by_code: bool = True) -> None:
        if is_by_code and entry in self._unclaimed:
            self._unclaimed.remove(entry)
            return
        history = self._history.leading_to(self._history.now.then(entry))
        self._go(history, f"{_in_words(entry)}.", entry.get("name") if "layer" in entry else None)

    def _options(self, stage: Stage) -> Given:
        what_ifs = (entry for entry in stage.entries if entry.get("do") == WHAT_IF)
        return reduce(partial(_with_what_if, self._first), what_ifs, self._first)

    def _planned(self, stage: Stage) -> tuple[Flow, Variations]:
        flow = Flow(stage.draft)
        inputs = {"inputs": self._fed[1]} if self._fed[0] == _inlets(flow.model) else {}
        return flow, Variations(flow.model, for_model(flow, self._options(stage)) | inputs)

    @in_bulk()
    def _go(self, history: History, words: str, added: str | None = None) -> None:
        """Plan first, so that a refusal changes nothing."""
        flow, what_ifs = self._planned(history.now)
        old, new, before = self.trace, what_ifs.original, self._plan
        kept = self._history, self._flow, self._what_ifs, self._plan
        self._history, self._flow, self._what_ifs, self._added = history, flow, what_ifs, added
        self._remember_plan(new)
        price = price_of_change(before, self._plan) if before and self._plan and words else ""
        notice = {
            "text": f"{words} {self._breakage() or price}".strip() or HINTS[self._has_controls],
            "bad": bool(flow.broken),
        }
        notice["was"] = former_places(old, new) if price else []
        is_planned = (self._is_fresh or self.step >= old.allocated) and not new.has_failed
        try:
            self._show(new, new.allocated if is_planned else same_moment(old, self.step, new), notice)
        except BaseException:  # such as an interrupt
            self._history, self._flow, self._what_ifs, self._plan = kept
            raise

    def _remember_plan(self, trace: Trace) -> None:
        self._plan = None if trace.has_failed or self._flow.broken else plan_of(trace)

    def _breakage(self) -> str:
        draft = self._flow.draft
        return next((f"{_name(draft, at)} is broken. {why}" for at, why in self._flow.broken.items()), "")

    def _controls(self, trace: Trace) -> list[dict[str, Any]]:
        return [control for control in super()._controls(trace) if control["option"] not in EDITED_INSTEAD]

    def _listings(self) -> list[tuple[str, str]]:
        edits = ("These edits, for arenalab.edit()", as_argument(self.history))
        return [edits] if self._flow.broken else [*super()._listings(), edits]

    def _serve(self, request: dict[str, Any]) -> dict[str, Any] | None:
        match request:
            case {"action": "edit", "edit": {**entry}}:
                self._enter(entry, is_by_code=False)  # type: ignore[arg-type]
            case {"action": "undo" | "redo" | "cut_down" as action}:
                getattr(self, action)()
            case {"action": "remove", "number": number}:
                self.remove(number)
            case {"action": "save"}:
                name = f"{Path(self.model.name).stem}_edited.tflite"
                return {"name": name, "content": b64encode(flatbuffer(self.model)).decode()}
            case {"action": "write history", "cells": cells}:
                self._unclaimed = []
                self._refresh_still()
                for number, cell in enumerate(cells if self._call else []):
                    if text := with_history(cell, self._call, self.history):  # type: ignore[arg-type]
                        return {"cell": number, "text": text}
                return {} if self._is_in_a_notebook else {"cell": -1}
        return None

    def _extras(self, trace: Trace) -> dict[str, Any]:
        flow, history, draft = self._flow, self._history, self._flow.draft
        layers = () if trace.has_failed or not self._is_fresh else Costs(plan_of(trace)).layers
        peak = max((each for each in layers if not each.subgraph), key=lambda each: each.live_bytes or 0, default=None)
        results = {
            draft.keys[index]: {
                "name": printable(draft.label(index)),
                "index": flow.numbers.get(index),
                "shape": wording.shape(flow.tensors[index].shape) if place in flow.nodes else "",
            }
            for index, place in draft.writers.items()
        }
        editing = {
            "palette": {layer: template(layer)[0].inputs.count(0) for layer in PALETTE},
            "choices": CHOICES,
            "nodes": _nodes(flow),
            "results": results,
            "added": self._added,
            "peak": peak and peak.node,  # which is chosen at first
            "entries": [(_in_words(each), history.now.skipped.get(n)) for n, each in enumerate(history.now.entries)],
            "canUndo": history.at > 0,
            "canRedo": history.at + 1 < len(history.stages),
        }
        self._is_fresh = False
        return {"editing": editing | {"hasControls": self._has_controls}}


def _nodes(flow: Flow) -> list[dict[str, Any]]:
    draft, outputs, random, found = flow.draft, set(results_of(flow.draft)), set(sizing_mark(flow.model).random), []
    numbers = {node.outputs: number for number, node in enumerate(flow.model.main.nodes)}
    for place, each in enumerate(draft.nodes):
        node = flow.nodes.get(place, each.node)
        settings = settings_of(node, flow.tensors if place in flow.nodes else draft.tensors)
        settings |= {name: value for name, value in each.settings.items() if name in settings}
        found.append(
            {
                "key": each.key,
                "name": _name(draft, place),
                "op": None if each.is_input else printable(node.op),
                "node": numbers.get(tuple(flow.numbers.get(index, -1) for index in node.outputs)),
                "inputs": [
                    (n, draft.keys[index]) for n, index in enumerate(each.node.inputs) if index in draft.writers
                ],
                "nextInput": len(node.inputs) if node.op in ANY_NUMBER_OF_INPUTS else None,
                "outputs": [draft.keys[index] for index in node.outputs],
                "settings": {k: wording.shape(v) if isinstance(v, tuple) else str(v) for k, v in settings.items()},
                "isOutput": not outputs.isdisjoint(node.outputs[:1]),
                "isRandom": any(flow.tensors[index].name in random for index in node.inputs),
                "isLeftOut": place not in flow.nodes,
                "broken": flow.broken.get(place),
            }
        )
    return found


def _name(draft: GraphDraft, place: int) -> str:
    each = draft.nodes[place]
    return printable(draft.label(each.node.outputs[0]) if each.node.outputs else each.key)


def _inlets(model: Model) -> object:
    return [(index, model.main.tensors[index]) for index in model.main.inputs]


def _with_what_if(first: Given, options: Given, entry: Edit) -> Given:
    """With "also", its offsets are added to those in force. A history never names a file to read."""
    changes = {name: value for name, value in entry.items() if name not in ("do", "also", "inputs")}
    if entry.get("also"):
        changes["offsets"] = {**(options.get("offsets") or {}), **changes.get("offsets", {})}
    return combined(first, options, changes)


def _in_words(entry: Edit) -> str:
    if entry.get("do") != WHAT_IF:
        return in_words(entry)
    name, value = next(((name, value) for name, value in entry.items() if name not in ("do", "also")), ("nothing", ""))
    return printable(f"What if {name.replace('_', ' ')} = {getattr(value, '__name__', value)}")

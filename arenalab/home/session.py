"""The Python behind one open page. It runs in the browser or behind a socket, and web/relay.js talks to either."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from arenalab.analysis.plans.planning import plan_of
from arenalab.api.planning import advised
from arenalab.common.errors import ArenalabError, UsageError
from arenalab.graph.model import Model
from arenalab.home.boards import OFFERED, board_of, options_for
from arenalab.home.links import Link, link_text, read_link, source_of, within_bounds
from arenalab.home.products import firmware_folder, optimized_model, product
from arenalab.trace.trace import Trace
from arenalab.views.editor import Editor
from arenalab.views.requests import Requests

FIRST_EXAMPLE = "tour"
UNDRAWN = ("layout", "still", "tabbable", "tooltip")  # the traits that only a notebook reads

_briefs: WeakKeyDictionary[Trace, dict[str, str]] = WeakKeyDictionary()  # since every step asks for the verdict


class PageSession(Requests):
    """The stepper's requests, and those of the bar above it.

    `example` is `arenalab.example`, and `send` takes a message for the page. It opens on `model`, or else on the tour.
    """

    _stepper: Editor

    def __init__(self, example: Callable[..., Any], send: Callable[[str], None], model: Model | None = None) -> None:
        self._example, self._send = example, send
        super().__init__(Editor(model or source_of(FIRST_EXAMPLE, example), None, {}))
        self._examples = {} if model else {FIRST_EXAMPLE: self._source}  # the last that was opened
        self._clear_the_notice()
        self._buffers: list[memoryview] = []
        self._sent: dict[str, Any] = {}

    def receive(self, message: str | bytes) -> None:
        """JSON with the `traits` that the page sets and perhaps a `request`, or ahead of that, the request's bytes."""
        if not isinstance(message, str):
            self._buffers = [memoryview(message)]
            return
        data, buffers, self._buffers = json.loads(message), self._buffers, []
        with suppress(ArenalabError):  # a click may have crossed the edit that took its tensor away
            self._stepper.view.set_state(data["traits"])
        reply = self.answer(data["request"], buffers) if "request" in data else None
        known, self._sent = self._sent | data["traits"], self.traits()
        changed = {name: value for name, value in self._sent.items() if name not in known or known[name] != value}
        self._send(json.dumps({"traits": changed, "reply": reply}))

    def traits(self) -> dict[str, Any]:
        """The widget's, and `bar` for web/bar.js."""
        view = self._stepper.view
        own = view.get_state([name for name in view.keys if not name.startswith("_") and name not in UNDRAWN])
        return own | {"bar": self._bar()}

    def close(self) -> None:
        self._stepper.close()

    def _serve(self, request: dict[str, Any], buffers: Sequence[memoryview]) -> dict[str, Any] | None:
        editor = self._stepper
        match request:
            case {"action": "board", "name": name}:
                editor.what_if(**options_for(name))
                self._clear_the_notice()
            case {"action": "budget", "size": size}:
                editor.what_if(budget=size.strip() or None)
                self._clear_the_notice()
            case {"action": "example", "name": name}:
                editor.open_model(source_of(name, self._example))
                self._examples = {name: self._source}
                self._clear_the_notice()
            case {"action": "resume", "work": work}:
                self._resume(**work)
            case {"action": "follow", "link": text}:
                link = read_link(text)
                with within_bounds(link, source_of(link.example, self._example)):
                    self._resume(*link)
            case {"action": "link"}:
                return {"text": self._link()}
            case {"action": "advice"}:
                return {"report": str(advised(editor.trace).verdict)}
            case {"action": "optimize"}:
                return optimized_model(editor.model, editor.trace.settings, self._tell)
            case {"action": "firmware"}:
                return firmware_folder(editor.model, editor.trace.settings)
            case {"action": "page"}:
                return product(editor.trace.model, ".html", editor.to_html().encode())
            case _:
                source, reply = self._source, super()._serve(request, buffers)
                if self._source is not source:
                    self._clear_the_notice()
                    return {"isModel": True}  # so the page keeps the file, for a reload
                return reply
        return None

    @property
    def _source(self) -> Model:
        return self._stepper._history.stages[0].draft.source

    @property
    def _work(self) -> dict[str, Any]:
        """All that `_resume` takes but the step. With a user's file, there is no example."""
        name = next((name for name, source in self._examples.items() if source is self._source), None)
        return {"example": name, "options": self._stepper._first, "history": json.loads(self._stepper.history)}

    def _resume(self, example: str | None, options: dict[str, Any], history: dict[str, Any], step: int) -> None:
        """With no example, of the model that is open."""
        editor = Editor(self._source if example is None else source_of(example, self._example), history, options)
        editor.go_to(min(step, len(editor.trace) - 1))
        self.close()
        self._stepper = editor
        self._examples = {} if example is None else {example: self._source}
        self._clear_the_notice()

    def _link(self) -> str:
        """What was undone stays behind. A link is tried first, so that none is handed out that would be refused."""
        work, history = self._work, self._work["history"]
        if work["example"] is None:
            raise UsageError("A link never carries your own file. To share this model, download it as a page.")
        done = history["entries"][: len(history["entries"]) - history["undone"]]
        link = Link(work["example"], work["options"], history | {"entries": done, "undone": 0}, self._stepper.step)
        with within_bounds(read_link(text := link_text(link)), self._source):
            Editor(self._source, link.history, link.options).close()
        return text

    def _clear_the_notice(self) -> None:
        """The bar has the verdict, and the hint about the editor's pane is wanted only while the graph is empty."""
        if self._stepper.trace.model.main.nodes and not self._stepper.view.outcome["bad"]:
            self._stepper.view.outcome = {}
            self._stepper.view.tell()

    def _tell(self, text: str) -> None:
        self._send(json.dumps({"progress": text}))

    def _bar(self) -> dict[str, Any]:
        settings = self._stepper.trace.settings
        return {
            "board": board_of(settings),
            "boards": OFFERED,
            "budget": _size_text(settings.budget),
            "examples": self._example(),
            "verdict": self._verdict(),
            "work": self._work,
        }

    def _verdict(self) -> dict[str, str] | None:
        """A graph with a broken node has none, nor has an empty one."""
        editor = self._stepper
        if editor._flow.broken or not editor.model.main.nodes:
            return None
        if editor.trace not in _briefs:
            verdict = plan_of(editor.trace).verdict
            reasons = " ".join(obstacle.text for obstacle in verdict.obstacles)
            _briefs[editor.trace] = {"outcome": verdict.outcome, "headline": verdict.headline, "reasons": reasons}
        return _briefs[editor.trace]


def _size_text(size: int | None) -> str:
    return "" if size is None else f"{size:,}" if size % 1024 else f"{size // 1024:,} KiB"

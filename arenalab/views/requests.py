"""What the browser asks of Python. web/kernel.js sends a request, and waits for its one reply."""

from collections.abc import Sequence
from typing import Any

from arenalab import limits
from arenalab.analysis.explain.element import explain_element
from arenalab.analysis.explain.why import Why
from arenalab.common.errors import ArenalabError
from arenalab.common.sizes import parse_shape, parse_size
from arenalab.common.wording import printable
from arenalab.graph.model import TensorId
from arenalab.views.controls import option_from


class Requests:
    def __init__(self, stepper: Any) -> None:
        self._stepper = stepper
        self._upload = bytearray()

    def answer(self, request: dict[str, Any], buffers: Sequence[memoryview] = ()) -> dict[str, Any]:
        """An exception raised by a click would go unseen to the log, so it is shown in the stepper."""
        try:
            reply = self._serve(request, buffers) or {}
        except (Exception, KeyboardInterrupt) as error:  # a learner's planner or rule may raise anything
            text = str(error) if isinstance(error, ArenalabError) else f"Stopped by {error!r}."
            self._tell("Interrupted." if isinstance(error, KeyboardInterrupt) else text, bad=True)
            reply = {"failed": True}
        return {"id": request.get("id"), **reply}

    def _serve(self, request: dict[str, Any], buffers: Sequence[memoryview]) -> dict[str, Any] | None:
        stepper = self._stepper
        match request:
            case {"action": "set", "option": option, "value": value}:
                stepper.what_if(**option_from(stepper.trace, option, value))
            case {"action": "reset"}:
                stepper.reset()
            case {"action": "move", "tensor": tensor, "offset": offset}:
                stepper.move(tuple(tensor), parse_size(str(offset), least=0))
            case {"action": "keep", "tensor": tensor}:
                stepper.what_if(keep=(*stepper.trace.settings.keep, TensorId(*tensor)))
            case {"action": "price", "tensor": tensor}:
                self._tell(Why(stepper.trace).price_of_keeping(TensorId(*tensor)).text)
            case {"action": "explain", "step": step, "tensor": tensor, "element": element}:
                at = parse_shape(element) if isinstance(element, str) else element
                told = explain_element(stepper.trace, step, TensorId(*tensor), at)
                return {"html": told._repr_html_(), "index": told.index, "shape": told.shape}
            case {"action": "begin upload", "name": name, "size": bytes_}:
                self._upload = bytearray()
                limits.enforce("upload_bytes", bytes_, f"Bytes in {printable(name)}")
            case {"action": "upload"}:
                self._upload += buffers[0]
            case {"action": "open", "name": name}:
                content, self._upload = self._upload, bytearray()
                stepper.open_model(content, name)
        return None

    def _tell(self, text: str, bad: bool = False) -> None:
        """The outlines of the what-if in force stay."""
        view = self._stepper.view
        view.notice = view.notice | {"text": text, "bad": bad}

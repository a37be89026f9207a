"""What the browser asks of Python. web/kernel.js sends a request, and waits for its one reply."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from io import BytesIO
from typing import Any

from arenalab import limits
from arenalab.analysis.explain.why import Why
from arenalab.analysis.record.input_file import InputFile
from arenalab.common.errors import ArenalabError, ModelError, UsageError
from arenalab.common.sizes import parse_shape, parse_size
from arenalab.common.wording import printable
from arenalab.graph.containers.unwrapping import model_names, unwrap
from arenalab.graph.model import TensorId
from arenalab.views.controls import option_from
from arenalab.views.feeding import changed, is_input


class Requests:
    def __init__(self, stepper: Any) -> None:
        self._stepper = stepper
        self._upload = bytearray()

    def answer(self, request: dict[str, Any], buffers: Sequence[memoryview] = ()) -> dict[str, Any]:
        """An exception raised by a click would go unseen to the log, so it is shown in the stepper."""
        if request.get("action") != "write history":  # which follows every other request, whose notice must stay
            self._stepper.view.tell()
        try:
            reply = self._serve(request, buffers) or {}
        except (Exception, KeyboardInterrupt) as error:  # a learner's planner or rule may raise anything
            text = str(error) if isinstance(error, ArenalabError) else f"Stopped by {error!r}."
            self._stepper.view.tell("Interrupted." if isinstance(error, KeyboardInterrupt) else text, bad=True)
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
                stepper.view.tell(Why(stepper.trace).price_of_keeping(TensorId(*tensor)).text)
            case {"action": "enter", "step": step, "element": element, "line": line, "towards": towards}:
                at = parse_shape(element) if isinstance(element, str) else element
                spot = stepper.view.depths.enter(step, at, line, towards)
                stepper.view.book = stepper.view.depths.book
                return {"spot": spot._asdict()}  # the browser goes there, after any move of its own that is on the way
            case {"action": "begin upload", "name": name, "size": bytes_}:
                self._upload = bytearray()
                limits.enforce("upload_bytes", bytes_, f"Bytes in {printable(name)}")
            case {"action": "upload"}:
                self._upload += buffers[0]
            case {"action": "open", "name": name}:
                return self._open(name, request.get("type", ""), request.get("choice"))
            case {"action": "feed", "option": option, "value": value}:
                stepper.open_inputs(changed(stepper.inputs, option, value))
            case {"action": "python"}:
                return {"listings": stepper._listings()}
            case _:
                return stepper._serve(request)
        return None

    def _open(self, name: str, media_type: str, choice: int | None) -> dict[str, Any] | None:
        """The file that was uploaded. The reply may ask which of several is meant, or for a picture's pixels."""
        stepper, content = self._stepper, bytes(self._upload)
        if feeds := is_input(content, media_type):
            if media_type.startswith("image/") and not find_spec("PIL"):
                return {"wantsPixels": True}
            ids = stepper.trace.model.input_ids
            question, names = f"Which input is {name} for?", [stepper.trace.labels[id] for id in ids]
            if not ids:
                raise UsageError(f"The model has no input for {printable(name)} to go into.")
        else:
            question, names = f"Which model of {name}?", _models_in(content)
        if len(names) > 1 and choice is None:
            return {"question": printable(question), "choices": list(map(printable, names))}
        self._upload, chosen = bytearray(), choice or 0
        if feeds:
            others = stepper.inputs if isinstance(stepper.inputs, dict) else {}
            stepper.open_inputs(others | {ids[chosen]: InputFile(content, name)})
        elif len(names) > 1:
            stepper.open_model(unwrap(BytesIO(content), name, wanted=names[chosen])[0], f"{name}:{names[chosen]}")
        else:
            stepper.open_model(content, name)
        return None


def _models_in(content: bytes) -> list[str]:
    with suppress(ModelError):  # loading it says what is wrong, with the file's name
        return model_names(BytesIO(content))
    return []

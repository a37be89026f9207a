"""From whatever a user holds to a valid `Model`."""

import os
from pathlib import Path
from typing import Protocol, runtime_checkable

from arenalab.errors import ModelError, UsageError
from arenalab.graph.bulk import in_bulk
from arenalab.graph.containers import unwrap
from arenalab.graph.model import Model
from arenalab.graph.reader import read
from arenalab.graph.validation import validate
from arenalab.wording import printable


@runtime_checkable
class Buildable(Protocol):
    def build(self) -> Model: ...


ModelLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Model | Buildable


@in_bulk()
def load(model: ModelLike, name: str = "model") -> Model:
    """Read and check a path, `.tflite` bytes (which are then called `name`) or a built graph."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str | os.PathLike):
        name, model = Path(model).name, _read_file(model)
    try:
        if isinstance(model, bytes | bytearray | memoryview):
            loaded = read(unwrap(bytes(model)), name)
        elif isinstance(model, Buildable):
            loaded = model.build()
        else:
            raise UsageError(f"A model is a path, .tflite bytes or an arenalab.Graph, not {type(model).__name__}.")
        validate(loaded)
    except ModelError as error:
        raise ModelError(f"Cannot open {printable(name)}: {error}.") from None
    return loaded


def _read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(os.path.expanduser(path)).read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise ModelError(
            f"Cannot open {printable(str(path))}: {cause.lower()}. Give the path of a .tflite file."
        ) from None

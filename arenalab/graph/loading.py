"""From whatever a user holds to a valid `Model`."""

import io
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from arenalab.common.arguments import checked
from arenalab.common.bulk import in_bulk
from arenalab.common.errors import ModelError, UsageError
from arenalab.common.wording import printable
from arenalab.graph.containers.unwrapping import model_names, unwrap
from arenalab.graph.flatbuffer.reader import read
from arenalab.graph.model import Model, Origin
from arenalab.graph.validation import validate


@runtime_checkable
class Buildable(Protocol):
    def build(self) -> Model: ...


ModelLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Model | Buildable


class NamedBytes(bytes):
    """A file's bytes that remember which model they are, for titles and messages."""

    name = "model"


@checked
@in_bulk()
def load(model: ModelLike, name: str = "model") -> Model:
    """Read and check a path, a file's bytes (which are then called `name`) or a built graph.

    `PATH:NAME` is one of the models in a bundle, or in a C file that has several.
    """
    if isinstance(model, Model):
        return model
    try:
        if isinstance(model, str | os.PathLike):
            path, wanted = _split(os.path.expanduser(model))
            name = f"{path.name}:{wanted}" if wanted else path.name
            loaded = _parsed(*_read_file(path, wanted), name)
        elif isinstance(model, bytes | bytearray | memoryview):
            name = model.name if isinstance(model, NamedBytes) else name
            loaded = _parsed(*unwrap(io.BytesIO(bytes(model)), name), name)
        elif isinstance(model, Buildable):
            loaded = model.build()
        else:
            raise UsageError(f"A model is a path, .tflite bytes or an arenalab.Graph, not {type(model).__name__}.")
        validate(loaded)
    except ModelError as error:
        raise ModelError(f"Cannot open {printable(name)}: {error}.") from None
    except OSError as error:
        where, cause = printable(str(error.filename or model)), (error.strerror or str(error)).lower()
        raise ModelError(f"Cannot open {where}: {cause}. Give the path of a .tflite file.") from None
    return loaded


def bundled(model: ModelLike) -> list[str]:
    """For the path of a `.litertlm`, that of each model in it. What is wrong with a file is left for `load` to say."""
    if isinstance(model, str | os.PathLike) and (path := os.path.expanduser(model)).lower().endswith(".litertlm"):
        with suppress(ModelError, OSError, ValueError), open(path, "rb") as file:
            return [f"{path}:{name}" for name in model_names(file)]
    return []


def _split(path: str) -> tuple[Path, str]:
    """The file, and the name that follows it after a colon. A file with a colon in its own name comes first."""
    for colon in reversed(list(re.finditer(":", f"{path}:"))):
        if os.path.isfile(path[: colon.start()]):
            return Path(path[: colon.start()]), path[colon.end() :]
    return Path(path), ""


def _read_file(path: Path, wanted: str) -> tuple[bytes, Origin]:
    if "\0" in str(path):
        raise ModelError("its path has a null byte. Give the path of a .tflite file, or its bytes")
    with path.open("rb") as file:
        return unwrap(file if file.seekable() else io.BytesIO(file.read()), path.name, path, wanted)


def _parsed(content: bytes, origin: Origin, name: str) -> Model:
    return replace(read(content, name), origin=origin)

"""A changed model's way back to a file, in the form that the file's suffix asks for."""

import os
from pathlib import Path
from typing import NamedTuple

from arenalab.common.errors import ModelError, UsageError
from arenalab.common.files import OVERWRITE, destination, write_atomically
from arenalab.common.wording import printable
from arenalab.graph.c_writer import C_SUFFIXES, HEADER_SUFFIXES, c_array, identifier, rewritten
from arenalab.graph.containers.bundles import BUNDLE_SUFFIXES
from arenalab.graph.containers.c_reader import CArray, is_flatbuffer
from arenalab.graph.containers.unwrapping import unwrap
from arenalab.graph.flatbuffer.patching import Patched
from arenalab.graph.model import Origin


class ModelFile(NamedTuple):
    path: Path
    is_c_source: bool
    array: CArray | None  # the one whose text is to hold the model


def model_destination(out: str | os.PathLike[str], origin: Origin, overwrite: bool) -> ModelFile:
    """`out`, if the model can go there with nothing lost. `overwrite` gives up the old model, but nothing around it."""
    path = destination(out)
    is_input = any(source.is_at(path) for source in origin.sources[:1])
    if origin.held_in == "bundle" and (is_input or path.suffix.lower() in BUNDLE_SUFFIXES):
        cause = "bundles are only read, since they run on LiteRT, which ignores a stored plan"
        cure = "For Micro, write the model to a .tflite file or a C array"
    elif is_input and origin.held_in == "include":
        cause, cure = "it only includes the model", f"Write to {printable(str(origin.sources[-1].path))} instead"
    elif is_input and origin.array and not _is_c_source(path, origin):
        cause, cure = "it is C source, which a flatbuffer would replace", "Choose another file, or end its name in .cc"
    else:
        destination(path, () if overwrite else origin.sources, OVERWRITE.format("overwrite"))
        if not is_input and (array := _array_to_replace(path)):
            return ModelFile(path, True, array)
        return ModelFile(path, _is_c_source(path, origin), origin.array)
    raise UsageError(f"Cannot write {printable(str(path))}: {cause}. {cure}.")


def _array_to_replace(path: Path) -> CArray | None:
    """Only a model is ever replaced: a whole flatbuffer, or the one array in a file of source."""
    name = printable(str(path))
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        with path.open("rb") as file:
            if is_flatbuffer(file.read(8)):
                return None
            file.seek(0)
            array = unwrap(file, path.name)[1].array
    except (ModelError, OSError):
        array = None
    if array is None:
        raise UsageError(f"Cannot write {name}: it exists and is not a model. Choose another file, or remove this one.")
    return array


def save(model: Patched, where: ModelFile) -> list[str]:
    """Returns notes on what is left for the user to do."""
    path = where.path
    if not where.is_c_source:
        write_atomically(path, model.pieces())
        return []
    if where.array:
        file, notes = rewritten(where.array, bytes(model))
        write_atomically(path, file)
        return notes
    name, is_header = identifier(f"{path.stem}.tflite"), path.suffix.lower() in HEADER_SUFFIXES
    write_atomically(path, c_array(bytes(model), name, header=is_header))
    return []


def _is_c_source(path: Path, origin: Origin) -> bool:
    """A suffix that says nothing, such as .txt, means a C array if the input was one and had that suffix too."""
    own = {source.path.suffix.lower() for source in origin.sources if origin.array} - {".tflite"}
    return path.suffix.lower() in {*C_SUFFIXES, *own}

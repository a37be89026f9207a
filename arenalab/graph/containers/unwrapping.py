"""Finding the flatbuffer in what people bring, or saying what they brought instead."""

import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from arenalab.common.errors import ModelError
from arenalab.common.files import Source
from arenalab.common.wording import count, listing, printable
from arenalab.graph.containers.bundles import litertlm_members, zip_members
from arenalab.graph.containers.c_reader import (
    CArray,
    Include,
    arrays_in,
    includes_in,
    is_binary,
    is_flatbuffer,
    may_hold_an_array,
    only_declares,
    read_source,
)
from arenalab.graph.model import Origin

_CONVERT = "Convert it to .tflite first"
_LOOKALIKES = (
    (rb"\s*\Z", "it is empty. Download or export it again"),
    (rb"version https://git-lfs", "it is a Git LFS pointer, not the model. Run `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!--|!doctype|html|head|\?xml)", "it is a web page. Download the raw file instead"),
    (
        rb'(\xef\xbb\xbf)?\s*\{\s*"',
        "it is JSON, such as a server's reply or a TensorFlow.js model. Give a .tflite file",
    ),
    (rb"\x89HDF", f"it is a Keras HDF5 file. {_CONVERT}"),
    (rb"(?s)PK\x03\x04.{26}(metadata\.json|config\.json)", f"it is a Keras archive. {_CONVERT}"),
    (rb"(?s)PK\x03\x04.{26}[^/]{1,200}/data\.pkl", f"it is a PyTorch checkpoint. {_CONVERT}"),
    (rb"\x1f\x8b", "it is compressed with gzip. Unpack it and open the .tflite file inside"),
    (rb"(?s)\x08[\x01-\x20][\x12\x1a\x28\x3a\x42]", f"it looks like an ONNX or other protobuf model. {_CONVERT}"),
    (rb"(?s).{1,7}\Z", "it is cut short after a few bytes. Download or export it again"),
)
_NO_MODEL = "it is not a model: it has no TFL3 identifier. Give a .tflite file, or a C array of one"
_TELLING_BYTES = 4096
_LONG_TEXT = 2**18
_MOST_LISTED = 16


class FoundModel(NamedTuple):
    """One of the models in a file."""

    name: str
    read: Callable[[], bytes]
    origin: Origin


def unwrap(file: IO[bytes], name: str, path: Path | None = None, wanted: str = "") -> tuple[bytes, Origin]:
    """The `.tflite` bytes in `file`, which is called `name`. `wanted` names one model among several."""
    start, sources = file.read(_TELLING_BYTES), (Source.at(path),) if path else ()
    if is_flatbuffer(start):
        if wanted:
            raise ModelError(f"it is a single model, not a bundle. Leave out {printable(f':{wanted}')}")
        return _whole(file), Origin(sources)
    found = _choose(_named(list(_candidates(file, start, path))), name, wanted)
    return found.read(), found.origin._replace(sources=sources + found.origin.sources)


def model_names(file: IO[bytes]) -> list[str]:
    """Those that `unwrap` takes as `wanted`. A plain `.tflite` has none."""
    start = file.read(_TELLING_BYTES)
    return [] if is_flatbuffer(start) else list(_named(list(_candidates(file, start, None))))


def _candidates(file: IO[bytes], start: bytes, path: Path | None) -> Iterator[FoundModel]:
    for pattern, verdict in _LOOKALIKES:
        if re.match(pattern, start):
            raise ModelError(verdict)
    if start.startswith(b"LITERTLM"):
        members, kind = list(litertlm_members(file)), "a .litertlm bundle"
    elif re.match(rb"\0{0,64}PK\x03\x04", start):  # MediaPipe pads the front, to align the first model
        members, kind = list(zip_members(file)), "a zip archive"
    elif is_binary(start) or _is_other_text(start + file.read(_LONG_TEXT)):  # either may be too large to read
        raise ModelError(_NO_MODEL)
    else:
        yield from _in_c_source(_whole(file), path)
        return
    if not members:
        raise ModelError(f"it is {kind} with no .tflite model inside. Give a .tflite file, or a bundle that has one")
    yield from (FoundModel(*member, Origin(held_in="bundle")) for member in members)


def _is_other_text(start: bytes) -> bool:
    """Such as a log or a table of data. Short text is simply read."""
    return len(start) > _LONG_TEXT and not may_hold_an_array(start)


def _whole(file: IO[bytes]) -> bytes:
    """Given the length, `read` makes no second copy."""
    length = file.seek(0, io.SEEK_END)
    file.seek(0)
    return file.read(length)


def _named(candidates: list[FoundModel]) -> dict[str, FoundModel]:
    """Namesakes are numbered."""
    counts = Counter(each.name for each in candidates)
    return {each.name + f"#{number}" * (counts[each.name] > 1): each for number, each in enumerate(candidates)}


def _choose(named: dict[str, FoundModel], file_name: str, wanted: str) -> FoundModel:
    """By its name, or by the name's last part or stem if that leaves no doubt."""
    near = [name for name in named if wanted in ("", Path(name).name, Path(name).stem)]
    if wanted in named or len(near) == 1:
        return named.get(wanted) or named[near[0]]
    names = listing(map(printable, named), _MOST_LISTED)
    cause = (
        f"{printable(wanted)!r} is not the name of one of its models"
        if wanted
        else "it holds " + count(len(named), "model")
    )
    raise ModelError(f"{cause}: {names}. Choose one, as in {printable(f'{file_name}:{next(iter(named))}')}")


def _in_c_source(content: bytes, path: Path | None) -> list[FoundModel]:
    source = read_source(content)
    found = [
        FoundModel(array.name, partial(_spelled, array), Origin((), "C array", array)) for array in arrays_in(source)
    ]
    missing = []
    for include in dict.fromkeys(includes_in(source)):
        files = _files_meant(include, path)
        origin = Origin(tuple(map(Source.at, files)), "include")
        candidate = FoundModel(include.path, partial(_included, include, files, path), origin)
        if any(map(_holds_model, files)) or (not files and include.path.endswith(".tflite")):
            found.append(candidate)
        elif not files:
            missing.append(candidate)
    if found or missing:
        return found or missing[:1]
    if only_declares(source):
        raise ModelError("it only declares an array. Give the .c or .cc file that holds the array's bytes")
    raise ModelError(_NO_MODEL)


def _spelled(array: CArray) -> bytes:
    return array.content


def _files_meant(include: Include, source: Path | None) -> list[Path]:
    """The build's search path is not known, so the usual places are tried. Bytes with no path lead to no file."""
    folders = (source.absolute().parent, source.absolute().parent.parent, Path.cwd()) if source else ()
    places = (Path(os.path.realpath(folder / include.path)) for folder in folders)
    files = list(dict.fromkeys(filter(os.path.isfile, places)))
    return files[:1] if include.looks_beside_source else files


def _holds_model(path: Path) -> bool:
    with path.open("rb") as file:
        return is_flatbuffer(file.read(8))


def _included(include: Include, files: list[Path], source: Path | None) -> bytes:
    name, contents = printable(include.path), {file.read_bytes() for file in files}
    if not files:
        where = "is not beside it, a folder above it or in the current folder" if source else "bytes cannot lead to"
        raise ModelError(f"it includes {name}, which {where}. Give that file itself")
    if len(contents) > 1:
        choices = " or ".join(printable(str(file)) for file in files)
        raise ModelError(f"it includes {name}, which may be {choices}. Give the one that your build uses")
    return contents.pop()

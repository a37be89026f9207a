"""The files that a stepper's model is fed, as data for web/answer.js, and changing how they are read."""

from collections.abc import Mapping
from copy import copy
from io import BytesIO
from os import PathLike
from typing import Any

import numpy as np

from arenalab.analysis.record.images import SCALINGS
from arenalab.analysis.record.input_file import InputFile
from arenalab.analysis.record.inputs import Inputs, input_notes
from arenalab.trace.trace import Trace

AUTOMATIC, GIVEN = "automatic", "as given"


def fed(trace: Trace, inputs: Inputs) -> dict[str, Any]:
    """What was done to each file, and for a picture, the choices that there are."""
    notes = input_notes(trace, inputs)
    pictures = filter(_is_picture, _files(inputs) if notes else [])
    if not (file := next(pictures, None)):
        return {"notes": notes, "controls": []}
    named = (name for name, scaling in SCALINGS.items() if scaling == (file.mean, file.std))
    scaling = next(named, AUTOMATIC if file.mean is None and file.std is None else GIVEN)
    rows = [
        ("scaling", "Pixels", scaling, list(dict.fromkeys([AUTOMATIC, *SCALINGS, scaling]))),
        ("fit", "Fit", file.fit, ["stretch", "crop"]),
        ("order", "Order", "BGR" if file.bgr else "RGB", ["RGB", "BGR"]),
    ]
    return {
        "notes": notes,
        "controls": [dict(zip(("option", "label", "value", "choices"), row, strict=True)) for row in rows],
    }


def changed(inputs: Any, option: str, choice: str) -> Any:
    """The same inputs, with every file read another way."""
    if isinstance(inputs, Mapping):
        return {tensor: changed(each, option, choice) for tensor, each in inputs.items()}
    if isinstance(inputs, list | tuple):
        return type(inputs)(changed(each, option, choice) for each in inputs)
    if not (found := _files(inputs)):
        return inputs
    file = copy(found[0])
    if option == "scaling" and choice != GIVEN:
        file.mean, file.std = SCALINGS.get(choice, (None, None))
    elif option == "fit":
        file.fit = "crop" if choice == "crop" else "stretch"
    elif option == "order":
        file.bgr = choice == "BGR"
    return file


def is_input(content: bytes | bytearray, media_type: str) -> bool:
    """As against a model."""
    is_known = content[8:12] == b"WAVE" or content.startswith(np.lib.format.MAGIC_PREFIX)
    return is_known or media_type.startswith(("image/", "audio/"))


def _files(inputs: Any) -> list[InputFile]:
    if isinstance(inputs, Mapping | list | tuple):
        return [file for each in (inputs.values() if isinstance(inputs, Mapping) else inputs) for file in _files(each)]
    return (
        [InputFile(inputs)] if isinstance(inputs, str | bytes | PathLike) else [inputs] * isinstance(inputs, InputFile)
    )


def _is_picture(file: InputFile) -> bool:
    """An .npy is one if it holds bytes as (height, width, channels)."""
    if not file.content.startswith(np.lib.format.MAGIC_PREFIX):
        return file.content[8:12] != b"WAVE"
    array = np.load(BytesIO(file.content))
    return bool(array.dtype == np.uint8 and array.ndim == 3)

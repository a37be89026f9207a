"""A file to feed a model, the input that it is meant for, and what comes of the two."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np

from arenalab import limits
from arenalab.analysis.record.metadata import TensorMetadata
from arenalab.analysis.record.real_values import RealRange
from arenalab.common.arguments import Rule, checked, one_of, whole
from arenalab.common.errors import UsageError
from arenalab.common.wording import printable
from arenalab.graph.elements import Shape
from arenalab.graph.model import TensorSpec

FileLike = str | os.PathLike[str] | bytes | bytearray | memoryview


def _per_channel(given: float | Sequence[float]) -> tuple[float, ...]:
    numbers = np.array(given, float).reshape(-1)
    if not (numbers.size and np.isfinite(numbers).all()):
        raise ValueError
    return tuple(numbers.tolist())


PerChannel = Annotated[float | Sequence[float] | None, Rule("a number, or one for each channel", _per_channel)]


@checked
class InputFile:
    """An image, a WAV or an .npy, as a path or as bytes that are called `name`. A bare path or bytes will do as well.

    An image is stretched to the input's size, or with `fit="crop"` cut to its shape first. The model is given
    (pixel − `mean`) / `std`, for pixels from 0 to 255, in RGB order unless `bgr`. Sound is taken from `start` seconds
    on, at the model's `sample_rate`. What is left out comes from the model's metadata, or is assumed.
    """

    def __init__(
        self,
        source: FileLike,
        name: str = "",
        *,
        mean: PerChannel = None,
        std: PerChannel = None,
        fit: Annotated[Literal["stretch", "crop"], one_of("stretch", "crop")] = "stretch",
        bgr: bool = False,
        sample_rate: Annotated[int | None, whole(100, 768_000)] = None,
        start: float = 0.0,
    ) -> None:
        if isinstance(source, str | os.PathLike):
            self.name, self.content = name or Path(source).name, _read(Path(source).expanduser())
        elif isinstance(source, bytes | bytearray | memoryview):
            self.name, self.content = name or "the file", bytes(source)
        else:
            raise UsageError(f"An input file is a path or bytes, not {type(source).__name__}.")
        self.mean, self.std, self.fit, self.bgr = mean, std, fit, bgr
        self.sample_rate, self.start = sample_rate, start

    def __repr__(self) -> str:
        return f"<InputFile {self.name!r}>"


@dataclass(frozen=True)
class Inlet:
    """All that is known of the input that a file is meant for."""

    label: str
    spec: TensorSpec
    shape: Shape  # after any resize
    metadata: TensorMetadata = field(default_factory=TensorMetadata)
    calibrated: RealRange | None = None

    def is_open(self, axis: int) -> bool:
        """Whether the model leaves this length to the caller, who has not chosen one."""
        signature = self.spec.shape_signature or self.spec.shape
        return self.shape[axis] == 1 and len(signature) == len(self.shape) and signature[axis] == -1


class Fed(NamedTuple):
    samples: Sequence[np.ndarray]  # as the input stores them. Only an .npy can hold more than one
    done: str  # what was done to the file, in sentences
    assumed: str = ""  # what the model does not say, and how to choose otherwise


class Unusable(Exception):
    """Why a file cannot feed an input: the end of a sentence that names both."""


def _read(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not a file")
        limits.enforce("upload_bytes", path.stat().st_size, f"Bytes in {printable(str(path))}")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        raise UsageError(f"Cannot open {printable(str(path))}: {cause}. Give an image, a WAV or an .npy.") from None

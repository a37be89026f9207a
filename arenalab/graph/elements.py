"""Element types: their sizes, and how a constant's bytes become an array."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

import numpy as np

Shape = tuple[int, ...]

_PLAIN = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128"
DTYPES: dict[str, np.dtype] = {name: np.dtype(name) for name in _PLAIN.split()} | {
    "int4": np.dtype("int8"),  # two to a byte in the file, one each once read
    "bfloat16": np.dtype("uint16"),  # NumPy has no such type; these are the raw bits
    "resource": np.dtype("int32"),  # the id of a resource variable
    "string": np.dtype(object),
    "variant": np.dtype(object),
}
UNSIZED = ("string", "resource", "variant")  # a shape does not tell how many bytes these take


def byte_size(type: str, shape: Sequence[int]) -> int:
    if type in UNSIZED:
        return 0
    if type == "int4":
        return (prod(shape) + 1) // 2
    return prod(shape) * DTYPES[type].itemsize


def decode(data: bytes | memoryview, type: str, shape: Shape) -> np.ndarray:
    """A constant's array. Where the layout allows, it is a view into the model's bytes."""
    if type == "string":
        ends = np.frombuffer(data, "<i4", count=prod(shape) + 1, offset=4)  # a count, these offsets, then the text
        return np.array([bytes(data[a:b]) for a, b in pairwise(ends)], object).reshape(shape)
    if type == "int4":
        packed = np.frombuffer(data, np.int8)
        return np.stack([packed << 4 >> 4, packed >> 4], axis=1).ravel()[: prod(shape)].reshape(shape)
    return np.frombuffer(data, DTYPES[type], count=prod(shape)).reshape(shape)


def encode(array: np.ndarray, type: str) -> bytes:
    """The inverse of `decode`."""
    if type == "string":
        texts = [text.encode() if isinstance(text, str) else bytes(text) for text in array.ravel().tolist()]
        ends = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        return np.array([len(texts), *ends], "<i4").tobytes() + b"".join(texts)
    if type == "int4":
        nibbles = np.append(array.ravel(), [0] * (array.size % 2)).astype(np.uint8) & 15
        return (nibbles[0::2] | nibbles[1::2] << 4).tobytes()
    return array.astype(DTYPES[type]).tobytes()

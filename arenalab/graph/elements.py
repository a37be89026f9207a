"""Element types: their sizes, and how a constant's bytes become an array."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

import numpy as np

Shape = tuple[int, ...]

_PLAIN = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128"
DTYPES: dict[str, np.dtype] = {name: np.dtype(name) for name in _PLAIN.split()} | {
    "int2": np.dtype("int8"),  # these three are packed in the file, and take a byte each once read
    "int4": np.dtype("int8"),
    "uint4": np.dtype("uint8"),
    "bfloat16": np.dtype("uint16"),  # NumPy lacks these three, so it holds their raw bits
    "float8_e4m3fn": np.dtype("uint8"),
    "float8_e5m2": np.dtype("uint8"),
    "resource": np.dtype("int32"),  # the id of a resource variable
    "string": np.dtype(object),
    "variant": np.dtype(object),
}
PACKED_BITS = {"int2": 2, "int4": 4, "uint4": 4}
UNSIZED = ("string", "resource", "variant")  # a shape does not tell how many bytes these take


def byte_size(type: str, shape: Sequence[int]) -> int:
    if type in UNSIZED:
        return 0
    if type in PACKED_BITS:
        return (prod(shape) * PACKED_BITS[type] + 7) // 8
    return prod(shape) * DTYPES[type].itemsize


def decode(data: bytes | memoryview, type: str, shape: Shape) -> np.ndarray:
    """A constant's array. Where the layout allows, it is a view into the model's bytes."""
    if type == "string":
        ends = np.frombuffer(data, "<i4", count=prod(shape) + 1, offset=4)  # a count, these offsets, then the text
        return np.array([bytes(data[a:b]) for a, b in pairwise(ends)], object).reshape(shape)
    if bits := PACKED_BITS.get(type):
        packed = np.frombuffer(data, DTYPES[type])
        parts = [packed << above >> (8 - bits) for above in range(8 - bits, -1, -bits)]  # the lowest bits come first
        return np.stack(parts, axis=1).ravel()[: prod(shape)].reshape(shape)
    return np.frombuffer(data, DTYPES[type], count=prod(shape)).reshape(shape)


def encode(array: np.ndarray, type: str) -> bytes:
    """The inverse of `decode`."""
    if type == "string":
        texts = [text.encode() if isinstance(text, str) else bytes(text) for text in array.ravel().tolist()]
        ends = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        return np.array([len(texts), *ends], "<i4").tobytes() + b"".join(texts)
    if bits := PACKED_BITS.get(type):
        lowest = np.unpackbits(array.astype(np.uint8).reshape(-1, 1), axis=1, count=bits, bitorder="little")
        return np.packbits(lowest, bitorder="little").tobytes()
    return array.astype(DTYPES[type]).tobytes()

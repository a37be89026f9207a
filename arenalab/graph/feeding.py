"""A caller's values on their way into a tensor: whether they fit its type, and if not, how to make them fit."""

import warnings
from typing import Any

import numpy as np

from arenalab.common.arguments import shown
from arenalab.common.errors import UsageError
from arenalab.graph.elements import DTYPES, PACKED_BITS
from arenalab.graph.model import Quantization, TensorSpec


def unconverted(values: Any, spec: TensorSpec, label: str) -> np.ndarray:
    """As the real interpreters take them: in the tensor's own type. Text becomes an array of bytes objects."""
    array = array_of(values, label)
    if DTYPES[spec.type].kind == "O" and array.dtype.kind == "S" and array.ndim == 0:
        return np.array(values if isinstance(values, bytes) else array.tobytes(), object)  # with its final zeros
    if DTYPES[spec.type].kind == "O" and all(isinstance(item, str | bytes) for item in array.flat):
        texts = [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
        return np.array(texts, object).reshape(array.shape)
    if array.dtype.kind == "O" or array.dtype.name != DTYPES[spec.type].name:
        raise UsageError(
            f"Cannot set {label}: Got value of type {array.dtype} but expected type {spec.type}. {_cure(array, spec)}"
        )
    return array


def converted(values: Any, spec: TensorSpec, label: str) -> np.ndarray:
    """A new array of the tensor's type, if that changes no value, but for the rounding of one float to another."""
    array, dtype = array_of(values, label), DTYPES[spec.type]
    if not _survives(array, dtype):
        return unconverted(array, spec, label)
    with np.errstate(over="ignore"):
        return array.astype(dtype)


def as_input(values: Any, spec: TensorSpec, label: str) -> np.ndarray:
    """Converted, with a warning where floats may be real values that only happen to be whole, as in np.ones."""
    array = converted(values, spec, label)
    if is_quantized(spec) and np.asarray(values).dtype.kind == "f":
        taken = f"The floats for {label} are whole numbers, so they are taken to be quantized already."
        warnings.warn(f"{taken} {_formula(spec)}", stacklevel=2)
    return array


def array_of(values: Any, label: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except (TypeError, ValueError):
        raise UsageError(f"Cannot set {label}: the rows of {shown(values)} differ in length. Give an array.") from None


def is_quantized(spec: TensorSpec) -> bool:
    return bool(spec.quantization and any(spec.quantization.scales)) and DTYPES[spec.type].kind in "iu"


def _survives(array: np.ndarray, dtype: np.dtype) -> bool:
    if array.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf") or dtype.kind == "O":
        return False
    with np.errstate(all="ignore"):
        return dtype.kind in "fc" or np.array_equal(array.astype(dtype), array)


def _cure(array: np.ndarray, spec: TensorSpec) -> str:
    dtype = DTYPES[spec.type]
    cast = f"x.astype(np.{dtype.type.__name__ if dtype.kind == 'b' else dtype.name})"
    if dtype.kind == "O":
        return "Give str or bytes."
    if array.dtype.kind not in "biufc":
        return "Give an array of numbers."
    if is_quantized(spec) and (array.dtype.kind == "f" or not _survives(array, dtype)):
        return _formula(spec)
    if _survives(array, dtype):
        return f"Convert it with {cast}."
    return f"Some of the values would change in {cast}. Round them and bring them into range first."


def _formula(spec: TensorSpec) -> str:
    """A cast would turn an image that runs from 0 to 1 into zeros."""
    dtype, found = DTYPES[spec.type], spec.quantization or Quantization((), ())
    span = 2 ** PACKED_BITS.get(spec.type, 8 * dtype.itemsize)
    low = -span // 2 if dtype.kind == "i" else 0
    if len(found.scales) == 1:
        scale, zero_point = str(np.float32(found.scales[0])), (*found.zero_points, 0)[0]
        steps = f"np.round(x / {scale}) {'-' if zero_point < 0 else '+'} {abs(zero_point)}"
        how = f"the scale {scale} and the zero point {zero_point}"
    else:
        steps = "np.round(x / scales) + zero_points"
        how = f"its {len(found.scales)} scales and zero points, which run along axis {found.axis}"
    return f"Quantize real values x with {how}: np.clip({steps}, {low}, {low + span - 1}).astype(np.{dtype.name})"

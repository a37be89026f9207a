"""From a user's arguments to what the file stores: shapes, constants, quantization and options."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import ArrayLike

from arenalab.builder.conventions import OPTION_DEFAULTS, SHORTHANDS
from arenalab.errors import UsageError
from arenalab.graph.elements import DTYPES, Shape, encode
from arenalab.graph.model import Quantization, TensorSpec
from arenalab.graph.schema import OPERATORS, default_options, options_table, write_options

BUILTINS = set(OPERATORS.values())
Scale = float | Sequence[float] | None


def checked_shape(shape: Any, lowest: int = 0) -> Shape:
    is_list = isinstance(shape, tuple | list) or np.ndim(shape) == 1
    if not (is_list and all(isinstance(size, Integral) and lowest <= int(size) < 2**31 for size in shape)):
        raise UsageError(f"A shape is a list of whole numbers from {lowest} to 2**31 - 1, like (1, 8), not {shape!r}.")
    return tuple(map(int, shape))


def quantized(scale: Scale = None, zero_point: int | Sequence[int] = 0, axis: int = 0) -> Quantization | None:
    if scale is None:
        return None
    try:
        scales = np.atleast_1d(np.asarray(scale, np.float32))  # as the file will hold them
        return Quantization(tuple(scales.tolist()), tuple(np.broadcast_to(zero_point, scales.shape).tolist()), axis)
    except (TypeError, ValueError):
        raise UsageError("scale and zero_point are each a number, or a list with one for each channel.") from None


def constant_spec(name: str, values: ArrayLike, type: str | None, quantization: Quantization | None) -> TensorSpec:
    if type is not None and not (isinstance(type, str) and type in DTYPES):
        raise UsageError(f"There is no element type {type!r}. Choose one of {', '.join(DTYPES)}.")
    try:
        array = np.asarray(values)
        if array.dtype == object and not all(isinstance(item, str | bytes) for item in array.flat):
            raise TypeError
        if type is None:
            plain = not isinstance(values, np.ndarray | np.generic) or array.dtype == np.float64
            narrowed = {"f": "float32", "i": "int32"} if plain else {}
            type = "string" if array.dtype.kind in "OSU" else narrowed.get(array.dtype.kind, array.dtype.name)
        return TensorSpec(name, array.shape, type, quantization, encode(array, type))
    except (TypeError, ValueError):
        raise UsageError(
            f"{values!r:.80} is no tensor of the graph, and no array of {type or 'numbers or text'}. "
            "Give several tensors as separate operands, as in concatenation(a, b)."
        ) from None


def options_for(op: str, given: Mapping[str, Any], operands: int) -> dict[str, Any]:
    stored = default_options(op) if op in BUILTINS else {}
    defaults = OPTION_DEFAULTS | {"values_count": operands}
    options = {name: defaults.get(name, value) for name, value in stored.items()}
    for key, value in given.items():
        names = SHORTHANDS.get(key, (key,))
        if not options.keys() >= set(names):
            raise UsageError(f"{op} has no option {key!r}. It has {', '.join(options) or 'none'}.")
        value = tuple(value) if isinstance(value, list) else value
        values = value if len(names) > 1 and isinstance(value, tuple) else (value,) * len(names)
        try:
            options |= {name: _storable(op, name, each) for name, each in zip(names, values, strict=True)}
        except (KeyError, TypeError, ValueError, AttributeError):
            usual = options[names[0]]
            raise UsageError(f"The option {key} of {op} cannot be {value!r}. Give a value like {usual!r}.") from None
    return options


def _storable(op: str, name: str, value: Any) -> Any:
    """The value as the schema spells it. Trying to write it now finds a wrong one at the line that gave it."""
    if name in ("padding", "fused_activation_function", "mode"):
        value = ("none" if value is None else value).upper()
    if isinstance(value, str) and isinstance(default_options(op)[name], int | float | tuple):
        raise TypeError
    write_options(flatbuffers.Builder(64), options_table(op) or "", {name: value})
    return value

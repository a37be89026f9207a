"""From a user's arguments to what the file stores: shapes, constants, quantization and options."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import flatbuffers
import numpy as np
from numpy.typing import ArrayLike

from arenalab.builder.conventions import OPTION_DEFAULTS, SHORTHANDS
from arenalab.common.arguments import ANYTHING, Rule, checked, either, list_of, one_of, rule_for, shown, whole
from arenalab.common.errors import UsageError
from arenalab.graph.elements import DTYPES, encode
from arenalab.graph.feeding import converted, is_quantized
from arenalab.graph.flatbuffer.schema import OPERATORS, default_options, options_table, write_options
from arenalab.graph.model import Quantization, TensorSpec

BUILTINS = set(OPERATORS.values())


def _scale(value: Any) -> float:
    if np.ndim(value) or not abs(float(value)) <= float(np.finfo(np.float32).max):
        raise ValueError
    return float(np.float32(value))  # as the file will hold it


def _type_name(type: Any) -> str:
    if not (isinstance(type, np.dtype) or issubclass(type, np.generic)) or np.dtype(type).name not in DTYPES:
        raise ValueError
    return np.dtype(type).name


_SCALE = Rule("a number that float32 can hold", _scale)
_INT32 = whole(-(2**31), 2**31 - 1)

ElementType = Annotated[str, either(one_of(*DTYPES), Rule("a NumPy type such as np.int8", _type_name))]
Scale = Annotated[float, _SCALE] | Sequence[Annotated[float, _SCALE]] | None  # a list has one for each channel
ZeroPoint = Annotated[int, _INT32] | Sequence[Annotated[int, _INT32]]


@checked
def quantized(scale: Scale = None, zero_point: ZeroPoint = 0, axis: Annotated[int, _INT32] = 0) -> Quantization | None:
    if scale is None:
        return None
    scales = np.atleast_1d(scale)
    if np.size(zero_point) not in (1, scales.size) or not scales.size:
        raise UsageError("scale and zero_point are each a number, or a list with one for each channel.")
    return Quantization(tuple(scales.tolist()), tuple(np.broadcast_to(zero_point, scales.shape).tolist()), axis)


@checked
def constant_spec(
    name: str, values: ArrayLike, type: ElementType | None, quantization: Quantization | None
) -> TensorSpec:
    try:
        array = np.asarray(values)
        if array.dtype == object and not all(isinstance(item, str | bytes) for item in array.flat):
            raise TypeError
        if type is None:
            plain = not isinstance(values, np.ndarray | np.generic) or array.dtype == np.float64
            narrowed = {"f": "float32", "i": "int32"} if plain else {}
            type = "string" if array.dtype.kind in "OSU" else narrowed.get(array.dtype.kind, array.dtype.name)
        spec = TensorSpec(name, array.shape, type, quantization)
        if is_quantized(spec):
            array = converted(array, spec, f"the constant {name!r}")
        return replace(spec, data=encode(array, type))
    except UsageError:
        raise
    except (TypeError, ValueError):
        raise UsageError(
            f"{shown(values)} is no tensor of the graph, and no array of {type or 'numbers or text'}. "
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
        value = value.tolist() if isinstance(value, np.ndarray) else value
        value = tuple(value) if isinstance(value, list | range) else value
        values = value if len(names) > 1 and isinstance(value, tuple) else (value,) * len(names)
        try:
            options |= {name: _storable(op, name, each) for name, each in zip(names, values, strict=True)}
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            usual = options[names[0]]
            raise UsageError(
                f"The option {key} of {op} cannot be {shown(value)}. Give a value like {usual!r}."
            ) from None
    return options


def _storable(op: str, name: str, value: Any) -> Any:
    """The value as the schema spells it. Trying to write it now finds a wrong one at the line that gave it."""
    usual = default_options(op)[name]
    if name in ("padding", "fused_activation_function", "mode") and not isinstance(usual, tuple):
        value = ("none" if value is None else value).upper()
    rule = list_of(ANYTHING) if isinstance(usual, tuple) else rule_for(type(usual))
    if rule and value is not None and not isinstance(usual, str):  # a choice may be given by its number too
        value = rule.convert(value)
    write_options(flatbuffers.Builder(64), options_table(op) or "", {name: value})
    return value

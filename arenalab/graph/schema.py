"""The `.tflite` schema's names, and operators' options as plain dictionaries.

The `tflite` package has a generated class for each options table. Its fields are found by name, so that no operator
needs code of its own here.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import flatbuffers
import numpy as np
import tflite


def names(enum: type) -> dict[int, str]:
    return {code: name for name, code in vars(enum).items() if not name.startswith("_")}


def codes(by_code: Mapping[int, str]) -> dict[str, int]:
    return {name: code for code, name in by_code.items()}


_NEWER_TYPES = {19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}  # than the `tflite` package
OPERATORS = names(tflite.BuiltinOperator)
TYPES = {code: name.lower() for code, name in names(tflite.TensorType).items()} | _NEWER_TYPES

_ENUMS = {
    "padding": names(tflite.Padding),
    "fused_activation_function": names(tflite.ActivationFunctionType),
    "weights_format": names(tflite.FullyConnectedOptionsWeightsFormat),
    "kernel_type": names(tflite.LSTMKernelType),
    "mode": names(tflite.MirrorPadMode),
} | dict.fromkeys(
    ["output_type", "out_type", "in_data_type", "out_data_type", "idx_out_type", "quantized_bias_type"], TYPES
)
_VECTOR_TYPES = {  # any other holds int32, or int64 in StableHLO's tables
    "boundaries": np.float32,
    "window_reversal": np.bool_,
    **dict.fromkeys(["composite_attributes", "custom_attributes"], np.uint8),
    **dict.fromkeys(["precision_config", "called_computations"], np.int32),
}

# An operator's table is named after it (ARG_MAX has ArgMaxOptions), except for these.
_TABLES = {name.lower(): name for name in vars(tflite) if name.endswith("Options") and not name.startswith("Builtin")}
_IRREGULAR_TABLES = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"], "Pool2DOptions"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"], "ReducerOptions"),
    **dict.fromkeys(["REDUCE_ANY", "REDUCE_ALL"], "ReducerOptions"),
    **dict.fromkeys(["RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "MULTINOMIAL"], "RandomOptions"),
    "L2_NORMALIZATION": "L2NormOptions",
    "CONV_3D_TRANSPOSE": "Conv3DOptions",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNNOptions",
}


@cache
def options_table(op: str) -> str | None:
    return _IRREGULAR_TABLES.get(op) or _TABLES.get(op.replace("_", "").lower() + "options")


@cache
def _fields(table: str) -> dict[str, str]:
    """Each option's accessor, by the option's name: {"stride_w": "StrideW", ...}."""
    adders = [name.removeprefix(f"{table}Add") for name in vars(tflite) if name.startswith(f"{table}Add")]
    return {re.sub(r"(?<!^)(?=[A-Z])", "_", accessor).lower(): accessor for accessor in adders}


def read_options(table: str, buffer: bytes, position: int) -> dict[str, Any]:
    stored = getattr(tflite, table)()
    stored.Init(buffer, position)
    return {name: _read_field(stored, name, accessor) for name, accessor in _fields(table).items()}


def _read_field(stored: Any, name: str, accessor: str) -> Any:
    if hasattr(stored, f"{accessor}Length"):
        return vector(stored, accessor)
    value = getattr(stored, accessor)()
    return text(value) if isinstance(value, bytes) else _ENUMS.get(name, {}).get(value, value)


def unknown_choice(options: Mapping[str, Any]) -> str | None:
    """The first option whose stored number stands for none of its choices."""
    stored_as_numbers = (name for name, value in options.items() if name in _ENUMS and isinstance(value, int))
    return next((name for name in stored_as_numbers if options[name] not in _ENUMS[name]), None)


def scalar(table: Any, field: int) -> int:
    """A 32-bit field by its number in the schema, for one that the `tflite` package lacks or misreads."""
    return table._tab.GetSlot(4 + 2 * field, 0, flatbuffers.number_types.Int32Flags)


def vector(table: Any, accessor: str) -> tuple[Any, ...]:
    values = getattr(table, f"{accessor}AsNumpy")()
    return () if isinstance(values, int) else tuple(values.tolist())  # an absent vector reads as 0


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


@cache
def default_options(op: str) -> Mapping[str, Any]:
    """What each option is when the file leaves it out."""
    table = options_table(op)
    if table is None:
        return {}
    builder = flatbuffers.Builder()
    builder.Finish(write_options(builder, table, {}))
    empty = bytes(builder.Output())
    return read_options(table, empty, int.from_bytes(empty[:4], "little"))


def write_options(builder: flatbuffers.Builder, table: str, options: Mapping[str, Any]) -> int:
    given = {name: value for name, value in options.items() if value not in (None, ())}
    fields = {_fields(table)[name]: _write_field(builder, table, name, value) for name, value in given.items()}
    return write_table(builder, table, **fields)


def _write_field(builder: flatbuffers.Builder, table: str, name: str, value: Any) -> Any:
    if isinstance(value, tuple):
        usual = np.int64 if table.startswith("Stablehlo") else np.int32
        return builder.CreateNumpyVector(np.array(value, _VECTOR_TYPES.get(name, usual)))
    if isinstance(value, str):
        return codes(_ENUMS[name])[value] if name in _ENUMS else builder.CreateString(value)
    return value


def write_table(builder: flatbuffers.Builder, table: str, /, **fields: Any) -> int:
    """One table, from fields that are scalars or already written. `None` leaves a field out."""
    getattr(tflite, f"{table}Start")(builder)
    for accessor, value in fields.items():
        if value is not None:
            getattr(tflite, f"{table}Add{accessor}")(builder, value)
    return getattr(tflite, f"{table}End")(builder)

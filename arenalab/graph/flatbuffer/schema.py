"""The `.tflite` schema's names, and operators' options as plain dictionaries.

The `tflite` package has a generated class for each options table. Its fields are found by name, so that no operator
needs code of its own here.
"""

import re
from collections.abc import Mapping
from functools import cache
from itertools import takewhile
from typing import Any

import flatbuffers
import numpy as np
import tflite
from flatbuffers.table import Table


def names(enum: type) -> dict[int, str]:
    return {code: name for name, code in vars(enum).items() if not name.startswith("_")}


def codes(by_code: Mapping[int, str]) -> dict[str, int]:
    return {name: code for code, name in by_code.items()}


# What the schema has gained since the `tflite` package was made.
_NEWER_TYPES = {19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}
_NEWER_OPERATORS = {209: "STABLEHLO_CASE"}
_NEWER_TABLES = {"StablehloCaseOptions": 23}  # members of the second union
_NEWER_VECTORS = {  # each is its table's last field: (name, number, element type)
    "FullyConnectedOptions": ("quant_spec", 5, np.uint8),
    "StablehloCaseOptions": ("branch_subgraph_indices", 0, np.int32),
}

OPERATORS = names(tflite.BuiltinOperator) | _NEWER_OPERATORS
TYPES = {code: name.lower() for code, name in names(tflite.TensorType).items()} | _NEWER_TYPES

_ENUMS = {
    "padding": names(tflite.Padding),
    "fused_activation_function": names(tflite.ActivationFunctionType),
    "weights_format": names(tflite.FullyConnectedOptionsWeightsFormat),
    "kernel_type": names(tflite.LSTMKernelType),
    "algorithm": names(tflite.RngAlgorithm),
    "reduce_function": names(tflite.ReduceWindowFunction),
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
    "STABLEHLO_CASE": "StablehloCaseOptions",
    "L2_NORMALIZATION": "L2NormOptions",
    "CONV_3D_TRANSPOSE": "Conv3DOptions",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNNOptions",
}


@cache
def options_table(op: str) -> str | None:
    return _IRREGULAR_TABLES.get(op) or _TABLES.get(op.replace("_", "").lower() + "options")


@cache
def union_of(table: str) -> tuple[str, int]:
    """The field of an operator that holds such a table, and the table's number there. The first ran out of numbers."""
    if hasattr(tflite.BuiltinOptions, table):
        return "BuiltinOptions", getattr(tflite.BuiltinOptions, table)
    return "BuiltinOptions2", _NEWER_TABLES.get(table) or getattr(tflite.BuiltinOptions2, table)


@cache
def _fields(table: str) -> dict[str, str]:
    """Each option's accessor, by the option's name: {"stride_w": "StrideW", ...}."""
    adders = [name.removeprefix(f"{table}Add") for name in vars(tflite) if name.startswith(f"{table}Add")]
    return {re.sub(r"(?<!^)(?=[A-Z])", "_", accessor).lower(): accessor for accessor in adders}


def read_options(table: str, buffer: bytes, position: int) -> dict[str, Any]:
    options = {}
    if table not in _NEWER_TABLES:
        stored = getattr(tflite, table)()
        stored.Init(buffer, position)
        options = {name: _read_field(stored, name, accessor) for name, accessor in _fields(table).items()}
    if table in _NEWER_VECTORS:
        name, number, dtype = _NEWER_VECTORS[table]
        options[name] = numbered_vector(Table(buffer, position), number, dtype)
    return options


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


def numbered_vector(table: Table, field: int, dtype: type) -> tuple[Any, ...]:
    """The same for a vector."""
    place = table.Offset(4 + 2 * field)
    return (
        tuple(np.frombuffer(table.Bytes, dtype, table.VectorLen(place), table.Vector(place)).tolist()) if place else ()
    )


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


@cache
def leading_scalars(op: str) -> int:
    """How many of its options come before the first that is a vector or a string."""
    return len(list(takewhile(lambda value: value not in (None, ()), default_options(op).values())))


def write_options(builder: flatbuffers.Builder, table: str, options: Mapping[str, Any]) -> int:
    given = {name: value for name, value in options.items() if value not in (None, ())}
    newer, number, dtype = _NEWER_VECTORS.get(table, ("", 0, None))
    last = builder.CreateNumpyVector(np.array(given.pop(newer), dtype)) if newer in given else 0
    fields = {_fields(table)[name]: _write_field(builder, table, name, value) for name, value in given.items()}
    if not newer:
        return write_table(builder, table, **fields)
    builder.StartObject(number + 1)
    builder.PrependUOffsetTRelativeSlot(number, last, 0)
    return _finish_table(builder, table, fields)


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
    return _finish_table(builder, table, fields)


def _finish_table(builder: flatbuffers.Builder, table: str, fields: Mapping[str, Any]) -> int:
    for accessor, value in fields.items():
        if value is not None:
            getattr(tflite, f"{table}Add{accessor}")(builder, value)
    return builder.EndObject()

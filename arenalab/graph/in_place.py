"""When a kernel's output may lie exactly on one of its inputs and still come out right.

LiteRT shares bytes for only a few of these operators, and Micro for none, but a stored plan may use them all.
"""

from math import prod
from typing import NamedTuple, Protocol

from arenalab.graph.elements import Shape


class InPlace(NamedTuple):
    """Output 0 may take over the bytes of one of `inputs`, tried in order."""

    inputs: tuple[int, ...]
    writes: bool  # False if the kernel leaves the data as it is, like RESHAPE


# Each reads element i for the last time before it writes element i.
_OVER_THE_FIRST = """ABS CAST CEIL COS DYNAMIC_UPDATE_SLICE ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION
    LEAKY_RELU LOG LOG_SOFTMAX LOGICAL_NOT LOGISTIC NEG PRELU QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT
    SIGN SIN SOFTMAX SQRT SQUARE TANH ZEROS_LIKE"""
_OVER_EITHER = "ADD DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB"
_SAME_BYTES = "BITCAST EXPAND_DIMS RESHAPE SQUEEZE"

IN_PLACE: dict[str, InPlace] = (
    dict.fromkeys(_OVER_THE_FIRST.split(), InPlace((0,), writes=True))
    | dict.fromkeys(_OVER_EITHER.split(), InPlace((0, 1), writes=True))
    | dict.fromkeys(_SAME_BYTES.split(), InPlace((0,), writes=False))
)


class Shaped(Protocol):
    """A tensor's spec or its state."""

    @property
    def shape(self) -> Shape: ...

    @property
    def bytes(self) -> int: ...


def may_overlap(rule: InPlace | None, position: int, input: Shaped, output: Shaped) -> bool:
    """Whether output 0 may have the same offset as input number `position`. No other overlap is ever sound."""
    if rule is None or position not in rule.inputs or input.bytes != output.bytes:
        return False
    return not rule.writes or prod(input.shape) == prod(output.shape)

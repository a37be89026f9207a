"""Checking the form of what a user's function returns. Whether it is a sound plan is the sanitizer's question."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from arenalab.common.errors import UsageError
from arenalab.packing.problem import NEVER, Buffer, Planner


def checked_offsets(planner: Planner, buffers: list[Buffer], alignment: int) -> dict[int, int]:
    offsets = planner(list(buffers), alignment)
    if not isinstance(offsets, Mapping):
        raise UsageError(f"A planner returns a dictionary of offsets by buffer id, not {type(offsets).__name__}.")
    ids = {buffer.id for buffer in buffers}
    if missing := ids - offsets.keys():
        raise UsageError(f"The planner gave buffer {min(missing)} no offset. Return one for every buffer.")
    return {id: checked_offset(offset, f"buffer {id}") for id, offset in offsets.items() if id in ids}


def checked_offset(offset: Any, whose: str) -> int:
    if not isinstance(offset, Integral) or int(offset) < 0:
        raise UsageError(f"The offset of {whose} is {offset!r}. Give a whole number of bytes, 0 or more.")
    return int(offset)


def checked_life(lives: Any, tensor: int) -> tuple[int, int]:
    try:
        first, last = lives[tensor]
        first, last = first.__index__(), NEVER if last is None else last.__index__()
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise UsageError(
            f"Tensor {tensor} has no life. Return (first node, last node or None) for every tensor, by its index."
        ) from None
    if not 0 <= first <= last:
        raise UsageError(
            f"Tensor {tensor} would live from node {first} to node {last}. It cannot die before its birth."
        )
    return first, last

"""Sizes and shapes as people type them."""

import re
from fractions import Fraction
from math import prod

from arenalab.common.errors import UsageError

_FACTOR = re.compile(
    r"(0x[0-9a-f]+|[1-9]\d{0,2}(?:,\d{3})+|\d+(?:_\d+)*(?:\.\d+)?)\s*(?:([kmg])i?)?(?:b|bytes?)?", re.ASCII
)
_UNITS = {None: 1, "k": 2**10, "m": 2**20, "g": 2**30}
_LONGEST = 100


def parse_size(text: str, least: int = 1) -> int:
    """The bytes in `98304`, `98,304`, `96k`, `96 KiB`, `96*1024` or `0x18000`.

    As in linker scripts and data sheets, k, KB and KiB all mean 1,024 bytes, and so on for M and G.
    """
    factors = [_FACTOR.fullmatch(part.strip()) for part in text.lower().split("*")]
    if len(text) > _LONGEST or not all(factors):
        raise UsageError(f"{text[:_LONGEST]!r} is not a size. Write it like 98304, 96k, 96 KiB, 96*1024 or 0x18000.")
    total = prod(_number(factor[1]) * _UNITS[factor[2]] for factor in factors if factor)
    has_unit = any(factor and factor[2] for factor in factors)
    if not has_unit and re.search(r"\.\d{3}(?!\d)", text):
        raise UsageError(f"{text!r} may be in thousands or a fraction. Leave out the point, or add a unit, as in 96k.")
    if total < least or (total % 1 and not has_unit):
        raise UsageError(f"{text!r} is not a whole number of bytes, {least} or more. Add a unit, as in 96k.")
    return int(total)


def parse_shape(text: str) -> list[int]:
    """The whole numbers in `1x96x96x3`, `1×96×96×3`, `1,96,96,3` or `[1, 96, 96, 3]`."""
    words = [word for word in re.split(r"[\s,xX×*()\[\]]+", text) if word]
    if not all(word.isdecimal() and len(word) < _LONGEST for word in words):
        raise UsageError(f"Cannot read {text.strip()[:_LONGEST]!r}. Give whole numbers, such as 1,96,96,3.")
    return [int(word) for word in words]


def _number(digits: str) -> Fraction:
    return Fraction(int(digits, 16) if digits.startswith("0x") else re.sub("[,_]", "", digits))

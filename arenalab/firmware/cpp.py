"""Values as C++. Whatever a model's names hold, they stay text."""

import re
import textwrap
from math import isfinite, isnan

import numpy as np

from arenalab.common.wording import printable
from arenalab.graph.c_writer import hex_list

LONGEST_NAME = 60
ELEMENTS = {"float32": "float", "float64": "double", "bool": "bool", "resource": "int32_t"}
ELEMENTS |= {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def identifier(text: str) -> str:
    """Letters, digits and single underscores. It may be empty or start with a digit, so it needs a prefix."""
    return "_".join(re.findall("[A-Za-z0-9]+", text[:LONGEST_NAME]))


def string(text: str) -> str:
    """In octal, which ends after three digits. A question mark could start a trigraph."""
    spelled = (
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in text.encode(errors="replace")
    )
    return f'"{"".join(spelled)}"'


def comment(text: str) -> str:
    return textwrap.fill(_plain(text), 100, initial_indent="// ", subsequent_indent="// ")


def message(text: str) -> str:
    """For `#error`, which shows an escape as it is written."""
    return '"{}"'.format(_plain(text).replace('"', "'"))


def _plain(text: str) -> str:
    """With no backslash, nor the trigraph for one, which would draw the next line into this one."""
    return re.sub(r"[\\?]+", "?", printable(text).replace("×", "x").encode("ascii", "replace").decode())


def float32(value: float) -> str:
    """With the fewest digits that give the same bits."""
    if not isfinite(value):
        return f"std::numeric_limits<float>::{'quiet_NaN' if isnan(value) else 'infinity'}()"
    return f"{np.float32(value)!s}f"


def element(type: str) -> str:
    """Plain bytes, where C++ has no such type."""
    return ELEMENTS.get(type, "uint8_t")


def listed(content: bytes) -> str:
    return b"".join(hex_list(content)).decode()

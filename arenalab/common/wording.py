"""How figures and names are written, wherever they are shown."""

import re
from collections.abc import Iterable, Sequence

NAME_WIDTH = 28


def size(count: int) -> str:
    return f"{count:,} B"


def shape(dimensions: Sequence[int]) -> str:
    return "×".join(map(str, dimensions)) or "scalar"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b, c and 5 more`."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def printable(name: str) -> str:
    """A name from a model, with anything that a terminal would act on spelled out."""
    if name.isprintable():
        return name
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in name)


def short_name(name: str) -> str:
    """The telling end of a converter's name: `model/conv2/Relu;model/conv2/BiasAdd;…` becomes `conv2/Relu`."""
    name = printable(name)
    if len(name) <= NAME_WIDTH and ";" not in name:
        return name
    first_fused = next(filter(None, name.split(";")), name)
    parts = [re.sub(r"^(\w+\.)+(?=\w)", "", part) for part in first_fused.split("/") if part]
    short = "/".join(parts[-2:]) or name
    if len(short) > NAME_WIDTH and len(parts) > 1:  # the layer's name tells more than that of its last operation
        short = parts[-1] if re.search(r"_\d+$", parts[-1]) else parts[-2]
    return short if len(short) <= NAME_WIDTH else f"{short[: NAME_WIDTH - 10]}…{short[-9:]}"


def quoted(name: str) -> str:
    """A name for an error message: whole if it is of a readable length, and otherwise its telling end."""
    return repr(name) if len(name) <= 2 * NAME_WIDTH else f"'{short_name(name)}'"


def capitalized(text: str) -> str:
    """For the start of a sentence. `str.capitalize` would lower an operator's name."""
    return text[:1].upper() + text[1:]


def without_formulas(cell: str) -> str:
    """With an apostrophe wherever a spreadsheet could begin to read a formula.

    One that splits rows at another separator pays no heed to the quotes, and may start a cell inside the text.
    """
    return re.sub(r'(^|[;,| ][" ]*)(?=[-=+@－＝＋＠])', r"\1'", cell)

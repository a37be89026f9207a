"""Bytes as a C array: in a new file, or in the place and the style of an old array."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from arenalab.graph.containers.c_reader import NUMBER, STRING, CArray, byte_of

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl")
C_SUFFIXES = (*HEADER_SUFFIXES, ".c", ".cc", ".cpp", ".cxx", ".c++", ".ino")

_LITERAL = r"(?<![\w.'])(0[xX][0-9a-fA-F']+|[1-9][\d']*)(?=[uUlL]*(?![\w.']))"
_CONSTANT = rf"(?:#\s*define\s+(\w+)\s|\b(\w+)\s*[={{])[\s(]*{_LITERAL}[uUlL]*[ \t)]*(?=[;,}}\n]|\Z)"
_PER_LINE = 12
_LONGEST_LINE = 2**16  # bytes. An array that has no line break within these gets none


class Style(NamedTuple):
    """How an old array's bytes are laid out."""

    spellings: Sequence[str]
    separator: str
    line_break: str
    per_line: int = _PER_LINE

    def spell(self, content: bytes) -> str:
        lines = (content[at : at + self.per_line] for at in range(0, len(content), self.per_line))
        return self.line_break.join(self.separator.join([self.spellings[byte] for byte in line]) for line in lines)


class Rewritten(NamedTuple):
    file: bytes
    notes: list[str]  # about lengths that the user must look at


def c_array(content: bytes, name: str, *, header: bool = False) -> str:
    """Source for both C and C++ that defines `name`, aligned as Micro needs it, and `name_len`."""
    return b"".join(c_array_pieces(content, name, header=header)).decode()


def c_array_pieces(content: bytes, name: str, *, header: bool = False) -> Iterator[bytes]:
    """The same a piece at a time, since the text is six times the content."""
    array, length = f"const unsigned char {name}[]", f"const unsigned int {name}_len"
    if header:
        opening, storage = "#pragma once\n\n#include <stdalign.h>\n", "static "
    else:  # in C++, a constant is private to its file unless it is declared extern
        opening, storage = f"#include <stdalign.h>\n\nextern {array};\nextern {length};\n", ""
    yield f"{opening}\nalignas(16) {storage}{array} = {{\n  ".encode()
    yield from hex_list(content)
    yield f"\n}};\n{storage}{length} = {len(content)};\n".encode()


def hex_list(content: bytes) -> Iterator[bytes]:
    """As `xxd -i` lays bytes out, in pieces."""
    line, piece = 3 * _PER_LINE, 4096 * _PER_LINE
    for at in range(0, len(content), piece):
        digits = bytearray(content[at : at + piece].hex(","), "ascii")
        digits[line - 1 :: line] = b"\n" * (len(digits) // line)
        yield (b",\n  0x" if at else b"0x") + digits.replace(b",", b", 0x").replace(b"\n", b",\n  0x")


def identifier(text: str) -> str:
    """A name for C, made as `xxd -i` makes it from a file's."""
    return re.sub(r"^(?=\d)|\W", "_", text, flags=re.ASCII)


def rewritten(array: CArray, content: bytes) -> Rewritten:
    """The array's file with `content` in the array and its length updated. All other text stays."""
    (text, codec, code), start, end = array.source, array.start, array.end
    if content == array.content:
        return Rewritten(text.encode(codec), [])
    edits, notes = _lengths(array, code[:start] + code[end:], len(content))
    edits[start, start] = (
        f'"{_string_style(array).spell(content)}"' if array.is_string else _list_style(array).spell(content)
    )
    text = text[:start] + text[end:]
    for (first, last), new in sorted(edits.items(), reverse=True):
        text = text[:first] + new + text[last:]
    return Rewritten(text.encode(codec), notes)


def _list_style(array: CArray) -> Style:
    items = array.source.code[array.start : array.end].split(",", _LONGEST_LINE)[:-1]
    seen = {byte_of(item) or 0: item.strip() for item in dict.fromkeys(items)}
    spellings = [seen.get(byte) or _spelled_like(seen[max(seen)], byte) for byte in range(256)]
    separator = ", " if items[1][0].isspace() else ","
    at = array.start
    for number, item in enumerate(items):
        if line_break := _line_break(array.source.text[at : at + len(item) - len(item.lstrip())]):
            return Style(spellings, separator, f",{line_break}", number)
        at += len(item) + 1
    return Style(spellings, separator, separator)


def _spelled_like(sample: str, byte: int) -> str:
    """With the sample's cast, base and suffix. In an array of signed bytes, the highest is negative."""
    *_, number = re.finditer(rf"(?i)(?<!\w){NUMBER}", sample)
    value = byte - 256 if number[0][0] == "-" and byte > 127 else byte
    return sample[: number.start()] + "-" * (value < 0) + _in_base_of(number[0], abs(value)) + sample[number.end() :]


def _in_base_of(sample: str, value: int) -> str:
    sample = sample.lstrip("-")
    if sample[:2].lower() == "0x":
        return sample[:2] + format(value, f"0{len(sample) - 2}{'X' if sample[2:].isupper() else 'x'}")
    return f"0{value:o}" if sample[0] == "0" else str(value)


def _string_style(array: CArray) -> Style:
    code = array.source.code[array.start : array.end]
    gap = re.match(rf"{STRING}(\s*)", code)
    between = array.source.text[array.start :][gap.start(1) : gap.end(1)] if gap else ""
    form = "\\x{:02x}" if "\\x" in code else "\\{:03o}"
    return Style([form.format(byte) for byte in range(256)], "", f'"{_line_break(between) or " "}"', 20)


def _line_break(gap: str) -> str:
    """The last line ending in `gap`, with the backslash of a macro before it and the indentation after it."""
    return ["", *re.findall(r"(?: ?\\)?(?:\r\n?|\n)[ \t]*", gap)][-1]


def _lengths(array: CArray, code: str, new: int) -> tuple[dict[tuple[int, int], str], list[str]]:
    """New text by span for each number that is the array's length, and notes on doubts. `code` lacks the bytes."""
    old, edits, notes = len(array.content), {}, []
    was_length = (old, old + 1) if array.is_string else (old,)  # a string ends in one more byte

    def change(span: tuple[int, int], is_dimension: bool) -> None:
        literal = code[slice(*span)].replace("'", "")
        value = int(literal, 0)
        wanted = (
            value + new - old if value in was_length else max(value, new + array.is_string) if is_dimension else new
        )
        edits[span] = _in_base_of(literal, wanted)

    constants = list(re.finditer(_CONSTANT, code))
    for dimension in _dimensions(array, code):
        defined = [each.span(3) for each in constants if dimension[1] == (each[1] or each[2])]
        if literal := re.compile(rf"{_LITERAL}[uUlL]*").fullmatch(code, *dimension.span(1)):
            defined = [literal.span(1)]
        for span in defined:
            change(span, is_dimension=True)
        if not defined and dimension[1]:
            size = " ".join(dimension[1].split())
            notes.append(f"The array is declared with the size {size}. Make sure that it holds {new:,} bytes.")
    others = set(re.findall(r"(\w+)\s*\[[^\[\]]*\]", code)) - {array.name}
    for constant in (each for each in constants if each.span(3) not in edits):
        name, is_equal = constant[1] or constant[2], int(constant[3].replace("'", ""), 0) in was_length
        is_named_for_it = _plain(name) == _plain(f"{array.name}_len")  # even if it was wrong
        if is_named_for_it or (is_equal and _sounds_like_length(name, array.name, others)):
            change(constant.span(3), is_dimension=False)
        elif is_equal:
            notes.append(f"{name} is left at {constant[3]}. If it is the model's length, change it to {new}.")
    if not (edits or notes or re.search(rf"\bsizeof[\s(]*{array.name}\b", code)):
        notes.append(f"The file does not state the array's length. If another does, change it from {old} to {new}.")
    return edits, notes


def _dimensions(array: CArray, code: str) -> Iterator[re.Match[str]]:
    """The size in the array's definition, which ends in its bytes, and in any `extern` declaration."""
    sized = rf"\b{array.name}\s*\[\s*([^\[\]]*?)\s*\]"
    yield from re.compile(rf"{sized}[^\[\];]*\Z").finditer(code, 0, array.start)
    yield from re.finditer(rf"\bextern\b[^;={{}}]*?{sized}", code)
    yield from re.finditer(rf"\barray\s*<[^<>,]*,\s*([^<>]*?)\s*>\s*{array.name}\b", code)


def _sounds_like_length(name: str, array: str, others: set[str]) -> bool:
    """Whether it speaks of a length, and neither of the arena's nor of another array's."""
    plain = _plain(name)
    nearest = max((_common_start(plain, _plain(other)) for other in others), default=0)
    is_nearest = _common_start(plain, _plain(array)) >= nearest
    return is_nearest and "arena" not in plain and bool(re.search("len|size|bytes", plain))


def _common_start(a: str, b: str) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False))))


def _plain(name: str) -> str:
    """`g_model_len`, `kModelLen` and `MODEL_LEN` are all `modellen`."""
    return re.sub(r"^g_|^k(?=[A-Z])|_", "", name).lower()

"""The models in C source: lists of numbers, runs of strings, and files that it includes as bytes."""

import re
from codecs import BOM_BE, BOM_LE
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from arenalab.common.errors import ModelError

STRING = r'"(?:[^"\\\n]|\\\s*?\n|\\.)*"'
NUMBER = r"-?(?:0x[0-9a-f]+|\d+)"

_STRING_OR_NOISE = rf"(?s){STRING}|/\*.*?(?:\*/|\Z)|//(?:\\ *\n|[^\n])*|\\ *\n"
_CAST = r"\([a-z][\w ]*\)"  # (byte), (unsigned char)
_QUOTED = r'\\?["<]([^"<>\n]+?)\\?[">]'  # the quotes are escaped inside asm("...")
_INCLUDE = rf"(#\s*embed|\.incbin|INCBIN\s*\([^()\"]*,)\s*(?:{_QUOTED}|(\w+))"
_NAME_PATTERNS = (r"(?s).*\b(\w+)\s*\[[^\[\]]*\][^\[\]{}#]*", r"(?s).*\b(\w+)\s*=?")  # name[N] PROGMEM =, or name =
_LONGEST_DECLARATION = 500


class CSource(NamedTuple):
    text: str  # encoded with `codec`, it is the file again, byte for byte
    codec: str
    code: str  # the same length as `text`, with spaces for comments and for all that is not ASCII


@dataclass(frozen=True, repr=False)
class CArray:
    """A model that `source.text[start:end]` spells out."""

    source: CSource
    start: int
    end: int
    content: bytes

    @property
    def is_string(self) -> bool:
        return self.source.code[self.start] == '"'

    @property
    def declaration(self) -> str:
        """The code that leads up to the bytes."""
        before = self.source.code[max(0, self.start - _LONGEST_DECLARATION) : self.start]
        return before.rpartition(";")[2].rstrip("{ \t\n")

    @property
    def name(self) -> str:
        declaration = re.sub(r"\b__\w+\s*\(.*\)", "", self.declaration)  # __attribute__((...))
        matches = (re.fullmatch(pattern, declaration) for pattern in _NAME_PATTERNS)
        return next((found[1] for found in matches if found), "model")


class Include(NamedTuple):
    path: str
    looks_beside_source: bool  # `#embed` does. The assembler starts from wherever the build runs


def is_flatbuffer(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def is_binary(start: bytes) -> bool:
    """Whether a file that begins so has too many control characters to be source."""
    text = read_source(start).text
    return not start.startswith((BOM_LE, BOM_BE)) and len(re.findall(r"[\0-\x08\x0e-\x1f]", text)) > len(text) / 20


def may_hold_an_array(start: bytes) -> bool:
    """Whether long text that begins so is worth reading to its end: it declares bytes, or spells out a model."""
    code = read_source(start).code
    return bool(re.search(r"\b(char|byte|u?int8_t)\b|TFL3|#\s*include", code)) or any(map(_is_model, code.split("{")))


def read_source(content: bytes) -> CSource:
    """All that matters is ASCII, so Latin-1 carries any encoding through unchanged, but for PowerShell's UTF-16."""
    even, odd = content[::2].count(0), content[1::2].count(0)
    codec = "latin-1" if max(even, odd) < len(content) / 4 else "utf-16-le" if odd > even else "utf-16-be"
    text = content.decode(codec, errors="replace")
    plain = re.sub(r"[^\t\n -~]", " ", text.replace("\r\n", " \n").replace("\r", "\n"))
    code = re.sub(_STRING_OR_NOISE, lambda found: found[0] if found[0][0] == '"' else " " * len(found[0]), plain)
    return CSource(text, codec, code)


def arrays_in(source: CSource) -> list[CArray]:
    return sorted([*_lists_of_numbers(source), *_string_literals(source)], key=lambda array: array.start)


def includes_in(source: CSource) -> Iterator[Include]:
    """`INCBIN(name, "file")`, `.incbin "file"` and `#embed "file"`. The file may be a macro of the same source."""
    macros = dict(re.findall(rf"#\s*define\s+(\w+)\s+{_QUOTED}", source.code))
    for how, path, macro in re.findall(_INCLUDE, source.code):
        if path or macro in macros:
            yield Include(re.sub(r"\\+", "/", path or macros[macro]), how.startswith("#"))


def only_declares(source: CSource) -> bool:
    return bool(re.search(r"\bextern\b[^;={]{1,200}\[\w*\]\s*;", source.code))


def byte_of(item: str) -> int | None:
    """The value of one element of a list, however it is spelled."""
    found = re.fullmatch(rf"({NUMBER})u?", re.sub(_CAST, "", item.lower()).strip())
    try:
        value = int(re.sub(r"^(-?)0(?=\d)", r"\g<1>0o", found[1] if found else ""), 0)  # a leading 0 means octal
    except ValueError:
        return None
    return value % 256 if -128 <= value <= 255 else None


def _is_model(numbers: str) -> bool:
    return is_flatbuffer(bytes(byte for byte in map(byte_of, numbers.split(",", 8)[:8]) if byte is not None))


def _lists_of_numbers(source: CSource) -> Iterator[CArray]:
    """The models among the lists in braces. `xxd -i` leaves the braces out when it reads from a pipe."""
    for found in re.finditer(r"(\A|\{)\s*([^{}]*)(\}?)", source.code):
        opening, body, closing = found[1], found[2].rstrip(", \t\n"), found[3]
        if not _is_model(body):
            continue
        if opening and not closing:
            raise ModelError("its C array is cut short: it has no closing brace. Copy or export it again")
        items = body.split(",")
        spelled = {item: byte_of(item) for item in dict.fromkeys(items)}  # a few hundred differ, among millions
        for item, byte in spelled.items():
            if byte is None:
                where = f"element {items.index(item):,} of its C array"
                raise ModelError(f"{where} is {item.strip()[:20]!r}, which is not a byte. Copy or export it again")
        yield CArray(source, found.start(2), found.start(2) + len(body), bytes(spelled[item] or 0 for item in items))


def _string_literals(source: CSource) -> Iterator[CArray]:
    """The models among the runs of adjacent strings, which compilers take faster than numbers."""
    runs: list[list[re.Match[str]]] = []
    for literal in re.finditer(STRING, source.code):
        if not runs or source.code[runs[-1][-1].end() : literal.start()].strip():
            runs.append([])
        runs[-1].append(literal)
    for run in runs:
        parts = (re.sub(r"\\(?:\s*?\n|(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.))", _unescaped, each[0][1:-1]) for each in run)
        if is_flatbuffer(content := "".join(parts).encode("latin-1")):
            yield CArray(source, run[0].start(), run[-1].end(), content)


def _unescaped(escape: re.Match[str]) -> str:
    text = escape[1]
    if text is None:  # the string goes on in the next line
        return ""
    if text[0] in "01234567" or len(text) > 1:
        return chr(int(text[1:], 16) if text[0] == "x" else int(text, 8) % 256)
    return dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)).get(text, text)

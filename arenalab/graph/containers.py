"""Finding the flatbuffer in what people bring, or saying what they brought instead."""

import re
from collections.abc import Iterator

from arenalab.errors import ModelError

_CONVERT = "Convert it to .tflite first"
_UNPACK = "Unpack it and open the .tflite file inside"
_LOOKALIKES = (
    (rb"\s*\Z", "it is empty. Download or export it again"),
    (rb"version https://git-lfs", "it is a Git LFS pointer, not the model. Run `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!--|!doctype|html|head|\?xml)", "it is a web page. Download the raw file instead"),
    (
        rb'(\xef\xbb\xbf)?\s*\{\s*"',
        "it is JSON, such as a server's reply or a TensorFlow.js model. Give a .tflite file",
    ),
    (rb"\x89HDF", f"it is a Keras HDF5 file. {_CONVERT}"),
    (rb"(?s)PK\x03\x04.{26}(metadata\.json|config\.json)", f"it is a Keras archive. {_CONVERT}"),
    (rb"(?s)PK\x03\x04.{26}[^/]{1,200}/data\.pkl", f"it is a PyTorch checkpoint. {_CONVERT}"),
    (rb"\0{0,4}PK\x03\x04", f"it is a zip archive. {_UNPACK}"),
    (rb"\x1f\x8b", f"it is compressed with gzip. {_UNPACK}"),
    (rb"(?s)\x08[\x01-\x20][\x12\x1a\x28\x3a\x42]", f"it looks like an ONNX or other protobuf model. {_CONVERT}"),
    (rb"(?s).{1,7}\Z", "it is cut short after a few bytes. Download or export it again"),
)

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_STRING_OR_COMMENT = rf"(?s)({_STRING})|/\*.*?(?:\*/|\Z)|//[^\n]*"
_CAST = r"\([a-z][\w ]*\)"  # (byte), (unsigned char)
_NUMBER = r"(-?(?:0x[0-9a-f]+|\d+))u?"


def unwrap(content: bytes) -> bytes:
    """The `.tflite` bytes in `content`: itself, or the C array that it spells out."""
    if _is_flatbuffer(content):
        return content
    for pattern, verdict in _LOOKALIKES:
        if re.match(pattern, content):
            raise ModelError(verdict)
    code = _code(content)
    arrays = [*_lists_of_numbers(code), *_string_literals(code)]
    if len(arrays) > 1:
        raise ModelError(f"it holds {len(arrays)} models as C arrays. Put the one that you want in a file of its own")
    if arrays:
        return arrays[0]
    if re.search(r"\bextern\b[^;={]{1,200}\[\w*\]\s*;", code):
        raise ModelError("it only declares an array. Give the .c or .cc file that holds the array's bytes")
    raise ModelError("it is not a model: it has no TFL3 identifier. Give a .tflite file, or a C array of one")


def _is_flatbuffer(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def _code(source: bytes) -> str:
    """C without its comments. All that matters is ASCII, so dropping the rest also reads PowerShell's UTF-16."""
    text = source.decode("ascii", errors="ignore").replace("\0", "").replace("\r", "\n")
    return re.sub(_STRING_OR_COMMENT, lambda found: found[1] or " ", re.sub(r"\\\n+", "", text))


def _lists_of_numbers(code: str) -> Iterator[bytes]:
    """The models among the lists in braces. `xxd -i` leaves the braces out when it reads from a pipe."""
    for opening, body, closing in re.findall(r"(\A|\{)([^{}]*)(\}?)", code.lower()):
        items = re.sub(_CAST, "", body).rstrip(", \t\n").split(",")
        if not _is_flatbuffer(bytes(byte for byte in map(_byte, items[:8]) if byte is not None)):
            continue
        if opening and not closing:
            raise ModelError("its C array is cut short: it has no closing brace. Copy or export it again")
        spelled = {item: _byte(item) for item in dict.fromkeys(items)}  # a few hundred differ, among millions
        for item, byte in spelled.items():
            if byte is None:
                where = f"element {items.index(item):,} of its C array"
                raise ModelError(f"{where} is {item.strip()[:20]!r}, which is not a byte. Copy or export it again")
        yield bytes(spelled[item] or 0 for item in items)


def _byte(item: str) -> int | None:
    found = re.fullmatch(_NUMBER, item.strip())
    try:
        value = int(re.sub(r"^(-?)0(?=\d)", r"\g<1>0o", found[1] if found else ""), 0)  # a leading 0 means octal
    except ValueError:
        return None
    return value % 256 if -128 <= value <= 255 else None


def _string_literals(code: str) -> Iterator[bytes]:
    """The models among the runs of adjacent strings, which compilers take faster than numbers."""
    runs, end = [bytearray()], 0
    for literal in re.finditer(_STRING, code):
        if code[end : literal.start()].strip():
            runs.append(bytearray())
        runs[-1] += re.sub(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", _unescaped, literal[0][1:-1]).encode("latin-1")
        end = literal.end()
    return filter(_is_flatbuffer, map(bytes, runs))


def _unescaped(escape: re.Match[str]) -> str:
    text = escape[1]
    if text[0] in "01234567" or len(text) > 1:
        return chr(int(text[1:], 16) if text[0] == "x" else int(text, 8) % 256)
    return dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)).get(text, text)

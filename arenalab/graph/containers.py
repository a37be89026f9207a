"""Finding the flatbuffer in what people bring, or saying what they brought instead."""

import re

from arenalab.errors import ModelError

_CONVERT = "Convert it to .tflite first"
_LOOKALIKES = (
    (rb"\s*\Z", "it is empty. Download or export it again"),
    (rb"version https://git-lfs", "it is a Git LFS pointer, not the model. Run `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)", "it is a web page, not the model. Download the raw file"),
    (rb"\x89HDF", f"it is a Keras HDF5 file. {_CONVERT}"),
    (rb"(?s)PK\x03\x04.{26}(metadata\.json|config\.json)", f"it is a Keras archive. {_CONVERT}"),
    (rb"PK\x03\x04", "it is a zip archive. Unpack it and open the .tflite file inside"),
    (rb"\x1f\x8b", "it is compressed with gzip. Unpack it and open the .tflite file inside"),
    (rb"(?s)\x08[\x01-\x20][\x12\x1a\x28\x3a\x42]", f"it looks like an ONNX or other protobuf model. {_CONVERT}"),
    (rb"(?s).{1,7}\Z", "it is cut short after a few bytes. Download or export it again"),
)


def unwrap(content: bytes) -> bytes:
    """The `.tflite` bytes in `content`: itself, or the C array that it spells out."""
    if _is_flatbuffer(content):
        return content
    for pattern, verdict in _LOOKALIKES:
        if re.match(pattern, content):
            raise ModelError(verdict)
    arrays = [array for array in _c_arrays(content) if _is_flatbuffer(array)]
    if len(arrays) > 1:
        raise ModelError(f"it holds {len(arrays)} models as C arrays. Put the one that you want in a file of its own")
    if not arrays:
        raise ModelError("it is not a model: it has no TFL3 identifier. Give a .tflite file, or a C array of one")
    return arrays[0]


def _is_flatbuffer(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def _c_arrays(source: bytes) -> list[bytes]:
    """The bytes of every brace-enclosed list of numbers, as `xxd -i` and the converters write them."""
    code = re.sub(rb"(?s)/\*.*?(?:\*/|\Z)|//[^\n]*", b" ", source)
    bodies = re.findall(rb"(?:\A|\{)([\s,0-9a-fA-FxXuU]+)(?:\}|\Z)", code)
    numbers = (re.findall(rb"0[xX][0-9a-fA-F]{1,2}|\d{1,3}", body) for body in bodies)
    return [bytes(int(number, 16 if b"x" in number.lower() else 10) & 255 for number in body) for body in numbers]

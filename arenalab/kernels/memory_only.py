"""Stand-ins for the nodes of a graph from another framework, of which only the sizes are known.

They compute a pattern from their inputs' bytes, so that a plan which spoils an input changes the output too.
"""

import struct
import zlib
from collections.abc import Sequence

import numpy as np
from flatbuffers import flexbuffers

from arenalab.common.errors import KernelError
from arenalab.runtime.op import Invoke, Op, require
from arenalab.runtime.registry import InPlace, kernel

OPERATORS = {None: "MEMORY", "overwrite": "MEMORY_OVERWRITE", "view": "MEMORY_VIEW"}
FORMAT_VERSION = 1
SCRIBBLE = 0xAA


def custom_options(temporaries: Sequence[int]) -> bytes:
    return bytes(flexbuffers.Dumps({"version": FORMAT_VERSION, "temporaries": list(temporaries)}))


@kernel("MEMORY")
@kernel("MEMORY_OVERWRITE", in_place=InPlace(inputs=(0,), writes=True))
def memory(op: Op) -> Invoke:
    """Scribble on the temporaries, then fill the outputs with a checksum of the inputs."""
    _ask_for_temporaries(op)

    def invoke() -> None:
        _scribble(op)
        checksum = op.index
        for tensor in op.inputs:
            checksum = zlib.crc32(tensor.array.tobytes(), checksum)
        for tensor in op.outputs:
            checksum = zlib.crc32(b"next", checksum)
            pattern = np.frombuffer(checksum.to_bytes(4, "little"), np.uint8)
            tensor.write(np.tile(pattern, tensor.size // 4 + 1)[: tensor.size].reshape(tensor.shape))

    return invoke


@kernel("MEMORY_VIEW", in_place=InPlace(inputs=(0,), writes=False))
def memory_view(op: Op) -> Invoke:
    """The first input's bytes, unchanged."""
    x, sizes = op.input(0), [tensor.bytes for tensor in op.outputs]
    require(sizes == [x.bytes], f"a view has one output of its input's {x.bytes} bytes, not {sizes}")
    _ask_for_temporaries(op)

    def invoke() -> None:
        _scribble(op)
        op.output.write(x.array.ravel().view(np.uint8))

    return invoke


def _ask_for_temporaries(op: Op) -> None:
    try:
        stored = flexbuffers.Loads(op.node.custom_options)
        require(stored["version"] == FORMAT_VERSION, f"its options have version {stored['version']}. Upgrade arenalab")
        sizes = list(map(int, stored["temporaries"]))
    except (ValueError, LookupError, TypeError, struct.error):
        raise KernelError("its custom options are damaged. Build the graph again") from None
    for number, size in enumerate(sizes):
        op.temporary(f"temporary{number or ''}", (size,), "uint8")


def _scribble(op: Op) -> None:
    for tensor in op.temporaries:
        tensor.write(SCRIBBLE)

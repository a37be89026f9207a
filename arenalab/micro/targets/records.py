"""The sizes of the C structures that Micro keeps in its arena."""

from collections.abc import Sequence
from typing import NamedTuple

from arenalab.micro.allocator import Request
from arenalab.packing.problem import round_up
from arenalab.runtime.tensor import Tensor


class Records(NamedTuple):
    """The bytes of one of each."""

    pointer: int
    allocator: int  # its own objects, with the greedy planner
    linear_allocator: int  # the same with the linear planner, which holds a table of 1,024 offsets
    variable_table: int
    variable_slot: int
    options_allocator: int
    subgraph: int
    tensor: int  # TfLiteEvalTensor: type, shape and address
    node: int
    full_tensor: int  # TfLiteTensor, which only inputs and outputs keep
    quantization: int
    scratch_request: int
    lifetime: int
    planner_row: int
    unread: int = 0  # the fields at the end of an unquantized TfLiteTensor that nothing reads

    def aligned(self, what: str, bytes: int) -> Request:
        """A request for structures that hold pointers."""
        return Request(what, bytes, self.pointer)

    def without_static_memory(self) -> "Records":
        """On a 32-bit target. TF_LITE_STATIC_MEMORY leaves out the fields that only LiteRT uses."""
        return self._replace(node=44, full_tensor=64, unread=16)

    def describing(self, tensor: Tensor, what: str) -> list[Request]:
        """What a TfLiteTensor takes: itself and, if quantized, a record and a copy of the zero points."""
        requests = [self.aligned(what, self.full_tensor)]
        if tensor.quantization and tensor.quantization.zero_points:
            requests += [self.aligned(what, self.quantization)]
            requests += [Request(what, int_array(len(tensor.quantization.scales)), 4)]
        return requests

    def descriptions(self, tensors: Sequence[Tensor]) -> tuple[int, int]:
        """The bytes of those requests back to back, and how many at the end are never read.

        Nothing reads the end of a quantized tensor's description: its axis and the copy of its zero points.
        """
        end = unread = 0
        for tensor in tensors:
            end, unread = round_up(end, self.pointer) + self.full_tensor, self.unread
            if tensor.quantization and tensor.quantization.zero_points:
                zero_points = int_array(len(tensor.quantization.scales))
                end, unread = end + self.quantization + zero_points, self.pointer + zero_points
        return end, unread


# In the Python package, whose allocator is the recording one. `targets/reference.py` has those of 32-bit firmware.
RECORDS = Records(8, 448, 8360, 16, 40, 16, 24, 24, 64, 64, 24, 16, 32, 40)


def int_array(length: int) -> int:
    """The bytes of a TfLiteIntArray: a count, then the numbers."""
    return 4 + 4 * length

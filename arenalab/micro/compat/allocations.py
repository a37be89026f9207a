"""The arena's use, in the words of Micro's own report. Upstream: RecordingMicroAllocator::PrintAllocations."""

from collections.abc import Iterator

from arenalab.micro.allocator import ALIGNMENT
from arenalab.micro.runtime import MicroRuntime
from arenalab.trace.micro_events import Demand, Use
from arenalab.trace.words import Section

TENSORS = "TfLiteEvalTensor data"
FULL_TENSORS = "Persistent TfLiteTensor data"
QUANTIZATION = "Persistent TfLiteTensor quantization data"
BUFFERS = "Persistent buffer data"
VARIABLES = "TfLiteTensor variable buffer data"
NODES = "NodeAndRegistration struct"

# What each heading counts, in the order printed.
UNITS = {
    TENSORS: "allocations",
    FULL_TENSORS: "tensors",
    QUANTIZATION: "allocations",
    BUFFERS: "allocations",
    VARIABLES: "allocations",
    NODES: "NodeAndRegistration structs",
}
HEADINGS: dict[str, str] = {Use.TENSORS: TENSORS, Use.NODES: NODES, Use.VARIABLE: VARIABLES}
UNLISTED = (Use.ALLOCATOR, Use.SUBGRAPHS, Use.OPTIONS, Use.SCRATCH_HANDLES)  # so the headings sum to less than the tail


def report(runtime: MicroRuntime) -> str:
    return "\n".join(f"[RecordingMicroAllocator] {line}" for line in _lines(runtime))


def _lines(runtime: MicroRuntime) -> Iterator[str]:
    head, records = runtime.allocator.head, runtime.records
    taken = list(_with_padding(runtime.allocator.demands, _capacity(runtime)))
    tail = sum(used for _, used in taken)
    for part, bytes in (("total", head + tail), ("head", head), ("tail", tail)):
        yield f"Arena allocation {part} {bytes} bytes"
    for heading, unit in UNITS.items():
        listed = [(request.bytes, used) for request, used in taken if _heading(request, records.full_tensor) == heading]
        requested, used = sum(bytes for bytes, _ in listed), sum(used for _, used in listed)
        one = {TENSORS: records.tensor, NODES: records.node}.get(heading)  # these come a subgraph at a time
        if used:
            asked = f"requested {requested} bytes for {requested // one if one else len(listed)} {unit}"
            yield f"'{heading}' used {used} bytes with alignment overhead ({asked})"


def _capacity(runtime: MicroRuntime) -> int:
    """The padding depends on the arena's size. Given none, Micro's Python package takes ten times the file's."""
    content = runtime.model.content
    return 10 * len(content) if content and not runtime.settings.arena_size else runtime.allocator.capacity


def _with_padding(demands: list[Demand], tail: int) -> Iterator[tuple[Demand, int]]:
    for request in (demand for demand in demands if demand.region is Section.TAIL):
        used = request.bytes + (tail - request.bytes) % request.alignment
        tail -= used
        yield request, used


def _heading(request: Demand, full_tensor: int) -> str | None:
    if request.what in (Use.INPUTS, Use.OUTPUTS) and request.alignment != ALIGNMENT:
        return FULL_TENSORS if request.bytes == full_tensor else QUANTIZATION
    return None if request.what in UNLISTED else HEADINGS.get(request.what, BUFFERS)

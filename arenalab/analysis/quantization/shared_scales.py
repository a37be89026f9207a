"""A CONCATENATION has one scale for all its parts. A detector that joins boxes in pixels to scores loses the scores."""

from collections.abc import Iterator
from typing import NamedTuple

from arenalab.analysis.quantization.measuring import Tally, Twins
from arenalab.graph.feeding import is_quantized

DWARFED = 16  # times narrower than the widest part: it has lost four bits


class SharedScale(NamedTuple):
    node: int
    scale: float
    narrow: int  # the tensor that it joins whose values span the least
    narrow_span: float
    wide_span: float

    @property
    def steps(self) -> int:
        """That are left to the narrow part."""
        return round(self.narrow_span / self.scale) + 1


def shared_scales(twins: Twins, tallies: dict[int, Tally]) -> Iterator[SharedScale]:
    for number, op in enumerate(twins.twin.execution_plan):
        if op.name == "CONCATENATION" and is_quantized(op.output.spec):
            parts = {index: tallies[index] for index in op.node.inputs if index in tallies and tallies[index].signal}
            spans = {index: max(part.high, 0) - min(part.low, 0) for index, part in parts.items()}
            if spans and max(spans.values()) >= DWARFED * min(spans.values()):
                narrow = min(spans, key=spans.__getitem__)
                yield SharedScale(number, op.output.scale, narrow, spans[narrow], max(spans.values()))

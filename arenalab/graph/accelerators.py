"""Files that a vendor's compiler has rewritten. What its chip runs is one custom node, with the weights inside."""

from typing import NamedTuple

from arenalab.graph.model import Model


class Accelerator(NamedTuple):
    op: str
    name: str
    compiler: str
    needs: str  # to run such a file


ACCELERATORS = (
    Accelerator("edgetpu-custom-op", "an Edge TPU", "edgetpu_compiler", "a Coral device and its delegate, libedgetpu"),
    Accelerator("ethos-u", "an Ethos-U NPU", "Vela", "that NPU, its driver, and a runtime with the ethos-u operator"),
)


def compiled_for(model: Model) -> Accelerator | None:
    custom = {node.op for graph in model.subgraphs for node in graph.nodes if node.is_custom}
    return next((each for each in ACCELERATORS if each.op in custom), None)

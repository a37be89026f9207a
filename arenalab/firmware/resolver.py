"""The calls that register a model's operators with a MicroMutableOpResolver."""

from typing import NamedTuple

from arenalab.firmware.cpp import identifier
from arenalab.graph.model import Model
from arenalab.micro.operators.table import OPERATORS

# Any other is called for its operator: MAX_POOL_2D has AddMaxPool2D, and SignalRfft has AddRfft.
ODD_METHODS = {
    "BATCH_MATMUL": "AddBatchMatMul",
    "CUMSUM": "AddCumSum",
    "PADV2": "AddPadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "AddUnidirectionalSequenceLSTM",
    "TFLite_Detection_PostProcess": "AddDetectionPostprocess",
    "TFLM_DECODE": "AddDecode",
    "ethos-u": "AddEthosU",
}


class Registration(NamedTuple):
    op: str
    method: str | None  # the resolver's own, if Micro has the kernel
    function: str  # otherwise, the one that the firmware must define


def method_for(op: str) -> str | None:
    if op in ODD_METHODS:
        return ODD_METHODS[op]
    if op not in OPERATORS:
        return None
    return "Add" + (op.removeprefix("Signal") if op.startswith("Signal") else op.title().replace("_", ""))


def registrations(model: Model) -> list[Registration]:
    """Micro looks up every node of every subgraph, even of one that nothing calls."""
    found: dict[str, Registration] = {}  # by function, since two names may differ only in what C++ cannot spell
    for op, is_custom in sorted({(node.op, node.is_custom) for graph in model.subgraphs for node in graph.nodes}):
        function = f"Register_{identifier(op)}"
        while function in found:
            function += "X"
        is_namesake = is_custom and op.isupper() and op not in ("CIRCULAR_BUFFER", "TFLM_DECODE")  # of a built-in one
        found[function] = Registration(op, None if is_namesake else method_for(op), function)
    return list(found.values())

"""The calls that register a model's operators with a MicroMutableOpResolver."""

from collections import defaultdict
from typing import NamedTuple

from arenalab.firmware.cpp import identifier
from arenalab.graph.model import Model, Node, SubgraphSpec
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

Forms = dict[tuple[str, ...], str]  # by the types of the inputs and the output, the end of Register_OP_...


class Narrow(NamedTuple):
    """CMSIS-NN's registrations of one operator for one type each, which leave the other types' code out."""

    header: str
    forms: Forms
    lacking: tuple[str, ...] = ()  # the SDKs that have none


_I8, _I16 = "int8", "int16"
_UNARY: Forms = {(_I8, _I8): "INT8", (_I16, _I16): "INT16"}
_BINARY: Forms = {(_I8, _I8, _I8): "INT8"}
_WEIGHTED = {
    (_I8, _I8, _I8): "INT8",
    (_I8, _I8, "int32", _I8): "INT8",
    (_I16, _I8, "int64", _I16): "INT16",
}
# Those of the LSTM and TRANSPOSE are left out: the one fails an assertion, and the other does its work inside one.
NARROW = {
    "ADD": Narrow("add", _BINARY | {(_I16, _I16, _I16): "INT16"}),
    "AVERAGE_POOL_2D": Narrow("pooling", _UNARY),
    "BATCH_MATMUL": Narrow("batch_matmul", _BINARY, lacking=("arduino", "pico")),
    "CONV_2D": Narrow("conv", _WEIGHTED),
    "DEPTHWISE_CONV_2D": Narrow("depthwise_conv", _WEIGHTED),
    "FULLY_CONNECTED": Narrow("fully_connected", _WEIGHTED),
    "MAX_POOL_2D": Narrow("pooling", _UNARY),
    "MUL": Narrow("mul", _BINARY),
    "SOFTMAX": Narrow("softmax", _UNARY | {(_I8, _I16): "INT8_INT16"}),
    "SVDF": Narrow("svdf", {(_I8, _I8, time, "int32", time, _I8): "INT8" for time in (_I8, _I16)}),
    "TRANSPOSE_CONV": Narrow(
        "transpose_conv", {("int32", *types): "INT8" for types in _WEIGHTED if types[0] == _I8}, lacking=("arduino",)
    ),
}


class Registration(NamedTuple):
    op: str
    is_custom: bool
    method: str | None  # the resolver's own, if Micro has the kernel
    function: str  # otherwise, the one that the firmware must define
    form: str | None  # the one type of all its nodes, if there is a narrow registration for it


def method_for(op: str) -> str | None:
    if op in ODD_METHODS:
        return ODD_METHODS[op]
    if op not in OPERATORS:
        return None
    return "Add" + (op.removeprefix("Signal") if op.startswith("Signal") else op.title().replace("_", ""))


def registrations(model: Model, by_type: bool = False) -> list[Registration]:
    """Micro looks up every node of every subgraph, even of one that nothing calls."""
    forms = defaultdict(set)
    for graph in model.subgraphs:
        for node in graph.nodes:
            forms[node.op, node.is_custom].add(_form(graph, node) if by_type else None)
    found: dict[str, Registration] = {}  # by function, since two names may differ only in what C++ cannot spell
    for (op, is_custom), (form, *others) in sorted(forms.items()):
        function = f"Register_{identifier(op)}"
        while function in found:
            function += "X"
        is_namesake = is_custom and op.isupper() and op not in ("CIRCULAR_BUFFER", "TFLM_DECODE")  # of a built-in one
        method = None if is_namesake else method_for(op)
        found[function] = Registration(op, is_custom, method, function, None if others else form)
    return list(found.values())


def _form(graph: SubgraphSpec, node: Node) -> str | None:
    if node.is_custom or node.op not in NARROW:
        return None
    types = tuple(graph.tensors[index].type for index in (*node.inputs, *node.outputs) if index >= 0)
    return NARROW[node.op].forms.get(types)

"""XNNPACK's own graph of a partition. Its tensors are called values, and its nodes operators."""

from collections import defaultdict
from dataclasses import dataclass, field

from arenalab.graph.elements import Shape, byte_size
from arenalab.graph.model import Kind, TensorId
from arenalab.lite.delegates.delegate_kernel import Partition
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor
from arenalab.trace.delegate_events import Removal, ValueRemoved
from arenalab.trace.marks import caller


@dataclass(eq=False)
class XnnValue:
    name: str
    type: str
    shape: Shape
    tensor: Tensor | None = None  # None if the file does not have it
    is_static: bool = False
    is_input: bool = False  # these two lie in LiteRT's arena, or in a variable
    is_output: bool = False
    extra_bytes: int = 0  # the scales of one that is quantized on the fly

    @property
    def id(self) -> TensorId | None:
        return self.tensor.id if self.tensor else None

    @property
    def bytes(self) -> int:
        return byte_size(self.type, self.shape)

    @property
    def is_internal(self) -> bool:
        """Whether it lies in the workspace."""
        return not (self.is_static or self.is_input or self.is_output)


@dataclass(eq=False)
class Operator:
    type: str  # "unary", "convolution", ...
    inputs: list[XnnValue]
    outputs: list[XnnValue]
    source: Op  # the node that it stems from
    stored: int  # and that node's number in the file
    function: str = ""  # which unary or binary one it is
    scratch: int = 0

    @property
    def output(self) -> XnnValue:
        return self.outputs[0]


@dataclass
class XnnGraph:
    partition: Partition
    values: list[XnnValue] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    unpacked: int = 0  # bytes of constants that were expanded for it
    producer: dict[XnnValue, Operator] = field(default_factory=dict)
    consumers: defaultdict[XnnValue, dict[Operator, None]] = field(default_factory=lambda: defaultdict(dict))

    def __post_init__(self) -> None:
        self.record = self.partition.graph.record
        self.place = self.partition.place

    def define_tensors(self) -> dict[Tensor, XnnValue]:
        """In the order of their indices, which later settles ties between equal sizes."""
        partition, values = self.partition, {}
        inputs = set(partition.inputs)
        for tensor in sorted([*inputs, *partition.outputs, *partition.inside], key=lambda tensor: tensor.id):
            value = values[tensor] = XnnValue(tensor.name, tensor.type, tensor.shape, tensor)
            value.is_static = tensor.kind is Kind.CONSTANT
            value.is_input = tensor in inputs and not value.is_static
            value.is_output = tensor in partition.outputs
        self.values += values.values()
        return values

    def add(self, operator: Operator) -> None:
        self.operators.append(operator)
        self.producer.update(dict.fromkeys(operator.outputs, operator))
        for value in operator.inputs:
            self.consumers[value][operator] = None

    def set_inputs(self, operator: Operator, inputs: list[XnnValue]) -> None:
        for value in operator.inputs:
            self.consumers[value].pop(operator, None)
        for value in inputs:
            self.consumers[value][operator] = None
        operator.inputs = inputs

    def replace_input(self, operator: Operator, old: XnnValue, new: XnnValue) -> None:
        self.set_inputs(operator, [new if value is old else value for value in operator.inputs])

    def replace_output(self, operator: Operator, old: XnnValue, new: XnnValue) -> None:
        operator.outputs = [new if value is old else value for value in operator.outputs]
        self.producer[new] = operator

    def readers(self, value: XnnValue) -> int:
        """LiteRT counts as one if the value leaves the partition."""
        return len(self.consumers[value]) + value.is_output

    def only_consumer(self, value: XnnValue) -> Operator | None:
        return next(iter(self.consumers[value])) if self.readers(value) == 1 and not value.is_output else None

    def remove(self, operator: Operator, value: XnnValue, why: Removal) -> None:
        """Take out an operator, and with it a value that is now never written."""
        self.set_inputs(operator, [])
        operator.type, operator.function, operator.outputs = "", "", []
        if value.tensor:
            self.record(ValueRemoved(self.place, value.tensor.id, why), caller())


def plain_graph(partition: Partition) -> XnnGraph:
    """One operator for each node that has been sized, and none that works in place."""
    graph = XnnGraph(partition)
    values = graph.define_tensors()
    for op, stored in zip(partition.ops[: partition.prepared], partition.stored, strict=False):
        graph.add(Operator("opaque", [values[t] for t in op.inputs], [values[t] for t in op.outputs], op, stored))
    return graph

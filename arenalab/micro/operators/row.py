"""All that is known of one operator in one build of Micro, apart from its arithmetic."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from arenalab.common.obstacle import Obstacle
from arenalab.graph.model import Node, TensorSpec
from arenalab.micro.allocator import ALIGNMENT, Request
from arenalab.micro.operators.needs import Looks, Needs, Scratch, at_all, nothing
from arenalab.micro.targets.records import Records
from arenalab.runtime.acceptance import Accepts
from arenalab.runtime.calls import blame
from arenalab.runtime.op import Op, require
from arenalab.runtime.tensor import Tensor
from arenalab.trace.micro_events import Use

T = TypeVar("T")
NodeRule = Callable[[Op], Iterator[Obstacle]]

# On how many of the output's axes a routine keeps to the order of the textbook's loops. An output may overlap its input
# only for the operators in `textbook/leads.py`, and only where a vendor's routine has been run that way.
Order = Callable[[Node, Sequence[TensorSpec]], int]
NO_OVERLAP, BY_ROW, BY_PIXEL, BY_ELEMENT = 0, 2, 3, 99


def by_element(node: Node, tensors: Sequence[TensorSpec]) -> int:
    """A reference kernel."""
    return BY_ELEMENT


def untried(node: Node, tensors: Sequence[TensorSpec]) -> int:
    """A vendor's library, which leaves floats to the reference kernel."""
    return BY_ELEMENT if tensors[node.outputs[0]].type == "float32" else NO_OVERLAP


def int8_by_pixel(node: Node, tensors: Sequence[TensorSpec]) -> int:
    is_int8 = all(tensors[index].type == "int8" for index in node.inputs[:2])
    return BY_PIXEL if is_int8 else untried(node, tensors)


class Row(NamedTuple):
    # The memory that it takes, in the order asked
    options: tuple[int, int] | None = None  # bytes and alignment, once parsed. It takes them even if the file has none
    kernel_data: int = 0  # the bytes that Init takes, whatever the element type
    init_needs: Callable[[Op, Records], Needs] = nothing  # and then, if its options decide how much
    needs: Callable[[Op, Records], Needs] = nothing  # in Prepare
    looks: Looks = at_all  # the tensors that Prepare describes in the temporary section
    looks_last: bool = False  # most look first, and then go to the tail
    fills_its_blocks: bool = True  # in Prepare. If not, the tail may come down over descriptions and do no harm
    looks_in_invoke: Looks | None = None  # a few old kernels do, above the planned head

    # The nodes that it runs
    accepts: Accepts = Accepts()  # it stops at any other
    unchecked: Accepts = Accepts()  # given any other it runs on, and reads its operands as what they are not
    checks_output: Literal["", "size", "shape"] = ""  # it stops if the stored one is not what it computes
    checks_as_litert: bool = False  # whether its Prepare makes the checks of the shared kernel's
    obstacles: tuple[NodeRule, ...] = ()  # whatever else, in whole sentences
    in_place: bool = True  # False if it cannot write over an input, although the operator as such could
    order: Order = by_element

    needs_a_model: bool = False  # for its subgraphs or its variables. These kernels are in `kernels.py`
    is_known: bool = True  # if not, what it takes is a lower bound

    @property
    def types(self) -> list[str]:
        """Those that the input which holds the data may have. Empty for any."""
        return (self.unchecked.types or self.accepts.types).split()

    def options_request(self) -> Request | None:
        return Request(Use.OPTIONS, *self.options) if self.options else None

    def init_requests(self, op: Op, records: Records) -> list[Request]:
        fixed = [Request(Use.KERNEL_DATA, self.kernel_data, ALIGNMENT)] if self.kernel_data else []
        return fixed + [need for need in _asked(self.init_needs, op, records) if isinstance(need, Request)]

    def descriptions(self, tensors: Sequence[Tensor], records: Records) -> tuple[Request, int]:
        """Their full records, back to back, and how many bytes at the end of those the tail may take."""
        bytes, unread = records.descriptions(tensors)
        return records.aligned(Use.DESCRIPTIONS, bytes), unread if self.fills_its_blocks else bytes

    def prepare_requests(self, op: Op, records: Records) -> list[Request | Scratch]:
        return _asked(self.needs, op, records)


def _asked(ask: Callable[[Op, Records], Needs], op: Op, records: Records) -> list[Request | Scratch]:
    try:
        needs = list(ask(op, records))
        sizes = [need.bytes if isinstance(need, Request) else need.elements for need in needs]
        require(min(sizes, default=0) >= 0, "its options make it ask for a negative amount of memory")
        return needs
    except Exception as error:  # a damaged model: a rank or an option is not what the operator requires
        blame(op, "prepare", error)


UNKNOWN = Row(is_known=False)


def by_operator(table: Mapping[str, T]) -> dict[str, T]:
    """Spread out a table whose keys each list several operators."""
    return {op: value for ops, value in table.items() for op in ops.split()}


def changed(rows: Mapping[str, Row], changes: Mapping[str, Mapping[str, Any]]) -> dict[str, Row]:
    """The table of another build, from the fields in which some operators differ there."""
    table = dict(rows)
    for ops, fields in changes.items():
        table |= {op: table[op]._replace(**fields) for op in ops.split()}
    return table


def stricter(rows: Mapping[str, Row], limits: Mapping[str, Mapping[str, Any]]) -> dict[str, Row]:
    """The same for the fields of `accepts`. Rules are added to those that an operator has."""
    table = dict(rows)
    for op, fields in ((op, fields) for ops, fields in limits.items() for op in ops.split()):
        accepts = table[op].accepts
        rules = accepts.rules + fields.get("rules", ())
        table[op] = table[op]._replace(accepts=accepts._replace(**{**fields, "rules": rules}))
    return table


def with_faults(rows: Mapping[str, Row], faults: Mapping[str, Sequence[NodeRule]]) -> dict[str, Row]:
    """The same, with more `obstacles`."""
    table = dict(rows)
    for op, rules in ((op, rules) for ops, rules in faults.items() for op in ops.split()):
        table[op] = table[op]._replace(obstacles=(*table[op].obstacles, *rules))
    return table

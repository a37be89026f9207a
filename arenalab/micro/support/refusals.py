"""The errors that end AllocateTensors, in words that name the node and what to change."""

from arenalab.common.errors import KernelError
from arenalab.common.wording import printable, size
from arenalab.graph.model import Kind
from arenalab.runtime.op import Op
from arenalab.runtime.tensor import Tensor
from arenalab.trace.micro_events import RequestFailed

MAX_SCRATCH_PER_NODE = 12
LINEAR_BUFFERS = 1024
OPTIMIZE_DOES_IT = "`arenalab optimize` with this target makes that change"
_ADVICE = "Give a larger arena_size."


class ArenaTooSmall(KernelError):
    """A request did not fit between the head and the tail."""

    @classmethod
    def at(cls, failed: RequestFailed, op: Op | None, capacity: int) -> "ArenaTooSmall":
        return cls(
            f"The arena of {size(capacity)} is too small. The first request to fail is {size(failed.bytes)} in the "
            f"{failed.region} for the {purpose(failed.what, op)}, which lacks {size(failed.missing)}. {_ADVICE}"
        )

    def advise(self, capacity: int, smallest: int) -> None:
        """What the one request lacks is not what the arena lacks, which only a rehearsal shows."""
        advice = f"The whole shortfall is {size(smallest - capacity)}: give it at least {size(smallest)}."
        self.args = (str(self).removesuffix(_ADVICE) + advice,)


def node_name(op: Op) -> str:
    where = f" of subgraph {op.subgraph}" if op.subgraph else ""
    return f"node {op.index} ({printable(op.name)}){where}"


def purpose(what: str, op: Op | None) -> str:
    return f"{what} of {node_name(op)}" if op else str(what)


def scratch_of(op: Op) -> list[Tensor]:
    """The scratch buffers among a node's temporaries, if Micro allows them."""
    for tensor in op.temporaries:
        if tensor.kind is Kind.DYNAMIC:
            raise KernelError(
                f"The kernel of {node_name(op)} asks for {tensor.label} without a shape, "
                "but Micro has no heap. Give the largest shape that it can need."
            )
    scratch = [tensor for tensor in op.temporaries if tensor.kind is Kind.ARENA]
    if len(scratch) > MAX_SCRATCH_PER_NODE:
        raise KernelError(
            f"The kernel of {node_name(op)} asks for {len(scratch)} scratch buffers, "
            f"and Micro allows {MAX_SCRATCH_PER_NODE}. Merge some into one."
        )
    return scratch


def require_linear(buffers: int, has_offline_plan: bool) -> None:
    if has_offline_plan:
        raise KernelError("Micro's linear planner refuses a model with an offline plan. Drop preserve_all_tensors.")
    if buffers > LINEAR_BUFFERS:
        raise KernelError(
            f"Micro's linear planner holds {LINEAR_BUFFERS:,} buffers, and the model has {buffers:,}. "
            "Drop preserve_all_tensors, and keep only the tensors that you need."
        )

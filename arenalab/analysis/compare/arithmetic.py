"""Whose arithmetic a run stands for, and at which nodes arenalab's values may not be the real ones.

arenalab computes as the reference kernels do, but for the 8-bit rules that it has for LiteRT's default interpreter.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from arenalab.common.obstacle import Weight
from arenalab.common.wording import count, printable
from arenalab.graph.model import OPTIONAL, Node, TensorSpec
from arenalab.lite.delegates.xnnpack.checks import QUANTIZED
from arenalab.lite.delegates.xnnpack.rounding import has_rule
from arenalab.micro.targets.catalog import target_of
from arenalab.runtime.registry import builtin_kernel
from arenalab.trace.delegate_events import RanInside
from arenalab.trace.events import Invoked
from arenalab.trace.micro_events import Warned
from arenalab.trace.trace import Trace

# These only move or choose values, so there is nothing to round.
EXACT = (
    *("ARG_MAX", "ARG_MIN", "ASSIGN_VARIABLE", "BATCH_TO_SPACE_ND", "BROADCAST_TO", "CALL_ONCE", "DENSIFY"),
    *("DEPTH_TO_SPACE", "EXPAND_DIMS", "FILL", "GATHER", "GATHER_ND", "IF", "MIRROR_PAD", "PAD", "PADV2"),
    *("READ_VARIABLE", "RESHAPE", "REVERSE_V2", "SHAPE", "SLICE", "SPACE_TO_BATCH_ND", "SPACE_TO_DEPTH", "SPLIT"),
    *("SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK", "VAR_HANDLE", "WHILE"),
)
EXACT_ON_ONE_SCALE = ("CONCATENATION", "MAXIMUM", "MINIMUM", "PACK", "QUANTIZE", "REDUCE_MAX", "REDUCE_MIN")
OPTIMIZED_ALIKE = {  # the types on which LiteRT's optimized kernel gives the reference one's bytes
    **{op: set(QUANTIZED) for op in ("AVERAGE_POOL_2D", "HARD_SWISH", "RELU", "RELU6")},
    **{op: {"int8"} for op in ("GELU", "RESIZE_NEAREST_NEIGHBOR", "SQUARED_DIFFERENCE")},
}


class KernelSet(NamedTuple):
    name: str
    # Given an operator, and the types of its data and its result. None if nothing is known of any node.
    is_modelled: Callable[[str, list[str]], bool] | None = None


class Unmodelled(NamedTuple):
    """A node that the real runtime may round otherwise."""

    subgraph: int
    stored: int  # its number in the file
    kernels: str


def why_incomparable(a: Trace, b: Trace) -> str:
    """Empty if the values of the two traces tell whether the real runs agree. One set of kernels agrees with itself."""
    sets = [({kernels.name for *_, kernels in _nodes(each)}, each.settings.delegate == "xnnpack") for each in (a, b)]
    if sets[0] == sets[1]:
        return ""
    unknown = ", nor for ".join(filter(None, map(_described, (a, b))))
    return unknown and f"The rounding is not modelled for {unknown}. So the real outputs may or may not agree."


def caveat(trace: Trace) -> str:
    """Empty if all of its values are the real runtime's."""
    unknown = _described(trace)
    return unknown and f"The rounding is not modelled for {unknown}, so the reference kernels stand in."


def first_unmodelled_step(trace: Trace) -> int:
    """Values from before it are the real runtime's."""
    unknown = {(node.subgraph, node.stored) for node in unmodelled(trace)}
    for number, step in enumerate(trace.steps):
        event = step.event
        if isinstance(event, RanInside) and (step.subgraph, event.stored) in unknown:
            return number
        if isinstance(event, Invoked):
            stored = trace.model.subgraphs[step.subgraph].nodes[event.node].stored
            if (step.subgraph, event.node if stored is None else stored) in unknown:
                return number
    return len(trace.steps)


def unmodelled(trace: Trace) -> list[Unmodelled]:
    found = []
    for subgraph, stored, kernels in _nodes(trace):
        graph = trace.model.stored.subgraphs[subgraph]
        if not _is_known(graph.nodes[stored], graph.tensors, kernels):
            found.append(Unmodelled(subgraph, stored, kernels.name))
    return found


def is_modelled(trace: Trace, subgraph: int, stored: int) -> bool:
    """For one node that a delegate has taken."""
    graph = trace.model.stored.subgraphs[subgraph]
    return _is_known(graph.nodes[stored], graph.tensors, _delegate(trace))


def _described(trace: Trace) -> str:
    if not (nodes := unmodelled(trace)):
        return ""
    more = f" and {count(len(nodes) - 1, 'other node')}" if len(nodes) > 1 else ""
    return f"{trace.stored_label(nodes[0].subgraph, nodes[0].stored)} on {nodes[0].kernels}{more}"


def _nodes(trace: Trace) -> Iterator[tuple[int, int, KernelSet]]:
    """Each of the file's nodes in running order: its subgraph, its number, and the real runtime's kernels."""
    own, delegate, doubted = _own_kernels(trace), _delegate(trace), _doubted(trace)
    for subgraph, graph in enumerate(trace.model.subgraphs):
        for place, node in enumerate(graph.nodes):
            if isinstance(node.stored, tuple):
                yield from ((subgraph, stored, delegate) for stored in node.stored)
            else:
                kernels = KernelSet(own.name) if {None, (subgraph, place)} & doubted else own
                yield subgraph, place if node.stored is None else node.stored, kernels


def _delegate(trace: Trace) -> KernelSet:
    return KernelSet("your delegate") if callable(trace.settings.delegate) else KernelSet("XNNPACK", has_rule)


def _own_kernels(trace: Trace) -> KernelSet:
    settings = trace.settings
    target = None if settings.platform.has_optimized_kernels else target_of(settings)
    kind = target.kernels if target else settings.kernels
    owner = "" if target and target.library else f"{settings.platform.title}'s "
    name = f"{owner}{printable(kind)} kernels"
    if kind == "reference":
        return KernelSet(name, lambda op, types: True)
    if not target:
        known = OPTIMIZED_ALIKE | ({"SOFTMAX": set(QUANTIZED)} if settings.delegate == "xnnpack" else {})
        return KernelSet(name, lambda op, types: set(types) <= known.get(op, set()))
    # Arm documents CMSIS-NN as bit-exact with Micro's reference kernels. Its LSTM keeps no state.
    is_exact = target.library == "cmsis-nn" and bool(target.evidence)
    return KernelSet(name, lambda op, types: is_exact and "int8" in types and "LSTM" not in op)


def _doubted(trace: Trace) -> set[tuple[int, int] | None]:
    """The subgraphs and nodes where a vendor's kernel is known to go wrong. None stands for the whole model."""
    if trace.settings.platform.has_optimized_kernels or not target_of(trace.settings).library:
        return set()
    return {
        None if event.node is None else (trace.steps[step].subgraph, event.node)
        for step, event in trace.events(Warned)
        if event.obstacle.weight is not Weight.NOTE and event.obstacle.topic != "asserts"
    }


def _is_known(node: Node, tensors: tuple[TensorSpec, ...], kernels: KernelSet) -> bool:
    if kernels.is_modelled is None:
        return False
    if node.op in EXACT:
        return True
    operands = [tensors[index] for index in node.inputs + node.outputs if index != OPTIONAL]
    scales = {each.quantization.scales if each.quantization else None for each in operands if each.type != "int32"}
    if node.op in EXACT_ON_ONE_SCALE and len(scales) == 1:
        return True
    kernel = builtin_kernel(node.op)
    ends = node.inputs[kernel.operand if kernel else 0 :][:1] + node.outputs[:1]
    return kernels.is_modelled(node.op, [tensors[index].type for index in ends])

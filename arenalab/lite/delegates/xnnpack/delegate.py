"""XNNPACK as a delegate. Upstream: PrepareOpsToDelegate, and Prepare in xnnpack_delegate.cc."""

from collections import defaultdict

from arenalab.common.obstacle import Obstacle
from arenalab.graph.model import Kind
from arenalab.lite.delegates.delegate_kernel import Partition, Reply
from arenalab.lite.delegates.xnnpack import attention, failures, heap
from arenalab.lite.delegates.xnnpack.checks import Known
from arenalab.lite.delegates.xnnpack.lowering import define_subgraph
from arenalab.lite.delegates.xnnpack.optimize import optimize
from arenalab.lite.delegates.xnnpack.rounding import with_its_rounding
from arenalab.lite.delegates.xnnpack.support import visit_node
from arenalab.lite.delegates.xnnpack.workspace import Workspace
from arenalab.runtime.op import Kernel, Op
from arenalab.runtime.subgraph import Subgraph
from arenalab.runtime.tensor import Tensor

PACK_FLOAT16 = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")  # they take such weights as they are


class Xnnpack:
    name = "XNNPACK"

    def __init__(self) -> None:
        self.workspace = Workspace()  # one for all partitions, of all subgraphs
        self.known: dict[int, Known] = {}  # by subgraph

    def answers(self, graph: Subgraph) -> list[Reply]:
        known = self.known[graph.index] = Known()
        readers = defaultdict(list)
        for op in graph.execution_plan:
            for tensor in op.inputs:
                readers[tensor].append(op)
        answers = {}
        for op in graph.execution_plan:
            if unpacks_a_constant(op, known):
                known.quasi_static.add(op.output.id)
                if op.input(0).type == "float16" and all(packs(reader, op.output) for reader in readers[op.output]):
                    known.float16.add(op.output.id)
            else:
                answers[op] = visit_node(op, known)
        # These two go where their readers go.
        for op in graph.execution_plan:
            if op not in answers:
                refused = [reader for reader in readers[op.output] if reader in answers and not answers[reader].yes]
                answers[op] = follow_weights(refused) if refused else Reply(True, "and unpacks its constant just once")
            elif op.name == "VAR_HANDLE" and op.outputs and known.variables.get(op.output.id):
                answers[op] = Reply(True, "since it takes a node that uses the variable")
        return [answers[op] for op in graph.execution_plan]

    def kernel_for(self, op: Op) -> Kernel | None:
        if attention.is_attention(op):
            return attention.KERNEL
        is_unpacking = op.outputs and op.output.id in self.known[op.subgraph].quasi_static
        return op.kernel if is_unpacking else with_its_rounding(op)

    def failure(self, op: Op) -> Obstacle | None:
        return failures.failure(op)

    def plan_memory(self, partition: Partition) -> None:
        graph = define_subgraph(partition, self.known[partition.graph.index])
        optimize(graph)
        heap.create_operators(graph)
        self.workspace.plan_memory(graph)


def unpacks_a_constant(op: Op, known: Known) -> bool:
    """Its output is as good as a constant, and upstream calls it quasi-static."""
    if op.name not in ("DEQUANTIZE", "DENSIFY") or len(op.inputs) != 1 or len(op.outputs) != 1:
        return False
    [packed], is_sparse = op.inputs, op.inputs[0].spec.sparsity is not None
    if op.name == "DENSIFY":
        return is_sparse and packed.type == op.output.type and packed.type in ("float32", "float16", "int8")
    is_static = packed.kind is Kind.CONSTANT or packed.id in known.quasi_static
    is_compressed = packed.type == "float16" or (packed.type == "int8" and packed.quantization is not None)
    return is_static and is_compressed and not is_sparse and op.output.type == "float32"


def packs(reader: Op, weights: Tensor) -> bool:
    return reader.name in PACK_FLOAT16 and reader.inputs[0] is not weights


def follow_weights(refused: list[Op]) -> Reply:
    return Reply(False, f"node {refused[0].index}, which stays with LiteRT, reads the constant that it unpacks")

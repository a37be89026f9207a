"""A whole model: its subgraphs, and the little that they have in common. Upstream: Interpreter.

No memory is planned at this level. Each subgraph has a planner and two arenas of its own, and is allocated only when
it is wanted: the main one at once, another signature's by its runner, and a branch by the node that calls it.
"""

from dataclasses import replace

import numpy as np

from arenalab.graph.model import Kind, Model
from arenalab.lite.calling import Call
from arenalab.lite.planning.external import callers_buffers
from arenalab.lite.planning.what_if import resized_inputs
from arenalab.lite.subgraph import LiteSubgraph
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Runtime
from arenalab.settings import Settings
from arenalab.trace.recorder import Recorder
from arenalab.trace.words import Purpose


class LiteRuntime(Runtime):
    subgraphs: list[LiteSubgraph]

    def __init__(self, model: Model, settings: Settings, recorder: Recorder | None = None, backed: bool = True) -> None:
        super().__init__(model, settings, recorder, backed)
        # What outlives an invocation and is in no arena:
        self.resources: dict[int, np.ndarray] = {}  # resource variables, by id
        self.resource_ids: dict[tuple[str, str], int] = {}  # by container and name
        self.hash_tables: dict[int, dict[object, object]] = {}  # by id
        self.initialized: set[int] = set()  # the subgraphs that CALL_ONCE has run
        self.external = callers_buffers(model, settings)  # by tensor
        self.subgraphs = [LiteSubgraph(self, index) for index in range(len(model.subgraphs))]

    @property
    def main(self) -> LiteSubgraph:
        return self.subgraphs[self.model.entry]

    def allocate_tensors(self, subgraph: int = 0) -> None:
        graph = self.subgraphs[subgraph]
        for index, shape in resized_inputs(self.model, self.settings, subgraph):
            graph.resize_input_tensor(graph.tensors[index], shape)
        self.allocate(graph)

    def allocate(self, graph: LiteSubgraph) -> None:
        """The delegate goes first, since it decides which nodes and tensors are left to plan."""
        self.apply_lazy_delegate()
        for id, buffer in self.external.items():
            if id.subgraph == graph.index and graph.tensors[id.index].kind is Kind.ARENA:
                graph.set_custom_allocation(graph.tensors[id.index], buffer)
        graph.allocate_tensors()

    def apply_lazy_delegate(self) -> None:
        """To every subgraph, at the first AllocateTensors of any."""
        if self.settings.delegate and not self.model.undelegated:
            from arenalab.lite.delegates.applying import apply_delegate  # most plans never need it

            apply_delegate(self.subgraphs, self.settings.delegate)
            specs = tuple(graph.spec for graph in self.subgraphs)
            self.model = replace(self.model, subgraphs=specs, undelegated=self.model)

    def call(self, op: Op, callee: int, purpose: Purpose) -> Call:
        """What the kernels of IF, WHILE and the like reach another subgraph through."""
        return Call(op, self.subgraphs[op.subgraph], self.subgraphs[callee], purpose)

"""A model's subgraphs and what they have in common. `Interpreter` puts LiteRT's Python interface on this."""

from dataclasses import replace

import numpy as np

from arenalab.common.errors import UsageError
from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Model
from arenalab.lite.calling import Call
from arenalab.lite.subgraph import Subgraph
from arenalab.runtime.op import Op
from arenalab.runtime.subgraph import Runtime
from arenalab.settings import Settings
from arenalab.trace.recorder import Recorder
from arenalab.trace.words import Purpose


class LiteRuntime(Runtime):
    subgraphs: list[Subgraph]

    def __init__(self, model: Model, settings: Settings, recorder: Recorder | None = None, backed: bool = True) -> None:
        super().__init__(model, settings, recorder, backed)
        self.resources: dict[int, np.ndarray] = {}  # resource variables, by id
        self.resource_ids: dict[tuple[str, str], int] = {}  # by container and name
        self.hash_tables: dict[int, dict[object, object]] = {}  # by id
        self.initialized: set[int] = set()  # the subgraphs that CALL_ONCE has run
        self.subgraphs = [Subgraph(self, index) for index in range(len(model.subgraphs))]

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    def allocate_tensors(self, subgraph: int = 0) -> None:
        graph = self.subgraphs[subgraph]
        for wanted, shape in (self.settings.resize or {}).items():
            id = find_tensor(self.model, wanted)
            if id.subgraph not in self.model.entries or id.index not in self.model.subgraphs[id.subgraph].inputs:
                inputs = list(self.model.main.inputs)
                raise UsageError(f"Only inputs can be resized, and {wanted!r} is none. They are {inputs}.")
            if id.subgraph == subgraph:
                graph.resize_input_tensor(graph.tensors[id.index], shape)
        self.apply_lazy_delegate()
        graph.allocate_tensors()

    def apply_lazy_delegate(self) -> None:
        """To every subgraph, at the first AllocateTensors of any."""
        if self.settings.delegate and not self.model.undelegated:
            from arenalab.lite.delegates.applying import apply_delegate  # most plans never need it

            apply_delegate(self.subgraphs, self.settings.delegate)
            specs = tuple(graph.spec for graph in self.subgraphs)
            self.model = replace(self.model, subgraphs=specs, undelegated=self.model)

    def call(self, op: Op, callee: int, purpose: Purpose) -> Call:
        return Call(op, self.subgraphs[op.subgraph], self.subgraphs[callee], purpose)

"""A model's subgraphs and what they have in common. `Interpreter` puts LiteRT's Python interface on this."""

from collections.abc import Callable

import numpy as np

from arenalab.graph.lookup import find_tensor
from arenalab.graph.model import Model
from arenalab.kernels.op import Op
from arenalab.lite.calling import Call
from arenalab.lite.subgraph import Subgraph
from arenalab.settings import Settings
from arenalab.trace.recorder import Recorder


class LiteRuntime:
    def __init__(self, model: Model, settings: Settings, recorder: Recorder | None = None, backed: bool = True) -> None:
        self.model = model
        self.settings = settings
        self.recorder = recorder or Recorder(on=False)
        self.backed = backed  # False to plan without committing memory
        self.kept = [find_tensor(model, tensor) for tensor in settings.keep]
        self.resources: dict[int, np.ndarray] = {}  # resource variables, by id
        self.resource_ids: dict[tuple[str, str], int] = {}  # by container and name
        self.hash_tables: dict[int, dict[object, object]] = {}  # by id
        self.initialized: set[int] = set()  # the subgraphs that CALL_ONCE has run
        self.calls: dict[Op, dict[str, Call]] = {}  # by node and purpose
        self.before_node: Callable[[Op], None] = lambda op: None  # for a progress bar
        self.subgraphs = [Subgraph(self, index) for index in range(len(model.subgraphs))]

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    def call(self, op: Op, callee: int, purpose: str) -> Call:
        call = Call(op, self.subgraphs[op.subgraph], self.subgraphs[callee], purpose)
        self.calls.setdefault(op, {})[purpose] = call
        return call

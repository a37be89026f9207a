"""The graph builder: every operator by its name, plus layers, control flow and memory-only nodes."""

import os
from collections.abc import Sequence
from pathlib import Path

from arenalab.builder.control_flow import ControlFlow
from arenalab.builder.layers import Layers
from arenalab.common import wording
from arenalab.common.arguments import checked
from arenalab.common.errors import UsageError
from arenalab.common.files import write_atomically
from arenalab.graph.edited import with_tensors
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model, Signature, SubgraphSpec


@checked
class Graph(Layers, ControlFlow):
    """A model under construction. `plan`, `step` and the rest take it as it is, and `save` writes a `.tflite` file.

    g = Graph()
    x = g.input("x", (1, 64))
    a = g.dense(x, 32, activation="relu", name="a")
    g.output(g.add(a, g.tanh(a)))
    """

    _numbers: Sequence[int] = ()

    def __repr__(self) -> str:
        nodes = wording.count(sum(len(graph.nodes) for graph in self.subgraphs), "node")
        return f"<Graph {self.name!r}: {nodes}{'. ' + self.description if self.description else ''}>"

    def build(self) -> Model:
        """The whole model, whichever of its graphs is asked."""
        main = self.subgraphs[0]
        specs = tuple(graph._spec("main" if graph is main else graph.name) for graph in self.subgraphs)
        signatures = tuple(
            Signature(graph.signature_key, index, graph._by_name(graph.inputs), graph._by_name(graph.outputs))
            for index, graph in enumerate(self.subgraphs)
            if graph.signature_key
        )
        return Model(main.name, specs, signatures, dict(main.metadata), main.description)

    def subgraph(self, name: str) -> "Graph":
        """Another graph in the same model, for a node that `op` adds to call by its number."""
        return self._new_subgraph(name)

    def renumber(self, numbers: Sequence[int]) -> None:
        """The number that each tensor so far is to have in the file. A planner breaks ties by them."""
        if sorted(numbers) != list(range(len(self.specs))):
            raise UsageError(f"Give each number from 0 to {len(self.specs) - 1} once: one for each tensor so far.")
        self._numbers = tuple(numbers)

    def to_bytes(self) -> bytes:
        return write(self.build())

    def save(self, path: str | os.PathLike[str]) -> Path:
        return write_atomically(path, self.to_bytes())

    def _spec(self, name: str) -> SubgraphSpec:
        spec = SubgraphSpec(name, tuple(self.specs), tuple(self.nodes), tuple(self.inputs), tuple(self.outputs))
        return with_tensors(spec, sorted(range(len(self.specs)), key=self._number)) if self._numbers else spec

    def _number(self, index: int) -> int:
        return self._numbers[index] if index < len(self._numbers) else index

    def _by_name(self, indices: list[int]) -> dict[str, int]:
        named = {self.specs[index].name: self._number(index) for index in indices}
        if len(named) != len(set(indices)):
            names = [self.specs[index].name for index in indices]
            raise UsageError(f"The signature {self.signature_key!r} goes by names, but has {names}. Make them differ.")
        return named

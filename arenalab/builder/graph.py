"""The graph builder: every operator by its name, plus layers, control flow and memory-only nodes."""

import os
from pathlib import Path

from arenalab.builder.control_flow import ControlFlow
from arenalab.builder.layers import Layers
from arenalab.common import wording
from arenalab.common.errors import UsageError
from arenalab.common.files import write_atomically
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model, Signature, SubgraphSpec


class Graph(Layers, ControlFlow):
    """A model under construction. `plan`, `step` and the rest take it as it is, and `save` writes a `.tflite` file.

    g = Graph()
    x = g.input("x", (1, 64))
    a = g.dense(x, 32, activation="relu", name="a")
    g.output(g.add(a, g.tanh(a)))
    """

    def __repr__(self) -> str:
        nodes = wording.count(sum(len(graph.nodes) for graph in self.subgraphs), "node")
        return f"<Graph {self.name!r}: {nodes}{'. ' + self.description if self.description else ''}>"

    def build(self) -> Model:
        """The whole model, whichever of its graphs is asked."""
        main = self.subgraphs[0]
        specs = tuple(
            SubgraphSpec("main" if g is main else g.name, tuple(g.specs), tuple(g.nodes), (*g.inputs,), (*g.outputs,))
            for g in self.subgraphs
        )
        signatures = tuple(
            Signature(graph.signature_key, index, graph._by_name(graph.inputs), graph._by_name(graph.outputs))
            for index, graph in enumerate(self.subgraphs)
            if graph.signature_key
        )
        return Model(main.name, specs, signatures, dict(main.metadata), main.description)

    def to_bytes(self) -> bytes:
        return write(self.build())

    def save(self, path: str | os.PathLike[str]) -> Path:
        return write_atomically(path, self.to_bytes())

    def _by_name(self, indices: list[int]) -> dict[str, int]:
        named = {self.specs[index].name: index for index in indices}
        if len(named) != len(set(indices)):
            names = [self.specs[index].name for index in indices]
            raise UsageError(f"The signature {self.signature_key!r} goes by names, but has {names}. Make them differ.")
        return named

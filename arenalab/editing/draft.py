"""A graph as its edits have left it: who reads what, and what was asked for. No shape has flowed yet.

A draft keeps every stored weight, so one that fits again comes back. It can hold a node that no kernel would take.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from arenalab.common.arguments import shown
from arenalab.common.errors import UsageError
from arenalab.common.wording import listing
from arenalab.graph.lookup import labels
from arenalab.graph.model import OPTIONAL, Model, Node, TensorId, TensorSpec

INPUT = "INPUT"  # a graph's input is edited as a node that reads nothing


@dataclass(frozen=True)
class DraftNode:
    key: str  # that of its first result
    node: Node
    was: tuple[TensorSpec | None, ...]  # the operands that its constants and results were made for
    settings: Mapping[str, Any] = field(default_factory=dict)
    is_new: bool = False

    @property
    def is_input(self) -> bool:
        return self.node.op == INPUT and not self.node.is_custom

    def reading(self, inputs: Iterable[int]) -> "DraftNode":
        return replace(self, node=replace(self.node, inputs=tuple(inputs)))


@dataclass(frozen=True)
class GraphDraft:
    source: Model
    tensors: tuple[TensorSpec, ...]  # the source's and then the added ones. None is ever removed or renumbered
    keys: tuple[str, ...]  # each tensor's first name, which edits go by. It outlasts a renaming
    nodes: tuple[DraftNode, ...]
    outputs: tuple[int, ...]  # those that are marked. A result that has lost its readers is an output too
    keeps_offsets: bool = False  # those of a stored plan, for a fault that lies in them

    @classmethod
    def of(cls, model: Model) -> "GraphDraft":
        main, named = model.main, labels(model)
        keys = tuple(named[TensorId(0, index)] for index in range(len(main.tensors)))
        nodes = [DraftNode(keys[index], Node(INPUT, (), (index,)), ()) for index in main.inputs]
        for number, node in enumerate(main.nodes):
            key = keys[node.outputs[0]] if node.outputs else f"{node.op}#{number}"
            nodes.append(DraftNode(key, node, operands_of(node, main.tensors)))
        return cls(model, main.tensors, keys, tuple(nodes), main.outputs)

    @cached_property
    def writers(self) -> dict[int, int]:
        """The place among `nodes` of the one that writes each tensor."""
        return {index: place for place, each in enumerate(self.nodes) for index in each.node.outputs}

    @cached_property
    def read(self) -> set[int]:
        return {index for each in self.nodes for index in each.node.inputs} - {OPTIONAL}

    @cached_property
    def names(self) -> dict[str, int]:
        """Each result by its present name, and by its key."""
        return {self.tensors[i].name: i for i in self.writers} | {self.keys[i]: i for i in self.writers}

    def tensor(self, name: Any) -> int:
        if not isinstance(name, str) or name not in self.names:
            near = get_close_matches(str(name), self.names, n=3, cutoff=0.4)
            cure = f"The closest names are {listing(map(repr, near))}." if near else "Add it first."
            raise UsageError(f"No node or input is called {shown(name)}. {cure}")
        return self.names[name]

    def place(self, name: Any) -> int:
        """Of a node, which goes by any of its results."""
        return self._places[name] if isinstance(name, str) and name in self._places else self.writers[self.tensor(name)]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {each.key: place for place, each in enumerate(self.nodes)}

    def label(self, index: int) -> str:
        """The key, unless it was renamed."""
        stored = self.source.main.tensors
        is_as_stored = index < len(stored) and stored[index].name == self.tensors[index].name
        return self.keys[index] if is_as_stored else self.tensors[index].name

    def with_node(self, place: int, *nodes: DraftNode) -> "GraphDraft":
        """With these in the place of one."""
        return replace(self, nodes=(*self.nodes[:place], *nodes, *self.nodes[place + 1 :]))


def operands_of(node: Node, tensors: Sequence[TensorSpec]) -> tuple[TensorSpec | None, ...]:
    return tuple(None if index == OPTIONAL else tensors[index] for index in node.inputs)

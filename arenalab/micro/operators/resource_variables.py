"""State that any subgraph can reach by name, and that outlives an invocation. Upstream: MicroResourceVariables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from arenalab.common.errors import KernelError
from arenalab.common.wording import count, size
from arenalab.graph.model import Model, Node
from arenalab.runtime.tensor import Tensor


class TableFull(KernelError):
    """The model names more variables than the table has slots."""


class NoTable(TableFull):
    """The interpreter was given no table at all."""


class UnknownVariable(KernelError):
    """No variable has this id."""


class NotAllocated(KernelError):
    """The variable has an id, but no bytes yet."""


class SizeMismatch(KernelError):
    """A variable keeps the size of the first value assigned to it."""


@dataclass
class Variable:
    container: str | None
    name: str
    bytes: int | None = None  # None until it is allocated
    fill: int = 0  # what each of its bytes starts as
    array: np.ndarray | None = None  # None in a plan that is never run

    def reset(self) -> None:
        if self.array is not None:
            self.array.reshape(-1).view(np.uint8)[:] = self.fill


class ResourceVariables:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.variables: list[Variable] = []

    def create_id_if_none_found(self, container: str | None, name: str) -> int:
        """Ids count from 0. A missing container matches any."""
        for id, variable in enumerate(self.variables):
            if variable.name == name and (None in (container, variable.container) or container == variable.container):
                return id
        if not self.capacity:
            raise NoTable(
                "there is no table of resource variables. Give the interpreter one from MicroResourceVariables::Create"
            )
        if len(self.variables) >= self.capacity:
            raise TableFull(
                f"the table of resource variables is full: it has {count(self.capacity, 'slot')}, "
                f"and {name!r} needs another. Give it more"
            )
        self.variables.append(Variable(container, name))
        return len(self.variables) - 1

    def allocate(self, id: int, like: Tensor, take: Callable[[int], np.ndarray | None]) -> None:
        """Give a variable its bytes, from `take`, unless it has them. Every byte starts as the zero point."""
        variable = self.find(id)
        if variable.bytes is None:
            memory = take(like.bytes)
            variable.bytes, variable.fill = like.bytes, like.zero_point % 256
            variable.array = None if memory is None else memory.view(like.dtype).reshape(like.shape)
            variable.reset()

    def read(self, id: int, into: Tensor) -> None:
        into.write(self._storage(id, into.bytes, "read").view(into.dtype))

    def assign(self, id: int, value: Tensor) -> None:
        self._storage(id, value.bytes, "assigned")[:] = value.array.reshape(-1).view(np.uint8)

    def reset_all(self) -> None:
        for variable in self.variables:
            variable.reset()

    def find(self, id: int) -> Variable:
        if not 0 <= id < len(self.variables):
            known = count(len(self.variables), "variable")
            raise UnknownVariable(f"no resource variable has the id {id}; the table holds {known}. Use a VAR_HANDLE's")
        return self.variables[id]

    def _storage(self, id: int, bytes: int, action: str) -> np.ndarray:
        variable = self.find(id)
        if variable.array is None or variable.bytes is None:
            raise NotAllocated(
                f"the resource variable {variable.name!r} is {action} before it is allocated. "
                "Assign to it once in a subgraph that has its VAR_HANDLE"
            )
        if bytes != variable.bytes:
            raise SizeMismatch(
                f"the variable {variable.name!r} holds {size(variable.bytes)}, but {size(bytes)} are {action}. "
                "Keep to the shape and type of its first assignment"
            )
        return variable.array.reshape(-1).view(np.uint8)


def key_of(handle: Node) -> tuple[str | None, str]:
    """The container and the name in a VAR_HANDLE node."""
    return handle.options.get("container"), handle.options.get("shared_name") or ""


def slots_needed(model: Model) -> int:
    handles = [node for graph in model.subgraphs for node in graph.nodes if node.op == "VAR_HANDLE"]
    table = ResourceVariables(len(handles))
    return len({table.create_id_if_none_found(*key_of(handle)) for handle in handles})

"""A node as its kernel sees it: its tensors, its options, and the means to ask for memory."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from arenalab.common.errors import KernelError, UnsupportedError
from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import count
from arenalab.graph.in_place import InPlace
from arenalab.graph.model import OPTIONAL, Kind, Node, TensorId, TensorSpec
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings

Invoke = Callable[[], None]
Prepare = Callable[["Op"], Invoke]


KERNEL_PACKAGES = ("arenalab.kernels", "arenalab.lite", "arenalab.micro")


@dataclass(frozen=True)
class Kernel:
    op: str
    prepare: Prepare
    init: Callable[["Op"], Any] | None = None
    types: tuple[str, ...] = ()  # what its operand may be; empty for anything
    operand: int = 0  # the input that holds the data, as against a shape, an axis or a condition
    in_place: InPlace | None = None
    is_builtin: bool = False

    @property
    def is_users(self) -> bool:
        """A memory-only node's kernel is in no real runtime, and no user's either."""
        return not (self.prepare.__module__ or "").startswith(KERNEL_PACKAGES)


class Op:
    def __init__(
        self,
        subgraph: int,
        index: int,
        node: Node,
        tensors: list[Tensor],
        settings: Settings,
        kernel: Kernel | None,
        host: Any = None,
    ) -> None:
        self.subgraph = subgraph
        self.index = index
        self.node = node
        self.name = node.op
        self.options = node.options
        self.settings = settings
        self.platform = settings.platform
        self.kernel = kernel
        self.host = host  # the runtime, for kernels that call subgraphs or use resource variables
        self.inputs = [tensors[i] for i in node.inputs if i != OPTIONAL]
        self.outputs = [tensors[i] for i in node.outputs]
        self.intermediates = [tensors[i] for i in node.intermediates]
        self.invoke: Invoke = do_nothing  # what the latest Prepare returned
        self.reset: Invoke = do_nothing  # forgets what the kernel has kept from earlier invocations
        self.assumed = ""  # why the outputs keep their stored shapes, if no kernel sized them
        self.temporaries: list[Tensor] = []  # those that the latest Prepare asked for
        self.states: list[Tensor] = []  # inputs that it overwrites, though the file does not mark them as variables
        self.awaits_shape = False  # set by a Prepare that knows its output's size but not yet its shape
        self.shaped_by = self.inputs  # whose values decide a shape that Prepare cannot know
        self.obstacle: Obstacle | None = None  # set by a Prepare that goes on where the real one refuses
        self.state: Any = None  # what the kernel's `init` returned; it outlives each Prepare
        self._tensors = tensors
        self._temporaries_by_name: dict[str, Tensor] = {}

    @property
    def output(self) -> Tensor:
        if not self.outputs:
            raise KernelError("it has no output")
        return self.outputs[0]

    @property
    def has_users_kernel(self) -> bool:
        return self.kernel is not None and not self.kernel.is_builtin

    @property
    def optimized(self) -> bool:
        """Whether to ask for the temporaries of LiteRT's optimized kernel. The arithmetic is the same either way."""
        return self.settings.kernels == "optimized" and self.platform.has_optimized_kernels

    def optional(self, position: int) -> Tensor | None:
        index = self.node.inputs[position] if position < len(self.node.inputs) else OPTIONAL
        return None if index == OPTIONAL else self._tensors[index]

    def input(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise KernelError(f"input {position} is missing")
        return tensor

    def temporary(self, name: str, shape: Iterable[int] | None, type: str, persistent: bool = False) -> Tensor:
        """Working memory for this node alone, or with `persistent` for good. With no shape it is dynamic."""
        if name not in self._temporaries_by_name:
            id = TensorId(self.subgraph, len(self._tensors))
            self._temporaries_by_name[name] = Tensor(id, TensorSpec(name, (0,), type))
            self._tensors.append(self._temporaries_by_name[name])
        tensor = self._temporaries_by_name[name]
        if shape is None:
            tensor.make_dynamic()
        else:
            tensor.kind = Kind.PERSISTENT if persistent else Kind.ARENA
            tensor.resize(shape)
        self.temporaries.append(tensor)
        return tensor

    def keep_as_state(self, input: Tensor) -> None:
        """Move an input to the persistent arena, so that the next invocation finds what this one writes there."""
        input.kind = Kind.PERSISTENT
        if input not in self.states:
            self.states.append(input)

    def sized_by(self, operands: Iterable[Tensor], resize: Callable[[], None], invoke: Invoke) -> Invoke:
        """For outputs whose shapes depend on the values of `operands`.

        If those are known now, `resize` runs now. Otherwise the outputs are dynamic and it runs before each `invoke`.
        """
        self.shaped_by = list(operands)
        if all(operand.is_constant for operand in self.shaped_by):
            resize()
            return invoke
        for output in self.outputs:
            output.make_dynamic()

        def resize_and_invoke() -> None:
            resize()
            invoke()

        return resize_and_invoke

    def fold(self, invoke: Invoke) -> Invoke:
        """Compute the outputs, already sized, now and outside the arena. Micro never does, and strings stay dynamic."""
        if not self.platform.has_heap or self.output.type == "string":
            return invoke
        for output in self.outputs:
            output.make_folded()
            output.resize(output.shape)
        invoke()
        return do_nothing

    def fold_if_constant(self, invoke: Invoke) -> Invoke:
        return self.fold(invoke) if all(tensor.is_constant for tensor in self.inputs) else invoke


def do_nothing() -> None:
    pass


def require(condition: object, complaint: str) -> None:
    """Refuse a node that the real kernel refuses too. The runtime adds which node it was, and its shapes."""
    if not condition:
        raise KernelError(complaint)


def require_count(tensors: list[Tensor], wanted: int, noun: str) -> None:
    if len(tensors) != wanted:
        raise KernelError(f"it has {count(len(tensors), noun)} where the operator takes {wanted}")


def require_type(tensor: Tensor, types: Iterable[str]) -> None:
    """Refuse to compute with another type. The node is still planned, from its stored shapes."""
    if tensor.type not in types:
        raise UnsupportedError(f"its kernel takes {', '.join(types)} for {tensor.label}, not {tensor.type}")

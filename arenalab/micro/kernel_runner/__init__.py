"""One kernel on plain arrays, with no graph and no planner. Upstream: KernelRunner.

    runner = KernelRunner("MEAN", [x, [1]], keep_dims=True)
    runner.init_and_prepare()
    [y] = runner.invoke()

The caller owns the tensors. Whatever the kernel asks for comes from the tail of a small arena, and is never reused.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from arenalab.common.arguments import Room, checked, instance
from arenalab.common.errors import KernelError, StateError, UnsupportedError, UsageError
from arenalab.graph.model import TensorId
from arenalab.micro.allocator import Allocator, Request
from arenalab.micro.compat.interpreter import fitted
from arenalab.micro.kernel_runner.lone_node import InitData, Operand, Output, Owned, lone_node
from arenalab.micro.operators.row import UNKNOWN
from arenalab.micro.operators.table import OPERATORS
from arenalab.micro.sizing.smallest import with_hindsight
from arenalab.micro.support import node_obstacles
from arenalab.micro.support.refusals import scratch_of
from arenalab.micro.targets.records import RECORDS
from arenalab.runtime import calls
from arenalab.runtime.op import Invoke, Kernel, Op, Prepare, require
from arenalab.runtime.registry import find_kernel, overlap_rule
from arenalab.runtime.subgraph import ids
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import Invoked, InvokeFinished, InvokeStarted, Prepared, Stopped
from arenalab.trace.marks import line_of
from arenalab.trace.micro_events import ArenaCreated, Use, Warned
from arenalab.trace.recorder import Recorder
from arenalab.trace.trace import Trace
from arenalab.trace.values import Value

__all__ = ["KernelRunner", "Operand", "Output"]

ARENA_SIZE = 10_000
ALLOCATOR = Request(Use.ALLOCATOR, 72, 8)

# Not any iterable, since one array would be read as its rows.
GivenOperands = Annotated[Sequence[ArrayLike | Operand | None], instance(list | tuple, "a list of arrays, such as [x]")]


@checked
class KernelRunner:
    """`kernel` is an operator's name, or a function like those that `@arenalab.kernel` takes, with its `init` if any.

    An input is an array, an `Operand`, or None to leave one out. The options are the operator's own, as in `Graph.op`,
    its `custom_options`, and the output's `type`, `shape`, `scale` and `zero_point`. For several, `outputs` is their
    number or a list of `Output`s.
    """

    def __init__(
        self,
        kernel: str | Prepare,
        inputs: GivenOperands,
        *,
        init: Callable[[Op], Any] | None = None,
        arena_size: Room = ARENA_SIZE,
        **options: Any,
    ) -> None:
        if isinstance(inputs, Operand):
            raise UsageError("inputs is a list with an entry for each input. Put the Operand in one.")
        self._settings = Settings(runtime="micro", arena_size=arena_size)
        self._kernel = _chosen(kernel, init)
        self._row = OPERATORS.get(self._kernel.op, UNKNOWN)
        self._model = lone_node(self._kernel, inputs, **options)
        self._tensors: list[Tensor] = [Owned(TensorId(0, i), spec) for i, spec in enumerate(self._model.main.tensors)]
        self._op = _StagedOp(0, 0, self._model.main.nodes[0], self._tensors, self._settings, self._kernel)
        self._recorder = Recorder()
        self._record = self._recorder.for_subgraph(0)
        self._allocator = Allocator(arena_size, self._recorder, backed=True)
        self._invoke: Invoke | None = None
        self._invocations = 0
        self._record(ArenaCreated(arena_size, tuple(tensor.sized() for tensor in self._tensors)))
        self._allocator.allocate_persistent_buffer(ALLOCATOR)
        self._allocated = len(self._recorder.steps) - 1

    @property
    def inputs(self) -> list[np.ndarray]:
        """The runner's own copies. Write into them to invoke on other values."""
        return [tensor.array for tensor in self._op.inputs]

    @property
    def tail_bytes(self) -> int:
        return self._allocator.capacity - self._allocator.tail

    @property
    def trace(self) -> Trace:
        """Everything so far, for `arenalab.step`."""
        first, *rest = self._recorder.steps
        assert isinstance(first.event, ArenaCreated)
        first = first._replace(event=with_hindsight(first.event, self._allocator.demands, [[self._op]]))
        overlaps = {self._op.name: overlap_rule(self._op.name, self._kernel)}
        return Trace(self._model, self._settings, (first, *rest), self._allocated, ((0, None), (0, 0)), overlaps)

    def set_input(self, values: ArrayLike, index: int) -> None:
        """Like writing into `inputs[index]`, but nothing is cast or broadcast unawares."""
        tensor, array = fitted(self._op.inputs, values, index)
        tensor.array[...] = array

    def run(self) -> list[np.ndarray]:
        """Init and prepare if that is still to do, then invoke."""
        if self._op.stage == "init":
            self.init_and_prepare()
        return self.invoke()

    def init_and_prepare(self, init_data: InitData | None = None) -> None:
        """`init_data` takes the place of `custom_options`. A kernel finds either in `op.node.custom_options`."""
        op, kernel = self._op, self._kernel
        if op.stage != "init":
            raise StateError("A kernel is prepared only once. Call invoke(), or create another KernelRunner.")
        if init_data is not None:
            op.node = replace(op.node, custom_options=init_data)
        with self._recording_failure():
            calls.require_signatures(op, kernel)  # `prepare` would see only the wrapper from `staged`
            op.kernel = replace(kernel, prepare=op.staged(kernel.prepare))
            calls.prepare(op)
            op.stage = "invoke"
            if op.assumed:
                raise UnsupportedError(f"{op.name} cannot run: {op.assumed}.")
            if kernel.is_builtin:
                self._ask_as_micro_does()
            scratch = scratch_of(op)
            outputs, temporaries = (tuple(t.sized() for t in tensors) for tensors in (op.outputs, op.temporaries))
            self._record(Prepared(0, outputs, temporaries), line_of(kernel.prepare))
            for tensor in op.temporaries:
                request = Request("scratch buffer" if tensor in scratch else "persistent buffer", tensor.bytes)
                tensor.bind(self._allocator.allocate_persistent_buffer(request, op, tensor.id), self._allocator.buffer)
        found = list(node_obstacles.about(op, self._row, has_users_kernel=not kernel.is_builtin))
        for obstacle in found:
            self._record(Warned(obstacle, op.index))
        self._invoke, self._allocated = op.invoke, len(self._recorder.steps) - 1
        for obstacle in found:
            warnings.warn(str(obstacle), stacklevel=3)

    def invoke(self) -> list[np.ndarray]:
        """Returns copies of the outputs."""
        op = self._op
        if self._invoke is None:
            raise StateError("The kernel is not prepared. Call init_and_prepare() first, and mend what it reports.")
        self._record(InvokeStarted(self._invocations, ids(op.inputs), self._values(op.inputs)))
        self._invocations += 1
        with self._recording_failure(), np.errstate(all="ignore"):
            try:
                self._invoke()
            except Exception as error:
                calls.blame(op, "invoke", error)
        written = op.outputs + [tensor for tensor in op.inputs if tensor.spec.is_variable]
        values = self._values(written if self._kernel.is_builtin else written + op.temporaries)
        self._record(Invoked(0, ids(op.inputs), ids(written), ids(op.temporaries), values), line_of(self._invoke))
        self._record(InvokeFinished(ids(op.outputs), self._values(op.outputs)))
        return [tensor.array.copy() for tensor in op.outputs]

    def _ask_as_micro_does(self) -> None:
        """A built-in kernel asks for LiteRT's temporaries. Put the requests of Micro's own kernel in their place."""
        op, records = self._op, RECORDS
        del self._tensors[len(self._model.main.tensors) :]
        op.temporaries = []
        for need in [*self._row.init_requests(op, records), *self._row.prepare_requests(op, records)]:
            if isinstance(need, Request):
                self._allocator.allocate_persistent_buffer(need, op)
            else:
                op.temporaries.append(need.join(self._tensors, subgraph=0))

    def _values(self, tensors: list[Tensor]) -> dict[TensorId, Value]:
        return self._recorder.values((tensor.id, tensor.data) for tensor in tensors)

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        try:
            yield
        except KernelError as error:
            self._record(Stopped(str(error), failed=True))
            raise


class _StagedOp(Op):
    """Init may ask for persistent memory, Prepare for scratch as well, and Invoke for nothing."""

    stage = "init"

    def staged(self, prepare: Prepare) -> Prepare:
        def enter(op: Op) -> Invoke:
            self.stage = "prepare"
            return prepare(op)

        return enter

    def temporary(self, name: str, shape: Iterable[int] | None, type: str, persistent: bool = False) -> Tensor:
        allowed = self.stage == "prepare" or (self.stage == "init" and persistent)
        require(allowed, f"it asks for {name!r} during {self.stage}. Ask in Prepare, the body of the kernel")
        return super().temporary(name, shape, type, persistent)


def _chosen(kernel: str | Prepare, init: Callable[[Op], Any] | None) -> Kernel:
    if callable(kernel):
        return Kernel(getattr(kernel, "__name__", "kernel"), kernel, init)
    found = find_kernel(kernel, "micro")
    if found is None:
        raise UsageError(f"There is no kernel {kernel!r}. Give an operator's name, such as 'CONV_2D', or a function.")
    if OPERATORS.get(kernel, UNKNOWN).needs_a_model:
        raise UsageError(f"{kernel} needs a model's subgraphs or variables. Run it with MicroInterpreter.")
    return replace(found, init=init or found.init)

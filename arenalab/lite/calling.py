"""A node's call into another subgraph, which has a planner and arenas of its own.

A control-flow kernel calls `prepare` in its Prepare, and `run` and `release` in its Invoke. Two things keep that cheap:
what goes in and out mostly borrows the caller's bytes, and the callee's arena is freed between calls.
"""

from collections.abc import Sequence
from itertools import zip_longest

from arenalab.common.errors import KernelError
from arenalab.graph.model import Kind
from arenalab.lite.subgraph import LiteSubgraph
from arenalab.runtime.op import Op, require
from arenalab.runtime.tensor import Tensor
from arenalab.trace.events import Calling
from arenalab.trace.marks import caller as calling_kernel
from arenalab.trace.words import Purpose

ALWAYS_COPIED = ("resource", "variant")  # handles, which have no bytes in an arena to lend


class Call:
    def __init__(self, op: Op, caller: LiteSubgraph, callee: LiteSubgraph, purpose: Purpose) -> None:
        self.op = op
        self.caller = caller
        self.callee = callee
        self.purpose = purpose
        self.parameters = [callee.tensors[index] for index in callee.spec.inputs]
        self.results = callee.outputs
        self.borrows = True  # False if the arguments are copied into the callee's arena

    @property
    def is_dynamic(self) -> bool:
        return self.callee.has_dynamic_tensors

    def drop_unused_parameters(self) -> None:
        """What the callee never reads is neither planned nor passed."""
        used = self.callee.tensors_read()
        self.callee.inputs = [tensor for tensor in self.callee.inputs if tensor in used]

    def prepare(self, arguments: Sequence[Tensor], lenders: Sequence[Tensor] = ()) -> None:
        """Plan the callee for arguments of these shapes. Name the `lenders` if it will be run on other tensors."""
        wanted = len(self.parameters)
        require(len(arguments) == wanted, f"its {self.purpose} takes {wanted} tensors, not {len(arguments)}")
        self.caller.record(Calling(self.op.index, self.callee.index, self.purpose, prepares=True), calling_kernel())
        with self.caller.recorder.deeper():
            self.borrow_from(lenders or arguments)
            self.fit(arguments)
            self.callee.allocate_tensors()

    def run(
        self, arguments: Sequence[Tensor], into: Sequence[Tensor] = (), iteration: int | None = None
    ) -> set[Tensor]:
        """Invoke the callee. Returns the results that it could write straight `into` the caller's tensors."""
        self.caller.record(Calling(self.op.index, self.callee.index, self.purpose, iteration), calling_kernel())
        with self.caller.recorder.deeper():
            self.fit(arguments)
            borrowed = self.lend_results(into)
            self.callee.allocate_tensors()
            for parameter, argument in self.passed(arguments):
                if parameter.kind is Kind.CUSTOM:
                    parameter.data, parameter.bytes = argument.array, argument.bytes
                else:
                    parameter.write(argument.array)
            for result, target in borrowed.items():
                result.data = target.array
            self.callee.invoke()
        return set(borrowed)

    def release(self) -> None:
        """Between calls a subgraph holds no arena, unless its tensors are being preserved."""
        if self.callee.planner.has_non_persistent_memory and not self.callee.settings.preserve_all_tensors:
            with self.caller.recorder.deeper():
                self.callee.release_non_persistent_memory()
            # LiteRT always plans afresh after this. Only for these graphs does that differ from reacquiring.
            self.callee.invokable &= not (self.callee.variables or self.is_dynamic)

    def passed(self, arguments: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Each parameter that the callee reads, with its argument."""
        return [pair for pair in zip(self.parameters, arguments, strict=True) if pair[0] in self.callee.inputs]

    def borrow_from(self, lenders: Sequence[Tensor]) -> None:
        """A parameter leaves the callee's arena, and each call points it at the caller's tensor."""
        for parameter, lender in self.passed(lenders):
            if self.borrows and parameter.kind is not Kind.CUSTOM and parameter.type not in ALWAYS_COPIED:
                self.callee.take_out_of_arena(parameter, lender)

    def fit(self, arguments: Sequence[Tensor]) -> None:
        """Give each parameter its argument's shape. If that is a new one, the callee will be planned again."""
        for parameter, argument in self.passed(arguments):
            if parameter.type != argument.type:
                raise KernelError(f"its {self.purpose} takes {parameter!r}, not {argument!r}")
            if parameter.shape != argument.shape or parameter.kind is Kind.DYNAMIC:
                self.callee.resize_input_tensor(parameter, argument.shape)

    def lend_results(self, into: Sequence[Tensor]) -> dict[Tensor, Tensor]:
        """Which of the callee's results take the bytes of which of the caller's tensors."""
        borrowed = {}
        for result, target in zip_longest(self.results, into):
            if result in self.parameters or result.kind not in (Kind.ARENA, Kind.CUSTOM):
                continue
            if target is not None:
                borrowed[result] = target
                if result.kind is Kind.ARENA:
                    self.callee.take_out_of_arena(result, lender=target)
            elif result.kind is Kind.CUSTOM and result not in self.callee.custom_allocations:
                result.kind, self.callee.invokable = Kind.ARENA, False  # another node calls the same subgraph
        return borrowed

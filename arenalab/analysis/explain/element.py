"""Explaining one value: the inputs and weights that made it, where they lay, and the arithmetic down to its bytes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from math import isclose

import numpy as np

from arenalab.analysis.explain.explanation import Explanation, Located, TermRow
from arenalab.analysis.explain.terms import TERMS, Element, Term, unravel
from arenalab.analysis.explain.working import WORKINGS, Calculation, figure, in_real_numbers, product_of
from arenalab.common.errors import OutOfRangeError, UsageError
from arenalab.common.wording import shape
from arenalab.graph.elements import Shape
from arenalab.graph.model import Kind, Node, TensorId
from arenalab.runtime import calls
from arenalab.runtime.op import Op
from arenalab.runtime.registry import find_kernel
from arenalab.runtime.tensor import Tensor
from arenalab.trace.events import Invoked
from arenalab.trace.state import State
from arenalab.trace.trace import Trace

OVERWRITTEN = (
    "But {} was stored, so by the time the kernel read an operand, its bytes no longer held the value shown here. "
    "`arenalab.check` says who overwrote it."
)


def can_explain(trace: Trace, step: int, tensor: TensorId) -> bool:
    """Whether the node that ran at this step wrote `tensor`, and is of a kind whose values can be explained."""
    node = _node_at(trace, step)
    kernel = node and find_kernel(node.op, trace.settings.runtime)
    return bool(node and kernel and kernel.is_builtin and node.op in TERMS and tensor.index in node.outputs)


def explain_element(trace: Trace, step: int, tensor: TensorId, element: int | Sequence[int]) -> Explanation:
    """`element` is a place along each axis, or one number that counts through the whole tensor."""
    name = trace.labels[tensor]
    if not can_explain(trace, step, tensor):
        if _is_delegated(trace, tensor):
            cure = "Record the run without the delegate to see the reference arithmetic, which may round otherwise"
            raise UsageError(f"A delegate computes {name}. {cure}.")
        kinds = "a convolution, a pool, a dense layer, a softmax or an elementwise operator"
        raise UsageError(f"{name} was not computed by {kinds}, so its values cannot be explained. Choose another.")
    return OneElement(trace, step, element).explanation


class OneElement:
    """One element of the output of the node that ran at a step, worked out again."""

    def __init__(self, trace: Trace, step: int, element: int | Sequence[int]) -> None:
        self.trace, self.step, self.state = trace, step, trace.state(step)
        self.op = op = prepared_again(trace, step, self.state)
        self.stored = op.output.array.copy()
        self.result = Element(op.output, _index(element, op.output.shape, trace.labels[op.output.id]))
        with calls.computing():
            op.invoke()
        self.terms = list(TERMS[op.name](op, self.result.at))

    @cached_property
    def explanation(self) -> Explanation:
        op, answer, stored = self.op, self.result, self.stored[self.result.at]
        lines, has_products = _lines(op, answer.at, self.terms, answer.value)
        is_same = np.allclose(answer.value, stored, rtol=1e-5, atol=1e-6, equal_nan=True)
        rows = (TermRow(tuple(map(self._located, t)), product_of(op, t) if has_products else None) for t in self.terms)
        return Explanation(
            result=self._located(answer)._replace(value=stored.item()),
            shape=op.output.shape,
            node=self.trace.node_label(op.subgraph, op.index),
            rows=tuple(rows),
            lines=tuple(lines),
            stored_bytes=stored.tobytes(),
            real=(stored.item() - op.output.zero_point) * op.output.scale if op.output.scale else None,
            warning="" if is_same else OVERWRITTEN.format(figure(stored.item())),
        )

    def _located(self, x: Element) -> Located:
        return Located(self.trace.labels[x.tensor.id], x.at, x.value, _place(self.state, x), x.tensor.is_constant)


def _is_delegated(trace: Trace, tensor: TensorId) -> bool:
    graph, stored = (model.subgraphs[tensor.subgraph] for model in (trace.model, trace.model.stored))
    taken = (number for node in graph.nodes if isinstance(node.stored, tuple) for number in node.stored)
    return any(tensor.index in stored.nodes[number].outputs for number in taken)


def _node_at(trace: Trace, step: int) -> Node | None:
    event, subgraph = trace.steps[step].event, trace.steps[step].subgraph
    return trace.model.subgraphs[subgraph].nodes[event.node] if isinstance(event, Invoked) else None


def prepared_again(trace: Trace, step: int, state: State) -> Op:
    """The node alone, on its inputs as they were computed, with memory of its own."""
    event, number = trace.steps[step].event, trace.steps[step].subgraph
    assert isinstance(event, Invoked)
    graph = trace.model.subgraphs[number]
    node, tensors = graph.nodes[event.node], [Tensor(TensorId(number, i), t) for i, t in enumerate(graph.tensors)]
    op = Op(number, event.node, node, tensors, trace.settings, find_kernel(node.op, trace.settings.runtime))
    for tensor in op.inputs + op.outputs:
        if tensor.kind is not Kind.CONSTANT:
            tensor.data = _value(trace, state, tensor.id).copy()
            tensor.shape, tensor.type = tensor.data.shape, state.tensors[tensor.id].type
    calls.prepare(op)
    return op


def _value(trace: Trace, state: State, tensor: TensorId) -> np.ndarray:
    value = state.tensors[tensor].value
    if value is None or value.array is None:
        cure = "Record a run with values, of a smaller input, or raise arenalab.limits.value_bytes"
        raise UsageError(f"This trace did not keep the values of {trace.labels[tensor]}. {cure}.")
    return value.array


def _index(element: int | Sequence[int], lengths: Shape, name: str) -> Shape:
    with suppress(TypeError, ValueError):
        flat = element if np.ndim(element) == 0 else np.ravel_multi_index(tuple(np.asarray(element)), lengths)
        if lengths or flat == 0:
            return unravel(flat, lengths)  # type: ignore[arg-type]
    raise OutOfRangeError(f"{name} is {shape(lengths)}, so it has no element {element}. Count each axis from 0.")


def _lines(op: Op, at: Shape, terms: list[Term], answer: float) -> tuple[list[Calculation], bool]:
    """A working is shown only if it arrives at the kernel's own answer. Also says whether it adds up products."""
    is_layer = op.state is not None
    if op.name in WORKINGS and np.isfinite(answer) and not (is_layer and op.state.is_hybrid):
        lines = list(WORKINGS[op.name](op, at, terms))
        scale = max((abs(product_of(op, term)) for term in terms), default=0) if is_layer else 0
        slack = 1e-5 * (abs(answer) + scale) if isinstance(answer, float) else 0  # floats are summed in another order
        if lines and isclose(lines[-1].result, answer, abs_tol=slack):
            return lines, is_layer
    return list(in_real_numbers(op, at, terms)), False


def _place(state: State, x: Element) -> str:
    if x.is_padding:
        return "padding"
    offset = state.offset(x.tensor.id)
    if offset is None:
        return "in the file" if x.tensor.kind is Kind.CONSTANT else "outside the arena"
    is_persistent = state.tensors[x.tensor.id].kind is Kind.PERSISTENT
    return f"at {offset + x.flat * x.tensor.dtype.itemsize:,}{' (persistent)' if is_persistent else ''}"

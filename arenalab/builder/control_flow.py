"""Subgraphs from Python functions, resource variables and signatures.

A function is called once, with a new graph and that graph's inputs, and returns the graph's outputs:

    i, x = g.while_(lambda g, i, x: g.less(i, 3), lambda g, i, x: (g.add(i, 1), g.tanh(x)), 0, x)
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from flatbuffers import flexbuffers
from numpy.typing import ArrayLike

from arenalab.builder.core import Core, Handle, HandleLike
from arenalab.builder.shapes import covering
from arenalab.builder.specs import ElementType, constant_spec, options_for, quantized
from arenalab.common.arguments import checked
from arenalab.common.errors import UsageError
from arenalab.graph.model import Node, TensorSpec

Function = Callable[..., Any]
_SETUP = "initialize"  # the subgraph that gives resource variables their first values


@dataclass(frozen=True)
class ResourceHandle:
    """A value that outlives an invocation. Any subgraph of its model can `read` and `assign` it."""

    model: Core
    spec: TensorSpec


@checked
class ControlFlow(Core):
    def if_(
        self, condition: HandleLike, then: Function, otherwise: Function, *operands: HandleLike, name: str = ""
    ) -> Any:
        """Run `then` or `otherwise` on the operands. Both return the same number of tensors, of the same types."""
        with self._all_or_nothing():
            flag, *arguments = (self._own(operand) for operand in (condition, *operands))
            _require_flag([flag.spec], "The condition of if_")
            first, thens = self._subgraph("then", then, arguments)
            second, elses = self._subgraph("else", otherwise, arguments)
            _require_same_types(thens, elses, "The then branch returns", "the else branch returns")
            results = [covering(a, [a.shape, b.shape]) for a, b in zip(thens, elses, strict=True)]
            options = {"then_subgraph_index": first, "else_subgraph_index": second}
            return self._call("IF", options, [flag, *arguments], results, name)

    def case(self, number: HandleLike, branches: Sequence[Function], *operands: HandleLike, name: str = "") -> Any:
        """Run the branch with that number on the operands, or the last if there is none."""
        if not branches:
            raise UsageError("A case takes at least one branch: case(number, [first, second], x).")
        with self._all_or_nothing():
            chooser, *arguments = (self._own(operand) for operand in (number, *operands))
            built = [self._subgraph(f"branch{n}", branch, arguments) for n, branch in enumerate(branches)]
            indices, returned = zip(*built, strict=True)
            for n, specs in enumerate(returned):
                _require_same_types(returned[0], specs, "Branch 0 returns", f"branch {n} returns")
            results = [covering(specs[0], [spec.shape for spec in specs]) for specs in zip(*returned, strict=True)]
            return self._call(
                "STABLEHLO_CASE", {"branch_subgraph_indices": indices}, [chooser, *arguments], results, name
            )

    def while_(self, condition: Function, body: Function, *operands: HandleLike, name: str = "") -> Any:
        """Replace the operands by what `body` returns, for as long as `condition` holds. Returns their last values."""
        with self._all_or_nothing():
            arguments = [self._own(operand) for operand in operands]
            first, flags = self._subgraph("condition", condition, arguments)
            _require_flag(flags, "What the condition of while_ returns")
            second, afters = self._subgraph("body", body, arguments)
            befores = [argument.spec for argument in arguments]
            _require_same_types(befores, afters, "The loop starts with", "its body returns")
            results = [covering(a, [a.shape, b.shape]) for a, b in zip(befores, afters, strict=True)]
            options = {"cond_subgraph_index": first, "body_subgraph_index": second}
            return self._call("WHILE", options, arguments, results, name)

    def call_once(self, function: Function) -> None:
        """Run `function`, which takes and returns no tensors, on the first invocation only."""
        with self._all_or_nothing():
            index, results = self._subgraph("once", function, [])
            if results:
                raise UsageError("The function of call_once returns nothing. Have it assign a resource instead.")
            self._call("CALL_ONCE", {"init_subgraph_index": index}, [], [])

    def composite(self, kind: str, function: Function, *operands: HandleLike, name: str = "") -> Any:
        """One node, known to accelerators as `kind`, that the interpreter runs as the subgraph `function`."""
        if not operands:
            raise UsageError("A composite takes at least one operand: composite(kind, function, x).")
        with self._all_or_nothing():
            arguments = [self._own(operand) for operand in operands]
            index, results = self._subgraph(kind, function, arguments)
            attributes = tuple(flexbuffers.Dumps({}))  # LiteRT refuses a composite without any
            options = {"name": kind, "decomposition_subgraph_index": index, "composite_attributes": attributes}
            return self._call("STABLEHLO_COMPOSITE", options, arguments, results, name or f"composite{len(self.nodes)}")

    def resource(
        self, name: str, initial: ArrayLike, type: ElementType | None = None, **quantization: Any
    ) -> ResourceHandle:
        """A resource variable. As in a converted model, a CALL_ONCE node gives it its first value."""
        if self is not self.subgraphs[0]:
            raise UsageError(f"Declare the resource {name!r} on the main graph. Any subgraph can then use it.")
        resource = ResourceHandle(self, constant_spec(name, initial, type, quantized(**quantization)))
        with self._all_or_nothing():
            setup = self._setup()
            if setup is None:
                setup = self._new_subgraph(_SETUP)
                self._call_setup()
            if setup._find_handle(name) is not None:
                raise UsageError(f"There is a resource called {name!r} already. Choose another name.")
            setup.assign(resource, setup.tensor(replace(resource.spec, name=f"{name}/initial")))
        return resource

    def read(self, resource: ResourceHandle, name: str = "") -> Handle:
        with self._all_or_nothing():
            handle = self._handle(resource)
            return self._call("READ_VARIABLE", {}, [handle], [resource.spec], name or f"{resource.spec.name}/read")

    def assign(self, resource: ResourceHandle, value: HandleLike) -> None:
        with self._all_or_nothing():
            handle = self._handle(resource)
            new, old = self._own(value, resource.spec.type), resource.spec
            if (new.spec.type, new.shape) != (old.type, old.shape):
                raise UsageError(f"The resource {old.name!r} holds {old.type} {list(old.shape)}, so not {new!r}.")
            self._call("ASSIGN_VARIABLE", {}, [handle, new], [])

    def signature(self, key: str = "serving_default") -> None:
        """Let `get_signature_runner(key)` call this graph, with its inputs and outputs going by their names."""
        if not key or any(graph.signature_key == key for graph in self.subgraphs if graph is not self):
            raise UsageError(f"The signature key {key!r} is empty or taken. Choose another.")
        self.signature_key = key

    def entry_point(self, key: str) -> Any:
        """Another graph in the same model, with inputs and outputs of its own, under the signature `key`."""
        with self._all_or_nothing():
            graph = self._new_subgraph(key)
            graph.signature(key)
            graph._call_setup()
        return graph

    def _new_subgraph(self, name: str) -> Any:
        graph = type(self)(name, self.seed)
        graph.subgraphs = self.subgraphs
        self.subgraphs.append(graph)
        return graph

    def _subgraph(self, name: str, function: Function, arguments: Sequence[Handle]) -> tuple[int, list[TensorSpec]]:
        """Build one from `function`. Returns its index and its outputs."""
        try:
            bound = inspect.signature(function).bind(self, *arguments)
        except (TypeError, ValueError):
            raise UsageError(
                f"Give the {name} subgraph as a function of a graph and {len(arguments)} tensors, "
                "such as lambda g, x: g.neg(x)."
            ) from None
        index, graph = len(self.subgraphs), self._new_subgraph(name)
        names = list(bound.arguments)[1:]
        if len(names) != len(arguments) or not all(isinstance(bound.arguments[each], Handle) for each in names):
            names = [argument.spec.name for argument in arguments]  # the function takes *args
        inputs = [graph.tensor(_computed(a.spec, each)) for a, each in zip(arguments, names, strict=True)]
        graph.inputs += [handle.index for handle in inputs]
        nodes = len(self.nodes)
        returned = function(graph, *inputs)
        if len(self.nodes) != nodes:
            raise UsageError(f"The {name} function added a node to {self.name!r}. Use the graph that it is given.")
        results = () if returned is None else returned if isinstance(returned, tuple | list) else (returned,)
        graph.output(*map(graph._own, results))
        return index, [graph.specs[output] for output in graph.outputs]

    def _call(
        self, op: str, options: dict[str, Any], inputs: list[Handle], results: list[TensorSpec], name: str = ""
    ) -> Any:
        name = name or f"{op.lower()}{len(self.nodes)}"
        outputs = [_computed(spec, name if len(results) == 1 else f"{name}:{i}") for i, spec in enumerate(results)]
        added = self._add(Node(op, (), (), options_for(op, options, len(inputs))), inputs, outputs)
        self._guessed.update(self._tensors[i] for i in self.nodes[-1].outputs if self.specs[i].shape_signature)
        return added

    def _setup(self) -> Any:
        return next((graph for graph in self.subgraphs[1:] if graph.name == _SETUP and not graph.signature_key), None)

    def _call_setup(self) -> None:
        if (setup := self._setup()) is not None:
            self._call("CALL_ONCE", {"init_subgraph_index": self.subgraphs.index(setup)}, [], [])

    def _handle(self, resource: ResourceHandle) -> Handle:
        """The tensor that names `resource` in this graph."""
        if not isinstance(resource, ResourceHandle) or resource.model is not self.subgraphs[0]:
            raise UsageError(
                f"{resource!r:.80} is no resource of this model. Declare one with resource(name, initial)."
            )
        name = resource.spec.name
        if (handle := self._find_handle(name)) is not None:
            return handle
        return self._call(
            "VAR_HANDLE", {"container": "", "shared_name": name}, [], [TensorSpec("", (), "resource")], name
        )

    def _find_handle(self, name: str) -> Handle | None:
        found = (node for node in self.nodes if node.op == "VAR_HANDLE" and node.options["shared_name"] == name)
        return next((Handle(self, node.outputs[0]) for node in found), None)


def _computed(spec: TensorSpec, name: str) -> TensorSpec:
    return replace(spec, name=name, data=None, is_variable=False)


def _require_flag(specs: list[TensorSpec], what: str) -> None:
    if [(spec.type, prod(spec.shape)) for spec in specs] != [("bool", 1)]:
        found = ", ".join(f"{spec.type} {list(spec.shape)}" for spec in specs) or "nothing"
        raise UsageError(f"{what} must be one bool, such as less(i, 3), not {found}.")


def _require_same_types(first: list[TensorSpec], second: list[TensorSpec], first_is: str, second_is: str) -> None:
    a, b = ([spec.type for spec in specs] for specs in (first, second))
    if a != b:
        raise UsageError(f"{first_is} {a}, but {second_is} {b}. Make them agree in number and type.")

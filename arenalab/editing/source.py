"""A model as builder source, without its weights."""

import keyword
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from arenalab.builder.conventions import SHORTHANDS
from arenalab.builder.graph import Graph
from arenalab.builder.quantization import WEIGHTED
from arenalab.builder.specs import options_for
from arenalab.common.errors import ArenalabError, UsageError
from arenalab.common.wording import quoted, short_name
from arenalab.editing.palette import settings_of
from arenalab.graph.compression import is_compressed
from arenalab.graph.edited import SizingMark
from arenalab.graph.elements import decode
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import OPTIONAL, Model, Node, SubgraphSpec, TensorSpec
from arenalab.graph.order import OF_THE_ORDER
from arenalab.runtime.registry import find_kernel

MOST_SPELLED_OUT = 64  # whole numbers in a constant: a shape, axes or paddings. More are taken for weights
LAYERS = {"CONV_2D": "conv", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "dense"}
IMPORTS = {
    "np.": "import numpy as np\n",
    "Graph(": "from arenalab import Graph",
    "Quantization(": "from arenalab.graph.model import Quantization",
    "TensorSpec(": "from arenalab.graph.model import TensorSpec",
}


def to_python(model: ModelLike) -> str:
    """Builder source that leaves a graph with the same plan in the variable `g`. None of the weights is in it."""
    loaded = load(model).stored
    if is_compressed(loaded):
        raise UsageError("The builder has no compressed weights. Give the model from before it was compressed.")
    lines = [f"g = Graph({loaded.name!r})"]
    lines += [f"g{n} = g.subgraph({graph.name!r})" for n, graph in enumerate(loaded.subgraphs) if n]
    taken = {
        "np",
        "Graph",
        "Quantization",
        "TensorSpec",
        "bytes",
        "weights",
        "bias",
        *(f"g{n or ''}" for n in range(len(loaded.subgraphs))),
    }
    writers = [_Writer(loaded, number, taken) for number in range(len(loaded.subgraphs))]
    lines += [line for writer in writers for line in writer.lines()]
    lines += [
        f"g.metadata[{name!r}] = {_hex(loaded.metadata[name])}" for name in OF_THE_ORDER if name in loaded.metadata
    ]
    if zeroed := [name for writer in writers for name in writer.zeroed]:
        [(name, mark)] = SizingMark(zeroed[:1]).encoded().items()
        lines.append(f"g.metadata[{name!r}] = {mark!r}")
    body = "\n".join(lines)
    return "\n".join([*(line for used, line in IMPORTS.items() if used in body), "", body, ""])


class _Writer:
    """One subgraph. Each node is tried in a builder, and gets the shortest call that comes out the same."""

    def __init__(self, model: Model, number: int, taken: set[str]) -> None:
        self.model, self.number, self.taken = model, number, taken
        self.graph: SubgraphSpec = model.subgraphs[number]
        self.g = f"g{number or ''}"
        self.variables: dict[int, str] = {}
        self.made: list[int] = []  # the tensors, in the order that the builder makes them
        self.zeroed: list[str] = []
        self.scales: dict[int, float] = {}  # of biases, which must suit the made-up ones of the weights
        self.uses = Counter([*self.graph.outputs, *(index for node in self.graph.nodes for index in node.inputs)])

    def lines(self) -> Iterator[str]:
        graph, g = self.graph, self.g
        for index in dict.fromkeys(graph.inputs):
            spec = graph.tensors[index]
            if spec.data is not None:
                raise UsageError(f"{quoted(spec.name)} is an input and a constant, which the builder cannot do.")
            shape = spec.shape_signature or spec.shape
            shape = shape if tuple(map(abs, shape)) == spec.shape else spec.shape
            call = _call(f"{g}.input", [repr(self._name(index)), repr(shape), *_type(spec)], _scale(spec))
            yield self._assigned([index], call)
        for node in graph.nodes:
            yield from self._node(node)
        yield from self._declared(range(len(graph.tensors)), {})
        if graph.outputs:
            yield f"{g}.output({', '.join(self.variables[index] for index in graph.outputs)})"
        yield from (f"{g}.signature({each.key!r})" for each in self.model.signatures if each.subgraph == self.number)
        if self.made != sorted(self.made):
            yield f"{g}.renumber({self.made})  # as in the file, since ties go by these"

    def _node(self, node: Node) -> Iterator[str]:
        tensors, options = self.graph.tensors, _options(node)
        results = [tensors[index] for index in node.outputs]
        named = {"name": self._name(node.outputs[0])} if results else {}
        if self._is_layer(node):
            settings = settings_of(node, tensors)
            amount = [str(settings["filters"])] if "filters" in settings else []
            own: dict[str, Any] = {name: _one(settings[name]) for name in ("size", "multiplier") if name in settings}
            options.pop("depth_multiplier", None)
            if node.op == "FULLY_CONNECTED":
                is_usual = options.pop("keep_num_dims", False) == (len(tensors[node.inputs[0]].shape) > 2)
                own |= {} if is_usual else {"keep_num_dims": node.options["keep_num_dims"]}
            own = {name: value for name, value in own.items() if (name, value) not in (("size", 3), ("multiplier", 1))}
            self.made += node.inputs[1:]
            self.variables |= dict.fromkeys(node.inputs[1:], "")
            operands = [self.variables[node.inputs[0]], *amount]
            yield self._assigned(node.outputs, _call(f"{self.g}.{LAYERS[node.op]}", operands, own | options | named))
            return
        self._choose_bias_scale(node)
        inline = {index: text for index in node.inputs if (text := self._inline(index))}
        self.variables |= inline
        parts = dict(zip(node.inputs[1:], ("weights", "bias"), strict=False)) if node.op in LAYERS else {}
        yield from self._declared(node.inputs + node.intermediates, parts)
        self.made += inline
        operands = ["None" if index == OPTIONAL else self.variables[index] for index in node.inputs]
        if node.intermediates:
            operands.append(f"intermediates=[{', '.join(self.variables[index] for index in node.intermediates)}]")
        if node.custom_options and (
            find_kernel(node.op, "lite") or find_kernel(node.op, "micro")
        ):  # another's may hold compiled weights
            operands.append(f"custom_options={_hex(node.custom_options)}")
        if (stated := self._stated(node, options)) is None:
            operands.append(f"outputs=[{', '.join(self._spec(index) for index in node.outputs)}]")
        is_method = (
            not node.is_custom and not hasattr(Graph, node.op.lower()) and not keyword.iskeyword(node.op.lower())
        )
        function, first = (node.op.lower(), []) if is_method else ("op", [repr(node.op)])
        more = options if stated is None else options | stated | named
        yield self._assigned(node.outputs, _call(f"{self.g}.{function}", first + operands, more))

    def _is_layer(self, node: Node) -> bool:
        """Whether the builder's layer, which brings its own weights, makes just this."""
        if node.op not in LAYERS or len(node.inputs) != 3 or OPTIONAL in node.inputs:
            return False
        x, weights, bias = (self.graph.tensors[index] for index in node.inputs)
        is_plain = all(spec.type == "float32" and not spec.unreadable for spec in (x, weights, bias))
        is_own = all(self.graph.tensors[i].data and self.uses[i] == 1 for i in node.inputs[1:])
        depth = x.shape[-1] * node.options.get("depth_multiplier", 1) if x.shape else 0
        return is_plain and is_own and weights.shape[-1:] == (depth,) and node.inputs[0] in self.variables

    def _stated(self, node: Node, options: dict[str, Any]) -> dict[str, Any] | None:
        """What the builder must be told of a node's result, or None if it must be told all."""
        if len(node.outputs) != 1 or node.is_custom or node.intermediates or node.callees or "name" in options:
            return None
        g, wanted = Graph(), self.graph.tensors[node.outputs[0]]
        operands = [None if index == OPTIONAL else g.tensor(self.graph.tensors[index]) for index in node.inputs]
        if node.op == "SLICE":  # its kernel goes by the stored shape and signature
            return None if wanted.shape_signature else {"shape": wanted.shape, "type": wanted.type} | _scale(wanted)
        for stated in ({}, _scale(wanted), {"type": wanted.type} | _scale(wanted)):
            try:
                got = g.op(node.op, *operands, **options, **stated)
            except ArenalabError:
                continue
            if not isinstance(got, tuple) and _alike(got.spec, wanted):
                return stated
        return None

    def _choose_bias_scale(self, node: Node) -> None:
        if node.op in WEIGHTED and len(node.inputs) > (at := WEIGHTED[node.op][2]):
            x, weights = (self.graph.tensors[node.inputs[n]].quantization for n in WEIGHTED[node.op][:2])
            self.scales[node.inputs[at]] = x.scales[0] * _rough(weights.scales[0]) if x and weights else 0

    def _inline(self, index: int) -> str:
        """A shape or an axis that one node reads is written in its call."""
        spec = self.graph.tensors[index]
        is_plain = spec.data and spec.type == "int32" and not (spec.quantization or spec.unreadable)
        if index == OPTIONAL or not is_plain or len(spec.shape) not in (1, 2) or self.uses[index] > 1:
            return ""
        values = decode(spec.data or b"", spec.type, spec.shape)
        return repr(values.tolist()) if values.size <= MOST_SPELLED_OUT and index not in self.scales else ""

    def _declared(self, indices: Sequence[int], parts: Mapping[int, str]) -> Iterator[str]:
        """Those that no node writes: constants, variables and the unused. `parts` name those that serve one node."""
        for index in indices:
            if index != OPTIONAL and index not in self.variables:
                is_constant = self.graph.tensors[index].data is not None
                call = self._constant(index) if is_constant else f"{self.g}.tensor({self._spec(index)})"
                yield self._assigned([index], call, parts.get(index, "") if self.uses[index] == 1 else "")

    def _constant(self, index: int) -> str:
        spec = self.graph.tensors[index]
        if spec.unreadable:
            raise UsageError(f"{quoted(spec.name)} {spec.unreadable}, which the builder cannot do. Share the file.")
        values, scale = decode(spec.data or b"", spec.type, spec.shape), _scale(spec)
        is_indices = spec.type in ("int32", "int64", "bool") and values.size <= MOST_SPELLED_OUT and not scale
        is_number = values.size == 1 and values.dtype.kind in "fiu" and np.isfinite(values).all()
        if values.size and (is_indices or is_number) and index not in self.scales:
            text = repr(values.tolist())
        else:
            self.zeroed.append(f"constant{len(self.made)}")
            text = f"np.full({spec.shape}, '')" if spec.type == "string" else f"np.zeros({spec.shape})"
            scale = self._made_up_scale(index)
        return _call(f"{self.g}.constant", [text, repr(spec.type)], scale)

    def _made_up_scale(self, index: int) -> dict[str, Any]:
        """The true scales of weights tell something of them."""
        spec = self.graph.tensors[index]
        if not spec.quantization or not spec.quantization.scales:
            return {}
        scales, axis = spec.quantization.scales, spec.quantization.axis if len(spec.shape) > 1 else 0
        if len(scales) == 1:
            return _scale(spec)
        scale = float(f"{self.scales.get(index) or _rough(scales[0]):.7g}")
        return {"scale": _Code(f"[{scale}] * {len(scales)}")} | ({"axis": axis} if axis else {})

    def _spec(self, index: int) -> str:
        spec = self.graph.tensors[index]
        fields = {
            name: value for name in ("quantization", "is_variable", "shape_signature") if (value := getattr(spec, name))
        }
        return _call("TensorSpec", [repr(self._name(index)), repr(spec.shape), *_type(spec)], fields)

    def _name(self, index: int) -> str:
        name = self.graph.tensors[index].name
        return name if index in self.graph.inputs or index in self.graph.outputs else short_name(name)

    def _assigned(self, indices: Sequence[int], call: str, part: str = "") -> str:
        for index in indices:
            stem = re.sub(r"\W+", "_", self._name(index), flags=re.ASCII).strip("_").lower()[-32:]
            name = stem if stem[:1].isalpha() and not keyword.iskeyword(stem) else f"t_{stem}"
            while name in self.taken:
                name = f"{name}_{index}"
            self.taken.add(name)
            self.variables[index] = part or name
        self.made += indices
        return f"{', '.join(self.variables[index] for index in indices)} = {call}" if indices else call


class _Code(str):
    __repr__ = str.__str__


def _options(node: Node) -> dict[str, Any]:
    """Those that are not the builder's defaults, by their short names."""
    usual = options_for(node.op, {}, len(node.inputs))
    options = {name: value for name, value in node.options.items() if value != usual.get(name)}
    for short, names in SHORTHANDS.items():
        if options.keys() & names and node.options.keys() >= set(names):
            options = {name: value for name, value in options.items() if name not in names}
            options[short] = _one(tuple(node.options[name] for name in names))
    return {name: value.lower() if name in ("padding", "activation") else value for name, value in options.items()}


def _one(value: Any) -> Any:
    return value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value


def _alike(a: TensorSpec, b: TensorSpec) -> bool:
    return (a.shape, a.type, a.quantization) == (b.shape, b.type, b.quantization)


def _call(function: str, arguments: list[str], named: dict[str, Any]) -> str:
    return f"{function}({', '.join([*arguments, *(f'{name}={value!r}' for name, value in named.items())])})"


def _type(spec: TensorSpec) -> list[str]:
    return [] if spec.type == "float32" else [repr(spec.type)]


def _scale(spec: TensorSpec) -> dict[str, Any]:
    if not spec.quantization or not spec.quantization.scales:
        return {}
    scale, zero_points = float(str(np.float32(spec.quantization.scales[0]))), spec.quantization.zero_points
    return {"scale": scale} | ({"zero_point": zero_points[0]} if any(zero_points[:1]) else {})


def _rough(scale: float) -> float:
    return float(f"{scale:.1g}")


def _hex(data: bytes) -> str:
    return f"bytes.fromhex({bytes(data).hex()!r})"

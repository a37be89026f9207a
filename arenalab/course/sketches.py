"""Random graphs to try a learner's function on, kept as plain data so that a failing one can be made smaller."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph


class SketchedNode(NamedTuple):
    op: str  # "memory", which has only a size, or "neg", "reshape", "double", "add" or "spread"
    reads: tuple[int, ...]  # 0 is the input, and n is the result of the nth layer
    bytes: int = 0
    is_output: bool = False  # a result that nothing reads is one anyway


@dataclass(frozen=True)
class Sketch:
    width: int  # of the input, in floats
    layers: tuple[SketchedNode, ...]

    def graph(self) -> Graph:
        g = Graph("test")
        tensors = [g.input("x", (1, self.width))]
        read = {index for layer in self.layers for index in layer.reads}
        for number, layer in enumerate(self.layers, 1):
            name = "y" if number == len(self.layers) else f"t{number}"
            tensors.append(_node(g, layer, [tensors[index] for index in layer.reads], name))
            if layer.is_output or number not in read:
                g.output(tensors[-1])
        return g

    def smaller(self) -> Iterator["Sketch"]:
        """Each way to drop one layer, whose readers then read what it read, or to make one layer plainer."""
        for gone, layer in enumerate(self.layers, 1):
            kept = self.layers[: gone - 1] + self.layers[gone:]
            for source in dict.fromkeys(layer.reads) if kept else ():
                renumbered = [*range(gone), source, *range(gone, len(self.layers))]
                yield replace(self, layers=tuple(k._replace(reads=tuple(renumbered[i] for i in k.reads)) for k in kept))
        for position, layer in enumerate(self.layers):
            reads = layer.reads[:1] if layer.op == "memory" else layer.reads
            for plainer in (layer._replace(is_output=False), layer._replace(reads=reads)):
                if plainer != layer:
                    yield replace(self, layers=(*self.layers[:position], plainer, *self.layers[position + 1 :]))


def _node(g: Graph, layer: SketchedNode, inputs: list[Handle], name: str) -> Handle:
    x = inputs[0]
    match layer.op:
        case "memory":
            return g.memory(*inputs, bytes=layer.bytes, name=name)
        case "reshape":
            return g.reshape(x, list(x.shape[1:] if len(x.shape) == 3 else (1, *x.shape)), name=name)
        case "double":
            return g.mul(x, g.constant(2.0, name="two"), name=name)
        case "spread":  # by broadcasting, so the result is larger than x
            return g.mul(x, g.constant([[2.0], [3.0]], name="two_rows"), name=name)
    return g.op(layer.op.upper(), *inputs, name=name)


def sized(count: int, unit: int = 64, nodes: range = range(2, 11)) -> list[Sketch]:
    """Graphs of nodes that have only sizes, which are multiples of `unit`. The shortest come first."""
    random = Random(0)

    def layer(earlier: int) -> SketchedNode:
        also = [random.randrange(earlier + 1)] if random.random() < 0.4 else []
        return SketchedNode(
            "memory", (_recent(random, earlier), *also), unit * random.randint(1, 8), random.random() < 0.08
        )

    return [Sketch(32, tuple(map(layer, range(length)))) for length in sorted(random.choices(nodes, k=count))]


def arithmetic(count: int, ops: tuple[str, ...], widths: tuple[int, ...] = (16,)) -> list[Sketch]:
    """Graphs of real operators, most of which can work in place. The shortest come first."""
    random = Random(0)

    def layer(earlier: int) -> SketchedNode:
        op = random.choice(ops)
        also = [random.randrange(earlier + 1)] if op == "add" else []
        return SketchedNode(op, (_recent(random, earlier), *also), is_output=random.random() < 0.1)

    lengths = sorted(random.choices(range(2, 8), k=count))
    return [Sketch(random.choice(widths), tuple(map(layer, range(length)))) for length in lengths]


def _recent(random: Random, earlier: int) -> int:
    return earlier if random.random() < 0.8 else random.randrange(earlier + 1)

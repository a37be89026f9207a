"""Small graphs that each show one thing. Each function's docstring is its line in the catalogue."""

from typing import overload

import numpy as np

from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.common.errors import UsageError
from arenalab.course.decoder.network import decoder
from arenalab.course.digits.networks import TRAINED
from arenalab.course.graphs import PROBLEMS
from arenalab.course.networks import keyword_spotter, resnet, unet, wake_word
from arenalab.views.published import PUBLISHED


def tour() -> Graph:
    """A little of everything: a temporary, a share granted and one refused, a skip connection and gaps to try."""
    g = Graph("tour")
    skip = g.conv(g.input("x", (1, 4, 4, 3)), 10, activation="relu", name="skip")
    a = g.conv(skip, 12, size=1, activation="relu", name="a")
    b = g.conv(a, 6, size=1, activation="relu", name="b")
    c = g.conv(b, 4, size=1, activation="relu", name="c")
    total = g.add(skip, g.conv(c, 10, size=1, name="d"), name="sum")
    g.output(g.dense(g.flatten(total, name="flat"), 16, name="y"))
    return g


def chain() -> Graph:
    """Five layers in a row. Only two results are ever alive, so later ones reuse the bytes of earlier ones."""
    g = Graph("chain")
    x = g.input("x", (1, 64))
    for name, units in {"a": 256, "b": 128, "c": 192, "d": 96, "y": 32}.items():
        x = g.dense(x, units, activation="relu", name=name)
    g.output(x)
    return g


def residual() -> Graph:
    """A skip connection keeps one tensor alive across a block, and the sum then takes over its bytes."""
    g = Graph("residual")
    skip = g.dense(g.input("x", (1, 64)), 128, activation="relu", name="skip")
    wide = g.dense(skip, 256, activation="relu", name="wide")
    total = g.add(skip, g.dense(wide, 128, name="narrow"), name="sum")
    g.output(g.dense(total, 32, name="y"))
    return g


def fragmented() -> Graph:
    """Placing the largest first leaves holes that nothing fits, so the arena ends well above the floor."""
    g = Graph("fragmented")
    x = g.input("x", (1, 16))
    for name, units in {"a": 256, "b": 176, "c": 160, "d": 240, "y": 16}.items():
        x = g.dense(x, units, activation="relu", name=name)
    g.output(x)
    return g


def alias_overwrite() -> Graph:
    """The hole in LiteRT's sharing rule: MUL overwrites a tensor that is still needed, and -11x comes out as -20x."""
    g = Graph("alias_overwrite")
    a = g.neg(g.input("x", (1, 64)), name="a")
    b = g.reshape(a, [64], name="b")
    c = g.reshape(b, [1, 64], name="c")
    d = g.mul(c, g.constant(10.0, name="ten"), name="d")
    g.output(g.add(d, b, name="y"))
    return g


def dynamic() -> Graph:
    """Keeps the positive values. How many there are is known only at run time, so planning pauses. LiteRT only."""
    g = Graph("dynamic")
    x = g.input("x", (128,))
    where = g.where(g.greater(x, g.constant(0.0, name="zero"), name="positive"), name="where")
    kept = g.gather_nd(x, where, name="kept")
    g.output(g.mul(kept, g.tanh(kept, name="gate"), name="y"))
    return g


def loop() -> Graph:
    """A WHILE that applies one layer three times. Its condition and its body are subgraphs."""

    def condition(g: Graph, i: Handle, state: Handle) -> Handle:
        return g.less(i, g.constant(3, name="three"), name="go_on")

    def body(g: Graph, i: Handle, state: Handle) -> tuple[Handle, Handle]:
        following = g.add(i, g.constant(1, name="one"), name="next_i")
        return following, g.tanh(g.dense(state, 64, name="mixed"), name="next_state")

    g = Graph("loop")
    start = g.dense(g.input("x", (1, 32)), 64, name="start")
    _, state = g.while_(condition, body, g.constant(0, name="zero"), start, name="loop")
    g.output(g.dense(state, 16, name="y"))
    return g


def counter() -> Graph:
    """A running total in a resource variable, which lives outside the plan and outlasts each invocation."""
    g = Graph("counter")
    x = g.input("x", (1, 16))
    total = g.resource("total", np.zeros((1, 16), np.float32))
    after = g.add(g.read(total, name="before"), x, name="after")
    g.assign(total, after)
    g.output(after)
    return g


_SMALL = (tour, chain, residual, fragmented, alias_overwrite, dynamic, loop, counter)
_NETWORKS = (keyword_spotter, wake_word, resnet, unet, *TRAINED, decoder)
EXAMPLES = {build.__name__: build for build in (*_SMALL, *PROBLEMS, *_NETWORKS)}


class Catalogue(dict[str, str]):
    """A line about each example, by name."""

    def __repr__(self) -> str:
        width = max(map(len, self)) + 1
        return "\n".join(f"{name:<{width}} {line}" for name, line in self.items())


@overload
def example() -> Catalogue: ...
@overload
def example(name: str) -> Graph: ...
def example(name: str | None = None) -> Graph | Catalogue:
    """A newly built example graph, which is yours to change. With no name, the list of them."""
    if name is None:
        return Catalogue({key: build.__doc__ or "" for key, build in EXAMPLES.items()})
    if not isinstance(name, str) or name not in EXAMPLES:
        raise UsageError(f"There is no example {name!r}. Choose one of {', '.join(EXAMPLES)}.")
    graph = EXAMPLES[name]()
    PUBLISHED[graph.name] = EXAMPLES[name]
    return graph

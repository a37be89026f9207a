"""The decoder's two signatures, in the form that litert-torch exports. Its docstring is its line in the catalogue."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from arenalab.analysis.record.prompt import with_alphabet
from arenalab.builder.core import Handle
from arenalab.builder.graph import Graph
from arenalab.graph.model import Model

LAYERS, PROMPT = 2, 16


class DecoderGraph(Graph):
    def build(self) -> Model:
        """A signature returns each part of the cache under the name that it takes it by."""
        model = super().build()
        signatures = (
            replace(each, outputs={name.replace("new_", "kv_cache_"): at for name, at in each.outputs.items()})
            for each in model.signatures
        )
        return replace(model, signatures=tuple(signatures))


def decoder() -> Graph:
    """Trained: a language model with a KV cache, which continues "ann has a red cat." a character at a time."""
    g = DecoderGraph("decoder")
    g.metadata |= with_alphabet(str(_trained()["alphabet"]))
    g.signature(f"prefill_{PROMPT}")
    _signature(g, PROMPT)
    _signature(g.entry_point("decode"), 1)
    return g


@cache
def _trained() -> dict[str, np.ndarray]:
    with np.load(Path(__file__).with_name("trained.npz")) as stored:
        return dict(stored)


def _signature(g: Graph, length: int) -> None:
    """Prefill only fills the cache, so it stops once the last layer's rows are written."""
    context, width = _trained()["positions"].shape
    tokens, positions = g.input("tokens", (1, length), "int32"), g.input("input_pos", (length,), "int32")
    mask = g.input("mask", (1, length, context))
    meaning = g.gather(g.constant(_trained()["characters"].T.copy(), name="characters"), tokens, name="meaning")
    place = g.gather(g.constant(_trained()["positions"], name="positions"), positions, name="place")
    x = g.add(meaning, place, name="x")
    zero, first = g.constant([0], name="zero"), g.slice(positions, [0], [1], name="first")
    row = g.concatenation(zero, first, zero, axis=0, name="row")
    for n in range(LAYERS):
        norm = g.l2_normalization(x, name=f"norm{n}")
        olds = {side: g.input(f"kv_cache_{side}_{n}", (1, context, width)) for side in "kv"}
        keys, values = (
            g.dynamic_update_slice(old, _dense(g, norm, f"{side}{n}"), row, name=f"new_{side}_{n}")
            for side, old in olds.items()
        )
        g.output(keys, values)
        if length > 1 and n == LAYERS - 1:
            return
        scores = g.batch_matmul(_dense(g, norm, f"q{n}"), keys, adj_y=True, name=f"scores{n}")
        attention = g.softmax(g.add(scores, mask, name=f"masked{n}"), name=f"attention{n}")
        x = g.add(x, g.batch_matmul(attention, values, name=f"recalled{n}"), name=f"informed{n}")
        x = g.add(x, _dense(g, _dense(g, x, f"wide{n}", "relu"), f"narrow{n}"), name=f"x{n}")
    g.output(_dense(g, x, "logits"))


def _dense(g: Graph, x: Handle, name: str, activation: str = "none") -> Handle:
    weights = g.constant(_trained()[name], name=f"{name}/weights")
    return g.fully_connected(x, weights, None, keep_num_dims=True, activation=activation, name=name)

"""Train the course's decoder, and write arenalab/course/decoder/trained.npz. It needs the `train` extra.

The text is made up here. Each line's second sentence repeats the first, so it can be written only by looking back.
Weights are named and laid out as the graph in that folder's network.py takes them.
"""

from itertools import product
from pathlib import Path

import autograd.numpy as np
from autograd import grad

OUTPUT = Path(__file__).parents[1] / "arenalab/course/decoder/trained.npz"
NAMES = ["ann", "bob", "eve", "ian", "kim", "max", "sue", "tom"]
COLOURS = ["red", "blue", "green", "pink", "white", "tan"]
ANIMALS = ["cat", "dog", "fox", "hen", "owl", "pig", "mouse", "yak"]
LINES = [f"{n} has a {c} {a}. {n}'s {a} is {c}.\n" for n, c, a in product(NAMES, COLOURS, ANIMALS)]
ALPHABET = "\n '.abcdefghijklmnopqrstuvwxyz"  # the first ends a text
CONTEXT, WIDTH, LAYERS = 48, 32, 2
HELD_OUT, STEPS, BATCH, SEED = 32, 2500, 16, 0
MASK = np.triu(np.full((CONTEXT, CONTEXT), -1e9, np.float32), 1)


def normalized(x):
    return x / np.sqrt(np.sum(x * x, axis=-1, keepdims=True))


def softmax(x):
    powers = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return powers / np.sum(powers, axis=-1, keepdims=True)


def logits(weights, tokens):
    def dense(name, x):
        return (x.reshape(-1, x.shape[-1]) @ weights[name].T).reshape(*tokens.shape, -1)

    x = dense("characters", np.eye(len(ALPHABET), dtype=np.float32)[tokens]) + weights["positions"]
    for layer in range(LAYERS):
        norm = normalized(x)
        q, k, v = (dense(f"{name}{layer}", norm) for name in "qkv")
        x = x + softmax(q @ np.swapaxes(k, 1, 2) + MASK) @ v
        wide = dense(f"wide{layer}", x)
        x = x + dense(f"narrow{layer}", wide * (wide > 0))
    return dense("logits", x)


def loss(weights, tokens):
    wanted = np.eye(len(ALPHABET), dtype=np.float32)[tokens[:, 1:]]
    return -np.mean(np.log(np.sum(softmax(logits(weights, tokens[:, :-1])) * wanted, axis=-1) + 1e-12))


def untrained(random):
    """Each matrix with the spread of its values."""
    shapes = {"characters": (WIDTH, len(ALPHABET), 0.5), "positions": (CONTEXT, WIDTH, 0.3)}
    for layer in range(LAYERS):
        shapes |= {f"{name}{layer}": (WIDTH, WIDTH, 0.4) for name in "qkv"}
        shapes |= {f"wide{layer}": (2 * WIDTH, WIDTH, 0.15), f"narrow{layer}": (WIDTH, 2 * WIDTH, 0.05)}
    shapes["logits"] = (len(ALPHABET), WIDTH, 0.1)
    return {name: random.normal(0, spread, shape).astype(np.float32) for name, (*shape, spread) in shapes.items()}


def train(tokens, random):
    """Adam, with a rate that falls to nothing."""
    weights = untrained(random)
    means, squares = dict.fromkeys(weights, 0.0), dict.fromkeys(weights, 0.0)
    for step in range(STEPS):
        rate = 0.01 * min(step / 100, 1 - step / STEPS)
        for name, slope in grad(loss)(weights, tokens[random.integers(len(tokens), size=BATCH)]).items():
            means[name], squares[name] = 0.9 * means[name] + 0.1 * slope, 0.98 * squares[name] + 0.02 * slope**2
            weights[name] = (weights[name] - rate * means[name] / (np.sqrt(squares[name]) + 1e-8)).astype(np.float32)
    return weights


def completed(weights, tokens):
    """The lines in which every character after the first full stop is the likeliest one."""
    is_asked = np.cumsum(tokens[:, :-1] == ALPHABET.index("."), axis=1) > 0
    return np.all((logits(weights, tokens[:, :-1]).argmax(-1) == tokens[:, 1:]) | ~is_asked, axis=1).sum()


if __name__ == "__main__":
    random = np.random.default_rng(SEED)
    lines = random.permutation([[ALPHABET.index(c) for c in line.ljust(CONTEXT + 1, "\n")] for line in LINES])
    weights = train(lines[HELD_OUT:], random)
    print(f"It completes {completed(weights, lines[:HELD_OUT])} of {HELD_OUT} lines that were held out,")
    print(f"and {completed(weights, lines[HELD_OUT:])} of the other {len(lines) - HELD_OUT}.")
    np.savez_compressed(OUTPUT, alphabet=ALPHABET, **weights)

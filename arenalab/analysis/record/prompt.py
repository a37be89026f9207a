"""Calling a language model as an application does: prefill the prompt, then decode one token at a time.

It takes signatures as litert-torch exports them, with the inputs `tokens`, `input_pos`, `mask` and the KV cache.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from arenalab.common.arguments import Count, Positive, checked
from arenalab.common.errors import UsageError
from arenalab.common.wording import count, printable
from arenalab.graph.cache import kv_cache
from arenalab.graph.model import Model, Signature, TensorId
from arenalab.runtime.subgraph import Runtime
from arenalab.trace.events import InvokeFinished, InvokeStarted
from arenalab.trace.trace import Trace

ALPHABET = "arenalab_alphabet"  # metadata in JSON: a version, and the character of each token. The first ends a text
VERSION = 1
MASKED = -1e9  # added to the score of a token that is yet to come
NO_DECODER = (
    "A prompt needs a language model for LiteRT: one with a KV cache, and a signature that takes one of `tokens` and "
    'its `input_pos` and returns `logits`. Try arenalab.example("decoder").'
)


@checked
@dataclass(frozen=True)
class Prompt:
    """Give one as `inputs`. Each new token is the likeliest, until there are enough or the context is full."""

    tokens: str | Sequence[Count]  # text, if the model has an alphabet
    new_tokens: Positive = 32


class SignatureCall(NamedTuple):
    """One call of a signature, as a trace shows it."""

    signature: Signature
    started: int  # step numbers
    finished: int
    position: int  # of its first token
    tokens: list[int]  # without the padding
    predicted: int | None


def with_alphabet(characters: str) -> dict[str, bytes]:
    return {ALPHABET: json.dumps({"version": VERSION, "characters": characters}).encode()}


def alphabet_of(model: Model) -> str:
    try:
        stored = json.loads(bytes(model.metadata[ALPHABET]))
        return str(stored["characters"]) if stored["version"] == VERSION else ""
    except (ValueError, LookupError, TypeError):
        return ""


def _ids(tokens: str | Sequence[int], model: Model) -> list[int]:
    if not isinstance(tokens, str):
        return list(tokens)
    if not (alphabet := alphabet_of(model)):
        raise UsageError("This model's tokenizer is not known. Give the prompt as a list of token ids.")
    for character in sorted(set(tokens) - set(alphabet)):
        raise UsageError(f"The model has no token for {character!r}. Use only {printable(alphabet[1:])!r}.")
    return [alphabet.index(character) for character in tokens]


def prompt_lengths(model: Model) -> dict[int, Signature]:
    """The signatures of a language model, by the tokens that they take at once, the fewest first."""
    usable = [each for each in model.signatures if "input_pos" in each.inputs]
    usable.sort(key=lambda each: "logits" in each.outputs)  # of two with one length, the later is kept
    found = {model.tensor(TensorId(each.subgraph, each.inputs["input_pos"])).shape[-1:]: each for each in usable}
    return {shape[0]: found[shape] for shape in sorted(found) if shape}


class Generator:
    """With the option `signature`, the prompt goes through that one alone."""

    def __init__(self, runtime: Runtime, prompt: Prompt) -> None:
        self.runtime, self.prompt, model = runtime, prompt, runtime.model
        self.cache, self.signatures = kv_cache(model), prompt_lengths(model)
        decodes = 1 in self.signatures and "logits" in self.signatures[1].outputs
        takes_tokens = all("tokens" in each.inputs for each in self.signatures.values())  # and not their embeddings
        if not (decodes and takes_tokens and self.cache.context and runtime.settings.runtime == "lite"):
            raise UsageError(NO_DECODER)
        if runtime.settings.signature:
            self.signatures = {n: s for n, s in self.signatures.items() if n == 1 or s.subgraph == model.entry}
        self.tokens = _ids(prompt.tokens, model)
        if not 0 < len(self.tokens) <= self.cache.context:
            raise UsageError(f"The prompt has {count(len(self.tokens), 'token')}. Give 1 to {self.cache.context:,}.")
        self.carried: dict[str, np.ndarray] = {}  # the cache as the last call returned it

    def run(self) -> None:
        calls, decode = list(self.prefills()), self.signatures[1]
        for subgraph in dict.fromkeys([*(signature.subgraph for signature, _ in calls), decode.subgraph]):
            if subgraph != self.runtime.model.entry:  # which is allocated already
                self.runtime.allocate_tensors(subgraph)
        for signature, positions in calls:
            self.call(signature, positions)
        logits = self.runtime.subgraphs[decode.subgraph].tensors[decode.outputs["logits"]]
        for position in range(len(self.tokens) - 1, self.cache.context)[: self.prompt.new_tokens]:
            self.call(decode, range(position, position + 1))
            self.tokens.append(int(logits.array.argmax()))
            if self.tokens[-1] == 0 and alphabet_of(self.runtime.model):
                break

    def prefills(self) -> Iterator[tuple[Signature, range]]:
        """All but the last token, in the shortest signature that holds the rest, or else in the longest."""
        start, end = 0, len(self.tokens) - 1
        while start < end:
            lengths = [n for n in self.signatures if start + n <= self.cache.context]  # padding is written too
            length = next((n for n in lengths if start + n >= end), lengths[-1])
            yield self.signatures[length], range(start, min(start + length, end))
            start += length

    def call(self, signature: Signature, positions: range) -> None:
        graph = self.runtime.subgraphs[signature.subgraph]
        for name, index in signature.inputs.items():
            tensor = graph.tensors[index]
            tensor.write(self.carried.get(name, 0))
            if name in ("tokens", "input_pos"):
                given = self.tokens[positions.start : positions.stop] if name == "tokens" else positions
                tensor.array.flat[: len(positions)] = given
            elif name.startswith("mask"):
                *_, rows, columns = tensor.shape
                is_seen = np.tri(rows, columns, positions.start, bool)
                tensor.write(is_seen if tensor.type == "bool" else np.where(is_seen, 0, MASKED))
        graph.invoke()
        for part in self.cache.parts:
            if pair := part.pairs.get(signature.subgraph):
                self.carried[part.name] = graph.tensors[pair[1].index].array.copy()


def turns(trace: Trace) -> list[SignatureCall]:
    """The calls of a language model that were computed to their end, and whose values were kept."""
    signatures, found = {each.subgraph: each for each in prompt_lengths(trace.model).values()}, []
    ends = [(n, s) for n, s in enumerate(trace.steps) if isinstance(s.event, InvokeStarted | InvokeFinished)]
    for (started, first), (finished, last) in pairwise(each for each in ends if not each[1].depth):
        before, after = first.event, last.event
        if isinstance(before, InvokeStarted) and isinstance(after, InvokeFinished) and first.subgraph in signatures:
            signature = signatures[first.subgraph]
            arrays = {id.index: value.array for id, value in {**before.values, **after.values}.items()}
            tokens, positions = (arrays.get(signature.inputs.get(name, -1)) for name in ("tokens", "input_pos"))
            logits = arrays.get(signature.outputs.get("logits", -1))
            if tokens is not None and positions is not None and positions.size:
                length = 1 + int(np.count_nonzero(np.diff(positions.ravel()) == 1))
                predicted = int(logits.argmax()) if logits is not None and tokens.size == 1 else None
                given = tokens.ravel()[:length].tolist()
                found.append(SignatureCall(signature, started, finished, int(positions.flat[0]), given, predicted))
    return found

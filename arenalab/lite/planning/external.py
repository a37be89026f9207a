"""From the options `external` and `same_buffer` to a buffer of the caller's for each tensor that they name."""

from collections.abc import Iterator

from arenalab.common.errors import UsageError
from arenalab.common.wording import quoted, size
from arenalab.graph.cache import kv_cache
from arenalab.graph.lookup import TensorLike, find_tensor
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.lite.buffers import CallersBuffer
from arenalab.settings import Settings

NO_CACHE = "The model has no KV cache. Name the tensors instead, as in same_buffer={'state': 'next_state'}."


def callers_buffers(model: Model, settings: Settings) -> dict[TensorId, CallersBuffer]:
    """All signatures are given the same KV cache, so its inputs have one set of buffers and its outputs another."""
    if not (settings.external or settings.same_buffer):
        return {}
    owners: dict[TensorId, TensorId] = {}  # the tensor whose buffer each one uses
    for part in kv_cache(model).parts:
        first = next(iter(part.pairs.values()))
        owners |= {id: owner for pair in part.pairs.values() for id, owner in zip(pair, first, strict=True)}
    pairs = list(_sharing(model, settings))
    owners |= {output: owners.get(input, input) for input, output in pairs}
    ids = sorted({*_external(model, settings), *(id for pair in pairs for id in pair)})
    buffers: dict[TensorId, CallersBuffer] = {}
    return {id: buffers.setdefault(owners.get(id, id), CallersBuffer(len(buffers))) for id in ids}


def _external(model: Model, settings: Settings) -> Iterator[TensorId]:
    if settings.external == "io":
        for number in model.entries:
            graph = model.subgraphs[number]
            yield from (TensorId(number, index) for index in graph.inputs + graph.outputs)
        return
    for wanted in settings.external:
        for id in _named(model, wanted, "inputs") + _named(model, wanted, "outputs") or [find_tensor(model, wanted)]:
            if model.tensor(id).kind is not Kind.ARENA or id.subgraph not in model.entries:
                name = quoted(model.tensor(id).name)
                raise UsageError(f"{name} cannot be external. Name tensors that would lie in a signature's own arena.")
            yield id


def _sharing(model: Model, settings: Settings) -> Iterator[tuple[TensorId, TensorId]]:
    if isinstance(settings.same_buffer, str):
        if not (cache := kv_cache(model)):
            raise UsageError(NO_CACHE)
        yield from cache.pairs.items()
        return
    for first, second in settings.same_buffer.items():
        inputs = _named(model, first, "inputs") or [find_tensor(model, first)]
        outputs = _named(model, second, "outputs") or [find_tensor(model, second)]
        pairs = [(a, b) for a in inputs for b in outputs if a.subgraph == b.subgraph]
        for input, output in pairs or [(inputs[0], outputs[0])]:
            graph, sizes = model.subgraphs[input.subgraph], [model.tensor(id).bytes for id in (input, output)]
            if not (pairs and input.index in graph.inputs and output.index in graph.outputs):
                raise UsageError(f"same_buffer maps inputs to outputs of one signature, unlike {first!r}: {second!r}.")
            if sizes[0] != sizes[1]:
                both = f"{first!r} has {size(sizes[0])} and {second!r} has {size(sizes[1])}"
                raise UsageError(f"{both}, so they cannot be one buffer. Pair tensors of the same size.")
            yield input, output


def _named(model: Model, wanted: TensorLike, side: str) -> list[TensorId]:
    """A name that signatures use stands for that tensor in each of them."""
    sides = ((each.subgraph, getattr(each, side)) for each in model.signatures if isinstance(wanted, str))
    return [TensorId(subgraph, names[wanted]) for subgraph, names in sides if wanted in names]

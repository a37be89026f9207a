"""What the real LiteRT 2.4.1 refuses in a model as a whole. `nodes.py` has the same for one node."""

from collections.abc import Iterator
from itertools import chain

from arenalab.common.obstacle import Obstacle
from arenalab.common.wording import count, listing, printable, quoted
from arenalab.graph.accelerators import Accelerator, compiled_for
from arenalab.graph.compression import DECODE, is_compressed
from arenalab.graph.model import SCHEMA_VERSION, Model, OperatorCode, TensorSpec
from arenalab.lite.support.nodes import is_users
from arenalab.lite.support.versions import versions_of
from arenalab.runtime import cures

AGAIN_OR_MICRO = "Convert the model again, or plan it for Micro"
UNCOMPRESSED_OR_MICRO = "Give it the model as it was before that, or plan this one for Micro"


def model_faults(model: Model) -> Iterator[Obstacle]:
    """It looks up every operator that the file lists, even one that no node uses."""
    used = (OperatorCode(node.op, node.is_custom, node.version) for graph in model.subgraphs for node in graph.nodes)
    if chip := compiled_for(model):
        yield from _compiled(chip)
    if is_compressed(model) and not is_users(DECODE):
        yield Obstacle("cannot expand weights that Micro's tool has compressed", UNCOMPRESSED_OR_MICRO)
        return
    if (version := model.header.schema_version) != SCHEMA_VERSION:
        yield Obstacle(f"does not load schema version {version}, only {SCHEMA_VERSION}", "Convert the model again")
    yield from filter(None, map(_version_fault, dict.fromkeys(chain(used, model.header.operator_codes))))
    tensors = (tensor for graph in model.subgraphs for tensor in graph.tensors)
    if first := next(filter(None, map(_quantization_fault, tensors)), None):
        yield first
    yield from _flex(model)


def _compiled(chip: Accelerator) -> Iterator[Obstacle]:
    if not is_users(chip.op):
        text = f"has no {chip.op}: the file was compiled for {chip.name}, and needs {chip.needs}"
        yield Obstacle(text, f"To plan for the processor alone, give the model as it was before {chip.compiler}")


def _version_fault(code: OperatorCode) -> Obstacle | None:
    versions = versions_of(code.op)
    if code.is_custom or code.version in versions or is_users(code.op):
        return None
    if not versions:
        return Obstacle(f"has no {code.op}", "Use a newer runtime, or a converter as old as this one")
    known = f"version {versions[0]}" if len(versions) == 1 else f"versions {versions[0]} to {versions[-1]}"
    cure = "Use a newer runtime, or an older converter" if code.version > versions[-1] else "Convert the model again"
    return Obstacle(f"lacks {code.op} version {code.version}, and has only {known}", cure)


def _quantization_fault(tensor: TensorSpec) -> Obstacle | None:
    """Micro takes both of these."""
    found = tensor.quantization
    if found is None or tensor.unreadable:
        return None
    if len(found.zero_points) != len(found.scales):
        counts = f"{count(len(found.scales), 'scale')} but {count(len(found.zero_points), 'zero point')}"
        return Obstacle(f"does not load {quoted(tensor.name)}, which has {counts}", AGAIN_OR_MICRO)
    if found.axis < 0 or found.axis >= len(tensor.shape) > 0:
        axis = f"whose shape {list(tensor.shape)} lacks its quantized_dimension, {found.axis}"
        return Obstacle(f"does not load {quoted(tensor.name)}, {axis}", AGAIN_OR_MICRO)
    return None


def _flex(model: Model) -> Iterator[Obstacle]:
    custom = dict.fromkeys(node.op for graph in model.subgraphs for node in graph.nodes if node.is_custom)
    if flex := [printable(op) for op in custom if cures.is_flex(op) and not is_users(op)]:
        cure = f"{cures.NO_FLEX}. Or link that delegate, whose memory is not counted here"
        yield Obstacle(f"needs the Flex delegate for {listing(flex)}, and the plain runtime has none", cure)

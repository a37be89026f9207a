"""Weights that Micro's tool has compressed. The file holds indices into a table of values, in one of two forms.

In the newer form a DECODE node expands them into an ordinary tensor. In the older one the metadata lists them, and
each kernel expands its own.
"""

from dataclasses import replace

from arenalab.graph.flatbuffer.tables import POINTER, Decoder
from arenalab.graph.model import Model, SubgraphSpec

DECODE = "TFLM_DECODE"  # its inputs come in pairs: the indices, and their table
METADATA = "COMPRESSION_METADATA"
COMPRESSED = "is compressed by Micro's tool"


def encoded_tensors(graph: SubgraphSpec) -> set[int]:
    """Of the newer form. They keep the quantization of the weights that they stand for, whose shape they lack."""
    return {index for node in graph.nodes if node.op == DECODE for index in node.inputs[::2]}


def with_compressed_marked(model: Model) -> Model:
    """Of the older form."""
    if METADATA not in model.metadata:
        return model
    file, graphs = Decoder(model.metadata[METADATA]), list(model.subgraphs)
    _version, listed = file.table(file.root, f"I{POINTER}")
    for number, position in enumerate(file.tables(listed)):
        tensors, [compressed] = list(graphs[number].tensors), file.table(position, POINTER)
        for entry in file.tables(compressed):
            [index] = file.table(entry, "I")
            tensors[index] = replace(tensors[index], unreadable=COMPRESSED)
        graphs[number] = replace(graphs[number], tensors=tuple(tensors))
    return replace(model, subgraphs=tuple(graphs))


def is_compressed(model: Model) -> bool:
    return METADATA in model.metadata or any(map(encoded_tensors, model.subgraphs))

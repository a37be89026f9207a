"""A model with one thing changed, as bytes. Nothing checks the change."""

from dataclasses import replace

from arenalab.graph.flatbuffer.writer import write


def with_main(model, **changes):
    return write(replace(model, subgraphs=(replace(model.main, **changes), *model.subgraphs[1:])))


def with_tensor(model, index, **changes):
    return with_main(model, tensors=_changed(model.main.tensors, index, changes))


def with_node(model, index, **changes):
    return with_main(model, nodes=_changed(model.main.nodes, index, changes))


def _changed(items, index, changes):
    return (*items[:index], replace(items[index], **changes), *items[index + 1 :])

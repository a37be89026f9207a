"""Functions as a learner would write them, for stepping into."""

import numpy as np


def lowest_gap(size, taken):
    cursor = 0
    for start, end in taken:
        room = start - cursor
        if size <= room:
            break
        cursor = max(cursor, -(-end // 64) * 64)
    return cursor


def planner(buffers, alignment):
    offsets = {}
    for buffer in sorted(buffers, key=lambda b: -b.size):
        rivals = [b for b in buffers if b.id in offsets and b.meets(buffer)]
        taken = sorted((offsets[b.id], offsets[b.id] + b.size) for b in rivals)
        offsets[buffer.id] = lowest_gap(buffer.size, taken)
    return offsets


def crashing(buffers, alignment):
    offsets = {}
    for count, buffer in enumerate(buffers):
        offsets[buffer.id] = 4096 // (2 - count)
    return offsets


def endless(buffers, alignment):
    cursor = 0
    while cursor >= 0:
        cursor += alignment


def lifetimes(graph):
    born = dict.fromkeys(graph.inputs, 0)
    for number, node in enumerate(graph.nodes):
        for tensor in node.outputs:
            born[tensor] = number
    return {tensor: (first, None) for tensor, first in born.items()}


def sharing(share):
    is_free = share.input_refs == 1
    return is_free and share.input_bytes == share.output_bytes


def partitioner(graph, supported):
    subsets = []
    for node in range(len(graph.nodes)):
        subsets.append([node])
    return subsets


def scaling(op):
    op.output.resize(op.input(0).shape)

    def invoke():
        factor = op.inputs[-1].array.item(0)
        op.output.write(np.multiply(op.input(0).array, factor))

    return invoke


def first_gap(size, taken, alignment):
    """Wrong as a best fit, since it takes every gap that is large enough."""
    best, cursor = None, 0
    for start, end in taken:
        if size <= start - cursor:
            best = cursor
        cursor = max(cursor, -(-end // alignment) * alignment)
    return cursor if best is None else best

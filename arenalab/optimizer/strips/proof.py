"""Running a region whole and in strips, on the same inputs, to see that its outputs are the same bytes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from arenalab.analysis.record.inputs import sample
from arenalab.graph.model import OPTIONAL, Model
from arenalab.kernels.nn.windows import Window
from arenalab.micro.sizing.arena import SizedRuntime
from arenalab.optimizer.strips.reach import CONVOLUTIONS
from arenalab.optimizer.strips.region import Recipe, Region
from arenalab.runtime.calls import computing
from arenalab.runtime.op import Invoke, Op, do_nothing
from arenalab.settings import Settings

TRIALS = 3

Tick = Callable[[], None]


def computes_the_same(old: Model, new: Model, regions: Sequence[Region], tick: Tick = do_nothing) -> bool:
    """Each region is fed directly, so that nodes before it can neither hide a fault nor need a kernel.

    `tick` is called before each node, and may raise to stop.
    """
    for region in regions:
        nodes, outputs = old.main.nodes[region.first : region.last + 1], Recipe(old.main, region).outputs
        outside = {index for node in nodes for index in node.inputs} - {OPTIONAL, *(node.outputs[0] for node in nodes)}
        inputs = sorted(index for index in outside if old.main.tensors[index].data is None)
        whole, cut = _part(old, inputs, outputs), _part(new, inputs, outputs)
        if all(_results(whole, slowly, tick) != _results(cut, slowly, tick) for slowly in (False, True)):
            return False
    return True


def _part(model: Model, inputs: Collection[int], outputs: Collection[int]) -> Model:
    """Only the nodes that lead from these tensors to those."""
    needed, nodes = set(outputs), []
    for node in reversed(model.main.nodes):
        if needed.intersection(node.outputs):
            needed |= set(node.inputs).difference(inputs)
            nodes.append(node)
    used = needed.union(inputs)
    tensors = tuple(t if i in used else replace(t, shape=(0,)) for i, t in enumerate(model.main.tensors))
    main = replace(model.main, tensors=tensors, nodes=tuple(nodes[::-1]), inputs=tuple(inputs), outputs=tuple(outputs))
    return Model(model.name, (main,))


def _results(model: Model, slowly: bool, tick: Tick) -> list[bytes]:
    settings = Settings(runtime="micro")
    runtime = SizedRuntime(model, settings)
    runtime.allocate_tensors()
    for op in runtime.main.execution_plan:
        if slowly and op.name in CONVOLUTIONS and op.output.type == "float32":
            op.invoke = _summing_in_order(op)
    results, random = [], np.random.default_rng(0)
    for _ in range(TRIALS):
        for tensor in runtime.main.inputs:
            tensor.write(sample(tensor, random))
        with computing():
            for op in runtime.main.execution_plan:
                tick()
                op.invoke()
        results += [tensor.array.tobytes() for tensor in runtime.main.outputs]
    return results


def _summing_in_order(op: Op) -> Invoke:
    """One product at a time, as on a board. BLAS's order depends on the map's size, and so does the last bit."""
    layer = op.state
    window = Window(op, layer.x.shape[1:3], layer.weights.shape[1:3])
    layer.arrange = lambda filters: np.swapaxes(filters, 0, layer.channel_axis)  # to output, height, width, input

    def products(values: np.ndarray, filters: np.ndarray) -> np.ndarray:
        windows, depth = window.slide(values), filters.shape[3]
        groups = values.shape[3] // depth
        sums = np.zeros((*op.output.shape[:3], groups, len(filters) // groups), np.float32)
        for i, j, c in np.ndindex(filters.shape[1:]):
            sums += windows[..., i, j, c::depth, None] * filters[:, i, j, c].reshape(groups, -1)
        return sums.reshape(op.output.shape)

    return layer.summing(products)

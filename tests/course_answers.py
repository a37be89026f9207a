"""Right answers, written unlike the solutions, and the helpers that put an answer where a notebook would have it."""

import re

import numpy as np

import arenalab
from arenalab.course.lessons import offsets, strips
from arenalab.lite import sharing
from arenalab.packing import planners, problem


def even():
    g = arenalab.Graph("even")
    x = g.input("x", bytes=64)
    for name, size in {"a": 512, "b": 512, "c": 512, "d": 512, "y": 64}.items():
        x = g.memory(x, bytes=size, name=name)
    g.output(x)
    return g


PUZZLES = {
    "chain_puzzle": ("chain", {"planner": "no_reuse"}),
    "fragment_puzzle": ("fragmented", {}),
    "tangle_puzzle": ("tangle", {}),
    "waste_puzzle": (None, {}),
    "camera_puzzle": ("camera", {"runtime": "micro"}),
    "meter_puzzle": ("meter_reader", {"target": "nano33ble"}),
}

# Paragraphs of source. Each defines the name of its exercise on its last top-level line.
SOURCES = """
def tensor_bytes(shape, dtype): return np.prod(shape) * np.dtype(dtype).itemsize

def tensor_bytes(shape, dtype): return np.empty(shape, dtype).nbytes

def back_to_back(buffers, alignment):
    return dict(zip([b.id for b in buffers], np.cumsum([0] + [b.size for b in buffers])))

def back_to_back(buffers, alignment):
    offsets, top = {}, 0
    while buffers:
        b = buffers.pop()
        offsets[b.id], top = top, top + b.size
    return offsets

def floor(buffers):
    live = np.zeros(max(b.last for b in buffers) + 1)
    for b in buffers:
        live[b.first : b.last + 1] += b.size
    return live.max()

def floor(buffers): return max(sum(b.size for b in buffers if b.first <= a.first <= b.last) for a in buffers)

def count_references(graph):
    every = [*graph.inputs, *graph.outputs, *(t for node in graph.nodes for t in node.inputs)]
    return {t: every.count(t) for t in range(len(graph.tensors))}

def count_references(graph):
    every = np.concatenate([graph.inputs, graph.outputs, *(node.inputs for node in graph.nodes)])
    return dict(zip(*np.unique(every, return_counts=True)))

def lifetimes(graph):
    lives = {t: [0, None] for t in graph.inputs}
    for n, node in enumerate(graph.nodes):
        for t in node.outputs:
            readers = [m for m, other in enumerate(graph.nodes) if t in other.inputs]
            lives[t] = [n, None if t in graph.outputs else np.max(readers)]
    return lives

def lifetimes(graph):
    last = {t: n for n, node in enumerate(graph.nodes) for t in node.inputs} | dict.fromkeys(graph.outputs)
    made = {t: (n, last[t]) for n, node in enumerate(graph.nodes) for t in node.outputs}
    return made | dict.fromkeys(graph.inputs, (0, None))

def meets(a, b): return max(a.first, b.first) <= min(a.last, b.last)

def meets(a, b): return set(range(a.first, a.last + 1)) & set(range(b.first, b.last + 1))

best_order = (1, 3, 0, 2, 4)

best_order = np.array([1, 3, 0, 2, 4])

def align(offset, alignment): return offset + -offset % alignment

def align(offset, alignment): return np.ceil(offset / alignment).astype(int) * alignment

def best_fit(size, taken, alignment):
    tops = [align(max([0] + [end for _, end in taken[:n]]), alignment) for n in range(len(taken) + 1)]
    gaps = [(start - top, top) for top, (start, _) in zip(tops, taken) if start - top >= size]
    return min(gaps)[1] if gaps else tops[-1]

def best_fit(size, taken, alignment):
    gaps, top = {}, np.int64(0)
    for start, end in taken:
        if top + size <= start:
            gaps[top] = start - top
        top = align(np.maximum(top, end), alignment)
    return min(gaps, key=gaps.get, default=top)

from arenalab.packing.problem import NEVER
def turn(b): return [False, b.id] if (b.first, b.last) == (0, NEVER) else [True, 1 / b.size, b.first, -b.id]

from arenalab.packing.problem import NEVER
def turn(b): return (-np.inf, 0, b.id) if (b.first, b.last) == (0, NEVER) else (-b.size, b.first, -b.id)

def planner(buffers, alignment):
    placed = []
    for b in sorted(buffers, key=turn):
        placed.append((b, best_fit(b.size, sorted([at, at + a.size] for a, at in placed if a.meets(b)), alignment)))
    return {b.id: at for b, at in sorted(placed)}

def planner(buffers, alignment):
    buffers.sort(key=turn)
    at = {}
    for n, b in enumerate(buffers):
        at[b.id] = best_fit(b.size, sorted((at[a.id], at[a.id] + a.size) for a in buffers[:n] if b.meets(a)), alignment)
    return at

def last_reader(share): return share.input_refs < 2

def last_reader(share): return 0 if share.input_refs - 1 else 1

def through_views(share): return not share.writes or max(share.input_refs, share.root_refs) == 1

def through_views(share): return ~np.any([share.writes and n > 1 for n in (share.input_refs, share.root_refs)])

def may_share(s):
    harmless = s.input_bytes == s.output_bytes > 4 and s.input_refs == s.root_refs == 1
    return not (s.input_is_graph_input or s.output_is_graph_output) and (harmless or not s.writes)

def may_share(s):
    writing = [s.input_bytes != s.output_bytes, s.input_bytes < 5, s.input_refs > 1, s.root_refs > 1]
    return np.sum([s.input_is_graph_input, s.output_is_graph_output] + writing * s.writes) == 0

def difference(op):
    op.output.resize([op.inputs[0].size - 1])
    return lambda: op.output.write(np.diff(op.inputs[0].array))

def difference(op):
    x, y = op.input(0), op.output
    y.resize((x.shape[0] - 1,))
    def invoke():
        for i in range(y.size):
            y.array[i] = x.array[i + 1] - x.array[i]
    return invoke

def im2col(image, k):
    windows = np.lib.stride_tricks.sliding_window_view(image, (k, k, image.shape[2]))
    return windows.reshape(-1, k * k * image.shape[2])

def im2col(image, k):
    corners = np.ndindex(image.shape[0] - k + 1, image.shape[1] - k + 1)
    return [image[i : i + k, j : j + k].flatten().tolist() for i, j in corners]

def requantize(sums, multiplier, zero_point):
    return np.array([np.clip(np.round(s * multiplier) + zero_point, -128, 127) for s in sums], np.int8)

def requantize(sums, multiplier, zero_point):
    return np.int8([min(127, max(-128, round(int(s) * multiplier) + zero_point)) for s in sums])

def requantize(sums, multiplier, zero_point):
    return np.floor(sums * multiplier + zero_point + 0.5).clip(-128, 127).astype("int8")

def run_batch(it, batch):
    x, y = it.get_input_details()[0]["index"], it.get_output_details()[0]["index"]
    it.resize_tensor_input(x, [len(batch), 64])
    it.allocate_tensors()
    it.set_tensor(x, batch)
    it.invoke()
    return it.get_tensor(y)

def run_batch(it, batch):
    it.resize_tensor_input("x", list(batch.shape))
    it.allocate_tensors()
    it.tensor("x")()[:] = batch
    it.invoke()
    return it.tensor("y")().tolist()

def stages(is_dynamic):
    lasts = np.flatnonzero([*is_dynamic[:-1], True])
    return np.stack([np.r_[0, lasts[:-1] + 1], lasts], axis=1)

def stages(is_dynamic):
    firsts = [0] + [n + 1 for n, dynamic in enumerate(is_dynamic[:-1]) if dynamic]
    return zip(firsts, [n - 1 for n in firsts[1:] + [len(is_dynamic)]])

def sum_of_positives(g, x): return g.sum(g.maximum(x, 0.0), [0], keep_dims=True)

def sum_of_positives(g, x): return g.mul(g.sum(g.add(x, g.abs(x)), [0]), 0.5)

def classify(it, frames):
    while frames:
        it.set_tensor("x", frames.pop(0))
        it.invoke()
    y = it.get_tensor("y")
    it.reset_all_variables()
    return y

def classify(it, frames):
    it.reset_all_variables()
    return [(it.set_tensor("x", frame), it.invoke(), it.get_tensor("y")) for frame in frames][-1][-1]

def peak_meter(g, x):
    peak = g.resource("p", [0.0])
    g.assign(peak, g.maximum(x, g.read(peak)))
    return g.read(peak)

def peak_meter(g, x):
    peak = g.resource("p", np.zeros(x.shape))
    old = g.read(peak)
    g.assign(peak, new := g.add(old, g.relu(g.sub(x, old))))
    return new

def halve(g, x): return g.while_(lambda g, v: g.less(1.0, v), lambda g, v: g.div(v, 2.0), x)

def halve(g, x):
    return g.while_(lambda g, i, v: g.greater(v, 1), lambda g, i, v: (g.add(i, 1), g.mul(v, 0.5)), 0, x)[1]

def micro_lifetimes(graph):
    last = {t: n for n, node in enumerate(graph.nodes) for t in node.inputs} | dict.fromkeys(graph.outputs)
    first = [*((t, 0) for t in graph.inputs), *((t, n) for n, node in enumerate(graph.nodes) for t in node.outputs)]
    return {t: (n, last[t]) for t, n in first}

def micro_lifetimes(graph):
    lives = {t: [0, 0] for t in graph.inputs}
    for n, node in enumerate(graph.nodes):
        lives |= {t: [n, None] for t in node.outputs}
        for t in set(node.inputs) & lives.keys() - set(graph.outputs):
            lives[t][1] = n
    return lives

def reproduce(g, x):
    b = g.reshape(g.mul(x, 3.0), [8, 8])
    return g.add(b, g.add(g.reshape(b, [1, 8, 8]), 1.0))

def reproduce(g, x):
    b = g.reshape(g.neg(x), [64])
    return g.sub(g.mul(g.reshape(b, [1, 64]), 2.0), b)

def safe_rule(share): return not sharing.litert(share) and not (share.writes and share.read_later)

def safe_rule(share): return sharing.litert(share) is None and share.writes + share.read_later < 2

extra_output = "row"

def is_sound(buffers, offsets):
    cells = [(n, offsets[b.id] + k) for b in buffers for n in range(b.first, b.last + 1) for k in range(0, b.size, 64)]
    return len(cells) == len(set(cells))

def is_sound(buffers, offsets):
    pairs = [(a, b) for a in buffers for b in buffers if a is not b and a.meets(b)]
    return not any(0 <= offsets[b.id] - offsets[a.id] < a.size for a, b in pairs)

def better_planner(buffers, alignment):
    orders = [buffers, buffers[::-1], sorted(buffers, key=lambda b: b.first - b.last)]
    plans = [best_fit(buffers, alignment), *(place(order, lowest_gap, alignment) for order in orders)]
    return sorted(plans, key=lambda plan: height(buffers, plan))[0]

def better_planner(buffers, alignment):
    best, random = best_fit(buffers, alignment), np.random.default_rng(1)
    for _ in range(20):
        plan = place([buffers[i] for i in random.permutation(len(buffers))], lowest_gap, alignment)
        best = plan if height(buffers, plan) < height(buffers, best) else best
    return best

def ready_to_ship(model, budget): return arenalab.verdict(model, budget) and arenalab.check(model).faults == []

def ready_to_ship(model, budget):
    return len(arenalab.check(model).faults) == 0 and arenalab.plan(model, budget=budget).verdict

def conv_scratch(h, w, c): return np.ceil(h * w * c / 4) * 16 * (h * w > 1)

def conv_scratch(h, w, c): return 0 if (h, w) == (1, 1) else 4 * align(h * w * c, 4)

def boards_that_fit(model, budget, targets):
    return {t for t in targets if arenalab.plan(model, target=t, budget=budget).verdict}

def boards_that_fit(model, budget, targets):
    return filter(lambda t: arenalab.verdict(model, budget=budget, target=t), reversed(targets))

def operators(model): return sorted(set().union(*([n.op for n in g.nodes] for g in model.subgraphs)))

def operators(model): return np.unique([n.op for g in model.subgraphs for n in g.nodes])

def npu_takes(node):
    strides = [node.options.get(f"stride_{side}", 1) for side in "hw"]
    return node.op in ("ADD", "CONV_2D", "DEPTHWISE_CONV_2D") and node.inputs[0].type == "int8" and max(strides) < 3

def npu_takes(node):
    gentle = node.op.endswith("CONV_2D") and np.all([node.options["stride_h"] <= 2, node.options["stride_w"] <= 2])
    return (node.outputs[0].type == "int8") * (gentle + (node.op == "ADD"))

def inside(graph, partition):
    def readers(t): return {n for n, node in enumerate(graph.nodes) if t in node.inputs}
    made = [t for n in partition for t in graph.nodes[n].outputs]
    return [t for t in made if readers(t) <= set(partition) and t not in graph.outputs]

def inside(graph, partition):
    wanted = [*graph.outputs, *(t for n, node in enumerate(graph.nodes) if n not in partition for t in node.inputs)]
    return np.setdiff1d([graph.nodes[n].outputs for n in partition], wanted)

def partitioner(graph, supported):
    turn_of, subsets = {}, [[] for _ in range(len(graph.nodes) + 1)]
    for n, node in enumerate(graph.nodes):
        turn = max(turn_of.get(t, 0) for t in node.inputs)
        turn += turn % 2 != (n in supported)
        turn_of |= dict.fromkeys(node.outputs, turn)
        subsets[turn].append(n)
    return subsets

def partitioner(graph, supported):
    writer = {t: n for n, node in enumerate(graph.nodes) for t in node.outputs}
    done, side = set(), 0 in supported
    while len(done) < len(graph.nodes):
        before = set(done)
        for n, node in enumerate(graph.nodes):
            if (n in supported) == side and all(writer[t] in done for t in node.inputs if t in writer):
                done.add(n)
        yield tuple(sorted(done - before))
        side = not side

def rows_needed(start, stop, size, stride): return [stride * start, stride * stop + size - stride]

def rows_needed(start, stop, size, stride):
    rows = np.add.outer(np.arange(start, stop) * stride, np.arange(size))
    return rows.min(), rows.max() + 1

def halo(layers):
    upper, lower = (0, 4), (4, 8)
    while layers:
        layer = layers.pop()
        upper, lower = rows_needed(*upper, *layer), rows_needed(*lower, *layer)
    return upper[1] - lower[0]

def halo(layers):
    sizes, strides = np.array(layers).T
    return np.sum((sizes - strides) * np.cumprod([1, *strides[:-1]]))

def in_two(g, x, layers):
    rows = [rows_needed(*rows_needed(*strip, 3, 2), 3, 1) for strip in [(0, 8), (8, 16)]]
    return g.concatenation(*(layers(g.slice(x, [0, a, 0, 0], [1, b - a, 35, 1])) for a, b in rows), axis=1)

def in_two(g, x, layers):
    right, left = (g.slice(x, [0, 0, first, 0], [1, -1, 19, 1]) for first in (16, 0))
    return g.concatenation(layers(left), layers(right), axis=2)

def convolve(image, weights):
    return np.einsum("rcij,ij->rc", np.lib.stride_tricks.sliding_window_view(image, weights.shape), weights)

def convolve(image, weights):
    (h, w), (rows, columns) = weights.shape, np.subtract(image.shape, weights.shape) + 1
    return [[(image[r : r + h, c : c + w] * weights).sum() for c in range(columns)] for r in range(rows)]

def attend(query, keys, values, position):
    powers = [np.exp(np.dot(key, query)) for key in keys[: position + 1]]
    return sum(power / sum(powers) * value for power, value in zip(powers, values))

def attend(query, keys, values, position):
    scores = keys @ query
    scores[position + 1 :] = -np.inf
    return np.average(values, axis=0, weights=np.exp(scores - scores.max()))

def cache_bytes(layers, context, width, dtype): return np.empty((layers, 2, context, width), dtype).nbytes

def cache_bytes(layers, context, width, dtype): return np.prod([2, layers, context, width, np.dtype(dtype).itemsize])

def safe_lead(pixels, stride, x_bytes, y_bytes): return y_bytes + (pixels - 1) * max(0, y_bytes - stride * x_bytes)

def safe_lead(pixels, stride, x_bytes, y_bytes):
    lead = 0
    while any((p + 1) * y_bytes > lead + p * stride * x_bytes for p in range(pixels)):
        lead += 1
    return lead

def read_digit(board, photo):
    board.set_input(np.int8(np.round(photo.clip(0, 1) * 255) - 128), 0)
    board.invoke()
    return np.argmax(board.get_output(0))

def read_digit(board, photo):
    given = board.get_input_details(0)["quantization_parameters"]
    board.set_input(np.clip(photo // given["scales"] + given["zero_points"], -128, 127).astype("int8"), 0)
    board.invoke()
    return max(range(10), key=lambda digit: board.get_output(0)[0, digit])

optimize_options = {"target": "nano33ble", "split": True}

meter_puzzle.apply("delete", "heat_map")

camera_puzzle.apply("insert", layer="max_pool", name="smaller", reads=["image"])

cuts = range(2, 16, 2)

cuts = np.arange(1, 8) * 2

chain_puzzle.move("c", 256); chain_puzzle.move("d", 1152); chain_puzzle.move("y", 512)

fragment_puzzle.move("d", 832); fragment_puzzle.move("c", 64); fragment_puzzle.move("y", 128)
"""
RIGHT = {}
for paragraph in SOURCES.strip().split("\n\n"):
    RIGHT.setdefault(re.findall(r"(?m)^(?:def )?(\w+)", paragraph)[-1], []).append(paragraph)


def written(name, source):
    """What a notebook holds under the exercise's name, once `source` has run there."""
    names = {"np": np, "arenalab": arenalab, "sharing": sharing, "align": offsets.align, "turn": offsets.turn}
    names |= {"place": planners.place, "lowest_gap": planners.lowest_gap, "height": problem.height}
    names["rows_needed"] = strips.rows_needed
    names["best_fit"] = planners.best_fit if name == "better_planner" else offsets.best_fit
    if name in PUZZLES:
        example, options = PUZZLES[name]
        names[name] = arenalab.edit(arenalab.example(example) if example else even(), **options)
    exec(source, names)
    return names[name]

"""Seeded mutations of small built models, and what must hold for each. benchmarks/fuzz.py runs many more of them."""

import json
import random
import re
import struct
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

import arenalab
from arenalab.common.errors import ArenalabError, LimitError
from arenalab.graph.elements import DTYPES, UNSIZED, byte_size, decode, encode
from arenalab.graph.flatbuffer.schema import OPERATORS, default_options
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model, Quantization, SubgraphSpec
from arenalab.runtime.registry import builtin_kernels
from layers import layer, mixes
from micro_operators import RECIPES, lone
from random_graphs import MODES, random_graph

LIMITS = {"committed_bytes": 2**22, "run_steps": 500}  # so that a case which grows meets them soon
SMALL = (-2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8)
NUMBERS = (*SMALL, *SMALL, 33, 127, 255, 1000, 65536, 2**30, 2**31 - 1, -(2**31))
REALS = (0.0, -1.0, 1e-30, 1e-9, 0.5, 1.0, 1e9, 3e38, float("inf"), float("nan"))
LONGEST_MESSAGE = 700


@cache
def originals():
    """Graphs of several nodes, and one node of nearly every operator in each of the types that it takes."""
    graphs = [arenalab.example(name) for name in ("alias_overwrite", "dynamic", "counter")]
    graphs += [random_graph(seed, nodes=4, mode=mode) for seed, mode in enumerate(MODES)]
    graphs += [_control_flow(), _loop(), _memory_only()] * 6
    graphs += [layer("CONV_2D", mix, (1, 3, 3, 2), (2, 2, 2, 2)) for mix in mixes("16x16")]
    graphs += [layer("FULLY_CONNECTED", mix, (2, 4), (3, 4)) for mix in mixes()]
    for op in RECIPES:
        for type in ("float32", "int8", "int16", "int32"):
            with suppress(ArenalabError):
                graphs.append(lone(op, type))
    return [arenalab.load(graph.to_bytes()) for graph in graphs]


def _control_flow():
    g = arenalab.Graph()
    x, total = g.input("x", (2,)), g.resource("total", np.zeros(2, np.float32))
    y = g.if_(g.input("flag", (), "bool"), lambda g, a: g.neg(a), lambda g, a: g.add(a, a), x)
    g.assign(total, g.add(g.read(total), y))
    g.output(g.composite("twice", lambda g, a: g.add(a, a), y))
    g.signature()
    return g


def _loop():
    g = arenalab.Graph()
    g.output(*g.while_(lambda g, i, x: g.less(i, 3), lambda g, i, x: (g.add(i, 1), g.tanh(x)), 0, g.input("x", (2,))))
    return g


def _memory_only():
    g = arenalab.Graph()
    g.output(g.memory(g.memory(g.input("x", bytes=8), bytes=24, temporaries=[8]), bytes=8))
    g.output(g.gather(g.constant([b"a", b"bc"], "string"), g.input("i", (2,), "int32")))
    g.metadata["OfflineMemoryAllocation"] = np.array(
        [0, 0, len(g.specs), 0, *[-1] * (len(g.specs) - 1)], "<i4"
    ).tobytes()
    return g


def mutant(number):
    """The bytes of case `number`. A third have bytes changed, and the rest one to three fields of the model."""
    chance = random.Random(number)
    model = chance.choice(originals())
    if number % 3 == 0:
        return _with_other_bytes(model.content, chance)
    for _ in range(chance.choice([1, 1, 2, 3])):
        model = _within(model, "subgraphs", _mutated_graph, chance)
    return write(model)


def _with_other_bytes(content, chance):
    data = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(data) - 4)
        word = at - at % 4
        match chance.randrange(12):
            case 0:
                return bytes(data[:at])
            case 1:
                data[at : at + 4] = chance.randbytes(chance.choice([3, 4, 5, 8]))
            case 2 | 3:
                source = chance.randrange(len(data) // 4) * 4
                data[word : word + 4] = data[source : source + 4]
            case 4 | 5 | 6:
                struct.pack_into("<i", data, word, chance.choice(NUMBERS))
            case _:
                data[at] ^= 1 << chance.randrange(8)
    return bytes(data)


def _within(holder, field, mutate, chance):
    """`holder` with one item of a field mutated."""
    items = list(getattr(holder, field))
    if items:
        at = chance.randrange(len(items))
        items[at] = mutate(items[at], chance)
    return replace(holder, **{field: tuple(items)})


def _mutated_list(items, values, chance):
    """One item changed, added or dropped, or all of them dropped."""
    at, new = chance.randrange(len(items) + 1), [chance.choice(values)]
    return tuple(
        chance.choices(
            [
                [*items[: max(at - 1, 0)], *new, *items[max(at, 1) :]],
                [*items[:at], *new, *items[at:]],
                [*items[: max(at - 1, 0)], *items[max(at, 1) :]],
                [],
            ],
            weights=[6, 2, 2, 1],
        )[0]
    )


def _mutated_graph(graph, chance):
    indices = [*range(len(graph.tensors))] * 4 + [-1, len(graph.tensors)]
    match chance.randrange(20):
        case 0 | 1:
            side = chance.choice(["inputs", "outputs"])
            return replace(graph, **{side: _mutated_list(getattr(graph, side), indices, chance)})
        case 2 if graph.nodes:
            return replace(graph, nodes=_mutated_list(graph.nodes, graph.nodes, chance))
        case 3 | 4 | 5:
            side = chance.choice(["inputs", "inputs", "inputs", "outputs", "intermediates"])

            def rewired(node, chance):
                return replace(node, **{side: _mutated_list(getattr(node, side), indices, chance)})

            return _within(graph, "nodes", rewired, chance)
        case 6 | 7:
            return _within(graph, "nodes", _with_other_operator, chance)
        case 8 | 9 | 10:
            return _within(graph, "nodes", _with_other_option, chance)
    return _within(graph, "tensors", _mutated_tensor, chance)


def _with_other_operator(node, chance):
    op = chance.choice(_operators())
    options = {name: node.options.get(name, value) for name, value in default_options(op).items()}
    return replace(node, op=op, options=options, is_custom=False)


@cache
def _operators():
    return [op for op in builtin_kernels() if op in OPERATORS.values()] + ["STABLEHLO_ADD", "HASHTABLE"]


def _with_other_option(node, chance):
    if not node.options:
        return replace(node, version=chance.choice(SMALL), custom_options=chance.randbytes(6))
    name, value = chance.choice(list(node.options.items()))
    if isinstance(value, bool):
        value = not value
    elif isinstance(value, float):
        value = chance.choice(REALS)
    elif isinstance(value, tuple):
        value = _mutated_list(value, range(5), chance)
    elif isinstance(value, int):
        value = chance.choice(NUMBERS)
    else:
        value = chance.choice(SMALL)
    changed = replace(node, options={**node.options, name: value})
    with suppress(TypeError, struct.error):  # the field cannot hold it
        write(Model("", (SubgraphSpec("", (), (changed,), (), ()),)))
        return changed
    return node


def _mutated_tensor(tensor, chance):
    match chance.randrange(12):
        case 0 | 1 | 2 | 3:
            return _refilled(replace(tensor, shape=_mutated_list(tensor.shape, NUMBERS, chance)), chance)
        case 4 | 5:
            return _refilled(replace(tensor, type=chance.choice(list(DTYPES))), chance)
        case 6 | 7:
            count = chance.choice([1, 1, *tensor.shape]) % 16
            scales = tuple(chance.choice(REALS) for _ in range(count))
            quantization = Quantization(scales, (chance.choice(NUMBERS),) * count, chance.choice(SMALL))
            return replace(tensor, quantization=chance.choice([quantization, quantization, None]))
        case 8:
            changes = [{"is_variable": not tensor.is_variable}, {"data": None}, {"name": ""}]
            changes += [{"name": "long/" * 80 + "\x1b[2J\n"}, {"shape_signature": (-1,) * chance.randrange(4)}]
            return replace(tensor, **chance.choice(changes))
    with suppress(ValueError):  # an earlier mutation has spoiled the buffer
        if tensor.data and tensor.type not in UNSIZED and min(tensor.shape, default=1) > 0:
            values = decode(tensor.data, tensor.type, tensor.shape).flatten()
            with np.errstate(all="ignore"):
                new = np.array(chance.choice(REALS if values.dtype.kind == "f" else NUMBERS)).astype(values.dtype)
            values[chance.randrange(values.size)] = new
            return replace(tensor, data=encode(values, tensor.type))
    return _refilled(replace(tensor, data=b""), chance)


def _refilled(tensor, chance):
    """A constant mostly gets a buffer of its new size, or else few cases would get past the reader."""
    size = byte_size(tensor.type, tensor.shape)
    if tensor.data is None or not 0 <= size < 2**16 or chance.random() < 0.1:
        return tensor
    return replace(tensor, data=bytes(tensor.data)[:size].ljust(size, b"\0"))


def try_case(number):
    """What came of each thing that was tried. Anything but the package's own errors escapes."""
    content = mutant(number)
    try:
        model = arenalab.load(content)
    except ArenalabError as error:
        assert_actionable(str(error))
        return [f"load: {type(error).__name__}"]
    outcomes = ["load: result"]
    for runtime in ("lite", "micro"):
        for attempt in (plan, check, record):
            try:
                outcome = attempt(model, runtime) or "result"
            except ArenalabError as error:
                assert_actionable(str(error))
                outcome = type(error).__name__
            outcomes.append(f"{attempt.__name__} on {runtime}: {outcome}")
    if number % 10 == 1:  # drawing costs as much as all the rest
        with suppress(LimitError):
            record(model, "micro" if number % 20 == 1 else "lite", drawn=True)
    return outcomes


def plan(model, runtime):
    found = arenalab.plan(model, runtime=runtime)
    assert str(found) and json.dumps(found.to_dict())


def check(model, runtime):
    report = arenalab.check(model, runtime=runtime)
    assert str(report) and json.dumps(report.to_dict())


def record(model, runtime, drawn=False):
    trace = arenalab.record(model, runtime=runtime)
    if drawn:
        assert arenalab.to_html(trace)
    if trace.stopped:
        assert_actionable(trace.stopped.reason)
    if trace.stopped and trace.stopped.failed:
        return "ends in a failure" + (", in general terms" if "do not fit together" in trace.stopped.reason else "")
    return None


def assert_actionable(message):
    """One readable line, which is not merely Python's or NumPy's complaint."""
    assert message.isprintable() and len(message) <= LONGEST_MESSAGE, f"unreadable: {message}"
    foreign = re.search(r"\w*(Error|Exception|Warning): .*|ran out of memory", message)
    assert not foreign, f"foreign: {foreign[0]}"

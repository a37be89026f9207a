"""What `SelfTest()` feeds a model on the board, and what it expects of each layer and output."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple
from zlib import crc32

import numpy as np

from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.record.inputs import Inputs
from arenalab.analysis.record.recording import record_with
from arenalab.common.errors import UnsupportedError
from arenalab.graph.elements import DTYPES
from arenalab.graph.feeding import is_quantized
from arenalab.graph.flatbuffer.writer import flatbuffer
from arenalab.graph.model import Model, Node, SubgraphSpec, TensorId, TensorSpec
from arenalab.micro.operators.resource_variables import slots_needed
from arenalab.trace.events import Invoked, InvokeFinished, InvokeStarted
from arenalab.trace.trace import Trace

RUNS_WITH_STATE = 3  # a kernel that forgets its state is right the first time
AMPLITUDES = (1, 1 / 4, 1 / 32)  # loud noise drives most classifiers to one end of their scale
ENOUGH_LEVELS = 4
LARGEST_RUN_UNASKED = 8 * 2**20  # bytes. The kernels hold integer weights as floats, in up to ten times the room
THROUGH_FLOATS = ("MEAN", "SUM", "ELU", "SQRT", "RSQRT")  # even for int8, in some copies of Micro


class LayerCheck(NamedTuple):
    """One output of one node of the main subgraph."""

    run: int
    node: int
    output: int
    type: str
    bytes: int
    is_exact: bool
    checksum: int  # if exact, the bytes' CRC-32; otherwise the bits of a weighted sum, as a float


class Stored(NamedTuple):
    """An input or output of the model."""

    run: int
    position: int
    type: str
    content: bytes
    tolerance: float = 0


class SelfTest(NamedTuple):
    runs: int
    inputs: list[Stored]
    outputs: list[Stored]
    layers: list[LayerCheck]


def self_test(plan: MicroPlan, given: Inputs) -> SelfTest:
    """With no inputs given, the first that gives varied outputs, or else the best."""
    if given is not None:
        return _expecting(_run(plan, given))
    if plan.flash_bytes > LARGEST_RUN_UNASKED:
        raise UnsupportedError("Running so large a model takes much memory. To do so anyway, give inputs (--input).")
    best, most = None, -1.0
    for inputs in _candidates(plan.trace.model):
        trace = _run(plan, inputs)
        if (variety := _variety(trace)) > most:
            best, most = _expecting(trace), variety
        if most >= 1:
            break
    assert best
    return best


def fingerprint(model: Model) -> str:
    """By which the message of a failure says whose it is."""
    return f"0x{crc32(flatbuffer(model)):08x}"


def _run(plan: MicroPlan, inputs: Inputs) -> Trace:
    trace = record_with(plan.trace.model, plan.trace.settings, inputs)
    ends = [event for _, event in trace.events(InvokeStarted)] + [event for _, event in trace.events(InvokeFinished)]
    if trace.stopped:
        raise UnsupportedError(trace.stopped.reason)
    if not trace.has_run or any(value.array is None for event in ends for value in event.values.values()):
        raise UnsupportedError("Its tensors are too large to keep.")
    return trace


# Choosing an input


def _candidates(model: Model) -> Iterator[Inputs]:
    has_state = slots_needed(model) or any(tensor.is_variable for g in model.subgraphs for tensor in g.tensors)
    specs, random = [model.main.tensors[index] for index in model.main.inputs], np.random.default_rng(0)
    for amplitude, is_smooth in product(AMPLITUDES, (False, True)):
        runs = range(RUNS_WITH_STATE if has_state else 1)
        yield [tuple(_input(spec, amplitude * _signal(spec, is_smooth, random)) for spec in specs) for _ in runs]


def _signal(spec: TensorSpec, is_smooth: bool, random: "np.random.Generator") -> np.ndarray:
    """From -1 to 1: noise, or a wave along each axis, which a convolution does not average away."""
    if not is_smooth:
        return np.asarray(random.uniform(-1, 1, spec.shape))
    axes = np.ix_(*(np.linspace(0, random.uniform(2, 12), length) for length in spec.shape))
    return np.asarray(np.sin(sum(axes, random.uniform(0, 6))))


def _input(spec: TensorSpec, signal: np.ndarray) -> np.ndarray:
    """Plain integers are often sizes or indices, so they stay 1."""
    dtype = DTYPES[spec.type]
    if dtype.kind in "iu" and (is_quantized(spec) or dtype.itemsize <= 2):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        signal = np.round(low + (high - low) * (signal + 1) / 2)
    elif dtype.kind != "f":
        signal = np.asarray(signal > 0) if dtype.kind == "b" else np.ones_like(signal)
    return np.asarray(signal, dtype)


def _variety(trace: Trace) -> float:
    """1 if every output has enough distinct levels short of saturation."""
    *_, (_, last) = trace.events(InvokeFinished)
    arrays = [value.array for value in last.values.values() if value.array is not None and value.array.size]
    shares = [min(_levels(array) / min(array.size, ENOUGH_LEVELS), 1) for array in arrays]
    return sum(shares) / len(shares) if shares else 1


def _levels(array: np.ndarray) -> int:
    if array.dtype.kind == "f" and np.isfinite(array).all():
        return len(np.setdiff1d(np.round(255 * (array / (np.abs(array).max() or 1))), [0]))
    if array.dtype.kind in "iu":
        return len(np.setdiff1d(array, [np.iinfo(array.dtype).min, np.iinfo(array.dtype).max]))
    return array.size if array.dtype.kind == "b" else 0


# What to expect


def _expecting(trace: Trace) -> SelfTest:
    """Bytes must be equal up to the first node whose rounding may differ, and from there on only near."""
    model, run, is_exact = trace.model, -1, True
    inputs, outputs, layers = list[Stored](), list[Stored](), list[LayerCheck]()
    for step in trace.steps:
        event = step.event
        if isinstance(event, Invoked):
            graph = model.subgraphs[step.subgraph]
            is_exact = is_exact and not _may_round_otherwise(graph, graph.nodes[event.node])
        if step.depth or not isinstance(event, InvokeStarted | Invoked | InvokeFinished):
            continue
        arrays = {id: value.array for id, value in event.values.items() if value.array is not None}
        if isinstance(event, InvokeStarted):
            run += 1
            inputs += [Stored(run, at, spec.type, a.tobytes()) for at, spec, a in _held(model, event.inputs, arrays)]
        elif isinstance(event, InvokeFinished):
            for at, spec, array in _held(model, event.outputs, arrays):
                tolerance = 0 if is_exact else _tolerance(model, spec, array)
                outputs.append(Stored(run, at, spec.type, array.tobytes(), tolerance))
        else:
            for at, spec, array in _held(model, event.writes[: len(model.main.nodes[event.node].outputs)], arrays):
                checksum = crc32(array.tobytes()) if is_exact else _weighted_sum(array)
                layers.append(LayerCheck(run, event.node, at, spec.type, array.nbytes, is_exact, checksum))
    return SelfTest(run + 1, inputs, outputs, layers)


def _held(
    model: Model, ids: tuple[TensorId, ...], arrays: dict[TensorId, np.ndarray]
) -> Iterator[tuple[int, TensorSpec, np.ndarray]]:
    """Those that hold numbers in the arena, with their positions."""
    for position, id in enumerate(ids):
        spec = model.tensor(id)
        if id in arrays and spec.type != "resource" and spec.data is None and arrays[id].size:
            yield position, spec, arrays[id]


def _may_round_otherwise(graph: SubgraphSpec, node: Node) -> bool:
    """Compilers fuse and reorder float arithmetic, and the int16 kernels work out their tables in floats."""
    types = {graph.tensors[index].type for index in node.outputs}
    is_inexact = node.op in THROUGH_FLOATS or node.is_custom or bool(types & {"float32", "float64", "int16"})
    return is_inexact and node.op not in ("DEQUANTIZE", "RESHAPE")


def _tolerance(model: Model, spec: TensorSpec, array: np.ndarray) -> float:
    """One step in an early int8 layer grows to a few in the last."""
    if is_quantized(spec):
        return 0.02 * 256**array.itemsize if array.itemsize == 1 else 256
    if array.dtype.kind != "f":
        return 0
    share = 0.02 if any(map(is_quantized, model.main.tensors)) else 0.001
    return share * float(np.abs(array[np.isfinite(array)]).max(initial=0.001))


def _weighted_sum(array: np.ndarray) -> int:
    """Of magnitudes, so that nothing cancels; weighted, so that order counts."""
    with np.errstate(all="ignore"):
        total = np.abs(array.ravel().astype(np.float64)) @ (np.arange(array.size) % 7 + 1)
        return int(np.float32(total).view(np.uint32))

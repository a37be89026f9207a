"""Setting arenalab's answer beside the real runtime's. This only judges: no answer of arenalab's comes from here."""

import os
import pickle
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Unpack

from arenalab.analysis.compare.arithmetic import caveat
from arenalab.analysis.compare.comparison import gap_between
from arenalab.analysis.compare.real_child import Edges, RealRun, run_lite, run_micro, tensor_values
from arenalab.analysis.plans.plan import Plan
from arenalab.analysis.plans.planning import plan_model
from arenalab.analysis.record.inputs import Inputs, arrays_for
from arenalab.common.arguments import checked
from arenalab.common.errors import KernelError, UsageError
from arenalab.common.wording import count, listing, printable, size
from arenalab.graph.elements import UNSIZED
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.model import Kind, Model, TensorId
from arenalab.lite.compat.interpreter import Interpreter
from arenalab.micro.compat.interpreter import MicroInterpreter
from arenalab.options import Options
from arenalab.packing.problem import round_up
from arenalab.runtime.tensor import Tensor
from arenalab.settings import Settings
from arenalab.trace.events import Aliased, Placed

FORMAT_VERSION = 1  # of `to_dict`
TOLERANCE = 1e-4  # for floats, times the tensor's largest value: sums in another order round differently
REFUSAL_WIDTH = 300  # LiteRT repeats its complaint for every tensor
HANDLES = ("resource", "variant")  # types whose values mean nothing outside their own runtime
PACKAGES = {"lite": "ai-edge-litert", "micro": "tflite-micro"}
STAGES = ("partitions", "offsets", "no reference", "values", "head", "outputs", "refusal")
REAL_OPTIONS = {
    "lite": ("runtime", "kernels", "num_threads", "resize", "preserve_all_tensors", "order", "delegate", "signature"),
    "micro": ("runtime", "kernels", "order", "arena_size"),
}


class Finding(NamedTuple):
    topic: str  # "partitions", "offsets", "values", "head" or "outputs"
    agrees: bool | None  # None: it could not be compared
    text: str
    tensor: TensorId | None = None  # the first that differs


Judge = Callable[[Plan, RealRun, Any], Finding]  # the last is what the real runtime found


@dataclass(frozen=True, repr=False)
class RealComparison:
    package: str
    findings: list[Finding]
    note: str = ""

    @property
    def agrees(self) -> bool:
        """Whether everything could be compared, and was the same."""
        return all(finding.agrees for finding in self.findings)

    @property
    def first_difference(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.agrees is False), None)

    def to_dict(self) -> dict[str, Any]:
        findings = [f._asdict() | {"tensor": f.tensor and f.tensor._asdict()} for f in self.findings]
        return {"format_version": FORMAT_VERSION, "package": self.package, "agrees": self.agrees, "findings": findings}

    def __repr__(self) -> str:
        lines = [f"Against {self.package}:", *(f"  {f.topic}: {f.text}" for f in self.findings), self.note]
        return "\n".join(lines).rstrip()


@checked
def compare_with_real(
    model: ModelLike, inputs: Inputs = None, seconds: float = 60, **options: Unpack[Options]
) -> RealComparison:
    """Offsets, every node's values and the outputs against LiteRT, or the head and the outputs against Micro.

    With delegate="xnnpack" the offsets are those under it, and the first subgraph's partitions are compared too.
    Values are compared on the reference kernels, and so are the outputs unless all of XNNPACK's rounding is modelled.
    The real runtime gets `seconds`, in a process of its own.
    """
    settings = _checked(options, seconds)
    ours, arrays = _plan_for_inputs(load(model), inputs, options)
    model = ours.trace.model.stored.entered(settings.signature)
    graph = model.subgraphs[model.entry]
    types = [spec.type for spec in graph.tensors]
    roomy = round_up(4 * (ours.arena_bytes + ours.persistent_bytes) + 2**20, 16)
    request = RealRun(
        content=model.content or write(model),
        inputs=arrays,
        runtime=settings.runtime,
        kernels=settings.kernels,
        num_threads=settings.num_threads,
        preserve_all_tensors=settings.preserve_all_tensors,
        arena_size=settings.arena_size or roomy,
        results=[index for node in graph.nodes for index in node.outputs if types[index] not in HANDLES],
        unviewable=[index for index, type in enumerate(types) if type in UNSIZED],
        edges=(list(graph.inputs), list(graph.outputs)),
        signature=settings.signature if model.entry else None,
        is_delegated=bool(settings.delegate),
        is_modelled=bool(settings.delegate) and not caveat(ours.trace),
    )
    real, trouble = _ask_child(request, seconds)
    judges: dict[str, Judge] = {"head": _head}
    if settings.runtime == "lite":
        judges = {"partitions": _partitions} if settings.delegate and not request.signature else {}
        judges |= {"offsets": _offsets} if "no reference" in real else {"offsets": _offsets, "values": _values}
    judges["outputs"] = _own_outputs if request.is_modelled or "no reference" in real else _outputs
    findings = []
    for topic, judge in judges.items():
        if topic not in real:
            findings.append(Finding(topic, None, trouble))
            break
        try:
            findings.append(judge(ours, request, real[topic]))
        except KernelError as error:
            findings.append(Finding(topic, None, f"arenalab cannot run it. {error}"))
            break
    return RealComparison(PACKAGES[settings.runtime], findings, _note(request, real))


def _note(request: RealRun, real: dict[str, Any]) -> str:
    """Which kernels were compared, where that is not plain."""
    if "outputs" not in real:
        return ""
    if "no reference" in real:
        return "LiteRT's reference kernels do not run this model, so each node's values are not compared."
    if request.is_modelled:
        return "The outputs are XNNPACK's on both sides, and each node's values are the reference kernels'."
    without = "Values and outputs are those of the reference kernels on both sides, without the delegate."
    return without if request.is_delegated else ""


def _checked(options: Options, seconds: float) -> Settings:
    settings, defaults = Settings().but(**options), vars(Settings())
    package, allowed = PACKAGES[settings.runtime], REAL_OPTIONS[settings.runtime]
    if extra := [name for name, value in vars(settings).items() if name not in allowed and value != defaults[name]]:
        cure = f"Give only {listing(allowed, len(allowed))}."
        raise UsageError(f"A comparison with {package} cannot take {listing(extra)}. {cure}")
    if callable(settings.delegate) or (settings.delegate and settings.kernels == "reference"):
        raise UsageError(f'{package} has one delegate, over its optimized kernels. Give only delegate="xnnpack".')
    if not (isinstance(seconds, Real) and 0 < seconds < 1e6):
        raise UsageError(f"seconds is a number above 0 and below a million, not {seconds!r}.")
    if find_spec(package.replace("-", "_")) is None:
        cure = 'Run pip install ".[real]" in a clone of arenalab.'
        raise UsageError(f"Comparing needs {package}, which is not installed. {cure}")
    return settings


def _plan_for_inputs(model: Model, inputs: Inputs, options: Options) -> tuple[Plan, list[np.ndarray]]:
    """The inputs, and the plan for their shapes."""
    if isinstance(inputs, list):
        raise UsageError("One invocation is compared. Give an array, a tuple of arrays or a dictionary, not a list.")
    ours = plan_model(model, **options)
    model = model.entered(options.get("signature"))
    ids = model.input_ids
    tensors = [Tensor(id, replace(model.tensor(id), shape=ours.state.tensors[id].shape)) for id in ids]
    arrays = arrays_for(model, tensors, inputs, seed=0)
    if any(array.shape != tensor.shape for array, tensor in zip(arrays, tensors, strict=True)):
        ours = plan_model(
            model, **options | {"resize": {id: array.shape for id, array in zip(ids, arrays, strict=True)}}
        )
    return ours, arrays


def _ask_child(request: RealRun, seconds: float) -> tuple[dict[str, Any], str]:
    """What each finished stage found, and why the rest did not finish."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "request").write_bytes(pickle.dumps(tuple(request)))
        command = [sys.executable, "-m", "arenalab.analysis.compare.real_child", name]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        try:
            child = subprocess.run(command, capture_output=True, timeout=seconds, cwd=folder, env=environment)
            printed, trouble = child.stderr, f"The real runtime crashed, with exit status {child.returncode}."
        except subprocess.TimeoutExpired as late:
            printed, trouble = late.stderr or b"", f"The real runtime was stopped after {seconds:g} s. Raise seconds."
        stages = [folder / stage for stage in STAGES]
        found = {path.name: pickle.loads(path.read_bytes()) for path in stages if path.exists()}
    if "refusal" in found:
        details = printed.decode(errors="replace") if request.runtime == "micro" else ""  # it raises none of them
        reason = shorten(f"{found['refusal'].strip('. ')}. {details}", REFUSAL_WIDTH, placeholder=" …")
        trouble = f"The real runtime refused: {printable(reason)}"
    if "head" in found:
        found["head"] = int(re.findall(rb"Arena allocation head (\d+) bytes", printed)[-1])
    return found, trouble


def _head(ours: Plan, request: RealRun, real: int) -> Finding:
    head = ours.arena_bytes
    text = f"{size(head)} in both." if head == real else f"{size(head)} here, but {size(real)} in the real one."
    return Finding("head", head == real, text)


def _partitions(ours: Plan, request: RealRun, real: list[Edges]) -> Finding:
    """LiteRT tells only what each delegate node reads and writes. That settles which nodes it replaces."""
    nodes = [node for node in ours.trace.model.main.nodes if isinstance(node.stored, tuple)]
    found = [(sorted(node.inputs), sorted(node.outputs)) for node in nodes]
    for number, (here, there) in enumerate(zip(found, real, strict=False)):
        for verb, a, b in zip(("reads", "writes"), here, there, strict=True):
            if odd := sorted(set(a) ^ set(b)):
                id, where = TensorId(0, odd[0]), "here" if odd[0] in a else "in the real one"
                return Finding(
                    "partitions", False, f"Partition {number} {verb} {ours.trace.labels[id]} only {where}.", id
                )
    if len(found) != len(real):
        return Finding("partitions", False, f"{len(found)} here, but {len(real)} in the real one.")
    return Finding("partitions", True, f"The same {count(len(found), 'partition')}." if found else "None in either.")


def _offsets(ours: Plan, request: RealRun, real: dict[int, tuple[int, int]]) -> Finding:
    """LiteRT tells addresses, not offsets, so its arena is taken to start wherever most tensors then agree."""
    state, entry = ours.state, ours.trace.model.entry
    stored = len(ours.trace.model.subgraphs[entry].tensors)
    steps = ours.trace.steps[: ours.trace.allocated + 1]
    turns = dict.fromkeys(step.event.tensor for step in steps if isinstance(step.event, Placed | Aliased))
    in_arena = {id: state.offset(id) for id in turns if id.subgraph == entry and state.tensors[id].kind is Kind.ARENA}
    offsets = {id: at for id, at in in_arena.items() if at is not None and state.tensors[id].shape}
    seen = [(real[id.index][0], at) for id, at in offsets.items() if id.index < stored and id.index in real]
    lowest = min((address for address, _ in seen), default=0)
    starts = Counter(address - at for address, at in seen if address - at <= lowest)
    start = max(starts, key=starts.__getitem__, default=0)
    temporaries = [place for index, place in real.items() if index >= stored]  # numbered in LiteRT's own way
    for id, offset in offsets.items():
        bytes = state.tensors[id].bytes
        candidates = [p for p in temporaries if p[1] == bytes] if id.index >= stored else [real.get(id.index)]
        if (start + offset, bytes) not in candidates:
            theirs = next((f"{size(p[1])} at {p[0] - start:,}" for p in candidates if p), "no such tensor placed")
            text = f"The first to differ is {ours.trace.labels[id]}: {size(bytes)} at {offset:,} here; "
            return Finding("offsets", False, f"{text}the real one has {theirs}.{_tie(ours, id)}", id)
    return Finding("offsets", True, f"The same for {count(len(offsets), 'tensor')}.")


def _tie(ours: Plan, id: TensorId) -> str:
    tensor = ours.state.tensors[id]
    for block in ours.layout.blocks:
        if block.tensor != id and (block.bytes, block.first) == (tensor.bytes, tensor.first):
            return f" It is tied with {block.label} in size and birth; arenalab orders ties as Linux builds do."
    return ""


def _our_lite(request: RealRun, preserve: bool, **options: Any) -> Interpreter:
    options |= {"signature": request.signature, "experimental_preserve_all_tensors": preserve}
    return Interpreter(model_content=request.content, **options)


def _values(ours: Plan, request: RealRun, real: dict[int, np.ndarray]) -> Finding:
    interpreter = _our_lite(request, preserve=True, kernels="reference")
    run_lite(interpreter, request.inputs)
    values = tensor_values(interpreter, list(real))
    trace, entry = ours.trace, ours.trace.model.entry
    nodes = enumerate(trace.model.stored.subgraphs[entry].nodes)
    where = {index: f" from {trace.stored_label(entry, number)}" for number, node in nodes for index in node.outputs}
    return _first_unequal("values", ours, ((i, where[i], values[i], real[i]) for i in real if i in values))


def _outputs(ours: Plan, request: RealRun, real: list[np.ndarray]) -> Finding:
    if request.runtime == "micro":
        outputs = run_micro(MicroInterpreter(model_content=request.content), request.inputs, len(real))
    else:
        outputs = run_lite(_our_lite(request, request.preserve_all_tensors, kernels="reference"), request.inputs)
    return _compared(ours, outputs, real)


def _own_outputs(ours: Plan, request: RealRun, real: list[np.ndarray]) -> Finding:
    """On the kernels asked for. Where their rounding is not modelled, a difference shows nothing."""
    interpreter = _our_lite(request, request.preserve_all_tensors, delegate=ours.trace.settings.delegate)
    found = _compared(ours, run_lite(interpreter, request.inputs), real)
    if not found.agrees and (unknown := caveat(ours.trace)):
        return found._replace(agrees=None, text=f"{found.text} {unknown}")
    return found


def _compared(ours: Plan, outputs: list[np.ndarray], real: list[np.ndarray]) -> Finding:
    rows = zip(ours.trace.model.subgraphs[ours.trace.model.entry].outputs, outputs, real, strict=True)
    return _first_unequal("outputs", ours, ((index, "", a, b) for index, a, b in rows))


def _first_unequal(topic: str, ours: Plan, rows: Iterator[tuple[int, str, np.ndarray, np.ndarray]]) -> Finding:
    compared = 0
    for index, where, a, b in rows:
        if how := _how_unequal(np.asarray(a), np.asarray(b)):
            id = TensorId(ours.trace.model.entry, index)
            return Finding(topic, False, f"The first to differ is {ours.trace.labels[id]}{where}: {how}.", id)
        compared += 1
    return Finding(topic, True, f"The same for {count(compared, 'tensor')}.")


def _how_unequal(ours: np.ndarray, real: np.ndarray) -> str | None:
    if ours.shape != real.shape:
        return f"its shape is {list(ours.shape)} here, but {list(real.shape)} in the real one"
    if ours.dtype.kind not in "biufc":
        return None if ours.tolist() == real.tolist() else "its text is not the same"
    allowed = TOLERANCE * np.abs(real[np.isfinite(real)]).max(initial=0) if real.dtype.kind in "fc" else 0
    gap = gap_between(ours, real)
    return f"by up to {gap:.4g}" if gap > allowed else None

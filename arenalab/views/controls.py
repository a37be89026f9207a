"""The what-if controls, as data for web/controls.js to draw. Each row of `CONTROLS` changes one option."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from arenalab.common import wording
from arenalab.common.errors import UsageError
from arenalab.common.sizes import parse_shape, parse_size
from arenalab.common.wording import count, printable
from arenalab.graph.cache import kv_cache
from arenalab.graph.model import TensorId
from arenalab.micro.targets.catalog import TARGETS, target_of
from arenalab.micro.targets.reference import PYTHON
from arenalab.packing.planners import PLANNERS
from arenalab.platforms import PLATFORMS
from arenalab.trace.micro_events import ArenaCreated
from arenalab.trace.trace import Trace

ITS_OWN, YOURS = "its own", "your function"


class Field(NamedTuple):
    show: Callable[[Trace, Any], dict[str, Any]]  # from the option's value
    read: Callable[[Trace, Any], Any]  # and back, from what the browser sends


class Control(NamedTuple):
    option: str
    label: str
    help: str
    field: Field
    applies: Callable[[Trace], object] = lambda trace: True


def choice(values: Sequence[Any], names: Callable[[Any], str] = str, nothing: str = ITS_OWN) -> Field:
    """A list to choose from. A value that is not among `values` is added while it is in force."""

    def name(value: Any) -> str:
        return nothing if value is None else YOURS if callable(value) else names(value)

    def show(trace: Trace, value: Any) -> dict[str, Any]:
        return {"kind": "choice", "value": name(value), "choices": list(dict.fromkeys(map(name, [*values, value])))}

    return Field(show, lambda trace, text: next((value for value in values if name(value) == text), text))


def _show_target(trace: Trace, value: Any) -> dict[str, Any]:
    own = printable(target_of(trace.settings).name)
    return {"kind": "choice", "value": own, "choices": list(dict.fromkeys([PYTHON.name, *TARGETS, own]))}


def _signatures(trace: Trace) -> Field:
    return choice([None, *(each.key for each in trace.model.signatures)], printable, nothing="all")


def _show_arena(trace: Trace, value: Any) -> dict[str, Any]:
    arena = next(event for _, event in trace.events(ArenaCreated))
    return {"kind": "size", "value": arena.capacity, "most": max(arena.capacity, arena.smallest * 5 // 4, 2)}


def _show_shapes(trace: Trace, value: Any) -> dict[str, Any]:
    tensors = trace.state(trace.allocated).tensors
    shapes = (wording.shape(tensors[id].shape) for id in trace.model.input_ids)
    return {"kind": "text", "value": "; ".join(shapes), "hint": "as stored"}


def _read_shapes(trace: Trace, text: str) -> dict[TensorId, list[int]] | None:
    if not text.strip():
        return None
    inputs, shapes = trace.model.input_ids, [parse_shape(part.replace("scalar", "")) for part in text.split(";")]
    if len(shapes) != len(inputs):
        wanted = count(len(inputs), "shape")
        raise UsageError(f"Give {wanted}, such as 1×96×96×3: one for each input, with semicolons between.")
    return dict(zip(inputs, shapes, strict=True))


SWITCH = Field(lambda trace, value: {"kind": "switch", "value": value}, lambda trace, value: value)
TARGET = Field(_show_target, lambda trace, name: None if name == PYTHON.name else name)
DELEGATE = choice(["none", "xnnpack"], nothing="none")  # a budget would take None to mean XNNPACK
SIGNATURE = Field(lambda t, value: _signatures(t).show(t, value), lambda t, text: _signatures(t).read(t, text))
EXTERNAL = choice([(), "io"], lambda value: "all" if value == "io" else "some" if value else "none")
CACHE = Field(lambda t, value: SWITCH.show(t, value == "cache"), lambda t, is_on: "cache" if is_on else None)
ARENA = Field(_show_arena, lambda trace, text: parse_size(text) if text.strip() else None)
SHAPES = Field(_show_shapes, _read_shapes)
ORDER = Field(
    lambda trace, value: {"kind": "text", "value": " ".join(map(str, value or ())), "hint": "0 2 1 3"},
    lambda trace, text: parse_shape(text) or None,
)
KERNELS, SHARING = choice(["optimized", "reference"]), choice(["litert", "safe", "none"])


def _can(ability: str) -> Callable[[Trace], object]:
    return lambda trace: getattr(trace.settings.platform, ability)


def _runs_on(runtime: str) -> Callable[[Trace], object]:
    return lambda trace: trace.settings.runtime == runtime


def _is_given_an_arena(trace: Trace) -> bool:
    return any(trace.events(ArenaCreated))


def _has_signatures(trace: Trace) -> bool:
    return trace.settings.runtime == "lite" and len(trace.model.signatures) > 1


def _has_a_cache(trace: Trace) -> bool:
    return trace.settings.runtime == "lite" and bool(kv_cache(trace.model))


CONTROLS = [
    Control("runtime", "Runtime", "Whose planner", choice(list(PLATFORMS), lambda name: PLATFORMS[name].title)),
    Control("target", "Target", "The board's build of Micro, with its vendor's kernels", TARGET, _runs_on("micro")),
    Control("signature", "Signature", "Which is called. With all, each is counted", SIGNATURE, _has_signatures),
    Control("external", "In your buffers", "Inputs and outputs, as with CompiledModel", EXTERNAL, _runs_on("lite")),
    Control("same_buffer", "Cache in place", "The KV cache's output is its input's buffer", CACHE, _has_a_cache),
    Control("delegate", "Delegate", "Who takes nodes away from the interpreter", DELEGATE, _runs_on("lite")),
    Control("kernels", "Kernels", "Optimized ones ask for working memory", KERNELS, _can("has_optimized_kernels")),
    Control("sharing", "Sharing", "When an output may take an input's bytes", SHARING, _can("shares_in_place")),
    Control("arena_size", "Arena size", "Such as 85,264 or 96k. Empty for the smallest", ARENA, _is_given_an_arena),
    Control("planner", "Planner", "Who chooses the offsets", choice([None, *PLANNERS])),
    Control("alignment", "Alignment", "Offsets are multiples of this", choice([None, 1, 4, 16, 64, 128, 256])),
    Control("num_threads", "Threads", "Some kernels ask for more", choice([1, 2, 4]), _can("has_optimized_kernels")),
    Control("resize", "Input shapes", "One for each input, with semicolons between", SHAPES, _can("has_heap")),
    Control("order", "Node order", "Every node's number, in the order that they are to run", ORDER),
    Control("preserve_all_tensors", "Preserve all", "Never reuse any bytes", SWITCH),
]
OVERRULED: dict[str, dict[str, Any]] = {"target": {"pointer_bits": 64, "sdk": None}, "delegate": {"partitioner": None}}
OVERRULED["signature"] = {"order": None}


def described(trace: Trace) -> list[dict[str, Any]]:
    """Those that apply to this trace, each with the value in force."""
    return [
        {"option": option, "label": label, "help": help, **field.show(trace, getattr(trace.settings, option))}
        for option, label, help, field, applies in CONTROLS
        if applies(trace)
    ]


def option_from(trace: Trace, option: str, sent: Any) -> dict[str, Any]:
    value = next(control for control in CONTROLS if control.option == option).field.read(trace, sent)
    return {option: value} | OVERRULED.get(option, {})

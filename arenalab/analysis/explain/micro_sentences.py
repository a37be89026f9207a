"""One plain sentence for each step that only Micro takes."""

from arenalab.analysis.explain.context import Context, sentence
from arenalab.common.wording import capitalized, count, short_name, size
from arenalab.trace import micro_events as m
from arenalab.trace.micro_events import Use

# What a request is for, where its label does not say enough.
PURPOSES: dict[str, str] = {
    Use.ALLOCATOR: "the allocator's own objects",
    Use.VARIABLE_TABLE: "the table of resource variables",
    Use.SUBGRAPHS: "a record of each subgraph",
    Use.TENSORS: "a record of each tensor, constants included",
    Use.NODES: "a record of each node",
    Use.OPTIONS: "the parsed options",
    Use.SCRATCH_HANDLES: "the address of each scratch buffer",
    Use.INPUTS: "describing the inputs to the caller",
    Use.OUTPUTS: "describing the outputs to the caller",
    Use.DESCRIPTIONS: "a full description of the tensors",
    Use.SCRATCH_REQUESTS: "the list of scratch requests, until there is a plan",
}


def _purpose(what: str, node: int | None, c: Context) -> str:
    purpose = PURPOSES.get(what, f"the {what}")
    return purpose if node is None else f"{purpose} of {c.node(node)}"


@sentence.register
def _(event: m.ArenaCreated, c: Context) -> str:
    fit = ""
    if event.capacity == event.smallest:
        fit = ", the smallest that works"
    elif not c.trace.settings.arena_size:
        fit = f", which is the smallest that works, {size(event.smallest)}, rounded up to a multiple of 16"
    arena = f"Micro is given one buffer of {size(event.capacity)}{fit}"
    return f"{arena}: the head will grow from its bottom and the tail from its top, and they must not meet."


@sentence.register
def _(event: m.TailAllocated, c: Context) -> str:
    purpose = _purpose(event.what, event.node, c)
    if event.tensor is not None:
        purpose = f"{c.name(event.tensor)}, {purpose}"
    padding = f", with {size(event.padding)} lost to align it to {event.alignment}" if event.padding else ""
    return f"The tail grows to {size(event.tail)}: {size(event.bytes)} at {event.offset:,} go to {purpose}{padding}."


@sentence.register
def _(event: m.TempAllocated, c: Context) -> str:
    lends = f"The temporary section lends {size(event.bytes)} at {event.offset:,}"
    return f"{lends} for {_purpose(event.what, event.node, c)}, which leaves {size(event.free)} below the tail."


@sentence.register
def _(event: m.TempReset, c: Context) -> str:
    return f"The temporary section is freed as a whole: {size(event.bytes)}, down to the head's end at {event.head:,}."


@sentence.register
def _(event: m.HeadResized, c: Context) -> str:
    purpose = _purpose(event.what, None, c)
    return f"The head becomes {size(event.bytes)} for {purpose}, which leaves {size(event.free)} below the tail."


@sentence.register
def _(event: m.RequestFailed, c: Context) -> str:
    request = f"The {event.region} cannot take {size(event.bytes)} for {_purpose(event.what, event.node, c)}"
    other_end = "head or the temporary section" if event.region == "tail" else "tail"
    return f"{request}: it would run {size(event.missing)} into the {other_end}."


@sentence.register
def _(event: m.Warned, c: Context) -> str:
    return str(event.obstacle)


@sentence.register
def _(event: m.ScratchExplained, c: Context) -> str:
    return f"{capitalized(c.node(event.node))} wants {c.sized(event.tensor)} for {event.purpose}."


@sentence.register
def _(event: m.VariableNamed, c: Context) -> str:
    node, name = capitalized(c.node(event.node)), short_name(event.name)
    if event.is_new:
        return f"{node} adds the variable {name} to the table of {count(event.slots, 'slot')}, with the id {event.id}."
    return f"{node} finds the variable {name} in the table, with the id {event.id}."


@sentence.register
def _(event: m.OfflinePlanRead, c: Context) -> str:
    moved = f", and moves {c.names(event.variables)} from the tail to the head" if event.variables else ""
    fixes = f"The model's offline plan fixes {count(event.fixed, 'offset')}"
    return f"{fixes}, leaves {count(event.online, 'buffer')} to the planner{moved}."


@sentence.register
def _(event: m.Opened, c: Context) -> str:
    born = f"{c.sized(event.tensor)} is born at planner step {event.time}"
    if event.node is None:
        return f"{born}, as an {event.role} of {_graph(c)}."
    if event.role == "scratch":
        return f"{born}, as scratch for {c.node(event.node)}."
    return f"{born}, where {c.node(event.node)} writes it."


@sentence.register
def _(event: m.Touched, c: Context) -> str:
    if event.node is None:
        cause = "is kept at your request" if event.role == "kept" else f"is an {event.role} of {_graph(c)}"
    elif event.role == "operand":
        cause = f"is read by {c.node(event.node)}"
    else:
        cause = f"belongs to {c.node(event.node)}, which ends only now"
    return f"{c.name(event.tensor)} {cause}, so it lives at least until {c.moment(event.time)}."


@sentence.register
def _(event: m.NeverReached, c: Context) -> str:
    unreached = f"The walk never reaches {c.names(event.tensors)}"
    return f"{unreached}, but Micro plans every tensor: those unreached live at step {event.time}, before all others."


def _graph(c: Context) -> str:
    return f"subgraph {c.step.subgraph}" if c.step.subgraph else "the model"

"""One plain sentence for each step of LiteRT, and for those that Micro takes too."""

from arenalab.analysis.explain.context import Context, Labels, sentence
from arenalab.common import wording
from arenalab.common.wording import capitalized, count, listing, size
from arenalab.graph.model import Kind, TensorId
from arenalab.packing.problem import NEVER
from arenalab.trace import events as e


@sentence.register
def _(event: e.Started, c: Context) -> str:
    what = f"Subgraph {c.step.subgraph} is allocated" if c.step.subgraph else "AllocateTensors begins"
    again = f", forgetting {count(len(event.cleared), 'offset')}" if event.cleared else ""
    if not event.nodes:
        return f"{what}{again}. There are no nodes to prepare."
    who = "the only node" if event.nodes == 1 else f"each of the {event.nodes:,} nodes"
    return f"{what}{again}. First, {who} works out the size of its output."


@sentence.register
def _(event: e.Borrowed, c: Context) -> str:
    home = f"the bytes of the caller's {c.name(event.lender)}" if event.lender else "a buffer that you supply"
    return f"{c.name(event.tensor)} uses {home}, so it takes no room in this arena."


@sentence.register
def _(event: e.Resized, c: Context) -> str:
    before, after = wording.shape(event.before), wording.shape(event.after.shape)
    change = f"keeps the shape {after}" if before == after else f"is resized from {before} to {after}"
    return f"{c.name(event.tensor)} {change} ({size(event.after.bytes)}), so the offsets must be worked out anew."


@sentence.register
def _(event: e.Prepared, c: Context) -> str:
    node = capitalized(c.node(event.node))
    if event.assumed:
        outputs = listing(c.sized(output.tensor) for output in event.outputs) or "no output"
        return f"{node} cannot be prepared, as {event.assumed}; the file's own figures are assumed: {outputs}."
    clauses = [_prepared_output(output, c) for output in event.outputs[:3]]
    if len(event.outputs) > 3:
        clauses.append(f"sizes {len(event.outputs) - 3} more")
    if asked := [c.sized(t.tensor) for t in event.temporaries if t.kind is not Kind.DYNAMIC]:
        clauses.append(f"asks for {listing(asked, 3)} as working memory")
    warning = f" {event.obstacle.after('Warning:')}" if event.obstacle else ""
    return f"{node} {listing(clauses, 5) or 'has no output to size'}.{warning}"


def _prepared_output(output: e.Sized, c: Context) -> str:
    name = c.name(output.tensor)
    if output.kind is Kind.DYNAMIC:
        return f"makes {name} dynamic, to be sized at run time outside the arena"
    if output.kind is Kind.FOLDED:
        return f"computes {name} at once, outside the arena"
    return f"sizes {name} as {wording.shape(output.shape)} {output.type} ({size(output.bytes)})"


@sentence.register
def _(event: e.PreparePaused, c: Context) -> str:
    return (
        f"Preparing pauses after node {event.node}: the size of {c.name(event.tensor)} is known only once it has run."
    )


@sentence.register
def _(event: e.PrepareResumed, c: Context) -> str:
    return f"Invoke reaches {c.node(event.node)}, which is not prepared, so planning resumes with the sizes now known."


@sentence.register
def _(event: e.Pinned, c: Context) -> str:
    reason = {
        "input": "is a graph input, which the caller may use again",
        "output": "is a graph output, which the caller reads after the last node",
        "variable": "is a variable, which the next invocation reads",
        "kept": "is kept at your request",
    }[event.role]
    return f"{c.name(event.tensor)} {reason}, so it gets a reference that no node will release."


@sentence.register
def _(event: e.Counted, c: Context) -> str:
    counts = [f"{c.name(id)} now has {n}" for id, n in event.refs.items() if c.tensor(id).kind is not Kind.CONSTANT]
    if not counts:
        return f"{capitalized(c.node(event.node))} reads nothing that needs a place in the arena."
    return f"{capitalized(c.node(event.node))} adds a reference to each tensor that it reads: {listing(counts)}."


@sentence.register
def _(event: e.ShareRefused, c: Context) -> str:
    reason = refusal_reason(event, c.labels)
    return f"{c.name(event.tensor)} may not take over {c.name(event.input)}: {reason} (rule “{event.rule}”)."


def refusal_reason(event: e.ShareRefused, labels: Labels) -> str:
    share, input, output, root = event.candidate, *(labels[t] for t in (event.input, event.tensor, event.root))
    return {
        "sizes differ": f"{share.op} writes {size(share.output_bytes)}, but {input} has {size(share.input_bytes)}",
        "scalar": f"at {size(share.input_bytes)} it may be a scalar, which {share.op} would read again and again",
        "other readers": f"{input} has {share.input_refs} references, so {share.op} could destroy what another needs",
        "graph input": f"{input} is a graph input, whose bytes belong to the caller",
        "graph output": f"{output} is a graph output, which gets bytes of its own",
        "kinds differ": f"{input} {WHERE[share.input_kind]}, not in the main arena",
        "preserve all": "every tensor is to be preserved",
        "root has other readers": f"its bytes are those of {root}, which has {share.root_refs} references",
        "alias read later": f"a later node reads the bytes of {root} under another name",
        "sharing off": "sharing is switched off",
    }.get(event.rule, "your function said no")


WHERE = {
    Kind.CONSTANT: "is a constant in the model file",
    Kind.ARENA: "is in the main arena",
    Kind.PERSISTENT: "is in the persistent arena",
    Kind.DYNAMIC: "is a dynamic tensor on the heap",
    Kind.FOLDED: "was computed in Prepare",
    Kind.CUSTOM: "is in a buffer of the caller's",
}


@sentence.register
def _(event: e.Shared, c: Context) -> str:
    share, input = event.candidate, c.name(event.input)
    owner = "" if event.root == event.input else f", which belong to {c.name(event.root)}"
    if not share.writes:
        reason = f"{share.op} only gives them a new shape"
    elif share.input_refs == 1 and share.input_bytes == share.output_bytes:
        reason = f"{share.op} can write in place, the sizes match and no other node reads {input}"
    else:
        reason = "your function said yes"
    return f"{c.name(event.tensor)} takes over the {size(share.input_bytes)} of {input}{owner}: {reason}."


@sentence.register
def _(event: e.Recounted, c: Context) -> str:
    alias, root = c.name(event.tensor), c.name(event.root)
    moved = f"its {count(event.moved, 'reference')} {'passes' if event.moved == 1 else 'pass'}"
    return f"{alias} lives in the bytes of {root}, so {moved} to {root}, which now has {event.refs}."


@sentence.register
def _(event: e.Born, c: Context) -> str:
    name = c.sized(event.tensor)
    if event.role != "result":
        return f"{name} is born at node 0, since every {event.role} is there from the start."
    root = c.tensor(event.tensor).root
    where = f", in the bytes of {c.name(root)}" if root else ""
    unread = "" if root or c.tensor(event.tensor).refs else " Nothing reads it, so it will never die."
    return f"{name} is born at {c.node(event.node)}, which writes it{where}.{unread}"


def _reading(event: e.Released | e.Died, c: Context) -> str:
    alias = "" if event.via == event.tensor else f" under the name {c.name(event.via)}"
    return f"{capitalized(c.node(event.node))} reads {c.name(event.tensor)}{alias}"


@sentence.register
def _(event: e.Released, c: Context) -> str:
    return f"{_reading(event, c)}: its count drops from {event.refs + 1} to {event.refs}, so it stays alive."


@sentence.register
def _(event: e.Died, c: Context) -> str:
    tensor = c.tensor(event.tensor)
    if tensor.kind is not Kind.ARENA:
        return f"{_reading(event, c)}: its count drops to 0, but no arena bytes come free: it {WHERE[tensor.kind]}."
    freed = size(tensor.bytes) if tensor.is_sized else "bytes"
    return f"{_reading(event, c)}: its count drops to 0, so it dies here and its {freed} are free afterwards."


@sentence.register
def _(event: e.LifeChosen, c: Context) -> str:
    return f"Your function has {c.sized(event.tensor)} live {c.life(event.tensor)}."


@sentence.register
def _(event: e.TemporaryBorn, c: Context) -> str:
    kind = c.tensor(event.tensor).kind
    if kind is not Kind.ARENA:
        return f"{c.sized(event.tensor)} is working memory of {c.node(event.node)}; it {WHERE[kind]}."
    life = "and is preserved to the end" if event.last == NEVER else "so it is born and dies there"
    return f"{c.sized(event.tensor)} is working memory of {c.node(event.node)}, {life}."


@sentence.register
def _(event: e.Ordered, c: Context) -> str:
    if len(event.queue) < 2:
        return f"Only {c.names(event.queue)} needs a place." if event.queue else "No tensor needs a place."
    rule = f"as {event.planner} orders them" if event.planner else c.words.order
    return f"{count(len(event.queue), 'tensor')} line up for a place, {rule}: {c.names(event.queue)}."


@sentence.register
def _(event: e.Searching, c: Context) -> str:
    wanted = f"{c.name(event.tensor)} needs {size(event.bytes)} {c.life(event.tensor)}"
    if not event.in_the_way:
        return f"{wanted}, and nothing placed so far is alive then."
    if event.more_below:
        return f"{wanted}, when {len(event.in_the_way) + event.more_below:,} others are alive too and in its way."
    verb = "is" if len(event.in_the_way) == 1 else "are"
    return f"{wanted}, when {c.names(event.in_the_way)} {verb} alive too and in its way."


@sentence.register
def _(event: e.GapTried, c: Context) -> str:
    gap = f"The {size(event.room)} gap at {event.offset:,}, below {c.name(event.above)},"
    wanted = f"the {size(event.bytes)} of {c.name(event.tensor)}"
    return {
        "too small": f"{gap} is too small for {wanted}.",
        "best so far": f"{gap} holds {wanted} and is the tightest so far.",
        "no better": f"{gap} holds {wanted}, but an earlier gap is at least as tight.",
        "fits": f"{gap} holds {wanted}, and the first gap that does is taken.",
    }[event.verdict]


@sentence.register
def _(event: e.Placed, c: Context) -> str:
    goes = f"{c.name(event.tensor)} ({size(event.bytes)}) goes to offset {event.offset:,}"
    if event.how == "persistent":
        return f"{goes} of the persistent arena, where nothing is ever reused."
    grows = event.offset + event.bytes == event.high_water
    mark = f" The {c.words.high_water} is now {size(event.high_water)}." if grows else ""
    return f"{goes}: {_why_there(event, c)}.{mark}"


def _why_there(event: e.Placed, c: Context) -> str:
    if event.how in ("offline", "chosen"):
        return "the model's offline plan says so" if event.how == "offline" else "the planner chose it"
    if not event.in_the_way:
        return f"nothing placed so far is alive {c.life(event.tensor)}"
    if event.how == "gap":
        return f"that is the {c.words.best_gap} gap that holds it {c.life(event.tensor)}"
    highest = max(event.in_the_way, key=lambda id: (c.tensor(id).offset or 0) + c.tensor(id).bytes)
    padding = event.offset - (c.tensor(highest).offset or 0) - c.tensor(highest).bytes
    aligned = f", after {size(padding)} of padding for alignment" if padding > 0 else ""
    return f"no gap holds it, so it sits on top of {c.name(highest)}{aligned}"


@sentence.register
def _(event: e.Aliased, c: Context) -> str:
    offset = c.tensor(event.root).offset
    where = "" if offset is None else f", at offset {offset:,}"
    return f"{c.sized(event.tensor)} takes no space: it shares the bytes of {c.name(event.root)}{where}."


@sentence.register
def _(event: e.Revoked, c: Context) -> str:
    root = c.tensor(event.root)
    reason = f"has {size(root.bytes)} now" if root.kind is Kind.ARENA else WHERE[root.kind]
    return f"The share is revoked: {c.name(event.root)} {reason}, so {c.sized(event.tensor)} needs its own place."


@sentence.register
def _(event: e.Moved, c: Context) -> str:
    return f"You moved {c.sized(event.tensor)} from offset {event.before:,} to {event.offset:,}."


@sentence.register
def _(event: e.Committed, c: Context) -> str:
    persistent = f", with {size(event.persistent_bytes)} more in the persistent arena" if event.persistent_bytes else ""
    if event.bytes == event.before:
        return f"The plan fits in the {size(event.bytes)} already committed{persistent}, so nothing moves."
    if event.before:
        return f"The arena grows from {size(event.before)} to {size(event.bytes)} and moves, with its contents."
    return f"The arena is committed as one block of {size(event.bytes)}{persistent}, and offsets become addresses."


@sentence.register
def _(event: e.VariablesReset, c: Context) -> str:
    return f"Variables start afresh, at zero or their zero point: {c.names(event.tensors)}."


@sentence.register
def _(event: e.InvokeStarted, c: Context) -> str:
    inputs = f"{c.names(event.inputs)} written" if event.inputs else "no input"
    if c.step.depth:
        return f"Subgraph {c.step.subgraph} starts, with {inputs}."
    return f"Invocation {event.invocation + 1} starts, with {inputs}{' by the caller' if event.inputs else ''}."


@sentence.register
def _(event: e.Calling, c: Context) -> str:
    turn = "" if event.iteration is None else f", for iteration {event.iteration + 1}"
    action = "calls" if c.step.phase is e.Phase.INVOKE else "turns to"
    return f"{capitalized(c.node(event.node))} {action} its {event.purpose}, subgraph {event.callee}{turn}."


@sentence.register
def _(event: e.Invoked, c: Context) -> str:
    def located(id: TensorId) -> str:
        offset, tensor = c.state.offset(id), c.tensor(id)
        if tensor.kind is Kind.DYNAMIC and tensor.bytes:
            return f"{c.name(id)} ({size(tensor.bytes)} on the heap)"
        return c.name(id) if offset is None else f"{c.name(id)} at {offset:,}"

    if event.writes and all(c.tensor(id).kind is Kind.FOLDED for id in event.writes):
        return f"{capitalized(c.node(event.node))} has nothing to do: {c.names(event.writes)} was computed in Prepare."
    reads = [id for id in dict.fromkeys(event.reads) if c.tensor(id).kind is not Kind.CONSTANT]
    clauses = [f"reads {listing(map(located, reads), 3)}"] if reads else []
    clauses += [f"writes {listing(map(located, event.writes), 3)}"] if event.writes else []
    in_place = ", in the same bytes" if any(c.state.holder(id) != id for id in event.writes) else ""
    return f"{capitalized(c.node(event.node))} {' and '.join(clauses) or 'is done'}{in_place}."


@sentence.register
def _(event: e.VariableAssigned, c: Context) -> str:
    name, home = wording.short_name(event.name), c.words.resources
    return f"The resource variable {name} gets a new value: {size(event.bytes)} are copied to {home}."


@sentence.register
def _(event: e.Rewound, c: Context) -> str:
    lost = f"{c.names(event.cleared)} lose their places" if event.cleared else "they have no places to lose"
    return f"The output of {c.node(event.node)} changed size, so later nodes must be prepared again; {lost}."


@sentence.register
def _(event: e.InvokeFinished, c: Context) -> str:
    who = f"Subgraph {c.step.subgraph} returns" if c.step.depth else "Invoke returns"
    return f"{who}, and the caller reads {c.names(event.outputs) or 'nothing'}.{_outcome_of_condition(event, c)}"


def _outcome_of_condition(event: e.InvokeFinished, c: Context) -> str:
    flags = [value.array.item() for value in event.values.values() if value.array is not None and value.array.size == 1]
    if not (c.step.depth and len(flags) == 1 and isinstance(flags[0], bool)):
        return ""
    nodes = (node for graph in c.trace.model.subgraphs for node in graph.nodes)
    if not any(node.options.get("cond_subgraph_index") == c.step.subgraph for node in nodes):
        return ""
    return " The condition is true, so the body runs." if flags[0] else " The condition is false, so the loop ends."


@sentence.register
def _(event: e.MemoryReleased, c: Context) -> str:
    return f"The arena's {size(event.bytes)} are released. The plan stays, so the same offsets can be used again."


@sentence.register
def _(event: e.MemoryAcquired, c: Context) -> str:
    return f"The arena gets its {size(event.bytes)} back, and every tensor its old offset."


@sentence.register
def _(event: e.Stopped, c: Context) -> str:
    return event.reason

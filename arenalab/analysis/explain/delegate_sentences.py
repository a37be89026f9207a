"""One plain sentence for each step of delegation, and of a delegate's own planning."""

from arenalab.analysis.compare.arithmetic import is_modelled
from arenalab.analysis.explain.context import Context, sentence
from arenalab.common.wording import capitalized, count, listing, printable, size
from arenalab.trace import delegate_events as e
from arenalab.trace.trace import Trace
from arenalab.trace.words import Placement

SAVINGS = {
    e.Removal.UNREAD: "nothing reads it, so it is never computed",
    e.Removal.PADDING: "the convolution that reads it pads by itself",
    e.Removal.CLAMP: "the operator that makes it clamps as it writes",
    e.Removal.TABLE: "it is a link in a chain from one byte to one byte, which becomes a table",
    e.Removal.SQUARES: "the sum that reads it squares as it goes",
    e.Removal.SAME_BYTES: "it would only be a copy",
    e.Removal.TRANSPOSED: "the product that reads it transposes as it packs",
}


def delegate_name(trace: Trace) -> str:
    return "your delegate" if callable(trace.settings.delegate) else "XNNPACK"


def runs(nodes: tuple[int, ...]) -> str:
    """`node 3`, or `nodes 0–5, 8 and 10–12`."""
    spans: list[list[int]] = []
    for node in nodes:
        if spans and spans[-1][-1] == node - 1:
            spans[-1][1:] = [node]
        else:
            spans.append([node])
    return f"node{'s' * (len(nodes) > 1)} {listing('–'.join(map(str, span)) for span in spans)}"


def _stored(number: int, c: Context) -> str:
    return c.trace.stored_label(c.step.subgraph, number)


def _held(held: e.Held, c: Context) -> str:
    return c.name(held.tensor) if held.tensor else printable(held.name)


@sentence.register
def _(event: e.DelegationStarted, c: Context) -> str:
    whose = f"subgraph {c.step.subgraph}'s" if c.step.subgraph else "the"
    return f"Before anything is prepared, {delegate_name(c.trace)} is offered {whose} {count(event.nodes, 'node')}."


@sentence.register
def _(event: e.NodeTaken, c: Context) -> str:
    remark = f", {event.remark}" if event.remark else ""
    return f"{capitalized(delegate_name(c.trace))} takes {_stored(event.stored, c)}{remark}."


@sentence.register
def _(event: e.NodeRefused, c: Context) -> str:
    return f"{capitalized(_stored(event.stored, c))} stays with LiteRT: {event.reason}. {event.cure}".rstrip()


@sentence.register
def _(event: e.NodeGrouped, c: Context) -> str:
    node, side = capitalized(_stored(event.stored, c)), delegate_name(c.trace) if event.is_delegated else "LiteRT"
    text = f"{node} {'opens' if event.is_first else 'joins'} subset {event.subset}, which {side} runs"
    if c.trace.settings.partitioner:
        return f"{text}, as your partitioner says."
    if c.trace.settings.preserve_all_tensors:
        return f"{text}. With all tensors preserved, each node stays by itself."
    if event.waits_for is None:
        return f"{text}. It waits for no other node."
    return f"{text}: the earliest one that it can, since it waits for node {event.waits_for}."


@sentence.register
def _(event: e.SubsetReplaced, c: Context) -> str:
    reads, writes = c.names(event.inputs, 3) or "only constants", c.names(event.outputs, 3) or "nothing"
    text = f"One node replaces {runs(event.nodes)}. It reads {reads} and writes {writes}."
    if not event.inside:
        return text
    leave = "leaves" if len(event.inside) == 1 else "leave"
    return f"{text} {c.names(event.inside, 3)} {leave} the arena for the workspace."


@sentence.register
def _(event: e.DelegationFinished, c: Context) -> str:
    plan = event.execution_plan
    if all(isinstance(step, int) for step in plan):
        return f"{capitalized(delegate_name(c.trace))} takes nothing, so the execution plan stays as it is."
    return f"The execution plan now has {count(len(plan), 'node')}, numbered anew from 0. LiteRT plans for those alone."


@sentence.register
def _(event: e.PartitionReshaped, c: Context) -> str:
    inside = f"{count(len(event.inside), 'tensor')} inside it" if event.inside else "its outputs"
    return f"To prepare {c.node(event.node)}, the delegate works out the size of {inside}."


@sentence.register
def _(event: e.ValueRemoved, c: Context) -> str:
    return f"{c.sized(event.tensor)} needs no bytes at all: {SAVINGS[event.why]}."


@sentence.register
def _(event: e.WeightsPacked, c: Context) -> str:
    amounts = {
        "packed weights": event.packed,
        "unpacked constants": event.unpacked,
        "pointers into its images": event.indirection,
        "records": event.records,
    }
    kept = listing(f"{size(bytes)} of {what}" for what, bytes in amounts.items() if bytes)
    return f"On the heap, outside any plan, XNNPACK keeps {f'about {kept}' if kept else 'nothing'} for this partition."


@sentence.register
def _(event: e.ValuesListed, c: Context) -> str:
    need = f"{count(event.values, 'value')} to place in the workspace" if event.values else "no need of the workspace"
    return f"The partition runs as {count(len(event.operators), 'operator')}, with {need}."


@sentence.register
def _(event: e.ValueReused, c: Context) -> str:
    why = "they are of one size, and each value has just one reader"
    return f"{_held(event.value, c)} takes over the bytes of {_held(event.root, c)}: {why}."


@sentence.register
def _(event: e.ValuePlaced, c: Context) -> str:
    where = "in the tightest gap that holds it" if event.how is Placement.GAP else "above all that is alive with it"
    value = f"{_held(event.value, c)} ({size(event.value.bytes)})"
    return f"{value} goes to offset {event.offset:,} of the workspace{f', {where}' if event.offset else ''}."


@sentence.register
def _(event: e.WorkspacePlanned, c: Context) -> str:
    text = f"{capitalized(c.node(event.node))} needs {size(event.bytes)} of workspace"
    if not (event.before and event.bytes):
        return f"{text}."
    outcome = "grows from" if event.bytes > event.before else "stays at"
    return f"{text}. All partitions share one block, which {outcome} {size(event.before)}."


@sentence.register
def _(event: e.RanInside, c: Context) -> str:
    result = f" It writes {c.names(event.values)}." if event.values else ""
    node = f"the file's {_stored(event.stored, c)}"
    is_own = is_modelled(c.trace, c.step.subgraph, event.stored)
    how = "with XNNPACK's own arithmetic" if is_own else "here on the reference kernel"
    return f"Inside {c.node(event.node)}, {node} runs, {how}.{result}"

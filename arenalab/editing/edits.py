"""Edits as plain data, such as {"do": "set", "node": "conv2", "filters": 8}, and what each does to a draft.

An edit is refused only if it makes no sense. One that gives a node what its kernel cannot take is made, and flow.py
marks that node.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from inspect import signature
from typing import Any

from arenalab.common import wording
from arenalab.common.arguments import checked, one_of, shown
from arenalab.common.errors import UsageError
from arenalab.common.wording import listing, printable, quoted
from arenalab.editing.draft import INPUT, DraftNode, GraphDraft, operands_of
from arenalab.editing.flow import Flow, results_of
from arenalab.editing.palette import ANY_NUMBER_OF_INPUTS, PALETTE, RULES, settings_of, template
from arenalab.graph.model import OFFLINE_PLAN, Node

Edit = Mapping[str, Any]


def applied(draft: GraphDraft, edit: Edit) -> GraphDraft:
    do = one_of(*EDITS).read("An edit's 'do'", edit.get("do"))
    details = {name: value for name, value in edit.items() if name != "do"}
    try:
        signature(EDITS[do][0]).bind(draft, **details)
    except TypeError as error:
        raise UsageError(f"The edit {do!r} cannot be {shown(details)}: {error}. See docs/editor.md.") from None
    is_harmless = do in ("rename", "cut_down")
    return EDITS[do][0](draft if is_harmless else replace(draft, keeps_offsets=False), **details)


def in_words(edit: Edit) -> str:
    try:
        details = {name: _spelled(value) for name, value in edit.items()}
        settings = listing((f"{name} {value}" for name, value in details.items() if name in RULES), most=len(RULES))
        return printable(EDITS[edit["do"]][1](details | {"settings": settings}))
    except (AttributeError, LookupError, TypeError, ValueError):  # a damaged entry of a saved history
        return shown(edit)


def _spelled(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value
    return listing(value) if all(isinstance(each, str) for each in value) else wording.shape(value)


@checked
def _add(draft: GraphDraft, /, layer: str, name: str, reads: Sequence[str] = (), **settings: Any) -> GraphDraft:
    """It runs right after the last node that it reads from."""
    node, specs = template(one_of(*PALETTE).read("The layer", layer))
    given, wanted = [draft.tensor(each) for each in reads], node.inputs.count(0)
    if len(given) != wanted and not (given and node.op in ANY_NUMBER_OF_INPUTS):
        raise UsageError(f"A layer {layer!r} reads {wording.count(wanted, 'tensor')}, not {len(given)}.")
    _require_free(draft, name)
    first = len(draft.tensors)
    inputs = (*given, *(first + index for index in node.inputs if index))
    was = (specs[0],) * len(given) + operands_of(node, specs)[wanted:]
    added = DraftNode(name, replace(node, inputs=inputs, outputs=(first + len(specs) - 1,)), was, is_new=True)
    tensors = [replace(spec, name=f"{name}/{spec.name.rpartition('/')[2]}") for spec in specs[:-1]]
    tensors.append(replace(specs[-1], name=name))
    inputs_end = sum(each.is_input for each in draft.nodes)
    place = max([inputs_end, *(draft.writers[index] + 1 for index in given)])
    nodes = (*draft.nodes[:place], added, *draft.nodes[place:])
    keys = (*draft.keys, *(spec.name for spec in tensors))
    return _set(replace(draft, tensors=(*draft.tensors, *tensors), keys=keys, nodes=nodes), name, **settings)


@checked
def _insert(draft: GraphDraft, /, layer: str, name: str, reads: Sequence[str], **settings: Any) -> GraphDraft:
    """As `_add`, and whatever read the first of `reads` now reads the new result."""
    if not reads:
        raise UsageError("Name the tensor that it is to be inserted after.")
    new = _add(draft, layer, name, reads, **settings)
    return _in_order(_redirected(new, {new.tensor(reads[0]): new.tensor(name)}, but=name))


def _set(draft: GraphDraft, /, node: str, **settings: Any) -> GraphDraft:
    place = draft.place(node)
    old = draft.nodes[place]
    known = settings_of(old.node, draft.tensors)
    for name in settings.keys() - known:
        raise UsageError(f"{quoted(node)} has no {name!r} to set. It has {', '.join(known) or 'nothing'}.")
    read = {name: RULES[name].read(name, value) for name, value in settings.items()}
    return draft.with_node(place, replace(old, settings={**old.settings, **read}))


@checked
def _connect(draft: GraphDraft, /, node: str, to: str | None, input: int = 0) -> GraphDraft:
    """Have an operand be another tensor. A node that takes any number can gain one at the end, or lose one to None."""
    place = draft.place(node)
    old = draft.nodes[place]
    inputs, was, is_open = list(old.node.inputs), list(old.was), old.node.op in ANY_NUMBER_OF_INPUTS
    if not 0 <= input < len(inputs) + is_open:
        raise UsageError(f"{quoted(node)} has no input {input}: it has {len(inputs)}, counted from 0.")
    if to is None and not (is_open and len(inputs) > 1):
        raise UsageError(f"{quoted(node)} cannot do without its input {input}. Connect that to another tensor.")
    inputs[input : input + 1] = [] if to is None else [draft.tensor(to)]
    was[input : input + 1] = [] if to is None else was[input : input + 1] or was[:1]
    settings = {**old.settings, "inputs": len(inputs)} if is_open else old.settings  # so that it is prepared again
    return _in_order(draft.with_node(place, replace(old.reading(inputs), was=tuple(was), settings=settings)))


def _delete(draft: GraphDraft, /, node: str) -> GraphDraft:
    """Its readers read what it read."""
    place = draft.place(node)
    gone = draft.nodes[place].node
    data = next((index for index in gone.inputs if index in draft.writers), None)
    rest = draft.with_node(place)
    if data is None and not rest.read.isdisjoint(gone.outputs):
        raise UsageError(f"Nothing can take the place of {quoted(node)}. Connect its readers to another tensor first.")
    if data is None or (data in rest.read and rest.read.isdisjoint(gone.outputs)):  # a branch ended here
        return replace(rest, outputs=tuple(index for index in rest.outputs if index not in gone.outputs))
    return _redirected(rest, dict.fromkeys(gone.outputs, data))


@checked
def _rename(draft: GraphDraft, /, node: str, name: str) -> GraphDraft:
    index, tensors = draft.tensor(node), list(draft.tensors)
    if draft.names.get(name) != index:
        _require_free(draft, name)
    tensors[index] = replace(tensors[index], name=name)
    return replace(draft, tensors=tuple(tensors))


@checked
def _move(draft: GraphDraft, /, node: str, by: int) -> GraphDraft:
    """Run it so many places later, or earlier if that is negative."""
    place = draft.place(node)
    nodes = list(draft.nodes)
    moved, to = nodes.pop(place), place + by
    if not 0 <= to <= len(nodes) or draft.nodes[to].is_input != moved.is_input:
        raise UsageError(f"{quoted(node)} cannot go any {'later' if by > 0 else 'earlier'} than that.")
    for passed in nodes[min(place, to) : max(place, to)]:
        first, second = (moved, passed) if by > 0 else (passed, moved)
        if shared := set(first.node.outputs) & set(second.node.inputs):
            raise UsageError(f"{quoted(second.key)} reads {quoted(draft.label(min(shared)))}, so it must run later.")
    return replace(draft, nodes=(*nodes[:to], moved, *nodes[to:]))


@checked
def _output(draft: GraphDraft, /, node: str, marked: bool = True) -> GraphDraft:
    index = draft.tensor(node)
    if not marked and index not in draft.read:
        raise UsageError(f"Nothing reads {quoted(node)}, so it is an output. Delete it, or add a layer after it.")
    others = tuple(each for each in draft.outputs if marked or each != index)
    return replace(draft, outputs=others + (index,) * (marked and index not in others))


def _end_at(draft: GraphDraft, /, node: str) -> GraphDraft:
    """Keep only what this tensor is computed from."""
    index = draft.tensor(node)
    return replace(_only(draft, _needed(draft, [index])), outputs=(index,))


def _start_at(draft: GraphDraft, /, node: str) -> GraphDraft:
    """Make this tensor an input, and drop what is then no longer needed."""
    index = draft.tensor(node)
    return _only(draft, _needed(draft, results_of(draft), given=index))


@checked
def _cut_down(draft: GraphDraft, /, nodes: Sequence[str]) -> GraphDraft:
    """Keep only these, with their offsets if the model came with a plan that still holds."""
    has_plan = OFFLINE_PLAN in draft.source.metadata and OFFLINE_PLAN in Flow(draft).model.metadata
    return replace(_only(draft, set(map(draft.place, nodes))), keeps_offsets=has_plan)


def _only(draft: GraphDraft, places: set[int]) -> GraphDraft:
    """With just these nodes. What they read from the others becomes an input, of the shape that it has by then."""
    kept = [each for place, each in enumerate(draft.nodes) if place in places and not each.is_input]
    read = {index for each in kept for index in each.node.inputs}
    tensors, now, inputs = list(draft.tensors), Flow(draft).tensors, []
    for place, each in enumerate(draft.nodes):
        if each.is_input and (place in places or read.intersection(each.node.outputs)):
            inputs.append(each)
        elif place not in places:
            for index in filter(read.__contains__, each.node.outputs):
                tensors[index] = now[index]
                inputs.append(DraftNode(draft.keys[index], Node(INPUT, (), (index,)), ()))
    written = {index for each in kept for index in each.node.outputs}
    outputs = tuple(filter(written.__contains__, draft.outputs))
    return replace(draft, tensors=tuple(tensors), nodes=(*inputs, *kept), outputs=outputs)


def _needed(draft: GraphDraft, results: Iterable[int], given: int | None = None) -> set[int]:
    """The places of the nodes that these are computed from, with those that keep the state which they read."""
    wanted, places = set(results), set[int]()
    while True:
        before = len(places)
        for place, each in reversed(list(enumerate(draft.nodes))):
            node = each.node
            handles = {i for i in wanted if draft.tensors[i].type == "resource"} if not node.outputs else set()
            keeps_state = handles and (not node.inputs or node.inputs[0] in handles)
            if keeps_state or wanted.intersection(node.outputs) - {given}:
                places.add(place)
                wanted.update(node.inputs)
        if len(places) == before:
            return places


def _require_free(draft: GraphDraft, name: str) -> None:
    if not name.strip() or not name.isprintable() or name in draft.names:
        raise UsageError(f"The name {quoted(name)} is {'taken' if name in draft.names else 'no name'}. Choose another.")


def _redirected(draft: GraphDraft, changes: Mapping[int, int], but: str = "") -> GraphDraft:
    nodes = (n if n.key == but else n.reading(changes.get(i, i) for i in n.node.inputs) for n in draft.nodes)
    return replace(draft, nodes=tuple(nodes), outputs=tuple(dict.fromkeys(changes.get(i, i) for i in draft.outputs)))


def _in_order(draft: GraphDraft) -> GraphDraft:
    """Each node after those that it reads from, and otherwise as they were."""
    needs = [{draft.writers[i] for i in each.node.inputs if i in draft.writers} for each in draft.nodes]
    readers: list[list[int]] = [[] for _ in needs]
    for place, needed in enumerate(needs):
        for writer in needed:
            readers[writer].append(place)
    ready, order = [place for place, needed in enumerate(needs) if not needed], []
    while ready:
        order.append(done := heappop(ready))
        for reader in readers[done]:
            needs[reader].remove(done)
            if not needs[reader]:
                heappush(ready, reader)
    if len(order) < len(needs):
        raise UsageError("That would make a cycle, which no order can run. Choose a tensor from earlier in the graph.")
    return replace(draft, nodes=tuple(draft.nodes[place] for place in order))


def _adding(verb: str) -> Callable[[Edit], str]:
    return lambda e: (
        f"{verb} {e['name']}"
        + ("" if e["name"].startswith(e["layer"]) else f" ({e['layer']})")
        + (f" after {e['reads']}" if e.get("reads") else "")
        + (e["settings"] and f", with {e['settings']}")
    )


# What each does, and how it is put into words.
EDITS: dict[str, tuple[Callable[..., GraphDraft], Callable[[Edit], str]]] = {
    "add": (_add, _adding("Add")),
    "insert": (_insert, _adding("Insert")),
    "set": (_set, "Change {node}: {settings}".format_map),
    "connect": (_connect, lambda e: f"Connect input {e.get('input', 0)} of {e['node']} to {e['to'] or 'nothing'}"),
    "delete": (_delete, "Delete {node}".format_map),
    "rename": (_rename, "Rename {node} to {name}".format_map),
    "move": (_move, lambda e: f"Run {e['node']} {'later' if int(e['by']) > 0 else 'earlier'}"),
    "output": (_output, lambda e: f"{'Mark' if e.get('marked', True) else 'Unmark'} {e['node']} as an output"),
    "end_at": (_end_at, "End the graph at {node}".format_map),
    "start_at": (_start_at, "Start the graph at {node}".format_map),
    "cut_down": (_cut_down, "Cut down to {nodes}".format_map),
}

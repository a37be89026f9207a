"""From a model to one that computes the same, with some regions run in strips. Nothing is searched for here.

For each strip: SLICE its rows from the region's inputs, with the halo; run a copy of each node on them, with the same
weights; SLICE the halo off. Then CONCATENATION joins the strips. No map inside the region ever exists whole.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

from arenalab.common.arguments import checked, instance
from arenalab.graph.loading import ModelLike, load
from arenalab.graph.lookup import labels
from arenalab.graph.model import Model, Node, TensorId
from arenalab.graph.order import OF_THE_ORDER, without
from arenalab.graph.pieces import NO_NODE, PIECES, Piece, encode_pieces, read_pieces
from arenalab.optimizer.strips.draft import Draft
from arenalab.optimizer.strips.region import Recipe, Region, StripStep, require_sound


@checked
def in_strips(model: ModelLike, *regions: Annotated[Region, instance(Region, "a Region")]) -> Model:
    """The model with these regions run in strips. Tensors outside them keep their numbers."""
    model, regions = load(model), tuple(sorted(regions, key=lambda region: region.first))
    graph = model.main
    require_sound(graph, regions)
    names = labels(model)  # pieces are called after these
    labelled = tuple(replace(spec, name=names[TensorId(0, index)]) for index, spec in enumerate(graph.tensors))
    recipes = [Recipe(replace(graph, tensors=labelled), region) for region in regions]
    draft = Draft(graph.tensors, read_pieces(model), unused=[index for recipe in recipes for index in recipe.inner])
    done = 0
    for recipe in recipes:
        draft.nodes += graph.nodes[done : recipe.region.first]
        run_in_strips(draft, recipe)
        done = recipe.region.last + 1
    main = replace(graph, tensors=tuple(draft.tensors), nodes=(*draft.nodes, *graph.nodes[done:]))
    metadata = without(model.metadata, *OF_THE_ORDER) | {PIECES: encode_pieces(draft.pieces)}
    return replace(model, subgraphs=(main, *model.subgraphs[1:]), metadata=metadata, content=None)


def run_in_strips(draft: Draft, recipe: Recipe) -> None:
    edges = pairwise([0, *recipe.region.cuts, recipe.length])
    strips = [Strip(draft, recipe, number, range(*rows)) for number, rows in enumerate(edges)]
    queue, by_strip = strips[::-1] if recipe.region.backwards else strips, {}
    for turn, strip in enumerate(queue):
        for each in queue[turn:] if turn == recipe.region.release else [strip]:
            each.cut_inputs()
        by_strip[strip] = strip.run()
    results = [by_strip[strip] for strip in strips]
    for output in recipe.outputs:
        draft.join([result[output] for result in results if output in result], recipe.axis, output)


class Strip:
    """`rows` are its own rows of the region's last output."""

    def __init__(self, draft: Draft, recipe: Recipe, number: int, rows: range) -> None:
        self.draft, self.recipe, self.number, self.rows = draft, recipe, number, rows
        self.needs = recipe.needs(rows)
        self.held: dict[int, int] = {}  # for each map, the tensor that holds the strip's rows of it

    def cut_inputs(self) -> None:
        for index in self.recipe.inputs:
            if index in self.needs and index not in self.held:
                self.held[index] = self.piece(index, self.needs[index])
                self.draft.slice(index, self.needs[index].start, self.held[index])

    def run(self) -> Mapping[int, int]:
        """Returns the tensor with its own rows of each of the region's outputs."""
        for step in self.recipe.steps:
            if step.node.outputs[0] in self.needs:
                self.copy(step)
        shares = {index: self.recipe.share(index, self.rows) for index in self.recipe.outputs}
        return {index: self.cropped(index, rows) for index, rows in shares.items() if rows}

    def copy(self, step: StripStep) -> None:
        output, rows = step.node.outputs[0], self.rows_to_read(step)
        sources = {index: self.cropped(index, rows) for index in step.maps}
        inputs = [sources.get(index, index) for index in step.node.inputs]
        if step.paddings is not None:
            paddings = step.paddings.copy()
            paddings[self.recipe.axis] = step.reach.padding(rows)
            inputs[1:2] = [self.draft.constant(paddings.tolist())]
        self.held[output] = self.piece(output, step.reach.gives(rows), step.copy_of)
        node = step.node
        self.draft.nodes.append(Node(node.op, tuple(inputs), (self.held[output],), node.options, version=node.version))

    def rows_to_read(self, step: StripStep) -> range:
        """Rows that nothing needs cost work, and the SLICE that drops them costs tail. `trimmed` chooses."""
        held = [self.draft.pieces[self.held[index]].rows for index in step.maps]
        in_all = range(max(rows.start for rows in held), min(rows.stop for rows in held))
        if step.is_trimmed or not step.reach.is_in_step(in_all):
            return step.reach.needs(self.needs[step.node.outputs[0]])
        return in_all

    def cropped(self, index: int, rows: range) -> int:
        """A tensor with exactly these rows of a map."""
        source = self.held[index]
        held = self.draft.pieces[source].rows
        if held == rows:
            return source
        part = self.piece(index, rows)
        self.draft.slice(source, rows.start - held.start, part)
        return part

    def piece(self, index: int, rows: range, copy_of: int = NO_NODE) -> int:
        recipe = self.recipe
        piece = Piece(self.number, recipe.axis, recipe.length_of(index), rows, recipe.share(index, self.rows), copy_of)
        return self.draft.piece(recipe.maps[index], piece)

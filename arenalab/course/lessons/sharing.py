"""Lesson 4: the sharing rule, a clause at a time, and then all of the learner's pieces together."""

from collections.abc import Callable
from typing import Any

from arenalab.analysis.plans.planning import plan_of
from arenalab.analysis.record.recording import record
from arenalab.api.planning import plan
from arenalab.builder.graph import Graph
from arenalab.common.wording import count, listing, size
from arenalab.course import sketches
from arenalab.course.examples import residual, tour
from arenalab.course.exercise import Assembly, Exercise
from arenalab.course.feedback import Feedback, right, wrong
from arenalab.course.guard import Guarded
from arenalab.course.lessons.lives import lifetimes
from arenalab.course.lessons.offsets import align, best_fit, planner, turn
from arenalab.course.networks import keyword_spotter, resnet, unet
from arenalab.course.sketches import Sketch, SketchedNode
from arenalab.course.trials import harm, verdict_on
from arenalab.lite import sharing
from arenalab.lite.sharing import Candidate
from arenalab.trace.events import Aliased, Placed, Shared, ShareRefused

HIDDEN_READER = Sketch(
    16,
    (
        SketchedNode("neg", (0,)),
        SketchedNode("reshape", (1,)),
        SketchedNode("double", (2,)),
        SketchedNode("add", (3, 1)),
    ),
)
WITHOUT_VIEWS = sketches.arithmetic(30, ("neg", "double", "add"))
WITH_VIEWS = [HIDDEN_READER, *sketches.arithmetic(40, ("neg", "double", "add", "reshape"))]
OF_EVERY_KIND = [*WITH_VIEWS, *sketches.arithmetic(40, ("neg", "double", "add", "reshape", "spread"), (16, 16, 1))]
REASONS = {
    "sizes differ": "the node writes, and the sizes differ",
    "scalar": "the node writes, and the input is a scalar",
    "other readers": "the node writes, and the input has another reference",
    "root has other readers": "the node writes, and the input's root has another reference",
    "graph input": "the input is a graph input",
    "graph output": "the output is a graph output",
    "kinds differ": "the input is not in the arena",
}


def last_reader(share: Candidate) -> bool:
    return share.input_refs == 1


def through_views(share: Candidate) -> bool:
    if not share.writes:
        return True
    return share.input_refs == 1 and share.root_refs == 1


def may_share(share: Candidate) -> bool:
    if share.input_is_graph_input or share.output_is_graph_output:
        return False
    if not share.writes:
        return True
    if share.input_bytes != share.output_bytes or share.input_bytes <= 4:
        return False
    return share.input_refs == 1 and share.root_refs == 1


def for_the_arena(yours: Any) -> Any:
    """The lessons leave out the clause about kinds of tensor: a constant's bytes are never offered to the learner."""
    rule = yours if isinstance(yours, Guarded) else Guarded(yours)
    return rule.inside(lambda share: share.input_kind == share.output_kind and bool(rule(share)))


def sound_rule(
    solution: Callable[[Candidate], bool],
    cases: list[Sketch],
    show: Callable[[], Graph],
    model: sharing.SharingRule = sharing.litert,
    exactly: bool = False,
) -> Callable[[Guarded], Feedback]:
    """A judge that wants no wrong result, and every share that `model` grants. With `exactly`, no other shares."""

    def judge(yours: Guarded) -> Feedback:
        rule = for_the_arena(yours)

        def trial(graph: Graph) -> Feedback | None:
            trace = record(graph, invocations=2, sharing=rule)
            failure = harm(trace)
            if failure is not None and harm(record(graph, sharing=for_the_arena(solution))) is None:
                return failure  # a fault that the solution has too is the hole in LiteRT's own rule
            for step, refused in trace.events(ShareRefused):
                if not model(refused.candidate):
                    pair = f"`{trace.labels[refused.tensor]}` the bytes of `{trace.labels[refused.input]}`"
                    return wrong(f"You refuse {pair}, but that share is safe, and LiteRT grants it.", trace, step)
            for step, granted in trace.events(Shared):
                if exactly and (refusal := model(granted.candidate)):
                    pair = f"`{trace.labels[granted.tensor]}` the bytes of `{trace.labels[granted.input]}`"
                    return wrong(f"You give {pair}. LiteRT refuses, because {REASONS[refusal.rule]}.", trace, step)
            return None

        def praise() -> Feedback:
            graph = show()
            trace = record(graph, sharing=rule)
            shares = count(len(list(trace.events(Shared))), "share")
            return right(f"It holds on {len(cases)} test graphs. On `{graph.name}` it grants {shares}.", trace)

        return verdict_on(trial, cases, praise)

    return judge


def judge_pieces(pieces: dict[str, Any]) -> Feedback:
    options = {"lifetimes": pieces["lifetimes"], "sharing": for_the_arena(pieces["may_share"])}
    options["planner"] = pieces["planner"]
    networks = [keyword_spotter(), unet(), resnet()]

    def trial(graph: Graph) -> Feedback | None:
        trace, truth = record(graph, **options), plan(graph)
        ours = plan_of(trace).state
        for step, each in enumerate(trace.steps):
            if isinstance(each.event, Placed | Aliased):
                id = each.event.tensor
                if ours.offset(id) != truth.state.offset(id):
                    where = f"at offset {ours.offset(id):,}, but LiteRT puts it at {truth.state.offset(id):,}"
                    advice = "Check each piece in its own exercise, which looks for a smaller graph."
                    return wrong(f"In `{graph.name}` you put `{trace.labels[id]}` {where}. {advice}", trace, step)
        return harm(trace)

    def praise() -> Feedback:
        trace = record(networks[-1], **options)
        yours = [f"`{name}`" for name, piece in pieces.items() if isinstance(piece, Guarded)]
        rest = "" if len(yours) == len(pieces) else " (and the rest borrowed)"
        text = f"With your {listing(yours)}{rest}, every offset in a keyword spotter, a U-Net and a ResNet is LiteRT's."
        return right(f"{text} Here is the ResNet, in {size(plan_of(trace).arena_bytes)}.", trace)

    return verdict_on(trial, [residual(), tour(), *networks], praise)


EXERCISES = [
    Exercise(
        "last_reader",
        sound_rule(last_reader, WITHOUT_VIEWS, residual),
        last_reader,
        (
            "`share.input_refs` counts every read of the input in the whole graph, and its pin if it has one.",
            "This node's own read is one of them. How many others can you allow?",
        ),
        form="Look at `share.input_refs`, and return True or False.",
    ),
    Exercise(
        "through_views",
        sound_rule(through_views, WITH_VIEWS, tour),
        through_views,
        (
            "A node that does not write can spoil nothing, however many readers there are.",
            "A node that writes must be the only reader of its input, and the root must have only one reader too.",
        ),
        form="Look at `share.writes`, `share.input_refs` and `share.root_refs`, and return True or False.",
    ),
    Exercise(
        "may_share",
        sound_rule(may_share, OF_EVERY_KIND, resnet, exactly=True),
        may_share,
        (
            "Take the rows of the table in turn, with a `return False` for each.",
            "The first two rows hold for every node. After them, a node that does not write may share.",
        ),
        form="The fields of `share` are in the table above. Return True or False.",
    ),
    Assembly(
        "my_litert",
        judge_pieces,
        {"lifetimes": lifetimes, "may_share": may_share, "planner": planner},
        (
            'Start with the one in this notebook: `"may_share": may_share`. Then bring the others, one at a time.',
            "`planner` calls `turn`, `best_fit` and `align`, so they must come too.",
        ),
        form="Paste each function with all that it calls, and give its name without calling it.",
        helpers=(align, best_fit, turn),
    ),
]

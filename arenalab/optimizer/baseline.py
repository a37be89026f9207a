"""What the user's model does, which a rewritten one must match on every build that it may be meant for."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from arenalab.analysis.plans.by_target import on_target
from arenalab.analysis.plans.micro_plan import MicroPlan
from arenalab.analysis.plans.planning import unless_failed
from arenalab.analysis.record.recording import record_with
from arenalab.common.obstacle import Weight
from arenalab.graph.model import Model, SubgraphSpec, TensorId
from arenalab.micro.targets.catalog import SDKS, TARGETS, other_sdks
from arenalab.micro.targets.target import Target
from arenalab.optimizer.countdown import Countdown
from arenalab.optimizer.head_sharing import Sharing
from arenalab.runtime.active import Allocation
from arenalab.runtime.registry import builtin_kernels
from arenalab.settings import Settings


class Remnant(NamedTuple):
    """Bytes of an input that an Invoke leaves as they were."""

    input: int
    start: int
    stop: int

    def holds(self, other: "Remnant") -> bool:
        return self.input == other.input and self.start <= other.start and other.stop <= self.stop


class Standing(NamedTuple):
    """A model on one build."""

    arena_bytes: int
    weights: frozenset[Weight]  # of its obstacles
    remnants: tuple[Remnant, ...]


class Loss(NamedTuple):
    build: Target
    text: str  # such as "needs a larger arena on esp32"


def micro_plan(model: Model, settings: Settings) -> MicroPlan:
    """Also of a model that fails to allocate."""
    return MicroPlan(record_with(model, settings, invocations=0, inspects=False))


def scratch_by_node(settings: Settings) -> dict[tuple[int, int], int]:
    """The user's scratch, by subgraph and node."""
    return {key if isinstance(key, tuple) else (0, key): bytes for key, bytes in settings.scratch.items()}


def standing(model: Model, settings: Settings) -> Standing:
    found = on_target(model, settings)
    weights = frozenset(obstacle.weight for obstacle in found.obstacles) - {Weight.NOTE}
    return Standing(found.smallest_arena_bytes, weights, tuple(_remnants(model.main, sorted(found.head))))


def _remnants(main: SubgraphSpec, head: Sequence[Allocation]) -> Iterator[Remnant]:
    """Whatever Micro reaches is written, apart from a reshape that lies on its input."""
    values = {TensorId(0, n): value for n, value in enumerate(Sharing(main, range(len(main.tensors))).values)}
    read = {index for node in main.nodes for index in node.inputs}
    inputs = {TensorId(0, index) for index in read.intersection(main.inputs)}
    for input in (each for each in head if each.tensor in inputs):
        index, start, stop = input.tensor.index, 0, main.tensors[input.tensor.index].bytes
        for other in head:
            above = other.offset - input.offset
            if other.first > 0 and above < stop and (above or values.get(other.tensor) != index):
                yield from [Remnant(index, start, above)] * (start < above)
                start = max(start, above + other.size)
        yield from [Remnant(index, start, stop)] * (start < stop)


class Baseline:
    """With no target in the settings, every known build counts."""

    def __init__(self, model: Model, settings: Settings, reuse_inputs: bool, countdown: Countdown) -> None:
        self.model, self.settings, self.reuse_inputs, self.countdown = model, settings, reuse_inputs, countdown
        builtin_kernels()  # they load on first use, which is no part of a plan's cost
        start, self.plan = countdown.elapsed, micro_plan(model, settings)
        unless_failed(self.plan.trace)
        self.plan_seconds = countdown.elapsed - start
        known = [build for target in TARGETS.values() for build in (target, *other_sdks(target))]
        self.others = known if self.settings.target is None else []
        self.way_out = ' Give your own target= (--target), or "python" for that package alone.' * bool(self.others)
        self.standings: dict[Target, Standing] = {}

    @property
    def builds(self) -> list[Target]:
        return [self.plan.target, *self.others]

    @cached_property
    def kept(self) -> frozenset[int]:
        """The inputs that firmware may rely on finding again, in whole or in part, on the build that is planned for."""
        return self.kept_on(self.plan.target)

    def kept_on(self, build: Target) -> frozenset[int]:
        return frozenset(() if self.reuse_inputs else (remnant.input for remnant in self.on(build).remnants))

    def on(self, build: Target) -> Standing:
        if build not in self.standings:
            self.standings[build] = standing(self.model, self.settings.but(target=build))
        return self.standings[build]

    def loss(self, plan: MicroPlan) -> Loss | None:
        """On the plan's own build. Its size there is for the caller to judge."""
        return self.compared(self.plan.target, standing(plan.trace.model, plan.trace.settings)._replace(arena_bytes=0))

    def loss_elsewhere(self, plan: MicroPlan) -> Loss | None:
        """On the first of the other builds that has one. That build is then asked first next time."""
        model, settings = plan.trace.model, plan.trace.settings
        for build in (build for build in self.others if not _is_beside_the_point(build, model)):
            self.countdown.require()
            self.countdown.show("Checking on every target")
            if loss := self.compared(build, standing(model, settings.but(target=build))):
                self.others.sort(key=lambda other: other is not build)
                return loss
        return None

    def compared(self, build: Target, new: Standing) -> Loss | None:
        old = self.on(build)
        is_overwritten = not all(any(left.holds(wanted) for left in new.remnants) for wanted in old.remnants)
        losses = {
            "would not run correctly": new.weights - old.weights,
            "needs a larger arena": new.arena_bytes > old.arena_bytes and new.weights == old.weights,
            "overwrites an input that now survives an Invoke": is_overwritten and not self.reuse_inputs,
        }
        return next((Loss(build, f"{what} on {build.title}") for what, is_so in losses.items() if is_so), None)


def _is_beside_the_point(build: Target, model: Model) -> bool:
    """ESPHome lacks the SLICE that strips need, but it takes only streaming models, which keep state in variables."""
    operators = {node.op for node in model.main.nodes}
    return build.sdk is SDKS["esphome"] and "SLICE" in operators and "VAR_HANDLE" not in operators

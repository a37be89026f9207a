"""One allocation and one figure: what a plan costs to make, and that every way of asking gives the same answer."""

from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.graph.model import TensorId
from arenalab.micro.allocator import Allocator, Request
from arenalab.micro.offline import METADATA_NAME, encode_offline_plan
from arenalab.micro.runtime import MicroRuntime
from arenalab.micro.support.refusals import ArenaTooSmall
from arenalab.micro.targets.catalog import TARGETS
from arenalab.settings import Settings
from arenalab.trace.micro_events import Use
from arenalab.trace.recorder import Recorder
from micro_judge import Case, judge


@pytest.fixture
def allocations(monkeypatch):
    """The target of each allocation that is made."""
    made, allocate = [], MicroRuntime.allocate_tensors
    monkeypatch.setattr(MicroRuntime, "allocate_tensors", lambda self: (made.append(self.target), allocate(self)))
    return made


@pytest.mark.parametrize("options", [{"runtime": "micro"}, {"target": "m4"}, {"target": "esp32", "arena_size": "9k"}])
def test_a_plan_allocates_once_and_printing_it_never(chain, allocations, options):
    plan = arenalab.plan(chain, **options)
    assert str(plan)
    assert plan.to_json()
    assert len(allocations) == 1
    assert str(arenalab.plan([chain, chain], target="m4", shared=True))
    assert len(allocations) == 3


@pytest.mark.parametrize("target", ["python", "cortex-m4", "esp32-s3"])
@pytest.mark.parametrize("name", ["keyword_spotter", "chain"])
def test_a_plan_has_the_steppers_events_and_one_tail(name, target):
    model = arenalab.example(name)
    plan, stepped = arenalab.plan(model, target=target), arenalab.record(model, target=target, invocations=0)
    assert [step.event for step in plan.trace.steps] == [step.event for step in stepped.steps]
    assert stepped.state(-1).arenas[0].tail == plan.tail_bytes
    assert plan.head_bytes + plan.tail_bytes + plan.setup_bytes == plan.smallest_arena_bytes
    assert not plan.setup_bytes or f"{abs(plan.setup_bytes):,} B" in str(plan)


def with_a_second_signature(build):
    g = arenalab.Graph()
    g.output(g.relu(g.input("x", (1, 8))))
    g.signature()
    second = g.entry_point("second")
    second.output(build(second, second.input("x", (1, 800))))
    return g


def test_scratch_in_a_subgraph_that_nothing_calls_crashes_micro():
    builds = [
        lambda g, x: g.tanh(x),
        lambda g, x: g.mean(x, [1]),
        lambda g, x: g.reduce_max(x, [1]),
        lambda g, x: g.add_n(x, x),
        lambda g, x: g.mirror_pad(x, [[0, 0], [1, 1]]),
    ]
    models = [with_a_second_signature(build) for build in builds]
    works = [real.outputs is not None for real in judge([Case(model.to_bytes()) for model in models])]
    assert [bool(arenalab.verdict(model, "1M", runtime="micro")) for model in models] == works == [True, *[False] * 4]


def test_a_vendors_scratch_does_too():
    model = with_a_second_signature(lambda g, x: g.tanh(x))
    assert arenalab.verdict(model, target="esp32")
    assert "never calls" in arenalab.verdict(model, target="esp32", scratch={(1, 0): 64}).reason


def test_another_signatures_tensors_are_named():
    report = str(arenalab.plan(with_a_second_signature(lambda g, x: g.tanh(x)), runtime="micro"))
    assert "6,400 B of tensors that the main subgraph never reaches" in report
    assert "gaps" not in report


def to_batches(paddings):
    g = arenalab.Graph()
    g.output(g.space_to_batch_nd(g.relu(g.input("x", (1, 4, 4, 1))), [2, 2], [paddings] * 2))
    return g


def test_padding_that_micro_never_sets():
    def outcomes(model):
        return [arenalab.verdict(model, "1M", target=target).outcome for target in ("python", "cortex-m4")]

    assert outcomes(arenalab.quantize(to_batches([1, 1]))) == ["does not run"] * 2
    assert outcomes(arenalab.quantize(to_batches([0, 0]))) == ["fits"] * 2
    assert outcomes(to_batches([1, 1])) == ["cannot tell", "fits"]  # firmware's arena starts as zeros


def test_a_tensor_is_kept_under_a_stored_plan():
    g = arenalab.Graph()
    g.output(g.neg(g.relu(g.tanh(g.input("x", (1, 256)), name="kept"))))
    stored, x = arenalab.optimize(g, target="python", reuse_inputs=True, seconds=1).content, [[-0.5] * 256]
    kept = []
    for model in (g, stored):
        micro = arenalab.MicroInterpreter(model, keep=["kept"])
        micro.set_input(np.float32(x), 0)
        micro.invoke()
        kept.append(micro.get_tensor("kept"))
    assert arenalab.plan(stored, runtime="micro").offline
    np.testing.assert_array_equal(*kept)


def overlapping():
    g = arenalab.Graph()
    g.output(g.dense(g.input("x", (1, 8)), 8))
    ids = [TensorId(0, index) for index, spec in enumerate(g.specs) if spec.data is None]
    g.metadata[METADATA_NAME] = encode_offline_plan(g.build(), dict.fromkeys(ids, 0))
    return g


def of_any_size():
    g = arenalab.Graph()
    g.output(g.relu(g.input("x", (1, 8))))
    model = g.build()
    tensors = (replace(model.main.tensors[0], shape_signature=(1, -1)), *model.main.tensors[1:])
    return replace(model, subgraphs=(replace(model.main, tensors=tensors),))


@pytest.mark.parametrize("build", [overlapping, of_any_size, lambda: to_batches([1, 1])])
def test_each_target_in_the_table_is_as_its_own_plan(build):
    model = arenalab.load(build())
    figures = arenalab.plan(model, runtime="micro").by_target
    for name in TARGETS:
        own = arenalab.plan(model, target=name)
        assert own.obstacles
        assert (figures[name].needed_bytes, set(figures[name].obstacles)) == (own.needed_bytes, set(own.obstacles))


def test_a_chip_without_external_ram_is_a_budget():
    g = arenalab.Graph()
    g.output(g.relu(g.input("x", (1, 50_000))))
    assert arenalab.verdict(g, "1M", target="nano33ble").outcome == "does not fit"
    assert arenalab.verdict(g, "1M", target="cortex-m4", sdk="arduino")
    assert "PSRAM" in str(arenalab.verdict(g, target="esp32"))


class OneForAll(Allocator):
    """As Micro's, it keeps the head as large as the largest plan so far."""

    largest = 0

    def resize_buffer(self, request, op=None):
        if request.what is Use.PLAN:
            self.largest = max(self.largest, request.bytes)
            request = Request(request.what, self.largest)
        super().resize_buffer(request, op)

    def allocate_persistent_buffer(self, request, op=None, tensor=None):
        is_there = request.what is Use.ALLOCATOR and self.demands and request.bytes == self.demands[0].bytes
        return self.tail if is_there else super().allocate_persistent_buffer(request, op, tensor)


def allocate_together(models, target, capacity):
    settings, allocator = Settings().but(target=target), OneForAll(capacity, Recorder(), backed=False)
    for model in models:
        runtime = MicroRuntime(model, settings, capacity, backed=False)
        runtime.allocator = allocator
        runtime.allocate_tensors()


@pytest.mark.parametrize("target", ["cortex-m55", "esp32-s3"])
def test_a_shared_arena_is_the_smallest_in_which_they_allocate_in_turn(counter, target):
    spotter, counter = arenalab.load(arenalab.example("keyword_spotter")), arenalab.load(counter)
    for models in ([spotter], [spotter, counter], [counter, spotter], [counter] * 3):
        shared = arenalab.plan(models, target=target, shared=True).needed_bytes
        allocate_together(models, target, shared)
        with pytest.raises(ArenaTooSmall):
            allocate_together(models, target, shared - 1)


@pytest.mark.parametrize("shared", [False, True])
def test_several_models_have_a_figure_for_each_target(chain, counter, shared):
    options = {"shared": shared, "variable_arena": "auto"}
    on_s3 = arenalab.plan([chain, counter], target="esp32-s3", **options).needed_bytes
    both = arenalab.plan([chain, counter], budget=on_s3 - 1, **options)
    assert f"{on_s3:,}  esp32-s3" in repr(both.by_target)
    assert f"esp32-s3 ({on_s3:,} B)" in repr(both)


def test_a_resize_that_reads_outside_the_image_does_not_fit():
    def resized(width):
        g = arenalab.Graph()
        g.output(g.resize_bilinear(g.input("x", (1, 1, 2, 1), "int8", scale=0.1, zero_point=0), [1, width]))
        return g

    assert arenalab.verdict(resized(64), runtime="micro")
    assert "reads outside" in arenalab.verdict(resized(110), runtime="micro").reason  # 109 steps of 19/1024 pass 2

"""Every example runs on the real runtimes, and shows what its line promises."""

import numpy as np
import pytest

import arenalab
from arenalab.analysis.record.inputs import arrays_for
from arenalab.common.errors import UsageError
from arenalab.trace import events
from judges import assert_close, assert_like_litert, our_lite, run_ours
from random_graphs import random_graph

NAMES = list(arenalab.example())


@pytest.mark.parametrize("name", NAMES)
def test_like_litert(name):
    assert_like_litert(arenalab.example(name))


def assert_like_micro(graph):
    runtime = pytest.importorskip("tflite_micro", reason="tflite-micro has no wheel for this platform").runtime
    real = runtime.Interpreter.from_bytes(graph.to_bytes(), arena_size=2**20)
    ours = arenalab.MicroInterpreter(model_content=graph.to_bytes())
    for run in range(2):
        for interpreter in (ours, real):
            for number, array in enumerate(arrays_for(graph.build(), our_lite(graph).inputs, None, run)):
                interpreter.set_input(array, number)
            interpreter.invoke()
        for number in range(len(graph.outputs)):
            assert_close(ours.get_output(number), real.get_output(number), 2e-4)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("dynamic", "recurrent", "decoder")])
def test_like_micro(name):
    assert_like_micro(arenalab.example(name))


def test_the_generators_micro_mode_runs_on_micro():
    for seed in range(15):
        assert_like_micro(random_graph(seed, 20, "micro"))


def test_the_tour_shows_what_it_promises():
    graph = arenalab.example("tour")
    trace = arenalab.plan(graph).trace
    assert 6 <= len(graph.nodes) <= 8
    assert all(any(trace.events(kind)) for kind in (events.TemporaryBorn, events.Shared))
    assert "other readers" in [event.rule for _, event in trace.events(events.ShareRefused)]
    verdicts = [event.verdict for _, event in trace.events(events.GapTried) if trace.labels[event.tensor] == "c"]
    assert verdicts == ["too small", "best so far"]


def test_only_the_fragmented_one_is_above_its_floor():
    chain, fragmented = (arenalab.plan(arenalab.example(name)) for name in ("chain", "fragmented"))
    assert chain.arena_bytes == chain.floor_bytes
    assert fragmented.arena_bytes > 1.3 * fragmented.floor_bytes


@pytest.mark.parametrize("name", ["keyword_spotter", "resnet", "unet"])
def test_the_networks_are_int8_marked_as_random_and_not_saturated(name):
    graph = arenalab.example(name)
    assert "random" in arenalab.load(graph.to_bytes()).description
    assert "Random weights" in arenalab.example()[name]
    assert {spec.type for spec in graph.specs} == {"int8", "int32"}
    x = np.random.default_rng(0).normal(0, 30, graph.specs[0].shape).clip(-128, 127)
    assert len(np.unique(run_ours(our_lite(graph), [x])[0])) > 3


def test_the_catalogue_has_a_line_each_and_a_wrong_name_lists_them():
    assert [line.split()[0] for line in repr(arenalab.example()).splitlines()] == NAMES
    with pytest.raises(UsageError, match="Choose one of tour, chain"):
        arenalab.example("tuor")

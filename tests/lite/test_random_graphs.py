"""Seeded random graphs get the real LiteRT's offsets and outputs, through resizes and changing dynamic sizes."""

import numpy as np
import pytest

from arenalab.graph.model import Kind
from judges import KERNEL_SETS, assert_close, our_lite, real_addresses, real_lite, run_ours, run_real
from random_graphs import MODES, random_graph, random_inputs

SEEDS = range(40)


def assert_same_offsets(main, real):
    addresses, planner = real_addresses(real), main.planner
    stored = main.tensors[: len(main.runtime.model.main.tensors)]
    placed = [t for t in stored if t.kind is Kind.ARENA and t.rank and t.size]
    placed = [t for t in placed if planner.lives.first[t] < main.next_to_place]
    base = addresses[main.inputs[0].id.index][0] - main.inputs[0].offset
    assert {t.name: (base + t.offset, t.bytes) for t in placed} == {t.name: addresses[t.id.index] for t in placed}


def compare(graph, batches=(1, 1), **options):
    main, real = our_lite(graph, **options), real_lite(graph, **options)
    for run, batch in enumerate(batches):
        arrays = random_inputs(graph, run, batch)
        for tensor, array in zip(main.inputs, arrays, strict=True):
            main.resize_input_tensor(tensor, array.shape)
            real.resize_tensor_input(tensor.id.index, array.shape)
        main.allocate_tensors()
        real.allocate_tensors()
        for got, wanted in zip(run_ours(main, arrays), run_real(real, arrays), strict=True):
            assert_close(got, wanted, 2e-4)
        assert_same_offsets(main, real)


@pytest.mark.parametrize("mode", MODES)
def test_offsets_and_outputs(mode):
    for seed in SEEDS:
        compare(random_graph(seed, 24, mode), **KERNEL_SETS[seed % 3])


@pytest.mark.parametrize("mode", ["mixed", "reshapes"])
def test_resizing_the_batch(mode):
    graphs = [random_graph(100 + seed, 16, mode) for seed in SEEDS]
    for graph in graphs:
        compare(graph, (1, 3, 2, 2, 5), kernels="optimized")


def test_dynamic_sizes_that_change_between_invocations():
    graphs = [random_graph(200 + seed, 30, "dynamic") for seed in SEEDS]
    for graph in graphs:
        compare(graph, [1] * 6, kernels="reference")


@pytest.mark.parametrize("mode", ["mixed", "reshapes", "dynamic"])
def test_preserving_all_tensors(mode):
    graphs = [random_graph(300 + seed, 16, mode) for seed in range(15)]
    for graph in graphs:
        compare(graph, kernels="optimized", preserve_all_tensors=True)


def test_the_safe_rule_mends_the_graphs_that_litert_gets_wrong():
    spoiled = 0
    for seed in range(150):
        graph = random_graph(seed, 30, "reshapes")
        arrays = random_inputs(graph)
        right = run_real(real_lite(graph, preserve_all_tensors=True), arrays)
        if all(map(np.array_equal, run_real(real_lite(graph), arrays), right)):
            continue
        spoiled += 1
        compare(graph, kernels="reference")
        for got, wanted in zip(run_ours(our_lite(graph, sharing="safe"), arrays), right, strict=True):
            assert_close(got, wanted, 2e-4)
    assert spoiled

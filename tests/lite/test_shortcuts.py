"""Outlines, repeated nodes and kernels loaded on demand save work, and change no result."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

import arenalab
from arenalab.analysis.plans.planning import plan_model, plan_of
from arenalab.lite.runtime import LiteRuntime
from arenalab.runtime import calls, registry
from delegate_graphs import delegate_graph
from flawed import alias_hole
from llama import llama
from random_graphs import MODES, random_graph


def assert_outline_holds(model, **options):
    plan = plan_model(model, **options)
    whole = plan_of(plan.trace)
    assert len(plan.outline) < len(whole.outline)
    assert plan.state.tensors == {id: replace(tensor, refs=0) for id, tensor in whole.state.tensors.items()}
    assert (plan.state.arenas, plan.to_dict(), repr(plan)) == (whole.state.arenas, whole.to_dict(), repr(whole))


@pytest.mark.parametrize("mode", MODES)
def test_an_outline_has_the_results_of_the_whole_trace(mode):
    for seed in range(12):
        assert_outline_holds(random_graph(seed, 40, mode), preserve_all_tensors=seed % 4 == 0)


@pytest.mark.parametrize("delegate", [None, "xnnpack"])
def test_also_with_temporaries_subgraphs_and_faults(delegate):
    examples = map(arenalab.example, ["loop", "counter", "dynamic", "resnet"])
    for graph in [*examples, alias_hole(), *(delegate_graph(seed, 30) for seed in range(8))]:
        assert_outline_holds(graph, delegate=delegate)


@pytest.mark.parametrize("options", [{}, {"external": "io"}, {"signature": "decode", "delegate": "xnnpack"}])
def test_also_with_signatures_and_the_callers_buffers(options):
    assert_outline_holds(llama(2, 32, 4), **options)


def test_a_repeated_node_is_prepared_once_unless_a_constant_decides(monkeypatch):
    g = arenalab.Graph()
    x = g.input("x", (1, 8, 8, 4))
    for _ in range(5):
        x = g.conv(x, 4, 3)
    g.output(g.reshape(x, (4, 64)), g.reshape(x, (2, 128)))
    model, prepared, prepare = arenalab.load(g), [], calls.prepare
    monkeypatch.setattr(calls, "prepare", lambda op: (prepared.append(op.name), prepare(op)))
    rows = plan_model(model).to_dict()["tensors"]
    assert prepared == ["CONV_2D", "RESHAPE", "RESHAPE"]
    assert [row["temporary_of"] for row in rows if row["name"] == "im2col"] == [0, 1, 2, 3, 4]


def test_printing_plans_nothing(monkeypatch):
    plans = [plan_model(arenalab.example(name)) for name in ("resnet", "counter", "loop")]
    monkeypatch.setattr(LiteRuntime, "__init__", None)
    assert all(repr(plan) and plan._repr_html_() and plan.to_dict() for plan in plans)
    assert ["one turn of each loop" in repr(plan) for plan in plans] == [False, False, True]


def test_the_trace_is_that_of_the_plan_though_a_kernel_is_registered_later():
    plan = plan_model(arenalab.example("residual"))
    try:
        arenalab.kernel("ADD")(lambda op: op.temporary("vast", (10**6,), "int8") and (lambda: None))
        assert plan_of(plan.trace).arena_bytes == plan.arena_bytes < plan_model(plan.outline.model).arena_bytes
    finally:
        registry.unregister("ADD")


def test_a_kernel_whose_name_is_spelled_out_is_found_in_its_own_module():
    for runtime in ("lite", "micro"):
        for op, kernel in registry.builtin_kernels(runtime).items():
            modules = [module for module, ops in registry._families().items() if op in ops]
            assert not modules or kernel.prepare.__module__.startswith((*modules, "arenalab.micro")), op


def test_a_plan_for_litert_imports_no_micro_and_only_its_own_kernels(tmp_path):
    (path := tmp_path / "chain.tflite").write_bytes(arenalab.example("chain").to_bytes())
    script = "import sys, arenalab.cli; arenalab.cli.main(['plan', sys.argv[1]]); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout
    assert "arenalab.lite.planner" in said
    assert not [name for name in said.split() if name.startswith(("arenalab.micro", "arenalab.kernels.recurrent"))]


def test_a_saved_memory_only_node_finds_its_kernel_in_a_new_process(tmp_path):
    g = arenalab.Graph()
    g.output(g.memory(g.input("x", (64,)), bytes=256, temporaries=[512]))
    plan = [sys.executable, "-m", "arenalab", "plan", g.save(tmp_path / "model.tflite"), "--json", "--runtime=micro"]
    found = json.loads(subprocess.run(plan, capture_output=True, check=True).stdout)
    assert found["needed_bytes"] == arenalab.plan(g, runtime="micro").needed_bytes and not found["is_lower_bound"]

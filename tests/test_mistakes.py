"""What newcomers get wrong, and the smallest graphs that they try."""

import numpy as np
import pytest

import arenalab
from arenalab.analysis.explain.sentences import narrate
from arenalab.cli import main
from arenalab.common.errors import KernelError, UsageError
from arenalab.trace.events import InvokeFinished
from arenalab.views.still import still
from steppers import choose, shown

TOUR = arenalab.load(arenalab.example("tour"))


def one_node(op="NEG"):
    g = arenalab.Graph()
    g.output(g.op(op, g.input("x", (1, 3))))
    return g


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"arena_size": 1000}, "Only Micro takes arena_size"),
        ({"pointer_bits": 32, "scratch": {0: 64}}, "Only Micro takes pointer_bits and scratch"),
        ({"num_threads": 1.5}, "whole number"),
        ({"order": 3}, "Give a list, each a whole number"),
        ({"lifetimes": "litert"}, "Give a function"),
        ({"invocations": "two"}, "whole number"),
        ({"invocations": -1}, "0 or more"),
        ({"inputs": [[1, 2], [3]]}, "differ in length"),
        ({"inputs": (np.ones(1), np.ones(1))}, "has 1 input, not 2"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(options, cause):
    with pytest.raises(UsageError, match=cause):
        arenalab.record(TOUR, **options)


def test_comparing_runtimes_gives_micros_options_to_micro_alone():
    needed = arenalab.plan(TOUR, runtime="micro", pointer_bits=32).needed_bytes
    assert f"{needed:,}" in repr(arenalab.compare_runtimes(TOUR, pointer_bits=32))


@pytest.mark.parametrize("options", [{"order": iter(range(8))}, {"order": np.arange(8)}, {"keep": {"x", "y"}}])
def test_an_iterator_an_array_or_a_set_serves_for_a_list(options):
    assert arenalab.step(TOUR, **options).plan.arena_bytes == arenalab.plan(TOUR).arena_bytes


def test_a_constant_with_its_name_first_is_refused():
    with pytest.raises(UsageError, match="type cannot be array"):
        arenalab.Graph().constant("c", np.ones(3))


def test_each_runtime_keeps_its_own_options_across_a_switch():
    stepper = arenalab.step(TOUR, runtime="micro", pointer_bits=32, scratch={0: 64})
    before = stepper.plan.needed_bytes
    choose(stepper, runtime="LiteRT")
    assert stepper.plan.needed_bytes == arenalab.plan(TOUR).needed_bytes
    choose(stepper, runtime="TFLite Micro")
    assert stepper.plan.needed_bytes == before


@pytest.mark.parametrize("runtime", ["lite", "micro"])
def test_a_list_of_numbers_is_one_array(runtime):
    [(_, finished)] = arenalab.record(one_node(), [[1, 2, 3.5]], runtime=runtime).events(InvokeFinished)
    assert [value.array.tolist() for value in finished.values.values()] == [[[-1, -2, -3.5]]]


def test_micros_diagnosis_admits_a_lower_bound():
    text = repr(arenalab.why(one_node("Unheard"), runtime="micro"))
    assert "at least 952 B (a lower bound)" in text


def test_a_kernel_runners_report_names_no_empty_cause():
    runner = arenalab.KernelRunner("ADD", [np.ones(3, np.float32)] * 2)
    runner.run()
    assert "padding" in repr(arenalab.step(runner.trace).plan)


@pytest.mark.parametrize("options", [{"resize": {"x": [1, 4, 4, 1]}}, {"runtime": "micro", "arena_size": 10}])
def test_a_stepper_that_failed_is_shown_but_has_no_plan(options):
    stepper = arenalab.step(TOUR, **options)
    assert "<img" in still(stepper.trace, "name")["text/html"]
    with pytest.raises(KernelError, match=r"has 1 channel but|too small"):
        print(stepper.plan)


def test_outputs_that_hold_by_luck_are_no_good_news():
    stepper = arenalab.step(one_node())
    stepper.move(stepper.trace.model.main.outputs[0], 4)  # NumPy reads all of x before it writes; C does not
    assert stepper.view.notice["bad"]
    assert "the plan has a fault" in stepper.view.notice["text"]


def test_a_learners_exception_after_a_click_is_shown():
    def planner(buffers, alignment):
        return {buffer.id: 4096 * buffer.id // (alignment - 16) for buffer in buffers}

    stepper = arenalab.step(TOUR, planner=planner)
    choose(stepper, runtime="TFLite Micro")
    assert "ZeroDivisionError" in stepper.sentence and stepper.variables["alignment"] == 16
    assert shown(stepper, "runtime") == "TFLite Micro"


def test_to_svg_takes_a_model_as_the_charts_do():
    assert arenalab.to_svg(TOUR, runtime="micro") == arenalab.to_svg(arenalab.plan(TOUR, runtime="micro"))


def test_an_output_may_be_under_the_home_folder_but_may_not_be_a_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    plan = arenalab.plan(TOUR)
    assert plan.to_csv("~/plan.csv") == (tmp_path / "plan.csv").read_text()
    for path, cause in (("~", "it is a folder"), (3, "not int")):
        with pytest.raises(UsageError, match=cause):
            plan.to_csv(path)


def test_export_spares_a_model_that_is_named_through_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = one_node().save(tmp_path / "model.json")
    content = path.read_bytes()
    assert main(["export", "~/model.json", "-o", "~/model.json"]) == 2
    assert path.read_bytes() == content


def test_sentences_about_one_node_or_none():
    assert "First, the only node works out" in arenalab.step(one_node()).sentence
    g = arenalab.Graph()
    g.output(g.input("x", (1,)))
    told = " ".join(text for _, _, text in narrate(arenalab.record(g)))
    assert "There are no nodes to prepare." in told
    assert "Only x needs a place." in told

"""What the stepper says of a what-if, what its breakpoints follow, and what its page gives away."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.analysis.explain.sentences import narrate
from arenalab.cli import main
from arenalab.trace.events import Invoked
from arenalab.trace.micro_events import TailAllocated
from steppers import ask, choose, shown, unpacked


def stepper_of(name, **options):
    return arenalab.step(arenalab.example(name), **options)


def drawn(stepper):
    return json.loads(stepper.view.drawing)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("alias_overwrite", {"sharing": "safe"}, "are mended"),
        ("alias_overwrite", {"alignment": 16}, "are still broken"),
        ("tour", {"resize": {"x": [2, 4, 4, 3]}}, "are not comparable"),
        ("tour", {"offsets": {"a": 1920}}, "are broken"),
        ("tour", {"planner": "no_reuse"}, "hold"),
    ],
)
def test_the_outputs_are_judged_against_the_right_answer(name, options, words):
    stepper = stepper_of(name)
    stepper.what_if(**options)
    assert f"The outputs {words}" in stepper.view.notice["text"]
    assert stepper.view.notice["bad"] == ("broken" in words)


@pytest.mark.parametrize("name", ["tour", "dynamic", "loop", "counter"])
def test_the_notice_goes_from_one_headline_to_the_next(name):
    stepper = stepper_of(name)
    before = drawn(stepper)["verdict"]["text"].split()[-2]
    stepper.what_if(alignment=256)
    after = drawn(stepper)["verdict"]["text"].split()[-2]
    wanted = f"from {before} B to {after} B" if before != after else f"stays at {after} B"
    assert wanted in stepper.view.notice["text"]


def test_nothing_is_claimed_of_arithmetic_that_is_not_modelled():
    for options in ({"delegate": "xnnpack"}, {"kernels": "reference"}):
        stepper = stepper_of("tour")
        stepper.what_if(**options)
        assert "not modelled" in stepper.view.notice["text"] and "outputs hold" not in stepper.view.notice["text"]


def test_a_pin_under_a_stored_plan_is_kept_or_refused():
    stepper = arenalab.step(arenalab.optimize(arenalab.example("tangle")).content, runtime="micro")
    victim = next(id for id in stepper.trace.labels if getattr(audit(stepper).get(id), "overwritten_by", None))
    ask(stepper, "keep", tensor=list(victim))
    is_overwritten = audit(stepper)[victim].overwritten_by
    assert not is_overwritten or (stepper.view.notice["bad"] and "outputs hold" not in stepper.view.notice["text"])


def audit(stepper):
    return arenalab.check(stepper.trace).audit.latest


def test_under_a_budget_each_control_means_what_plan_means():
    model, stepper = arenalab.example("tour"), stepper_of("tour", budget="1M")
    assert shown(stepper, "delegate") == "xnnpack"
    for chosen, options in [
        ({"kernels": "reference"}, {"kernels": "reference"}),
        ({"kernels": "optimized", "delegate": "none"}, {"delegate": "none"}),
        ({"alignment": "16"}, {"delegate": "none", "alignment": 16}),
        ({"alignment": "its own", "runtime": "TFLite Micro"}, {"runtime": "micro"}),
        ({"runtime": "LiteRT"}, {}),
    ]:
        choose(stepper, **chosen)
        assert stepper.plan.needed_bytes == arenalab.plan(model, budget="1M", **options).needed_bytes, chosen


def test_open_keeps_the_budget_and_a_what_if_stays_one():
    stepper = stepper_of("tour", budget="1M", delegate="none")
    choose(stepper, runtime="TFLite Micro")
    stepper.open_model(arenalab.example("chain"))
    assert (stepper.trace.settings.runtime, stepper.plan.budget_bytes) == ("micro", 2**20)
    stepper.reset()
    assert (stepper.trace.model.name, stepper.trace.settings) == (
        "chain",
        stepper_of("tour", budget="1M", delegate="none").trace.settings,
    )


@pytest.mark.parametrize("options", [{"delegate": "xnnpack"}, {"runtime": "micro"}, {"target": "esp32-s3"}])
@pytest.mark.parametrize("name", ["keyword_spotter", "loop", "counter"])
def test_the_verdicts_parts_add_up_to_it(name, options):
    *parts, total = (bytes for _, bytes, *_ in drawn(stepper_of(name, **options))["total"])
    assert sum(parts) == total == arenalab.plan(arenalab.example(name), **options).needed_bytes


@pytest.mark.parametrize("options", [{"delegate": "xnnpack"}, {"order": [1, 3, 0, 2, 4]}])
def test_a_breakpoint_stays_on_its_node(options):
    g = arenalab.Graph()
    x = g.input("x", (1, 8))
    a, b = g.tanh(x), g.neg(x)
    g.output(g.add(g.abs(a), g.logistic(b)))
    stepper = arenalab.step(g)
    stepper.break_on(node=1)
    stepper.what_if(**options)
    stepper.step, sentences = 0, []
    while stepper.continue_() < len(stepper.trace) - 1:
        sentences.append(stepper.sentence)
    assert sum("NEG" in each for each in sentences) > 1 and not any("TANH" in each for each in sentences)


def test_a_breakpoint_on_writes_passes_over_reads():
    stepper = stepper_of("tour")
    stepper.break_on(write="a")
    assert [stepper.trace.steps[stepper.continue_()].event.node for _ in range(2)] == [1, 4]


def test_a_loop_says_that_its_condition_came_out_false():
    told = [sentence for _, _, sentence in narrate(stepper_of("loop").trace) if "The condition is" in sentence]
    assert ["false" in sentence for sentence in told] == [False, False, False, True]


def test_a_tensor_with_no_name_of_its_own_goes_by_its_layer():
    model = arenalab.load(arenalab.example("tour"))
    tensors = tuple(replace(spec, name="" if index % 2 else "twin") for index, spec in enumerate(model.main.tensors))
    labels = list(arenalab.record(replace(model, subgraphs=(replace(model.main, tensors=tensors),))).labels.values())
    assert len(set(labels)) == len(labels) and {"twin/input_0", "conv_2d_0"} <= set(labels)


def test_a_change_that_was_undone_is_not_reported():
    stepper = stepper_of("tour")
    choose(stepper, preserve_all_tensors=True, runtime="TFLite Micro")
    ask(stepper, "reset")
    choose(stepper, runtime="TFLite Micro")
    assert stepper.view.notice == {}


@pytest.mark.parametrize(("typed", "meant"), [("85,264", 85_264), ("96k", 98_304), (" 0x2000 ", 8192)])
def test_the_arenas_size_is_read_as_people_write_it(typed, meant):
    stepper = stepper_of("tour", runtime="micro")
    choose(stepper, arena_size=typed)
    assert shown(stepper, "arena_size") == meant


def test_no_sentence_gives_the_files_guess_at_a_dynamic_size():
    sentences = [sentence for _, _, sentence in narrate(arenalab.record(arenalab.example("dynamic")))]
    assert not [sentence for sentence in sentences if "1,024 B" in sentence]
    assert any("552 B" in sentence for sentence in sentences)


def test_a_tensor_breakpoint_stops_where_its_bytes_are_overwritten():
    stepper = stepper_of("tour", at="Invoke")
    stepper.break_on(tensor="a")
    nodes = [stepper.trace.steps[stepper.continue_()].event.node for _ in range(3)]
    assert nodes == [1, 2, 4]  # which write it, read it, and write d on it
    assert stepper.plan.offset("d") == stepper.plan.offset("a")


def test_a_byte_range_reaches_micros_tail_and_is_set_once():
    stepper = stepper_of("tour", runtime="micro", arena_size="8k")
    stepper.break_on(bytes="7k-7.5k")
    stepper.break_on(bytes=(7168, 7680))
    assert len(stepper.view.breakpoints) == 1
    assert isinstance(stepper.trace.steps[stepper.continue_()].event, TailAllocated)


def test_a_breakpoint_stays_on_its_temporary():
    g = arenalab.Graph()
    g.output(g.conv(g.conv(g.input("x", (1, 6, 6, 2)), 4, 3), 4, 3))
    stepper = arenalab.step(g)
    stepper.break_on(tensor="im2col@1")
    stepper.what_if(kernels="reference")
    assert stepper.continue_() == len(stepper.trace) - 1
    stepper.what_if(kernels="optimized")
    stepper.step = 0
    stepper.continue_()
    assert "im2col@1" in stepper.sentence


def with_half_precision_weights():
    g = arenalab.Graph()
    weights = g.dequantize(g.constant(np.full(4, 1234, np.float16)), name="weights")
    g.output(g.add(g.input("x", (4,)), g.neg(weights, name="negated"), name="y"))
    return g


@pytest.mark.parametrize(("values", "wanted"), [(True, {"x", "y"}), (None, {"x"}), (False, set())])
def test_a_page_holds_nothing_that_comes_from_constants_alone(values, wanted):
    text = unpacked(arenalab.to_html(with_half_precision_weights(), values=values))["drawing"]
    data = json.loads(text)
    assert {data["tensors"][value["tensor"]]["label"] for value in data["values"]} == wanted
    assert "1234 1234" not in text
    assert "1234 1234" in arenalab.step(with_half_precision_weights()).view.drawing


SECRET = np.float32([[1.111, 2.222, 3.333, 4.444]] * 4)
LEAKS = {
    "looked up": lambda g: g.gather(g.constant(SECRET), g.input("ids", (1,), "int32")),
    "joined": lambda g: g.concatenation(g.input("x", (4, 4)), g.constant(SECRET), axis=0),
    "added to nothing": lambda g: g.neg(g.neg(g.add(g.sub(x := g.input("x", (4, 4)), x), g.constant(SECRET)))),
    "a maximum": lambda g: g.reduce_max(g.maximum(g.input("x", (4, 4)), g.constant(SECRET)), [0, 1]),
    "through a branch": lambda g: g.if_(
        g.input("flag", (1,), "bool"), *[lambda h, x: h.mul(h.div(x, x), h.constant(SECRET))] * 2, g.input("x", (4, 4))
    ),
}


@pytest.mark.parametrize("options", [{}, {"runtime": "micro"}, {"delegate": "xnnpack"}])
@pytest.mark.parametrize("how", LEAKS)
def test_a_page_holds_no_weights_however_they_were_derived(how, options):
    g = arenalab.Graph("tour")  # an example's name does not make its weights public
    arenalab.example("tour")
    g.output(LEAKS[how](g))
    stepper = arenalab.step(g, **options)
    assert re.search(r"2\.222|4\.44", stepper.view.drawing)
    page = unpacked(stepper.to_html())
    assert not re.search(r"2\.222|4\.44", json.dumps(page))
    data = json.loads(page["drawing"])
    assert data["values"] and not {value["tensor"] for value in data["values"]} & set(data["subgraphs"][0]["outputs"])


def test_a_page_of_an_example_keeps_its_pictures():
    data = json.loads(unpacked(arenalab.to_html(arenalab.example("digits")))["drawing"])
    assert data["answers"] and len(data["values"]) > 8


def test_the_command_line_writes_a_page_with_no_values(tmp_path):
    assert main(["export", "example:tour", "--no-values", "-o", str(tmp_path / "page.html")]) == 0
    assert json.loads(unpacked((tmp_path / "page.html").read_text())["drawing"])["values"] == []


def test_a_page_keeps_the_what_ifs_the_breakpoints_and_the_secret(exported):
    stepper = stepper_of("alias_overwrite", diagnosis=False)
    stepper.what_if(alignment=16)
    stepper.break_on(when=lambda step, state: isinstance(step.event, Invoked))
    assert "has overwritten" not in unpacked(stepper.to_html())["drawing"]
    page = exported(stepper)
    assert "alignment 16" in page.locator(".al-runtime").inner_text()
    page.keyboard.press("c")
    assert int(page.locator(".al").get_attribute("data-step")) == stepper.continue_()

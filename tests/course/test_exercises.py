import sys

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import UsageError
from arenalab.course import guard
from arenalab.course.lessons import EXERCISES, kernels
from arenalab.runtime.registry import find_kernel
from arenalab.trace.events import Invoked, Placed
from course_answers import written

# Plausible mistakes, as edits to the solution that a learner is shown.
MISTAKES = {
    "tensor_bytes": [(" * np.dtype(dtype).itemsize", ""), ("np.dtype(dtype).itemsize", "4"), ("prod(s", "sum(s")],
    "back_to_back": [
        ("top += buffer.size", "top = buffer.size"),
        ("= top\n", "= top + buffer.size\n"),
        ("{}, 0", "{}, 0.0"),
    ],
    "floor": [("node <= b.last", "node < b.last"), ("max(sum(", "max(max("), (" + 1)", ")")],
    "chain_puzzle": [('"c", 256', '"c", 0'), ('"y", 256', '"y", 1792'), ('"y", 256', '"y", 260')],
    "count_references": [(" + graph.outputs", ""), ("graph.inputs + ", ""), ("node.inputs", "set(node.inputs)")],
    "lifetimes": [
        ("graph.inputs + graph.outputs", "graph.outputs"),
        ("graph.inputs + graph.outputs", "graph.inputs"),
        ("died[tensor] = number", "died[tensor] = number + 1"),
        ("if refs[tensor] == 0", "if tensor not in died"),
        ("dict.fromkeys(graph.inputs, 0)", "dict.fromkeys(refs, 0)"),
    ],
    "meets": [("<=", "<"), (" and ", " or "), ("b.first <= a.last", "b.first <= a.first")],
    "best_order": [("1, 3, 0, 2", "0, 2, 1, 3"), ("1, 3, 0, 2", "0, 1, 2, 3"), ("1, 3, 0, 2", "3, 1, 0, 2")],
    "align": [
        (" - 1)", ")"),
        (" + alignment - 1", ""),
        ("alignment * alignment", "64 * 64"),
        ("return ", "return 0.0 + "),
    ],
    "best_fit": [
        ("size <= room < best_room", "size <= room and best is None"),
        ("size <= room", "size < room"),
        ("room < best_room", "room <= best_room"),
        ("max(cursor, align(end, alignment))", "align(end, alignment)"),
        ("align(end, alignment)", "end"),
    ],
    "turn": [
        ("-buffer.size", "buffer.size"),
        ("buffer.first, -", "-"),
        ("-buffer.id", "buffer.id"),
        ("(0, buffer.id)", "(0, -buffer.size)"),
    ],
    "planner": [("sorted(buffers, key=turn)", "buffers"), (" and b.meets(buffer)", ""), ("= sorted((", "= list((")],
    "fragment_puzzle": [('"d", 704', '"d", 640'), ('"d", 704', '"d", 1024')],
    "last_reader": [("== 1", "<= 2"), ("== 1", "== 0")],
    "through_views": [(" and share.root_refs == 1", ""), ("share.input_refs == 1 and ", ""), ("n True", "n False")],
    "may_share": [
        ("share.input_is_graph_input or ", ""),
        (" or share.output_is_graph_output", ""),
        ("share.input_bytes != share.output_bytes or ", ""),
        ("<= 4", "< 4"),
        (" and share.root_refs == 1", ""),
    ],
    "my_litert": [("-buffer.size", "buffer.size"), ("if not share.writes", "if share.writes"), ("== 0:", "<= 1:")],
    "difference": [("x.shape[0] - 1", "x.shape[0]"), ("[1:] - x.array[:-1]", "[:-1] - x.array[1:]")],
    "im2col": [("height - k + 1", "height - k"), (".ravel()", ".T.ravel()"), ("width - k", "height - k")],
    "requantize": [
        ("np.round", "np.trunc"),
        (" + zero_point", " - zero_point"),
        ("np.clip(steps, -128, 127)", "steps"),
        ("np.clip(steps, -128, 127)", "np.maximum(steps, -128)"),
        ("np.clip(steps, -128, 127)", "np.minimum(steps, 127)"),
    ],
    "run_batch": [("interpreter.allocate_tensors()", ""), ("interpreter.invoke()", ""), ("batch.shape", "(1, 64)")],
    "stages": [(" or node == len(is_dynamic) - 1", ""), ("node + 1", "node")],
    "sum_of_positives": [("g.relu(x", "g.abs(x"), ("g.relu(x", "g.gather_nd(x, g.where(g.greater(x, 0.0))")],
    "classify": [
        ("interpreter.reset_all_variables()", ""),
        ("frame)\n", "frame)\n        interpreter.reset_all_variables()\n"),
    ],
    "peak_meter": [
        ("g.assign(peak, highest)", ""),
        ("peak, highest", "peak, x"),
        ("g.maximum", "g.add"),
        ("np.zeros", "np.ones"),
    ],
    "halve": [("g.greater", "g.greater_equal"), ("0.5", "0.25"), ("0.5", "1.0")],
    "micro_lifetimes": [("in graph.outputs", "in graph.outputs + graph.inputs"), ("last[t])", "last[t] + 1)")],
    "smallest_arena": [("1952", "1776"), ("1952", "1951"), ("1952", "1953")],
    "layer_to_halve": [("expand", "deep"), ("expand", "stem"), ("expand", "pool")],
    "culprit": [("3", "6"), ("3", "2"), ("3", "'MUL'")],
    "reproduce": [("g.add(d, b", "g.add(d, a"), ("g.mul(c", "g.mul(b"), ("g.neg(x", "g.neg(g.neg(x)")],
    "safe_rule": [("share.writes and share.read_later", "False"), ("share.writes and ", "")],
    "extra_output": [("features", "passed"), ("features", "gate"), ("features", "nothing")],
    "tangle_puzzle": [('"g", 576', '"g", 512'), ('"g", 576', '"g", 832')],
    "is_sound": [(" < ", " <= "), (" and a.meets(b)", ""), ("return False", "pass")],
    "better_planner": [("range(50)", "range(0)"), ("min(plans", "max(plans"), ("gap, alignment", "gap, 1000")],
    "ready_to_ship": [("model, budget).", "model, budget - 1)."), (" and not arenalab.check(model).faults", "")],
    "conv_scratch": [(" + 3) // 4 * 4", ")"), ("int16", "int8"), ("height == width == 1", "height == 1")],
    "boards_that_fit": [
        ("verdict(model, budget, target=target)", "plan(model, target=target).smallest_arena_bytes <= budget"),
        ("target=target", "runtime='micro'"),
    ],
    "operators": [("model.subgraphs", "[model.main]"), ("{node.op for", "{node.inputs for")],
    "arena_for_the_s3": [("6756", "3196 + 3424"), ("6756", "6755"), ("6756", "8192")],
    "npu_takes": [("max(", "min("), ('!= "int8"', '== "uint8"'), ('return node.op == "ADD"', "return True")],
    "inside": [(" - set(graph.outputs)", ""), (" if number not in partition", "")],
    "partitioner": [
        (" and unwritten.isdisjoint(graph.nodes[node].inputs)", ""),
        ("(node in supported) == side and ", ""),
        ("remove(node)", "remove(node)\n            else:\n                break"),
    ],
    "rows_needed": [("(stop - 1)", "stop"), ("start * stride", "start")],
    "halo": [("reversed(layers)", "layers"), ("(shared - 1) * stride", "shared - stride")],
    "in_two": [("0, 16, 0", "0, 15, 0"), ("upper, lower, axis", "lower, upper, axis"), ("axis=1", "axis=2")],
    "cuts": [("2, 4, 6, 8, 10, 12, 14", "4, 8, 12"), ("[2, 4, 6, 8, 10, 12, 14]", "range(1, 16)"), ("14]", "16]")],
    "waste_puzzle": [('"c", bytes=320', '"c", bytes=512'), ('"b", bytes=320', '"b", bytes=321')],
    "convolve": [("weights[i, j]", "weights[-1 - i, -1 - j]"), ("total +=", "total ="), ("height + 1", "height")],
    "camera_puzzle": [('"stem"', '"deep"'), ('"stem", stride=4', '"stem", stride=4, filters=4')],
    "attend": [("position + 1", "position + 2"), (" / np.exp(scores).sum()", "")],
    "cache_bytes": [(" * 2", ""), ("np.dtype(dtype).itemsize", "4")],
    "longest_context": [("1456", "5825"), ("1456", "1455"), ("1456", "1457")],
    "safe_lead": [("(p + 1)", "p"), (" * stride", ""), ("range(pixels)", "[pixels - 1]")],
    "x_offset": [("240", "224"), ("240", "256"), ("240", "236")],
    "largest_at_the_peak": [("heat_map", "photo"), ("heat_map", "b")],
    "meter_puzzle": [('"scores"', '"pool"'), ('"end_at", "scores"', '"set", "a", size=1'), ("end_at", "output")],
    "optimize_options": [(", 'budget': '18 KiB'", ""), ("18 KiB", "24 KiB")],
    "read_digit": [(".clip(-128, 127)", ""), ("board.invoke()", ""), (' + quantization["zero_points"]', "")],
}


def mistaken(name, old, new):
    exercise = arenalab.exercise(name)
    assert old in exercise.solution()
    return exercise.check(written(name, exercise.solution().replace(old, new)))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(guard, "PATIENCE", 0.3)


def test_every_exercise_has_hints_and_known_mistakes():
    assert len(EXERCISES) >= 25
    for name, exercise in EXERCISES.items():
        assert len(exercise.hints) >= 2 and len(MISTAKES[name]) >= 2


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_as_shown_is_accepted(name):
    exercise = arenalab.exercise(name)
    verdict = exercise.check(written(name, exercise.solution()))
    assert verdict.status == "right", verdict


@pytest.mark.parametrize(("name", "old", "new"), [(name, *edit) for name in MISTAKES for edit in MISTAKES[name]])
def test_a_plausible_mistake_is_rejected(name, old, new):
    verdict = mistaken(name, old, new)
    assert verdict.status == "wrong", verdict
    assert "NameError" not in verdict.text and "could not be used" not in verdict.text
    assert verdict.trace is None or 0 <= verdict.step < len(verdict.trace)


@pytest.mark.parametrize("name", EXERCISES)
def test_nonsense_gets_a_verdict_and_never_an_exception(name):
    for nonsense in (None, "text", [], lambda *_: None, lambda *_: "text", lambda *_: {}, lambda: 0):
        assert not arenalab.exercise(name).check(nonsense)


def test_a_failing_graph_is_cut_down_and_opens_where_it_goes_wrong():
    verdict = mistaken("last_reader", "== 1", "<= 2")
    assert len(verdict.trace.model.main.nodes) == 2
    assert isinstance(verdict.trace.steps[verdict.step].event, Invoked)

    verdict = mistaken("best_fit", "align(end, alignment)", "end")
    assert len(verdict.trace.model.main.nodes) <= 2
    event = verdict.trace.steps[verdict.step].event
    assert isinstance(event, Placed) and event.offset % 64
    assert verdict.trace.steps[verdict.step].line.file == "<string>"  # the learner's own source


def test_a_stub_is_unsolved_and_not_wrong():
    def best_fit(size, taken, alignment):
        raise NotImplementedError

    def planner(buffers, alignment):
        return {buffer.id: best_fit(buffer.size, [], alignment) for buffer in buffers}

    assert arenalab.exercise("best_fit").check(best_fit).status == "unsolved"
    verdict = arenalab.exercise("planner").check(planner)
    assert verdict.status == "unsolved" and 'arenalab.exercise("best_fit").borrow()' in verdict.text


def test_an_exception_is_told_with_its_call_and_its_line():
    def align(offset, alignment):
        return offset // (alignment - 64)

    text = arenalab.exercise("align").check(align).text
    assert "`align(100, 64)` raised ZeroDivisionError" in text and "return offset // (alignment - 64)" in text


def test_an_endless_loop_is_stopped_even_if_it_catches_exceptions(impatient):
    def best_fit(size, taken, alignment):
        while True:
            try:
                print("looking")
            except Exception:
                continue

    tracer = sys.gettrace()
    verdict = arenalab.exercise("best_fit").check(best_fit)
    assert "still running" in verdict.text and len(verdict.printed.splitlines()) <= 21
    assert sys.gettrace() is tracer


def test_a_kernel_is_unregistered_however_the_check_ends(impatient):
    def reads_in_prepare(op):
        values = np.diff(op.input(0).array)
        op.output.resize(values.shape)
        return lambda: op.output.write(values)

    def never_ends(op):
        def invoke():
            while op:
                pass

        return invoke

    assert "no data yet" in arenalab.exercise("difference").check(reads_in_prepare).text
    assert "still running" in arenalab.exercise("difference").check(never_ends).text
    assert find_kernel(kernels.YOURS, "lite") is None


def test_only_the_failing_case_prints(capsys):
    def align(offset, alignment):
        print(f"<{offset}>")
        return (offset // alignment + 1) * alignment

    verdict = arenalab.exercise("align").check(align)
    assert verdict.printed == "<128>" and "&lt;128&gt;" in verdict.to_html()
    assert capsys.readouterr().out == ""


def test_hints_come_one_more_at_a_time(monkeypatch):
    exercise = arenalab.exercise("floor")
    monkeypatch.setattr(exercise, "hints_given", 0)
    assert [len(exercise.hint().splitlines()) for _ in range(4)] == [1, 2, 3, 3]


def test_a_missing_piece_is_borrowed_and_the_verdict_says_so():
    verdict = arenalab.exercise("my_litert").check({"may_share": arenalab.exercise("may_share").borrow()})
    assert verdict and "the rest borrowed" in verdict.text


def test_a_puzzle_refuses_another_stepper():
    assert not arenalab.exercise("chain_puzzle").check(arenalab.step(arenalab.example("residual"), offsets={"x": 0}))


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(UsageError, match="best_fit"):
        arenalab.exercise("bestfit")

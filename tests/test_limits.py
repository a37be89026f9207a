import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import arenalab
from arenalab import limits
from arenalab.cli import main
from arenalab.common.errors import KernelError, LimitError
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import Model, Node, SubgraphSpec, TensorSpec
from arenalab.trace.events import Invoked, Placed
from arenalab.trace.values import snapshot
from judges import assert_like_litert, run_real
from steppers import unpacked

RUNTIMES = ["lite", "micro"]
DEFAULTS = {name: value for name, value in vars(limits).items() if isinstance(value, int)}


@pytest.fixture(autouse=True)
def restore_limits():
    yield
    vars(limits).update(DEFAULTS)


def refused(name):
    return pytest.raises(LimitError, match=rf"past the limit.*raise arenalab\.limits\.{name} .*--limit {name}=N")


@contextmanager
def at_most_megabytes(most):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most * 1e6
    finally:
        tracemalloc.stop()


def chain(nodes):
    tensors = tuple(TensorSpec(f"t{i}", (1 + i % 40,)) for i in range(nodes + 1))
    links = tuple(Node("Link", (i,), (i + 1,), is_custom=True) for i in range(nodes))
    return Model("chain", (SubgraphSpec("main", tensors, links, (0,), (nodes,)),))


def nested(depth, calls=1):
    callers = [(Node("CALL_ONCE", (), (), {"init_subgraph_index": i}),) * calls for i in range(1, depth)]
    return write(Model("nested", tuple(SubgraphSpec("", (), nodes, (), ()) for nodes in [*callers, ()])))


def endless(elements=4):
    g = arenalab.Graph()
    x = g.input("x", (elements,))
    g.output(*g.while_(lambda g, i, x: g.less(i, 1), lambda g, i, x: (g.mul(i, 1), g.neg(x)), 0, x))
    return g


def vast():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 2800, 2800, 32)), 32, size=3, padding="same"))
    return g


def test_nodes():
    content = write(chain(5))
    limits.nodes = 4
    with refused("nodes"):
        arenalab.load(content)
    with refused("nodes"):
        arenalab.load(arenalab.example("chain"))
    limits.nodes = 5
    assert len(arenalab.load(content).main.nodes) == 5


def test_calls_that_multiply_count_as_nodes():
    with refused("nodes"):
        arenalab.load(nested(30, calls=2))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_subgraph_depth(runtime):
    assert arenalab.record(nested(limits.subgraph_depth), runtime=runtime).stopped is None
    with refused("subgraph_depth"):
        arenalab.load(nested(limits.subgraph_depth + 1))


def test_the_command_line_raises_a_limit(tmp_path, capsys):
    path = tmp_path / "deep.tflite"
    path.write_bytes(nested(33))
    assert main(["plan", str(path)]) == 2
    assert "--limit subgraph_depth=N" in capsys.readouterr().err
    assert main(["plan", str(path), "--limit", "subgraph_depth=33"]) == 0


def test_committed_bytes():
    limits.committed_bytes = 1000
    interpreter = arenalab.Interpreter(model_content=arenalab.example("tour").to_bytes())
    with refused("committed_bytes"):
        interpreter.allocate_tensors()
    with refused("committed_bytes"):
        arenalab.MicroInterpreter(model_content=arenalab.example("tour").to_bytes())
    limits.committed_bytes = 10_000
    interpreter.allocate_tensors()
    interpreter.invoke()


@pytest.mark.parametrize(("shape", "error"), [([2**15, 2**13, 8, 1], LimitError), ([1, 8, 8, 3], KernelError)])
def test_an_interpreter_is_usable_after_a_failed_resize(shape, error):
    g = arenalab.Graph()
    g.output(g.tanh(g.conv(g.input("x", (1, 8, 8, 1)), 4)))
    content, x = g.to_bytes(), np.ones((1, 8, 8, 1), np.float32)
    interpreter, fresh = (arenalab.Interpreter(model_content=content) for _ in range(2))
    interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, shape)
    with pytest.raises(error):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, x.shape)
    for each in (interpreter, fresh):
        each.allocate_tensors()
    np.testing.assert_array_equal(run_real(interpreter, [x]), run_real(fresh, [x]))


def test_a_vast_tensor_that_is_sized_at_run_time_is_never_allocated():
    g = arenalab.Graph()
    g.output(g.fill(g.input("shape", (2,), "int32"), 1.0))
    with at_most_megabytes(50):
        trace = arenalab.record(g, np.int32([10**6, 10**6]))
    assert "limits.committed_bytes" in trace.stopped.reason


def test_a_vast_convolution_is_planned_recorded_and_drawn_but_never_allocated(tmp_path, capsys):
    warning, path = "the real LiteRT refuses an im2col of 2,257,920,000 elements", vast().save(tmp_path / "vast.tflite")
    with at_most_megabytes(50):
        found, trace = arenalab.plan(path), arenalab.record(path)
        page = arenalab.to_html(trace)
        with refused("committed_bytes"):
            arenalab.Interpreter(str(path)).allocate_tensors()
    assert found.arena_bytes == 4 * 2800 * 2800 * 32 * (1 + 9 + 1)
    assert warning in str(found) and warning in found.to_dict()["warnings"][0] and warning in unpacked(page)["drawing"]
    assert "limits.committed_bytes" in trace.stopped.reason and not trace.stopped.failed
    assert main(["plan", str(path)]) == 1 and warning in capsys.readouterr().out


def test_loop_iterations():
    limits.loop_iterations = 20
    interpreter = arenalab.Interpreter(model_content=endless().to_bytes())
    interpreter.allocate_tensors()
    for runner in (interpreter, arenalab.MicroInterpreter(model_content=endless().to_bytes())):
        with refused("loop_iterations"):
            runner.invoke()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_trace_steps(runtime):
    limits.trace_steps = 20
    with refused("trace_steps"):
        arenalab.record(arenalab.example("tour"), runtime=runtime)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_endless_loop_ends_with_its_recording_and_keeps_values_within_budget(runtime):
    limits.run_steps, limits.value_bytes, limits.loop_iterations = 2000, 100_000, 2000
    with at_most_megabytes(10):
        trace = arenalab.record(endless(10_000), runtime=runtime)
    assert "limits.run_steps" in trace.stopped.reason and not trace.stopped.failed
    values = [value for step in trace.steps for value in getattr(step.event, "values", {}).values()]
    assert 0 < sum(value.array.nbytes for value in values if value.array is not None) <= limits.value_bytes
    assert any(value.array is None and value.mean is not None for value in values)


def test_a_temporary_past_the_limit_keeps_its_place_but_is_not_written():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 8, 8, 2)), 4, name="y"))
    results = []
    for limits.temporary_bytes in (8 * 8 * 18 * 4, 8 * 8 * 18 * 4 - 1):
        lite = arenalab.Interpreter(model_content=g)
        lite.allocate_tensors()
        lite.set_tensor("x", np.ones((1, 8, 8, 2), np.float32))
        lite.invoke()
        im2col = lite.get_tensor(lite.get_tensor_details()[-1]["index"])
        results.append((im2col.any(), lite.get_tensor("y").tolist(), arenalab.plan(g).arena_bytes))
    assert [results[0][0], results[1][0]] == [True, False]
    assert results[0][1:] == results[1][1:]


def test_what_ifs_share_the_values_that_they_leave_unchanged():
    g = arenalab.Graph()
    g.output(g.neg(g.abs(g.input("x", (2**20,)))))
    first = arenalab.record(g)
    second = arenalab.record(g, runtime="micro", preserve_all_tensors=True)
    ours, theirs = ([v.array for _, e in t.events(Invoked) for v in e.values.values()] for t in (first, second))
    assert [a is b and not a.flags.writeable for a, b in zip(ours, theirs, strict=True)] == [True, True]


def test_values_with_one_checksum_are_not_taken_for_each_other():
    a, b = (snapshot(np.frombuffer(text, np.uint8), keep=True) for text in (b"plumless", b"buckeroo"))
    assert a.digest == b.digest
    assert (a.array.tobytes(), b.array.tobytes()) == (b"plumless", b"buckeroo")


def test_text_counts_against_the_budget_for_values():
    g = arenalab.Graph()
    g.output(g.reshape(g.input("x", (1,), "string"), [1, 1]))
    limits.value_bytes = 1000
    [(_, invoked)] = arenalab.record(g, np.array([b"x" * 2000], object)).events(Invoked)
    assert [value.array for value in invoked.values.values()] == [None]


def test_an_interpreter_runs_on_when_its_recording_is_full():
    content, outputs = arenalab.example("loop").to_bytes(), []
    limits.run_steps = 3
    for record in (True, False):
        interpreter = arenalab.Interpreter(model_content=content, record=record)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.ones((1, 32), np.float32))
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    np.testing.assert_array_equal(*outputs)


def test_preserving_every_tensor_keeps_the_trace_linear():
    trace = arenalab.plan(chain(3000), preserve_all_tensors=True).trace
    placed = [event for _, event in trace.events(Placed)]
    assert [len(event.in_the_way) + event.more_below for event in placed] == list(range(3001))
    assert max(len(event.in_the_way) for event in placed) < 100


def test_a_pile_of_outputs_is_placed_as_litert_places_it():
    g = arenalab.Graph()
    x = g.input("x", (1, 5))
    for units in range(1, 80):
        x = g.dense(x, units)
        g.output(*[x] * (units % 9 != 0))
    assert_like_litert(g)


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    for name, value in DEFAULTS.items():
        assert f"| `{name}` | {value:,}" in manual

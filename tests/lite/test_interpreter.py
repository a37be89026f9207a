"""One script, run against both Interpreters; then what only ours does."""

import inspect
import warnings

import numpy as np
import pytest

import arenalab
from arenalab import Graph
from arenalab.analysis.explain.sentences import narrate
from arenalab.common.errors import KernelError, StateError, UsageError
from arenalab.graph.model import TensorSpec
from arenalab.lite.compat import progress
from arenalab.runtime.registry import unregister
from arenalab.trace import events
from judges import litert

X = np.linspace(-1, 1, 16, dtype=np.float32).reshape(1, 16)


def small():
    g = Graph()
    a = g.dense(g.input("x", (-1, 16)), 32, keep_num_dims=True, name="a")
    g.output(g.dense(g.dense(g.dense(a, 24, name="b"), 32, name="c"), 4, name="y"))
    g.signature()
    return g


def strings():
    g = Graph()
    g.output(g.gather(g.input("words", (3,), "string"), [2, 0]))
    return g


def scalars():
    g = Graph()
    g.output(g.neg(g.input("x", ())))
    return g


def stateful():
    g = Graph()
    weights = [np.full(shape, 0.05, np.float32) for shape in [(4, 16), (4, 4), (4,)]]
    g.output(g.rnn(g.input("x", (1, 16)), *weights, g.variable("state", (1, 4)), activation="tanh"))
    return g


def unwritten():
    g = Graph()
    g.output(g.add(g.input("x", (1, 16)), g.tensor(TensorSpec("nobody's", (1, 16)))))
    return g


def plain(value, numbers):
    """Something that compares with ==, types included."""
    if isinstance(value, dict):
        return [(key, plain(each, numbers)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [plain(each, numbers) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        items = value.ravel().tolist()
        return type(value), value.dtype, value.shape, numbers(items) if value.dtype.kind == "f" else items
    return value


def script(module, tmp_path):
    """Yields functions. What each returns, or the type of what it raises, must be the same for both modules."""

    def opened(graph, **options):
        resolver = module.OpResolverType.BUILTIN_REF
        return module.Interpreter(model_content=graph.to_bytes(), experimental_op_resolver_type=resolver, **options)

    path = small().save(tmp_path / "small.tflite")
    for wrong in ({}, {"model_path": tmp_path / "absent"}, {"model_content": b"not a model at all"}):
        yield lambda wrong=wrong: module.Interpreter(**wrong)
    for wrong in (
        {"model_content": b"x"},
        {"num_threads": 0},
        {"num_threads": 1.5},
        {"experimental_op_resolver_type": 9},
    ):
        yield lambda wrong=wrong: module.Interpreter(path, **wrong)
    yield module.Interpreter(path, num_threads=2).get_input_details

    lite = opened(small())
    y = lite.get_output_details()[0]["index"]
    yield from (lite.invoke, lambda: lite.set_tensor(0, X), lambda: lite.get_tensor(y), lite.tensor(y))
    yield from (lite.allocate_tensors, lite.get_input_details, lite.get_output_details, lite.get_tensor_details)
    yield from (lite.num_subgraphs, lite._get_ops_details, lambda: lite.get_tensor_details(1))
    for wrong in (X.astype(float), X[0], X[:, :3], X.tolist(), "text", None):
        yield lambda wrong=wrong: lite.set_tensor(0, wrong)
    yield from (lambda: lite.get_tensor(999), lambda: lite.get_tensor(-1), lambda: lite.get_tensor(0, 3))
    yield from (lambda: lite.set_tensor(999, X), lambda: lite.set_tensor(np.int32(0), X[:, ::-1]), lite.invoke)
    yield from (lambda: lite.get_tensor(y), lambda: lite.get_tensor(1))

    view = lite.tensor(0)()[0, 2:]
    view[:] = 1
    yield from (lite.invoke, lite.allocate_tensors, lambda: lite.resize_tensor_input(0, [2, 16]))
    del view
    yield from (lite.invoke, lambda: lite.tensor(y)().copy())

    for index, shape, strict in [(0, [1, 8], True), (0, [16], True), (0, [[1, 16]], False), (0, 3, False)]:
        yield lambda index=index, shape=shape, strict=strict: lite.resize_tensor_input(index, shape, strict)
    yield from (lambda: lite.resize_tensor_input(999, [1]), lambda: lite.resize_tensor_input(1, [1]))
    yield from (lambda: lite.resize_tensor_input(0, [1, 7]), lite.invoke, lite.allocate_tensors, lite.invoke)
    yield from (lambda: lite.resize_tensor_input(0, [3, 16], strict=True), lite.get_output_details)
    yield from (lite.allocate_tensors, lambda: lite.set_tensor(0, X.repeat(3, 0)), lite.invoke)
    yield from (lambda: lite.get_tensor(y), lite.get_input_details, lambda: lite.get_output_details()[0]["shape"])

    runner = lite.get_signature_runner()
    yield from (lite.get_signature_list, lambda: lite.get_signature_runner("other"), runner, lambda: runner(z=X))
    yield from (lambda: runner(x=X.repeat(2, 0)), runner.get_input_details, runner.get_output_details)
    yield from (lite._safe_to_run, lite.allocate_tensors, lite.invoke, lambda: lite.resize_tensor_input(0, [1, 16]))
    yield from (lambda: lite.set_tensor(0, X.repeat(2, 0)), lambda: lite.get_tensor(y), lite.reset_all_variables)
    view = lite.tensor(0)()
    yield from (lambda: lite.get_signature_runner()(x=X.repeat(2, 0)), lambda: runner._subgraph_index)
    del view
    runner = None
    yield from (lite._safe_to_run, lite.invoke, lite._get_full_signature_list)
    for index in (0, 3, np.int64(1), 999, -1):
        yield from (lambda n=index: lite._get_tensor_details(n, 0), lambda n=index: lite._get_op_details(n))

    kept = opened(small(), experimental_preserve_all_tensors=True)
    yield from (kept.allocate_tensors, lambda: kept.set_tensor(0, X), kept.invoke, lambda: kept.get_tensor(3))

    for compress in (False, True):
        yield opened(
            arenalab.example("keyword_spotter"), experimental_compress_quantization_zero_points=compress
        ).get_tensor_details
    yield from (
        opened(arenalab.example("counter")).get_tensor_details,
        lambda: opened(arenalab.example("loop")).get_tensor_details(2),
    )

    text = opened(strings())
    yield from (text.get_input_details, text.allocate_tensors, text.get_signature_list, text.get_signature_runner)
    for words in (
        np.array(["a", "é", "three"]),
        np.array([b"x", b"", b"zz"]),
        np.array([b"p", "q", b"r\0"], object),
        [1, 2, 3],
    ):
        yield from (lambda words=words: text.set_tensor(0, words), text.invoke, lambda: text.get_tensor(2))

    g = Graph()
    g.output(g.reshape(g.input("proto", (), "string"), [1]))
    binary = opened(g)
    yield from (binary.allocate_tensors, lambda: binary.set_tensor(0, np.array(b"a\0\0")), lambda: binary.get_tensor(0))

    one = opened(scalars())
    yield from (one.allocate_tensors, lambda: one.set_tensor(0, np.float32(2)), one.invoke, lambda: one.get_tensor(1))
    yield from (one.tensor(1), lambda: one.set_tensor(0, 2.0))

    rnn = opened(stateful())
    yield from (rnn.allocate_tensors, lambda: rnn.set_tensor(0, X + 1))
    for action in (rnn.invoke, rnn.allocate_tensors, rnn.reset_all_variables):
        yield from (action, rnn.invoke, lambda: rnn.get_tensor(rnn.get_output_details()[0]["index"]))

    broken = opened(unwritten())
    yield from (broken.allocate_tensors, broken.invoke)


def outcome(action, numbers=list):
    try:
        return plain(action(), numbers)
    except (ValueError, RuntimeError) as error:
        return ValueError if isinstance(error, ValueError) else RuntimeError


def test_one_script_does_the_same_with_both_interpreters(tmp_path):
    pairs = zip(script(arenalab, tmp_path), script(litert(), tmp_path), strict=True)
    for number, (ours, real) in enumerate(pairs):
        assert outcome(ours) == outcome(real, lambda items: pytest.approx(items, abs=1e-5)), (number, ours)


def test_every_public_method_and_argument_is_there():
    for name, member in inspect.getmembers(litert().Interpreter, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            wanted = list(inspect.signature(member).parameters)
            assert list(inspect.signature(getattr(arenalab.Interpreter, name)).parameters)[: len(wanted)] == wanted


def ready(graph, x=X, **options):
    lite = arenalab.Interpreter(model_content=graph, **options)
    lite.allocate_tensors()
    lite.set_tensor("x", x)
    return lite


def answer(lite):
    lite.invoke()
    return lite.get_tensor(lite.get_output_details()[0]["index"])


def test_the_real_resolver_enum_is_accepted_and_delegates_are_not():
    content = arenalab.example("tour").to_bytes()
    counts = []
    for resolver in (litert().OpResolverType.BUILTIN_REF, litert().OpResolverType.AUTO):
        lite = arenalab.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
        lite.allocate_tensors()
        counts.append(sum(detail["name"] == "im2col" for detail in lite.get_tensor_details()))
    assert counts == [0, 1]
    with pytest.raises(UsageError, match="Delegates are not modelled"):
        arenalab.Interpreter(model_content=content, experimental_delegates=[object()])


def test_a_loaded_delegate_says_that_it_does_nothing():
    with pytest.warns(UserWarning, match="does not load the delegate 'libedgetpu.so.1'") as caught:
        delegate = arenalab.load_delegate("libedgetpu.so.1", {"device": "usb"})
    assert caught[0].filename == __file__
    assert np.array_equal(answer(ready(small(), experimental_delegates=[delegate])), answer(ready(small())))


def test_a_held_runner_is_named():
    lite = ready(small())
    runner = lite.get_signature_runner()
    with pytest.raises(StateError, match="SignatureRunner 'serving_default'"):
        lite.invoke()
    lite.release_non_persistent_memory()
    assert runner(x=X)["y"].shape == (1, 4)


def test_a_held_view_is_named():
    lite = ready(small())
    held = lite.tensor("b")().reshape(-1)[3:]
    for action in (lite.invoke, lite.release_non_persistent_memory):
        with pytest.raises(StateError, match=r"view of tensor 6 \(b\)"):
            action()
    held = held.copy()
    lite.invoke()


def test_reading_a_dead_tensor_warns_who_reused_it():
    lite = ready(small())
    lite.invoke()
    with pytest.warns(UserWarning, match=r"tensor 3 \(a\) is gone: node 2 \(FULLY_CONNECTED\) .* tensor 9 \(c\)"):
        lite.get_tensor("a")


@pytest.mark.parametrize("name", ["tour", "alias_overwrite", "residual"])
def test_exactly_the_tensors_that_changed_give_a_warning(name):
    graph = arenalab.example(name)
    x = np.random.default_rng(0).standard_normal(graph.specs[0].shape, np.float32)
    lite, kept = ready(graph, x, sharing="safe"), ready(graph, x, experimental_preserve_all_tensors=True)
    lite.invoke()
    kept.invoke()
    for index in range(len(graph.specs)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            intact = np.array_equal(lite.get_tensor(index), kept.get_tensor(index))
        assert len(caught) == (not intact)


def test_a_constant_cannot_be_set():
    with pytest.raises(UsageError, match="constant"):
        ready(small()).set_tensor("a/bias", np.zeros(32, np.float32))


def test_release_and_reacquire():
    lite = ready(small())
    wanted = answer(lite)
    lite.release_non_persistent_memory()
    with pytest.raises(StateError, match="released"):
        lite.invoke()
    with pytest.raises(UsageError, match="allocate_tensors"):
        lite.get_tensor("y")
    lite.allocate_tensors()
    lite.set_tensor("x", X)
    assert np.array_equal(answer(lite), wanted)


def test_supplied_buffers_replace_the_arena():
    lite = ready(small())
    wanted, x, y = answer(lite), X.copy(), np.zeros(4, np.float32)
    lite.set_custom_allocation_for_tensor("x", x)
    lite.set_custom_allocation_for_tensor("y", y)
    lite.allocate_tensors()
    lite.invoke()
    assert np.array_equal(y, wanted[0])
    lite.resize_tensor_input("x", [2, 16])
    with pytest.raises(StateError, match="'x' needs 128 bytes, but its buffer has 64"):
        lite.allocate_tensors()
    for tensor, buffer in [("a/bias", y), ("x", [0] * 16), ("x", np.zeros(64, np.float32)[::2])]:
        with pytest.raises(UsageError, match="buffer"):
            lite.set_custom_allocation_for_tensor(tensor, buffer)


def test_a_supplied_buffer_ends_a_share():
    graph, x = arenalab.example("alias_overwrite"), np.ones((1, 64), np.float32)
    lite = ready(graph, x)
    assert answer(lite)[0, 0] == -20
    lite.set_custom_allocation_for_tensor("a", np.zeros(256, np.uint8))
    lite.allocate_tensors()
    lite.set_tensor("x", x)
    assert answer(lite)[0, 0] == -11


@pytest.mark.parametrize("when", ["prepare", "invoke"])
@pytest.mark.parametrize(
    ("trouble", "seen"), [(ZeroDivisionError, KernelError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_usable_after_a_kernel_raises_in_mid_run(when, trouble, seen, request):
    armed = set()

    def trip(stage):
        if stage in armed:
            raise trouble

    @arenalab.kernel("Flaky")
    def flaky(op):
        trip("prepare")
        op.output.resize(op.input(0).shape)
        return lambda: (trip("invoke"), op.output.write(op.input(0).array))

    request.addfinalizer(lambda: unregister("Flaky"))
    g = Graph()
    x = g.input("x", (1, 16))
    g.output(g.neg(g.op("Flaky", g.neg(g.gather_nd(x, g.where(g.greater(x, 0)))))))
    lite = ready(g)
    assert np.array_equal(answer(lite), X[X > 0])
    lite.set_tensor("x", X + 0.5)
    armed.add(when)
    with pytest.raises(seen):
        lite.invoke()
    armed.clear()
    assert np.array_equal(answer(lite), (X + 0.5)[X > -0.5])


def test_a_bar_appears_only_when_invoke_is_slow(monkeypatch, capsys):
    lite = ready(small())
    lite.invoke()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    lite.invoke()
    assert "0/4" in capsys.readouterr().err


def test_a_recording_holds_every_call():
    with pytest.raises(StateError, match="record=True"):
        _ = ready(small()).trace
    lite = ready(small(), record=True)
    lite.invoke()
    lite.release_non_persistent_memory()
    lite.allocate_tensors()
    lite.resize_tensor_input("x", [1, 7])
    with pytest.raises(KernelError):
        lite.allocate_tensors()
    assert lite.trace.stopped.failed
    lite.resize_tensor_input("x", [2, 16])
    lite.set_custom_allocation_for_tensor("y", np.zeros(8, np.float32))
    lite.allocate_tensors()
    calls = (
        events.Started,
        events.InvokeStarted,
        events.MemoryReleased,
        events.MemoryAcquired,
        events.Resized,
        events.Borrowed,
    )
    told = [
        type(step.event).__name__ for step, _, words in narrate(lite.trace) if isinstance(step.event, calls) and words
    ]
    assert (
        " ".join(told) == "Started InvokeStarted MemoryReleased MemoryAcquired Resized Started Resized Borrowed Started"
    )
    assert lite.trace.state(lite.trace.allocated).arenas[0].high_water == arenalab.plan(small()).arena_bytes

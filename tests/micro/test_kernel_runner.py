import numpy as np
import pytest
from flatbuffers import flexbuffers

import arenalab
from arenalab.analysis.explain.sentences import narrate
from arenalab.common.errors import KernelError, StateError, UnsupportedError, UsageError
from arenalab.graph.elements import decode
from arenalab.graph.model import TensorSpec
from arenalab.micro.kernel_runner import KernelRunner, Operand, Output
from arenalab.micro.operators.table import OPERATORS
from arenalab.trace.micro_events import TailAllocated
from micro_judge import Case, judge, random_runs, run_ours
from micro_operators import RECIPES, lone

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_a_built_in_kernel_takes_micros_scratch_from_the_tail():
    runner = KernelRunner("MEAN", [X, [1]], keep_dims=True)
    assert runner.run()[0].tolist() == [[1], [4]]
    requests = [event for _, event in runner.trace.events(TailAllocated)][1:]
    assert [(r.what, r.bytes) for r in requests] == [("kernel data", 44), ("scratch buffer", 8), ("scratch buffer", 4)]
    assert all(request.offset % 16 == 0 for request in requests)
    assert runner.tail_bytes == 10_000 - requests[-1].offset


@pytest.mark.parametrize("op", sorted(RECIPES.keys() - {"RSQRT", "UNIDIRECTIONAL_SEQUENCE_LSTM"}))  # not one plain node
@pytest.mark.filterwarnings("error")
def test_it_computes_what_the_interpreter_does(op):
    types = OPERATORS[op].types or ["int8"]
    content = lone(op, "int8" if "int8" in types else types[0]).to_bytes()
    graph, [arrays] = arenalab.load(content).main, random_runs(content, 1)
    [node], given = graph.nodes, dict(zip(graph.inputs, arrays, strict=True))

    def operand(index):
        spec = graph.tensors[index]
        values = decode(spec.data or bytes(spec.bytes), spec.type, spec.shape)
        q = spec.quantization
        quantization = (q.scales, q.zero_points[0], q.axis) if q else ()
        return Operand(given.get(index, values), *quantization, is_variable=spec.is_variable)

    q = graph.tensors[node.outputs[0]].quantization
    output = {"scale": q.scales[0], "zero_point": q.zero_points[0]} if q else {}
    output["type"] = graph.tensors[node.outputs[0]].type
    runner = KernelRunner(op, [operand(index) for index in node.inputs], **node.options, **output)
    for got, wanted in zip(runner.run(), run_ours(content, [arrays])[0], strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
    assert arenalab.check(runner.trace).faults == []


def test_a_users_kernel_keeps_state_and_can_be_stepped():
    def running_sum(op):
        doubled = op.temporary("doubled", op.input(0).shape, "float32")

        def invoke():
            doubled.write(2 * op.input(0).array)
            op.state.write(op.state.array + doubled.array.sum())
            op.output.write(op.state.array)

        op.output.resize((1,))
        return invoke

    runner = KernelRunner(running_sum, [X], init=lambda op: op.temporary("total", (1,), "float32", persistent=True))
    runner.init_and_prepare()
    assert runner.invoke()[0].tolist() == [30]
    runner.inputs[0][:] = 1
    assert runner.invoke()[0].tolist() == [42]
    assert X[0, 0] == 0
    sentences = [sentence for *_, sentence in narrate(runner.trace)]
    assert any("go to total@0, the persistent buffer" in sentence for sentence in sentences)
    assert sentences[-1] == "Invoke returns, and the caller reads output0."
    assert arenalab.check(runner.trace).faults == []


def asking(count, size=1):
    def kernel(op):
        for number in range(count):
            op.temporary(f"t{number}", (size,), "int8")
        return lambda: None

    return kernel


@pytest.mark.parametrize(
    ("kernel", "init", "message"),
    [
        (asking(13), None, "13 scratch buffers, and Micro allows 12"),
        (asking(1, 10_000), None, "10,000 B in the tail for the scratch buffer of node 0"),
        (lambda op: None, None, "has no invoke"),
        (lambda op: lambda op: None, None, "invoke must take no arguments"),
        (lambda context, node: None, None, "must take one argument, `op`"),
        (asking(0), lambda: None, "init must take one argument, `op`"),
        (asking(0), lambda op: op.temporary("t", (1,), "int8"), "asks for 't' during init"),
        (lambda op: lambda: op.temporary("t", (1,), "int8"), None, "asks for 't' during invoke"),
        (lambda op: lambda: 1 / 0, None, "failed to invoke: ZeroDivisionError"),
    ],
)
def test_a_failure_is_raised_and_ends_the_trace(kernel, init, message):
    runner = KernelRunner(kernel, [X], init=init)
    with pytest.raises(KernelError, match=message):
        runner.run()
    assert message in runner.trace.stopped.reason


def test_twelve_scratch_buffers_are_allowed():
    runner = KernelRunner(asking(12), [X])
    runner.run()
    assert runner.tail_bytes == 80 + 11 * 16


def test_wrong_use():
    with pytest.raises(StateError, match="not prepared"):
        KernelRunner("NEG", [X]).invoke()
    with pytest.raises(UnsupportedError, match="not bool"):
        KernelRunner("TANH", [[True]]).run()
    for arguments, message in [(("Nope", [X]), "no kernel"), (("IF", [X]), "MicroInterpreter"), (("NEG", X), "a list")]:
        with pytest.raises(UsageError, match=message):
            KernelRunner(*arguments)


def test_a_custom_operator_takes_init_data_and_gives_what_the_real_micro_does():
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 2, "use_regular_nms": False}
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.5, "detections_per_class": 3}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    random, op, packed = np.random.default_rng(0), "TFLite_Detection_PostProcess", bytes(flexbuffers.Dumps(options))
    arrays = [random.random(shape, np.float32) for shape in [(1, 20, 4), (1, 20, 3), (20, 4)]]
    g = arenalab.Graph()
    outputs = [TensorSpec(f"y{n}", shape) for n, shape in enumerate([(1, 3, 4), (1, 3), (1, 3), (1,)])]
    inputs = [g.input(f"x{n}", array.shape) for n, array in enumerate(arrays)]
    g.output(*g.op(op, *inputs, outputs=outputs, custom_options=packed))
    [verdict] = judge([Case(g.to_bytes(), (arrays,))])

    late = KernelRunner(op, arrays)
    late.init_and_prepare(packed)
    for runner in (late, KernelRunner(op, arrays, custom_options=options)):
        for got, wanted in zip(runner.run(), verdict.outputs[0], strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-6, strict=True)
        assert arenalab.check(runner.trace).faults == []


def test_a_users_kernel_has_several_outputs_and_reads_its_init_data():
    def divide(op):
        for output in op.outputs:
            output.resize(op.input(0).shape)
        return lambda: [y.write(part) for y, part in zip(op.outputs, divmod(op.input(0).array, op.state), strict=True)]

    for outputs, types in [(2, ["float32"] * 2), ([Output("int8", scale=1.0), Output()], ["int8", "float32"])]:
        runner = KernelRunner(divide, [X[1]], init=lambda op: op.node.custom_options[0], outputs=outputs)
        runner.init_and_prepare(b"\4")
        assert [(y.dtype, y.tolist()) for y in runner.invoke()] == list(zip(types, [[0, 1, 1], [3, 0, 1]], strict=True))
    with pytest.raises(UsageError, match="in its Output"):
        KernelRunner(divide, [X], outputs=[Output()], type="int8")


@pytest.mark.parametrize(("op", "x"), [("GELU", X), ("NEG", X.astype(np.int32))])
def test_it_gives_the_warnings_that_a_model_of_that_node_gets(op, x):
    g = arenalab.Graph()
    g.output(g.op(op, g.input("x", x.shape, x.dtype)))
    runner = KernelRunner(op, [x])
    with pytest.warns(UserWarning, match="Micro cannot run") as caught:
        runner.run()
    assert [str(warning.message) for warning in caught] == arenalab.plan(g, runtime="micro").warnings
    assert any("Micro cannot run" in sentence for *_, sentence in narrate(runner.trace))

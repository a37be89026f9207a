"""Every public argument, with the types that people pass. Each works, or gives the package's own error."""

import inspect
import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import arenalab
from arenalab import Graph, charts, limits
from arenalab.analysis.compare import real
from arenalab.common.errors import UsageError
from arenalab.course import downloads
from arenalab.graph.model import TensorSpec
from arenalab.micro.kernel_runner import Operand, Output
from arenalab.runtime import registry
from arenalab.settings import Settings
from arenalab.trace.events import InvokeFinished
from steppers import unpacked

X = np.ones((1, 4), np.float32)


def odd_values():
    yield from (None, True, np.True_, 0, -1, 10**30, np.int64(1), np.uint8(200), 1.0, 2.5, 1e18, np.nan, np.inf)
    yield from ("1", "", "end", b"1", Path("odd"), [], [1, 0], ["x", None], [1.5, -1], (0, 1), {0, 1}, range(2))
    yield from ((n for n in (1, 0)), {0: 1}, {"x": [1, 4]}, {"x": None}, np.array(1), np.arange(2), X, lambda *_: None)


def tiny():
    g = Graph()
    g.output(g.neg(g.tanh(g.input("x", (1, 4)), name="a"), name="y"))
    g.signature()
    return g


MODEL = arenalab.load(tiny())
PLAN, TRACE = arenalab.plan(MODEL), arenalab.record(MODEL)
DECODER = arenalab.load(arenalab.example("decoder"))
OPTIONS = [field.name for field in fields(Settings)]


def lite():
    made = arenalab.Interpreter(model_content=MODEL)
    made.allocate_tensors()
    return made


def compiled():
    return arenalab.CompiledModel.from_buffer(MODEL)


def buffer():
    return arenalab.TensorBuffer(X.copy())


def micro():
    return arenalab.MicroInterpreter(MODEL, preserve_all_tensors=True)


def runner():
    return arenalab.KernelRunner("NEG", [X])


def with_operand(values=X, scale=None, zero_point=0, axis=0, is_variable=False):
    return arenalab.KernelRunner("ABS", [Operand(values, scale, zero_point, axis, is_variable)])


def with_output(type=None, shape=None, scale=0.5, zero_point=0):
    return arenalab.KernelRunner("QUANTIZE", [X], outputs=[Output(type, shape, scale, zero_point)])


def with_kernel(op="Mine", **arguments):
    @arenalab.kernel(op, **arguments)
    def mine(op):
        op.output.resize(op.input(0).shape)
        return lambda: None

    g = Graph()
    g.output(g.op("Mine", g.neg(g.input("x", (4,)))))
    return arenalab.record(g)


def in_place(inputs=(0,), writes=True):
    return with_kernel(in_place=arenalab.InPlace(inputs, writes))


def with_limit(**assigned):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in assigned.items():
            patch.setattr(limits, name, value)
        return arenalab.record(tiny())


def with_region(region=None, **fields):
    g = Graph()
    g.output(g.conv(g.input("x", (1, 4, 4, 1)), 2))
    return arenalab.in_strips(g, arenalab.Region(**fields) if region is None else region)


def seeded(**arguments):
    g = Graph(**arguments)
    g.output(g.dense(g.input("x", (1, 4)), 2))
    return g


def function(target, /, *more, **good):
    """A case: a function, what makes a good call of it, and the names that it takes besides those that it lists."""
    return pytest.param(target, good, [*named_by(target), *more], id=target.__qualname__)


def method(make, name, /, *more, **good):
    def call(**arguments):
        made = make()
        use(getattr(made, name)(**arguments))
        return made

    target = getattr(make(), name)
    return pytest.param(call, good, [*named_by(target), *more], id=f"{type(make()).__name__}.{name}")


def building(name, /, *more, first=(), **good):
    """A method of Graph. `first` and `good` may name the tensors x, flag and the resource r."""

    def call(**arguments):
        g = Graph()
        own = {"<x>": g.input("x", (1, 4, 4, 1)), "<flag>": g.input("flag", (1,), "bool"), "<r>": g.resource("r", X)}
        arguments = {
            key: own.get(value, value) if isinstance(value, str) else value for key, value in arguments.items()
        }
        leading = [arguments.pop(key) for key in first]
        getattr(g, name)(*leading, **arguments)
        return g

    names = [*first, *(each for each in named_by(getattr(Graph(), name)) if each not in first), *more]
    return pytest.param(call, good, names, id=f"Graph.{name}")


def named_by(target):
    parameters = inspect.signature(target).parameters.values()
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def same(g, x):
    return g.neg(x)


def stepper(made=arenalab.step(MODEL, controls=False)):  # noqa: B008, since making one for each value is slow
    made.clear_breakpoints()
    if made.trace.settings != Settings():
        made.reset()
    return made


def editor():
    made = arenalab.edit(MODEL)
    made.what_if(alignment=16)
    return made


def record_on_micro(**options):
    return arenalab.record(MODEL, **{"runtime": "micro"} | options)


KEY, SIDES = "serving_default", ("input", "output")
QUANTIZATION = ("scale", "zero_point", "axis")
CASES = [
    function(arenalab.load, model=tiny().to_bytes()),
    function(arenalab.plan, model=MODEL),
    function(arenalab.verdict, model=MODEL),
    function(arenalab.record, *OPTIONS, model=MODEL),
    function(record_on_micro, "inputs", *OPTIONS),
    function(arenalab.check, "inputs", "invocations", model=MODEL),
    function(arenalab.why, "inputs", model=MODEL),
    function(arenalab.step, model=MODEL, controls=False),
    function(arenalab.to_html, "alignment", model=MODEL),
    function(arenalab.InputFile, source=b"RIFF"),
    function(arenalab.top_outputs, trace=TRACE),
    function(arenalab.Prompt, tokens="ab"),
    function(arenalab.generate, model=DECODER, prompt="a", new_tokens=1),
    function(arenalab.to_svg, planned=PLAN),
    function(arenalab.to_python, model=MODEL),
    function(Graph().subgraph, name="other"),
    method(tiny, "renumber", numbers=[2, 1, 0]),
    function(arenalab.cut_down, "offsets", model=arenalab.example("alias_overwrite")),
    function(arenalab.edit, "offsets", model=MODEL),
    function(arenalab.compare, a=PLAN, b=TRACE),
    function(arenalab.compare_quantized, original=MODEL, quantized=MODEL),
    function(charts.quantization, errors=arenalab.compare_quantized(MODEL, MODEL)),
    function(arenalab.compare_runtimes, "arena_size", model=MODEL),
    function(arenalab.compare_with_real, "num_threads", model=MODEL),
    function(arenalab.optimize, model=MODEL),
    function(arenalab.in_strips, model=MODEL),
    function(arenalab.target, name="esp32"),
    function(arenalab.target("esp32").derive, name="mine"),
    function(arenalab.target("esp32").beyond_its_memory, needed=1),
    function(arenalab.target("esp32").chips_limit, needed=1),
    function(arenalab.costs, planned=MODEL),
    function(arenalab.to_firmware, "target", "budget", models=MODEL, folder="source", target="esp32"),
    function(arenalab.diagnose, "target", "arena_size", model=MODEL, log="Too many buffers (max is 3)"),
    function(with_region, "region", *named_by(arenalab.Region), first=0, last=0, cuts=[2]),
    function(arenalab.Region, first=0, last=0, cuts=[2]),
    function(arenalab.quantize, model=seeded()),
    function(arenalab.example, name="chain"),
    function(arenalab.exercise, name="floor"),
    function(arenalab.progress),
    function(arenalab.digit, number=7),
    function(arenalab.digit_pad, stepper=arenalab.step(arenalab.example("gated_digits"))),
    function(arenalab.download, name=next(iter(downloads.MODELS))),
    function(arenalab.load_delegate, library="libedgetpu.so.1"),
    function(with_kernel, *named_by(arenalab.kernel)),
    function(in_place),
    function(with_limit, *(name for name, value in vars(limits).items() if type(value) is int)),
    function(charts.trade, optimized=arenalab.optimize(MODEL, split=True)),
    function(charts.layout, planned=PLAN),
    function(charts.live_bytes, planned=PLAN),
    function(charts.animation, planned=PLAN),
    function(charts.planners, "seconds", model=MODEL),
    function(charts.comparison, a=PLAN, b=PLAN),
    function(charts.before_and_after, a=PLAN, b=PLAN),
    function(arenalab.Interpreter, "resize", model_content=MODEL),
    method(lite, "resize_tensor_input", input_index=0, tensor_size=[2, 4]),
    method(lite, "set_tensor", tensor_index=0, value=X),
    method(lite, "get_tensor", tensor_index=0),
    method(lite, "tensor", tensor_index=0),
    method(lite, "get_tensor_details"),
    method(lite, "get_signature_runner"),
    method(lite, "set_custom_allocation_for_tensor", tensor_index=0, buffer=X),
    method(lite, "_get_tensor_details", tensor_index=0),
    method(lite, "_get_op_details", op_index=0),
    method(lambda: lite().get_signature_runner(), "__call__", "x", x=X),
    function(arenalab.CompiledModel, model=MODEL),
    function(arenalab.CompiledModel.from_file, "signature", model_path=MODEL),
    method(compiled, "get_signature_by_index", index=0),
    method(compiled, "get_signature_index", key=KEY),
    *(method(compiled, f"get_{side}_tensor_details", signature_key=KEY) for side in SIDES),
    *(method(compiled, f"get_{side}_buffer_requirements", **{f"{side}_index": 0}) for side in SIDES),
    *(method(compiled, f"create_{side}_buffers", signature_index=0) for side in SIDES),
    method(compiled, "create_input_buffer_by_name", signature_key=KEY, input_name="x"),
    method(compiled, "create_output_buffer_by_name", signature_key=KEY, output_name="y"),
    method(compiled, "resize_input_tensor", input_index=0, dims=[2, 4], strict=False),
    method(compiled, "resize_input_tensor_by_name", signature_key=KEY, input_name="x", dims=[2, 4], strict=False),
    method(compiled, "run_by_name", signature_key=KEY, input_map={"x": buffer()}, output_map={"y": buffer()}),
    method(compiled, "run_by_index", signature_index=0, input_buffers=[buffer()], output_buffers=[buffer()]),
    function(arenalab.TensorBuffer, array=X),
    function(arenalab.TensorBuffer.create_from_host_memory, data_array=X),
    method(buffer, "write", data_array=X),
    method(buffer, "read", num_elements=1, output_dtype=np.float32),
    function(charts.context, planned=DECODER),
    function(arenalab.MicroInterpreter, model_data=MODEL),
    function(arenalab.MicroInterpreter.from_file, "arena_size", model_path=MODEL),
    function(arenalab.MicroInterpreter.from_bytes, "custom_op_registerers", model_data=MODEL),
    method(micro, "set_input", input_data=X, index=0),
    *(method(micro, name, index=0) for name in ("get_output", "get_input_details", "get_output_details")),
    method(micro, "get_tensor", tensor=0),
    method(micro, "GetTensor", tensor_index=0, subgraph_index=0),
    function(arenalab.KernelRunner, "outputs", "custom_options", "type", "shape", "scale", kernel="NEG", inputs=[X]),
    function(with_operand),
    function(with_output),
    method(runner, "set_input", values=X, index=0),
    method(runner, "init_and_prepare"),
    function(seeded, *named_by(Graph)),
    building("input", name="z", shape=(2,), type="int8", scale=0.5),
    building("constant", *QUANTIZATION, values=[1, 2], type="int8", scale=0.5),
    building("variable", name="v", shape=(2,)),
    building("tensor", spec=TensorSpec("t", (1,))),
    building("output", first=["handle"], handle="<x>"),
    building("op", first=["op", "operand"], op="NEG", operand="<x>"),
    building("softmax", "beta", first=["operand"], operand="<x>"),
    building("squeeze", "squeeze_dims", first=["operand"], operand="<x>"),
    building("conv", "stride", "padding", "activation", x="<x>", filters=2),
    building("depthwise", x="<x>"),
    building("deconv", x="<x>", filters=2),
    building("dense", "keep_num_dims", x="<x>", units=2),
    *(building(name, x="<x>") for name in ("max_pool", "average_pool", "upsample", "flatten")),
    building("memory", first=["operand"], operand="<x>", bytes=8),
    building("case", number=0, branches=[lambda g: g.constant(1.0)]),
    building("if_", first=["condition", "then", "otherwise", "x"], condition="<flag>", then=same, otherwise=same, x=X),
    building("while_", first=["condition", "body", "x"], condition=lambda g, x: g.less(x, 0), body=same, x=1.0),
    building("composite", first=["kind", "function", "x"], kind="k", function=same, x="<x>"),
    building("call_once", function=lambda g: None),
    building("resource", name="s", initial=X),
    building("read", resource="<r>"),
    building("assign", resource="<r>", value=X),
    building("signature"),
    building("entry_point", key="k"),
    building("save", path="saved.tflite"),
    method(stepper, "go_to", position=0),
    method(stepper, "break_on", "node", "op", "tensor", "decision", "bytes", "nan"),
    method(stepper, "what_if", "runtime", "invocations"),
    method(stepper, "move", tensor="a", offset=64),
    method(stepper, "open_model", model=tiny().to_bytes()),
    method(stepper, "to_html"),
    method(stepper, "as_page"),
    method(stepper, "step_into"),
    method(lambda: arenalab.step(MODEL, controls=False), "open_inputs", inputs=X),
    method(editor, "apply", "filters", do="delete", node="a"),
    method(editor, "remove", entry=0),
    method(editor, "save", path="edited.tflite"),
    method(editor, "move", tensor="x", offset=640),
    *(method(lambda: PLAN, name) for name in ("to_json", "to_csv")),
    method(lambda: PLAN, "offset", tensor=0),
    method(lambda: TRACE, "state", step=0),
    method(lambda: arenalab.check(TRACE), "fate", tensor=0),
    method(lambda: arenalab.why(TRACE), "about", tensor=0),
    method(lambda: arenalab.why(MODEL, delegate="xnnpack"), "not_delegated", node=0),
]


def use(result):
    """A value that was let in must not fail later either."""
    match result:
        case Graph():
            arenalab.plan(result.to_bytes())
        case arenalab.Interpreter():
            result.allocate_tensors()
        case arenalab.KernelRunner():
            result.run()
        case _ if inspect.isfunction(result):
            result()
        case _ if hasattr(result, "continue_"):
            result.continue_()
        case _ if not hasattr(result, "to_plotly_json"):
            repr(result)


@pytest.fixture
def contained(tmp_path, monkeypatch):
    """Nothing leaves the folder or the process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(downloads, "fetch", lambda url, sha256, path, *_: path)
    monkeypatch.setattr(real, "_ask_child", lambda request, seconds: ({}, f"stopped after {seconds:g} s"))
    monkeypatch.setattr(registry, "_kernels", dict(registry._kernels))
    monkeypatch.setattr(limits, "run_steps", 40)


@pytest.mark.usefixtures("contained")
@pytest.mark.parametrize(("call", "good", "names"), CASES)
def test_an_odd_argument_works_or_is_refused_in_plain_words(call, good, names):
    warnings.simplefilter("ignore", UserWarning)
    warnings.simplefilter("error", RuntimeWarning)
    use(call(**good))
    raw = []
    for name in names:
        for value in odd_values():
            try:
                use(call(**good | {name: value}))
            except arenalab.ArenalabError as error:
                if "\n" in str(error) or len(str(error)) > 600:
                    raw.append(f"{name}={value!r}: {error}")
            except Exception as error:
                raw.append(f"{name}={value!r}: {error!r}")
    assert not raw, "\n".join(raw)


def test_every_public_name_and_method_is_tried():
    through_others = {"charts", "limits", "kernel", "InPlace", "Graph", "Target"}
    tried = {case.id for case in CASES} | through_others
    for name in set(arenalab.__all__) - {"ArenalabError", "OpResolverType", "InterpreterConfig"}:
        assert name in tried
        for method_name, member in inspect.getmembers(getattr(arenalab, name), inspect.isfunction):
            takes_some = len(inspect.signature(member).parameters) > 1
            if inspect.isclass(getattr(arenalab, name)) and takes_some and not method_name.startswith("_"):
                assert f"{name}.{method_name}" in tried


@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        ({"keep": np.array([0, 1])}, {"keep": [0, 1]}),
        ({"keep": (name for name in np.array(["x", "a"]))}, {"keep": ["x", "a"]}),
        ({"keep": None, "offsets": None, "num_threads": None}, {}),
        ({"alignment": "128", "num_threads": np.float32(2)}, {"alignment": 128, "num_threads": 2}),
        ({"resize": {"x": "2x4"}}, {"resize": {"x": (2.0, np.uint8(4))}}),
        ({"order": range(2), "preserve_all_tensors": np.True_}, {"order": [0, 1], "preserve_all_tensors": True}),
        ({"runtime": "micro", "arena_size": 1e6}, {"runtime": "micro", "arena_size": "1,000,000"}),
        ({"runtime": "micro", "scratch": {0: "4k"}}, {"runtime": "micro", "scratch": {0: 4096}}),
    ],
)
def test_an_odd_option_means_what_the_plain_one_does(odd, plain):
    odd, plain = (arenalab.plan(MODEL, **options) for options in (odd, plain))
    assert odd.trace.settings == plain.trace.settings
    assert odd.to_json() == plain.to_json()


@pytest.mark.parametrize(
    "options",
    [{"preserve_all_tensors": "False"}, {"resize": {"x": {2, 4}}}, {"num_threads": 1.5}, {"order": range(10**12)}],
)
def test_what_could_be_misread_is_refused(options):
    with pytest.raises(UsageError, match=f"^{next(iter(options))} cannot be .*\\. Give "):
        arenalab.plan(MODEL, **options)


@pytest.mark.parametrize(
    ("step", "wanted"), [("end", len(TRACE) - 1), (-2, len(TRACE) - 2), ("planned", TRACE.allocated)]
)
def test_a_page_opens_at_a_named_step(step, wanted):
    assert unpacked(arenalab.to_html(TRACE, step=step))["step"] == wanted


def test_endless_invocations_end_with_the_recording(monkeypatch):
    monkeypatch.setattr(limits, "run_steps", 4e1)
    trace = arenalab.record(MODEL, invocations=10**30)
    assert "first 40 steps" in trace.stopped.reason
    assert len(list(trace.events(InvokeFinished))) == 10


def test_a_misspelt_limit_is_refused():
    with pytest.raises(UsageError, match="no limit 'node'"):
        limits.node = 5

"""One script, run against both of Micro's Python interpreters."""

import inspect
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import KernelError, UsageError
from micro_operators import lone

OURS = SimpleNamespace(Interpreter=arenalab.MicroInterpreter, InterpreterConfig=arenalab.InterpreterConfig)
X = np.float32([1, -2])


@pytest.fixture(scope="module")
def real():
    return pytest.importorskip("tflite_micro", reason="tflite-micro has no wheel for this platform").runtime


def script(module, path):
    content, preserving = path.read_bytes(), module.InterpreterConfig.kPreserveAllTensors
    make, from_file, from_bytes = module.Interpreter, module.Interpreter.from_file, module.Interpreter.from_bytes
    yield from (lambda: from_file("absent.tflite"), lambda: from_file(None), lambda: make(None, [], 4096))
    for registerers in ("Name", [("a", "b")], ["Unheard"]):
        yield lambda registerers=registerers: from_bytes(content, registerers)
    for micro in (make(content, [], 4096), from_file(str(path), [], 4096), from_bytes(content, [], 16384, preserving)):
        yield from (lambda micro=micro: micro.set_input([np.float32(1), np.float32(2)], 0), micro.invoke)
        for index in (0, 1, 2, -1, None):
            for call in (micro.get_output, micro.get_input_details, micro.get_output_details):
                yield lambda call=call, index=index: call(index)
            yield lambda micro=micro, index=index: micro.set_input(X, index)
        for wrong in (None, X.astype(float), X[:1], X[None]):
            yield lambda micro=micro, wrong=wrong: micro.set_input(wrong, 0)
        yield from (micro.invoke, micro.print_allocations)
        yield from (lambda micro=micro, index=index: micro.GetTensor(index, 0) for index in range(5))
        yield micro.reset


def outcome(action):
    try:
        return repr(sorted(result.items()) if isinstance(result := action(), dict) else result)
    except (IndexError, ValueError, RuntimeError) as error:
        return next(kind for kind in (IndexError, ValueError, RuntimeError) if isinstance(error, kind))


def test_one_script_does_the_same_with_both(real, tmp_path):
    g = arenalab.Graph()
    x = g.input("x", (2,))
    g.output(g.neg(g.abs(x)), g.sum(x, [0]))
    path = g.save(tmp_path / "model.tflite")
    assert list(map(outcome, script(OURS, path))) == list(map(outcome, script(real, path)))


def test_every_method_and_argument_is_there(real):
    for name, member in inspect.getmembers(real.Interpreter, inspect.isfunction):
        wanted = list(inspect.signature(member).parameters)
        assert list(inspect.signature(getattr(OURS.Interpreter, name)).parameters)[: len(wanted)] == wanted


@pytest.mark.parametrize("size", [None, 100_000, 100_003, 100_008])
@pytest.mark.parametrize("name", ["keyword_spotter", "counter", "loop", "SVDF", "MEAN", "BATCH_MATMUL"])
def test_the_allocations_are_printed_alike(real, name, size, capfd):
    g = lone(name, "int8") if name.isupper() else arenalab.example(name)
    g.description = "Padded, so that ten times the file is room enough. " * 20
    real.Interpreter.from_bytes(g.to_bytes(), arena_size=size).print_allocations()
    wanted = capfd.readouterr().err.splitlines()
    OURS.Interpreter.from_bytes(g.to_bytes(), arena_size=size).print_allocations()
    assert capfd.readouterr().out.splitlines() == wanted
    assert len(wanted) >= 7


def test_micros_own_config_is_accepted(real, chain):
    micro = arenalab.MicroInterpreter(chain, intrepreter_config=real.InterpreterConfig.kPreserveAllTensors)
    assert micro.GetTensor(0, 0)["shape"].tolist() == [1, 64]


def test_arenalabs_own_names_work_too(counter, tmp_path):
    content, path = counter.to_bytes(), counter.save(tmp_path / "counter.tflite")
    make = arenalab.MicroInterpreter
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        made = [make(model_content=content, arena_size=4096, resource_variables=3)]
        made += [make(model_path=path, arena_size=4096, resource_variables=3)]
        made += [make.from_file(model_path=path, arena_size=4096, resource_variables=3)]
    assert len({(micro.arena.size, micro.arena_used_bytes()) for micro in made}) == 1
    assert made[0].arena_used_bytes() == make(content, [], 4096).arena_used_bytes() + 2 * 40
    with pytest.raises(KernelError, match="no table"):
        make(content, resource_variables=0)
    with pytest.raises(UsageError):
        made[0].get_output(1)

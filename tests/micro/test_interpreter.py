import numpy as np
import pytest

import arenalab
from arenalab.common.errors import KernelError, StateError, UsageError
from arenalab.graph.model import TensorId, TensorSpec
from arenalab.micro.operators import resource_variables as rv
from arenalab.runtime.tensor import Tensor

X = np.linspace(-1, 1, 64, dtype=np.float32).reshape(1, 64)


def test_it_runs_in_the_smallest_arena_and_overwrites_its_input(chain, capsys):
    plan = arenalab.plan(chain, runtime="micro")
    micro = arenalab.MicroInterpreter.from_bytes(chain.to_bytes())
    assert micro.arena.size == plan.smallest_arena_bytes
    micro.set_input(X, 0)
    micro.invoke()
    first = micro.get_output(0)
    assert micro.arena[plan.offset("y") :][:256].tobytes() == first.tobytes()
    micro.invoke()
    assert not np.array_equal(micro.get_output(0), first)
    micro.print_allocations()
    assert "Arena allocation head 512 bytes" in capsys.readouterr().out
    assert micro.get_input_details(0)["shape"].tolist() == [1, 64]


def test_only_surviving_tensors_can_be_read(chain):
    with pytest.raises(StateError, match=r"keep=\['x'\]"):
        arenalab.MicroInterpreter(chain).get_tensor("x")
    micro = arenalab.MicroInterpreter(chain, keep=["x"])
    micro.set_input(X, 0)
    micro.invoke()
    np.testing.assert_array_equal(micro.get_tensor("x"), X)


def test_wrong_use(chain):
    micro = arenalab.MicroInterpreter(chain)
    for call, message in [
        (lambda: micro.set_input(X.astype(float), 0), "Got value of type float64"),
        (lambda: micro.set_input(X[0], 0), r"Got \[64\] but expected \[1, 64\]"),
        (lambda: micro.get_output(-1), "no output -1"),
        (arenalab.MicroInterpreter, "Give the model once"),
        (lambda: arenalab.MicroInterpreter(chain, resource_variables=-1), "0 or more"),
    ]:
        with pytest.raises(UsageError, match=message):
            call()
    with pytest.raises(KernelError, match="whole shortfall"):
        arenalab.MicroInterpreter(chain, arena_size=1000)


def test_it_warns_of_an_operator_that_micro_lacks():
    g = arenalab.Graph()
    g.output(g.gelu(g.input("x", (2,))))
    with pytest.warns(UserWarning, match=r"Micro cannot run node 0 \(GELU\)"):
        arenalab.MicroInterpreter(g)


def test_the_table_of_variables_can_be_too_small(counter):
    with pytest.raises(KernelError, match=r"VAR_HANDLE.*there is no table"):
        arenalab.MicroInterpreter(counter, resource_variables=0)


def tensor(values, type="int8", **quantization):
    handle = arenalab.Graph().constant(values, type, **quantization)
    made = Tensor(TensorId(0, 0), TensorSpec("t", handle.shape, type, handle.spec.quantization))
    made.data = np.array(values, type)
    return made


def memory(bytes):
    return np.empty(bytes, np.uint8)


def test_ids_go_by_container_and_name():
    table = rv.ResourceVariables(3)
    keys = [("a", "x"), ("b", "x"), (None, "x"), ("b", "x"), (None, "y"), ("a", "y")]
    assert [table.create_id_if_none_found(*key) for key in keys] == [0, 1, 0, 1, 2, 2]
    with pytest.raises(rv.TableFull):
        table.create_id_if_none_found("c", "x")


def test_allocate_once_then_read_assign_and_reset():
    table, out = rv.ResourceVariables(1), tensor([0, 0])
    id = table.create_id_if_none_found(None, "x")
    table.allocate(id, tensor([1, 2], scale=1.0, zero_point=-7), memory)
    table.read(id, out)
    assert out.array.tolist() == [-7, -7]
    table.assign(id, tensor([3, 4]))
    table.allocate(id, tensor([1, 2, 3]), memory)
    table.read(id, out)
    assert out.array.tolist() == [3, 4]
    table.reset_all()
    table.read(id, out)
    assert out.array.tolist() == [-7, -7]


def test_each_misuse_of_a_variable_has_its_own_error():
    table, value = rv.ResourceVariables(1), tensor([1, 2])
    with pytest.raises(rv.UnknownVariable):
        table.read(0, value)
    id = table.create_id_if_none_found(None, "x")
    with pytest.raises(rv.NotAllocated, match="assigned before it is allocated"):
        table.assign(id, value)
    table.allocate(id, value, memory)
    with pytest.raises(rv.SizeMismatch, match="holds 2 B, but 3 B are assigned"):
        table.assign(id, tensor([1, 2, 3]))

"""The ten questions of docs/debugging.md, each answered in one call."""

import numpy as np
import pytest

import arenalab
from arenalab.common.errors import KernelError, StateError, UsageError
from arenalab.trace.events import Invoked
from flawed import X, alias_hole, chain, residual, stateful, with_offline_plan

both_runtimes = pytest.mark.parametrize("runtime", ["lite", "micro"])


def small_cnn():
    g = arenalab.Graph()
    b = g.conv(g.conv(g.input("image", (1, 16, 16, 3)), 8, name="a"), 8, name="b")
    g.output(g.dense(g.reshape(g.max_pool(b, name="c"), [1, 512]), 4))
    return g


def counter():
    g = arenalab.Graph()
    total = g.resource("total", np.zeros(X.shape, np.float32))
    y = g.add(g.input("x", X.shape), g.read(total), name="y")
    g.assign(total, y)
    g.output(y)
    return g


def test_1_how_large():
    plan = arenalab.plan(small_cnn(), runtime="micro")
    smallest = plan.smallest_arena_bytes
    arenalab.MicroInterpreter(model_content=small_cnn(), arena_size=smallest)
    with pytest.raises(KernelError):
        arenalab.MicroInterpreter(model_content=small_cnn(), arena_size=smallest - 1)
    assert plan.head_bytes == 2 * 16 * 16 * 8 * 4
    assert arenalab.plan(small_cnn(), runtime="micro", pointer_bits=32).tail_bytes < plan.tail_bytes
    assert arenalab.plan(small_cnn(), runtime="micro", scratch={1: 4096}).head_bytes == plan.head_bytes + 4096
    assert arenalab.plan(small_cnn()).arena_bytes == 3072 + 2 * 8192 + 73728


def test_2_an_allocation_error():
    smallest = arenalab.plan(small_cnn(), runtime="micro").smallest_arena_bytes
    text = str(arenalab.why(small_cnn(), runtime="micro", arena_size=2000))
    assert "temporary section" in text and "node 0 (CONV_2D)" in text and f"{smallest - 2000:,} B" in text


def test_3_what_can_shrink():
    lite, micro = (arenalab.why(small_cnn(), runtime=runtime) for runtime in ("lite", "micro"))
    assert "node 1 (CONV_2D), with 93,184 B alive: im2col@1 (73,728 B)" in lite.peak().text
    assert "1×16×16 output positions × 3×3 window × 8 channels × 4 B" in lite.peak().text
    assert "node 1 (CONV_2D), with 16,384 B alive: a (8,192 B) and b (8,192 B)" in micro.peak().text
    assert all("repacking cannot help" in why.floor().text for why in (lite, micro))


def test_4_why_the_runtimes_disagree():
    comparison = arenalab.compare_runtimes(small_cnn())
    differences = {item.what: item.difference for item in comparison.items}
    assert (differences["temporaries"], differences["input lifetimes"]) == (-73728, -3072)
    assert sum(differences.values()) == comparison.difference


@both_runtimes
def test_5_why_an_intermediate_is_garbage(runtime):
    why = arenalab.why(chain(6), runtime=runtime, inputs=X)
    answer = why.garbage("t0")
    assert "t0 is computed right, but then node 2 (NEG) reuses its bytes for t2" in answer.text
    assert isinstance(why.trace.steps[answer.step].event, Invoked)
    np.testing.assert_array_equal(why.trace.state(answer.step - 1).tensors[answer.tensor].value.array, -X)
    assert ("alone costs 64 B" if runtime == "lite" else "alone costs nothing") in why.price_of_keeping("t0").text


@both_runtimes
def test_6_why_preserving_changes_the_result(runtime):
    runs = (arenalab.record(alias_hole(), runtime=runtime, preserve_all_tensors=keep) for keep in (True, False))
    comparison = arenalab.compare(*runs)
    assert comparison.outputs_hold == (runtime == "micro")
    wanted = "kernels or a delegate" if runtime == "micro" else "LiteRT's rule let d take the bytes of c"
    assert wanted in str(comparison)


def test_7_why_a_second_run_differs():
    assert arenalab.why(chain()).second_run().text.startswith("It does not")
    text = arenalab.why(chain(), runtime="micro").second_run().text
    assert "x does not survive: node 1 (NEG) writes t1 over it" in text and "overwrites the output t3" in text
    doubling = arenalab.Graph()
    doubling.output(doubling.mul(doubling.mul(doubling.input("x", X.shape), 2.0), 2.0))
    assert "does not survive" in arenalab.why(doubling, runtime="micro").second_run().text
    micro = arenalab.MicroInterpreter(model_content=doubling)
    micro.set_input(X, 0)
    micro.invoke()
    micro.invoke()
    np.testing.assert_array_equal(micro.get_output(0), 16 * X)


@both_runtimes
def test_7_carried_state(runtime):
    assert "1 variable tensor, 64 B" in arenalab.why(stateful(), runtime=runtime).second_run().text
    assert "1 resource variable, 64 B" in arenalab.why(counter(), runtime=runtime).second_run().text


def test_8_why_a_resize_fails():
    text = str(arenalab.why(small_cnn(), resize={"image": (1, 20, 20, 3)}))
    assert "Node 3 (RESHAPE)" in text and "[1, 10, 10, 8]" in text and "= [1, 512]" in text
    with pytest.raises(UsageError, match="Micro cannot resize"):
        arenalab.why(small_cnn(), runtime="micro", resize={"image": (1, 20, 20, 3)})


def test_8_what_a_resize_moves():
    g = arenalab.Graph()
    g.output(g.where(g.greater(g.input("x", (64,)), 0.0, name="mask"), name="positions"))
    comparison = arenalab.compare(arenalab.plan(g), arenalab.plan(g, resize={"x": (128,)}))
    assert [move[:5] for move in comparison.moves] == [("x", 0, 0, 256, 512), ("mask", 256, 512, 64, 128)]
    assert comparison.sized_at_run_time == ["positions"]


def test_9_a_live_reference():
    interpreter = arenalab.Interpreter(model_content=chain().to_bytes())
    interpreter.allocate_tensors()
    view = interpreter.tensor(0)()
    with pytest.raises(StateError, match=r"view of .*x.*\.copy\(\).*notebook"):
        interpreter.invoke()
    del view
    interpreter.invoke()
    micro = arenalab.MicroInterpreter(model_content=chain())
    output = micro.get_output(0)
    micro.invoke()
    assert not np.shares_memory(output, micro.arena)


@both_runtimes
def test_10_a_stateful_model(runtime):
    home = "the tail" if runtime == "micro" else "heap blocks outside the arenas"
    assert f"1 resource variable, 64 B in {home}: total" in arenalab.why(counter(), runtime=runtime).state().text
    assert "no state" in arenalab.why(chain(), runtime=runtime).state().text


def test_10_an_offline_plan():
    sound, broken = (with_offline_plan(residual(), {"a": 0, "c": offset}) for offset in (64, 32))
    text = arenalab.why(sound, runtime="micro").offline_plan().text
    assert "fixes 2 offsets (a at 0 and c at 64) and leaves 3" in text and text.endswith("No live tensors collide.")
    assert "Live tensors collide" in arenalab.why(broken, runtime="micro").offline_plan().text
    assert "only Micro reads" in arenalab.why(broken).offline_plan().text

from xml.etree import ElementTree

import comm
import pytest

import arenalab
from arenalab import charts
from arenalab.common import wording

HOSTILE = "</script><img src=x onerror=alert(1)>"[:27]


@pytest.fixture(scope="module")
def tour():
    return arenalab.plan(arenalab.example("tour"))


def rectangles(traces):
    bars = [bar for bar in traces if bar.type == "bar" and bar.name != "moved"]
    return {(text, base, size) for bar in bars for text, base, size in zip(bar.text, bar.base, bar.y, strict=True)}


def expected(plan):
    return {(block.label, block.offset, block.bytes) for block in plan.layout.blocks}


def test_the_layout_chart_has_a_bar_for_each_allocation(tour):
    assert rectangles(charts.layout(tour).data) == expected(tour)


def test_live_bytes_stack_up_to_the_floor(tour):
    tensors, temporaries, high_water, _ = charts.live_bytes(tour).data
    assert max(a + b for a, b in zip(tensors.y, temporaries.y, strict=True)) == tour.floor_bytes
    assert high_water.y[0] == tour.arena_bytes


def test_the_animation_adds_a_tensor_a_frame(tour):
    frames = charts.animation(tour).frames
    assert [len(rectangles(frame.data)) for frame in frames[:-1]] == list(range(len(tour.layout.blocks) + 1))
    assert "goes to offset" in frames[1].layout.title.text


def test_before_and_after_runs_from_one_plan_to_the_other(tour):
    other = arenalab.plan(arenalab.example("tour"), planner="no_reuse")
    frames = charts.before_and_after(tour, other).frames
    assert (rectangles(frames[0].data), rectangles(frames[-1].data)) == (expected(tour), expected(other))


def test_a_comparison_outlines_only_what_moved(tour):
    other = arenalab.plan(arenalab.example("tour"), offsets={"a": 4096})
    assert [bar.base for bar in charts.comparison(tour, other).data if bar.name == "moved"] == [(192,), (4096,)]


def test_planners_are_ranked():
    (ranking,) = charts.planners(arenalab.example("fragmented")).data
    assert ranking.y[0] == "no reuse"
    assert list(ranking.x) == sorted(ranking.x, reverse=True)
    assert ranking.x[-1] < arenalab.plan(arenalab.example("fragmented")).arena_bytes


def test_names_stay_text():
    g = arenalab.Graph("<b>model")
    g.output(g.neg(g.input(HOSTILE, (64,)), name="bell\x07"))
    plan = arenalab.plan(g)
    assert HOSTILE in "".join(ElementTree.fromstring(arenalab.to_svg(plan)).itertext())
    figure = charts.layout(plan)
    assert "<img" not in "".join(figure.data[0].text + figure.data[0].hovertext)
    assert "<b>" not in figure.layout.title.text
    assert "\x07" not in str(plan)


def test_a_page_tells_nothing_of_the_machine_that_made_it():
    assert arenalab.__path__[0] not in arenalab.to_html(arenalab.example("tour"))


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("dense/BiasAdd", "dense/BiasAdd"),
        ("model/activation_3/Relu;model/conv2d_3/BiasAdd;model/conv2d_3/Conv2D", "activation_3/Relu"),
        ("model/batch_normalization_2/FusedBatchNormV3;model/conv2d_2/BiasAdd", "batch_normalization_2"),
        ("x" * 300 + "_17", "x" * 18 + "…" + "x" * 6 + "_17"),
    ],
)
def test_converter_names_are_shortened(name, short):
    assert wording.short_name(name) == short


def test_tensors_that_an_offline_plan_shares_count_once():
    g = arenalab.Graph()
    g.output(g.neg(g.reshape(g.neg(g.input("x", (64,))), [8, 8])))
    after = arenalab.optimize(g).after
    assert after.floor_bytes == after.head_bytes < arenalab.plan(g, runtime="micro").head_bytes


def test_a_linked_chart_has_its_data_when_its_widget_opens(monkeypatch):
    """A browser that is still loading Plotly misses whatever is sent later."""
    readers = arenalab.example("digits"), arenalab.example("digits_int8")
    errors, opened, create = arenalab.compare_quantized(*readers, arenalab.digit(7)), [], comm.create_comm
    stepper = arenalab.step(errors.trace)
    monkeypatch.setattr(comm, "create_comm", lambda **given: opened.append(given["data"]["state"]) or create(**given))
    arenalab.charts.quantization(errors, stepper)
    assert [len(state["_widget_data"]) for state in opened] == [3]

"""`optimize` with strips: the search, the budget, the proof and the report."""

import json
from dataclasses import replace

import pytest

import arenalab
from arenalab import Region
from arenalab.cli import main
from arenalab.common.errors import UsageError
from arenalab.graph.flatbuffer.writer import write
from arenalab.optimizer import splitter
from arenalab.optimizer.strips.proof import computes_the_same
from arenalab.optimizer.strips.reach import Reach
from convolutional import TYPES, convolutional, random_regions
from judges import real_lite, run_real
from micro_judge import Case, judge, random_runs


def bulging():
    """Wide maps between a small input and a small output."""
    g = arenalab.Graph("bulging")
    wide = g.conv(g.conv(g.input("x", (1, 32, 16, 1)), 12, name="a"), 12, name="b")
    g.output(g.dense(g.reshape(g.conv(wide, 2, stride=2), (1, -1)), 4))
    return arenalab.load(g.to_bytes())


def split(model, **options):
    return arenalab.optimize(
        model,
        **{"split": True, "target": "python", "reuse_inputs": True, "seconds": 120, "on_progress": lambda _: None}
        | options,
    )


MODEL = bulging()


@pytest.fixture(scope="module")
def smallest():
    return split(MODEL)


def as_bytes(arrays):
    return [array.tobytes() for array in arrays]


@pytest.mark.parametrize("type", TYPES)
def test_random_graphs_fit_the_stated_arena_and_compute_the_same_on_both_real_runtimes(type):
    results = [split(write(convolutional(seed, type, layers=4)), seconds=6) for seed in (0, 3, 4, 5)]
    assert any(result.strips for result in results)
    for result in results:
        old, new, arena = result.before.trace.model.content, result.content, result.after.smallest_arena_bytes
        runs = random_runs(old, 1)
        before, after = judge([Case(old, runs), Case(new, runs, (arena,))])
        assert as_bytes(after.outputs[0]) == as_bytes(before.outputs[0]) and after.works[arena]
        assert as_bytes(run_real(real_lite(new), runs[0])) == as_bytes(run_real(real_lite(old), runs[0]))
        assert arena <= result.before.smallest_arena_bytes and "failed its check" not in str(result)


def test_strips_go_below_the_floor_within_the_cap(smallest):
    plain, new = smallest.plain, arenalab.load(smallest.content)
    assert plain.proven and smallest.after.smallest_arena_bytes < plain.after.smallest_arena_bytes / 2
    assert arenalab.plan(new).multiply_accumulates <= 1.25 * arenalab.plan(MODEL).multiply_accumulates
    assert sum(smallest.savings.values()) == smallest.saved_bytes
    assert smallest.added_flash_bytes == len(smallest.content) - len(MODEL.content)
    assert {"CONCATENATION", "SLICE"} <= set(smallest.new_operators) and "resolver needs CONC" in str(smallest)
    assert not arenalab.check(new, runtime="micro").faults
    assert json.loads(json.dumps(smallest.to_dict()))["strips"]["regions"][0]["first"] == 0


def test_a_lower_cap_gives_less_work_and_a_larger_arena(smallest):
    capped = split(MODEL, extra_work="10%")
    assert capped.strips.extra_work <= 0.1 < smallest.strips.extra_work
    assert capped.after.smallest_arena_bytes > smallest.after.smallest_arena_bytes
    with pytest.raises(UsageError, match="25%"):
        split(MODEL, extra_work=25)


def test_on_a_cortex_m4_the_cap_is_on_instructions():
    model = arenalab.quantize(MODEL)
    result = split(model, target="cortex-m4", extra_work="15%")
    before, after = (arenalab.costs(each, target="cortex-m4").instructions for each in (model, result.content))
    assert result.strips.extra_work == pytest.approx(after / before - 1) and after <= 1.15 * before
    assert "more instructions" in str(result)


def test_with_no_target_strips_break_no_board():
    g = arenalab.Graph()  # a strip of one row would reach a faulty routine of the M55's
    g.output(g.conv(g.conv(g.input("x", (1, 6, 8, 1)), 256, 1), 4, (1, 3), stride=2, padding="valid"))
    model = arenalab.quantize(g)
    assert not arenalab.verdict(split(model).content, target="cortex-m55")
    assert arenalab.verdict(split(model, target=None).content, target="cortex-m55")


def test_advice_offers_the_reference_kernels_when_a_vendors_scratch_is_the_trouble():
    g = arenalab.Graph()
    g.output(g.conv(g.input("x", (1, 4, 4, 128)), 128))
    verdict = arenalab.verdict(model := arenalab.quantize(g), "64 KiB", target="esp32-s3")
    [saving] = [each for each in verdict.savings if each.lever == "kernels"]
    assert verdict.needed_bytes - saving.bytes == arenalab.plan(model, target="esp32-reference").needed_bytes
    assert "larger stride" not in str(verdict)


def test_a_budget_takes_the_least_that_is_enough(smallest):
    whole, least = smallest.before.smallest_arena_bytes, smallest.after.smallest_arena_bytes
    roomy, between, tight = (
        split(MODEL, split=None, overlap=False, budget=size) for size in (whole, (whole + least) // 2, 3000)
    )
    assert roomy.verdict and roomy.strips is None
    assert between.verdict and between.strips.extra_work < smallest.strips.extra_work
    assert not tight.verdict and tight.after.smallest_arena_bytes == least
    assert f"{least - 3000:,} B over" in str(tight) and "Each adds to the tail" in str(tight)
    assert split(MODEL, split=False, budget=3000).strips is None


def test_the_command_line_exits_1_unless_it_fits(tmp_path, capsys):
    (tmp_path / "m.tflite").write_bytes(MODEL.content)
    words = ["optimize", str(tmp_path / "m.tflite"), "-o", str(tmp_path / "out.tflite"), "--overwrite", "--budget"]
    assert (main([*words, "40k", "--no-split"]), main([*words, "40k"])) == (1, 0)
    assert "strips of rows" in capsys.readouterr().out
    assert arenalab.verdict(tmp_path / "out.tflite", "40k", runtime="micro")


def test_the_advice_of_a_plan_points_to_strips():
    [saving] = [s for s in arenalab.verdict(MODEL, "20k", runtime="micro").savings if s.lever == "split"]
    assert "--split" in saving.text and saving.bytes > 10_000


@pytest.mark.parametrize("options", [{"target": "esp32-s3"}, {"target": "cortex-m4"}, {"scratch": {1: 2000, 4: 64}}])
def test_scratch_is_counted_for_every_copy(options):
    result = split(arenalab.quantize(MODEL), **options)
    new, scratch = arenalab.load(result.content), result.after.trace.settings.scratch
    again = arenalab.plan(new, runtime="micro", **options | {"scratch": scratch})
    assert result.strips and again.needed_bytes == result.after.needed_bytes < result.before.needed_bytes
    if "scratch" in options:
        assert sorted(scratch.values()) == [64] + [2000] * result.strips.regions[0].strips


def test_a_model_that_cannot_gain_is_left_alone_with_the_reason():
    g = arenalab.Graph()
    g.output(g.dense(g.input("x", (1, 64)), 64))
    result = split(g)
    assert result.content == g.to_bytes() and "node 0 (FULLY_CONNECTED) is at the peak" in str(result)
    assert split(MODEL, seconds=0).strips is None and str(split(MODEL, seconds=0)).startswith("Time ran out")


@pytest.mark.parametrize("type", TYPES)
def test_the_proof_accepts_every_sound_rewrite(type):
    for seed in range(12):
        model = arenalab.load(convolutional(seed, type))
        regions = random_regions(model, seed)
        assert computes_the_same(model, arenalab.in_strips(model, *regions), regions), seed


def test_the_proof_refuses_a_halo_that_is_too_thin(monkeypatch):
    region, reach = Region(0, 1, [16]), Reach.needs
    monkeypatch.setattr(Reach, "needs", lambda self, rows: reach(self._replace(span=1, before=0), rows))
    assert not computes_the_same(MODEL, arenalab.in_strips(MODEL, region), [region])


def test_a_rewrite_that_computes_something_else_is_never_written(monkeypatch):
    def spoiled(model, *regions):
        new = arenalab.in_strips(model, *regions)
        clipped = {"fused_activation_function": "RELU6"}
        nodes = [replace(n, options=n.options | clipped) if n.op == "CONV_2D" else n for n in new.main.nodes]
        return replace(new, subgraphs=(replace(new.main, nodes=tuple(nodes)),))

    monkeypatch.setattr(splitter, "in_strips", spoiled)
    monkeypatch.setattr(splitter, "MOST_ATTEMPTS", 2)
    result = split(MODEL)
    assert result.strips is None and "gave other outputs" in str(result)


def test_the_chart_shows_the_trade_and_the_choice(smallest):
    curve, chosen = arenalab.charts.trade(smallest).data
    assert list(curve.y) == sorted(curve.y, reverse=True) and list(curve.x) == sorted(curve.x) and len(curve.x) > 2
    assert chosen.y == (smallest.after.smallest_arena_bytes,)


def test_the_stepper_marks_the_halo(browser, tmp_path):
    new = arenalab.in_strips(MODEL, Region(0, 2, [8]))
    arenalab.to_html(new, tmp_path / "page.html", runtime="micro", step=-1)
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    page.wait_for_selector(".al-plot .al-halo")
    boxes = page.eval_on_selector_all(".al-plot .al-box", "all => all.map((e) => e.item.box)")
    number = next(n for n, spec in enumerate(new.main.tensors) if spec.name == "a[0:20]")
    tensor, halo = (next(b for b in boxes if b["key"] == key) for key in ("tensor 0 a[0:20]", f"halo {number} 1"))
    assert (halo["y1"], halo["y1"] - halo["y0"]) == (tensor["y1"], 4 * 16 * 12 * 4)  # four rows of floats
    assert "halo" in page.inner_text(".al-legend")

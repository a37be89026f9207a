"""Prices, comparisons and charts all quote a plan's `needed_bytes`, and claim nothing about unmodelled rounding."""

import pytest

import arenalab

SETTINGS = [{}, {"delegate": "xnnpack"}, {"runtime": "micro"}, {"target": "cortex-m4"}]


@pytest.fixture(scope="module")
def tour():
    return arenalab.quantize(arenalab.example("tour")).build()


@pytest.mark.parametrize("options", SETTINGS)
def test_a_price_is_the_change_in_the_total(tour, options):
    tensor = tour.main.nodes[0].outputs[0]
    said = arenalab.why(tour, **options).price_of_keeping(tensor).text
    for change in ({}, {"keep": [tensor]}, {"preserve_all_tensors": True}):
        assert f"{arenalab.plan(tour, **options, **change).needed_bytes:,} B" in said


@pytest.mark.parametrize("options", SETTINGS[1:])
def test_comparisons_lead_with_the_total(tour, options):
    plans = arenalab.plan(tour), arenalab.plan(tour, **options)
    total, *parts, _ = arenalab.compare(*plans).sizes
    assert total == ("total", *(plan.needed_bytes for plan in plans))
    assert sum(part.after for part in parts) == total.after
    titles = [note.text for note in arenalab.charts.comparison(*plans).layout.annotations]
    assert titles[1].startswith(f"after: {total.after:,} B in all")
    assert f"({total.after:,} B in all)" in arenalab.charts.layout(plans[1]).layout.title.text


@pytest.mark.parametrize("options", [{}, {"delegate": "xnnpack"}])
def test_the_runtimes_are_compared_in_their_totals(options):
    counter = arenalab.example("counter")
    found = arenalab.compare_runtimes(counter, **options)
    assert sum(item.lite for item in found.items) == arenalab.plan(counter, **options).needed_bytes


@pytest.mark.parametrize(
    ("a", "b", "holds"),
    [
        ({"delegate": "xnnpack"}, {"runtime": "micro"}, True),
        ({"runtime": "micro"}, {"target": "cortex-m4"}, True),
        ({}, {"kernels": "reference"}, None),
        ({"runtime": "micro"}, {"target": "esp32-s3"}, None),
        ({"runtime": "micro"}, {"target": "cortex-m-reference"}, True),
        ({"target": "cortex-m4"}, {"target": "cortex-m4", "planner": "no_reuse"}, True),
    ],
)
def test_outputs_are_said_to_hold_only_where_the_rounding_is_known(tour, a, b, holds):
    found = arenalab.compare(arenalab.record(tour, **a), arenalab.record(tour, **b))
    assert found.outputs_hold is holds
    assert ("The outputs hold" in str(found)) == bool(holds)
    assert ("is not modelled" in str(found)) == (holds is None)

"""Delegation in the stepper, and the chart of a quantized model's errors, as a browser shows them."""

import json
import re

import numpy as np
from playwright.sync_api import expect

import arenalab
from arenalab.trace import delegate_events as e
from steppers import unpacked


def test_the_graph_pane_shows_each_answer_and_leads_to_it(exported):
    g = arenalab.Graph()
    a = g.abs(g.input("x", (1, 64)))
    g.output(g.add(g.op("<b>odd</b>", a), g.neg(a)))
    trace = arenalab.record(g, delegate="xnnpack")
    [(refused, _)], [(finished, _)] = trace.events(e.NodeRefused), trace.events(e.DelegationFinished)
    page = exported(trace, step=finished)
    expect(page.locator(".al-node .al-subset")).to_have_text(["0", "1", "0", "2"])
    expect(page.locator(".al-node.al-taken")).to_have_count(3)
    expect(page.locator(".al-node.al-left")).to_have_attribute("title", re.compile("XNNPACK has no <b>odd</b>"))
    page.locator(".al-node.al-left").click()
    expect(page.locator(".al")).to_have_attribute("data-step", str(refused))
    expect(page.locator(".al-node.al-taken")).to_have_count(1)


def test_an_exported_page_shows_values_inside_a_partition_but_no_weights():
    g = arenalab.Graph()
    weights = g.neg(g.abs(np.ones((1, 4), "float32"), name="unpacked"), name="weights")
    g.output(g.add(g.tanh(g.input("x", (1, 4)), name="inside"), weights, name="y"), weights)
    data = json.loads(unpacked(arenalab.to_html(g, delegate="xnnpack", values=True))["drawing"])
    assert {data["tensors"][value["tensor"]]["label"] for value in data["values"]} == {"x", "inside", "y"}


def test_a_click_on_the_error_chart_moves_the_stepper(lab):
    setup = """import arenalab
g = arenalab.Graph()
g.output(g.dense(g.conv(g.conv(g.input("x", (1, 8, 8, 1)), 4), 4, name="second"), 2))
errors = arenalab.compare_quantized(g, arenalab.quantize(g))
stepper = arenalab.step(errors.trace)"""
    page = lab.run(setup, "arenalab.charts.quantization(errors, stepper)", "stepper")
    expect(page.locator(".al")).to_have_attribute("data-step", "0", timeout=60_000)
    bar = page.locator(".barlayer .point").nth(2)
    bar.scroll_into_view_if_needed()
    bar.hover(force=True)
    expect(page.locator(".hoverlayer")).to_contain_text("second")
    bar.click(force=True)
    expect(page.locator(".al")).to_have_attribute("data-decision", "invoked")
    expect(page.locator(".al-inspector header")).to_contain_text("second")
    page.close()

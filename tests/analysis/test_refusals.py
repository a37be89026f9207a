"""Whether a model runs at all, judged by the real runtimes. `refusal_sweep.py` tries every form; this, a sample."""

import random
from dataclasses import replace

import numpy as np
import pytest

import arenalab
from arenalab.cli import main
from arenalab.graph.flatbuffer.writer import write
from arenalab.graph.model import TensorSpec
from node_forms import OPERATORS, WEIGHTS, Form, forms_of, inputs_of, model_of
from refusal_judge import outcomes
from refusal_sweep import opinion, sweep


def test_a_sample_of_every_operators_forms_is_judged_as_the_real_runtimes_judge_it():
    rng = random.Random(0)
    findings = list(sweep([rng.choice(list(forms_of(op))) for op in OPERATORS]))
    assert not [(runtime, form, why) for runtime, form, finding, why in findings if finding.isupper()]
    assert {"both run", "both refuse"} <= {finding for _, _, finding, _ in findings}


def test_hybrid_weights_with_a_zero_point():
    forms = [form for op in WEIGHTS for form in forms_of(op) if form.variation == "hybrid with a zero point"]
    findings = {(runtime, form.op): finding for runtime, form, finding, _ in sweep(forms)}
    assert findings["reference", "FULLY_CONNECTED"] == "both refuse"
    assert not {key: finding for key, finding in findings.items() if finding.isupper()}


def test_micros_limits_on_rank():
    most = {"L2_NORMALIZATION": 4, "PRELU": 4, "TRANSPOSE": 5, "PAD": 5, "CONCATENATION": 6}
    models = [model_of(Form(op, "float32", rank + more)) for op, rank in most.items() for more in (0, 1)]
    cases = [(write(model), inputs_of(model)) for model in models]
    assert [outcome.runs for outcome in outcomes("micro", cases)] == [True, False] * len(most)
    assert [opinion(content, "micro")[0] for content, _ in cases] == ["runs", "does not run"] * len(most)


def negation(version=1, unused=()):
    g = arenalab.Graph()
    g.output(g.neg(g.input("x", (1, 4))))
    model = g.build()
    nodes = (replace(model.main.nodes[0], version=version),)
    return write(replace(model, subgraphs=(replace(model.main, nodes=nodes, tensors=model.main.tensors + unused),)))


def other_schema():
    content = bytearray(negation())
    root = int.from_bytes(content[:4], "little")
    fields = root - int.from_bytes(content[root : root + 4], "little", signed=True)
    content[root + int.from_bytes(content[fields + 4 : fields + 6], "little")] = 4
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "runtime", "words"),
    [
        (negation(version=9), "optimized", "lacks NEG version 9"),
        (other_schema(), "optimized", "schema version 4"),
        (negation(unused=(TensorSpec("text", (1,), "string"),)), "micro", "no string tensors"),
    ],
    ids=["operator's version", "schema's version", "unused string"],
)
def test_what_is_refused_in_a_model_as_a_whole(content, runtime, words):
    inputs = [np.ones((1, 4), np.float32)]
    assert [each.runs for each in outcomes(runtime, [(negation(), inputs), (content, inputs)])] == [True, False]
    said, reason = opinion(content, runtime)
    assert said == "does not run" and words in reason


@pytest.mark.parametrize("command", [["check"], ["export", "-o", "plan.json"]])
def test_no_command_passes_over_a_budget(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [main([*command, "example:chain", "--budget", budget]) for budget in ("1M", "16")] == [0, 1]

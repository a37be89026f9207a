"""Try every form of every operator on the real runtimes, and list where arenalab is wrong about whether it runs.

python tests/refusal_sweep.py [OPERATOR ...]
"""

import sys
from collections import Counter

import arenalab
from arenalab.common.errors import KernelError, ModelError
from arenalab.graph.flatbuffer.writer import write
from node_forms import OPERATORS, forms_of, inputs_of, model_of
from refusal_judge import PACKAGES, outcomes

# By what arenalab says, and whether the real runtime runs it.
FINDINGS = {
    ("runs", True): "both run",
    ("does not run", False): "both refuse",
    ("cannot tell", True): "cannot tell, and it runs",
    ("cannot tell", False): "cannot tell, and it is refused",
    ("runs", False): "MISSED REFUSAL",
    ("does not run", True): "FALSE REFUSAL",
}

# LiteRT runs these without a check, on values that mean nothing, and arenalab refuses them.
MEANINGLESS = {
    "no scales": "BATCH_MATMUL DIV ELU EXP GELU HARD_SWISH LEAKY_RELU MUL PRELU "
    "RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SOFTMAX TANH",
    "output": "MUL SOFTMAX",
    "indices": "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE",
    "weights": "FULLY_CONNECTED PRELU SVDF",
    "memory": "SVDF",
}


def is_excused(runtime, form):
    """Past the 8 dimensions that LiteRT can broadcast over, a few kernels get by with a shortcut."""
    is_meaningless = any(form.variation.endswith(end) and form.op in ops.split() for end, ops in MEANINGLESS.items())
    return runtime != "micro" and (is_meaningless or (form.rank == 9 and bool(form.variation)))


def opinion(content, runtime):
    """What arenalab says, and why."""
    try:
        plan = arenalab.plan(content, **{"runtime" if runtime == "micro" else "kernels": runtime})
    except (KernelError, ModelError) as error:
        return "does not run", str(error)
    if not plan.runs:
        return "does not run", plan.verdict.reason
    return ("runs", "") if plan.verdict else ("cannot tell", plan.verdict.reason)


def sweep(forms):
    """For each runtime and form: the finding, and what was said by whichever refused."""
    cases = [(write(model), inputs_of(model)) for model in map(model_of, forms)]
    for runtime in PACKAGES:
        for form, (content, _), real in zip(forms, cases, outcomes(runtime, cases), strict=True):
            said, reason = opinion(content, runtime)
            finding = FINDINGS[said, real.runs]
            if finding == "FALSE REFUSAL" and is_excused(runtime, form):
                finding = "refused, though it runs unchecked"
            yield runtime, form, finding, reason or real.log


if __name__ == "__main__":
    counts = Counter()
    for op in sys.argv[1:] or OPERATORS:
        for runtime, form, finding, reason in sweep(list(forms_of(op))):
            counts[runtime, finding] += 1
            if finding.isupper():
                print(finding, runtime, *form, "|", " ".join(reason.split())[:200], flush=True)
    for (runtime, finding), count in sorted(counts.items()):
        print(f"{runtime}: {finding}: {count:,}")
    sys.exit(any(finding.isupper() for _, finding in counts))

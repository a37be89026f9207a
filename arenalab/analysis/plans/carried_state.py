"""State that firmware carries by hand, copying an output back to an input after each run.

A file does not say which those are, so they are guessed from names and shapes, and the advice starts with an "if".
"""

import re

from arenalab.common.wording import listing, size
from arenalab.graph.model import Model, TensorId
from arenalab.trace.trace import Trace

SOUNDS_LIKE_STATE = re.compile(r"state|hidden|cache|memory", re.IGNORECASE)


def carried(model: Model) -> list[tuple[int, int]]:
    """Pairs of an output and an input of the same shape and type."""
    main, pairs = model.main, list[tuple[int, int]]()
    if min(len(main.inputs), len(main.outputs)) < 2:  # a signal and a result must be left over
        return []
    keys = {index: key for each in model.signatures if each.subgraph == 0 for key, index in each.inputs.items()}
    named = [i for i in main.inputs if SOUNDS_LIKE_STATE.search(f"{main.tensors[i].name} {keys.get(i, '')}")]
    unlike_the_signal = [i for i in main.inputs if main.tensors[i].shape != main.tensors[main.inputs[0]].shape]
    outputs = [index for index in main.outputs if index not in main.inputs]
    for index in named or unlike_the_signal:
        form = main.tensors[index].shape, main.tensors[index].type
        if alike := [each for each in outputs if (main.tensors[each].shape, main.tensors[each].type) == form]:
            pairs.append((alike[-1], index))
            outputs.remove(alike[-1])
    return pairs


def advice(trace: Trace) -> str:
    pairs = carried(trace.model)
    inputs = listing(trace.labels[TensorId(0, index)] for _, index in pairs)
    bytes = sum(trace.model.main.tensors[index].bytes for _, index in pairs)
    text = (
        f"If the firmware copies outputs back to {inputs}, it needs {size(bytes)} outside the arena to hold them, "
        "since an input may share its bytes with any output. Resource variables keep such state in the tail, "
        "with no copying by hand: convert the model with its state in tf.Variables."
    )
    return text if pairs else ""

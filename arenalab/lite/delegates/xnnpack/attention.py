"""Attention as one node. LiteRT's own kernels run its decomposition; XNNPACK knows the whole of it by name."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from arenalab.runtime.op import Invoke, Kernel, Op

NAME = "odml.scaled_dot_product_attention"


def is_attention(op: Op) -> bool:
    return NAME in (op.name, op.name == "STABLEHLO_COMPOSITE" and op.options.get("name"))


def attention(op: Op) -> Invoke:
    """Each operand is batch × position × head × depth. Several heads of queries may share one of keys and values."""
    query, key, value, mask = op.input(0), op.input(1), op.input(2), op.optional(3)
    stored = bytes(op.options.get("composite_attributes") or op.node.custom_options)
    attributes: dict[str, Any] = flexbuffers.Loads(stored) if stored else {}
    scale, cap = attributes.get("scale", query.shape[3] ** -0.5), attributes.get("logit_cap")
    op.output.resize(query.shape)

    def invoke() -> None:
        keys, values = (np.repeat(each.array, query.shape[2] // each.shape[2], axis=2) for each in (key, value))
        logits = np.einsum("bthd,bshd->bhts", query.array * scale, keys)
        logits = (cap * np.tanh(logits / cap) if cap else logits) + (mask.array if mask else 0)
        weights = np.exp(logits - logits.max(-1, keepdims=True))
        op.output.write(np.einsum("bhts,bshd->bthd", weights / weights.sum(-1, keepdims=True), values))

    return invoke


KERNEL = Kernel(NAME, attention, is_builtin=True)

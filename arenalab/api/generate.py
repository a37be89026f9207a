"""Recording a language model as it continues a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass

from typing_extensions import Unpack

from arenalab.analysis.plans.planning import unless_failed
from arenalab.analysis.record.prompt import Prompt, alphabet_of, turns
from arenalab.analysis.record.recording import record
from arenalab.common.errors import LimitError
from arenalab.graph.loading import ModelLike
from arenalab.options import Options
from arenalab.trace.events import InvokeStarted
from arenalab.trace.trace import Trace


@dataclass(frozen=True, repr=False)
class Generation:
    trace: Trace
    tokens: list[int]  # the prompt's, and then the new ones

    @property
    def text(self) -> str:
        """For a model with no alphabet, the ids."""
        alphabet = alphabet_of(self.trace.model)
        if max(self.tokens) >= len(alphabet):
            return " ".join(map(str, self.tokens))
        return "".join(alphabet[token] for token in self.tokens).removesuffix(alphabet[0])

    def __repr__(self) -> str:
        return f"<Generation {self.text!r}>"


def generate(
    model: ModelLike, prompt: str | Sequence[int], new_tokens: int = 32, **options: Unpack[Options]
) -> Generation:
    """Prefill the prompt, then decode the likeliest token again and again. The options are those of `record`.

    To step through the same calls, give `step` the inputs `Prompt(prompt, new_tokens)`.
    """
    trace = unless_failed(record(model, Prompt(prompt, new_tokens), **options))
    if trace.stopped:
        raise LimitError(trace.stopped.reason)
    calls = turns(trace)
    begun = sum(not trace.steps[number].depth for number, _ in trace.events(InvokeStarted))
    if len(calls) < begun or calls[-1].predicted is None:
        raise LimitError("The trace could not keep every value. Ask for fewer tokens, or raise limits.value_bytes.")
    return Generation(trace, [*(token for call in calls for token in call.tokens), calls[-1].predicted])

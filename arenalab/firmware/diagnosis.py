"""What an error from a board, a linker or LiteRT means for this model, and what to change."""

import re

from typing_extensions import Unpack

from arenalab.common.arguments import checked
from arenalab.common.errors import UsageError
from arenalab.firmware.arena import as_the_sdk_has_it
from arenalab.firmware.logs import litert, memory, micro
from arenalab.firmware.logs.reader import Diagnosis, Log
from arenalab.graph.loading import ModelLike, load
from arenalab.options import Options
from arenalab.settings import Settings

ERRORS = litert.ERRORS | micro.ERRORS | memory.ERRORS  # of two that start at one place, the earlier in here


@checked
def diagnose(model: ModelLike, log: str, **options: Unpack[Options]) -> Diagnosis:
    """Explain the first error in `log`. For a board, give the `target` and, if known, the `arena_size` that failed."""
    text = " ".join(re.sub(r"\x1b\[[\d;]*[mK]", "", log).split())  # a terminal may have coloured or wrapped it
    matches = [(match, explain) for pattern, explain in ERRORS.items() if (match := re.search(pattern, text, re.I))]
    if not matches:
        raise UsageError(
            "That holds no known error of Micro, LiteRT, a linker or Edge Impulse. Paste the lines above "
            '"AllocateTensors() failed", such as "Failed to resize buffer". If there are none, build without '
            "TF_LITE_STRIP_ERROR_STRINGS, and check DebugLog()."
        )
    match, explain = min(matches, key=lambda pair: pair[0].start())
    groups = (int(group) if group.isdecimal() else group for group in match.groups(""))
    settings = Settings().but(**as_the_sdk_has_it(options | {"runtime": "micro"}))
    is_of_micro = options.get("runtime") == "micro" or settings.target is not None
    return explain(Log(text, load(model), settings, is_of_micro), *groups)

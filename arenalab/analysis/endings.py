"""How a recorded run ends, on either runtime."""

from collections.abc import Iterator
from contextlib import contextmanager

from arenalab.errors import KernelError, UnsupportedError
from arenalab.trace.events import Stopped
from arenalab.trace.recorder import Recorder, TraceFull, raising_line


@contextmanager
def ending_recorded(recorder: Recorder, why_not_run: str) -> Iterator[None]:
    """A failure of the model's own becomes the last step. A missing kernel is raised, to be recorded without values."""
    record = recorder.for_subgraph(0)
    try:
        yield
        if why_not_run:
            record(Stopped(f"No values were computed. {why_not_run}", failed=False))
    except TraceFull:
        pass
    except UnsupportedError:
        raise
    except KernelError as error:
        recorder.on = True
        record(Stopped(str(error), failed=True), raising_line(error))

"""Numba and OR-Tools, in a process of their own.

Loading, compiling and presolving heed neither a deadline nor Ctrl-C, and a process is the only thing that can be
stopped at any moment. Nothing else in `packing` needs a process or a thread, and `solve` can do without this one.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import IO, NamedTuple

from arenalab.packing.problem import Buffer
from arenalab.packing.record import BestSoFar, Packing
from arenalab.packing.search import PYTHON, Search, compile_engine

SEARCH_SHARE = 0.8  # of the time; CP-SAT has the rest
READY, ENDED = "ready", "ended"  # any other text from the worker says why it failed

Message = Packing | str

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from arenalab.packing.worker import serve; serve()"


class Job(NamedTuple):
    buffers: list[Buffer]
    best: Packing
    capacity: int
    alignment: int
    fixed: Mapping[int, int]
    deadline: float  # `monotonic` is one clock for all processes


class Worker:
    """The caller's end. What the worker finds reaches `record` whenever `listen` is called."""

    def __init__(self, record: BestSoFar, alignment: int, fixed: Mapping[int, int], deadline: float) -> None:
        self.record = record
        self.is_ready = self.has_ended = False
        self.failure = ""
        self.messages: SimpleQueue[Message] = SimpleQueue()
        self.process: subprocess.Popen[bytes] | None = None
        job = Job(record.buffers, record.best, record.capacity, alignment, dict(fixed), deadline)
        self.relay = Thread(target=self._relay, args=(job,), daemon=True)

    def start(self) -> None:
        command, pipe = [sys.executable or "python", "-c", _PROGRAM, *map(str, sys.path)], subprocess.PIPE
        try:
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            self.relay.start()
        except (OSError, RuntimeError) as error:
            self.failure, self.has_ended = str(error), True

    def _relay(self, job: Job) -> None:
        assert self.process and self.process.stdin and self.process.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            _send(job, self.process.stdin)
            while True:
                self.messages.put(pickle.load(self.process.stdout))
        self.messages.put("their process ended early")

    def listen(self, seconds: float = 0) -> bool:
        """Take in what has come, waiting up to `seconds` for the first of it. Returns whether the worker has begun."""
        with suppress(Empty):
            while not self.has_ended:
                message = self.messages.get(timeout=max(0, seconds))
                seconds = 0
                if isinstance(message, Packing):
                    self.record.offer(message.offsets)
                    self.record.raise_bound(message.lower_bound)
                elif message == READY:
                    self.is_ready = True
                else:
                    self.failure, self.has_ended = "" if message == ENDED else message, True
        return self.is_ready

    def close(self) -> None:
        if self.process:
            self.process.kill()
            with suppress(OSError), self.process:  # closes the pipes, and waits
                if self.relay.is_alive():
                    self.relay.join()


def serve() -> None:
    """The worker's end."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that a library prints is taken for a reply
    job = pickle.load(sys.stdin.buffer)
    Thread(target=_end_with_caller, daemon=True).start()
    try:
        _work(job, lambda message: _send(message, replies))
        _send(ENDED, replies)
    except Exception as error:
        _send(f"{type(error).__name__}: {error}".splitlines()[0], replies)


def _end_with_caller() -> None:
    os.read(0, 1)
    os._exit(0)


def _work(job: Job, send: Callable[[Message], None]) -> None:
    record, has_cp_sat = BestSoFar(job.buffers, job.best, job.capacity, send), find_spec("ortools")
    now = monotonic()
    search_until = now + (job.deadline - now) * (SEARCH_SHARE if has_cp_sat else 1)
    if not job.fixed:
        engine = compile_engine() if find_spec("numba") else PYTHON
        send(READY)
        Search(record, job.alignment).run(engine, search_until)
    if has_cp_sat and record.keep_going(job.deadline):
        from arenalab.packing import cp_sat

        cp_sat.improve(record, job.alignment, job.fixed, job.deadline)


def _send(message: Job | Message, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()

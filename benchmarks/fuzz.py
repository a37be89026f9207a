"""Load, plan, check and record mutations of small built models: python benchmarks/fuzz.py --cases 50000

Each case must give a result or one of the package's own errors, within a cap on time and memory. A case depends on
its number alone, so `--first N --cases 1 --verbose` repeats one. The exit status is 1 if any case fails.
"""

import argparse
import re
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import mutations
from arenalab import limits


class TooSlow(BaseException):
    """Not an Exception, so that no handler in the package takes it for a kernel's."""


def too_slow(*_: object) -> None:
    raise TooSlow


def kind_of(failure: BaseException) -> str:
    """The same for all the cases that meet one fault."""
    frames = traceback.extract_tb((failure.__cause__ or failure).__traceback__)
    ours = [frame for frame in frames if "arenalab" in Path(frame.filename).parts] or frames
    text = re.sub(r"\d+", "N", str(failure))[:70]
    return f"{type(failure).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno} {text}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seconds", type=float, default=5, help="of CPU time for one case")
    parser.add_argument("--megabytes", type=int, default=2048, help="of address space")
    parser.add_argument("--verbose", action="store_true", help="print each failure's traceback")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (arguments.megabytes * 2**20,) * 2)
    signal.signal(signal.SIGPROF, too_slow)
    warnings.simplefilter("error")
    vars(limits).update(mutations.LIMITS)
    mutations.originals()

    outcomes, failures, slowest = Counter[str](), Counter[str](), 0.0
    for number in range(arguments.first, arguments.first + arguments.cases):
        start = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, arguments.seconds)
            try:
                outcomes.update(mutations.try_case(number))
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, TooSlow) as failure:
            kind = kind_of(failure)
            failures[kind] += 1
            if arguments.verbose or failures[kind] == 1:
                print(f"case {number}: {traceback.format_exc() if arguments.verbose else kind}", flush=True)
        slowest = max(slowest, time.process_time() - start)

    for outcome, times in sorted(outcomes.items()):
        print(f"{times:8,} {outcome}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{arguments.cases:,} cases in {time.process_time():.0f} s of CPU time, of which {failures.total():,} failed."
    )
    print(f"The slowest took {slowest:.2f} s, and the process peaked at {peak:.0f} MiB.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

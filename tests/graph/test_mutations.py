from collections import Counter

import pytest

import mutations
from arenalab import limits


@pytest.mark.filterwarnings("error")
def test_every_mutant_gives_a_result_or_a_clear_error(monkeypatch):
    for name, value in mutations.LIMITS.items():
        monkeypatch.setattr(limits, name, value)
    outcomes = Counter()
    for number in range(1000):
        print(f"python benchmarks/fuzz.py --first {number} --cases 1 --verbose")
        outcomes.update(mutations.try_case(number))
    for outcome in (
        "load: ModelError",
        "plan on lite: KernelError",
        "record on lite: result",
        "check on micro: result",
    ):
        assert outcomes[outcome] > 50

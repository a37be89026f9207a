"""One history for edits and what-ifs, with undo, redo and the removal of any entry."""

import json
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

from arenalab.common.errors import UsageError
from arenalab.editing.draft import GraphDraft
from arenalab.editing.edits import Edit, applied

FORMAT_VERSION = 1
WHAT_IF = "what_if"  # the entry {"do": "what_if", "planner": "no_reuse"} leaves the draft as it is


class Stage(NamedTuple):
    """What some entries lead to."""

    draft: GraphDraft
    entries: tuple[Edit, ...] = ()
    skipped: Mapping[int, str] = {}  # those that no longer apply, with the reason

    def then(self, entry: Edit) -> "Stage":
        draft = self.draft if entry.get("do") == WHAT_IF else applied(self.draft, entry)
        return Stage(draft, (*self.entries, entry), self.skipped)

    def then_if_it_applies(self, entry: Edit) -> "Stage":
        try:
            return self.then(entry)
        except UsageError as error:
            return Stage(self.draft, (*self.entries, entry), {**self.skipped, len(self.entries): str(error)})


class History(NamedTuple):
    """A value: each method returns another. A removal can be undone like anything else."""

    stages: tuple[Stage, ...]
    at: int = 0

    @classmethod
    def restored(cls, draft: GraphDraft, saved: str | Mapping[str, Any] | None = None) -> "History":
        entries, undone = _read(saved) if saved else ([], 0)
        stages = [Stage(draft)]
        for entry in entries:
            stages.append(stages[-1].then_if_it_applies(entry))
        return cls(tuple(stages), len(entries) - undone)

    @property
    def now(self) -> Stage:
        return self.stages[self.at]

    def leading_to(self, stage: Stage) -> "History":
        return History((*self.stages[: self.at + 1], stage), self.at + 1)

    def moved(self, by: int) -> "History":
        if not 0 <= self.at + by < len(self.stages):
            raise UsageError(f"There is nothing to {'redo' if by > 0 else 'undo'}.")
        return History(self.stages, self.at + by)

    def without(self, numbers: Iterable[int]) -> "History":
        """Later entries that depended on one of these stay, and are skipped."""
        entries, gone = self.now.entries, set(numbers)
        if not gone <= set(range(len(entries))):
            raise UsageError(f"The history has {len(entries)} entries, counted from 0. Choose one of those.")
        kept = (entry for number, entry in enumerate(entries) if number not in gone)
        return self.leading_to(reduce(Stage.then_if_it_applies, kept, self.stages[0]))

    def saved(self) -> str:
        """JSON, on one line. A what-if that holds a function is left to the code that made it."""
        done = entries = self.now.entries
        for later in self.stages[self.at + 1 :]:
            if later.entries[: len(entries)] != entries:
                break
            entries = later.entries
        lines, undone = (list(filter(None, map(_line, each))) for each in (entries, entries[len(done) :]))
        return f'{{"version": {FORMAT_VERSION}, "undone": {len(undone)}, "entries": [{", ".join(lines)}]}}'


def _line(entry: Edit) -> str:
    try:
        return json.dumps(entry, allow_nan=False)
    except (TypeError, ValueError):
        return ""


def _read(saved: str | Mapping[str, Any]) -> tuple[list[Edit], int]:
    try:
        data = json.loads(saved) if isinstance(saved, str) else saved
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The history is not JSON: {error}. Mend it, or leave it out.") from None
    match data:
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise UsageError(f"The history has version {version}, which is newer than this arenalab. Upgrade it.")
        case {"version": 1, "entries": [*entries]} if all(isinstance(entry, Mapping) for entry in entries):
            if (undone := data.get("undone", 0)) in range(len(entries) + 1):
                return entries, int(undone)
    raise UsageError('A history is what an editor\'s .history gives, such as {"version": 1, "entries": []}.')

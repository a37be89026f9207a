"""minimalloc's CSV: a row per buffer, with `id`, `lower`, `upper` and `size`, alive while lower <= time < upper."""

import csv
import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from arenalab.common.errors import UsageError
from arenalab.common.files import write_atomically
from arenalab.common.sizes import parse_size
from arenalab.packing.problem import Buffer, each_collision

REQUIRED = ("id", "lower", "upper", "size")
OPTIONAL = ("offset", "alignment", "gaps")
# minimalloc's older names. Unlike `upper`, `end` is the last time at which the buffer is alive.
SYNONYMS = {"buffer": "id", "buffer_id": "id", "begin": "lower", "start": "lower", "end": "upper"}
TOTALS = ("total", "totals", "sum", "grand total")
DELIMITERS = ",;\t"
WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,19})([.,]00?)?")  # not 1.000, which may mean one or a thousand


@dataclass(frozen=True)
class Table:
    """A problem as it was read. A buffer's id is its index in `rows`."""

    columns: list[str]
    rows: list[list[str]]
    buffers: list[Buffer]
    alignment: int
    fixed: dict[int, int]


@dataclass(frozen=True)
class BufferRow:
    """One buffer's cells, by the standard name of their column."""

    number: int
    cells: dict[str, str]

    def error(self, message: str) -> UsageError:
        return UsageError(f"row {self.number}: {message}")

    def integer(self, column: str, least: int | None = None) -> int:
        """The cell as a number. The cell is respelled, so that minimalloc can read it when it is written back."""
        match = WHOLE_NUMBER.fullmatch(self.cells[column])
        try:
            value = int(match[1]) if match else parse_size(self.cells[column], least=0)
        except UsageError:
            cure = "Write a whole number such as 4096, 4,096, 4k or 0x1000."
            raise self.error(f"{column} is {self.cells[column]!r}. {cure}") from None
        if least is not None and value < least:
            raise self.error(f"{column} is {value}. It must be at least {least}.")
        self.cells[column] = str(value)
        return value


def read_table(path: str | os.PathLike[str]) -> Table:
    try:
        return parse(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give the path of a CSV file.") from None
    except (UnicodeDecodeError, csv.Error):
        raise UsageError(f'{path} is not CSV text in UTF-8. Save it as "CSV UTF-8".') from None
    except UsageError as error:
        raise UsageError(f"{path}, {error}") from None


def write_table(path: str | os.PathLike[str], table: Table, offsets: Mapping[int, int]) -> None:
    """The same rows with their offsets, separated by commas whatever the input used."""
    columns = table.columns if "offset" in table.columns else [*table.columns, "offset"]
    at = columns.index("offset")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([*row[:at], offsets[index], *row[at + 1 :]] for index, row in enumerate(table.rows))
    write_atomically(path, text.getvalue())


def parse(text: str) -> Table:
    (header_number, header), *records = from_header(text)
    names = [standard_name(cell) for cell in header]
    for name in (*REQUIRED, *OPTIONAL):
        if names.count(name) > 1:
            raise UsageError(f"row {header_number}: two columns give the {name}. Remove one.")
    # Columns without a name are a spreadsheet's margin. Unknown ones are carried through untouched.
    keys = {i: name if name in (*REQUIRED, *OPTIONAL) else f"column {i}" for i, name in enumerate(names) if name}
    columns = [header[i].lower() if key == names[i] else header[i] for i, key in keys.items()]
    rows = [to_row(number, cells, keys) for number, cells in records]
    check_ids(rows)
    buffers = [to_buffer(index, row, upper_included="end" in columns) for index, row in enumerate(rows)]
    if rows and rows[-1].cells["id"].lower() in TOTALS and buffers[-1].size == sum(b.size for b in buffers[:-1]):
        raise rows[-1].error("this looks like a row of totals. Remove it, or rename it if it is a buffer.")
    alignment, fixed = common_alignment(rows), fixed_offsets(rows, buffers)
    return Table(columns, [list(row.cells.values()) for row in rows], buffers, alignment, fixed)


def standard_name(cell: str) -> str:
    return SYNONYMS.get(cell.lower(), cell.lower())


def from_header(text: str) -> list[tuple[int, list[str]]]:
    """The numbered rows that are not blank, from the header on, split by the delimiter that reveals a header."""
    nearest_number, nearest_missing = 1, list(REQUIRED)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        records = [(number, [cell.strip() for cell in cells]) for number, cells in enumerate(reader, 1)]
        for number, cells in records:
            missing = [name for name in REQUIRED if name not in map(standard_name, cells)]
            if not missing:
                return [record for record in records[number - 1 :] if any(record[1])]
            if len(missing) < len(nearest_missing):
                nearest_number, nearest_missing = number, missing
    raise UsageError(
        f"row {nearest_number}: no column is named {' or '.join(nearest_missing)}. "
        f"Start with a header such as {','.join(REQUIRED)}."
    )


def to_row(number: int, cells: list[str], keys: Mapping[int, str]) -> BufferRow:
    row = BufferRow(number, {key: cells[i] if i < len(cells) else "" for i, key in keys.items()})
    for i, cell in enumerate(cells):
        if cell and i not in keys:
            raise row.error(f"{cell!r} is in column {i + 1}, which has no name. Name it, or remove a stray separator.")
    return row


def check_ids(rows: list[BufferRow]) -> None:
    seen: dict[str, int] = {}
    for row in rows:
        name = row.cells["id"]
        if not name:
            raise row.error("the id is empty. Give the buffer a name, or remove the row.")
        if name in seen:
            raise row.error(f"the id {name!r} is also in row {seen[name]}. Give each buffer its own.")
        seen[name] = row.number


def to_buffer(index: int, row: BufferRow, upper_included: bool) -> Buffer:
    first, upper = row.integer("lower"), row.integer("upper")
    last = upper if upper_included else upper - 1
    if last < first:
        raise row.error(f"a life from {first} to {upper} is empty. Make it end after it starts.")
    if row.cells.get("gaps"):
        raise row.error("gaps in a life are not supported. Empty the cell to keep the buffer for its whole life.")
    return Buffer(index, row.integer("size", least=0), first, last)


def common_alignment(rows: list[BufferRow]) -> int:
    alignments = [row.integer("alignment", least=1) if row.cells.get("alignment") else 1 for row in rows]
    for row, alignment in zip(rows, alignments, strict=True):
        if alignment != alignments[0]:
            raise row.error(f"alignment is {alignment}, but {alignments[0]} above. Give every row the same one.")
    return alignments[0] if rows else 1


def fixed_offsets(rows: list[BufferRow], buffers: list[Buffer]) -> dict[int, int]:
    """As in minimalloc, an offset in the input pins its buffer."""
    fixed = {index: row.integer("offset", least=0) for index, row in enumerate(rows) if row.cells.get("offset")}
    for a, b in each_collision([buffers[index] for index in fixed], fixed):
        raise rows[b.id].error(f"its offset overlaps the buffer in row {rows[a.id].number}. Change or empty one.")
    return fixed

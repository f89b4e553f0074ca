"""Finds a CSV file's delimiter and its header row. DuckDB's own detection drops rows without a word."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from engine.sources.errors import FileProblem, shown
from engine.sources.files.headings import snake_case

MAX_ROW_BYTES = 8 * 2**20
_DELIMITERS = ",;\t|"
_HEAD_ROWS, _MOST_TITLES = 100, 30
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")
_NOT_TEXT = re.compile("[\udc80-\udcff]")

csv.field_size_limit(MAX_ROW_BYTES)


class Row(NamedTuple):
    line: int
    cells: list[str]
    raw: str

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    header: Row
    headings: list[str]
    padded: bool  # a space follows each delimiter
    all_quoted: bool  # so "" is just an empty cell, and not an empty text


def rows(path: Path, encoding: str, delimiter: str, *, after: int = 0, strict: bool = True) -> Generator[Row]:
    """The rows that hold anything, with their lines. Slow: for a file's head, and for what DuckDB refuses."""
    consumed: list[str] = []
    line = after + 1

    def lines() -> Iterator[str]:
        for text in islice(iter(lambda: file.readline(MAX_ROW_BYTES), ""), after, None):
            if _NOT_TEXT.search(text) or (line == 1 and "\0" in text):
                raise _not_text(encoding, line + len(consumed))
            consumed.append(text.removeprefix("\ufeff") if line == 1 else text)
            if len(text) == MAX_ROW_BYTES:
                raise FileProblem(f"The row is longer than {MAX_ROW_BYTES >> 20} MB.", line=line)
            yield consumed[-1]

    with path.open(encoding=encoding, errors="surrogateescape", newline="") as file:
        try:
            for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=strict):
                if "".join(cells).strip():
                    yield Row(line, cells, "".join(consumed).rstrip("\r\n"))
                line += len(consumed)
                consumed.clear()
        except UnicodeError:
            raise _not_text(encoding, line) from None
        except csv.Error:
            raise FileProblem(
                "A quoted cell is not closed, or has text after its closing quote.",
                line=line,
                fix='Close the quote. Inside a quoted cell, write a quote twice: "".',
            ) from None


def _not_text(encoding: str, line: int) -> FileProblem:
    return FileProblem(
        f"The file is not {encoding.upper()} text.",
        line=line,
        fix="Save it as CSV UTF-8, or set encoding in the input's ingestion_config (windows-1252, utf-16).",
    )


def find_layout(path: Path, encoding: str, delimiter: str | None, known: Collection[str]) -> CsvLayout:
    """`known` are the columns that the product expects, which help to tell a header from a title."""

    def head(delimiter: str, after: int) -> list[Row]:
        with closing(rows(path, encoding, delimiter, after=after, strict=False)) as found:
            return list(islice(found, _HEAD_ROWS))

    with closing(rows(path, encoding, ",", strict=False)) as found:
        first = next(found, None)
    after = 0
    if first and (told := re.fullmatch(r'"?sep=(.)"?', first.raw)):  # written for Excel
        delimiter, after = delimiter or told[1], first.line

    tables = []
    for candidate in delimiter or _DELIMITERS:
        try:
            if found_rows := head(candidate, after):
                start = _header_index(found_rows, known, told=bool(delimiter))
                tables.append((candidate, found_rows[start:]))
        except FileProblem:
            if candidate == (delimiter or ","):
                raise
    if not tables:
        raise FileProblem("The file has no header row.")
    chosen, table = max(tables, key=lambda each: _merit(each[1], known))
    if len(table[0].cells) == 1 and not delimiter and not _recognised(table[0], known):
        _refuse_if_table_below(tables)
    if _NUMBER.fullmatch(table[0].cells[0]) and not _recognised(table[0], known):
        message = f"The first row starts with {shown(table[0].cells[0])}, so it looks like data and not like headings."
        raise FileProblem(message, line=table[0].line, fix="Add a header row.")
    return _describe(chosen, table)


def _recognised(row: Row, known: Collection[str]) -> int:
    return sum(snake_case(cell) in known for cell in row.filled)


def _usual_width(table: list[Row]) -> int:
    return max(Counter(len(row.cells) for row in table).items(), key=lambda item: item[::-1])[0]


def _merit(table: list[Row], known: Collection[str]) -> tuple[int, bool, float, int]:
    width = len(table[0].cells)
    even = sum(len(row.cells) == width for row in table) / len(table)
    return width > 1 and _recognised(table[0], known), width > 1, even, width


def _header_index(table: list[Row], known: Collection[str], *, told: bool) -> int:
    """How many rows lie above the header. With no good reason to pass over any, it is the first."""
    width = _usual_width(table)
    for index, row in enumerate(table[:_MOST_TITLES]):
        alone = len(row.filled) == 1 and bool(row.cells[0].strip())
        if _recognised(row, known) and not (
            alone and index + 1 < len(table) and _recognised(table[index + 1], known) > 1
        ):
            return index if all(len(above.filled) < len(row.filled) for above in table[:index]) else 0
        group_names = len(row.filled) < width and any(_recognised(r, known) > 1 for r in table[index + 1 :][:1])
        if alone or len(row.cells) < width or group_names:
            continue
        if not index or _NUMBER.fullmatch(row.filled[0]):
            return 0
        titles = table[:index]
        set_apart = row.line > titles[-1].line + 1 or all(title.raw.startswith("#") for title in titles)
        numbers = [any(map(_NUMBER.fullmatch, each.filled)) for each in table[index:]]
        heads_numbers = not numbers[0] and any(numbers)
        only_titles = all(len(title.filled) == 1 for title in titles)
        return index if set_apart or (only_titles and (told or heads_numbers)) else 0
    return 0


def _refuse_if_table_below(tables: list[tuple[str, list[Row]]]) -> None:
    for delimiter, (first, *rest) in tables:
        is_table = len(rest) > 1 and len({len(row.cells) for row in rest}) == 1 and len(rest[0].cells) > 1
        if is_table and not _NUMBER.fullmatch(rest[0].raw):
            raise FileProblem(
                f"{shown(first.raw)} could be the heading of one column, or a title above a table.",
                line=first.line,
                fix=f"If it is a title, remove it or set delimiter to {delimiter!r}. "
                "If not, set delimiter to a character that the file does not use.",
            )


def _describe(delimiter: str, table: list[Row]) -> CsvLayout:
    header, sample = table[0], table[:2]
    headings, width = header.cells, _usual_width(table[1:] or table)
    # Some programs end the header with a delimiter, and some end every other row with one.
    if not "".join(headings[width:]).strip() and not any("".join(r.cells[len(headings) :]) for r in table):
        ends_all = all(len(row.cells) == width for row in table[1:])
        headings = (headings + [""] * width)[:width] if ends_all else headings
    mark, quoted = re.escape(delimiter), r'"(?:[^"]|"")*+"'
    bare = [re.sub(quoted, "q", row.raw) for row in sample]
    return CsvLayout(
        delimiter,
        header,
        headings,
        padded=len(headings) > 1 and not any(re.search(f"{mark}[^ ]", raw) for raw in bare),
        all_quoted=all(re.fullmatch(f"{quoted}(?:{mark}{quoted})*", row.raw) for row in sample),
    )

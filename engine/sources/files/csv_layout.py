"""Finds a CSV file's delimiter and its header row. DuckDB's own detection can silently drop rows."""

import re
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from engine.manifests.models.ingestion import NO_QUOTE, FileOptions
from engine.sources.errors import AmbiguousFile, FileRejected
from engine.sources.files.csv_header import count_expected, find_header, usual_width
from engine.sources.files.csv_rows import SHEET_DIALECT, CsvRow, Dialect, rows

_DELIMITERS = "\t;|,"  # in a tie the first wins, as the likeliest to be there on purpose
_HEAD_ROWS, _HEAD_CHARACTERS = 100, 2**20


@dataclass(frozen=True)
class CsvLayout:
    dialect: Dialect
    header: CsvRow
    headings: list[str]
    padded: bool  # a space follows each delimiter
    all_quoted: bool  # so "" is just an empty cell, and not an empty text

    @property
    def header_end(self) -> int:
        """The header's last line, since a heading may hold line ends."""
        return self.header.line + (0 if self.dialect.is_sheet else len(self.header.lines) - 1)


def find_layout(path: Path, options: FileOptions, expected: Collection[str]) -> CsvLayout:
    quote = None if options.quote == NO_QUOTE else options.quote or '"'
    dialect = Dialect(options.encoding or "utf-8", options.delimiter or ",", quote)
    stated, after = options.delimiter, 0
    if not (head := _head(path, dialect, after, options)):
        raise FileRejected("The file has no header row.")
    if excel_hint := re.fullmatch(r'"?sep=(.)"?', head[0].raw):
        stated, after = excel_hint[1], head[0].line

    heads = {}
    for delimiter in dict.fromkeys((stated or "") + _DELIMITERS):
        with suppress(FileRejected):
            heads[delimiter] = _head(path, replace(dialect, delimiter=delimiter), after, options)
    if not (heads := {delimiter: head for delimiter, head in heads.items() if head}):
        raise FileRejected("The file has no header row.")

    def score(delimiter: str) -> tuple[int, bool, int, int]:
        named = max((count_expected(row, expected) for row in heads[delimiter] if len(row.cells) > 1), default=0)
        return named, delimiter == stated, *usual_width(heads[delimiter])

    delimiter = max(heads, key=score)
    header = find_header(heads[delimiter], options.header_row, expected, delimiter_is_known=delimiter == stated)
    if len(header.cells) == 1 and delimiter != stated:  # one column, whose cells may hold any of these
        delimiter = min(reversed(heads), key=lambda each: sum(len(row.cells) > 1 for row in heads[each]))
    if not quote and all(re.fullmatch('".*"', cell) for cell in header.filled):
        fix = "Save the file without quotes, or take quote out of the input's ingestion_config."
        raise AmbiguousFile("The headings are in quotes, and quote is none.", line=header.line, fix=fix, key="quote")
    below = [row for row in heads[delimiter] if row.line > header.line]
    return _describe(replace(dialect, delimiter=delimiter), header, below)


def sheet_layout(path: Path, options: FileOptions, expected: Collection[str]) -> CsvLayout:
    """Of a sheet that was saved as CSV, where only the header's row is unknown."""
    if not (head := _head(path, SHEET_DIALECT, 0, options)):
        raise FileRejected("The sheet has no header row.")
    header = find_header(head, options.header_row, expected, delimiter_is_known=True)
    return CsvLayout(SHEET_DIALECT, header, header.cells, padded=False, all_quoted=False)


def _head(path: Path, dialect: Dialect, after: int, options: FileOptions) -> list[CsvRow]:
    head: list[CsvRow] = []
    characters, last_line = 0, (options.header_row or 1) + 1
    with closing(rows(path, dialect, after=after, strict=False)) as found:
        for row in found:
            head.append(row)
            characters += len(row.raw)
            if row.line >= last_line and (len(head) >= _HEAD_ROWS or characters > _HEAD_CHARACTERS):
                break
    return head


def _describe(dialect: Dialect, header: CsvRow, below: Sequence[CsvRow]) -> CsvLayout:
    headings, sample = header.cells, [header, *below[:1]]
    width = usual_width(below[:1])[1] if len(headings) > 1 and below else len(headings)
    # Some programs end the header with a delimiter, and some end every other row with one.
    if not "".join(headings[width:]).strip() and not any("".join(row.cells[len(headings) :]) for row in sample):
        ends_all = all(len(row.cells) in (1, width) for row in below)
        headings = (headings + [""] * width)[:width] if ends_all else headings
    mark, quote = re.escape(dialect.delimiter), re.escape(dialect.quote or '"')
    quoted = f"{quote}(?:[^{quote}]++|{quote}{quote})*+{quote}"
    bare = [re.sub(quoted, "q", row.raw) for row in sample]
    return CsvLayout(
        dialect,
        header,
        headings,
        padded=len(headings) > 1 and not any(re.search(f"{mark}[^ ]", raw) for raw in bare),
        all_quoted=all(re.fullmatch(f"{quoted}(?:{mark}{quoted})*{mark}?", row.raw) for row in sample),
    )

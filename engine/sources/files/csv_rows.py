"""A CSV file's rows with their line numbers. Slow: for a file's first rows, and for what DuckDB refuses."""

import csv
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from engine.sources.errors import AmbiguousFile, FileRejected

MAX_ROW_BYTES = 8 * 2**20
NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ -]*")
_NOT_TEXT = re.compile("[\udc80-\udcff]")

csv.field_size_limit(MAX_ROW_BYTES)


class CsvRow(NamedTuple):
    line: int
    cells: list[str]
    raw: str
    after_blank: bool  # a blank row lies directly above it

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def lines(self) -> list[str]:
        return re.split(r"\r\n?|\n", self.raw)


@dataclass(frozen=True)
class Dialect:
    encoding: str
    delimiter: str
    quote: str | None
    is_sheet: bool = False  # so lines are numbered as its rows are, whatever line ends its cells hold


SHEET_DIALECT = Dialect("utf-8", ",", '"', is_sheet=True)


def rows(path: Path, dialect: Dialect, *, after: int = 0, strict: bool = True) -> Generator[CsvRow]:
    """The rows below line `after` that hold anything."""
    consumed: list[str] = []
    skipped = 0 if dialect.is_sheet else after
    line, after_blank = skipped + 1, False

    def lines() -> Iterator[str]:
        for text in islice(iter(lambda: file.readline(MAX_ROW_BYTES), ""), skipped, None):
            if _NOT_TEXT.search(text) or (line == 1 and "\0" in text):
                raise _not_text(dialect.encoding, line + len(consumed))
            consumed.append(text.removeprefix("\ufeff") if line == 1 else text)
            if len(text) == MAX_ROW_BYTES:
                raise FileRejected(f"The row is longer than {MAX_ROW_BYTES >> 20} MB.", line=line)
            yield consumed[-1]

    with path.open(encoding=dialect.encoding, errors="surrogateescape", newline="") as file:
        reader = csv.reader(
            lines(),
            delimiter=dialect.delimiter,
            quotechar=dialect.quote,
            quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        try:
            for cells in reader:
                if (filled := bool("".join(cells).strip())) and line > after:
                    yield CsvRow(line, cells, "".join(consumed).rstrip("\r\n"), after_blank)
                line, after_blank = line + (1 if dialect.is_sheet else len(consumed)), not filled
                consumed.clear()
        except UnicodeError:
            raise _not_text(dialect.encoding, line) from None
        except csv.Error:
            raise FileRejected(
                "A quoted cell is not closed, or has text after its closing quote.",
                line=line,
                fix="Close it, and write any quote inside it twice. If the file quotes no cell, set quote to none.",
                key="quote",
            ) from None


def _not_text(encoding: str, line: int) -> FileRejected:
    fix = f"Save it as {encoding.upper()}, or set encoding in the input's ingestion_config (windows-1252, utf-16)."
    return AmbiguousFile(f"The file is not {encoding.upper()} text.", line=line, fix=fix, key="encoding")

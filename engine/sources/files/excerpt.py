"""A file's first and last lines, or a sheet's rows, for a person who is asked how to read it."""

from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import FileRejected
from engine.sources.files import archives, workbook
from engine.sources.files.csv_rows import SHEET_DIALECT, rows

HEAD_LINES, _TAIL_LINES, _CONTEXT_LINES, _MAX_LINE_LENGTH = 12, 6, 2, 300


def excerpt(
    path: Path, options: FileOptions, scratch: Path, *, around: int | None = None, expected: Collection[str] = ()
) -> list[tuple[int, str]]:
    """Numbered lines in order, with those near line `around`. The `expected` columns tell which sheet."""
    last = deque[tuple[int, str]](maxlen=_TAIL_LINES)
    try:
        with TemporaryDirectory(dir=scratch) as folder:
            lines = _numbered_lines(archives.unpack(path, Path(folder)), options, Path(folder), expected)
            shown = dict(islice(lines, HEAD_LINES))
            for number, text in lines:
                last.append((number, text))
                if around and abs(number - around) <= _CONTEXT_LINES:
                    shown[number] = text
    except (UnicodeError, FileRejected):
        return []
    return sorted((shown | dict(last)).items())


def _numbered_lines(
    path: Path, options: FileOptions, folder: Path, expected: Collection[str]
) -> Iterator[tuple[int, str]]:
    if not archives.is_workbook(path):
        yield from enumerate(_shortened_lines(path, options.encoding or "utf-8-sig"), 1)
        return
    above = 0
    for row in rows(workbook.as_csv(path, options, folder, expected)[0], SHEET_DIALECT):
        yield from ((blank, "") for blank in range(above + 1, row.line))
        text = " | ".join(" ".join(cell.split()) for cell in row.cells).rstrip(" |")
        yield (above := row.line), text[:_MAX_LINE_LENGTH] + "…" * (len(text) > _MAX_LINE_LENGTH)


def _shortened_lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, errors="replace") as file:
        while text := file.readline(_MAX_LINE_LENGTH):
            yield text.removesuffix("\n") + "…" * (len(text) == _MAX_LINE_LENGTH and not text.endswith("\n"))
            while text and not text.endswith("\n"):
                text = file.readline(2**20)

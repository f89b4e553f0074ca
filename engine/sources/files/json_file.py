"""JSON: one array of objects, or one object after another."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO, TypeVar, cast

import pyarrow as pa

from engine.manifests.models.ingestion import FileOptions
from engine.sources.errors import FileProblem
from engine.sources.files.headings import snake_case
from engine.sources.values import exact_json
from engine.sources.values.bulk_json import BulkReader
from engine.sources.values.columns import Columns
from engine.sources.values.records import Record, Records, Texts
from engine.sources.values.spool import Spool

_WINDOW, _LARGEST_OBJECT = 4 * 2**20, 64 * 2**20
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_FIX = "The file must be one JSON array of objects, or one JSON object on each line."

T = TypeVar("T")


def read(path: Path, options: FileOptions, hints: pa.Schema, scratch: Path) -> pa.RecordBatchReader:
    records = Records(Spool(scratch), snake_case)
    with path.open(encoding="utf-8-sig") as file:
        for texts in _Scanner(file).batches():
            records.add(texts)
    if not records.spool.names:  # an empty array says nothing of its columns
        expected = options.columns or hints.names
        records.spool.add({name: pa.array([], pa.string()) for name in expected}, 0)
    if not records.spool.names:
        raise FileProblem("The file has no rows to tell its columns from.", fix="Declare them in columns.")

    def line_of(name: str, value: str) -> int | None:
        with path.open(encoding="utf-8-sig") as file:
            scanner = _Scanner(file)
            for record in scanner.objects():
                for key, cell in record.items():
                    text = cell if isinstance(cell, str) else exact_json.dumps(cell)
                    if text.strip() == value and snake_case(key) == name:
                        return scanner.line(scanner.start)
        return None

    columns = Columns(records.spool, options, hints, quoted=records.quoted, line_of=line_of)
    return columns.reader(columns.settle())


class _Scanner:
    """Takes objects from a window that slides over the file, so an array of any length fits in memory."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self._lines_before = self._characters_before = self.start = 0
        self._in_array, self._bulk = False, BulkReader()

    @property
    def consumed(self) -> int:
        return self._characters_before + self._at

    def line(self, at: int) -> int:
        return self._lines_before + self._text.count("\n", 0, at) + 1

    def objects(self) -> Iterator[Record]:
        return self._items(self._object)

    def batches(self) -> Iterator[Texts]:
        return self._items(self._batch)

    def _items(self, take: Callable[[], T]) -> Iterator[T]:
        self._in_array = self._take("[")
        if self._in_array:
            closed = self._take("]")
            while not closed:
                yield take()
                closed = self._take("]")
                if not closed and not self._take(","):
                    raise self._problem("A comma or ] is missing", self._at)
            if self._peek():
                raise self._problem("There is more after the end of the array", self._at)
        while self._peek():
            yield take()

    def _batch(self) -> Texts:
        """About a window's worth of objects: all at once if they allow it, and else one by one."""
        if len(self._text) - self._at < _WINDOW // 2:
            self._slide()
        end = self._likely_end()
        run = self._text[self._at : end].encode()
        if texts := self._bulk.array(b"[%b]" % run) if self._in_array else self._bulk.sequence(run):
            self._at = end
            return texts
        records, start = [self._object()], self.consumed
        while self.consumed - start < _WINDOW and (self._take(",") if self._in_array else self._peek()):
            records.append(self._object())
        return Texts.of(records)

    def _likely_end(self) -> int:
        """Where the window's last whole object ends. A brace in a string can mislead, but then no parser agrees."""
        text, end = self._text, len(self._text)
        if not self._in_array and (last_line := text.rfind("\n{", self._at)) > 0:
            return last_line
        depth = text.count("{", self._at) - text.count("}", self._at)
        while (brace := text.rfind("}", self._at, end)) >= 0:
            depth -= text.count("{", brace, end)
            if depth == 0:
                return brace + 1
            depth, end = depth + 1, brace
        return self._at

    def _object(self) -> Record:
        if self._peek() != "{":
            raise self._problem("An object should start here", self._at)
        while True:
            try:
                self.start = self._at
                record, self._at = exact_json.DECODER.raw_decode(self._text, self._at)
                return cast("Record", record)
            except json.JSONDecodeError as error:
                # The window may have ended inside the object, but not if a line follows the fault.
                final = self._text.find("\n", error.pos) >= 0
                if final or len(self._text) > _LARGEST_OBJECT or not self._slide():
                    raise self._problem(error.msg.removesuffix(" at"), error.pos) from None
            except ValueError as error:
                raise self._problem(str(error), self._at) from None
            except RecursionError:
                raise self._problem("The object is nested too deeply", self._at) from None

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._slide():
                return ""
        self._at = found.start()
        return found[0]

    def _take(self, character: str) -> bool:
        taken = self._peek() == character
        self._at += taken
        return taken

    def _slide(self) -> bool:
        try:
            more = self._file.read(max(_WINDOW, len(self._text) - self._at))
        except UnicodeDecodeError as error:
            line = self.line(len(self._text)) + error.object.count(b"\n", 0, error.start)
            raise FileProblem("The file is not UTF-8 text.", line=line, fix="Save it as UTF-8.") from None
        if more:
            self._lines_before, self._characters_before = self.line(self._at) - 1, self.consumed
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _problem(self, cause: str, at: int) -> FileProblem:
        return FileProblem(f"The JSON cannot be read. {cause}.", line=self.line(at), fix=_FIX)

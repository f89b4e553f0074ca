"""Reads what a tap writes: one stream's records, which wait on disk, and its last state."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import pyarrow as pa

from engine.rows import Rows
from engine.sources.confined import MAX_OUTPUT_BYTES, ConfinedProcess
from engine.sources.errors import InputRejected
from engine.sources.loads import FetchRequest
from engine.sources.renames import logic_name
from engine.sources.taps.catalog import Stream
from engine.sources.taps.schemas import without_null
from engine.sources.values import exact_json
from engine.sources.values.record_buffer import CHUNK_BYTES, RecordBuffer
from engine.sources.values.records import TextColumns
from engine.sources.values.zones import IN_UTC

_NULL = msgspec.Raw(b"null")
_FORMATS = {"date-time": IN_UTC, "date": pa.date32()}
_TYPES = {"integer": pa.int64(), "boolean": pa.bool_(), **dict.fromkeys(("string", "object", "array"), pa.string())}
_DECIMAL_FORMATS = ("singer.decimal", "x-singer.decimal")  # numbers in quotes


class Message(msgspec.Struct, gc=False):
    type: str
    stream: str | None = None
    record: msgspec.Raw = _NULL
    schema: msgspec.Raw = _NULL
    value: msgspec.Raw = _NULL


_DECODER = msgspec.json.Decoder(Message)


class StreamReader:
    """`stored` are the rows whose types the new ones keep."""

    def __init__(self, stream: Stream, fetch: FetchRequest, stored: Rows | None) -> None:
        self._stream, self._fetch, self._stored = stream, fetch, stored
        self._properties = stream.properties
        self._buffer: RecordBuffer | None = None
        self._is_announced = False
        self.state: str | None = None  # as JSON, so that no number in it changes

    @property
    def count(self) -> int:
        return self._buffer.count if self._buffer else 0

    def read(self, process: ConfinedProcess, *, limit: int | None = None) -> None:
        """To the tap's end, which raises unless it is a success. Or else until there are `limit` records."""
        pending = bytearray()
        while data := process.read():
            pending += data
            if (limit or len(pending) >= CHUNK_BYTES) and (end := pending.rfind(b"\n") + 1):
                self._take(bytes(pending[:end]), process)
                del pending[:end]
            if len(pending) > MAX_OUTPUT_BYTES:
                raise InputRejected.public(f"The tap wrote a message of over {MAX_OUTPUT_BYTES // 2**20} MiB.")
            if limit and self.count >= limit:
                return
        self._take(bytes(pending), process)
        if not (self._is_announced or self.count):
            message = f"The tap ended without a word of the stream {self._stream.id}."
            raise InputRejected(message, fix="It may be unable to read that stream alone.")

    def rows(self) -> pa.RecordBatchReader | None:
        return self._records().rows()

    def _take(self, lines: bytes, process: ConfinedProcess) -> None:
        try:
            messages = _DECODER.decode_lines(lines)
        except (ValueError, RecursionError):
            messages = [_parse_slowly(line, process) for line in lines.splitlines() if line.strip()]
        names, records = self._stream.names, []
        for message in messages:
            match message.type.upper():
                case "RECORD" if message.stream in names:
                    records.append(message.record)
                case "SCHEMA" if message.stream in names:
                    self._is_announced = True
                    self._properties = without_null(json.loads(bytes(message.schema))).get("properties") or {}
                case "STATE":
                    self.state = bytes(message.value).decode(errors="replace")
                case "BATCH":
                    raise InputRejected.public("The tap sends its rows in BATCH files, which are not supported.")
        if records:
            self._add(records)

    def _add(self, records: Sequence[msgspec.Raw]) -> None:
        buffer = self._records()
        if (texts := buffer.bulk.sequence(b"\n".join(records))) is None:
            try:
                parsed: list[Any] = [exact_json.loads(bytes(record)) for record in records]
                if not all(isinstance(record, dict) for record in parsed):
                    raise ValueError("it is not an object")
            except (ValueError, RecursionError) as error:
                raise InputRejected(f"The tap sent a record that cannot be read: {error}.") from None
            texts = TextColumns.of(parsed)
        decimals = {name for name, each in self._properties.items() if _format(each) in _DECIMAL_FORMATS}
        buffer.add(replace(texts, quoted=set(texts.quoted) - decimals))

    def _records(self) -> RecordBuffer:
        """It starts with the stream's columns, so that one with no value yet is there too."""
        if self._buffer is None:
            renamed = self._fetch.input.ingestion_config.renamed_columns
            types = {logic_name(name, renamed): _arrow_type(each) for name, each in self._properties.items()}
            types |= {field.name: field.type for field in self._fetch.hints}
            hints = pa.schema((name, each) for name, each in types.items() if each)
            self._buffer = RecordBuffer(replace(self._fetch, hints=hints), self._stored)
            self._buffer.add(TextColumns(dict.fromkeys(self._properties, pa.array([], pa.string())), (), 0))
        return self._buffer


def _parse_slowly(line: bytes, process: ConfinedProcess) -> Message:
    """Python's JSON writers leave NaN bare, which the fast parser refuses."""
    try:
        message: Any = exact_json.loads(line)
        raw = {key: msgspec.Raw(exact_json.dumps(message.get(key)).encode()) for key in ("record", "schema", "value")}
        return Message(str(message["type"]), str(message.get("stream")), **raw)
    except (ValueError, KeyError, AttributeError, RecursionError):
        start = process.redact(line.decode(errors="replace"))[:80]
        raise InputRejected(f"The tap wrote a line that is not a Singer message: {start!r}.") from None


def _format(schema: object) -> str:
    return str(without_null(schema).get("format"))


def _arrow_type(schema: object) -> pa.DataType | None:
    """None for a number, which is a float or a decimal by its digits."""
    if _format(schema) in _DECIMAL_FORMATS:
        return None
    return _FORMATS.get(_format(schema)) or _TYPES.get(without_null(schema)["type"])

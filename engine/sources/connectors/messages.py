"""Sorts a topic's messages into those that can be rows and those that cannot."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import pyarrow as pa

from engine.manifests import limits
from engine.rows import Rows
from engine.sources.connectors.tombstones import Tombstones, with_deletes
from engine.sources.loads import DELETED, FetchRequest, Position, TopicMessage
from engine.sources.topics.debezium import is_event
from engine.sources.topics.decoding import UNAVAILABLE, Causes, MessageDecoder
from engine.sources.topics.unavailable import restore_unavailable
from engine.sources.values import exact_json
from engine.sources.values.record_buffer import RecordBuffer
from engine.sources.values.records import Record, TextColumns

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_DELETE = re.compile(rf'"{DELETED}"\s*:\s*"?true'.encode())


class TopicBatch:
    """One batch from a topic: the dead letters to replay, followed by new messages."""

    def __init__(self, fetch: FetchRequest, stored: Rows | None, decoder: MessageDecoder) -> None:
        self._fetch, self._stored, self._decoder, self._buffer = fetch, stored, decoder, RecordBuffer(fetch, stored)
        self._tombstones = Tombstones(fetch.input.key, (fetch.position or {}).get("keys_differ", False))
        self._replayed = {message[:2]: message for message in fetch.replays}
        self._failed_again, self._broken, self._deletes = Causes(), 0, 0
        self._add_rows(*decoder.decode(fetch.replays, replayed=True))

    def add(self, messages: Sequence[TopicMessage]) -> None:
        if self._replayed:  # until a first row is stored, each run reads again the messages that these stand in for
            messages = [message for message in messages if message[:2] not in self._replayed]
        decoded, undecodable = self._decoder.decode(messages)
        rewritten, nameless = self._tombstones.rewrite(decoded)
        self._add_rows(rewritten, undecodable | nameless)

    def finish(self) -> pa.RecordBatchReader | None:
        """None if there is nothing to store."""
        rows = self._rows()
        if rows is not None and self._decoder.marks_unavailable and UNAVAILABLE in rows.schema.names:
            rows, causes = restore_unavailable(rows, self._stored, self._fetch)
            self._set_aside(causes)
        self._fetch.set_aside(self._failed_again)
        return rows

    def _add_rows(self, messages: Sequence[TopicMessage], causes: Causes) -> None:
        causes |= {each: _with_advice(each, why) for each, why in add_messages(messages, self._buffer).items()}
        self._deletes += _count_deletes(messages, causes)
        self._set_aside(causes)

    def _set_aside(self, causes: Causes) -> None:
        self._broken += len(causes)
        self._failed_again |= {self._replayed[m[:2]]: cause for m, cause in causes.items() if m[:2] in self._replayed}
        if new := {message: cause for message, cause in causes.items() if message[:2] not in self._replayed}:
            self._fetch.set_aside(new)

    def _rows(self) -> pa.RecordBatchReader | None:
        count, stored = self._buffer.count, self._stored
        only_deletes = bool(self._fetch.input.key) and 0 < count == self._deletes
        if (not count and stored) or (only_deletes and not stored):
            return None
        rows = self._buffer.rows(schema_types=self._decoder.column_types)
        if rows is None or not self._fetch.input.key:
            return rows
        # A tombstone has only the key, which must not look as if the other columns had gone.
        return with_deletes(rows, list(stored.schema) if stored and only_deletes else [])

    @property
    def position(self) -> Position:
        taken = self._replayed.keys() - {message[:2] for message in self._failed_again}
        known = {"replayed": sorted(taken), "keys_differ": self._tombstones.keys_differ}
        return {name: value for name, value in known.items() if value}

    @property
    def notes(self) -> list[str]:
        what = "message is a dead letter" if self._broken == 1 else "messages are dead letters"
        return [f"{self._broken:,} broken {what}."] if self._broken else []


def add_messages(messages: Sequence[TopicMessage], buffer: RecordBuffer) -> dict[TopicMessage, str]:
    """Add the messages that can be rows, and return the rest with their causes."""
    if (texts := _parse_in_bulk(messages, buffer)) and not buffer.invalid_records(texts):
        buffer.add(texts)
        return {}
    parsed, broken = list[tuple[TopicMessage, Record]](), {}
    for message in messages:
        try:
            if (record := _parse(message.value)) is not None:
                parsed.append((message, record))
        except (ValueError, RecursionError) as error:
            broken[message] = f"It is not a JSON object: {error}."
    unfit = buffer.invalid_records(TextColumns.of([record for _, record in parsed]))
    latest_of_partition = {message.partition: place for place, (message, _) in enumerate(parsed)}
    for place in unfit.keys() & latest_of_partition.values():
        buffer.refuse_renamed_key(TextColumns.of([parsed[place][1]]))
    buffer.add(TextColumns.of([record for place, (_, record) in enumerate(parsed) if place not in unfit]))
    return broken | {parsed[place][0]: cause for place, cause in unfit.items()}


def add_sampled(messages: Sequence[TopicMessage], buffer: RecordBuffer) -> None:
    """Add only the messages that are rows: no tombstone, and no delete."""
    add_messages([message for message in messages if message.value and not _DELETE.search(message.value)], buffer)


def _with_advice(message: TopicMessage, cause: str) -> str:
    with suppress(ValueError, RecursionError):
        if is_event(exact_json.loads(message.value)):
            return f"{cause} It looks like a Debezium change event: set envelope: debezium, and reset the input."
    return cause


def _count_deletes(messages: Sequence[TopicMessage], broken: Collection[TopicMessage]) -> int:
    return sum(message not in broken for message in messages if _DELETE.search(message.value))


def _parse_in_bulk(messages: Sequence[TopicMessage], buffer: RecordBuffer) -> TextColumns | None:
    """The fast path. None unless `_parse` would accept every message."""
    values = [message.value for message in messages]
    texts = buffer.bulk.each(values) if all(b":" in value for value in values) else None
    return texts if texts and len(set(map(str.lower, texts.columns))) == len(texts.columns) else None


def _parse(value: bytes) -> Record | None:
    if value.startswith(b"\0"):
        raise ValueError("it starts with a zero byte, as a Schema Registry's do. Set schema_registry_url")
    record = exact_json.loads(value)
    if record is None:
        return None
    if not isinstance(record, dict) or not record:
        raise ValueError("it has no keys")
    if len(record) > limits.COLUMNS.value:
        raise ValueError(f"it has more keys than {limits.COLUMNS.setting} allows")
    if len(set(map(str.lower, record))) < len(record):
        raise ValueError("two of its keys differ only in letter case")
    if _SURROGATE.search(value):
        exact_json.dumps(record).encode()  # which fails on half of a pair
    return record

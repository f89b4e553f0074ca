"""A Kafka or Redpanda topic of JSON objects. The offsets that count are those stored with the rows."""

import logging
import re
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Annotated, Literal

import pyarrow as pa
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import ClusterMetadata  # type: ignore[attr-defined]
from pydantic import BeforeValidator, Field, SecretStr

from engine.manifests import EventConfig, EventInput
from engine.sources.addresses import Guard
from engine.sources.connectors.base import CONNECT_SECONDS, Connector, Line, SourceTable
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.loads import BrokenMessage, Fetch, Load, Watch
from engine.sources.values import exact_json
from engine.sources.values.records import Record
from engine.sources.values.streams import Stream

logger = logging.getLogger(__name__)

_BROKER = r"[A-Za-z0-9_.:\[\]-]+:[0-9]{1,5}"
_CHUNK_MESSAGES, _CHUNK_BYTES = 1000, 4 * 2**20
_SILENCE_SECONDS = 60
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")

Brokers = Annotated[
    str,
    Field(pattern=rf"^{_BROKER}(,{_BROKER})*$"),
    BeforeValidator(
        lambda given: ",".join(map(str, given)) if isinstance(given, list) else str(given).replace(" ", "")
    ),
]
Span = tuple[int, int]  # the first offset, and the one after the last


class Kafka(Connector):
    label = "Kafka"
    strategies = ("event",)
    address_fields = ("brokers", "security_protocol", "sasl_mechanism")

    brokers: Brokers = Field(title="Brokers", description="host:port, with commas between several.")
    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], BeforeValidator(lambda text: str(text).upper())
    ] = Field("PLAINTEXT", title="Security protocol")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field("PLAIN", title="SASL mechanism")
    username: Line = Field("", title="Username")
    password: SecretStr = Field(SecretStr(""), title="Password")

    def test(self, guard: Guard) -> str:
        with self._cluster(guard) as (_, cluster):
            return f"The cluster answered, with {len(cluster.topics):,} topics."

    def tables(self, guard: Guard) -> list[SourceTable]:
        with self._cluster(guard) as (_, cluster):
            return [SourceTable(name, "topic") for name in sorted(cluster.topics) if not name.startswith("__")]

    def sample(self, fetch: Fetch, guard: Guard, limit: int) -> pa.Table:
        stream, topic = Stream(fetch, None), _config(fetch).topic
        with self._cluster(guard, topic) as (consumer, cluster):
            spans = {p: (low, min(high, low + limit)) for p, (low, high) in _spans(consumer, cluster, topic).items()}
            for messages in _consume(consumer, topic, spans, {}):
                _gather(messages, stream)
        rows = stream.rows()
        return rows.read_all()[:limit] if rows else pa.table({})

    def loads(self, fetch: Fetch, guard: Guard) -> Generator[Load]:
        config, stored = _config(fetch), fetch.stored()
        stream, offsets = Stream(fetch, stored), _offsets(fetch)
        notes, broken = [], 0
        with self._cluster(guard, config.topic, config.consumer_group or fetch.name) as (consumer, cluster):
            spans = _spans(consumer, cluster, config.topic)
            for partition, (low, high) in spans.items():
                start = offsets.setdefault(partition, low)
                if start > high:
                    message = f"Partition {partition} ends before the stored offset, so the topic was made again."
                    raise InputRejected(message, fix="Reset the input.", summary=message)
                if start < low:
                    notes.append(f"The topic dropped {low - start:,} unread messages of partition {partition}.")
                    offsets[partition] = low
            unread = {partition: (offsets[partition], high) for partition, (_, high) in spans.items()}
            fetch.expect(sum(high - start for start, high in unread.values()))
            for messages in _consume(consumer, config.topic, unread, offsets):
                if letters := _gather(messages, stream):
                    fetch.set_aside(letters)
                    broken += len(letters)
            if broken:
                notes.append(
                    f"{broken:,} broken {'message is a dead letter' if broken == 1 else 'messages are dead letters'}."
                )

            rows = stream.rows() if stream.count or not stored else None
            if rows is None and not stored:
                return
            position = {"offsets": {str(partition): offset for partition, offset in offsets.items()}}
            yield Load(
                "merge" if config.primary_key else "append" if stored else "replace", rows, position, notes=notes
            )
            if config.consumer_group:  # only for the cluster's own lag figures
                with suppress(KafkaException):
                    committed = [TopicPartition(config.topic, *each) for each in offsets.items()]
                    consumer.commit(offsets=committed, asynchronous=False)

    def watch(self, fetch: Fetch, guard: Guard) -> Watch:
        topic, offsets = _config(fetch).topic, _offsets(fetch)
        with self._cluster(guard, topic) as (consumer, cluster):
            spans = _spans(consumer, cluster, topic)
        lag = sum(abs(high - max(offsets.get(partition, low), low)) for partition, (low, high) in spans.items())
        return Watch(news=lag > 0, lag=lag)

    @contextmanager
    def _cluster(
        self, guard: Guard, topic: str | None = None, group: str = "akili"
    ) -> Iterator[tuple[Consumer, ClusterMetadata]]:
        for broker in self.brokers.split(","):
            guard.resolve(broker.rpartition(":")[0])
        troubles: list[KafkaError] = []
        login = {
            "sasl.mechanism": self.sasl_mechanism,
            "sasl.username": self.username,
            "sasl.password": self.password.get_secret_value(),
        }
        settings = {
            "bootstrap.servers": self.brokers,
            "security.protocol": self.security_protocol,
            **(login if self.security_protocol.startswith("SASL") else {}),
            "group.id": group,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "enable.metrics.push": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 16_384,
            "log_level": 0,
            "logger": logger,
            "error_cb": troubles.append,
        }
        try:
            with closing(Consumer(settings)) as consumer:
                cluster = consumer.list_topics(topic, timeout=CONNECT_SECONDS)
                for advertised in cluster.brokers.values():
                    guard.resolve(advertised.host)
                yield consumer, cluster
        except KafkaException as error:
            raise InputUnavailable(f"Kafka says: {(troubles[0] if troubles else error.args[0]).str()}") from None


class Redpanda(Kafka):
    label = "Redpanda"


def _config(fetch: Fetch) -> EventConfig:
    assert isinstance(fetch.input, EventInput)
    return fetch.input.ingestion_config


def _offsets(fetch: Fetch) -> dict[int, int]:
    return {int(partition): offset for partition, offset in (fetch.position or {}).get("offsets", {}).items()}


def _spans(consumer: Consumer, cluster: ClusterMetadata, topic: str) -> dict[int, Span]:
    found = cluster.topics[topic]
    if found.error:
        raise InputUnavailable(f"Topic {topic} cannot be read: {found.error.str()}")
    return {p: consumer.get_watermark_offsets(TopicPartition(topic, p), CONNECT_SECONDS) for p in found.partitions}


def _consume(
    consumer: Consumer, topic: str, spans: Mapping[int, Span], offsets: dict[int, int]
) -> Iterator[list[Message]]:
    """The messages in `spans`, a chunk at a time, moving `offsets` past them."""
    open_ends = {partition: end for partition, (start, end) in spans.items() if start < end}
    consumer.assign([TopicPartition(topic, partition, spans[partition][0]) for partition in open_ends])
    chunk, size, heard = list[Message](), 0, time.monotonic()
    while open_ends:
        messages = consumer.consume(_CHUNK_MESSAGES, timeout=0.05)
        if messages:
            heard = time.monotonic()
        elif time.monotonic() - heard > _SILENCE_SECONDS:
            raise InputUnavailable(f"The cluster stopped sending the messages of {topic}.")
        for message in messages:
            partition, offset, error = message.partition() or 0, message.offset() or 0, message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if partition not in open_ends:
                continue
            if not error and offset < open_ends[partition]:
                chunk.append(message)
                size, offset = size + len(message) + 100, offset + 1
            # A transaction's markers and compaction leave gaps, so the last offset may never come.
            offsets[partition] = min(offset, open_ends[partition])
            if error or offset >= open_ends[partition]:
                del open_ends[partition]
        if size > _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    yield chunk


def _gather(messages: Sequence[Message], stream: Stream) -> list[BrokenMessage]:
    """Add the messages that can be rows, and return the rest. One with no value is a tombstone, and is neither."""
    parsed, records, broken = [], list[Record](), []

    def set_aside(message: Message, cause: str) -> None:
        broken.append(BrokenMessage(message.partition() or 0, message.offset() or 0, message.value() or b"", cause))

    for message in messages:
        if value := message.value():
            try:
                if (record := _parse(value)) is not None:
                    parsed.append(message)
                    records.append(record)
            except (ValueError, RecursionError) as error:
                set_aside(message, f"It is not a JSON object: {error}.")
    unfit = stream.unfit(records)
    for place, cause in unfit.items():
        set_aside(parsed[place], cause)
    stream.add([record for place, record in enumerate(records) if place not in unfit])
    return broken


def _parse(value: bytes) -> Record | None:
    record = exact_json.DECODER.decode(value.decode("utf-8-sig"))
    if record is None:
        return None
    if not isinstance(record, dict) or not record:
        raise ValueError("it has no keys")
    if len(set(map(str.lower, record))) < len(record):
        raise ValueError("two of its keys differ only in letter case")
    if _SURROGATE.search(value):
        exact_json.dumps(record).encode()  # which fails on half of a pair
    return record

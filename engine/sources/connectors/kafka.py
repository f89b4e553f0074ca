"""A Kafka or Redpanda topic. The offsets that count are those stored with the rows."""

import logging
import re
import ssl
import time
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal, Self

import pyarrow as pa
import urllib3
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import ClusterMetadata  # type: ignore[attr-defined]
from pydantic import BeforeValidator, Field, SecretStr, model_validator

from engine.addresses import AddressGuard, AddressRefused
from engine.manifests import EventConfig, EventInput
from engine.sources.connectors.base import CONNECT_SECONDS, Connector, Line, SourceTable, WebAddress, matching
from engine.sources.connectors.kafka_guard import guarded
from engine.sources.connectors.kafka_offsets import (
    ConsumerGroup,
    OffsetRange,
    start_offsets,
    topic_recreated,
    unread_ranges,
)
from engine.sources.connectors.messages import TopicBatch, add_sampled
from engine.sources.errors import InputUnavailable
from engine.sources.loads import FetchRequest, Load, Position, SourceLag, TopicMessage
from engine.sources.steps import Step
from engine.sources.topics.decoding import UNAVAILABLE, MessageDecoder
from engine.sources.topics.registry import SchemaRegistry
from engine.sources.values.record_buffer import CHUNK_BYTES, RecordBuffer

logger = logging.getLogger(__name__)

_BROKER = r"([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}"
_CHUNK_MESSAGES = 1000
_IDLE_TIMEOUT_SECONDS = 60
_COMMIT_SECONDS = 5


def _comma_separated(given: object) -> str:
    text = ",".join(map(str, given)) if isinstance(given, list) else str(given)
    return ",".join(re.findall(r"[^\s,]+", text))


_IS_BROKERS = matching(rf"{_BROKER}(,{_BROKER})*", "Write each broker as host:port, such as kafka.example.com:9092.")
Brokers = Annotated[str, _IS_BROKERS, BeforeValidator(_comma_separated)]
_IN_CAPITALS = BeforeValidator(lambda text: str(text).upper())
Checkpoints = dict[str, list[int]]  # by partition, the offset and the checksum of the last message read


class Kafka(Connector):
    label = "Kafka"
    summary = "The messages of a topic, as they arrive."
    icon = "radio"
    test_steps = ("name", "connect", "sign_in", "rights")
    strategies = ("event",)
    ingestion_keys = tuple(EventConfig.model_fields)
    browsable = True
    address_fields = ("brokers", "security_protocol", "sasl_mechanism", "schema_registry_url")

    brokers: Brokers = Field(title="Brokers", description="host:port, with commas between several.")
    security_protocol: Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], _IN_CAPITALS] = Field(
        "PLAINTEXT", title="Security protocol"
    )
    sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], _IN_CAPITALS] = Field(
        "PLAIN", title="SASL mechanism"
    )
    username: Line = Field("", title="Username", description="For SASL.")
    password: SecretStr = Field(SecretStr(""), title="Password", description="For SASL.")
    schema_registry_url: WebAddress | None = Field(
        None, title="Schema Registry URL", description="For topics in Avro or JSON Schema."
    )
    schema_registry_username: Line = Field("", title="Schema Registry username")
    schema_registry_password: SecretStr = Field(SecretStr(""), title="Schema Registry password")

    @model_validator(mode="after")
    def _has_its_login(self) -> Self:
        if self._uses_sasl and not (self.username and self.password):
            raise ValueError(f"With security_protocol {self.security_protocol}, give the username and the password.")
        if self.schema_registry_url and self.schema_registry_password and not self.schema_registry_username:
            raise ValueError("With a schema_registry_password, give the schema_registry_username.")
        return self

    @property
    def _uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def unused(self) -> dict[str, str]:
        sasl = () if self._uses_sasl else ("username", "password", "sasl_mechanism")
        registry = () if self.schema_registry_url else ("schema_registry_username", "schema_registry_password")
        unused = dict.fromkeys(sasl, "security_protocol SASL_SSL or SASL_PLAINTEXT")
        return unused | dict.fromkeys(registry, "a schema_registry_url")

    def test(self, guard: AddressGuard) -> str:
        with self._cluster(guard) as (_, cluster), self._registry(guard) as registry:
            if registry:
                registry.check()
            return f"The cluster answered, with {len(cluster.topics):,} topics." + " So did its registry." * bool(
                registry
            )

    def inspect(self, guard: AddressGuard) -> list[Step]:
        if count := len(self.tables(guard)):
            return [Step("rights", "passed", f"It may see {count:,} topic{'s' * (count > 1)}.")]
        return [Step("rights", "warning", "It sees no topic.", "Allow its user Describe and Read on the topics.")]

    def tables(self, guard: AddressGuard) -> list[SourceTable]:
        with self._cluster(guard) as (_, cluster):
            return [SourceTable(name, "topic") for name in sorted(cluster.topics) if not name.startswith("__")]

    @classmethod
    def input_for(cls, name: str, *, browsing: bool = False) -> tuple[str, dict[str, object]]:
        return name, {"topic": name}

    def sample(self, fetch: FetchRequest, guard: AddressGuard, limit: int) -> pa.Table:
        buffer, topic = RecordBuffer(fetch, None), _config(fetch).topic
        with self._cluster(guard, topic) as (consumer, cluster), self._registry(guard) as registry:
            spans, decoder = _offset_ranges(consumer, cluster, topic), MessageDecoder(_config(fetch), registry)
            oldest = {partition: (low, min(high, low + limit)) for partition, (low, high) in spans.items()}
            for messages in _consume(consumer, topic, oldest, {}):
                add_sampled(decoder.decode(messages)[0], buffer)
        rows = buffer.first_rows(limit, decoder.column_types)
        return rows.select([name for name in rows.column_names if name != UNAVAILABLE])

    def loads(self, fetch: FetchRequest, guard: AddressGuard) -> Generator[Load]:
        config, stored, before = _config(fetch), fetch.stored(), fetch.position or {}
        with (
            self._cluster(guard, config.topic, config.consumer_group or fetch.name) as (consumer, cluster),
            self._registry(guard) as registry,
        ):
            spans, marks = _offset_ranges(consumer, cluster, config.topic), dict(before.get("marks", {}))
            unread, notes = unread_ranges(spans, _offsets(fetch), skip_expired=config.expired_messages == "skip")
            _require_same_topic(consumer, config.topic, spans, marks)
            offsets = {partition: start for partition, (start, _) in unread.items()}
            fetch.expect(len(fetch.replays) + sum(end - start for start, end in unread.values()))

            batch = TopicBatch(fetch, stored, MessageDecoder(config, registry))
            for messages in _consume(consumer, config.topic, unread, offsets):
                marks |= _checkpoints(messages)
                batch.add(messages)
            rows = batch.finish()
            if rows is None and not stored:
                return

            group = ConsumerGroup(consumer, config.topic, fetch.name, _COMMIT_SECONDS)
            is_ours = group.is_ours(offsets) if config.consumer_group else None
            if is_ours is False:
                notes.append(
                    f"The group {config.consumer_group} has another consumer's offsets, which were left as they are. "
                    "Give consumer_group a name that nothing else uses."
                )
            position: Position = {"offsets": {str(each): offset for each, offset in offsets.items()}, "marks": marks}
            mode: Literal["merge", "append", "replace"] = "append" if stored else "replace"
            yield Load(
                "merge" if config.primary_key else mode, rows, position | batch.position, notes=notes + batch.notes
            )
            if is_ours:
                group.commit(offsets)

    def watch(self, fetch: FetchRequest, guard: AddressGuard) -> SourceLag:
        topic = _config(fetch).topic
        with self._cluster(guard, topic) as (consumer, cluster):
            spans = _offset_ranges(consumer, cluster, topic)
        # Messages that expired unread count too, so that a run finds out about them.
        starts = start_offsets(spans, _offsets(fetch))
        lag = sum(abs(high - starts[partition]) for partition, (_, high) in spans.items())
        return SourceLag(news=lag > 0, lag=lag)

    @contextmanager
    def _registry(self, guard: AddressGuard) -> Iterator[SchemaRegistry | None]:
        user, password = self.schema_registry_username, self.schema_registry_password.get_secret_value()
        headers = urllib3.make_headers(basic_auth=f"{user}:{password}", basic_auth_encoding="utf-8") if user else {}
        with guard.http(timeout=CONNECT_SECONDS) as client:
            yield SchemaRegistry(client, self.schema_registry_url, headers) if self.schema_registry_url else None

    @contextmanager
    def _cluster(
        self, guard: AddressGuard, topic: str | None = None, group: str = "akili"
    ) -> Iterator[tuple[Consumer, ClusterMetadata]]:
        for broker in self.brokers.split(","):
            guard.resolve(broker.rpartition(":")[0])
        client_errors: list[KafkaError] = []
        trusted = ssl.get_default_verify_paths().cafile
        login = {
            "sasl.mechanism": self.sasl_mechanism,
            "sasl.username": self.username,
            "sasl.password": self.password.get_secret_value(),
        }
        settings = {
            "security.protocol": self.security_protocol,
            **(login if self._uses_sasl else {}),
            **({"ssl.ca.location": trusted} if trusted and self.security_protocol.endswith("SSL") else {}),
            "group.id": group,
            "client.id": "akili",
            # No group is joined, so this is only how long a commit waits for a coordinator that may never be named.
            "session.timeout.ms": _COMMIT_SECONDS * 1000,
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
            "error_cb": client_errors.append,
        }
        refusals: list[AddressRefused] = []
        try:
            with guarded(consumer := Consumer(settings), self.brokers, guard) as refusals:
                cluster = _describe(consumer, topic, lambda: refusals or _permanent_errors(client_errors))
                for advertised in cluster.brokers.values():  # only so that a refusal need not wait for a timeout
                    guard.resolve(str(advertised.host))
                yield consumer, cluster
        except KafkaException as error:
            if refusals:
                raise refusals[0] from None
            said = next(iter(_permanent_errors(client_errors) or client_errors), error.args[0])
            failure = InputUnavailable(f"Kafka says: {said.str()}")
            raise failure.at("sign_in" if said.code() == KafkaError._AUTHENTICATION else "connect") from None


class Redpanda(Kafka):
    label = "Redpanda"


def _config(fetch: FetchRequest) -> EventConfig:
    assert isinstance(fetch.input, EventInput)
    return fetch.input.ingestion_config


def _offsets(fetch: FetchRequest) -> dict[int, int]:
    return {int(partition): offset for partition, offset in (fetch.position or {}).get("offsets", {}).items()}


def _describe(consumer: Consumer, topic: str | None, has_failed_permanently: Callable[[], object]) -> ClusterMetadata:
    """Fetch metadata in short rounds, since the client would retry a wrong password until its timeout."""
    ask: Callable[..., ClusterMetadata] = consumer.list_topics
    for seconds in (0.1 * CONNECT_SECONDS, 0.2 * CONNECT_SECONDS):
        try:
            return ask(topic, timeout=seconds)
        except KafkaException:
            consumer.poll(0)  # delivers queued errors to error_cb
            if has_failed_permanently():
                raise
    return ask(topic, timeout=0.7 * CONNECT_SECONDS)


def _permanent_errors(client_errors: Sequence[KafkaError]) -> list[KafkaError]:
    return [each for each in client_errors if each.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)]


def _offset_ranges(consumer: Consumer, cluster: ClusterMetadata, topic: str) -> dict[int, OffsetRange]:
    found = cluster.topics[topic]
    if found.error:
        raise InputUnavailable(f"Topic {topic} cannot be read: {found.error.str()}")
    return {p: consumer.get_watermark_offsets(TopicPartition(topic, p), CONNECT_SECONDS) for p in found.partitions}


def _checkpoints(messages: Sequence[TopicMessage]) -> Checkpoints:
    last = {message.partition: message for message in messages}
    return {str(partition): [each.offset, zlib.crc32(each.value)] for partition, each in last.items()}


def _require_same_topic(consumer: Consumer, topic: str, spans: Mapping[int, OffsetRange], marks: Checkpoints) -> None:
    """A new topic of the same name may have passed the stored offsets already, and all before them would be missed."""
    offsets = {int(partition): offset for partition, (offset, _) in marks.items()}
    kept = {p: (at, at + 1) for p, (low, high) in spans.items() if low <= (at := offsets.get(p, -1)) < high}
    for messages in _consume(consumer, topic, kept, {}):
        for partition, mark in _checkpoints(messages).items():
            if mark != marks[partition]:
                raise topic_recreated(f"Partition {partition} has another message where the last one was read")


def _consume(
    consumer: Consumer, topic: str, spans: Mapping[int, OffsetRange], offsets: dict[int, int]
) -> Iterator[list[TopicMessage]]:
    """The messages in `spans`, a chunk at a time, moving `offsets` past them."""
    open_ends = {partition: end for partition, (start, end) in spans.items() if start < end}
    consumer.assign([TopicPartition(topic, partition, spans[partition][0]) for partition in open_ends])
    chunk, size, last_message_at = list[TopicMessage](), 0, time.monotonic()
    while open_ends:
        messages = consumer.consume(_CHUNK_MESSAGES, timeout=0.05)
        # A partition that is read to its end may stay busy, while one that is not has lost its broker.
        if any(message.partition() in open_ends for message in messages):
            last_message_at = time.monotonic()
        elif time.monotonic() - last_message_at > _IDLE_TIMEOUT_SECONDS:
            raise InputUnavailable(f"The cluster stopped sending the messages of {topic}.")
        for message in messages:
            partition, offset, error = message.partition() or 0, message.offset() or 0, message.error()
            # The client queries its group by itself, but reading needs permission on the topic only.
            if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                continue
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            end = open_ends.get(partition)
            if end is None:
                continue
            if not error and offset < end:
                value = message.value() or b""
                chunk.append(TopicMessage(partition, offset, value, message.key()))
                size += len(value) + 100
            # A transaction's markers and compaction leave gaps, so the last offset may never come.
            if error or offset + 1 >= end:
                offsets[partition] = min(offset, end) if error else end
                del open_ends[partition]
        if size > CHUNK_BYTES:
            yield chunk
            chunk, size, last_message_at = [], 0, time.monotonic()
    yield chunk

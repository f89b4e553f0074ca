"""Sorts a topic's messages into those that can be rows and those that cannot."""

import re
from collections.abc import Sequence

from engine.manifests import limits
from engine.sources.loads import TopicMessage
from engine.sources.values import exact_json
from engine.sources.values.records import Record, Texts
from engine.sources.values.streams import Stream

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


def gather(messages: Sequence[TopicMessage], stream: Stream) -> dict[TopicMessage, str]:
    """Add the messages that can be rows, and return the rest with their causes."""
    if (texts := _all_at_once(messages, stream)) and not stream.unfit(texts):
        stream.add(texts)
        return {}
    parsed, broken = list[tuple[TopicMessage, Record]](), {}
    for message in messages:
        try:
            if (record := _parse(message.value)) is not None:
                parsed.append((message, record))
        except (ValueError, RecursionError) as error:
            broken[message] = f"It is not a JSON object: {error}."
    unfit = stream.unfit(Texts.of([record for _, record in parsed]))
    stream.add(Texts.of([record for place, (_, record) in enumerate(parsed) if place not in unfit]))
    return broken | {parsed[place][0]: cause for place, cause in unfit.items()}


def _all_at_once(messages: Sequence[TopicMessage], stream: Stream) -> Texts | None:
    """None unless `_parse` would take every one."""
    values = [message.value for message in messages]
    texts = stream.bulk.each(values) if all(b":" in value for value in values) else None
    return texts if texts and len(set(map(str.lower, texts.columns))) == len(texts.columns) else None


def _parse(value: bytes) -> Record | None:
    if value.startswith(b"\0"):
        raise ValueError("it starts with a zero byte, as a schema registry's Avro, Protobuf and framed JSON do")
    record = exact_json.DECODER.decode(value.decode("utf-8-sig"))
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

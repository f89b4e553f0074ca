"""An API's answer, taken apart into its records and all that stands around them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

import msgspec

from engine.sources.errors import InputRejected
from engine.sources.values import exact_json
from engine.sources.values.bulk_json import BulkReader
from engine.sources.values.records import Record, Texts

_PARTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])


@dataclass(frozen=True)
class Answer:
    url: str
    status: int
    headers: Mapping[str, str]
    content: bytes


@dataclass(frozen=True)
class Page:
    answer: Answer
    document: object  # in which the list of records may have been emptied
    records: Sequence[bytes]  # each a JSON object


def read_page(answer: Answer, records_path: str | None) -> Page:
    with suppress(ValueError, LookupError, RecursionError):
        document, records = _split(answer.content, steps_of(records_path))
        if all(record.startswith(b"{") for record in records):
            return Page(answer, document, records)
    document = [] if answer.status == 204 else _parse(answer.content)
    found = _records(document, records_path)
    return Page(answer, document, [exact_json.dumps(record).encode(errors="backslashreplace") for record in found])


def as_texts(records: Sequence[bytes], bulk: BulkReader) -> Texts:
    return bulk.each(records) or Texts.of([cast("Record", _parse(record)) for record in records])


def steps_of(path: str | None) -> list[str]:
    return [step for step in (path or "").removeprefix("$").split(".") if step]


def at(document: object, steps: Sequence[str]) -> object:
    for step in steps:
        document = document.get(step) if isinstance(document, dict) else None
    return document


def _split(content: bytes | msgspec.Raw, steps: Sequence[str]) -> tuple[object, list[bytes]]:
    """The usual answer, with a list at the path, without parsing what is in the list."""
    if not steps:
        return [], list(map(bytes, _ITEMS.decode(content)))
    parts = _PARTS.decode(content)
    inner, records = _split(parts.pop(steps[0]), steps[1:])
    return {steps[0]: inner} | {name: _parse(bytes(part)) for name, part in parts.items()}, records


def _parse(content: bytes) -> object:
    try:
        return exact_json.DECODER.decode(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputRejected(f"The API's answer is not JSON: {error}.") from None


def _records(document: object, path: str | None) -> Sequence[Record]:
    found = at(document, steps_of(path)) if document != [] else document
    if isinstance(found, list) and all(isinstance(record, dict) for record in found):
        return found
    lists = [key for key, value in document.items() if isinstance(value, list)] if isinstance(document, dict) else []
    if isinstance(found, dict) and (path or not lists):
        return [found]
    fix = f"Set records_path, perhaps to {' or '.join(lists[:5])}." if lists else "Check records_path."
    raise InputRejected(f"The API's answer has no list of objects at {path or 'its top'}.", fix=fix)

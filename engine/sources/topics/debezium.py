"""Debezium's change events, as the rows that a merge takes."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from engine.sources.loads import DELETED

Row = dict[str, Any]

# Stands for a large value that did not change, which the database leaves out of its log.
PLACEHOLDER = "__debezium_unavailable_value"
_BYTES = PLACEHOLDER.encode()
AS_NUMBERS = list(_BYTES)  # in an array of numbers, dates or times
_SCALARS = (PLACEHOLDER, _BYTES, base64.b64encode(_BYTES).decode())
_AS_UUID = str(UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3))
_PLACEHOLDERS: dict[type, Any] = {
    str: {*_SCALARS[::2], _BYTES.hex(), f'{{"{PLACEHOLDER}":"{PLACEHOLDER}"}}'},
    bytes: {_BYTES},
    list: [AS_NUMBERS, [_AS_UUID], *([each] for each in _SCALARS)],
    dict: [{PLACEHOLDER: PLACEHOLDER}],
}


def is_event(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("op"), str) and "source" in value


def rows_of(event: Row, primary_key: Sequence[str]) -> list[Row]:
    """Raises ValueError for an event that cannot be applied."""
    before, after = event.get("before"), event.get("after")
    old_key = _key_of(before, primary_key) if isinstance(before, dict) else None
    match event["op"]:
        case "c" | "r" | "u" if isinstance(after, dict):
            if isinstance(before, dict):  # with a full replica identity, it has what `after` leaves out
                after |= {name: before[name] for name in unavailable(after) if before.get(name) not in (None, "")}
            has_moved = old_key and old_key != _key_of(after, primary_key)
            return [old_key | {DELETED: True}, after] if old_key and has_moved else [after]
        case "d" if old_key:
            return [old_key | {DELETED: True}]
        case "d":
            raise ValueError("it deletes a row, and does not give its primary_key. Use the table's own key")
        case "t":
            raise ValueError("the source's table was truncated, and the event does not say which rows it had")
        case "m":  # a note in the log, and no change
            return []
    raise ValueError("it is not the change of a table's row")


def unavailable(row: Row) -> list[str]:
    return [name for name, value in row.items() if (marks := _PLACEHOLDERS.get(type(value))) and value in marks]


def _key_of(row: Row, primary_key: Sequence[str]) -> Row | None:
    if any(name not in row for name in primary_key):
        spelled = {name.lower(): value for name, value in row.items()}
        row = {name: spelled.get(name.lower()) for name in primary_key}
    key = {name: row[name] for name in primary_key}
    return None if None in key.values() else key

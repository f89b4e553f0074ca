"""How far an incremental input has read, and where its next reading starts.

A row can commit after a later one was read. On a time cursor, a lookback reads an overlap again. On any cursor,
reading starts no later than it did while a transaction that was writing then is still open.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

from engine.manifests import IncrementalConfig
from engine.sources.databases.session import EVERY_ROW, Relation, SourceColumn, SourceSession, position_text
from engine.sources.errors import InputRejected
from engine.sources.loads import Position
from engine.sources.values.zones import clock_overlap

DEFAULT_LOOKBACK = timedelta(minutes=10)


def cursor_column(relation: Relation, config: IncrementalConfig) -> SourceColumn:
    cursor = relation.column(config.cursor_field, role="cursor_field")
    # MySQL sorts an enum by its place, and compares it as text.
    if cursor.type in (pa.binary(), pa.bool_()) or cursor.type.num_fields or cursor.source_type == "enum":
        raise InputRejected(f"The cursor_field {cursor.name} is {cursor.source_type}, which cannot be a cursor.")
    if config.lookback and not pa.types.is_temporal(cursor.type):
        message = f"lookback needs a date or time cursor, and {cursor.name} is {cursor.source_type}."
        raise InputRejected(message, fix="Remove lookback.")
    return cursor


def at_or_after(session: SourceSession, cursor: SourceColumn, start: str | None) -> str:
    return EVERY_ROW if start is None else f"{session.ref(cursor)} >= {session.literal(start, cursor)}"


def newest(session: SourceSession, relation: Relation, cursor: SourceColumn, *, since: str | None = None) -> str | None:
    """The source's latest cursor. None if it has none as late as `since`."""
    ref = session.ref(cursor)
    where = f"{at_or_after(session, cursor, since)} AND {ref} IS NOT NULL"
    found = session.read(relation.only([cursor]), where=where, order=f"{ref} DESC", limit=1).read_all()
    if not found:
        return None
    latest = position_text(found[0][0].as_py())
    if pa.types.is_floating(cursor.type) and not Decimal(latest).is_finite():
        message = f"The cursor_field {cursor.name} holds {latest}, which would hide every later row."
        raise InputRejected(message, fix="Correct it at the source, or choose another cursor_field.")
    if not pa.types.is_temporal(cursor.type):
        return latest
    # One row dated next year must not hide every row written until then.
    return min(latest, position_text(session.clock(cursor)))


def next_start(position: Position, cursor: SourceColumn, config: IncrementalConfig) -> str | None:
    start: str | None = (position["held"] and position["held"]["at"]) or position["cursor"]
    if start is None or not pa.types.is_temporal(cursor.type):
        return start
    moment = datetime.fromisoformat(start).replace(tzinfo=UTC)
    lookback = DEFAULT_LOOKBACK if config.lookback is None else config.lookback
    if cursor.zoneless:  # when the clocks go back, later rows get earlier times
        lookback += clock_overlap(moment, config.timezone)
    moment = max(moment, datetime.min.replace(tzinfo=UTC) + lookback) - lookback
    return position_text(moment if pa.types.is_timestamp(cursor.type) else moment.date())


def open_transaction_hold(before: Position | None, writers: Sequence[str]) -> Position | None:
    """The cursor that the next read must start from because of open transactions, and their ids."""
    held = before and before["held"]
    if held and set(held["by"]) & set(writers):
        return {"at": held["at"], "by": list(writers)}
    return {"at": before and before["cursor"], "by": list(writers)} if writers else None


def earlier_start(start: str | None, value: object, cursor: SourceColumn) -> str | None:
    if start is None or value is None:
        return start
    if cursor.type == pa.string():  # only the source knows how it orders text
        return None
    if pa.types.is_temporal(cursor.type):
        return min(start, position_text(value))
    return min(start, position_text(value), key=Decimal)

"""Reading a whole table. A large first load is stored in parts, and goes on from the last after a crash."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

import pyarrow as pa

from engine.sources.databases.session import EVERY_ROW, Relation, SourceColumn, SourceSession, position_text
from engine.sources.loads import FetchRequest, Load, Position, batch_reader, rejecting_null_keys

PART_ROWS = 2_500_000

# A refresh never updates the parts already stored, so it resumes only while they are recent.
_REFRESH_RESUMES_WITHIN = timedelta(hours=1)


def refresh(session: SourceSession, fetch: FetchRequest) -> Iterator[Load]:
    relation, before = session.input_relation(fetch), fetch.position
    position = {"read_at": fetch.now.isoformat(), **asdict(relation.fingerprint)}
    if before and "after" in before:
        fresh = fetch.now - datetime.fromisoformat(before["read_at"]) < _REFRESH_RESUMES_WITHIN
        unaltered = asdict(relation.fingerprint).items() <= before.items()
        yield from copy(session, relation, fetch, before if fresh and unaltered else position)
    else:
        yield from copy(session, relation, fetch, position, in_parts=before is None)


def copy(
    session: SourceSession,
    relation: Relation,
    fetch: FetchRequest,
    position: Position,
    *,
    key: Sequence[str] = (),
    in_parts: bool = True,
) -> Iterator[Load]:
    """Replace the stored rows. A `position` that has `after` is that of a load to resume."""
    if relation.estimated_rows:
        fetch.expect(relation.estimated_rows)
    final = {name: value for name, value in position.items() if name != "after"}
    order = _resumable_order(relation)
    after = position.get("after") if [column.name for column in order] == list(position.get("after", ())) else None
    if not (after or (in_parts and order and (relation.estimated_rows or 0) > PART_ROWS)):
        yield Load("replace", rejecting_null_keys(session.read(relation), key), final)
        return

    columns, where = ", ".join(map(session.ref, order)), EVERY_ROW
    if after:
        where = f"({columns}) > ({', '.join(session.literal(after[each.name], each) for each in order)})"
    rows = rejecting_null_keys(session.read(relation, where=where, order=columns), key)
    batches = (batch for batch in rows if batch.num_rows)
    started = bool(after)
    for first in batches:
        reached = dict(final)
        part = batch_reader(rows.schema, _part(first, batches, order, reached))
        yield Load("append" if started else "replace", part, reached, partial=True)
        started = True
    notes = ["The load went on from where an earlier try stopped."] if after else []
    yield Load("append" if started else "replace", batch_reader(rows.schema, []), final, notes=notes)


def _resumable_order(relation: Relation) -> list[SourceColumn]:
    for key in relation.unique_keys:
        columns = [column for name in key for column in relation.columns if column.name == name]
        if all(column.type not in (pa.binary(), pa.float64()) and not column.type.num_fields for column in columns):
            return columns
    return []


def _part(
    batch: pa.RecordBatch | None, rest: Iterator[pa.RecordBatch], order: Sequence[SourceColumn], reached: Position
) -> Iterator[pa.RecordBatch]:
    rows = 0
    while batch is not None:
        yield batch
        reached["after"] = {column.name: position_text(batch[column.name][-1].as_py()) for column in order}
        rows += batch.num_rows
        batch = next(rest, None) if rows < PART_ROWS else None

"""Reading the rows past a cursor, and the three ways of catching those that a cursor misses.

A row can commit after a later one was read. On a time cursor, a lookback reads an overlap again. On any other,
reading starts no later than it did while a transaction that was writing then is still open. And a reconcile
compares all keys and cursors with the source's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import chain, pairwise
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from engine import duck, parquet
from engine.manifests import IncrementalConfig
from engine.rows import Rows
from engine.sources.databases.copying import copy
from engine.sources.databases.session import Column, Relation, Session, written
from engine.sources.errors import InputRejected
from engine.sources.loads import DELETED, Fetch, Load, Position, unless_empty
from engine.workspace import workspace

DEFAULT_LOOKBACK = timedelta(minutes=10)


@dataclass(frozen=True)
class _Differences:
    missed: int
    earliest_missed: object
    gone: Rows  # keys
    gone_count: int


def increment(session: Session, fetch: Fetch, config: IncrementalConfig) -> Iterator[Load]:
    relation = session.source_of(fetch)
    cursor = relation.column(config.cursor_field, role="cursor_field")
    key = [relation.column(name, role="primary_key") for name in config.primary_key]
    is_time = pa.types.is_temporal(cursor.type)
    if cursor.type in (pa.binary(), pa.bool_()) or cursor.type.num_fields:
        raise InputRejected(f"The cursor_field {cursor.name} is {cursor.source_type}, which cannot be a cursor.")
    if config.lookback and not is_time:
        message = f"lookback needs a date or time cursor, and {cursor.name} is {cursor.source_type}."
        raise InputRejected(message, fix="Remove lookback.")
    signature = [f"{column.name} {column.source_type}" for column in relation.columns]
    writers = [] if is_time else session.writers(relation)
    latest = _latest_of_each(session, relation, key, cursor)

    before = fetch.position
    if before is None and latest is not relation:
        _refuse_ties(session, relation, key, cursor, "true")
    if before is None or "after" in before:
        position = before or {"cursor": _newest(session, relation, cursor, "true"), "columns": signature}
        position.setdefault("reconciled_at", fetch.now.isoformat())
        position.setdefault("held", {"at": None, "by": writers} if writers else None)
        yield from copy(session, latest, fetch, position, key=config.primary_key)
        if before is None:
            return
        before = {name: value for name, value in before.items() if name != "after"}  # now catch its first parts up

    position, notes = {**before, "columns": signature}, []
    due = fetch.now - datetime.fromisoformat(before["reconciled_at"]) >= config.reconcile
    gone = None
    if before["columns"] != signature:
        start = None
        notes.append("The source's columns changed, so every row was read again.")
    else:
        start = _start(before, cursor, DEFAULT_LOOKBACK if config.lookback is None else config.lookback)
    if (due or (before["held"] and before["held"]["at"] is None)) and (stored := fetch.stored()):
        found = _compare(session, latest, key, cursor, stored, fetch)
        if found.missed and start is not None:
            start = _earlier(start, found.earliest_missed, cursor)
        if due:
            gone = found.gone if config.deletes == "apply" else None
            position |= {"reconciled_at": fetch.now.isoformat(), "gone": 0 if gone else found.gone_count}
            notes.append(f"Reconciled: {found.missed:,} rows to fetch, {found.gone_count:,} gone from the source.")

    past = "true" if start is None else f"{session.ref(cursor)} >= {session.literal(start, cursor)}"
    position["cursor"] = _newest(session, relation, cursor, past) or before["cursor"]
    position["held"] = _hold(before, writers)
    # A row with no cursor could have changed at any time, so it is read every time.
    where = f"{past} OR {session.ref(cursor)} IS NULL" if cursor.nullable else past
    if latest is not relation:
        _refuse_ties(session, relation, key, cursor, where)
    order = "" if latest is relation else f"ORDER BY {session.ref(cursor)} IS NOT NULL, {session.ref(cursor)}"
    rows = session.read(relation, where=where, tail=order)
    schema = rows.schema.append(pa.field(DELETED, pa.bool_()))
    upserts = (batch.append_column(DELETED, pa.repeat(False, batch.num_rows)) for batch in rows)
    yield Load("merge", unless_empty(schema, chain(_deletes(gone, schema), upserts)), position, notes=notes)


def _latest_of_each(session: Session, relation: Relation, key: Sequence[Column], cursor: Column) -> Relation:
    """One row for each key, where the source does not promise that."""
    if any(set(unique) <= {column.name for column in key} for unique in relation.unique_keys):
        return relation
    rank = f"row_number() OVER ({_newest_first(session, key, cursor)})"
    ranked = f"SELECT source.*, {rank} AS akili_rank FROM {relation.sql} AS source"
    return replace(relation, sql=f"(SELECT * FROM ({ranked}) AS ranked WHERE akili_rank = 1)", unique_keys=())


def _newest_first(session: Session, key: Sequence[Column], cursor: Column) -> str:
    ref = session.ref(cursor)
    return f"PARTITION BY {', '.join(map(session.ref, key))} ORDER BY {ref} IS NULL, {ref} DESC"


def _refuse_ties(session: Session, relation: Relation, key: Sequence[Column], cursor: Column, where: str) -> None:
    """If the cursor cannot tell which of a key's rows is the latest, chance would decide which is kept."""
    keys = ", ".join(map(session.ref, key))
    ranked = (
        f"SELECT source.*, rank() OVER ({_newest_first(session, key, cursor)}) AS akili_rank, "
        f"count(*) OVER (PARTITION BY {keys}, {session.ref(cursor)}) AS akili_ties "
        f"FROM {relation.sql} AS source WHERE {where}"
    )
    tied = replace(relation, sql=f"(SELECT * FROM ({ranked}) AS ranked WHERE akili_rank = 1 AND akili_ties > 1)")
    names = [column.name for column in key]
    rows = (row for batch in session.read(tied, tail=f"ORDER BY {keys}") for row in batch.to_pylist())
    for one, other in pairwise(rows):
        # Compared as text, since NaN is not equal to itself.
        if all(one[name] == other[name] for name in names) and str(one) != str(other):
            shared = ", ".join(f"{name} = {one[name]}" for name in names)
            raise InputRejected(
                f"Different rows have the key {shared} and the same {cursor.name}, so only one could be kept.",
                fix="Set primary_key to columns that identify a row, or read a query that gives one row for each key.",
            )


def _newest(session: Session, relation: Relation, cursor: Column, where: str) -> str | None:
    ref = session.ref(cursor)
    found = session.read(
        relation.only([cursor]), where=f"{where} AND {ref} IS NOT NULL", tail=f"ORDER BY {ref} DESC LIMIT 1"
    ).read_all()
    if not found:
        return None
    newest = written(found[0][0].as_py())
    if not pa.types.is_temporal(cursor.type):
        return newest
    # One row dated next year must not hide every row written until then.
    now = session.clock(cursor)
    return min(newest, written(now if pa.types.is_timestamp(cursor.type) else now.date()))


def _start(position: Position, cursor: Column, lookback: timedelta) -> str | None:
    start: str | None = (position["held"] and position["held"]["at"]) or position["cursor"]
    if start is None or not pa.types.is_temporal(cursor.type):
        return start
    moment = max(datetime.fromisoformat(start), datetime.min + lookback) - lookback  # noqa: DTZ901
    return written(moment if pa.types.is_timestamp(cursor.type) else moment.date())


def _hold(before: Position, writers: list[str]) -> Position | None:
    """Where the next reading must start for the sake of open transactions, and which those are."""
    held = before["held"]
    if held and set(held["by"]) & set(writers):
        return {"at": held["at"], "by": writers}
    return {"at": before["cursor"], "by": writers} if writers else None


def _earlier(start: str, value: object, cursor: Column) -> str | None:
    if value is None:
        return start
    if cursor.type == pa.string():  # only the source knows how it orders text
        return None
    if pa.types.is_temporal(cursor.type):
        return min(start, written(value))
    return min(start, written(value), key=Decimal)


def _compare(
    session: Session, relation: Relation, key: Sequence[Column], cursor: Column, stored: Rows, fetch: Fetch
) -> _Differences:
    basis, cutoff = fetch.keep_after([column.name for column in relation.columns]) or (None, None)
    dated = [column for column in relation.columns if column.name == basis and pa.types.is_temporal(column.type)]
    keys = session.read(relation.only([*key, cursor, *dated]))
    at_source, gone = (fetch.scratch / f"{uuid4()}.parquet" for _ in range(2))
    with pq.ParquetWriter(at_source, keys.schema) as writer:
        for batch in keys:
            writer.write_batch(batch)
            fetch.progress(0)

    theirs = parquet.select(Rows((at_source,), keys.schema))
    ours = parquet.select(Rows(stored.files, keys.schema))
    names, moment = ", ".join(duck.identifier(column.name) for column in key), duck.identifier(cursor.name)
    unexpired = (
        f"({duck.identifier(dated[0].name)} < {duck.literal(cutoff)}::TIMESTAMPTZ) IS NOT TRUE" if dated else "true"
    )
    same = " AND ".join(f"theirs.{n} = ours.{n}" for n in (duck.identifier(each.name) for each in (*key, cursor)))
    missing = f"FROM (FROM ({theirs}) WHERE {unexpired}) theirs ANTI JOIN ({ours}) ours ON {same}"
    with workspace(fetch.scratch) as work:
        [(missed, earliest)] = work.run(f"SELECT count(*), min({moment}) {missing} WHERE {moment} IS NOT NULL")
        [(gone_count,)] = work.run(
            f"COPY (SELECT {names} FROM ({ours}) ANTI JOIN ({theirs}) USING ({names})) TO {duck.literal(gone)}"
        )
    return _Differences(missed, earliest, Rows((gone,), pq.read_schema(gone)), gone_count)


def _deletes(gone: Rows | None, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for path in gone.files if gone else ():
        with pq.ParquetFile(path) as file:
            for keys in file.iter_batches():
                known = {DELETED: pa.repeat(True, keys.num_rows), **dict(zip(keys.schema.names, keys, strict=True))}
                columns = [known.get(each.name, pa.nulls(keys.num_rows)).cast(each.type) for each in schema]
                yield pa.record_batch(columns, schema)

"""Fills in the values that Debezium left out of an update, from the row as it was: earlier in the batch, or stored."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from engine import parquet
from engine.duck import identifier, literal
from engine.rows import Rows
from engine.sources.loads import DELETED, FetchRequest, TopicMessage, batch_reader, column_named
from engine.sources.topics.debezium import PLACEHOLDER
from engine.sources.topics.decoding import UNAVAILABLE, Causes, encode
from engine.workspace import workspace

_ARRIVAL, _UNKNOWN = "__arrival", "__unknown"
_BATCH_ROWS = 2048  # these rows are large by their nature


def restore_unavailable(
    rows: pa.RecordBatchReader, stored: Rows | None, fetch: FetchRequest
) -> tuple[pa.RecordBatchReader, Causes]:
    """The rows that are whole now, and a dead letter for each whose earlier values are not known."""
    schema = pa.schema(each for each in rows.schema if each.name != UNAVAILABLE)
    target, causes = fetch.scratch / f"{uuid4()}.parquet", Causes()
    with workspace(fetch.scratch) as work, pq.ParquetWriter(target, schema) as writer:
        changes = _numbered(rows, work.folder / "changes.parquet")
        mark = f"coalesce({UNAVAILABLE}::JSON::VARCHAR[], [])"
        source = f"SELECT * REPLACE ({mark} AS {UNAVAILABLE}) FROM ({parquet.select(changes)})"
        lacking = {name for (name,) in work.run(f"SELECT DISTINCT unnest({UNAVAILABLE}[3:]) FROM ({source})")}
        names = [name for name in schema.names if name.lower() in lacking]
        key = [column_named(name, schema.names, role="primary_key") for name in fetch.input.key]
        restored = work.connection.sql(_restoring(source, schema, names, key, stored))
        for batch in restored.to_arrow_reader(_BATCH_ROWS):
            is_whole = pc.equal(pc.list_value_length(batch[_UNKNOWN]), 0)
            writer.write_batch(batch.filter(is_whole).select(schema.names).cast(schema))
            causes.update(map(_dead_letter, batch.filter(pc.invert(is_whole)).to_pylist()))

    def batches() -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(target) as file:
            yield from (batch.cast(schema) for batch in file.iter_batches(_BATCH_ROWS))

    return batch_reader(schema, batches()), causes


def _numbered(rows: pa.RecordBatchReader, path: Path) -> Rows:
    schema, count = rows.schema.append(pa.field(_ARRIVAL, pa.int64())), 0
    with pq.ParquetWriter(path, schema) as writer:
        for batch in rows:
            writer.write_batch(batch.append_column(_ARRIVAL, pa.array(range(count, count + len(batch)), pa.int64())))
            count += len(batch)
    return Rows.of([path], schema)


def _restoring(source: str, schema: pa.Schema, lacking: Sequence[str], key: Sequence[str], stored: Rows | None) -> str:
    stored_names = set(map(str.lower, stored.schema.names if stored else ()))
    is_there = f"NOT c.{DELETED}" if DELETED in schema.names else "true"

    def lacks(name: str) -> str:
        return f"list_contains({UNAVAILABLE}[3:], {literal(name.lower())})"

    def earlier(name: str) -> str:
        """The column's last known value `v`, in a struct whose `ok` says whether there is one."""
        own, before = f"c.{identifier(name)}", f"s.{identifier(name)}"
        last = f"last_value(CASE WHEN NOT {lacks(name)} THEN {{v: {own}, ok: {is_there}}} END IGNORE NULLS) OVER w"
        if name.lower() not in stored_names:
            return last
        return f"coalesce({last}, {{v: cast_to_type({before}, {own}), ok: s.{identifier(key[0])} IS NOT NULL}})"

    quoted = {name: identifier(name) for name in schema.names}
    columns = (f"{earlier(name)} AS {each}" if name in lacking else f"c.{each}" for name, each in quoted.items())
    matched = " AND ".join(f"c.{each} = cast_to_type(s.{each}, c.{each})" for each in map(identifier, key))
    joined = f"LEFT JOIN ({parquet.select(stored)}) AS s ON {matched}" if stored else ""
    unknown = (
        f"CASE WHEN {identifier(name)}.ok IS NOT TRUE AND {lacks(name)} THEN {literal(name)} END" for name in lacking
    )
    values = (f"{each}.v AS {each}" if name in lacking else each for name, each in quoted.items())
    return f"""
        SELECT {", ".join(values)}, {UNAVAILABLE},
            list_filter([{", ".join(unknown)}]::VARCHAR[], lambda name: name IS NOT NULL) AS {_UNKNOWN}
        FROM (
            SELECT {", ".join(columns)}, {UNAVAILABLE}, {_ARRIVAL} FROM ({source}) AS c {joined}
            WINDOW w AS (PARTITION BY {", ".join(f"c.{identifier(name)}" for name in key)} ORDER BY {_ARRIVAL})
        ) ORDER BY {_ARRIVAL}
    """


def _dead_letter(row: dict[str, Any]) -> tuple[TopicMessage, str]:
    (partition, offset, *_), unknown = row.pop(UNAVAILABLE), row.pop(_UNKNOWN)
    row.pop(DELETED, None)
    message = TopicMessage(int(partition), int(offset), encode(row | dict.fromkeys(unknown, PLACEHOLDER)))
    return message, (
        f"Debezium left out its {', '.join(unknown)}, and no earlier row has its key. "
        "Replay it with the value, or give the source's table REPLICA IDENTITY FULL and update the row."
    )

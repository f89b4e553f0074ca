"""A person's own query over published tables."""

import functools
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import duckdb
import pyarrow as pa

from engine import parquet
from engine.compute.channel import Kind
from engine.compute.child import Cell
from engine.compute.errors import LimitExceeded
from engine.compute.log import Log
from engine.compute.sandbox import Limits, Sandbox
from engine.compute.statements import bind, blaming, subquery
from engine.duck import Connection, identifier
from engine.rows import Rows

MEMORY = 2**30
_BATCH_ROWS = 16_384
_BATCH_BYTES = 16 * 2**20


def query(
    sql: str,
    tables: Mapping[str, Rows],
    *,
    max_rows: int = 10_000,
    timeout: timedelta = timedelta(seconds=30),
    memory: int = MEMORY,
) -> pa.Table:
    batches: list[pa.RecordBatch] = []
    rows = size = 0
    with stream(sql, tables, timeout=timeout, memory=memory) as reader:
        for batch in reader:
            batches.append(batch)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            if rows > max_rows:
                raise LimitExceeded(f"The result has more than {max_rows:,} rows. Add a LIMIT, or export it.")
            if size > memory // 4:
                raise LimitExceeded(f"The result is larger than {memory // 4 // 2**20:,} MiB. Export it instead.")
        return pa.Table.from_batches(batches, reader.schema)


@contextmanager
def stream(
    sql: str, tables: Mapping[str, Rows], *, timeout: timedelta | None = None, memory: int = MEMORY
) -> Iterator[pa.RecordBatchReader]:
    """A query's rows, computed no faster than they are read. Leaving the block stops it."""
    with (
        tempfile.TemporaryDirectory(prefix="akili-query-", ignore_cleanup_errors=True) as folder,
        Sandbox(
            functools.partial(_answer, sql, dict(tables)),
            readable=(file for rows in tables.values() for file in rows.files),
            folder=Path(folder),
            limits=Limits(memory, timeout),
            log=Log(),
        ) as sandbox,
    ):
        parts = (_decode(payload) for kind, payload in sandbox.frames() if kind == Kind.ROWS)
        schema = next(parts).schema
        yield pa.RecordBatchReader.from_batches(schema, (batch for part in parts for batch in part.to_batches()))


def _decode(payload: bytes) -> pa.Table:
    table = pa.ipc.open_stream(payload).read_all()
    table.validate(full=True)
    return table


def _answer(sql: str, tables: Mapping[str, Rows], cell: Cell) -> None:
    for name, rows in tables.items():
        *schema, _ = parts = [identifier(part) for part in name.split(".", 1)]
        if schema:
            cell.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema[0]}")
        cell.connection.execute(f"CREATE VIEW {'.'.join(parts)} AS {parquet.select(rows)}")
    with blaming(None, sql):
        reader = _relation(cell.connection, sql).to_arrow_reader(_BATCH_ROWS)
        batch = _next_batch(reader)  # before the schema, so that most errors come before any answer
        _send(cell, reader.schema)
        while batch is not None:
            step = max(1, batch.num_rows * _BATCH_BYTES // max(1, batch.nbytes))
            for start in range(0, batch.num_rows, step):
                _send(cell, reader.schema, batch.slice(start, step))
            batch = _next_batch(reader)


def _relation(connection: Connection, sql: str) -> duckdb.DuckDBPyRelation:
    rows = f"FROM {subquery(connection, sql)}"
    relation = bind(connection, rows)
    # A sum of integers has 128 bits, which Arrow would carry as a decimal, and the API as a string.
    kinds = zip(map(identifier, relation.columns), relation.types, strict=True)
    sums = [f"CAST({name} AS BIGINT) AS {name}" for name, kind in kinds if kind.id in ("hugeint", "uhugeint")]
    return bind(connection, f"SELECT * REPLACE ({', '.join(sums)}) {rows}") if sums else relation


def _next_batch(reader: pa.RecordBatchReader) -> pa.RecordBatch | None:
    try:
        return next(reader, None)
    except (OSError, pa.ArrowException) as error:  # DuckDB's own errors lose their type on the way through Arrow
        kind = duckdb.OutOfMemoryException if str(error).startswith("Out of Memory") else duckdb.Error
        raise kind(str(error)) from error


def _send(cell: Cell, schema: pa.Schema, *batches: pa.RecordBatch) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    cell.send(Kind.ROWS, memoryview(sink.getvalue()))

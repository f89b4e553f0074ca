"""PostgreSQL: its catalog through psycopg, and its rows through ADBC, as Arrow."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import adbc_driver_manager as adbc
import adbc_driver_postgresql  # type: ignore[import-untyped]
import psycopg
import pyarrow as pa
from psycopg import sql as spelling
from psycopg.errors import error_from_result

from engine.duck import identifier
from engine.manifests import suggest
from engine.manifests.column_types import MAX_PRECISION
from engine.sources.databases import postgres_types
from engine.sources.databases.session import Column, Relation, Session
from engine.sources.errors import InputRejected, InputUnavailable, SourceError
from engine.sources.loads import reader

Catalog = psycopg.Connection[tuple[Any, ...]]

TABLES = """
    SELECT c.oid, n.nspname, c.relname, c.relkind, c.reltuples::bigint, pg_table_is_visible(c.oid) AS visible
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
"""
UNIQUE_KEYS = """
    SELECT i.indrelid, array_agg(a.attname::text ORDER BY k.place)
    FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute a
    WHERE i.indrelid = ANY(%s::oid[]) AND i.indisunique AND i.indimmediate AND i.indisvalid
        AND i.indpred IS NULL AND i.indexprs IS NULL
        AND k.place <= i.indnkeyatts AND a.attrelid = i.indrelid AND a.attnum = k.number
    GROUP BY i.indrelid, i.indexrelid, i.indisprimary HAVING bool_and(a.attnotnull) ORDER BY NOT i.indisprimary
"""
_TYPES = """
    SELECT format_type(type, NULL), format_type(type, modifier)
    FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY t(type, modifier, place) ORDER BY place
"""
_WRITERS = """
    SELECT DISTINCT virtualtransaction, relation FROM pg_locks
    WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_BATCH_BYTES = 4 * 2**20


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (psycopg.Error, adbc.Error) as error:
        raise _explain(str(error), error.sqlstate) from None


def _explain(text: str, sqlstate: str | None) -> SourceError:
    said = re.split(r"\nLINE |Query was:", text)[0]
    lines = (" ".join(line.split()) for line in re.split(r"(?:ERROR|FATAL|failed): ", said)[-1].splitlines())
    message = " ".join(line if line[-1] in ".?:" else f"{line}." for line in lines if line)
    # Bad data, a write, or SQL that the server cannot run. A missing table or grant may yet be given.
    lasting = (sqlstate or "")[:2] in ("21", "22", "25", "42", "0A") and sqlstate not in ("42P01", "42501")
    return (InputRejected if lasting else InputUnavailable)(f"PostgreSQL says: {message}")


@contextmanager
def open_session(conninfo: str, *, snapshot: str | None = None) -> Iterator["PostgresSession"]:
    """`snapshot` is one that another connection has exported."""
    with (
        explained(),
        psycopg.connect(conninfo, autocommit=True) as catalog,
        closing(adbc_driver_postgresql.connect(conninfo)) as database,
        closing(adbc.AdbcConnection(database)) as connection,
        closing(PostgresSession(catalog, connection, snapshot)) as session,
    ):
        yield session


class PostgresSession(Session):
    def __init__(self, catalog: Catalog, connection: adbc.AdbcConnection, snapshot: str | None) -> None:
        self.catalog, self._connection = catalog, connection
        self._statement: adbc.AdbcStatement | None = None
        self._bases: dict[str, str] = {}
        self._oids: dict[str, int] = {}
        self._writers = catalog.execute(_WRITERS).fetchall()
        self._now: tuple[datetime, datetime] = catalog.execute("SELECT now(), localtimestamp").fetchall()[0]
        self._prepare("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").execute_update()
        # Once it has its snapshot, a transaction can no longer be made writable.
        self._prepare(f"SET TRANSACTION SNAPSHOT '{snapshot}'" if snapshot else "SELECT 1").execute_update()

    def close(self) -> None:
        if self._statement:
            self._statement.close()

    def table(self, name: str) -> Relation:
        oid, qualified, estimate = find_table(self.catalog, name)
        self._oids[qualified] = oid
        required = "SELECT attname FROM pg_attribute WHERE attrelid = %s AND attnotnull"
        never_null = {column for (column,) in self.catalog.execute(required, [oid])}
        columns = self._describe(f"SELECT * FROM {qualified}")
        return Relation(
            qualified,
            tuple(replace(column, nullable=column.name not in never_null) for column in columns),
            tuple(tuple(key) for _, key in self.catalog.execute(UNIQUE_KEYS, [[oid]])),
            estimate if estimate >= 0 else None,
        )

    def query(self, sql: str) -> Relation:
        # Described on its own first: text that is one whole statement cannot break out of the brackets.
        columns = self._describe(sql)
        names = [column.name for column in columns]
        if not names:
            raise InputRejected("The query gives no columns.", fix="Write one SELECT.")
        return Relation(f"({sql}\n)", columns)

    def read(self, relation: Relation, *, where: str = "true", tail: str = "") -> pa.RecordBatchReader:
        rest = f"FROM {relation.sql} AS source WHERE {where} {tail}"
        columns = [self._measured(column, rest) for column in relation.columns]
        asked = (postgres_types.expression(each, self.ref(each), self._bases[each.source_type]) for each in columns)
        stream = self._stream(f"SELECT {', '.join(asked)} {rest}")
        schema = pa.schema((column.name, column.type) for column in columns)
        converters = [postgres_types.converter(column) for column in columns]
        batches = (
            pa.record_batch([convert(values) for convert, values in zip(converters, batch, strict=True)], schema)
            for batch in stream
        )
        return reader(schema, batches)

    def quote(self, name: str) -> str:
        return identifier(name)

    def literal(self, text: str, column: Column) -> str:
        return spelling.quote(f"{text}+00" if column.type == postgres_types.TIMESTAMP else text, self.catalog)

    def clock(self, column: Column) -> datetime:
        now, local = self._now[0].astimezone(UTC), self._now[1].replace(tzinfo=UTC)
        return now if self._bases[column.source_type] == "timestamp with time zone" else min(now, local)

    def writers(self, relation: Relation) -> list[str]:
        own = self._oids.get(relation.sql) if relation.unique_keys else None  # else it may be a view of any table
        return sorted({transaction for transaction, oid in self._writers if own in (None, oid)})

    def _describe(self, sql: str) -> tuple[Column, ...]:
        server = self.catalog.pgconn
        result = server.prepare(b"", sql.encode())
        if result.status == psycopg.pq.ExecStatus.COMMAND_OK:
            result = server.describe_prepared(b"")
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise error_from_result(result)
        places = range(result.nfields)
        modifiers = [result.fmod(place) for place in places]
        types = self.catalog.execute(_TYPES, [[result.ftype(place) for place in places], modifiers]).fetchall()
        self._bases |= {full: base for base, full in types}
        return tuple(
            Column((result.fname(place) or b"").decode(), postgres_types.arrow_type(base, modifier), full)
            for place, modifier, (base, full) in zip(places, modifiers, types, strict=True)
        )

    def _measured(self, column: Column, rest: str) -> Column:
        """A numeric with no scale gets that of its values, and is text if no decimal holds them all."""
        if column.type != postgres_types.UNMEASURED:
            return column
        extent = (
            "coalesce(max(scale(value)), 0), length(trunc(max(abs(value)))::text), count(value) - count(scale(value))"
        )
        [batch] = self._stream(f"SELECT {extent} FROM (SELECT {self.ref(column)} AS value {rest}) AS found")
        scale, whole, not_numbers = (values[0].as_py() for values in batch)
        fits = not not_numbers and scale + (whole or 0) <= MAX_PRECISION
        return replace(column, type=pa.decimal128(MAX_PRECISION, scale) if fits else pa.string())

    def _prepare(self, sql: str) -> adbc.AdbcStatement:
        self.close()
        self._statement = adbc.AdbcStatement(self._connection)
        self._statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
        self._statement.set_sql_query(sql)
        return self._statement

    def _stream(self, sql: str) -> Iterator[Sequence[pa.Array]]:
        with explained():
            handle, _ = self._prepare(sql).execute_query()
        try:
            with pa.RecordBatchReader.from_stream(handle) as batches:
                for batch in batches:
                    yield batch.columns
        except (OSError, pa.ArrowException) as error:
            # An error in mid-stream comes with no code. Unless the server cut the query short, it is the data's.
            of_the_data = "ERROR:" in str(error).replace("FATAL_ERROR", "") and "canceling" not in str(error)
            raise _explain(str(error), "22000" if of_the_data else None) from None


def find_table(catalog: Catalog, name: str) -> tuple[int, str, int]:
    """A table's oid, quoted name and estimated rows. Its name needs no quotes, nor its case unless two share it."""
    wanted = name.replace('"', "")
    by_name = f"FROM ({TABLES}) t WHERE lower(nspname || '.' || relname) = lower(%(name)s)"
    found = catalog.execute(f"SELECT * {by_name} OR (visible AND lower(relname) = lower(%(name)s))", {"name": wanted})
    matches = found.fetchall()
    exact = [match for match in matches if wanted in (match[2], f"{match[1]}.{match[2]}")]
    if len(exact or matches) != 1:
        known = [f"{schema}.{table}" for _, schema, table, *_ in catalog.execute(f"{TABLES} LIMIT 5000")]
        message = f"The database has no table {name}."
        raise InputUnavailable(message, fix=suggest(wanted, known, otherwise=""), summary=message)
    oid, schema, table, _, estimate, _ = (exact or matches)[0]
    return oid, f"{identifier(schema)}.{identifier(table)}", estimate

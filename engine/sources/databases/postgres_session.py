"""PostgreSQL: its catalog through psycopg, and its rows through ADBC, as Arrow."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import adbc_driver_manager as adbc
import adbc_driver_postgresql  # type: ignore[import-untyped]
import psycopg
import pyarrow as pa
from psycopg import sql as spelling
from psycopg.errors import error_from_result

from engine.duck import identifier
from engine.manifests.column_types import MAX_PRECISION
from engine.sources.databases import postgres_types
from engine.sources.databases.postgres_catalog import UNIQUE_KEYS, Catalog, find_table, fingerprint
from engine.sources.databases.session import EVERY_ROW, Relation, SourceColumn, SourceSession, clauses
from engine.sources.errors import HiddenRows, InputRejected, InputUnavailable, SourceError, StepName
from engine.sources.loads import FetchRequest, column_reader
from engine.sources.values.zones import IN_UTC

_TYPES = """
    SELECT format_type(type, NULL), format_type(type, modifier)
    FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY t(type, modifier, place) ORDER BY place
"""
_WRITERS = """
    SELECT DISTINCT virtualtransaction, relation FROM pg_locks
    WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
# The tables and views that this transaction has locked, and whether each has a file that its snapshot does not know.
_LOCKED = """
    SELECT relation::bigint, coalesce(relfilenode, 0) <> coalesce(pg_relation_filenode(relation), 0)
    FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation
    WHERE pid = pg_backend_pid() AND relation >= 16384 AND coalesce(relkind, 'r') IN ('r', 'p', 'v', 'm', 'f')
"""
_STEP_WORDS: dict[StepName, str] = {
    "sign_in": r"authentication|password|pg_hba\.conf|^role .* (does not exist|is not permitted to log in)",
    "rights": r"^permission denied|^database .* does not exist",
}
_BATCH_BYTES = 4 * 2**20


@contextmanager
def as_source_errors() -> Iterator[None]:
    try:
        yield
    except (psycopg.Error, adbc.Error) as error:
        raise _explain(str(error), error.sqlstate) from None


def _explain(text: str, sqlstate: str | None) -> SourceError:
    said = re.split(r"\nLINE |Query was:|\. SQLSTATE: ", text)[0]
    lines = (" ".join(line.split()) for line in re.split(r"(?:ERROR|FATAL|failed): ", said)[-1].splitlines())
    message = " ".join(line if line[-1] in ".?:" else f"{line}." for line in lines if line)
    if "row-level security policy" in message:
        return row_security_refusal(f"PostgreSQL says: {message}")
    # Bad data, a write, or SQL that the server cannot run. A missing table or grant may yet be given.
    is_permanent = (sqlstate or "")[:2] in ("21", "22", "25", "42", "0A") and sqlstate not in ("42P01", "42501")
    # An error while connecting comes with no code.
    steps = [step for step, words in _STEP_WORDS.items() if re.search(words, message)]
    kind = InputRejected if is_permanent else InputUnavailable
    return kind(f"PostgreSQL says: {message}").at(steps[0] if steps else "connect")


def row_security_refusal(cause: str) -> HiddenRows:
    summary = "Row-level security may hide rows from the connection's user."
    fix = (
        "To read every row, run ALTER ROLE ... WITH BYPASSRLS for that user, or for the owner of a view. "
        "To read only what the policies show, set row_security: accept in the input's ingestion_config."
    )
    return HiddenRows(f"{summary} {cause}", fix=fix, summary=summary)


@contextmanager
def open_session(conninfo: str, fetch: FetchRequest, *, snapshot: str | None = None) -> Iterator["PostgresSession"]:
    """`snapshot` is one that another connection has exported."""
    with (
        as_source_errors(),
        psycopg.connect(conninfo, autocommit=True) as catalog,
        closing(adbc_driver_postgresql.connect(conninfo)) as database,
        closing(adbc.AdbcConnection(database)) as connection,
        closing(PostgresSession(catalog, connection, fetch, snapshot)) as session,
    ):
        yield session


class PostgresSession(SourceSession):
    def __init__(
        self, catalog: Catalog, connection: adbc.AdbcConnection, fetch: FetchRequest, snapshot: str | None
    ) -> None:
        super().__init__(fetch)
        self.catalog, self._connection, self._snapshot = catalog, connection, snapshot
        self._statement: adbc.AdbcStatement | None = None
        self._bases: dict[str, str] = {}
        self._writers: list[tuple[str, int]] = []
        self._accepts_policies = getattr(fetch.input.ingestion_config, "row_security", None) == "accept"

    def close(self) -> None:
        if self._statement:
            self._statement.close()

    def end_transaction(self) -> None:
        """Let go of the snapshot, and of the locks that keep others from altering what was read."""
        self._prepare("ROLLBACK").execute_update()
        self._began = ()

    def table(self, name: str) -> Relation:
        oid, qualified, estimate = find_table(self.catalog, name)
        required = "SELECT attname FROM pg_attribute WHERE attrelid = %s AND attnotnull"
        never_null = {column for (column,) in self.catalog.execute(required, [oid])}
        columns = self._describe(f"SELECT * FROM {qualified}")
        relation = Relation(
            qualified,
            tuple(replace(column, nullable=column.name not in never_null) for column in columns),
            tuple(tuple(key) for _, key in self.catalog.execute(UNIQUE_KEYS, [[oid]])),
            estimate if estimate >= 0 else None,
        )
        return self._locked(relation)

    def query(self, sql: str) -> Relation:
        # Described on its own first: text that is one whole statement cannot break out of the brackets.
        columns = self._describe(sql)
        if not columns:
            raise InputRejected("The query gives no columns.", fix="Write one SELECT.")
        return self._locked(Relation(f"({sql}\n)", columns))

    def read(
        self, relation: Relation, *, where: str = EVERY_ROW, order: str = "", limit: int | None = None
    ) -> pa.RecordBatchReader:
        rest = f"FROM {relation.sql} AS source {clauses(where, order, limit)}"
        columns = [self._with_measured_scale(column, rest) for column in relation.columns]
        asked = (postgres_types.expression(each, self.ref(each), self._bases[each.source_type]) for each in columns)
        stream = self._stream(f"SELECT {', '.join(asked)} {rest}")
        schema = pa.schema((column.name, column.type) for column in columns)
        convert = partial(postgres_types.convert, zone=self.timezone)
        return column_reader(schema, (list(map(convert, columns, batch)) for batch in stream))

    def quote(self, name: str) -> str:
        return identifier(name)

    def exact(self, column: SourceColumn) -> str:
        return f'{self.ref(column)}::text COLLATE "C"' if column.type == pa.string() else self.ref(column)

    def compares_loosely(self, column: SourceColumn) -> bool:
        # A result does not tell its columns' collations.
        loose_collations = "SELECT FROM pg_collation WHERE NOT collisdeterministic"
        return self._bases[column.source_type].endswith("citext") or (
            column.type == pa.string() and bool(self.catalog.execute(loose_collations).rowcount)
        )

    def _literal(self, text: str, column: SourceColumn) -> str:
        if column.type == pa.binary():
            text = f"\\x{text}"
        return spelling.quote(f"{text}+00" if column.type == IN_UTC else text, self.catalog)

    def _begin(self) -> None:
        self._writers = self.catalog.execute(_WRITERS).fetchall()
        [self._began] = self.catalog.execute("SELECT now() AT TIME ZONE 'UTC', localtimestamp")
        self._prepare("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").execute_update()
        # With this off, a query that a policy would filter fails, however deep in views or functions the table is.
        self._prepare(f"SET LOCAL row_security = {'on' if self._accepts_policies else 'off'}").execute_update()
        # Once it has its snapshot, a transaction can no longer be made writable.
        self._prepare(f"SET TRANSACTION SNAPSHOT '{self._snapshot}'" if self._snapshot else "SELECT 1").execute_update()

    def _locked(self, relation: Relation) -> Relation:
        """Lock all that the relation reads against being altered, and add what is known of those tables.

        A table that is truncated, rewritten or swapped after a snapshot was taken looks empty in it. So the snapshot
        is taken only after describing the relation has waited for any such work, and is then checked.
        """
        if not self._began:
            self._begin()
        self._prepare(f"SELECT FROM {relation.sql} AS source LIMIT 0").execute_update()
        locked = {o.as_py(): new.as_py() for batch in self._stream(_LOCKED) for o, new in zip(*batch, strict=True)}
        if any(locked.values()):
            raise InputUnavailable.public("A table was truncated, rewritten or replaced just as reading began.")
        writers = sorted({transaction for transaction, oid in self._writers if oid in locked})
        return replace(relation, fingerprint=fingerprint(self.catalog, list(locked)), writers=tuple(writers))

    def _describe(self, sql: str) -> tuple[SourceColumn, ...]:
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
            SourceColumn(
                (result.fname(place) or b"").decode(),
                postgres_types.arrow_type(base, modifier),
                full,
                zoneless=base.startswith("timestamp without time zone"),
            )
            for place, modifier, (base, full) in zip(places, modifiers, types, strict=True)
        )

    def _with_measured_scale(self, column: SourceColumn, rest: str) -> SourceColumn:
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
        with as_source_errors():
            handle, _ = self._prepare(sql).execute_query()
        try:
            with pa.RecordBatchReader.from_stream(handle) as batches:
                for batch in batches:
                    yield batch.columns
        except (OSError, pa.ArrowException) as error:
            # An error in mid-stream comes with no code. Unless the server cut the query short, it is the data's.
            is_data_error = "ERROR:" in str(error).replace("FATAL_ERROR", "") and "canceling" not in str(error)
            raise _explain(str(error), "22000" if is_data_error else None) from None

"""MySQL and MariaDB. Values come as the server's text, and Arrow converts them a column at a time."""

import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pymysql
from pydantic import Field
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from engine.sources.addresses import Guard, unreachable
from engine.sources.connectors.base import CONNECT_SECONDS, MOST_TABLES, SourceTable
from engine.sources.connectors.database import Database
from engine.sources.databases.mysql_rows import columns_of
from engine.sources.databases.session import Column, Relation, Session
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.loads import reader

_TIMESTAMP = pa.timestamp("us", tz="UTC")
_NAMES = {code: name.lower() for name, code in reversed(vars(FIELD_TYPE).items()) if isinstance(code, int)}
_BINARY_CHARSET = 63
_BATCH_BYTES = 4 * 2**20
# Bad SQL, an unknown, ambiguous or repeated column, an unknown or misused function, a bad grouping or subquery,
# collations that do not mix, a number out of range, and a write.
_LASTING = {1052, 1054, 1055, 1060, 1064, 1111, 1140, 1222, 1241, 1242, 1267, 1295, 1305, 1582, 1690, 1792}
_NO_LIMIT = 2**64 - 1

_TABLES = "SELECT table_name, table_type, table_rows FROM information_schema.tables WHERE table_schema = %s"
_UNIQUE_KEYS = """
    SELECT table_name, index_name, column_name, nullable FROM information_schema.statistics
    WHERE table_schema = %s AND NOT non_unique ORDER BY index_name <> 'PRIMARY', seq_in_index
"""


class MySql(Database):
    label = "MySQL or MariaDB"
    strategies = ("full_refresh", "incremental")

    port: int = Field(3306, title="Port", ge=1, le=65535)

    def test(self, guard: Guard) -> str:
        with self.session(guard, pa.schema([])) as session:
            return f"Version {session.ask('SELECT version()')[0][0]} answered."

    def tables(self, guard: Guard) -> list[SourceTable]:
        with self.session(guard, pa.schema([])) as session:
            keys = session.unique_keys(self.database)
            found = session.ask(f"{_TABLES} ORDER BY 1 LIMIT {MOST_TABLES}", self.database)
        return [
            SourceTable(name, "view" if kind == "VIEW" else "table", rows and int(rows), keys.get(name, [()])[0])
            for name, kind, rows in found
        ]

    @contextmanager
    def session(self, guard: Guard, hints: pa.Schema) -> Iterator["MySqlSession"]:
        without_decoders: dict[Any, Any] = pymysql.converters.encoders
        connection: Any = pymysql.connect(
            host=self.host,
            port=self.port,
            user=self.username,
            password=self.password.get_secret_value().encode(),
            database=self.database,
            ssl=self._tls(),
            ssl_disabled=self.ssl_mode == "disable",
            read_timeout=CONNECT_SECONDS,
            conv=without_decoders,
            defer_connect=True,
        )
        try:
            socket = guard.dial(self.host, self.port, CONNECT_SECONDS)
        except OSError as error:
            raise unreachable("The server", error) from None
        with _explained(), closing(connection), socket:
            try:
                connection.connect(socket)
            except RuntimeError as error:  # how the driver says that it lacks a package
                fix = "Install it beside the portal, or have the user sign in by another plugin."
                raise InputUnavailable(f"The user's way of signing in is not supported: {error}.", fix=fix) from None
            connection._read_timeout = 3600  # the driver has one limit for the greeting and for queries
            yield MySqlSession(connection, self.database, hints)

    def _tls(self) -> ssl.SSLContext | None:
        if self.ssl_mode in ("disable", "prefer"):
            return None
        context = ssl.create_default_context()
        context.check_hostname = self.ssl_mode == "verify-full"
        context.verify_mode = ssl.CERT_NONE if self.ssl_mode == "require" else ssl.CERT_REQUIRED
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # on from Python 3.13, and MySQL's own certificates fail it
        return context


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except pymysql.Error as error:
        code, *_, message = (None, *error.args)[-2:]
        raise (InputRejected if code in _LASTING else InputUnavailable)(f"MySQL says: {message}") from None


class MySqlSession(Session):
    def __init__(self, connection: Any, database: str, hints: pa.Schema) -> None:
        self._connection, self._database, self._hints = connection, database, hints
        clocks = self.ask("SELECT utc_timestamp(6), now(6) LIMIT 1")[0]
        self._utc, self._local = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in clocks)
        # A server's own sql_select_limit would cut every result short without a word.
        self.ask(f"SET SESSION time_zone = '+00:00', net_write_timeout = 3600, sql_select_limit = {_NO_LIMIT}")
        self.ask("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        self.ask("START TRANSACTION WITH CONSISTENT SNAPSHOT")

    def ask(self, sql: str, *arguments: str) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(sql, arguments or None)
            return list(cursor.fetchall())

    def unique_keys(self, database: str) -> dict[str, list[tuple[str, ...]]]:
        indexes: dict[tuple[str, str], list[str | None]] = {}
        for table, index, column, nullable in self.ask(_UNIQUE_KEYS, database):
            indexes.setdefault((table, index), []).append(None if nullable else column)
        keys: dict[str, list[tuple[str, ...]]] = {}
        for (table, _), columns in indexes.items():
            if all(columns):
                keys.setdefault(table, []).append(tuple(filter(None, columns)))
        return keys

    def table(self, name: str) -> Relation:
        database, _, table = name.replace("`", "").rpartition(".")
        database = database or self._database
        known = {each: rows for each, _, rows in self.ask(_TABLES, database)}
        table = table if table in known else next((each for each in known if each.lower() == table.lower()), table)
        relation = self._describe(f"{self.quote(database)}.{self.quote(table)}")
        # An enum sorts by its place and compares as text, so a load could not go on from one.
        comparable = {column.name for column in relation.columns if column.source_type != "enum"}
        keys = tuple(key for key in self.unique_keys(database).get(table, ()) if set(key) <= comparable)
        return replace(relation, unique_keys=keys, estimated_rows=int(known.get(table) or 0) or None)

    def query(self, sql: str) -> Relation:
        # Parsed on its own first: text that is one whole statement cannot break out of the brackets.
        self.ask("PREPARE parsed FROM %s", sql)
        return self._describe(f"({sql}\n)")

    def read(self, relation: Relation, *, where: str = "true", tail: str = "") -> pa.RecordBatchReader:
        # As they are, a bit field comes as bytes, and a float with only six of its digits.
        added = {"bit": " + 0", "float": " + 0e0"}
        asked = ", ".join(self.ref(column) + added.get(column.source_type, "") for column in relation.columns)
        schema = pa.schema((column.name, column.type) for column in relation.columns)

        def batches() -> Iterator[pa.RecordBatch]:
            cursor = self._connection.cursor(SSCursor)
            with _explained():
                cursor.execute(f"SELECT {asked} FROM {relation.sql} AS source WHERE {where} {tail}")
                # Its rows are read below. Or else it would read the rest of an abandoned result before letting go.
                cursor._result.unbuffered_active = False
                for rows in self._rows():
                    cells = zip(relation.columns, columns_of(rows, len(schema)), strict=True)
                    yield pa.record_batch([_convert(column, values) for column, values in cells], schema)

        return reader(schema, batches())

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, text: str, column: Column) -> str:
        # Compared with text, a long integer would be rounded to a double.
        is_number = pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)
        return f"{Decimal(text):f}" if is_number else str(self._connection.escape(text))

    def clock(self, column: Column) -> datetime:
        return self._utc if column.source_type == "timestamp" else min(self._utc, self._local)

    def _rows(self) -> Iterator[list[bytes]]:
        """A result's rows as the server sends them, a batch at a time."""
        rows, size = list[bytes](), 0
        while not (packet := self._connection._read_packet()).is_eof_packet():
            rows.append(row := packet.get_all_data())
            size += len(row) + 40
            if size > _BATCH_BYTES:
                yield rows
                rows, size = [], 0
        if rows:
            yield rows

    def _describe(self, sql: str) -> Relation:
        with self._connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {sql} AS source LIMIT 0")
            return Relation(sql, tuple(map(self._column, cursor._result.fields)))

    def _column(self, field: Any) -> Column:
        # The driver has no name for newer types, such as MySQL 9's vector.
        kind, unsigned = _NAMES.get(field.type_code, "other"), bool(field.flags & FLAG.UNSIGNED)
        precision = field.length - bool(field.scale) - (not unsigned)
        wants_boolean = field.name in self._hints.names and self._hints.field(field.name).type == pa.bool_()
        match kind:
            case "tiny" | "bit" if field.length == 1 and wants_boolean:
                arrow_type = pa.bool_()
            case "longlong" | "bit" if unsigned and (kind == "longlong" or field.length == 64):
                arrow_type = pa.decimal128(20, 0)
            case "tiny" | "short" | "int24" | "long" | "longlong" | "year" | "bit":
                arrow_type = pa.int64()
            case "float" | "double":
                arrow_type = pa.float64()
            case "decimal" | "newdecimal" if field.scale <= precision <= 38:
                arrow_type = pa.decimal128(precision, field.scale)
            case "date" | "newdate":
                arrow_type = pa.date32()
            case "datetime" | "timestamp":
                arrow_type = _TIMESTAMP
            case "decimal" | "newdecimal" | "time" | "json" | "null":
                arrow_type = pa.string()
            case _:
                arrow_type = pa.binary() if field.charsetnr == _BINARY_CHARSET else pa.string()
        kind = "enum" if field.flags & (FLAG.ENUM | FLAG.SET) else kind
        return Column(field.name, arrow_type, kind, nullable=not field.flags & FLAG.NOT_NULL)


def _convert(column: Column, values: pa.Array) -> pa.Array:
    try:
        cells = values.cast(pa.binary() if column.type == pa.binary() else pa.string())
        if column.type == _TIMESTAMP:
            cells = cells.cast(pa.timestamp("us"))
        elif column.source_type == "float":
            cells = cells.cast(pa.float32()).cast(pa.string())  # widened directly, 0.1 would become 0.10000000149
        return cells.cast(column.type)
    except ValueError:
        what = "a date that does not exist" if pa.types.is_temporal(column.type) else f"a value beyond {column.type}"
        fix = "Correct it at the source, or read the column through a query that casts it."
        raise InputRejected(f"Column {column.name} holds {what}.", fix=fix) from None

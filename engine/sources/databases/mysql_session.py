"""MySQL and MariaDB. Values come as the server's text, and Arrow converts them a column at a time.

PyMySQL's cursors parse every cell in Python, and do not tell a column's character set or whether it is signed.
So rows and columns are read from its private packets.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pymysql
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor
from pymysql.protocol import EOFPacketWrapper

from engine.sources.databases.mysql_rows import columns_of
from engine.sources.databases.session import EVERY_ROW, Fingerprint, Relation, SourceColumn, SourceSession, clauses
from engine.sources.errors import InputRejected, InputUnavailable, StepName
from engine.sources.identity import digest
from engine.sources.loads import FetchRequest, column_reader
from engine.sources.values.zones import IN_UTC, ZONELESS, to_utc

_NAMES = {code: name.lower() for name, code in reversed(vars(FIELD_TYPE).items()) if isinstance(code, int)}
_BINARY_CHARSET = 63
_BATCH_BYTES = 4 * 2**20
# Bad SQL, an unknown, ambiguous or repeated column, an unknown or misused function, a bad grouping or subquery,
# collations that do not mix, a number out of range, and a write.
_PERMANENT_ERRORS = {1052, 1054, 1055, 1060, 1064, 1111, 1140, 1222, 1241, 1242, 1267, 1295, 1305, 1582, 1690, 1792}
# Limits that the server meets with a warning and a result that is cut short: group_concat_max_len, max_allowed_packet,
# and MariaDB's LIMIT ROWS EXAMINED and max_recursive_iterations.
_TRUNCATION_WARNINGS = {1260, 1301, 1931}
# A wrong login, a host that may not sign in; and a database that is closed to the user, or absent.
_STEPS: dict[object, StepName] = {1045: "sign_in", 1130: "sign_in", 1698: "sign_in", 1044: "rights", 1049: "rights"}

TABLES = "SELECT table_name, table_type, table_rows FROM information_schema.tables WHERE table_schema = %s"
# Altering a table, or making it again, gives it a new create_time.
_DEFINITIONS = [
    f"SELECT {columns} FROM information_schema.{view} WHERE table_schema = %s AND table_name = %s ORDER BY 1"
    for view, columns in (
        ("tables", "create_time"),
        ("columns", "ordinal_position, md5(column_type), collation_name"),
        ("views", "md5(view_definition)"),
        ("partitions", "coalesce(subpartition_name, partition_name)"),
    )
]
_UNIQUE_KEYS = """
    SELECT table_name, index_name, column_name, nullable FROM information_schema.statistics
    WHERE table_schema = %s AND NOT non_unique ORDER BY index_name <> 'PRIMARY', seq_in_index
"""


@contextmanager
def as_source_errors() -> Iterator[None]:
    try:
        yield
    except pymysql.Error as error:
        code, *_, message = (None, *error.args)[-2:]
        kind = InputRejected if code in _PERMANENT_ERRORS else InputUnavailable
        raise kind(f"MySQL says: {message}").at(_STEPS.get(code, "connect")) from None


def fetch_all(connection: Any, sql: str, *arguments: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, arguments or None)
        return list(cursor.fetchall())


def refuse_if_truncated(warnings: Iterable[Sequence[Any]]) -> None:
    for _, code, message in warnings:
        if int(code) in _TRUNCATION_WARNINGS:
            fix = "Raise that limit at the server, or change the query."
            raise InputRejected(f"The result is incomplete. MySQL says: {message}", fix=fix)


def unique_keys(connection: Any, database: str) -> dict[str, list[tuple[str, ...]]]:
    indexes: dict[tuple[str, str], list[str | None]] = {}
    for table, index, column, nullable in fetch_all(connection, _UNIQUE_KEYS, database):
        indexes.setdefault((table, index), []).append(None if nullable else column)
    keys: dict[str, list[tuple[str, ...]]] = {}
    for (table, _), columns in indexes.items():
        if all(columns):
            keys.setdefault(table, []).append(tuple(filter(None, columns)))
    return keys


class MySqlSession(SourceSession):
    def __init__(self, connection: Any, database: str, fetch: FetchRequest) -> None:
        super().__init__(fetch)
        self._connection, self._database, self._hints = connection, database, fetch.hints
        [clocks] = fetch_all(connection, "SELECT utc_timestamp(6), now(6)")
        self._began = tuple(map(datetime.fromisoformat, clocks))
        fetch_all(
            connection, f"SET SESSION time_zone = '+00:00', net_write_timeout = 3600, group_concat_max_len = {2**24}"
        )
        fetch_all(connection, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        fetch_all(connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT")

    def table(self, name: str) -> Relation:
        database, _, table = name.replace("`", "").rpartition(".")
        database = database or self._database
        known = {each: rows for each, _, rows in fetch_all(self._connection, TABLES, database)}
        table = table if table in known else next((each for each in known if each.lower() == table.lower()), table)
        relation = self._describe(f"{self.quote(database)}.{self.quote(table)}")
        # An enum sorts by its place and compares as text, so a load could not go on from one.
        comparable = {column.name for column in relation.columns if column.source_type != "enum"}
        keys = tuple(key for key in unique_keys(self._connection, database).get(table, ()) if set(key) <= comparable)
        *definition, partitions = (fetch_all(self._connection, sql, database, table) for sql in _DEFINITIONS)
        fingerprint = Fingerprint(digest(definition), digest(partitions))
        estimate = int(known.get(table) or 0) or None
        return replace(relation, unique_keys=keys, estimated_rows=estimate, fingerprint=fingerprint)

    def query(self, sql: str) -> Relation:
        # Parsed on its own first: text that is one whole statement cannot break out of the brackets.
        fetch_all(self._connection, "PREPARE parsed FROM %s", sql)
        return self._describe(f"({sql}\n)")

    def read(
        self, relation: Relation, *, where: str = EVERY_ROW, order: str = "", limit: int | None = None
    ) -> pa.RecordBatchReader:
        # As they are, a bit field comes as bytes, and a float with only six of its digits.
        added = {"bit": " + 0", "float": " + 0e0"}
        asked = ", ".join(self.ref(column) + added.get(column.source_type, "") for column in relation.columns)
        schema = pa.schema((column.name, column.type) for column in relation.columns)

        def batches() -> Iterator[list[pa.Array]]:
            cursor = self._connection.cursor(SSCursor)
            with as_source_errors():
                cursor.execute(f"SELECT {asked} FROM {relation.sql} AS source {clauses(where, order, limit)}")
                # We read the packets ourselves. Without this, the driver would drain an abandoned result on close.
                cursor._result.unbuffered_active = False
                for rows in self._rows():
                    cells = zip(relation.columns, columns_of(rows, len(schema)), strict=True)
                    yield [_convert(*cell, self.timezone) for cell in cells]

        return column_reader(schema, batches())

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def exact(self, column: SourceColumn) -> str:
        # A hash, since the server sorts by only the first max_sort_length bytes of a value.
        return f"sha2({self.ref(column)}, 256)" if column.type in (pa.string(), pa.binary()) else self.ref(column)

    def compares_loosely(self, column: SourceColumn) -> bool:
        return bool(column.type == pa.string())  # even a _bin collation overlooks trailing spaces

    def _literal(self, text: str, column: SourceColumn) -> str:
        if column.type == pa.binary():
            return f"x'{bytes.fromhex(text).hex()}'"
        # Compared with text, a long integer would be rounded to a double.
        is_number = pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)
        return f"{Decimal(text):f}" if is_number else str(self._connection.escape(text))

    def _rows(self) -> Iterator[list[bytes]]:
        """A result's rows as the server sends them, a batch at a time."""
        rows, size = list[bytes](), 0
        while not (packet := self._connection._read_packet()).is_eof_packet():
            rows.append(row := packet.get_all_data())
            size += len(row) + 40
            if size > _BATCH_BYTES:
                yield rows
                rows, size = [], 0
        if EOFPacketWrapper(packet).warning_count:
            refuse_if_truncated(fetch_all(self._connection, "SHOW WARNINGS"))
        if rows:
            yield rows

    def _describe(self, sql: str) -> Relation:
        with self._connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {sql} AS source LIMIT 0")
            return Relation(sql, tuple(map(self._column, cursor._result.fields)))

    def _column(self, field: Any) -> SourceColumn:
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
                arrow_type = IN_UTC
            case "decimal" | "newdecimal" | "time" | "json" | "null":
                arrow_type = pa.string()
            case _:
                arrow_type = pa.binary() if field.charsetnr == _BINARY_CHARSET else pa.string()
        kind = "enum" if field.flags & (FLAG.ENUM | FLAG.SET) else kind
        return SourceColumn(
            field.name, arrow_type, kind, nullable=not field.flags & FLAG.NOT_NULL, zoneless=kind == "datetime"
        )


def _convert(column: SourceColumn, values: pa.Array, zone: str) -> pa.Array:
    try:
        cells = values.cast(pa.binary() if column.type == pa.binary() else pa.string())
        if column.type == IN_UTC:
            cells = to_utc(cells.cast(ZONELESS), zone if column.zoneless else "UTC", column=column.name)
        elif column.source_type == "float":
            cells = cells.cast(pa.float32()).cast(pa.string())  # widened directly, 0.1 would become 0.10000000149
        return cells.cast(column.type)
    except ValueError:
        what = "a date that does not exist" if pa.types.is_temporal(column.type) else f"a value beyond {column.type}"
        fix = "Correct it at the source, or read the column through a query that casts it."
        raise InputRejected(f"Column {column.name} holds {what}.", fix=fix) from None

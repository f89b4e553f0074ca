"""What a database must offer for its tables to be refreshed and read incrementally."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

import pyarrow as pa

from engine.sources.loads import FetchRequest, column_named
from engine.sources.renames import both_names_error, logic_columns, logic_name
from engine.sources.values.zones import to_local

# The SQL that sessions share must suit every database: some have no `true`, and no AS before a table's alias.
EVERY_ROW = "1 = 1"
MEASURED_MARK = b"measured"  # in the metadata of a sample's column whose scale is only that of its values
# A last semicolon and the comments after it, which cannot stand in brackets. With a quote, they may be a text's.
_ENDING = re.compile(r""";(?:[\s;]|--[^\n'"`$]*+)*+\Z""")


@dataclass(frozen=True)
class SourceColumn:
    name: str
    type: pa.DataType  # as it arrives
    source_type: str
    nullable: bool = True
    zoneless: bool = False  # holds times that are in the input's timezone


@dataclass(frozen=True)
class Fingerprint:
    """Digests of what can change a source's rows while no row is written."""

    definition: str = ""  # with a change here, any value may differ
    partitions: str = ""  # with a change here, rows may have come or gone


@dataclass(frozen=True)
class Relation:
    """A table or a query."""

    sql: str  # what follows FROM
    columns: tuple[SourceColumn, ...]
    unique_keys: tuple[tuple[str, ...], ...] = ()  # never null, the primary one first
    estimated_rows: int | None = None
    fingerprint: Fingerprint = Fingerprint()
    writers: tuple[str, ...] = ()  # the transactions that were writing to it when reading began, if the database tells

    def column(self, name: str, *, role: str) -> SourceColumn:
        spelled = column_named(name, [column.name for column in self.columns], role=role)
        return next(column for column in self.columns if column.name == spelled)

    def only(self, columns: Sequence[SourceColumn]) -> "Relation":
        return replace(self, columns=tuple(dict.fromkeys(columns)))


class SourceSession(ABC):
    """A read-only transaction, which sees one moment of the database. One query is read at a time."""

    def __init__(self, fetch: FetchRequest) -> None:
        self.timezone = fetch.input.ingestion_config.timezone
        self._renamed = fetch.input.ingestion_config.renamed_columns
        # When the transaction began, with no zone: in UTC, and as the server's own clock showed it.
        self._began: tuple[datetime, ...] = ()

    @abstractmethod
    def table(self, name: str) -> Relation: ...

    @abstractmethod
    def query(self, sql: str) -> Relation: ...

    @abstractmethod
    def read(
        self, relation: Relation, *, where: str = EVERY_ROW, order: str = "", limit: int | None = None
    ) -> pa.RecordBatchReader:
        """`where` and `order` name columns by `ref`."""

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def exact(self, column: SourceColumn) -> str:
        """SQL that is equal for two rows only if their values arrive the same, whatever the collation."""

    @abstractmethod
    def compares_loosely(self, column: SourceColumn) -> bool:
        """Whether the source may take two spellings of a text for one."""

    @abstractmethod
    def _literal(self, text: str, column: SourceColumn) -> str: ...

    def literal(self, text: str, column: SourceColumn) -> str:
        """SQL for a value as `position_text` spells it."""
        if column.zoneless:
            text = position_text(to_local(datetime.fromisoformat(text).replace(tzinfo=UTC), self.timezone))
        return self._literal(text, column)

    def clock(self, column: SourceColumn) -> date | datetime:
        """The earliest value that a row written now could have in a date or time column."""
        utc, servers = self._began
        if not pa.types.is_timestamp(column.type):
            return min(utc, servers, to_local(utc.replace(tzinfo=UTC), self.timezone)).date()
        return min(utc, servers) if column.zoneless and self.timezone == "UTC" else utc

    def ref(self, column: SourceColumn) -> str:
        # Qualified, or ORDER BY would sort by the column of that name in the result, which may be cast to text.
        return f"source.{self.quote(column.name)}"

    def input_relation(self, fetch: FetchRequest) -> Relation:
        config = fetch.input.ingestion_config
        if query := getattr(config, "query", None):
            return self.apply_renames(self.query(_ENDING.sub("", query)))
        return self.apply_renames(self.table(getattr(config, "table", None) or fetch.input.table_name))

    def logic_name(self, name: str) -> str:
        return logic_name(name, self._renamed)

    def apply_renames(self, relation: Relation) -> Relation:
        """With the input's `renamed_columns` applied, so that keys and cursors need know nothing of them."""
        columns = tuple(replace(column, name=self.logic_name(column.name)) for column in relation.columns)
        if columns == relation.columns:
            return relation
        for names in logic_columns([column.name for column in relation.columns], self._renamed).values():
            if len(names) > 1:
                raise both_names_error(names)
        pairs = zip(relation.columns, columns, strict=True)
        selected = ", ".join(f"{self.ref(column)} AS {self.quote(renamed.name)}" for column, renamed in pairs)
        keys = tuple(tuple(map(self.logic_name, key)) for key in relation.unique_keys)
        sql = f"(SELECT {selected} FROM {relation.sql} source)"
        return replace(relation, sql=sql, columns=columns, unique_keys=keys)


def clauses(where: str, order: str, limit: int | None) -> str:
    """What follows the FROM clause of a `read`, in a database that has LIMIT."""
    return f"WHERE {where}" + (f" ORDER BY {order}" if order else "") + ("" if limit is None else f" LIMIT {limit:d}")


def position_text(value: object) -> str:
    """A value as a position keeps it. Times are in UTC."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    if isinstance(value, bytes):
        return value.hex()
    return str(int(value) if isinstance(value, bool) else value)

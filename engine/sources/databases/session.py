"""What a database must offer for its tables to be refreshed and read incrementally."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import pyarrow as pa

from engine.sources.loads import Fetch, column_named

# A last semicolon and the comments after it, which cannot stand in brackets. With a quote, they may be a text's.
_ENDING = re.compile(r""";(?:[\s;]|--[^\n'"`$]*+)*+\Z""")


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType  # as it arrives
    source_type: str
    nullable: bool = True


@dataclass(frozen=True)
class Relation:
    """A table or a query."""

    sql: str  # what follows FROM
    columns: tuple[Column, ...]
    unique_keys: tuple[tuple[str, ...], ...] = ()  # never null, the primary one first
    estimated_rows: int | None = None

    def column(self, name: str, *, role: str) -> Column:
        spelled = column_named(name, [column.name for column in self.columns], role=role)
        return next(column for column in self.columns if column.name == spelled)

    def only(self, columns: Sequence[Column]) -> "Relation":
        return replace(self, columns=tuple(dict.fromkeys(columns)))


class Session(ABC):
    """A read-only transaction, which sees one moment of the database. One query is read at a time."""

    @abstractmethod
    def table(self, name: str) -> Relation: ...

    @abstractmethod
    def query(self, sql: str) -> Relation: ...

    @abstractmethod
    def read(self, relation: Relation, *, where: str = "true", tail: str = "") -> pa.RecordBatchReader:
        """`where` and `tail` (an ORDER BY or a LIMIT) name columns by `ref`."""

    @abstractmethod
    def quote(self, name: str) -> str: ...

    @abstractmethod
    def literal(self, text: str, column: Column) -> str:
        """A value as `written` spells it."""

    @abstractmethod
    def clock(self, column: Column) -> datetime:
        """The earliest time that a row written now could have in this column."""

    def writers(self, relation: Relation) -> list[str]:
        """The transactions that were writing when this one began, if the database tells."""
        return []

    def ref(self, column: Column) -> str:
        # Qualified, or ORDER BY would sort by the column of that name in the result, which may be cast to text.
        return f"source.{self.quote(column.name)}"

    def source_of(self, fetch: Fetch) -> Relation:
        config = fetch.input.ingestion_config
        if query := getattr(config, "query", None):
            return self.query(_ENDING.sub("", query))
        return self.table(getattr(config, "table", None) or fetch.input.table_name)


def written(value: object) -> str:
    """A value as a position keeps it. Times are in UTC."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    return value.isoformat() if isinstance(value, date) else str(value)

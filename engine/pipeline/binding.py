"""The columns that SQL yields, found by binding it to empty tables.

Binding evaluates constants and calls table functions, so it is done in the sandbox, like a run.
"""

import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from duckdb.sqltypes import DuckDBPyType
from pydantic import TypeAdapter

from engine.compute.child import TaskContext
from engine.compute.errors import LogicError
from engine.compute.limits import Limits
from engine.compute.log import OutputLog
from engine.compute.sandbox import Sandbox
from engine.compute.statements import as_logic_errors, bind, subquery
from engine.days import time_literal
from engine.duck import Connection, identifier
from engine.manifests import ColumnType, Definition
from engine.manifests.sql import render
from engine.pipeline.conversions import conversion, natural_type

ColumnTypes = Mapping[str, ColumnType]
InputTypes = Mapping[str, ColumnTypes]  # by input id

_MEMORY = 512 * 2**20
_TIMEOUT, _TIMEOUT_PER_QUERY = timedelta(seconds=5), timedelta(milliseconds=100)
_children = threading.BoundedSemaphore(2)  # however many requests there are
_PARAMETERS = {
    "partition_date": time_literal(date(2000, 1, 1)),
    "run_started_at": time_literal(datetime(2000, 1, 1, tzinfo=UTC)),
}


@dataclass(frozen=True, eq=False)
class TypedQuery:
    sql: str
    tables: Mapping[str, ColumnTypes]  # by the name that the SQL uses
    declared: ColumnTypes = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.sql)

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)  # unlike in a dict, the order of columns counts

    @classmethod
    def of(cls, definition: Definition, types: InputTypes) -> Self:
        tables = {name: types[each] for name, each in definition.input_ids_by_sql_name.items() if types.get(each)}
        return cls(render(definition), tables, definition.output.types)


@dataclass(frozen=True)
class BoundColumn:
    name: str  # in lower case
    type: ColumnType
    fits: bool  # whether any of its values could have the declared type. True if none is declared


@dataclass(frozen=True)
class BoundQuery:
    columns: tuple[BoundColumn, ...] = ()
    error: str = ""  # DuckDB's, if it cannot be bound
    line: int = 1


def bind_queries(queries: Sequence[TypedQuery]) -> list[BoundQuery]:
    """One child binds them all. Raises ComputeError if it goes past a limit, or cannot be started."""
    return _bind(tuple(queries)) if queries else []


@lru_cache(maxsize=64)  # the editor validates after each edit, and most are not of the SQL
def _bind(queries: Sequence[TypedQuery]) -> list[BoundQuery]:
    timeout = _TIMEOUT + len(queries) * _TIMEOUT_PER_QUERY
    with _children, tempfile.TemporaryDirectory(prefix="akili-query-", ignore_cleanup_errors=True) as folder:
        task, limits = partial(_bind_each, queries), Limits(_MEMORY, timeout)
        with Sandbox(task, readable=(), folder=Path(folder), limits=limits, log=OutputLog()) as sandbox:
            return sandbox.result(_RESULTS)


def _bind_each(queries: Sequence[TypedQuery], task_context: TaskContext) -> list[BoundQuery]:
    connection, results = task_context.connection, []
    for query in queries:
        connection.begin()
        try:
            with as_logic_errors(None, query.sql):
                results.append(BoundQuery(_columns(connection, query)))
        except LogicError as error:
            results.append(BoundQuery(error=_one_line(error.message), line=error.line or 1))
        connection.rollback()
    return results


def _one_line(message: str) -> str:
    """Without the list of every overload that follows a function's name."""
    return " ".join(message.partition("Candidate functions:")[0].removeprefix("Binder Error: ").split())[:1000]


def _columns(connection: Connection, query: TypedQuery) -> tuple[BoundColumn, ...]:
    for table, types in query.tables.items():
        columns = ", ".join(f"{identifier(name)} {each.duckdb}" for name, each in types.items())
        connection.execute(f"CREATE TABLE {identifier(table)} ({columns})")
    relation = bind(connection, subquery(connection, query.sql, _PARAMETERS))

    def column(name: str, source: DuckDBPyType) -> BoundColumn:
        fits = name not in query.declared or conversion("value", source, query.declared[name]) is not None
        return BoundColumn(name, natural_type(source), fits)

    return tuple(map(column, map(str.lower, relation.columns), relation.types))


_RESULTS = TypeAdapter(list[BoundQuery])

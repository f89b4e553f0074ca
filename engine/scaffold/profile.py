"""Profiles rows: null counts, columns with few values, and a likely primary key."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from pathlib import Path
from typing import Any

import pyarrow as pa

from engine.duck import Connection, column_list, connect, identifier
from engine.manifests import ColumnType
from engine.manifests.arrow import from_arrow

_MAX_LISTED_VALUES = 12
_FEW_ROWS = 50
_SCREENED_ROWS = 20_000
_REPEATS_BY_CHANCE = 20
_MAX_CANDIDATES = 100
_IDENTIFIER = re.compile(r"(^|_)(id|uuid|guid|key|code|number|no|nr|num|ref|sku|iso\d?)$|^id_")
_EMAIL = r"[^@\s]+@[^@\s]+\.[^@\s]+"
_CALENDAR = re.compile(r"(^|_)(year|quarter|month|week|day|hour|minute|line|seq|zip|postcode)$")


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    type: ColumnType
    nulls: int
    distinct: int  # an estimate
    negative: bool
    values: tuple[str, ...]  # all of them, for text that has few
    holds_emails: bool  # most of its values are e-mail addresses

    @property
    def is_identifier(self) -> bool:
        return bool(_IDENTIFIER.search(self.name))

    @property
    def is_measure(self) -> bool:
        return self.type.is_numeric and not self.is_identifier and not _CALENDAR.search(self.name)


@dataclass(frozen=True)
class Profile:
    rows: int
    columns: tuple[ColumnProfile, ...]
    key: tuple[str, ...]  # empty if no few columns tell the rows apart


def profile(batches: pa.RecordBatchReader, scratch: Path, *, key: Sequence[int] | None = None) -> Profile:
    """With `key`, the columns at those positions are the only key that is tried."""
    with connect(memory_limit="512MB", threads=2, temp_directory=str(scratch / "spill")) as connection:
        connection.register("batches", batches)
        connection.execute("CREATE TABLE seen AS FROM batches")
        (rows,) = _row(connection, "SELECT count(*) FROM seen")
        columns = tuple(_column(connection, field) for field in batches.schema)
        chosen = [tuple(columns[place].name for place in key)] if key and not any(columns[n].nulls for n in key) else []
        candidates = _candidates(columns, rows) if key is None else chosen
        found = next((each for each in candidates if _is_unique(connection, each)), ()) if rows or key else ()
    return Profile(rows, columns, found)


def _column(connection: Connection, field: pa.Field) -> ColumnProfile:
    name, column_type = identifier(field.name), from_arrow(field.type) or ColumnType("json")
    is_negative = f"bool_or({name} < 0 OR NOT isfinite({name}))" if column_type.is_numeric else "false"
    nulls, distinct, negative = _row(
        connection, f"SELECT count(*) - count({name}), approx_count_distinct({name}), {is_negative} FROM seen"
    )
    values: list[str] = []
    if column_type.name == "string" and distinct <= 2 * _MAX_LISTED_VALUES:
        (values,) = _row(connection, f"SELECT list(DISTINCT {name} ORDER BY {name}) FROM seen WHERE {name} NOTNULL")
    few = tuple(values) if values and len(values) <= _MAX_LISTED_VALUES else ()
    holds_emails = column_type.name == "string" and _holds_emails(connection, name)
    return ColumnProfile(field.name, column_type, nulls, distinct, bool(negative), few, holds_emails)


def _holds_emails(connection: Connection, name: str) -> bool:
    some = f"SELECT trim({name}::VARCHAR) AS text FROM seen WHERE {name}::VARCHAR != '' LIMIT 200"
    return bool(_row(connection, f"SELECT avg(regexp_full_match(text, '{_EMAIL}')::INT) > 0.5 FROM ({some})")[0])


def _candidates(columns: Sequence[ColumnProfile], rows: int) -> Iterator[tuple[str, ...]]:
    """Likely keys first. In a small file an amount or a remark is unique by chance, so those come last or never."""
    usable = [
        column
        for position, column in enumerate(columns)
        if not (column.nulls or column.type.is_nested or column.type.name in ("float", "json"))
        and (not column.is_measure or (position == 0 and column.type.name == "integer"))
    ]
    ranked = sorted(usable, key=lambda column: not column.is_identifier)[:12]
    likely = [c for c in ranked if c.is_identifier or c is columns[0]]
    first, time = columns[0], next((c for c in ranked if c.type.is_temporal), None)
    yield from ((column.name,) for column in likely if column.is_identifier)
    # A few dated rows may each name another shop, and next month's will not.
    if time and first in likely and first.type.name == "string" and rows < _FEW_ROWS:
        yield first.name, time.name
    yield from ((column.name,) for column in likely if not column.is_identifier)
    # Beside a column that repeats, such as a station, a time is half of the key even if it is unique so far.
    parts = [c for c in ranked if c in likely or c.type.is_temporal or c.type.is_numeric or c.distinct < 0.7 * rows]
    parts = [column for column in parts if column.distinct > 1 or column is columns[0]]
    for size in (2, 3):
        for chosen in combinations(parts[: 12 if size == 2 else 7], size):
            yield tuple(column.name for column in columns if column in chosen)
    yield from ((column.name,) for column in ranked if column not in likely)
    yield from (tuple(column.name for column in usable[:size]) for size in range(2, min(len(usable), 6) + 1))
    yield from _unlikely_unique_by_chance(columns, rows)


def _unlikely_unique_by_chance(columns: Sequence[ColumnProfile], rows: int) -> Iterator[tuple[str, ...]]:
    """A whole number that looks like an amount, such as a flight's, may be part of a key beside a time or an id.

    It is tried only where so few combinations are possible that amounts would have repeated many times over.
    """
    filled = [c for c in columns if c.distinct > 1 and not (c.nulls or c.negative)]
    parts = [c for c in filled if c.type.name in ("integer", "string") or c.type.is_temporal][:24]
    possible = {
        tuple(column.name for column in chosen): prod(column.distinct for column in chosen)
        for size in (2, 3)
        for chosen in combinations(parts, size)
        if any(column.type.is_temporal or column.is_identifier for column in chosen)
    }
    telling = [key for key, count in possible.items() if rows / 2 <= count <= rows**2 / (2 * _REPEATS_BY_CHANCE)]
    yield from sorted(telling, key=possible.__getitem__)[:_MAX_CANDIDATES]


def _is_unique(connection: Connection, key: Sequence[str]) -> bool:
    names = column_list(key)
    return not any(
        connection.execute(f"SELECT 1 FROM {rows} GROUP BY {names} HAVING count(*) > 1 LIMIT 1").fetchone()
        for rows in (f"(SELECT {names} FROM seen LIMIT {_SCREENED_ROWS})", "seen")
    )


def _row(connection: Connection, sql: str) -> tuple[Any, ...]:
    return connection.execute(sql).fetchall()[0]

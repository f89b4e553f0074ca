"""How two versions of a table differ: in rows, in each column, and in a few examples."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import duckdb
import pyarrow as pa

from engine import parquet, wire
from engine.checks.results import SampleRows, to_json_value
from engine.duck import column_list, identifier
from engine.manifests.arrow import from_arrow
from engine.rows import Rows
from engine.workspace import Workspace

Change = Literal["added", "removed", "changed"]

SAMPLES_OF_A_KIND = 10
# A sum of floats depends on the order of its rows, so the same logic can give other last digits.
_FLOAT_DIGITS = 12


@dataclass(frozen=True)
class ColumnStats:
    type: str
    nulls: int
    total: str | None  # of a number that is not part of the key


@dataclass(frozen=True)
class ColumnDiff:
    name: str
    before: ColumnStats | None  # None if the column is new
    after: ColumnStats | None  # None if it was dropped
    changed: int  # the rows in which it has another value


@dataclass(frozen=True)
class RowSample:
    change: Change
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    columns: list[str]  # those that differ


@dataclass(frozen=True)
class RowDiff:
    """Rows are compared in the columns that both sides have."""

    rows_before: int
    rows_after: int
    added: int
    removed: int
    changed: int
    key: list[str]  # empty if whole rows were matched. A changed row is then one removed and one added.
    columns: list[ColumnDiff]
    samples: list[RowSample]


@dataclass(frozen=True)
class _SharedColumn:
    name: str
    value: str  # an expression of the same type on both sides
    is_float: bool

    @classmethod
    def of(cls, old: pa.Field, new: pa.Field) -> "_SharedColumn":
        name = identifier(new.name)
        if parquet.duckdb_type(old.type) == parquet.duckdb_type(new.type):
            return cls(new.name, name, pa.types.is_floating(new.type))
        are_numbers = _is_number(old.type) and _is_number(new.type)
        return cls(new.name, f"CAST({name} AS {'DOUBLE' if are_numbers else 'VARCHAR'})", are_numbers)

    @property
    def rounded(self) -> str:
        return f"printf('%.{_FLOAT_DIGITS}g', {self.value} + 0)" if self.is_float else self.value

    def differs(self, old: str, new: str) -> str:
        if not self.is_float:
            return f"{old} IS DISTINCT FROM {new}"
        is_close = f"isfinite({old}) AND abs({old} - {new}) <= 1e-{_FLOAT_DIGITS} * abs({old})"
        return f"{old} IS DISTINCT FROM {new} AND ({is_close}) IS NOT TRUE"


class _Side(NamedTuple):
    row_count: int
    is_unique: bool
    columns: dict[str, ColumnStats]


def compare(work: Workspace, before: Rows | None, after: Rows, key: Sequence[str]) -> RowDiff:
    """Match rows by `key` if it is unique on both sides, and otherwise whole. With no `before`, all are added."""
    if before is None:
        [new] = _measure(work, [after], key, [])
        columns = [ColumnDiff(name, None, stats, 0) for name, stats in new.columns.items()]
        return RowDiff(0, new.row_count, new.row_count, 0, 0, list(key), columns, [])
    old_fields = {field.name: field for field in before.schema}
    shared = {new.name: _SharedColumn.of(old_fields[new.name], new) for new in after.schema if new.name in old_fields}
    matched = [shared[name].value for name in key] if set(key) <= set(shared) else []
    old, new = _measure(work, [before, after], key, matched)
    key = list(key) if matched and old.is_unique and new.is_unique else []
    if not key:  # equal rows are numbered, so that each matches just one
        matched = [each.rounded for each in shared.values()]
        matched.append(f"row_number() OVER (PARTITION BY {', '.join(matched)})" if matched else "uuid()")
    compared = [each for each in shared.values() if key and each.name not in key]

    counts, moved, samples = Counter[str](), Counter[str](), []
    for change, count, by_column, examples in work.run(_differences(before, after, matched, compared)):
        counts[change] = count
        moved.update(dict(zip((each.name for each in compared), by_column, strict=True)))
        samples += [_sample(change, json.loads(example), compared) for example in examples]

    def column(name: str) -> ColumnDiff:
        was, now = old.columns.get(name), new.columns.get(name)
        if was and now and not (moved[name] or counts["added"] or counts["removed"]):
            now = replace(now, total=was.total)  # the same floats, added up in another order
        return ColumnDiff(name, was, now, moved[name])

    columns = list(map(column, {**new.columns, **old.columns}))
    added, removed, changed = counts["added"], counts["removed"], counts["changed"]
    return RowDiff(old.row_count, new.row_count, added, removed, changed, key, columns, samples)


def first_rows(work: Workspace, rows: Rows, key: Sequence[str], count: int) -> SampleRows:
    order = column_list(key) or "ALL"
    first = f"FROM ({parquet.select(rows)}) ORDER BY {order} LIMIT {count:d}"
    return [_shortened(record) for record in wire.records(work.connection.sql(first).to_arrow_table())]


def _measure(
    work: Workspace, sides: Sequence[Rows], key: Sequence[str], matched: Sequence[str], *, is_exact: bool = True
) -> list[_Side]:
    """In one statement, which for small tables costs more than its rows do."""

    def measures(field: pa.Field) -> str:
        name = identifier(field.name)
        total = f"coalesce(sum({name if is_exact or pa.types.is_integer(field.type) else f'{name}::DOUBLE'}), 0)"
        return f"count({name}), {total if _is_number(field.type) and field.name not in key else 'NULL'}"

    distinct = f"count(DISTINCT row({', '.join(matched)}))" if matched else "0"
    queries = (
        f"(SELECT count(*), {distinct}, {', '.join(map(measures, rows.schema))} FROM ({parquet.select(rows)}))"
        for rows in sides
    )
    try:
        values = iter(work.run(f"FROM {' POSITIONAL JOIN '.join(queries)}")[0])
    except duckdb.DataError:  # a total has more digits than a decimal
        if not is_exact:
            raise
        return _measure(work, sides, key, matched, is_exact=False)

    def side(rows: Rows) -> _Side:
        count, distinct = next(values), next(values)
        columns = {
            field.name: ColumnStats(str(from_arrow(field.type)), count - next(values), _format_total(next(values)))
            for field in rows.schema
        }
        return _Side(count, count == distinct, columns)

    return list(map(side, sides))


def _format_total(total: float | Decimal | None) -> str | None:
    if total is None:
        return None
    return f"{Decimal(f'{total:.{_FLOAT_DIGITS}g}' if isinstance(total, float) else total):f}"


def _differences(before: Rows, after: Rows, matched: Sequence[str], compared: Sequence[_SharedColumn]) -> str:
    """A query for each kind of change: its count of rows, its count for each column, and its first rows as JSON."""

    def side(rows: Rows) -> str:
        columns = [f"struct_pack({column_list(rows.schema.names)}) AS whole"]
        columns += [f"{value} AS m{place}" for place, value in enumerate(matched)]
        columns += [f"{each.value} AS v{place}" for place, each in enumerate(compared)]
        return f"(SELECT {', '.join(columns)} FROM ({parquet.select(rows)}))"

    flags = [f"differs{place}" for place in range(len(compared))]
    columns = [
        "CASE WHEN was.whole IS NULL THEN 'added' WHEN now.whole IS NULL THEN 'removed' ELSE 'changed' END AS change",
        f"row({', '.join(f'coalesce(now.m{place}, was.m{place})' for place in range(len(matched)))}) AS place",
        "was.whole AS before, now.whole AS after",
        *(f"{each.differs(f'was.v{place}', f'now.v{place}')} AS {flags[place]}" for place, each in enumerate(compared)),
    ]
    on = " AND ".join(f"was.m{place} IS NOT DISTINCT FROM now.m{place}" for place in range(len(matched)))
    by_column = ", ".join(f"count_if(change = 'changed' AND {flag})" for flag in flags)
    first = f"min_by(row(before, after, [{', '.join(flags)}]::BOOLEAN[]), place, {SAMPLES_OF_A_KIND})"
    was, now = (wire.value_sql(f"pair[{at}]", pa.struct(rows.schema)) for at, rows in [(1, before), (2, after)])
    return f"""
        SELECT change, count(*), [{by_column}], list_transform({first}, lambda pair: json_array({was}, {now}, pair[3]))
        FROM (SELECT {", ".join(columns)} FROM {side(before)} was FULL JOIN {side(after)} now ON {on})
        WHERE {" OR ".join(["change <> 'changed'", *flags])}
        GROUP BY change ORDER BY change <> 'changed', change
    """


def _sample(change: Change, example: list[Any], compared: Sequence[_SharedColumn]) -> RowSample:
    before, after, flags = example
    differing = [each.name for each, differs in zip(compared, flags, strict=True) if differs and change == "changed"]
    return RowSample(change, before and _shortened(before), after and _shortened(after), differing)


def _shortened(record: wire.Record) -> dict[str, Any]:
    return {name: to_json_value(value) for name, value in record.items()}


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))

"""How two versions of a table differ: in rows, in each column, and in a few examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import pyarrow as pa

from engine import parquet, wire
from engine.checks.results import SampleRows, to_json_value
from engine.duck import column_list, identifier
from engine.manifests.arrow import from_arrow
from engine.rows import Rows
from engine.workspace import Workspace

SAMPLES_OF_A_KIND = 10
# A sum of floats depends on the order of its rows, so the same logic can give other last digits.
_FLOAT_DIGITS = 12
_WIDEST_EXACT_SUM = 28  # digits of a decimal whose sum cannot overflow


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
    change: Literal["added", "removed", "changed"]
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


def compare(work: Workspace, before: Rows | None, after: Rows, key: Sequence[str]) -> RowDiff:
    """Match rows by `key` if it is unique on both sides, and otherwise whole. With no `before`, all are added."""
    old_names = before.schema.names if before else []
    shared = {
        new.name: _SharedColumn.of(before.schema.field(new.name), new)
        for new in after.schema
        if before and new.name in old_names
    }
    matched = [shared[name].value for name in key] if set(key) <= set(shared) else []
    rows_after, is_unique_after, new_stats = _measure(work, after, key, matched)
    if before is None:
        columns = [ColumnDiff(name, None, stats, 0) for name, stats in new_stats.items()]
        return RowDiff(0, rows_after, rows_after, 0, 0, list(key), columns, [])
    rows_before, is_unique_before, old_stats = _measure(work, before, key, matched)
    key = list(key) if matched and is_unique_before and is_unique_after else []
    compared = [each for each in shared.values() if key and each.name not in key]
    if not key:  # equal rows are numbered, so that each matches just one
        matched = [each.rounded for each in shared.values()]
        matched.append(f"row_number() OVER (PARTITION BY {', '.join(matched)})" if matched else "uuid()")

    pairs = _differing_pairs(before, after, matched, compared)
    counts = [f"count(*) FILTER (change = '{change}')" for change in ("added", "removed", "changed")]
    counts += [f"count(*) FILTER (differs_{place})" for place in range(len(compared))]
    [(added, removed, changed, *by_column)] = work.run(f"SELECT {', '.join(counts)} FROM ({pairs})")
    moved = dict(zip((each.name for each in compared), by_column, strict=True))
    columns = [
        ColumnDiff(name, old_stats.get(name), new_stats.get(name), moved.get(name, 0))
        for name in dict.fromkeys([*new_stats, *old_stats])
    ]
    samples = _samples(work, pairs, before, after, compared) if added or removed or changed else []
    return RowDiff(rows_before, rows_after, added, removed, changed, key, columns, samples)


def first_rows(work: Workspace, rows: Rows, key: Sequence[str], count: int) -> SampleRows:
    return _records(work, f"FROM ({parquet.select(rows)}) ORDER BY {column_list(key) or 'ALL'} LIMIT {count:d}")


def _measure(
    work: Workspace, rows: Rows, key: Sequence[str], matched: Sequence[str]
) -> tuple[int, bool, dict[str, ColumnStats]]:
    """The count of rows, whether `matched` is unique, and each column's statistics."""
    measures = ["count(*)", f"count(DISTINCT row({', '.join(matched)}))" if matched else "0"]
    for field in rows.schema:
        name = identifier(field.name)
        is_wide = pa.types.is_decimal(field.type) and field.type.precision > _WIDEST_EXACT_SUM
        total = f"coalesce(sum({name}{'::DOUBLE' * is_wide}), 0)"
        measures += [f"count({name})", total if _is_number(field.type) and field.name not in key else "NULL"]
    [(count, distinct, *found)] = work.run(f"SELECT {', '.join(measures)} FROM ({parquet.select(rows)})")
    stats = {
        field.name: ColumnStats(str(from_arrow(field.type)), count - present, _format_total(total))
        for field, present, total in zip(rows.schema, found[::2], found[1::2], strict=True)
    }
    return count, count == distinct, stats


def _format_total(total: float | Decimal | None) -> str | None:
    if total is None:
        return None
    return f"{Decimal(f'{total:.{_FLOAT_DIGITS}g}' if isinstance(total, float) else total):f}"


def _differing_pairs(before: Rows, after: Rows, matched: Sequence[str], compared: Sequence[_SharedColumn]) -> str:
    """A query for each row that differs: its `change`, what matched it, both sides, and a flag for each column."""

    def side(rows: Rows) -> str:
        columns = [f"{identifier(name)} AS c{place}" for place, name in enumerate(rows.schema.names)]
        columns += [f"{value} AS m{place}" for place, value in enumerate(matched)]
        columns += [f"{each.value} AS v{place}" for place, each in enumerate(compared)]
        return f"(SELECT true AS is_here, {', '.join(columns)} FROM ({parquet.select(rows)}))"

    flags = [f"differs_{place}" for place in range(len(compared))]
    columns = [
        "if(was.is_here, if(now.is_here, 'changed', 'removed'), 'added') AS change",
        *(f"coalesce(now.m{place}, was.m{place}) AS match_{place}" for place in range(len(matched))),
        *(f"was.c{place} AS before_{place}" for place in range(len(before.schema))),
        *(f"now.c{place} AS after_{place}" for place in range(len(after.schema))),
        *(
            f"was.is_here AND now.is_here AND {each.differs(f'was.v{place}', f'now.v{place}')} AS {flags[place]}"
            for place, each in enumerate(compared)
        ),
    ]
    on = " AND ".join(f"was.m{place} IS NOT DISTINCT FROM now.m{place}" for place in range(len(matched)))
    pairs = f"SELECT {', '.join(columns)} FROM {side(before)} was FULL JOIN {side(after)} now ON {on}"
    differs = " OR ".join(["change <> 'changed'", *flags])
    return f"FROM ({pairs}) WHERE {differs}"


def _samples(
    work: Workspace, pairs: str, before: Rows, after: Rows, compared: Sequence[_SharedColumn]
) -> list[RowSample]:
    place_in_kind = "row_number() OVER (PARTITION BY change ORDER BY row(*COLUMNS('^match_')))"
    first = (
        f"SELECT *, {place_in_kind} AS place FROM ({pairs}) QUALIFY place <= {SAMPLES_OF_A_KIND} "
        "ORDER BY change <> 'changed', change, place"
    )

    def side(record: dict[str, Any], prefix: str, rows: Rows) -> dict[str, Any]:
        return {name: record[f"{prefix}_{place}"] for place, name in enumerate(rows.schema.names)}

    def sample(record: dict[str, Any]) -> RowSample:
        return RowSample(
            record["change"],
            None if record["change"] == "added" else side(record, "before", before),
            None if record["change"] == "removed" else side(record, "after", after),
            [each.name for place, each in enumerate(compared) if record[f"differs_{place}"]],
        )

    return list(map(sample, _records(work, first)))


def _records(work: Workspace, sql: str) -> SampleRows:
    records = wire.records(work.connection.sql(sql).to_arrow_table())
    return [{name: to_json_value(value) for name, value in record.items()} for record in records]


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))

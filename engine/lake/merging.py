"""Adding a batch to stored rows: one schema for both, and a merge by key that rewrites only touched files."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from engine import parquet
from engine.duck import identifier
from engine.lake.draft import Draft
from engine.lake.errors import SchemaMismatch
from engine.lake.storage import file_name
from engine.rows import Rows
from engine.workspace import Workspace

ARRIVAL = "__arrival"


def with_arrival(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    seen = 0
    for batch in batches:
        yield batch.append_column(ARRIVAL, pa.array(np.arange(seen, seen + batch.num_rows)))
        seen += batch.num_rows


def united(work: Workspace, stored: Rows, arriving: Rows) -> pa.Schema:
    """Every column of either. Where their types differ, the one that holds all the values of both."""
    new = {field.name.lower(): field for field in arriving.schema}
    fields = []
    for field in stored.schema:
        other = new.pop(field.name.lower(), field)
        if other.type == field.type or (
            not _is_untyped(work, stored, field) and _fits(work, arriving, other, field.type)
        ):
            fields.append(field)
        elif _fits(work, stored, field, other.type):
            fields.append(field.with_type(other.type))
        else:
            raise SchemaMismatch(
                f"Column {field.name} is stored as {parquet.duckdb_type(field.type)} and now arrives as "
                f"{parquet.duckdb_type(other.type)}, and neither type holds all its values."
            )
    return pa.schema([*fields, *new.values()])


def _is_untyped(work: Workspace, rows: Rows, field: pa.Field) -> bool:
    """A column that has always been empty is text only for want of a value to tell its type by."""
    filled = f"FROM ({parquet.select(rows)}) WHERE {identifier(field.name)} IS NOT NULL LIMIT 1"
    return field.type == pa.string() and not work.count(filled)


def _fits(work: Workspace, rows: Rows, field: pa.Field, target: pa.DataType) -> bool:
    name, own, other = identifier(field.name), parquet.duckdb_type(field.type), parquet.duckdb_type(target)
    changed = f"TRY_CAST(TRY_CAST({name} AS {other}) AS {own}) IS DISTINCT FROM {name}"
    if "BOOLEAN" in (own, other) and "VARCHAR" not in (own, other):
        changed = f"{name} IS NOT NULL"  # 1 survives the trip through true, but does not mean it
    return not work.count(f"FROM ({parquet.select(rows)}) WHERE {changed} LIMIT 1")


def merge(work: Workspace, draft: Draft, staged: Rows, key: Sequence[str], deleted: str | None) -> None:
    """Apply staged changes to the draft's base. Of several for one key, the last to arrive counts."""
    extra = [pa.field(ARRIVAL, pa.int64()), *([pa.field(deleted, pa.bool_())] if deleted else [])]
    changes = parquet.select(Rows(staged.files, pa.schema([*draft.layout.schema, *extra])))
    keys = ", ".join(map(identifier, key))
    gone = f"coalesce({identifier(deleted)}, false)" if deleted else "false"
    work.connection.execute(
        f"CREATE TABLE latest AS SELECT {keys}, max({ARRIVAL}) AS {ARRIVAL}, "
        f"arg_max({gone}, {ARRIVAL}) AS __gone FROM ({changes}) GROUP BY ALL"
    )
    columns = ", ".join(map(identifier, draft.layout.schema.names))
    upserts = f"SELECT {columns} FROM ({changes}) SEMI JOIN (FROM latest WHERE NOT __gone) USING ({ARRIVAL})"
    # Plain equality lets DuckDB skip row groups by their bounds, so it is used unless a key is null.
    has_null = work.count(f"FROM latest WHERE {' OR '.join(f'{identifier(name)} IS NULL' for name in key)}")
    equals = "IS NOT DISTINCT FROM" if has_null else "="
    same_key = " AND ".join(f"stored.{name} {equals} latest.{name}" for name in map(identifier, key))

    everything = parquet.select(draft.read(draft.base_files), file_column="__file")
    matches = work.connection.execute(
        f"SELECT __file, count(*), count_if(__gone) FROM ({everything}) stored JOIN latest ON {same_key} GROUP BY 1"
    ).fetchall()
    names = {file_name(path) for path, _, _ in matches}
    touched = [file for file in draft.base_files if file_name(file.file_path) in names]
    stored = parquet.select(draft.read(touched))

    # A lookback reads rows again that have not changed, and those alone should rewrite nothing.
    only_updates = not any(deletes for _, _, deletes in matches) and (
        sum(rows for _, rows, _ in matches) == work.count("FROM latest WHERE NOT __gone")
    )
    if only_updates and not _differ(work, draft, stored, upserts, same_key):
        draft.keep(draft.base_files)
        return
    draft.keep(file for file in draft.base_files if file_name(file.file_path) not in names)
    draft.add_query(f"SELECT * FROM ({stored}) stored ANTI JOIN latest ON {same_key} UNION ALL {upserts}")


def _differ(work: Workspace, draft: Draft, stored: str, upserts: str, same_key: str) -> bool:
    names = map(identifier, draft.layout.schema.names)
    differs = " OR ".join(f"stored.{name} IS DISTINCT FROM latest.{name}" for name in names)
    return bool(
        work.count(
            f"FROM ({upserts}) latest "
            f"LEFT JOIN (SELECT *, true AS __found FROM ({stored})) stored ON {same_key} "
            f"WHERE __found IS NULL OR {differs} LIMIT 1"
        )
    )

"""Takes rows out of the lake table that a major publishes to. Nothing else may be writing to it."""

from collections.abc import Sequence

import pyarrow as pa
from sqlglot import exp

from engine.hashed_keys import HashedKeys
from engine.lake import LakeTable, RowPredicate
from products.registry.lake import lake_table
from products.registry.models import Table

_EVERY_ROW = RowPredicate("true", pa.schema([]))


def count_rows(table: Table, keys: HashedKeys, columns: Sequence[str]) -> int:
    lake = lake_table(table)
    rows = _rows_with(lake, keys, columns)
    return lake.count_stored(rows) if rows else 0


def erase_rows(table: Table, keys: HashedKeys, columns: Sequence[str]) -> None:
    lake = lake_table(table)
    if rows := _rows_with(lake, keys, columns):
        lake.erase(rows)
    _purge(table, lake)


def drop_history(table: Table) -> None:
    """Keep only the published rows. A retired major cannot be built again, so it keeps none."""
    lake = lake_table(table)
    lake.forget([each.id for each in lake.snapshots() if each.original_id != table.snapshot_id])
    if table.live and table.snapshot_id:
        lake.erase_deleted()
    else:
        lake.erase(_EVERY_ROW)
    _purge(table, lake)


def _rows_with(lake: LakeTable, keys: HashedKeys, columns: Sequence[str]) -> RowPredicate | None:
    head = lake.current()
    return keys.rows_with([exp.column(name) for name in columns], lake.schema(head.id)) if head else None


def _purge(table: Table, lake: LakeTable) -> None:
    lake.purge()
    table.refresh_from_db()
    if table.snapshot_id:
        table.save_fields(row_count=lake.snapshot(table.snapshot_id).row_count)

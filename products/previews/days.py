"""A day-by-day product is built for one day, which takes the place of that day among its published rows."""

from pathlib import Path

from engine import parquet, positions
from engine.rows import Rows
from engine.workspace import workspace


def without(rows: Rows, condition: str, scratch: Path) -> Rows:
    """The rows that do not meet the condition. No data file is written."""
    with workspace(scratch) as work:
        lost = positions.delete(work.run, rows, f"FROM ({parquet.located(rows)}) WHERE {condition}", scratch)
    return Rows(positions.remaining(rows.parts, lost), rows.schema)


def with_day(published: Rows, day: Rows, day_sql: str, scratch: Path) -> Rows:
    other_days = without(Rows(published.parts, day.schema), day_sql, scratch)
    return Rows((*other_days.parts, *day.parts), day.schema)

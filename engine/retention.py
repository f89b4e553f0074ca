"""Which rows have passed a product's retention, in its output and in its stored inputs."""

from collections.abc import Sequence
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
from sqlglot import exp

from engine import duck, parquet
from engine.expressions import fields_read, has_columns, typed_sql
from engine.lake import RowPredicate, TimeRange
from engine.manifests import Definition
from engine.manifests.sql.row_dates import row_dates
from engine.rows import Rows

Expired = TimeRange | RowPredicate


def cutoff(definition: Definition, now: datetime) -> datetime | None:
    """Rows whose basis is before this have expired. A date lasts until the whole of its day has."""
    column, period = definition.retention_column, definition.product.retention.period
    if column is None or period is None:
        return None
    oldest = (now - period).astimezone(UTC)
    by_date = definition.output.column(column).type.name == "date"
    return oldest.replace(hour=0, minute=0, second=0, microsecond=0) if by_date else oldest


def expired(definition: Definition, now: datetime) -> TimeRange | None:
    column = definition.retention_column
    return TimeRange(column, None, cutoff(definition, now)) if column else None


def expired_in_input(
    definitions: Sequence[Definition], input_id: str, schema: pa.Schema, now: datetime
) -> Expired | None:
    """The rows of a stored input that have expired for every one of its readers. None if any keeps them all."""
    oldest_kept: dict[exp.Expr, datetime] = {}
    for definition in definitions:
        before = cutoff(definition, now)
        dates = row_dates(definition, {input_id: schema.names}).get(input_id)
        if not (before and dates and can_date(definition, input_id, dates, schema)):
            return None
        oldest_kept |= {date: min(before, oldest_kept.get(date, before)) for date in dates}

    fields = fields_read(list(oldest_kept), schema)
    match list(oldest_kept.items()):
        case [(exp.Column(), before)]:
            return TimeRange(fields[0].name, None, before)  # which the files' bounds mostly settle
        case limits:
            tests = (f"{_moment(date, schema)} < {duck.literal(before)}::TIMESTAMPTZ" for date, before in limits)
            return RowPredicate(f"coalesce({' AND '.join(tests)}, false)", pa.schema(fields))


def can_date(definition: Definition, input_id: str, dates: Sequence[exp.Expr], schema: pa.Schema) -> bool:
    """Whether the expressions give times for rows with these columns."""
    if not all(has_columns(schema, date) for date in dates):
        return False
    values = ", ".join(typed_sql(date, schema) for date in dates)
    no_rows = Rows((), pa.schema(fields_read(dates, schema)))
    try:
        with duck.connect() as connection:
            types = connection.sql(f"SELECT {values} FROM ({parquet.select(no_rows)})").types
    except duckdb.Error:
        return False
    # Text that SQL publishes as a time must be one in ISO form. Python may read it in any way.
    guessed = definition.compute.runtime != "sql" and input_id not in definition.product.retention.inputs
    return all(each.id.startswith(("date", "timestamp")) or (each.id == "varchar" and not guessed) for each in types)


def _moment(date: exp.Expr, schema: pa.Schema) -> str:
    """Null for a row whose date cannot be read, so that the row stays."""
    return f"TRY(CAST({typed_sql(date, schema)} AS TIMESTAMPTZ))"

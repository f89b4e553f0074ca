"""A product's published rows, as the logic of another gets them."""

from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

from engine.manifests import Definition
from engine.manifests.arrow import schema_of
from engine.rows import Rows
from products.registry.lake import lake_table
from products.registry.models import Table
from products.runs.rules.days import bounds


def rows_of(
    table: Table,
    snapshot_id: int | None,
    *,
    scratch: Path,
    days: tuple[date, date] | None = None,
    zone: ZoneInfo | None = None,
) -> Rows:
    """In the columns of the live version, which is what consumers were validated against. No snapshot is no rows."""
    schema = schema_of(table.definition.output)
    if snapshot_id is None:
        return Rows((), schema)
    between = day_range(table.definition, days, zone) if days and zone else None
    return Rows(lake_table(table).rows(snapshot_id, scratch=scratch, between=between).files, schema)


def day_range(definition: Definition, days: tuple[date, date], zone: ZoneInfo) -> tuple[str, date, date]:
    """The partition column, and its values on these days: from the first, up to but not including the second."""
    column = definition.output.partition_field
    assert column is not None
    return column, *bounds(*days, zone if has_zoned_days(definition) else None)


def has_zoned_days(definition: Definition) -> bool:
    column = definition.output.partition_field
    return column is not None and definition.output.column(column).type.name == "timestamp"

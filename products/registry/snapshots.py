"""Facts about a table's snapshots. They hold no rows, so anyone may import this."""

import pyarrow as pa

from engine.lake import LakeTable, Snapshot, SnapshotGone, original_id
from engine.stores.protocol import PublishedSnapshot
from products.registry.lake import StoredInput, input_lake, lake_table
from products.registry.models import Table
from tenants.errors import NotFound
from tenants.timestamps import parse_timestamp


class LakeMetadata:
    """The methods of a `LakeTable` that neither read rows nor write."""

    def __init__(self, lake: LakeTable) -> None:
        self._lake = lake

    def snapshot(self, snapshot_id: int) -> Snapshot:
        return self._lake.snapshot(snapshot_id)

    def snapshots(self) -> list[Snapshot]:
        return self._lake.snapshots()

    def schemas(self) -> set[pa.Schema]:
        """Those of the snapshots that have a file."""
        lake = self._lake.frozen()
        return {lake.schema(each.id) for each in lake.snapshots() if each.size}

    def schema(self, snapshot_id: int) -> pa.Schema:
        return self._lake.schema(snapshot_id)


def lake_metadata(of: Table | StoredInput) -> LakeMetadata:
    return LakeMetadata(lake_table(of) if isinstance(of, Table) else input_lake(of))


def current_snapshot(table: Table) -> PublishedSnapshot:
    return PublishedSnapshot(table.snapshot_id, table.published_at)


def is_snapshot_id(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 19


def published_as_of(table: Table, as_of: str, *, field: str = "as_of") -> PublishedSnapshot:
    """The snapshot with that id, or the one that readers got at that time. Only published ones can be named."""
    if is_snapshot_id(as_of):
        found = table.publications.filter(snapshot_id=original_id(int(as_of))).order_by("-pk").first()
        missing = f"{table.product} has published no snapshot {as_of}."
    else:
        moment = parse_timestamp(as_of, field=field, end_of_day=True)
        found = table.publications.filter(published_at__lte=moment).order_by("-pk").first()
        missing = f"{table.product} had published nothing by {as_of}."
    if found is None:
        raise NotFound(missing, code="no_snapshot")
    try:
        lake_table(table).snapshot(found.snapshot_id)
    except SnapshotGone:
        raise NotFound(
            f"That snapshot is older than the history that {table.product} keeps.", code="snapshot_expired"
        ) from None
    return PublishedSnapshot(found.snapshot_id, found.published_at)

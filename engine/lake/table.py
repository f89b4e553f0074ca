from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

import pyarrow as pa
from pyarrow.fs import FileInfo
from pyiceberg.catalog import Catalog
from pyiceberg.exceptions import (
    NamespaceAlreadyExistsError,
    NoSuchNamespaceError,
    NoSuchTableError,
    TableAlreadyExistsError,
)
from sqlalchemy.exc import IntegrityError

from engine import parquet
from engine.lake import batch_writer, erasing, maintenance, merging, reading, schemas
from engine.lake.errors import SchemaMismatch, SnapshotGone
from engine.lake.history import Snapshot, TableHistory, to_snapshot
from engine.lake.pending_snapshot import PendingSnapshot, Properties, with_field_ids
from engine.lake.ranges import RowPredicate, TimeRange
from engine.range_cache import RangeCache
from engine.rows import Granularity, Layout, Part, Rows
from engine.workspace import Workspace, workspace

_TABLE_PROPERTIES = {
    "format-version": "2",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "5",
}


class LakeTable:
    """One Iceberg table, created by its first write. Each write is one commit, or leaves no trace in it."""

    def __init__(self, catalog: Catalog, identifier: tuple[str, str], scratch: Path, cache: RangeCache) -> None:
        self._catalog, self.identifier, self._scratch, self._cache = catalog, identifier, scratch, cache
        self._frozen: TableHistory | None = None

    # Reading

    def frozen(self) -> Self:
        """The table as it is now, for several reads that must agree. It asks the catalog no more."""
        table = copy(self)
        table._frozen = self._load()
        return table

    @property
    def metadata_location(self) -> str | None:
        history = self._load()
        return history.table.metadata_location if history else None

    def current(self) -> Snapshot | None:
        history = self._load()
        return to_snapshot(history.head) if history and history.head else None

    def snapshot(self, snapshot_id: int) -> Snapshot:
        return to_snapshot(self._load_or_raise().resolve(snapshot_id))

    def snapshots(self) -> list[Snapshot]:
        """Oldest first."""
        history = self._load()
        return list(history.in_order()) if history else []

    def find(self, **properties: object) -> Snapshot | None:
        """The newest snapshot that was committed with these properties."""
        history = self._load()
        found = history.with_properties({name: str(value) for name, value in properties.items()}) if history else ()
        return max(map(to_snapshot, found), key=lambda snapshot: snapshot.committed_at, default=None)

    def schema(self, snapshot_id: int) -> pa.Schema:
        history = self._load_or_raise()
        return history.arrow_schema(history.resolve(snapshot_id))

    def rows(
        self, snapshot_id: int, *, scratch: Path, between: tuple[str, date | None, date | None] | None = None
    ) -> Rows:
        """A snapshot's rows, or exactly those in a `TimeRange`. Files that must be made go to `scratch`."""
        history = self._load_or_raise()
        snapshot = history.resolve(snapshot_id)
        if between is None:
            return history.rows(snapshot)
        return reading.rows_in_range(history, snapshot, TimeRange(*between), scratch)

    def changes(self, old_id: int, new_id: int, *, scratch: Path) -> tuple[Rows, Rows]:
        """The rows added and the rows removed; an update is one of each.

        Raises `SnapshotGone` once the old one has expired or lost rows to retention: start again from `rows`.
        """
        history = self._load_or_raise()
        return reading.changes(history, history.as_it_was(old_id), history.resolve(new_id), scratch)

    def uncompared_changes(self, old_id: int, new_id: int, *, scratch: Path) -> tuple[Rows, Rows]:
        """As `changes`, with no data file read: a row that was written again as it was is on both sides."""
        history = self._load_or_raise()
        return reading.uncompared_changes(history, history.as_it_was(old_id), history.resolve(new_id), scratch)

    # Publishing files. `base` is the snapshot to build on, whatever the table's head is.

    def layout(self, schema: pa.Schema, partitioning: Sequence[tuple[str, Granularity]] = ()) -> Layout:
        history = self._load()
        return Layout(
            with_field_ids(history, schema) if history else schemas.to_lake_schema(schema), tuple(partitioning)
        )

    def replace(
        self,
        files: Sequence[Path],
        layout: Layout,
        *,
        properties: Properties,
        base: int | None = None,
        keep: Sequence[Part] = (),
    ) -> Snapshot:
        """Make the table these files, and the parts of `rows(base)` in `keep`, which may have lost rows."""
        with self._draft(layout, base) as draft:
            draft.keep(keep)
            draft.add(files)
            return draft.commit(properties)

    def replace_range(
        self,
        files: Sequence[Path],
        layout: Layout,
        column: str,
        start: date | None,
        end: date | None,
        *,
        properties: Properties,
        base: int | None,
    ) -> Snapshot:
        """Replace the rows of `base` from `start` up to, but not including, `end`."""
        span = TimeRange(column, start, end)
        with self._draft(layout, base) as draft:
            covered = span.group_by_coverage(draft.base_files, draft.schema)
            draft.keep(draft.read(covered["none"]).parts)
            if cut := covered["some"]:
                draft.add_query(f"FROM ({parquet.select(draft.read(cut))}) WHERE NOT {span.sql}")
            draft.add(files)
            return draft.commit(properties)

    # Storing batches, on the table's head. Callable `properties` are read after the last batch.

    def overwrite(self, batches: pa.RecordBatchReader, *, properties: Properties) -> Snapshot:
        history = self._get_or_create(batches.schema)
        with workspace(self._scratch) as work:
            draft = PendingSnapshot(history, history.head, Layout(batches.schema), work)
            draft.add(batch_writer.stage(batches, draft.layout.schema, work.folder).local_paths)
            return draft.commit(properties)

    def append(self, batches: pa.RecordBatchReader, *, properties: Properties) -> Snapshot:
        history = self._get_or_create(batches.schema)
        with workspace(self._scratch) as work:
            staged = batch_writer.stage(batches, with_field_ids(history, batches.schema), work.folder)
            draft = _draft_on_head(history, staged, work)
            draft.keep(draft.read(draft.base_files).parts)
            draft.add(staged.local_paths)
            return draft.commit(properties)

    def merge(
        self,
        batches: pa.RecordBatchReader,
        key: Sequence[str],
        *,
        properties: Properties,
        deleted: str | None = None,
        afresh: bool = False,
    ) -> Snapshot:
        """Upsert by key, into no rows if `afresh`. A key's last row wins, or removes it if its `deleted` is true."""
        columns = pa.schema(field for field in batches.schema if field.name != deleted)
        if missing := [name for name in key if name.lower() not in map(str.lower, columns.names)]:
            raise SchemaMismatch(f"The rows have no column {missing[0]}, which is part of the key.")
        history = self._get_or_create(columns)
        with workspace(self._scratch) as work:
            schema = schemas.to_lake_schema(batches.schema.append(pa.field(merging.ARRIVAL, pa.int64())))
            staged = batch_writer.stage(merging.with_arrival_order(batches), schema, work.folder)
            arriving = Rows(staged.parts, schemas.to_lake_schema(columns))
            draft = (
                PendingSnapshot(history, None, Layout(columns), work)
                if afresh
                else _draft_on_head(history, arriving, work)
            )
            if staged.parts:
                merging.merge(work, draft, staged, key, deleted)
            else:
                draft.keep(draft.read(draft.base_files).parts)
            return draft.commit(properties)

    # Upkeep

    def erase(self, span: TimeRange | RowPredicate) -> int:
        """Take the rows in `span` out of every snapshot. `expire` and `sweep` then remove the old files."""
        history = self._load()
        with workspace(self._scratch) as work:
            return erasing.erase(history, work, span) if history else 0

    def count_stored(self, span: RowPredicate) -> int:
        """How many rows `erase` would take. Each file counts once, and its deleted rows count too."""
        history = self._load()
        with workspace(self._scratch) as work:
            return erasing.count(history, work, span) if history else 0

    def erase_deleted(self) -> int:
        """Rewrite the files that hold rows which no snapshot shows any more."""
        history = self._load()
        with workspace(self._scratch) as work:
            return erasing.erase_deleted(history, work) if history else 0

    def compact(self, snapshot_id: int) -> bool:
        """Join a snapshot's small files where a partition has many, and rewrite those that have lost many rows."""
        with workspace(self._scratch) as work:
            return maintenance.compact(self._load_or_raise(), work, snapshot_id)

    def expire(self, *, replaced_before: datetime | None, idle_since: datetime, keep: Collection[int] = ()) -> int:
        """Expire old editions, and snapshots replaced before a time, except the head and those in `keep`.

        Running work started after `idle_since`, so every snapshot that has been current since then is kept.
        """
        history = self._load()
        if history is None:
            return 0
        return maintenance.expire(history, replaced_before=replaced_before, idle_since=idle_since, keep=keep)

    def sweep(self, *, idle_since: datetime) -> int:
        """Delete the files that nothing refers to, sparing any that a write under way may have made."""
        # Listed before the references are read, so that a commit in between can only add to what is spared.
        found = self._listing()
        if not found:
            return 0
        history = self._load_or_raise()
        referenced = maintenance.referenced_names(history)
        orphans = [
            location for location, info in found.items() if info.base_name not in referenced and info.mtime < idle_since
        ]
        for location in orphans:
            history.storage.delete(location)
        return len(orphans)

    def forget(self, snapshot_ids: Collection[int]) -> None:
        """Expire these snapshots, however young. The head stays."""
        if history := self._load():
            maintenance.forget(history, snapshot_ids)

    def purge(self) -> None:
        """Delete at once all that the newest editions do not need. Nobody may be writing, and a reader may fail."""
        ever = datetime.max.replace(tzinfo=UTC)
        self.expire(replaced_before=None, idle_since=ever)
        self.sweep(idle_since=ever)
        if history := self._load():
            for earlier in history.metadata.metadata_log:  # they have the properties of forgotten snapshots
                history.storage.delete(earlier.metadata_file)

    def drop(self) -> None:
        """Delete the table and its files. Safe to repeat."""
        if history := self._load():
            # The rows go first: once the catalog has forgotten the table, nothing would lead a second try to them.
            for location in history.storage.listing(f"{history.metadata.location}/data"):
                history.storage.delete(location)
            metadata = self._listing()
            self._catalog.drop_table(self.identifier)
            for location in metadata:
                history.storage.delete(location)

    def bytes_used(self) -> int:
        return sum(info.size for info in self._listing().values())

    def _listing(self) -> dict[str, FileInfo]:
        history = self._load()
        if history is None:
            return {}
        data, metadata = (
            history.storage.listing(f"{history.metadata.location}/{folder}") for folder in ("data", "metadata")
        )
        return data | metadata

    def _load(self) -> TableHistory | None:
        try:
            return self._frozen or TableHistory(self._catalog.load_table(self.identifier), self._cache)
        except (NoSuchTableError, NoSuchNamespaceError):
            return None

    def _load_or_raise(self) -> TableHistory:
        if history := self._load():
            return history
        raise SnapshotGone(f"The lake has no table {'.'.join(self.identifier)}.")

    def _get_or_create(self, schema: pa.Schema) -> TableHistory:
        if history := self._load():
            return history
        with suppress(NamespaceAlreadyExistsError, IntegrityError):
            self._catalog.create_namespace(self.identifier[0])
        with suppress(TableAlreadyExistsError):
            first = schemas.evolve_schema(None, schema)
            self._catalog.create_table(self.identifier, first, properties=dict(_TABLE_PROPERTIES))
        return self._load_or_raise()

    @contextmanager
    def _draft(self, layout: Layout, base: int | None) -> Iterator[PendingSnapshot]:
        history = self._get_or_create(layout.schema)
        with workspace(self._scratch) as work:
            yield PendingSnapshot(history, None if base is None else history.resolve(base), layout, work)


def _draft_on_head(history: TableHistory, staged: Rows, work: Workspace) -> PendingSnapshot:
    head, schema = history.head, staged.schema
    if head and history.arrow_schema(head) != schema:
        schema = merging.unify_schemas(work, history.rows(head), staged)
    return PendingSnapshot(history, head, Layout(schema), work)

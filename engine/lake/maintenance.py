"""Compacting files, and dropping what nothing needs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import pairwise

from pyiceberg.manifest import DataFile
from pyiceberg.table.snapshots import Snapshot as IcebergSnapshot

from engine import parquet
from engine.lake.commit import Commit
from engine.lake.datafiles import ParquetFooter
from engine.lake.history import TableHistory, from_epoch_ms, original_id
from engine.lake.storage import file_name
from engine.rows import Layout
from engine.workspace import Workspace

SMALL_FILE_BYTES = 4 * 2**20
SMALL_FILES_TOLERATED = 8
# A full read takes 1.1x as long with any deletes, 1.26x with a twentieth of its rows deleted, and 1.4x with a tenth.
DELETED_SHARE_TOLERATED = 0.05


def compact(history: TableHistory, work: Workspace, snapshot_id: int) -> bool:
    snapshot = history.resolve(snapshot_id)
    groups = list(_worth_rewriting(history, snapshot))
    if not groups:
        return False
    commit, schema, add = Commit(history), history.schema(snapshot), []
    for group in groups:
        rows, spec = history.rows(snapshot, group), history.metadata.specs()[group[0].spec_id]
        for path in work.write(parquet.select(rows), Layout(rows.schema)):
            add.append(commit.add_data_file(ParquetFooter.read(path, schema), spec))
            path.unlink()
    keep = {file.file_path for file in set(history.files(snapshot)).difference(*groups)}
    keep |= {file.file_path for data, file in history.delete_files(snapshot).items() if data in keep}
    commit.add_edition(snapshot, keep=keep, add=add)
    commit.apply()
    return True


def _worth_rewriting(history: TableHistory, snapshot: IcebergSnapshot) -> Iterator[list[DataFile]]:
    """Groups of data files, each within one partition."""
    deleted = {data: file.record_count for data, file in history.delete_files(snapshot).items()}

    def has_lost_many(file: DataFile) -> bool:
        return deleted.get(file.file_path, 0) > DELETED_SHARE_TOLERATED * file.record_count

    small = defaultdict[object, list[DataFile]](list)
    for file in history.files(snapshot):
        if file.file_size_in_bytes < SMALL_FILE_BYTES:
            small[file.spec_id, file.partition].append(file)
        elif has_lost_many(file):
            yield [file]
    for group in small.values():
        if len(group) > SMALL_FILES_TOLERATED or any(map(has_lost_many, group)):
            yield group


def expire(
    history: TableHistory, *, replaced_before: datetime | None, idle_since: datetime, keep: Collection[int]
) -> int:
    kept = {original_id(snapshot_id) for snapshot_id in (*keep, history.metadata.current_snapshot_id or 0)}
    expired_ids = set()
    if replaced_before is not None:
        expired_ids = {
            snapshot.original_id
            for snapshot, successor in pairwise(history.in_order())
            if successor.committed_at < min(replaced_before, idle_since) and snapshot.original_id not in kept
        }
    committed = {snapshot.snapshot_id: from_epoch_ms(snapshot.timestamp_ms) for snapshot in history.metadata.snapshots}
    expired = [
        snapshot_id
        for snapshot_id in committed
        if original_id(snapshot_id) in expired_ids or committed.get(snapshot_id + 1, idle_since) < idle_since
    ]
    commit = Commit(history)
    commit.remove_snapshots(expired)
    commit.apply()
    return len(expired)


def forget(history: TableHistory, snapshot_ids: Collection[int]) -> None:
    forgotten = set(map(original_id, snapshot_ids)) - {original_id(history.metadata.current_snapshot_id or 0)}
    editions = (snapshot.snapshot_id for snapshot in history.metadata.snapshots)
    commit = Commit(history)
    commit.remove_snapshots([edition for edition in editions if original_id(edition) in forgotten])
    commit.apply()


def referenced_names(history: TableHistory) -> set[str]:
    metadata = history.metadata
    locations = {history.table.metadata_location, *(entry.metadata_file for entry in metadata.metadata_log)}
    locations.update(file.statistics_path for file in (*metadata.statistics, *metadata.partition_statistics))
    for snapshot in metadata.snapshots:
        locations.add(snapshot.manifest_list)
        for manifest, entries in history.manifests(snapshot):
            locations.add(manifest.manifest_path)
            locations.update(entry.data_file.file_path for entry in entries)
    return set(map(file_name, locations))

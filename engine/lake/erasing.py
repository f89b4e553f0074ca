"""Taking rows out of the files themselves, in every snapshot that has those files.

Snapshots share data files, each with deletes of its own. So a data file is rewritten once, with its rows in the same
order, and each of its delete files is renumbered to match.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema

from engine import parquet
from engine.files import footer, source
from engine.lake import batch_writer
from engine.lake.commit import Commit
from engine.lake.datafiles import ParquetFooter
from engine.lake.history import TableHistory
from engine.lake.ranges import RowPredicate, TimeRange
from engine.positions import Positions
from engine.rows import Rows
from engine.workspace import Workspace

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class _SharedFile:
    data: DataFile
    schema: Schema  # of a snapshot that has it
    delete_files: set[DataFile | None] = field(default_factory=set)  # None for a snapshot that has all its rows


def erase(history: TableHistory, work: Workspace, span: TimeRange | RowPredicate) -> int:
    """Erase the rows in `span`, even those that a delete file already hides. Returns how many snapshots had any."""
    return _erase(history, work, partial(_in_span, history, work, span))


def count(history: TableHistory, work: Workspace, span: TimeRange | RowPredicate) -> int:
    """How many rows `erase` would take out of the files."""
    return sum(len(_in_span(history, work, span, file)) for file in _shared_files(history))


def erase_deleted(history: TableHistory, work: Workspace) -> int:
    """Erase the rows that are deleted in every snapshot that has their file."""

    def always_deleted(file: _SharedFile) -> Positions:
        if None in file.delete_files:
            return _NO_ROWS
        return reduce(np.intersect1d, (history.deleted_positions(each) for each in file.delete_files))

    return _erase(history, work, always_deleted)


def _in_span(history: TableHistory, work: Workspace, span: TimeRange | RowPredicate, file: _SharedFile) -> Positions:
    covered = span.group_by_coverage([file.data], file.schema)
    if not covered["some"]:
        return np.arange(file.data.record_count) if covered["all"] else _NO_ROWS
    path = history.file(file.data)
    own = footer(path).schema.to_arrow_schema()
    added_since = [column for column in span.reads if column.name.lower() not in map(str.lower, own.names)]
    rows = parquet.located(Rows.of([path], pa.schema([*own, *added_since])))
    found = work.connection.sql(f"SELECT {parquet.POSITION} FROM ({rows}) WHERE {span.sql}")
    return np.sort(found.to_arrow_table().column(0).to_numpy())


def _shared_files(history: TableHistory) -> list[_SharedFile]:
    files: dict[DataFile, _SharedFile] = {}
    for snapshot in history.latest.values():
        for data, deleted in history.files_with_deletes(snapshot):
            if data not in files:
                files[data] = _SharedFile(data, history.schema(snapshot))
            files[data].delete_files.add(deleted)
    return list(files.values())


def _erase(history: TableHistory, work: Workspace, pick: Callable[[_SharedFile], Positions]) -> int:
    commit, replacements = Commit(history), dict[tuple[DataFile, DataFile | None], list[DataFile]]()
    for file in _shared_files(history):
        if len(erased := pick(file)):
            rewritten = list(_rewrite(history, commit, work, file, erased))
            for deleted in file.delete_files:
                hidden = np.setdiff1d(history.deleted_positions(deleted), erased, assume_unique=True)
                renumbered = hidden - np.searchsorted(erased, hidden)
                replacements[file.data, deleted] = list(_with_deletes(commit, work, rewritten, renumbered))

    editions = 0
    for snapshot in history.latest.values() if replacements else ():
        pairs = history.files_with_deletes(snapshot)
        if any(pair in replacements for pair in pairs):
            keep = {each.file_path for pair in pairs if pair not in replacements for each in pair if each is not None}
            commit.add_edition(snapshot, keep=keep, add=[new for pair in pairs for new in replacements.get(pair, ())])
            editions += 1
    commit.apply()
    return editions


def _rewrite(
    history: TableHistory, commit: Commit, work: Workspace, file: _SharedFile, erased: Positions
) -> Iterator[DataFile]:
    if len(erased) == file.data.record_count:
        return
    stays = np.ones(file.data.record_count, bool)
    stays[erased] = False

    def remaining(stored: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in stored.iter_batches(8192):
            yield batch.filter(stays[start : (start := start + batch.num_rows)])

    with pq.ParquetFile(source(history.file(file.data))) as stored:
        written = batch_writer.stage(remaining(stored), stored.schema_arrow, work.folder)
    spec = history.metadata.specs()[file.data.spec_id]
    for path in written.local_paths:
        yield commit.add_data_file(ParquetFooter.read(path, file.schema), spec)
        path.unlink()


def _with_deletes(commit: Commit, work: Workspace, files: list[DataFile], deleted: Positions) -> Iterator[DataFile]:
    """The files that have a row left, and their delete files. `deleted` counts on from one file to the next."""
    for file in files:
        own, deleted = deleted[deleted < file.record_count], deleted[deleted >= file.record_count] - file.record_count
        if len(own) < file.record_count:
            yield file
            if len(own):
                yield commit.add_delete_file(file, own, work.folder)

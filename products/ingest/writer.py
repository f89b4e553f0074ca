"""Commits a load's rows with its position, and keeps the input's state in step with the lake."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pyarrow as pa
from django.db import transaction

from engine.lake import PendingSnapshot, Properties, SchemaMismatch, Snapshot
from engine.manifests import ConnectorInput
from engine.manifests.arrow import from_arrow
from engine.rows import Rows
from engine.sources.errors import InputRejected, InputUnavailable
from engine.sources.files import snake_case
from engine.sources.identity import epoch_of
from engine.sources.loads import (
    DELETED,
    FetchRequest,
    Load,
    Position,
    as_deletes,
    column_named,
    rejecting_null_keys,
    without_rows,
)
from engine.sources.renames import logic_name, with_old_names
from engine.sources.stored_renames import other_names, with_nulls_filled
from products.ingest.fetching import fetch_for
from products.ingest.models import Batch, DeadLetter, InputReader, InputState, Upload
from products.ingest.queries import state_of, upload_ids_marked
from products.ingest.suppression import suppressed_in_input
from products.ingest.validation import LoadValidator
from products.registry.lake import input_lake
from products.registry.models import Table
from tenants.locks import try_lock


class InputBusy(InputUnavailable):
    """Another worker holds the input's lock."""


@contextmanager
def open_writer(table: Table, input: ConnectorInput, scratch: Path, *, wait: float = 30) -> Iterator["InputWriter"]:
    """Lock an input and yield its writer. The lock is shared by all majors that read the input."""
    state = state_of(table, input.id)
    with lock_input(state, wait=wait):
        state.refresh_from_db()
        state.tables = state.tables or [table]  # a deploy has since removed the input from every live major
        yield InputWriter(state.readers.filter(table=table).first() or InputReader(state=state, table=table), scratch)


@contextmanager
def lock_input(state: InputState, *, wait: float) -> Iterator[None]:
    with try_lock(state.source_name, wait=wait) as locked:
        if not locked:
            message = f"Another worker is reading input {state.input_id}."
            raise InputBusy(message, summary=message)
        yield


class InputWriter:
    def __init__(self, reader: InputReader, scratch: Path) -> None:
        state = reader.state
        self.reader, self.state, self.lake, self.scratch = reader, state, input_lake(state), scratch
        # Read with the newest major's settings, and apply the fitness functions of every major.
        fitness = dict.fromkeys(function for each in state.declarations for function in each.fitness)
        self.input = state.declarations[0].model_copy(update={"fitness": tuple(fitness)})
        self.epoch = epoch_of(self.input, state.resets)
        self._head = self.lake.current()
        if self._head and self._head.original_id != state.head_id:  # a worker died just after its commit
            self.record_commit(self._head)

    @property
    def is_current(self) -> bool:
        """Whether what is stored came from the input's present source, since its last reset."""
        return self.state.epoch == self.epoch

    @property
    def position(self) -> Position | None:
        position: Position | None = self.state.position if self.is_current else None
        return position

    def fetch(self) -> FetchRequest:
        def stored() -> Rows | None:
            return self.lake.rows(self._head.id, scratch=self.scratch) if self._head and self.is_current else None

        whole = fetch_for([table.definition for table in self.state.tables], self.input, self.scratch)
        return replace(whole, name=self.state.source_name, position=self.position, stored=stored)

    def save_position(self, position: Position) -> None:
        """Store a position that no rows come with."""
        self.state.save_fields(position=position)

    def apply_renames(self) -> None:
        """Give each major the values that were stored under another name of a column that it reads."""
        head, newest, older = self._head, _renames_of(self.input), self._older_renames
        if not ((newest or older) and head and self.is_current) or "tally" in head.properties:
            return
        if others := other_names(self.lake.schema(head.id), newest, both_ways=older):
            with with_nulls_filled(self.lake.rows(head.id, scratch=self.scratch), others) as rows:
                if rows is not None:
                    self._head = self.lake.overwrite(rows, properties=self.properties(self.position or {}))
                    self.record_commit(self._head, columns=dict(self.state.columns))

    def store(self, load: Load, batch: Batch, progress: Callable[[int], None]) -> None:
        """Commit a load, unless validation rejects it."""
        resumed = self._head and self.is_current and load.mode == "append" and self._head.properties.get("tally")
        validator = LoadValidator(self, load, batch, resumed or None)
        if load.rows is None:
            validator.validate_empty()
            self.save_position(load.position)
            return

        def properties(draft: PendingSnapshot) -> dict[str, str]:
            if load.partial:
                return self.properties(load.position) | {"tally": validator.tally_so_far}
            try:
                validator.validate(draft)
            except InputRejected:
                if resumed:  # the parts already stored belong to the rejected batch
                    InputState.objects.filter(pk=self.state.pk).update(epoch="")
                raise
            described = {"batch": str(batch.pk), "rows": str(batch.rows), "fitness": json.dumps(batch.fitness)}
            return self.properties(load.position) | described

        rows = self._without_removed(load, validator.watch(self._for_older_majors(load.rows), progress))
        try:
            self._head = self._commit(load, rows, properties)
        except SchemaMismatch as error:
            raise InputRejected(str(error), fix="Correct the source, or reset the input.") from None
        self.record_commit(self._head, columns=validator.columns)

    def revert_to(
        self, snapshot: Snapshot, change: Literal["withdrawn", "reinstated"], uploads: Iterable[Upload]
    ) -> None:
        """Commit an earlier snapshot's rows again, with what that means for these uploads."""
        rows = self.lake.rows(snapshot.id, scratch=self.scratch)
        layout = self.lake.layout(rows.schema)
        properties = self.properties({}) | {change: ",".join(str(upload.pk) for upload in uploads)}
        self._head = self.lake.replace((), layout, base=snapshot.id, keep=rows.parts, properties=properties)
        self.record_commit(self._head)

    def properties(self, position: Position) -> dict[str, str]:
        return {"epoch": self.epoch, "position": json.dumps(position)}

    def record_commit(self, head: Snapshot, columns: dict[str, str] | None = None) -> None:
        """Copy a lake commit's position and results to PostgreSQL."""
        if not columns:
            columns = {field.name: str(from_arrow(field.type) or field.type) for field in self.lake.schema(head.id)}
        self._save_commit(head, columns)

    @transaction.atomic
    def _save_commit(self, head: Snapshot, columns: dict[str, str]) -> None:
        state, recorded = self.state, head.properties
        state.head_id, state.epoch = head.original_id, recorded["epoch"]
        state.position = json.loads(recorded["position"])
        if "batch" in recorded:
            batch = Batch.objects.filter(pk=recorded["batch"])
            batch.update(
                status=Batch.Status.ACCEPTED,
                rows=recorded["rows"],
                fitness=json.loads(recorded["fitness"]),
                position=state.position,
                error="",
                ended_at=head.committed_at,
            )
            for upload_id, run_id in batch.values_list("upload", "run_id"):
                accepted = {"status": Upload.Status.ACCEPTED, "run_id": run_id, "snapshot_before": state.snapshot_id}
                Upload.objects.filter(pk=upload_id).update(**accepted)
        for partition, offset in state.position.get("replayed", ()):
            letter = state.dead_letters.filter(partition=partition, offset=offset, epoch=state.epoch)
            letter.update(status=DeadLetter.Status.REPLAYED, closed_at=head.committed_at)
        Upload.objects.filter(pk__in=upload_ids_marked(head, "withdrawn")).update(status=Upload.Status.WITHDRAWN)
        Upload.objects.filter(pk__in=upload_ids_marked(head, "reinstated")).update(status=Upload.Status.ACCEPTED)
        if "tally" not in recorded:
            state.snapshot_id, state.row_count = head.original_id, head.row_count
            state.columns = list(columns.items())
        state.save(update_fields=["head_id", "epoch", "position", "snapshot_id", "row_count", "columns"])

    @property
    def _older_renames(self) -> dict[str, str]:
        """The newest major may read a column by its new name, while an older one maps that to the old."""
        newest = _renames_of(self.input)
        older = (pair for each in reversed(self.state.declarations[1:]) for pair in _renames_of(each).items())
        return {logic_name(new, newest): old for new, old in older if old not in newest.values()}

    def _for_older_majors(self, rows: pa.RecordBatchReader) -> pa.RecordBatchReader:
        renamed = self._older_renames
        return with_old_names(rows, renamed, is_mixed=self.input.is_schemaless) if renamed else rows

    def _without_removed(self, load: Load, rows: pa.RecordBatchReader) -> pa.RecordBatchReader:
        """Without the rows of erased keys, and those past the retention period."""
        updates_stored = load.mode == "merge" and self._head and self.is_current
        for removed in (suppressed_in_input(self.state, rows.schema), self.fetch().expired(rows.schema)):
            rows = as_deletes(rows, removed, self._key_of(rows)) if updates_stored else without_rows(rows, removed)
        return rows

    def _key_of(self, rows: pa.RecordBatchReader) -> list[str]:
        is_from_files = getattr(self.input.ingestion_config, "format", None)
        spelled = map(snake_case, self.input.key) if is_from_files else self.input.key
        return [column_named(name, rows.schema.names, role="primary_key") for name in spelled]

    def _commit(self, load: Load, rows: pa.RecordBatchReader, properties: Properties) -> Snapshot:
        if load.mode == "replace":
            return self.lake.overwrite(rows, properties=properties)
        if load.mode == "append":
            return self.lake.append(rows, properties=properties)
        key, deleted = self._key_of(rows), DELETED if DELETED in rows.schema.names else None
        keyed = rejecting_null_keys(rows, key)
        return self.lake.merge(keyed, key, properties=properties, deleted=deleted, afresh=not self.is_current)


def _renames_of(input: ConnectorInput) -> dict[str, str]:
    """Its `renamed_columns`, spelled as the stored columns are."""
    spelled = snake_case if getattr(input.ingestion_config, "format", None) else str
    return {spelled(new): spelled(old) for new, old in input.ingestion_config.renamed_columns.items()}

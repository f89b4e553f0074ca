"""A run's first step: bring a connector input's own table up to date."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from django.utils import timezone

from engine.manifests import ConnectorInput
from engine.sources.connectors.uploads import load_of
from engine.sources.errors import FileRejected, InputRejected, InputUnavailable, SourceError
from engine.sources.fitness import FitnessResult
from engine.sources.identity import accumulates
from engine.sources.loads import Position
from products.connections.clients import address_guard, open_connector, reserve_request
from products.connections.queries import connections_by_name
from products.ingest import storage
from products.ingest.actions.dead_letters import messages_to_replay, store_dead_letters
from products.ingest.actions.watching import record_input_changed
from products.ingest.change_store import StoredChanges
from products.ingest.models import Batch, InputState, Upload
from products.ingest.rejections import kept_uploads
from products.ingest.validation import suggesting_renames
from products.ingest.writer import InputWriter, open_writer
from products.registry.models import Table

Progress = Callable[[int], None]


@dataclass(frozen=True)
class IngestResult:
    snapshot_id: int
    rows: int  # fetched since the major's last run
    position_before: Position | None  # positions and warnings may hold the source's values
    position_after: Position | None
    fitness: list[FitnessResult]
    warnings: list[str]


def ingest(
    table: Table, input: ConnectorInput, *, run_id: object, scratch: Path, progress: Progress = lambda rows: None
) -> IngestResult:
    """Fetch what is new, and commit it with the position. Safe to repeat, wherever an earlier try died."""
    with open_writer(table, input, scratch) as writer:
        state, before = writer.state, writer.position
        state.batches.filter(status=Batch.Status.RUNNING).update(
            status=Batch.Status.FAILED, error="The worker stopped before the batch was stored."
        )
        snapshot_before = state.snapshot_id
        if accumulates(input):  # any other reads its source again
            writer.apply_renames()
        if input.ingestion_strategy == "file_upload":
            load_pending_uploads(writer, str(run_id), progress)
        else:
            _read_source(writer, str(run_id), progress)
            if not input.is_polled and state.snapshot_id != snapshot_before:
                # The watcher will no longer see these changes, so notify the other majors here.
                record_input_changed(state, [other for other in state.tables if other != table])
        batches = list(writer.reader.batches_for(str(run_id)).select_related("upload").order_by("pk"))
        if batches:
            writer.reader.mark_seen(str(run_id), batches[-1].pk)

    accepted = [batch for batch in batches if batch.status == Batch.Status.ACCEPTED]
    refused = [f"{batch.upload}: {batch.error}" for batch in batches if batch.upload and batch.status == "rejected"]
    if refused and not accepted:
        raise FileRejected(" ".join(refused))
    if state.snapshot_id is None or not writer.is_current:
        cause = "No file has been uploaded" if input.ingestion_strategy == "file_upload" else "No row has come"
        raise InputUnavailable(f"{cause} to input {input.id} yet.", summary=f"{cause} yet.")
    return IngestResult(
        state.snapshot_id,
        rows=sum(batch.rows for batch in accepted),
        position_before=before,
        position_after=writer.position,
        fitness=[FitnessResult(**verdict) for batch in accepted for verdict in batch.fitness],
        warnings=[*refused, *(note for batch in accepted for note in batch.notes)],
    )


def load_pending_uploads(writer: InputWriter, run_id: str, progress: Progress) -> None:
    """Load each pending upload. Select them by status, because ids can commit out of order."""
    uploads = writer.state.uploads
    for upload in uploads.filter(status=Upload.Status.PENDING).order_by("pk"):
        try:
            with _recording_batch(writer.state, run_id, upload) as batch, suggesting_renames(writer, batch):
                path = storage.local_copy(upload.location, writer.scratch)
                load = load_of(path, writer.fetch())
                writer.store(load, batch, progress)
        except InputRejected as error:
            uploads.filter(pk=upload.pk).update(status=Upload.Status.REJECTED, error=str(error), run_id=run_id)
    for upload in uploads.exclude(pk__in=kept_uploads()).exclude(location=""):
        if not kept_uploads().filter(file_id=upload.file_id).exists():
            storage.delete(upload.location)
        uploads.filter(pk=upload.pk).update(location="")


def _read_source(writer: InputWriter, run_id: str, progress: Progress) -> None:
    state, name = writer.state, writer.input.connector_ref
    connection = connections_by_name([name])[name]
    InputState.objects.filter(pk=state.pk).update(announced_at=None)

    def expect(rows: int) -> None:
        Batch.objects.filter(pk=batch.pk).update(expected_rows=rows)

    fetch = replace(
        writer.fetch(),
        changes=StoredChanges(state, connection, wait=60) if writer.input.ingestion_strategy == "cdc" else None,
        expect=expect,
        progress=progress,
        set_aside=partial(store_dead_letters, writer),
        replays=messages_to_replay(writer) if writer.input.ingestion_strategy == "event" else (),
        reserve_request_slot=partial(reserve_request, connection),
    )
    with (
        _recording_batch(state, run_id) as batch,
        suggesting_renames(writer, batch),
        open_connector(connection) as connector,
        closing(connector.loads(fetch, address_guard())) as loads,
    ):
        for load in loads:
            writer.store(load, batch, progress)
            batch.notes, batch.position = batch.notes + load.notes, load.position


@contextmanager
def _recording_batch(state: InputState, run_id: str, upload: Upload | None = None) -> Iterator[Batch]:
    # A waiting run retries its source many times. Keep only the latest failure.
    state.batches.filter(run_id=run_id, upload=upload, status=Batch.Status.FAILED).delete()
    batch = Batch.objects.create(state=state, run_id=run_id, upload=upload)
    row = Batch.objects.filter(pk=batch.pk)
    try:
        yield batch
    except Exception as error:
        row.filter(status=Batch.Status.RUNNING).update(
            status=Batch.Status.REJECTED if isinstance(error, InputRejected) else Batch.Status.FAILED,
            error=str(error) if isinstance(error, SourceError) else "The run stopped before the batch was stored.",
            rows=batch.rows,
            fitness=batch.fitness,
            findings=batch.findings,
            ended_at=timezone.now(),
        )
        raise
    ended = {"position": batch.position, "fitness": batch.fitness, "notes": batch.notes, "ended_at": timezone.now()}
    row.update(status=Batch.Status.ACCEPTED, findings=batch.findings, **ended)

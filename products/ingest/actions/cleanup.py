"""Apply retention to inputs, and delete their old batches, dead letters and files."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from engine import retention
from engine.lake import SchemaMismatch
from engine.manifests.models.product import KEEP
from products.ingest import storage
from products.ingest.change_store import drop_kept_changes
from products.ingest.models import Batch, DeadLetter, InputState, KeptChanges, Upload
from products.ingest.queries import inputs_in_use
from products.ingest.rejections import kept_uploads
from products.registry.lake import input_lake
from tenants.locks import lock_tenant

_BATCHES_KEPT = 200
_LETTERS_KEPT_FOR = timedelta(days=30)
_SNAPSHOTS_KEPT_FOR = timedelta(days=1)
_DROPPED_KEPT_FOR = timedelta(days=30)
_FILE_GRACE = timedelta(hours=6)  # a file is saved before its Upload row commits


def erase_expired(state: InputState, now: datetime) -> bool:
    """Erase what has expired for every major that reads the input. False if there are rows that cannot be dated."""
    definitions = [each.definition for each in state.tables or [state.table]]
    cutoffs = [cutoff for each in definitions if (cutoff := retention.cutoff(each, now))]
    if len(cutoffs) < len(definitions):
        return True
    _erase_copied_values(state, min(cutoffs))
    if not (head := input_lake(state).current()):
        return True
    if expired := retention.expired_in_input(definitions, state.input_id, input_lake(state).schema(head.id), now):
        # In an older snapshot the column is not a time; this must not stop the output's retention.
        with suppress(SchemaMismatch):
            input_lake(state).erase(expired)
            return True
    return any(each.product.retention.inputs.get(state.input_id) == KEEP for each in definitions)


def history_cutoff(state: InputState, now: datetime) -> datetime | None:
    """Snapshots that were replaced before this may be forgotten. None if all are kept.

    Uploads cannot be fetched again, so theirs are kept for as long as an output snapshot can be restored.
    """
    if not any(input.ingestion_strategy == "file_upload" for input in state.declarations):
        return now - _SNAPSHOTS_KEPT_FOR
    policies = [table.definition.product.retention for table in state.tables]
    limits = [min(filter(None, (each.history, each.period)), default=timedelta.max) for each in policies]
    return None if timedelta.max in limits else now - max(_SNAPSHOTS_KEPT_FOR, *limits)


def _erase_copied_values(state: InputState, cutoff: datetime) -> None:
    """Remove dead letters, changes, batches and errors from before `cutoff`, since they may contain row values."""
    DeadLetter.objects.filter(state=state, received_at__lt=cutoff).delete()
    if KeptChanges.objects.filter(capture__state=state, kept_at__lt=cutoff).exists():
        drop_kept_changes(state, "Changes waited for longer than the product's retention period")
    Batch.objects.filter(state=state, started_at__lt=cutoff).delete()
    old = Upload.objects.filter(state=state, uploaded_at__lt=cutoff)
    old.exclude(error="").update(error="")
    expired = "No run read the file within the product's retention period."
    old.filter(status=Upload.Status.PENDING).update(status=Upload.Status.REJECTED, error=expired)


def delete_dropped_inputs() -> None:
    """Delete the inputs that a deploy left unread, once nobody is likely to go back to them."""
    # One whose slot could not be released yet stays until it has been.
    due = InputState.objects.filter(dropped_at__lt=timezone.now() - _DROPPED_KEPT_FOR, captures=None)
    if not due.exists():
        return
    with transaction.atomic():
        lock_tenant()  # a deploy that picks one up just now comes first
        due.update(source="")  # and no later deploy can match it while its files go
    for state in due.filter(source=""):
        input_lake(state).drop()
        state.delete()


def clean_up_inputs() -> None:
    delete_dropped_inputs()
    now = timezone.now()
    DeadLetter.objects.filter(closed_at__lt=now - _LETTERS_KEPT_FOR).delete()
    ranked = Batch.objects.annotate(age=Window(RowNumber(), partition_by=F("state"), order_by="-pk"))
    Batch.objects.filter(pk__in=ranked.filter(age__gt=_BATCHES_KEPT).values("pk")).delete()
    files = storage.stored_before(now - _FILE_GRACE)
    waiting = Upload.objects.filter(status=Upload.Status.PENDING)
    unread = waiting.filter(uploaded_at__lt=now - _FILE_GRACE).exclude(state__in=inputs_in_use())
    unread.update(status=Upload.Status.REJECTED, error="No live version reads this input any more.")
    for location in set(files) - set(kept_uploads().values_list("location", flat=True)):
        storage.delete(location)

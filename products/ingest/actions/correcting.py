"""What a product's developers can undo: a position, or an upload."""

from django.conf import settings
from django.db import transaction
from django.db.models import F

from engine.lake import SnapshotGone
from engine.sources.errors import InputUnavailable
from engine.workspace import workspace
from products.ingest.ledger import Ledger, open_ledger
from products.ingest.models import InputState, Upload
from products.ingest.queries import connector_input, last_accepted, state_of
from products.registry.models import Table
from tenants.errors import Conflict
from tenants.models import Member
from tenants.outbox import record_event
from tenants.roles import require_developer


@transaction.atomic
def reset_input(table: Table, input_id: str, *, actor: Member) -> None:
    """Forget the position, so that the next load replaces the stored rows. Until then, they stay."""
    require_developer(actor, table.product.owner)
    input = connector_input(table, input_id)
    state = state_of(table, input.id)
    InputState.objects.filter(pk=state.pk).update(resets=F("resets") + 1)
    # With no source to ask, there is nothing to run until the next upload.
    event = "input.emptied" if input.ingestion_strategy == "file_upload" else "input.reset"
    record_event(event, subject=table.product, actor=actor, **state.described)


def withdraw_upload(upload: Upload, *, actor: Member) -> None:
    """Take back a file that is waiting, or the last that was accepted, as if it had never been sent."""
    table = upload.state.table
    require_developer(actor, table.product.owner)
    input = connector_input(table, upload.state.input_id)
    try:
        with workspace(settings.LAKE_SCRATCH) as work, open_ledger(table, input, work.folder, wait=5) as ledger:
            upload.refresh_from_db(fields=["status", "snapshot_before"])
            accepted = ledger.is_current and upload == last_accepted(ledger.state)
            if not accepted and upload.status != Upload.Status.PENDING:
                raise Conflict("Only a waiting upload, or the last accepted one, can be withdrawn.")
            restored = accepted and _restore(ledger, upload)
            with transaction.atomic():
                Upload.objects.filter(pk=upload.pk).update(status=Upload.Status.WITHDRAWN)
                if restored:
                    record_event("input.reset", subject=table.product, actor=actor, **ledger.state.described)
                elif accepted:
                    reset_input(table, input.id, actor=actor)
                record_event("input.withdrawn", subject=table.product, actor=actor, **ledger.state.described)
    except InputUnavailable:
        raise Conflict("A run is reading the input. Try again once it has.") from None
    except SnapshotGone:
        raise Conflict("The rows from before that upload are no longer kept. Reset the input instead.") from None


def _restore(ledger: Ledger, upload: Upload) -> bool:
    """False if the upload was the first, so that there is nothing to go back to."""
    lake = ledger.lake
    before = lake.snapshot(upload.snapshot_before) if upload.snapshot_before else None
    if before is None or before.properties["epoch"] != ledger.epoch:
        return False
    rows, properties = (
        lake.rows(before.id, scratch=ledger.scratch),
        ledger.properties({}) | {"withdrawn": str(upload.pk)},
    )
    ledger.follow(lake.replace((), lake.layout(rows.schema), base=before.id, keep=rows.files, properties=properties))
    return True

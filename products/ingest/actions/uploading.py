from pathlib import PurePosixPath
from typing import IO

from django.db import transaction

from engine.manifests import FileUploadInput
from products.ingest import storage
from products.ingest.models import Upload
from products.ingest.queries import connector_input, state_of
from products.registry.models import Table
from tenants.errors import Conflict
from tenants.models import Member
from tenants.outbox import record_event
from tenants.roles import require_developer


def store_upload(table: Table, input_id: str, file: IO[bytes], *, actor: Member) -> Upload:
    """Keep a file for the table's next run, which reads it."""
    require_developer(actor, table.product.owner)
    input = connector_input(table, input_id)
    if not isinstance(input, FileUploadInput):
        raise Conflict(f"Input {input_id} takes no files: its strategy is {input.ingestion_strategy}.")
    location, size = storage.keep(file)
    name = PurePosixPath(str(getattr(file, "name", None) or "upload")).name[:255]
    with transaction.atomic():
        state = state_of(table, input.id)
        upload = Upload.objects.create(state=state, name=name, size=size, location=location, uploaded_by=actor)
        record_event("input.uploaded", subject=table.product, actor=actor, **state.described, bytes=size)
    return upload

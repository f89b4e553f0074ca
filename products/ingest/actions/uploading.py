import hashlib
from pathlib import PurePosixPath
from typing import IO, NamedTuple
from uuid import uuid4

from django.db import transaction

from engine.manifests import FileUploadInput
from engine.manifests.folders import MAX_PREVIEWED_SEED
from products.ingest import storage
from products.ingest.events import InputUploaded
from products.ingest.models import Upload
from products.ingest.queries import connector_input, inputs_in_use, state_of
from products.registry.models import Table
from tenants.errors import Conflict
from tenants.models import Member
from tenants.outbox import record_event
from tenants.roles import require_developer


class SavedFile(NamedTuple):
    name: str
    location: str
    size: int
    sha256: str = ""


def save_upload(file: IO[bytes]) -> SavedFile:
    """Copy a file to the lake's storage, outside any transaction. It is swept unless `store_upload` records it."""
    saved = SavedFile(PurePosixPath(str(getattr(file, "name", None) or "upload")).name[:255], *storage.save(file))
    if saved.size > MAX_PREVIEWED_SEED:
        return saved
    file.seek(0)
    return saved._replace(sha256=hashlib.sha256(file.read()).hexdigest())


def store_upload(table: Table, input_id: str, file: SavedFile, *, actor: Member) -> Upload:
    """Keep a file for the next run of each live major that takes files under this id. Returns this major's upload."""
    require_developer(actor, table.product.owner)
    input = connector_input(table, input_id)
    if not isinstance(input, FileUploadInput):
        raise Conflict(f"Input {input_id} takes no files: its strategy is {input.ingestion_strategy}.")
    sent = {"file_id": uuid4(), "uploaded_by": actor, **file._asdict()}
    with transaction.atomic():
        own = state_of(table, input.id)
        for state in inputs_in_use().filter(product=table.product, input_id=input.id).exclude(pk=own.pk).distinct():
            if isinstance(state.declarations[0], FileUploadInput):
                Upload.objects.create(state=state, **sent)
        record_event(InputUploaded(bytes=file.size), subject=own, actor=actor)
        return Upload.objects.create(state=own, **sent)

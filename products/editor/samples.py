"""Data files kept with a draft: for the wizard, for previews, and as a new product's first upload."""

import logging

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from engine.sources.errors import FileRejected
from engine.workspace import workspace
from products.editor.models import Draft, Job, Sample
from products.ingest import storage
from products.ingest.actions import SavedFile, save_upload
from products.registry.models import Product
from products.runs.actions import submit_upload, upload_target
from tenants.errors import Refused
from tenants.models import Member

logger = logging.getLogger(__name__)


def save(file: UploadedFile[bytes]) -> SavedFile:
    return SavedFile(file.name or "", *storage.save(file, folder="drafts"))


@transaction.atomic
def attach(draft: Draft, input_id: str, file: SavedFile, *, actor: Member, replacing: Sample | None = None) -> None:
    earlier = draft.samples.filter(added_by=actor, input_id__in=[input_id, replacing and replacing.input_id])
    if earlier.update(draft=None):  # the types that the wizard saw were those of the earlier file
        draft.jobs.filter(kind=Job.Kind.PROPOSAL).update(answer="")
    Sample.objects.create(draft=draft, input_id=input_id, name=file.name, location=file.location, added_by=actor)


def process_detached_samples() -> None:
    """Upload the samples of newly deployed products, and delete samples whose draft is gone."""
    for sample in Sample.objects.filter(draft=None):
        try:
            if sample.first_upload_for:
                _upload_once(sample, sample.first_upload_for)
        except (Refused, FileRejected) as error:
            logger.warning("The first upload to %s was not made: %s", sample.first_upload_for, error)
        storage.delete(sample.location)
        sample.delete()


def _upload_once(sample: Sample, product: Product) -> None:
    table = upload_target(product, sample.input_id, actor=sample.added_by)
    with workspace(settings.LAKE_SCRATCH) as work, storage.local_copy(sample.location, work.folder).open("rb") as file:
        saved = save_upload(UploadedFile(file, sample.name))
    with transaction.atomic():
        # Another worker may have copied it too. Only the one that clears the mark submits its copy.
        if Sample.objects.filter(pk=sample.pk, first_upload_for=product).update(first_upload_for=None):
            submit_upload(table, sample.input_id, saved, actor=sample.added_by)

from django.db.models import Q

from products.ingest import storage
from products.ingest.change_store import drop_kept_changes
from products.ingest.models import Batch, DeadLetter, Upload, UploadPreview
from products.ingest.suppression import is_in_message, is_searchable
from products.registry.copies import ErasureScope, holds_rows

_REMOVED = "An erasure has removed the details."


@holds_rows("Files that wait on the upload page", while_paused=True)
def erase_upload_previews(scope: ErasureScope) -> None:
    for preview in UploadPreview.objects.filter(product__in=scope.products, sent_at__lt=scope.requested_at):
        if UploadPreview.objects.filter(pk=preview.pk).delete()[0]:  # or else it has just become an upload
            storage.delete(preview.location)
    # A later one is kept, but its answer may quote the stored rows.
    UploadPreview.objects.filter(product__in=scope.products).update(basis="", answer="")


@holds_rows("Uploaded files")
def erase_uploaded_files(scope: ErasureScope) -> None:
    uploads = Upload.objects.filter(state__product=scope.product)
    waiting = uploads.filter(status=Upload.Status.PENDING)  # they came since, and will be stored without the key
    for upload in uploads.exclude(location="").exclude(file_id__in=waiting.values("file_id")):
        storage.delete(upload.location)
        upload.save_fields(location="")
    scope.redact(uploads, "name")

    def recorded() -> list[str]:
        return [key for model in (UploadPreview, Upload) for key in model.objects.values_list("location", flat=True)]

    storage.erase_unrecorded(recorded, before=scope.requested_at)


@holds_rows("Errors and notes of batches")
def erase_batch_details(scope: ErasureScope) -> None:
    for model in (Batch, Upload):
        model.objects.filter(state__product=scope.product).exclude(error="").update(error=_REMOVED)
    Batch.objects.filter(~Q(notes=[], position=None), state__product=scope.product).update(notes=[], position=None)
    scope.product.input_states.update(watch_error="")


@holds_rows("Dead letters")
def erase_dead_letters(scope: ErasureScope) -> None:
    letters = DeadLetter.objects.filter(state__product=scope.product)
    for pk, value in letters.values_list("pk", "value").iterator(100):
        if not is_searchable(bytes(value)) or is_in_message(scope.keys, scope.columns, bytes(value)):
            letters.filter(pk=pk).delete()


@holds_rows("Captured changes that wait to be loaded")
def erase_kept_changes(scope: ErasureScope) -> None:
    for state in scope.product.input_states.all():
        drop_kept_changes(state)

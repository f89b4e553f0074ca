from products.editor.models import Job, Sample
from products.ingest import storage
from products.registry.copies import ErasureScope, holds_rows


@holds_rows("Sample files and trials of drafts")
def erase_from_drafts(scope: ErasureScope) -> None:
    # Any draft may have read these products, and such answers last only an hour anyway.
    Job.objects.exclude(kind=Job.Kind.PROPOSAL).filter(requested_at__lt=scope.settled_at).delete()
    Job.objects.filter(draft__product__in=scope.products).update(answer="", error="")
    # A sample with no draft is on its way out, unless it is to be a new product's first upload.
    unowned = Sample.objects.filter(draft=None, first_upload_for=None)
    for sample in Sample.objects.filter(draft__product__in=scope.products) | unowned:
        storage.delete(sample.location)
        sample.delete()

"""So that nothing an input leaves behind grows without end, or outlives the product's retention."""

from datetime import datetime, timedelta

from django.db.models import F, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from products.ingest import storage
from products.ingest.models import Batch, DeadLetter, Upload
from products.registry.models import Table

_BATCHES_KEPT = 200
_LETTERS_KEPT_FOR = timedelta(days=30)
_FILE_GRACE = timedelta(hours=6)  # a file is stored before its row is


def erase_before(table: Table, cutoff: datetime) -> None:
    """Remove what may quote rows that had arrived by `cutoff`. The input's own table is the lake's to erase."""
    DeadLetter.objects.filter(state__table=table, received_at__lt=cutoff).delete()
    Batch.objects.filter(state__table=table, started_at__lt=cutoff).delete()
    old = Upload.objects.filter(state__table=table, uploaded_at__lt=cutoff)
    old.exclude(error="").update(error="")
    expired = "No run read the file within the product's retention period."
    old.filter(status=Upload.Status.PENDING).update(status=Upload.Status.REJECTED, error=expired)


def tidy() -> None:
    now = timezone.now()
    DeadLetter.objects.filter(closed_at__lt=now - _LETTERS_KEPT_FOR).delete()
    ranked = Batch.objects.annotate(age=Window(RowNumber(), partition_by=F("state"), order_by="-pk"))
    Batch.objects.filter(pk__in=ranked.filter(age__gt=_BATCHES_KEPT).values("pk")).delete()
    files = storage.stored_before(now - _FILE_GRACE)
    waiting = Upload.objects.filter(status=Upload.Status.PENDING, state__table__live=True)
    for location in set(files) - set(waiting.values_list("location", flat=True)):
        storage.delete(location)

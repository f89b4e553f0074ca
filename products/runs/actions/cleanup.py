"""Removes what runs keep of the rows, and the folders that crashed workers leave."""

import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from products.registry.models import Table
from products.runs.held_rows import discard_rows_before
from products.runs.models import CheckResult, Run, Status
from tenants.scoping import across_tenants

_ABANDONED_AFTER = timedelta(days=1)


def erase_old_details() -> None:
    before = timezone.now() - settings.RUN_DETAIL_KEPT
    CheckResult.objects.filter(executed_at__lt=before).exclude(sample=[]).update(sample=[])
    Run.objects.filter(finished_at__lt=before).exclude(log="").update(log="")


def erase_samples(table: Table, column: str, cutoff: datetime) -> None:
    """For retention: drop the sampled rows whose `column` is before the cutoff, and all that older runs quoted."""
    discard_rows_before(table, column, cutoff)
    runs = Run.objects.filter(table=table)
    erase_copied_values(runs.filter(Q(finished_at__lt=cutoff) | Q(day__lt=cutoff.date()), finished_at__isnull=False))
    for result in CheckResult.objects.filter(product=table.product_id, run__table=table).exclude(sample=[]):
        kept = [row for row in result.sample if not _is_before(row.get(column), cutoff)]
        if len(kept) < len(result.sample):
            # The message may quote one of the rows.
            result.save_fields(sample=kept, message=result.summary, observed="", metadata={})


def erase_copied_values(runs: QuerySet[Run]) -> None:
    results = CheckResult.objects.filter(run__in=runs).exclude(message=F("summary"), observed="", sample=[])
    results.update(message=F("summary"), observed="", metadata={}, sample=[])
    runs.exclude(log="", error="").update(log="", error="")


def _is_before(value: object, cutoff: datetime) -> bool:
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return False
    return moment < cutoff if moment.tzinfo else moment.date() < cutoff.astimezone(UTC).date()


def clear_staging() -> None:
    """A run's folder goes once its attempt is over, and any other once it is a day old."""
    # Listed first, so that a run claimed in between is not taken for one that has ended.
    folders = list(Path(settings.RUN_STAGING).glob("*"))
    with across_tenants():
        running = Run.objects.filter(finished_at=None, status=Status.RUNNING)
        in_use = {run.staging_folder for run in running.only("attempt", "tenant")}
    abandoned = (timezone.now() - _ABANDONED_AFTER).timestamp()
    for folder in folders:
        with suppress(FileNotFoundError):
            if folder not in in_use and (folder.name.startswith("run-") or folder.stat().st_mtime < abandoned):
                shutil.rmtree(folder, ignore_errors=True)

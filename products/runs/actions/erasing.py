"""What an erasure needs of runs: that they stand still, and that a table is built again from clean inputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime

from django.db import transaction
from django.db.models import Max, Q

from products.registry.copies import CopyRemains
from products.registry.models import Table
from products.runs.models import Block, DayStatus, Run, RunPause, Status, Trigger
from products.runs.scheduling.schedules import schedule_of
from products.runs.scheduling.triggers import trigger
from products.runs.scheduling.waking import wake_worker
from tenants.locks import lock_tenant


class RunUnderWay(CopyRemains):
    """The pause stays on, so that a later try gets its turn."""


@contextmanager
def runs_paused(tables: Sequence[Table]) -> Iterator[None]:
    """A block in which none of the tables has a run under way. A tenant may have only one such block at a time."""
    with transaction.atomic():
        lock_tenant()  # a claim that is being made commits first
        RunPause.objects.bulk_create([RunPause(table=table) for table in tables], ignore_conflicts=True)
    if run := Run.objects.filter(table__in=tables, status=Status.RUNNING).first():
        raise RunUnderWay(f"{run} is under way.")
    try:
        yield
    finally:
        resume_runs()


def resume_runs() -> None:
    if RunPause.objects.all().delete()[0]:
        wake_worker()


@transaction.atomic
def rebuild_table(table: Table, *, since: datetime) -> str | None:
    """Queue what has not run since a time. Says what is awaited, or None once all its rows were made after it."""
    lock_tenant()
    table.refresh_from_db()
    runs = Run.objects.filter(table=table)
    # A restore or a release publishes rows that were made earlier.
    republished = runs.filter(restores__isnull=False, status=Status.SUCCEEDED).aggregate(at=Max("finished_at"))["at"]
    since = max(since, republished or since)
    days: set[date | None] = {None} if table.snapshot_id else set()
    if table.definition.day_by_day:
        days = set(DayStatus.objects.filter(table=table).exclude(day=None).values_list("day", flat=True))
        days &= set(table.publications.values_list("run__day", flat=True))
    own = runs.filter(restores=None)
    days -= set(own.filter(started_at__gt=since, publication__isnull=False).values_list("day", flat=True))
    if not days:
        return None
    if not table.is_running:
        return f"{table.product} must be built again, and is {table.product.lifecycle}. Resume it, or retire it."
    tried = own.filter(Q(finished_at=None) | Q(created_at__gt=since)).exclude(status=Status.CANCELLED)
    if untried := days - set(tried.values_list("day", flat=True)):
        schedule_of(table)
        trigger([table], Trigger.CATCH_UP, days=sorted(filter(None, untried)) or None)
    if own.filter(finished_at=None).exists():
        return f"{table} is being built again."
    last = own.latest("pk")
    cause = f"{table} must be built again, but run {last.pk} published nothing. {last.summary}".strip()
    return f"{cause} Mend that and run it, or retire it."


@transaction.atomic
def rerun_held(tables: Sequence[Table]) -> None:
    """Queue anew the runs whose held rows are about to go. They may pass without the erased rows, or be held again."""
    lock_tenant()
    for block in Block.objects.filter(table__in=tables, until=None, run__hold__isnull=False).select_related("table"):
        if block.table.is_running:
            trigger([block.table], Trigger.CATCH_UP, days=[block.day] if block.day else None)

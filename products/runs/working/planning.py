"""Turns a trigger of a day-by-day table into a run for each day whose input rows have changed."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from engine import parquet
from engine.duck import identifier
from engine.lake import SnapshotGone
from engine.rows import Rows
from engine.workspace import workspace
from products.registry.lake import lake_table
from products.registry.models import Table
from products.runs.models import Run, Schedule, Standing, Status, Trigger
from products.runs.rules.days import mirrored, shifted
from products.runs.scheduling import endings
from products.runs.scheduling.claims import Claim
from products.runs.scheduling.lock import lock_runs
from products.runs.scheduling.schedules import schedule_of
from products.runs.scheduling.standings import owe, refresh_health
from products.runs.scheduling.triggers import Cause, pending_runs, trigger, wake
from products.runs.working.lease import Lease

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Every zone's midnight falls on a quarter hour, so DuckDB can find the distinct ones with no zone arithmetic.
_QUARTER = timedelta(minutes=15)
# Far enough inside what `date` can hold for any window to fit.
_EARLIEST, _LATEST = datetime(20, 1, 1, tzinfo=UTC), datetime(9980, 1, 1, tzinfo=UTC)


def plan_days(claim: Claim, lease: Lease, scratch: Path) -> None:
    run, schedule = claim.run, schedule_of(claim.run.table)
    lease.step("Find the days that changed")
    changed: set[date] = set()
    consumed = {}
    for declared in run.version.definition.product_inputs:
        upstream = claim.inputs[declared.id].upstream
        if declared.window and upstream and upstream.snapshot_id is not None:
            consumed[declared.id] = [upstream.pk, upstream.snapshot_id]
            before = schedule.consumed.get(declared.id)
            if before != consumed[declared.id]:
                days, exact = _changed_days(upstream, before, schedule.zone, scratch)
                changed |= shifted(days, mirrored(declared.window))
                if before and not exact:
                    changed |= set(_days(run.table).filter(rows__gt=0).values_list("day", flat=True))
    with lease.held():
        lock_runs()
        owe((run.table_id, day) for day in changed)
        Schedule.objects.filter(pk=schedule.pk).update(consumed=consumed)
        if Standing.objects.filter(table=run.table, day=None).delete()[0]:
            refresh_health([run.table_id])
        if run.cancelled_by_id:
            endings.cancel(run)
        else:
            _queue(run, _owed_days(run, changed, today=schedule.day_of(timezone.now())))


def _changed_days(upstream: Table, before: list[int] | None, zone: ZoneInfo, scratch: Path) -> tuple[set[date], bool]:
    """The days with a changed row. If there is nothing to compare with, every day that has rows, and False."""
    table, column = lake_table(upstream), upstream.definition.output.partition_field
    if column is None or upstream.snapshot_id is None:
        return set(), True
    if before and before[0] == upstream.pk:
        with suppress(SnapshotGone):
            return days_in(table.changes(before[1], upstream.snapshot_id, scratch=scratch), column, zone, scratch), True
    return days_in([table.rows(upstream.snapshot_id, scratch=scratch)], column, zone, scratch), False


def days_in(parts: Iterable[Rows], column: str, zone: ZoneInfo, scratch: Path) -> set[date]:
    days: set[date] = set()
    size = _QUARTER // timedelta(microseconds=1)
    first, last = ((moment - _EPOCH) // _QUARTER for moment in (_EARLIEST, _LATEST))
    with workspace(scratch) as work:
        for rows in parts:
            if rows.files and column in rows.schema.names:
                quarters = work.connection.execute(
                    f"SELECT DISTINCT floor(epoch_us({identifier(column)}) / {size})::BIGINT AS quarter "
                    f"FROM ({parquet.select(rows)}) WHERE quarter BETWEEN {first} AND {last}"
                )
                within = UTC if pa.types.is_date(rows.schema.field(column).type) else zone
                days |= {(_EPOCH + count * _QUARTER).astimezone(within).date() for (count,) in quarters.fetchall()}
    return days


def _owed_days(run: Run, changed: set[date], *, today: date) -> list[date]:
    """A future day stays owed until it comes. So does a blocked one, whose skip is recorded only if it is news."""
    standings = _days(run.table).filter(day__lte=today)
    held = run.table.blocked.filter(until=None).exclude(days=None).values_list("days", flat=True)
    blocked = {day for days in held for day in days or ()} - changed
    days = set(standings.filter(owed=True).values_list("day", flat=True)) - blocked
    if not days and run.triggers & {Trigger.UPLOAD, Trigger.NEWS}:
        # What a connector brings belongs to no day, but only a day's run takes it in.
        days = {standings.aggregate(latest=Max("day"))["latest"]} - {None}
    return sorted(days)


def _queue(run: Run, days: list[date]) -> None:
    """The run itself takes the latest day that has none, so that whoever follows it sees real work."""
    taken = set(pending_runs().filter(table=run.table).values_list("day", flat=True))
    own = next((day for day in reversed(days) if day not in taken), None)
    others = [day for day in days if day != own]
    run.other_days = trigger([run.table], Trigger(run.trigger), Cause.of(run), days=others, actor=run.actor)
    if own:
        run.day, run.started_at, run.steps_json = own, None, []
        endings.requeue(run)
        wake(Q(awaits=run.pk))
    elif run.actor_id:
        endings.end(run, Status.SUCCEEDED, "Its days were already queued." if days else "No day's input has changed.")
    else:
        wake(Q(awaits=run.pk))
        run.delete()


def _days(table: Table) -> QuerySet[Standing]:
    return Standing.objects.filter(table=table).exclude(day=None)

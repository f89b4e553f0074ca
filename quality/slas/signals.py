"""What is outside its SLA now. Each signal looks at any number of tables in a few queries."""

import math
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce
from django.urls import reverse

from products.ingest.queries import lagging_inputs, missing_rows
from products.registry.models import Table
from products.runs.models import COMPLETED, CheckResult, Run, Status
from products.serving.models import StoreState
from products.serving.queries import failing_stores
from quality import scores
from quality.incidents.tracking import RootCause
from quality.models import Breach, DailyScore, IncidentKind, LastSweep
from quality.slas import thresholds
from quality.wording import DEAD_LETTERS_ADVICE, failed_checks, format_duration


@dataclass(frozen=True)
class SignalContext:
    tables: QuerySet[Table]  # running ones
    now: datetime
    last_sweep: LastSweep | None


@dataclass(frozen=True, kw_only=True)
class Violation(RootCause):
    """An SLA violation that a signal found. It is its own root cause unless something upstream explains it."""

    since: datetime
    server_cause: RootCause | None = None  # set if a whole store server is down
    due_to_blocked_runs: bool = False  # the score is low only because of runs that a blocking check stopped


def freshness(context: SignalContext) -> Iterator[Violation]:
    limit = F("schedule__freshness_limit")
    tables = context.tables.annotate(
        limit=limit, due=Coalesce("fresh_at", "published_at", "version__deployed_at") + limit
    )
    for table in tables.filter(due__lt=context.now).select_related("product"):
        lack = "had no new input" if table.has_republished else "not published"
        title = f"{table.product} has {lack} within its freshness limit of {format_duration(table.limit)}"
        # Date the breach no earlier than the last sweep. If it was overdue then, it was paused or had another limit.
        since = max(table.due, context.last_sweep.swept_at) if context.last_sweep else table.due
        yield Violation(IncidentKind.FRESHNESS, table, title, url=tab_url("quality:why", table), since=since)


def quality_score(context: SignalContext) -> Iterator[Violation]:
    start = context.now - scores.DAY
    flawed = DailyScore.objects.filter(day__gte=scores.day_of(start), passed__lt=F("total")).values("product")
    newest = context.tables.filter(product__in=flawed, product__table=F("pk")).select_related("product")
    tables = list(newest.annotate(declared=F("version__declared_quality__min_score")))
    shares = scores.pass_rates([table.product_id for table in tables], after=start)
    low = [table for table in tables if thresholds.is_below_threshold(shares[table.product_id], table.declared)]
    failed = CheckResult.objects.filter(product__in=[table.product_id for table in low], passed=False)
    blocking = failed.filter(run__status=Status.CHECK_FAILED, executed_at__gt=start)
    blocks = dict(blocking.values_list("product").annotate(Count("pk")))
    failing = defaultdict(list)
    recent = failed.filter(executed_at__gt=start).values_list("product", "name").annotate(times=Count("pk"))
    for product_id, name, _ in recent.order_by("-times", "name"):
        failing[product_id].append(name)
    for table in low:
        share = shares[table.product_id]
        score, lowest = math.floor(1000 * share.passed / share.total) / 10, thresholds.score_threshold(table.declared)
        title = f"{table.product} scored {score:g}% over 24 hours, under its SLA of {lowest:g}%"
        without_blocked_runs = scores.PassRate(share.passed + blocks.get(table.product_id, 0), share.total)
        excused = not thresholds.is_below_threshold(without_blocked_runs, table.declared)
        url, names = tab_url("quality:product", table), failing[table.product_id]
        detail = f"It {failed_checks(names)}." if names else ""
        yield Violation(
            IncidentKind.QUALITY_SCORE, table, title, detail, url=url, since=context.now, due_to_blocked_runs=excused
        )


def duration(context: SignalContext) -> Iterator[Violation]:
    """Runs that are under way or ended since the last sweep, and the last run of each table that was too slow."""
    ended = Run.objects.filter(status__in=COMPLETED, started_at__isnull=False)
    latest = Subquery(ended.filter(table=OuterRef("table")).order_by("-pk").values("pk")[:1])
    slow_before = Breach.objects.filter(signal=IncidentKind.DURATION, until=None).annotate(run=latest)
    if sweep := context.last_sweep:
        recent = ended.filter(started_at__gte=sweep.runs_from, finished_at__gte=sweep.swept_at)
    else:
        recent = ended.filter(started_at__gte=context.now - scores.DAY)
    run_ids = [
        *slow_before.values_list("run", flat=True),
        *Run.objects.filter(status=Status.RUNNING, finished_at=None).values_list("pk", flat=True),
        *recent.values_list("pk", flat=True),
    ]
    runs = Run.objects.filter(pk__in=run_ids, table__in=context.tables).annotate(
        took=Coalesce("finished_at", Value(context.now)) - F("started_at"),
        declared=F("version__declared_quality__max_duration"),
    )
    suspects = runs.filter(Q(took__gt=F("declared")) | Q(declared=None, took__gt=thresholds.MIN_DURATION_LIMIT))
    earlier = baseline_durations(Run.objects.filter(table=OuterRef("table"), pk__lt=OuterRef("pk")))
    light = suspects.select_related("table__product").defer("log", "staged", "error")
    for run in light.annotate(earlier=ArraySubquery(earlier)).order_by("pk").iterator(chunk_size=500):
        if (limit := thresholds.duration_limit(run.earlier, run.declared)) and run.took > limit:
            title = f"A run of {run.table.product} went on past its limit of {format_duration(limit)}"
            yield Violation(IncidentKind.DURATION, run.table, title, url=run.get_absolute_url(), since=context.now)


def baseline_durations(runs: QuerySet[Run]) -> QuerySet[Run, timedelta]:
    """The durations of the most recent runs that published."""
    published = runs.filter(publication__isnull=False, started_at__isnull=False).order_by("-pk")
    return published.values_list(F("finished_at") - F("started_at"), flat=True)[: thresholds.BASELINE_RUNS]


def availability(context: SignalContext) -> Iterator[Violation]:
    for store in failing_stores().filter(table__in=context.tables):
        table, kind, since = store.table, store.kind, store.failing_since or context.now
        title, url = f"The {kind} store of {table.product} is failing", tab_url("serving:product", table)
        server = RootCause(IncidentKind.AVAILABILITY, None, f"The {kind} store does not answer", store.error, url, kind)
        cause = server if store.outcome == StoreState.DOWN else None
        yield Violation(
            IncidentKind.AVAILABILITY, table, title, store.error, url, kind, since=since, server_cause=cause
        )


def slot_lag(context: SignalContext) -> Iterator[Violation]:
    """Of paused products too, whose slot can fill its source's disk all the same."""
    for state in lagging_inputs():
        if not context.tables.filter(pk=state.table.pk).exists():
            continue  # one incident is enough for the majors that share it
        title = f"The input {state.input_id} of {state.table.product} holds back too much of its source's log"
        detail = (
            "The source may run out of disk. Look for a long transaction there, and check that the workers reach it."
        )
        url, since = tab_url("ingest:product", state.table), state.lagging_since or context.now
        yield Violation(IncidentKind.SLOT_LAG, state.table, title, detail, url, state.input_id, since=since)


def dead_letters(context: SignalContext) -> Iterator[Violation]:
    found = missing_rows(context.tables.values_list("pk", flat=True))
    tables = Table.objects.select_related("product").in_bulk([each.table_id for each in found])
    for each in found:
        table = tables[each.table_id]
        title = f"{table.product} is missing rows: its input {each.input_id} has dead letters"
        url, since = tab_url("ingest:product", table), each.since
        yield Violation(IncidentKind.MISSING_ROWS, table, title, DEAD_LETTERS_ADVICE, url, each.input_id, since=since)


def disk(context: SignalContext) -> Iterator[Violation]:
    """Free space on the local lake and scratch folders. Object storage has no capacity to measure."""
    folders = [folder for folder in (Path(settings.LAKE_WAREHOUSE), settings.LAKE_SCRATCH) if folder.is_dir()]
    for usage in map(shutil.disk_usage, folders):
        # Not `total`, which counts blocks that are reserved for others.
        needed = min(settings.LAKE_MIN_FREE_BYTES, (usage.used + usage.free) * thresholds.SMALL_DISK_SHARE)
        if usage.free < needed:
            title = f"The lake's disk has less than {round(needed / 1e9, 2):g} GB free"
            detail = "Runs fail once it is full. An operator must make room."
            yield Violation(IncidentKind.DISK, None, title, detail, since=context.now)
            return


SIGNALS: dict[IncidentKind, Callable[[SignalContext], Iterator[Violation]]] = {
    IncidentKind.FRESHNESS: freshness,
    IncidentKind.QUALITY_SCORE: quality_score,
    IncidentKind.DURATION: duration,
    IncidentKind.SLOT_LAG: slot_lag,
    IncidentKind.MISSING_ROWS: dead_letters,
    IncidentKind.DISK: disk,
    IncidentKind.AVAILABILITY: availability,
}


def tab_url(name: str, table: Table) -> str:
    return reverse(name, args=[table.product.domain, table.product.name])

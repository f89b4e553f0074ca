"""Picks the next run, and hands it to a worker under a lease."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from products.registry.models import Binding, Table
from products.runs.executor import take_run
from products.runs.models import Fault, Run, Standing, Status
from products.runs.scheduling import endings
from products.runs.scheduling.cascade import blocked_by
from products.runs.scheduling.lock import lock_runs
from products.runs.scheduling.resolving import resolve
from tenants.models import Tenant
from tenants.scoping import across_tenants, in_tenant

logger = logging.getLogger(__name__)

WORKER_LOST = "The worker stopped before the run ended."


@dataclass(frozen=True)
class Claim:
    run: Run
    inputs: dict[str, Binding] = field(default_factory=dict)
    references: dict[str, Table] = field(default_factory=dict)
    taken_over: bool = False  # from a worker whose lease ran out


def due_runs(now: datetime) -> QuerySet[Run]:
    """Those that a worker should look at: runs whose table is free, and runs whose lease has run out."""
    siblings = Run.objects.filter(table=OuterRef("table"), finished_at=None)
    busy = Exists(siblings.filter(status=Status.RUNNING))
    # Changed days are worked out before any day runs. Else a day could run, and then be found changed and run again.
    planning = Exists(siblings.filter(day=None, due_at__lte=now))
    free = ~busy & (Q(day=None) | ~planning)
    return Run.objects.filter(Q(status=Status.RUNNING) | free, finished_at=None, due_at__lte=now)


def claim_next() -> Claim | None:
    """The next run that can start. Those before it that cannot are left waiting, or are ended."""
    for tenant in _tenants_in_turn():
        with in_tenant(tenant):
            while True:
                with transaction.atomic():
                    lock_runs()
                    run = _next_due()
                    if run is None:
                        break
                    if claim := _admit_or_retry(run):
                        claim.run.tenant = tenant
                        take_run.wake()  # so that an idle worker looks for another
                        return claim
    return None


def _tenants_in_turn() -> list[Tenant]:
    """Those with the fewest workers first, then the one served longest ago, so that no backlog starves another."""
    with across_tenants():
        unfinished = Run.objects.filter(finished_at=None, due_at__lte=timezone.now())
        tenants = Tenant.objects.filter(state=Tenant.State.ACTIVE, pk__in=unfinished.values("tenant"))
        if len(found := list(tenants)) < 2:
            return found
        own = Run.objects.filter(tenant=OuterRef("pk"))
        running = own.filter(finished_at=None, status=Status.RUNNING).values("tenant").annotate(count=Count("pk"))
        served = own.exclude(started_at=None).order_by("-started_at").values("started_at")[:1]
        order = Subquery(running.values("count")).asc(nulls_first=True), Subquery(served).asc(nulls_first=True)
        return list(tenants.order_by(*order))


def _next_due() -> Run | None:
    in_turn = due_runs(timezone.now()).order_by("background", "origin", F("day").asc(nulls_first=True), "pk")
    # A locked row is a worker in the middle of its commit, however late its heartbeat is.
    locked = in_turn.select_for_update(skip_locked=True, no_key=True, of=["self"])
    return locked.select_related("table__product__owner", "table__version", "table__schedule").first()


def _admit_or_retry(run: Run) -> Claim | None:
    try:
        with transaction.atomic():
            return _admit(run, timezone.now())
    except Exception:
        # Left as it was, it would stay first in the queue and hold up every run behind it.
        logger.exception("Could not start run %s", run.pk)
        run = Run.objects.get(pk=run.pk)
        run.failures += 1
        endings.retry(run, "The run's inputs could not be looked at.")
        return None


def _admit(run: Run, now: datetime) -> Claim | None:
    table = run.table
    if run.status == Status.RUNNING:
        return _take_over(run, now)
    run.version = table.version
    if run.cancelled_by_id:
        endings.cancel(run)
    elif not table.is_running:
        endings.cancel(run, not_running(table))
    elif run.day and not table.definition.day_by_day:
        endings.end(run, Status.CANCELLED, "The product no longer runs day by day.")
    else:
        return _start(run, now)
    return None


def not_running(table: Table) -> str:
    return f"{table.product} is {table.product.lifecycle}." if table.live else f"{table} is retired."


def _start(run: Run, now: datetime) -> Claim | None:
    bindings = list(run.table.bindings.select_related("upstream__product", "upstream__version", "upstream__schedule"))
    inputs = {each.name: each for each in bindings if each.kind == Binding.Kind.INPUT}
    resolution = resolve(run, inputs, now=now)
    if resolution.blocks:
        endings.skip(run, blocked_by(resolution.blocks))
    elif resolution.failure:
        endings.fail(run, Fault.INPUT_UNAVAILABLE, resolution.failure)
    elif resolution.waits:
        endings.wait(run, resolution.waits, awaits=resolution.awaits)
    else:
        run.status, run.started_at, run.awaits, run.summary = Status.RUNNING, now, None, ""
        run.pins_json, run.steps_json = [pin.as_json() for pin in resolution.pins], []
        _lease(run, now)
        if run.day:
            Standing.objects.filter(table=run.table_id, day=run.day, owed=True).update(owed=False)
        references = {b.name: b.upstream for b in bindings if b.kind == Binding.Kind.REFERENCE and b.upstream}
        return Claim(run, inputs, references)
    return None


def _take_over(run: Run, now: datetime) -> Claim | None:
    run.failures += 1
    # One try more than it has, since finishing a commit that was already made is no new try.
    if run.failures > run.version.definition.compute.retry.max_attempts:
        endings.retry(run, WORKER_LOST)
        return None
    _lease(run, now)
    return Claim(run, taken_over=True)


def _lease(run: Run, now: datetime) -> None:
    run.attempt += 1
    run.due_at = now + settings.RUN_LEASE
    run.save()

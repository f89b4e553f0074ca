"""Hands a claimed run to Dagster, and keeps its lease until a process there has taken it up."""

import logging
from contextlib import suppress

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from portal.integrations.contact import Rejected, Unavailable, note_failure, note_success
from portal.integrations.dagster import client
from portal.integrations.models import Integration, Launch
from products.runs.executor import call_worker
from products.runs.models import Run, Status
from products.runs.records import Step
from products.runs.scheduling import endings
from products.runs.scheduling.claims import Claim
from products.runs.scheduling.lock import lock_runs
from products.runs.working.execution import execute
from products.runs.working.lease import Lease, LeaseLost
from tenants.scoping import in_tenant

logger = logging.getLogger(__name__)


def launch(claim: Claim) -> None:
    """The executor. Settling a lost attempt, and finding the days that changed, are scheduling, and stay here."""
    run = claim.run
    if claim.taken_over or (run.version.definition.day_by_day and not run.day and not run.restores_id):
        execute(claim)
        return
    with in_tenant(run.tenant), Lease(run) as lease, suppress(LeaseLost):
        lease.save(steps_json=[Step(name="Start on Dagster", started_at=timezone.now()).as_json()])
        try:
            Launch.objects.create(run=run, attempt=run.attempt, dagster_run_id=client.submit(run))
        except Rejected as error:
            logger.warning("Could not launch run %s", run.pk, exc_info=error)
            note_failure(Integration.DAGSTER, error)
            with lease.held():
                lock_runs()
                run.failures += 1
                endings.retry(run, str(error))
        else:
            note_success(Integration.DAGSTER)


def follow_launches() -> None:
    """While Dagster does not answer, leases run out, and the runs are retried like those of any lost worker."""
    Launch.objects.exclude(run__attempt=F("attempt"), run__status=Status.RUNNING).delete()
    for each in Launch.objects.select_related("run").order_by("pk"):
        try:
            _follow(each)
        except Rejected as error:
            note_failure(Integration.DAGSTER, error)
            if isinstance(error, Unavailable):
                return


def _follow(launch: Launch) -> None:
    if launch.run.cancelled_by_id:
        with transaction.atomic():
            run = _not_taken_up(launch).select_for_update(no_key=True).first()
            if run is None:
                return
            lock_runs()
            endings.cancel(run)
        client.terminate(launch.dagster_run_id)
    elif not client.has_ended(launch.dagster_run_id):
        _not_taken_up(launch).update(due_at=timezone.now() + settings.RUN_LEASE)
    elif _not_taken_up(launch).update(due_at=timezone.now()):
        call_worker()
        raise Rejected(f"Dagster's run {launch.dagster_run_id} ended before it took up run {launch.run_id}.")


def _not_taken_up(launch: Launch) -> QuerySet[Run]:
    return Run.objects.filter(pk=launch.run_id, attempt=launch.attempt, status=Status.RUNNING)

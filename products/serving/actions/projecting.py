"""Bringing one store to the published snapshot."""

import logging
from contextlib import AbstractContextManager
from datetime import date, datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from engine import masking, retention
from engine.lake import original_id
from engine.manifests.arrow import schema_of
from engine.stores import StoreDown, StoreError
from engine.stores.protocol import ErasedRows, PublishedSnapshot, SnapshotFeed
from engine.workspace import Workspace, workspace
from products.access.stores import build_store, load_policy
from products.registry.copies import CopyRemains
from products.registry.lake import lake_table
from products.serving import stores
from products.serving.events import StoreFailed, StoreRecovered
from products.serving.models import Projection, StoreState
from tenants.background import ALWAYS, fair_share, slot
from tenants.jobs import Backoff, JobKind
from tenants.outbox import record_event

logger = logging.getLogger(__name__)

_BACKOFF = {StoreState.DOWN: Backoff(timedelta(minutes=1)), StoreState.FAILED: Backoff(timedelta(hours=1))}


def projections() -> QuerySet[Projection]:
    return Projection.objects.select_related("tenant", "table__product", "version")


def _slot_for(projection: Projection) -> AbstractContextManager[None]:
    """A store that has the rows already is only told who may read them, which must not wait for the tenant's loads."""
    if projection.snapshot_id == projection.table.snapshot_id and projection.outcome != StoreState.BEHIND:
        return slot(f"{projection.kind} readers", holders=2)
    return fair_share(f"{projection.kind} loads")


def request_sync(wanted: QuerySet[Projection]) -> None:
    ids = list(wanted.values_list("pk", flat=True))
    Projection.objects.filter(pk__in=ids).update(due_at=timezone.now())
    for projection_id in ids:
        project_store.wake(projection_id)


# In every state, since a tenant that is suspended or archived must still lose its readers in Superset and StarRocks.
@JobKind(lambda: projections().filter(Projection.due()), queue="data", states=ALWAYS, share=_slot_for)
def project_store(projection: Projection) -> None:
    _project(projection)


def erase_from_store(projection_id: int, erased: ErasedRows) -> None:
    """Load the store afresh from a lake that no longer has the rows, and take them out of its history."""
    with project_store.lock(projection_id) as locked:
        projection = projections().filter(pk=projection_id).first()
        if projection and not locked:
            raise CopyRemains(f"The {projection} is being loaded.")
        if projection and not _project(projection, erased):
            projection.refresh_from_db()
            raise CopyRemains(f"The {projection} is {projection.outcome}. {projection.error}")
    project_store.wake(projection_id)  # a worker that met the lock has left its work


def _project(projection: Projection, erased: ErasedRows | None = None) -> bool:
    table = projection.table
    off = stores.why_disabled(projection.kind, table.product.classification)
    try:
        if not (off or projection.dropped):
            with workspace(settings.LAKE_SCRATCH) as work:
                build_store(table, projection.kind, projection.version.definition).project(
                    _feed(projection, work, erased)
                )
        elif not off or stores.plugin_for(projection.kind).is_set_up() or projection.snapshot_id:
            build_store(table, projection.kind, projection.version.definition).drop()
    except Exception as error:
        if not isinstance(error, StoreError):
            logger.exception("Could not project the %s", projection)
        record_failure(projection, error)
        return False
    _record_success(projection, StoreState.OFF if off else StoreState.CURRENT)
    return True


def _feed(projection: Projection, work: Workspace, erased: ErasedRows | None) -> SnapshotFeed:
    table, definition = projection.table, projection.version.definition
    lake, current = lake_table(table), PublishedSnapshot()
    if table.snapshot_id is not None:
        current = PublishedSnapshot(lake.snapshot(table.snapshot_id).id, table.published_at)
    publications = table.publications.filter(published_at__lte=table.published_at or projection.since)

    def missed(after: datetime | None) -> list[PublishedSnapshot]:
        found = publications.filter(published_at__gte=projection.since)
        found = found.filter(published_at__gt=after) if after else found
        return [
            PublishedSnapshot(snapshot_id, at)
            for snapshot_id, at in found.order_by("pk").values_list("snapshot_id", "published_at")
            if (original_id(snapshot_id), at) != (original_id(current.snapshot_id or 0), current.at)
        ]

    def renewed(since: datetime) -> dict[date | None, datetime]:
        days = publications.filter(published_at__gt=since).values_list("run__day").annotate(Max("published_at"))
        return dict(days.order_by())

    def masked(sql: str) -> str:
        return f"FROM ({masking.select(policy, definition.output.types, f'({sql})')})" if policy.masks else sql

    policy = load_policy(table, projection.kind)
    return SnapshotFeed(
        lake,
        schema_of(definition.output),
        work,
        current,
        missed,
        renewed if definition.day_by_day else None,
        retention.expired(definition, timezone.now()),
        projection.rebuild or erased is not None,
        masked,
        erased,
    )


@transaction.atomic
def record_failure(projection: Projection, error: Exception) -> None:
    """Note that the store is down or refused the rows. The event goes out once, when that begins."""
    now = timezone.now()
    row = Projection.objects.filter(pk=projection.pk)
    outcome = StoreState.DOWN if isinstance(error, StoreDown) else StoreState.FAILED
    message = str(error) if isinstance(error, StoreError) else "An unexpected error. The worker's log has it."
    if row.filter(failing_since=None).update(failing_since=now):
        record_event(StoreFailed(store=projection.kind, error=message), subject=projection.table)
    row.update(outcome=outcome, error=message, tried_snapshot_id=projection.table.snapshot_id or 0)
    wait = _BACKOFF[outcome].after_failing_for(now - (projection.failing_since or now))
    row.filter(due_at=projection.due_at).update(due_at=now + wait)


@transaction.atomic
def _record_success(projection: Projection, outcome: StoreState) -> None:
    table, row = projection.table, Projection.objects.filter(pk=projection.pk)
    if row.exclude(failing_since=None).update(failing_since=None):
        record_event(StoreRecovered(store=projection.kind), subject=projection.table)
    row.update(
        outcome=outcome,
        error="",
        tried_snapshot_id=table.snapshot_id or 0,
        snapshot_id=table.snapshot_id if outcome == StoreState.CURRENT else None,
        published_at=table.published_at if outcome == StoreState.CURRENT else None,
        projected_at=timezone.now(),
    )
    # A deploy or rebuild during the attempt changed due_at, and its work is still pending.
    unchanged = row.filter(due_at=projection.due_at)
    if projection.dropped:
        unchanged.delete()
    else:
        unchanged.update(due_at=None, rebuild=False)

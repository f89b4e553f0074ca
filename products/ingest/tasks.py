from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from engine.sources.connectors import SOURCES
from products.ingest.actions import cleanup, watching
from products.ingest.models import Capture, InputState
from products.registry.models import Binding
from products.registry.queries import running_tables
from tenants.background import ALWAYS, UNLESS_ARCHIVED, fair_share, for_each_tenant, periodic, task
from tenants.jobs import JobKind
from tenants.models import Tenant

_WATCH_AFTER = 1.5 * settings.SWEEP_EVERY  # so at every second sweep
_WATCH_A_FAILING_SOURCE_AFTER = 24 * settings.SWEEP_EVERY


def _due_to_be_watched() -> QuerySet[InputState]:
    now = timezone.now()
    with_topics = [name for name, kind in SOURCES.working().items() if "event" in kind.strategies]
    topics = Binding.objects.filter(
        connection__connector_type__in=with_topics,
        table__in=running_tables(),
        table__input_readers__state=OuterRef("pk"),
        tenant__state=Tenant.State.ACTIVE,
        name=OuterRef("input_id"),
    )
    # A paused product or a suspended tenant is still watched, or its slot would hold the source's log back.
    captures = Capture.objects.filter(state=OuterRef("pk"), state__readers__table__live=True)
    due = (
        Q(watched_at=None)
        | Q(watched_at__lte=now - _WATCH_AFTER, watch_error="")
        | Q(watched_at__lte=now - _WATCH_A_FAILING_SOURCE_AFTER)
    )
    return InputState.objects.filter(Exists(topics) | Exists(captures), due)


# On "data", since a source that does not answer must not hold up the sensors.
@JobKind(_due_to_be_watched, queue="data", states=UNLESS_ARCHIVED, share=lambda _: fair_share("watch"))
def watch_source(state: InputState) -> None:
    try:
        if state.tables and state.declarations[0].ingestion_strategy in ("cdc", "event"):
            watching.watch_input(state.table, state.declarations[0])
    finally:
        state.save_fields(watched_at=timezone.now())


@task(queue="data", states=ALWAYS)
def release_slots() -> None:
    watching.release_unused()


@periodic(timedelta(minutes=5), queue="data")
def release_slots_everywhere() -> None:
    for_each_tenant(release_slots, states=ALWAYS)


@periodic(timedelta(hours=1), queue="data")
def tidy_inputs() -> None:
    for_each_tenant(cleanup.clean_up_inputs)

"""Events, written with the change that they report and handed to each consumer at least once."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatchcase

from django.conf import settings
from django.db import models, transaction
from django.utils import timezone

from tenants.audit import record_entry
from tenants.background import task
from tenants.correlation import correlated
from tenants.models import Delivery, Event, Member, Tenant
from tenants.scoping import across_tenants, in_tenant

logger = logging.getLogger(__name__)

Handler = Callable[[Event], None]

LONGEST_BACKOFF = timedelta(minutes=10)


@dataclass(frozen=True)
class Consumer:
    patterns: tuple[str, ...]
    handle: Handler
    at_once: bool = False

    def wants(self, event: Event) -> bool:
        return any(fnmatchcase(event.type, pattern) for pattern in self.patterns)


CONSUMERS: dict[str, Consumer] = {}


def consumer(name: str, *patterns: str, at_once: bool = False) -> Callable[[Handler], Handler]:
    """Hand every event whose type matches a pattern (`run.*`) to the decorated function.

    It runs on the control queue, in the event's tenant and in a transaction, and again later if it raises.
    So it must be quick, and safe to repeat in any order: long work becomes a row and a task of its own.
    With `at_once` it runs inside the transaction that records the event instead, and stands or falls with it.
    """

    def declare(handle: Handler) -> Handler:
        CONSUMERS[name] = Consumer(patterns, handle, at_once)
        return handle

    return declare


def record_event(type: str, /, *, subject: models.Model, actor: Member | None = None, **payload: object) -> Event:
    """Record a change for consumers and the audit log, in its transaction. A payload holds no secret or row value."""
    event = Event.objects.create(type=type, actor=actor, payload=payload)
    record_entry(type, subject=subject, actor=actor, **payload)
    wanting = {name: each for name, each in CONSUMERS.items() if each.wants(event)}
    # Written first, so that an event recorded by a consumer below is delivered after its cause.
    later = [Delivery(event=event, consumer=name) for name, each in wanting.items() if not each.at_once]
    if Delivery.objects.bulk_create(later):
        deliver_events.wake()
    for each in wanting.values():
        if each.at_once:
            each.handle(event)
    return event


@task(scoped=False)
def deliver_events() -> None:
    while _deliver_next():
        pass


@transaction.atomic
def _deliver_next() -> bool:
    with across_tenants():
        due = Delivery.objects.filter(
            due_at__lte=timezone.now(), consumer__in=CONSUMERS, tenant__state=Tenant.State.ACTIVE
        )
        waiting = due.select_related("event", "tenant").select_for_update(skip_locked=True, of=["self"])
        delivery = waiting.order_by("id").first()
    if delivery is None:
        return False
    with in_tenant(delivery.tenant), correlated(delivery.event.correlation_id):
        try:
            with transaction.atomic():
                CONSUMERS[delivery.consumer].handle(delivery.event)
        except Exception as error:
            logger.exception("Could not deliver %s", delivery)
            delivery.attempts += 1
            delivery.error = str(error)
            backoff = settings.SWEEP_EVERY * 2 ** min(delivery.attempts - 1, 20)
            delivery.due_at = timezone.now() + min(backoff, LONGEST_BACKOFF)
            delivery.save()
        else:
            delivery.delete()
    return True

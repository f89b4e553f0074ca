import logging
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from products.erasure.events import ErasureStalled
from products.erasure.models import Erasure
from products.erasure.steps import STEPS, work_ahead
from products.registry.copies import CopyRemains
from products.runs.actions.erasing import RunUnderWay, resume_runs
from tenants.background import fair_share
from tenants.jobs import Backoff, JobKind
from tenants.outbox import record_event

logger = logging.getLogger(__name__)

_WAITING = Backoff(longest=timedelta(seconds=15), shortest=timedelta(seconds=1))
_FAILING = Backoff(longest=timedelta(minutes=10))
_STALLED_AFTER = timedelta(minutes=15)


# One of a tenant's erasures at a time, since they pause and rewrite the same tables.
@JobKind(
    lambda: Erasure.objects.filter(finished_at=None, due_at__lte=timezone.now()).order_by("due_at"),
    key=("tenant",),
    queue="data",
    share=lambda _: fair_share("erasures"),
)
def advance_erasure(erasure: Erasure) -> None:
    try:
        while not erasure.finished_at:
            _do_step(erasure)
            erasure.save_fields(waiting_for="", waiting_since=None)
    except RunUnderWay as error:
        _try_later(erasure, str(error), _WAITING)
        return
    except CopyRemains as error:
        _try_later(erasure, str(error), _WAITING)
    except Exception as error:
        logger.exception("Could not go on with erasure %s", erasure.pk)
        _try_later(erasure, f"{type(error).__name__}: the worker's log has the details. It is tried again.", _FAILING)
    resume_runs()  # an earlier try may have left them paused


def _do_step(erasure: Erasure) -> None:
    try:
        STEPS[erasure.step](erasure)
    except CopyRemains:
        if not erasure.waiting_since:
            work_ahead(erasure)
        raise


@transaction.atomic
def _try_later(erasure: Erasure, why: str, backoff: Backoff) -> None:
    now = timezone.now()
    since = erasure.waiting_since or now
    due_at = now + backoff.after_failing_for(now - since)
    if erasure.due_at < since + _STALLED_AFTER <= due_at:
        record_event(ErasureStalled(waiting_for=why), subject=erasure)
    erasure.save_fields(waiting_for=why, waiting_since=since, due_at=due_at)

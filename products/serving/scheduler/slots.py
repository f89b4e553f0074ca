"""Waiting for a slot, and holding it."""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.utils import timezone

from engine import compute
from products.serving.scheduler.queue import Queue, TicketPipe
from products.serving.scheduler.shares import QueryKind, Ticket
from tenants.callers import Caller, current_caller
from tenants.correlation import current_correlation_id
from tenants.errors import Conflict, TooManyRequests
from tenants.models import Member

_TENANT_QUEUE_FACTOR = 4  # times a member's
_RETRY_AFTER = 5  # seconds
_POLL_EVERY, _RECOVER_EVERY = 0.25, 2  # seconds
_FULL_PRIORITY_FOR = 0.2  # seconds of processor time, which is enough for most pages
_LISTED_SQL, _LISTED_PRODUCTS = 300, 10


class QueueFull(TooManyRequests):
    code = "too_many_queries"

    def __init__(self, cause: str) -> None:
        message = f"{cause} Try again shortly, or cancel a query on the Queries page or with `akili queries`."
        super().__init__(message, retry_after=_RETRY_AFTER)


class QueryCancelled(Conflict):
    code = "query_cancelled"

    def __init__(self) -> None:
        super().__init__("The query was cancelled.")


@contextmanager
def slot(
    member: Member, kind: QueryKind, *, products: Iterable[str] = (), sql: str = "", memory: int = 0
) -> Iterator[compute.Limits]:
    """Wait until the member may run a query, and give the limits to run it under. `products` and `sql` describe it.

    Work that needs more `memory` than a query reserves that, up to a member's share.
    """
    caller, queue = current_caller(), machine_queue()
    ticket = Ticket(
        id=uuid.uuid4().hex,
        tenant_id=str(member.tenant_id),
        member_id=str(member.pk),
        kind=kind,
        memory=max(settings.QUERY_MEMORY, min(memory, settings.QUERY_TOTAL_MEMORY // 2)),
        asked_at=timezone.now(),
        request_id=current_correlation_id() or "",
        products=sorted(set(products))[:_LISTED_PRODUCTS],
        sql=sql[:_LISTED_SQL],
    )
    with queue.joined(ticket) as (place, tickets), caller.stopping_when(place.is_cancelled):
        if not ticket.started_at:
            # Recount without dead processes' tickets.
            if _why_queue_is_full(ticket, tickets) and (cause := _why_queue_is_full(ticket, queue.tickets())):
                raise QueueFull(cause)
            with caller.waiting():
                _wait(queue, place, caller)
        if caller.should_stop():
            raise QueryCancelled
        timeout = settings.QUERY_TIMEOUT if kind == "query" else settings.DOWNLOAD_TIMEOUT
        limits = compute.Limits(
            ticket.memory, timeout, caller.should_stop, disk=settings.SANDBOX_DISK, full_priority_for=_FULL_PRIORITY_FOR
        )
        try:
            with caller.stopping_when(limits.is_out_of_time):
                yield limits
        except compute.Stopped:
            raise QueryCancelled from None


def machine_queue() -> Queue:
    return Queue(settings.QUERY_QUEUE_FOLDER, settings.QUERY_TOTAL_MEMORY)


def _why_queue_is_full(ticket: Ticket, tickets: list[Ticket]) -> str | None:
    length = settings.QUERY_QUEUE_LENGTH
    waiting = [each for each in tickets if each.tenant_id == ticket.tenant_id and not each.started_at]
    if sum(each.member_id == ticket.member_id for each in waiting) > length:
        return f"You already have {length:,} queries waiting, which is the most (AKILI_QUERY_QUEUE_LENGTH)."
    if len(waiting) > _TENANT_QUEUE_FACTOR * length:
        return f"Your tenant already has {_TENANT_QUEUE_FACTOR * length:,} queries waiting, which is the most."
    return None


def _wait(queue: Queue, place: TicketPipe, caller: Caller) -> None:
    patience = settings.QUERY_QUEUE_TIMEOUT.total_seconds()
    since = recovered = time.monotonic()
    while not place.has_started() and not caller.should_stop():
        now = time.monotonic()
        if now - since > patience:
            raise QueueFull(f"The query waited {patience:,g} s for others to end (AKILI_QUERY_QUEUE_TIMEOUT_SECONDS).")
        if now - recovered > _RECOVER_EVERY:
            queue.recover()
            recovered = now
        place.wait(_POLL_EVERY)

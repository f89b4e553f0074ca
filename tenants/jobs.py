"""Due work: how it is claimed, retried and recovered.

A kind of job declares its due rows and the work for one of them. A worker claims a row with a PostgreSQL lock, which
ends if the worker dies. The row is then still due, and the sweep wakes another worker, as it does for a lost message.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from tenants.background import ACTIVE, Queue, States, Task, is_first_in, periodic
from tenants.locks import try_lock
from tenants.models import TenantModel
from tenants.scoping import across_tenants, in_tenant

logger = logging.getLogger(__name__)

Row = TypeVar("Row", bound=TenantModel)


@dataclass(frozen=True)
class JobKind(Generic[Row]):
    """Decorates the work for one row, which runs in the row's tenant. It must raise, or leave the row no longer due."""

    due: Callable[[], QuerySet[Row]]  # of all tenants, in the order in which to do them
    key: tuple[str, ...] = ("pk",)  # the fields whose values `wake` is given
    queue: Queue = "control"
    states: States = ACTIVE  # in a tenant in any other state, the rows wait
    # Quick work can commit with its claim: it locks just its row, and other workers skip to the next.
    # Otherwise the work holds no transaction, and one worker at a time has all the rows of a key.
    atomic: bool = False
    share: Callable[[Row], AbstractContextManager[None]] = lambda row: nullcontext()  # such as a `fair_share`
    lease: timedelta | None = None  # first moves `due_at` ahead, so an attempt that dies is repeated only then
    turn_seconds: float = math.inf  # after this long, further rows go to the back of the queue
    gather: float = 0  # as for a task
    sweep_every: timedelta | None = None  # if not at every sweep
    sweep_limit: int | None = None  # rows for a tenant, so that one with thousands does not fill the queue

    def __call__(self, work: Callable[[Row], None]) -> "JobRunner[Row]":
        return JobRunner(self, work)


class JobRunner(Generic[Row]):
    """Does the due rows of a key: here if it is called, or on a worker if it is woken."""

    def __init__(self, kind: JobKind[Row], work: Callable[[Row], None]) -> None:
        self._kind, self._work = kind, work

        @wraps(work)
        def run(*key: object) -> None:
            self(*key)

        self._task: Task[...] = Task(run, queue=kind.queue, scoped=False, gather=kind.gather)
        _RUNNERS.append(self)

    def __call__(self, *key: object) -> None:
        turn_ends = time.monotonic() + self._kind.turn_seconds
        while self._do_next(key):
            if time.monotonic() >= turn_ends:
                self.wake(*key)
                return

    def wake(self, *key: object) -> None:
        self._task.wake(*map(str, key))

    def lock(self, *key: object) -> AbstractContextManager[bool]:
        """Keep the workers off a key's rows, unless one has them now. Yields whether the lock was taken."""
        return try_lock(" ".join(map(str, (self._task.name, *key))))

    def wake_due(self) -> None:
        """Wake a worker for each key that has a due row, in any tenant."""
        with across_tenants():
            rows: QuerySet[Any] = self._due()
            if limit := self._kind.sweep_limit:
                place = Window(RowNumber(), partition_by="tenant", order_by=list(map(str, rows.query.order_by)))
                rows = rows.annotate(place=place).filter(place__lte=limit)
            keys = dict.fromkeys(rows.values_list(*self._kind.key)) if self._kind.key else [()] * rows.exists()
        for key in keys:
            self.wake(*key)

    def sweep(self) -> None:
        try:
            if not self._kind.sweep_every or is_first_in(self._kind.sweep_every, f"sweep {self._task.name}"):
                self.wake_due()
        except Exception:  # the other kinds are still swept
            logger.exception("Could not sweep for %s", self._task.name)

    def _due(self, key: tuple[object, ...] = ()) -> QuerySet[Row]:
        wanted = dict(zip(self._kind.key, key, strict=False))
        return self._kind.due().filter(tenant__state__in=self._kind.states, **wanted).select_related("tenant")

    def _do_next(self, key: tuple[object, ...]) -> bool:
        """Do one due row, and return whether this worker should look for another."""
        if self._kind.atomic:
            with transaction.atomic():
                return self._do_first(key)
        with self.lock(*key) as locked:
            if not locked:
                return False
            self._do_first(key)
        # Look again only now: a worker that was woken meanwhile met our lock, and left its row to us.
        with across_tenants():
            return self._due(key).exists()

    def _do_first(self, key: tuple[object, ...]) -> bool:
        with across_tenants():
            rows = self._due(key)
            row = (rows.select_for_update(skip_locked=True, of=["self"]) if self._kind.atomic else rows).first()
        if row is None:
            return False
        with in_tenant(row.tenant), self._kind.share(row):
            if self._kind.lease:
                row.save_fields(due_at=timezone.now() + self._kind.lease)
            self._work(row)
        return True


_RUNNERS: list[JobRunner[Any]] = []


@periodic(settings.SWEEP_EVERY)
def sweep_jobs() -> None:
    """Wake workers for all that is due: retries, rows whose message was lost, and rows that a dead worker left."""
    for runner in _RUNNERS:
        runner.sweep()


@dataclass(frozen=True)
class Backoff:
    """The wait before another try. It starts at `shortest`, by default one sweep, and doubles up to `longest`."""

    longest: timedelta
    shortest: timedelta = settings.SWEEP_EVERY

    def after_failing_for(self, duration: timedelta) -> timedelta:
        return max(min(duration, self.longest), self.shortest)

    def after_attempts(self, attempts: int) -> timedelta:
        wait = self.shortest
        for _ in range(attempts - 1):
            wait = self.after_failing_for(2 * wait)
        return wait

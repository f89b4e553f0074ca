"""Work for Celery. What is due is always a row; a message only wakes a worker to look."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any, Generic, Literal, ParamSpec

from celery import Task as CeleryTask
from celery import shared_task
from django.conf import settings
from django.db import close_old_connections, transaction
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from tenants.correlation import correlated, correlation_id
from tenants.models import Tenant
from tenants.scoping import current_tenant, in_tenant

P = ParamSpec("P")
logger = logging.getLogger(__name__)

_PATIENCE = 1  # seconds

# "data" is for whatever takes longer with more rows, so that it never delays "control".
Queue = Literal["control", "data"]


class Task(Generic[P]):
    """A function that can be called here, or woken on a worker in the caller's tenant."""

    def __init__(self, function: Callable[P, None], *, queue: Queue, scoped: bool, gather: float = 0) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        self.queue = queue
        self._function = function
        self._scoped = scoped
        self._gather = gather

        def receive(message: "CeleryTask[Any, None]", tenant_id: str | None, /, *args: Any, **kwargs: Any) -> None:
            close_old_connections()  # Celery keeps one for thousands of tasks, even after PostgreSQL has ended it
            with suppress(RedisError):  # before it looks, so that whatever commits from here on sends another
                _broker().delete(self._key(tenant_id, args, kwargs))
            with correlated(message.request.get("follows")):
                if tenant_id is None:
                    function(*args, **kwargs)
                # Work that is due in a suspended tenant stays a row, which a sweep finds once it is resumed.
                elif (tenant := Tenant.objects.get(pk=tenant_id)).is_active:
                    with in_tenant(tenant):
                        function(*args, **kwargs)

        self._celery = shared_task(name=self.name, typing=False, bind=True)(receive)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        self._function(*args, **kwargs)

    def wake(self, *args: P.args, **kwargs: P.kwargs) -> None:
        """Send the task once the current transaction commits, unless the same message is still on its way.

        With Redis down, a sweep finds the work.
        """
        tenant_id = str(current_tenant().pk) if self._scoped else None
        options: dict[str, Any] = {"queue": self.queue, "headers": {"follows": correlation_id()}, "retry": False}

        def send() -> None:
            try:
                # It lapses by the next sweep, since a message can be lost. It also fails at once if Redis is down,
                # where Celery would try for seconds, whatever `retry` says.
                if _broker().set(self._key(tenant_id, args, kwargs), 1, nx=True, px=settings.SWEEP_EVERY):
                    self._celery.apply_async((tenant_id, *args), kwargs, countdown=self._gather, **options)
            except (RedisError, OperationalError) as error:
                logger.warning("Could not wake a worker for %s: %s", self.name, error)

        transaction.on_commit(send)

    def _key(self, *arguments: object) -> str:
        return f"akili:waking:{self.name}:{json.dumps(arguments, default=str)}"


@cache
def _broker() -> Redis:
    return Redis.from_url(settings.CELERY_BROKER_URL, socket_timeout=_PATIENCE, socket_connect_timeout=_PATIENCE)


TIMETABLE: dict[Task[[]], timedelta] = {}


def task(*, queue: Queue = "control", scoped: bool = True, gather: float = 0) -> Callable[[Callable[P, None]], Task[P]]:
    """Declare a task. Its arguments are ids, never secrets or rows.

    It starts `gather` seconds after it is woken, so that one call serves all that is woken meanwhile.
    """
    return lambda function: Task(function, queue=queue, scoped=scoped, gather=gather)


def periodic(every: timedelta, *, queue: Queue = "control") -> Callable[[Callable[[], None]], Task[[]]]:
    """Declare a task that beat sends at start and then at each interval, with no tenant in scope."""

    def declare(function: Callable[[], None]) -> Task[[]]:
        sweep = Task(function, queue=queue, scoped=False)
        TIMETABLE[sweep] = every
        return sweep

    return declare


def backoff(failures: int, *, longest: timedelta) -> timedelta:
    """The wait before another try: one sweep after the first failure, and twice as long after each further one."""
    wait: timedelta = settings.SWEEP_EVERY * 2 ** min(failures - 1, 20)
    return min(wait, longest)


def for_each_tenant(work: Callable[[], object]) -> None:
    """Do a sweep's work in each active tenant. One tenant's error does not stop the others."""
    for tenant in Tenant.objects.filter(state=Tenant.State.ACTIVE):
        with in_tenant(tenant):
            try:
                work()
            except Exception:
                logger.exception("A sweep failed in tenant %s", tenant.slug)

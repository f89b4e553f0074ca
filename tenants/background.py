"""Work for Celery. What is due is always a row; a message only wakes a worker to look."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Generic, Literal, ParamSpec

from celery import Task as CeleryTask
from celery import shared_task
from django.db import transaction
from kombu.exceptions import OperationalError

from tenants.correlation import correlated, correlation_id
from tenants.models import Tenant
from tenants.scoping import current_tenant, in_tenant

P = ParamSpec("P")
logger = logging.getLogger(__name__)

# "data" is for whatever takes longer with more rows, so that it never delays "control".
Queue = Literal["control", "data"]


class Task(Generic[P]):
    """A function that can be called here, or woken on a worker in the caller's tenant."""

    def __init__(self, function: Callable[P, None], *, queue: Queue, scoped: bool) -> None:
        self.name = f"{function.__module__}.{function.__name__}"
        self.queue = queue
        self._function = function
        self._scoped = scoped

        def receive(message: "CeleryTask[Any, None]", tenant_id: str | None, /, *args: Any, **kwargs: Any) -> None:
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
        """Send the task once the current transaction commits. With Redis down, a sweep finds the work."""
        tenant_id = str(current_tenant().pk) if self._scoped else None
        headers = {"follows": correlation_id()}

        def send() -> None:
            try:
                self._celery.apply_async((tenant_id, *args), kwargs, queue=self.queue, headers=headers, retry=False)
            except OperationalError as error:
                logger.warning("Could not wake a worker for %s: %s", self.name, error)

        transaction.on_commit(send)


TIMETABLE: dict[Task[[]], timedelta] = {}


def task(*, queue: Queue = "control", scoped: bool = True) -> Callable[[Callable[P, None]], Task[P]]:
    """Declare a task. Its arguments are ids, never secrets or rows."""
    return lambda function: Task(function, queue=queue, scoped=scoped)


def periodic(every: timedelta, *, queue: Queue = "control") -> Callable[[Callable[[], None]], Task[[]]]:
    """Declare a task that beat sends at start and then at each interval, with no tenant in scope."""

    def declare(function: Callable[[], None]) -> Task[[]]:
        sweep = Task(function, queue=queue, scoped=False)
        TIMETABLE[sweep] = every
        return sweep

    return declare


def for_each_tenant(work: Callable[[], object]) -> None:
    """Do a sweep's work in each active tenant. One tenant's error does not stop the others."""
    for tenant in Tenant.objects.filter(state=Tenant.State.ACTIVE):
        with in_tenant(tenant):
            try:
                work()
            except Exception:
                logger.exception("A sweep failed in tenant %s", tenant.slug)

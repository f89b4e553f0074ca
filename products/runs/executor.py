"""How Celery carries runs. A message names no run: whichever worker gets it takes the one that is next."""

import math
import time
from contextlib import suppress

from django.conf import settings
from django.core.cache import cache
from django.db import transaction
from redis import RedisError

from tenants.background import task

_CALLED = "runs:worker-called"
_TURN_SECONDS = 0.5


@task(queue="data", scoped=False)
def take_runs() -> None:
    # Imported here, since a run's end sends this task.
    from products.runs.working.execution import execute_next

    with suppress(RedisError):
        cache.delete(_CALLED)
    turn_ends = time.monotonic() + _TURN_SECONDS
    while execute_next():
        # Other work on this queue, such as a store's, gets its turn too.
        if time.monotonic() > turn_ends:
            call_worker()
            return


def call_worker() -> None:
    """Once the transaction commits, have a worker look for due runs, unless one has been called and is yet to."""

    def call() -> None:
        with suppress(RedisError):  # the sweep will find the runs
            # Only until the next sweep, since the message may have been lost.
            if cache.add(_CALLED, True, math.ceil(settings.SWEEP_EVERY.total_seconds())):
                take_runs.wake()

    transaction.on_commit(call)

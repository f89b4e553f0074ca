"""How Celery carries runs. A message names no run: whichever worker gets it takes the one that is next."""

import time

from tenants.background import task

_TURN_SECONDS = 0.5


@task(queue="data", scoped=False)
def take_runs() -> None:
    # Imported here, since a run's end sends this task.
    from products.runs.working.execution import execute_next

    turn_ends = time.monotonic() + _TURN_SECONDS
    while execute_next():
        # Other work on this queue, such as a store's, gets its turn too.
        if time.monotonic() > turn_ends:
            call_worker()
            return


def call_worker() -> None:
    """Once the transaction commits, have a worker look for due runs."""
    take_runs.wake()

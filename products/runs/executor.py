"""How Celery carries runs. A message names no run: whichever worker gets it takes the one that is next."""

from tenants.background import task


@task(queue="data", scoped=False)
def take_run() -> None:
    # Imported here, since a run's end sends this task.
    from products.runs.working.execution import execute_next

    # One run for each message, so that other work on this queue gets its turn in between.
    if execute_next():
        take_run.wake()

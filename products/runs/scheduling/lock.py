from django.db import connection

from tenants.scoping import current_tenant


def lock_runs() -> None:
    """Until the transaction ends, nobody else queues, claims or ends a run of this tenant.

    Decisions that span the graph (is this ready? is that blocked?) then never race. It is never held while rows
    move. A worker takes it with its own run's row already locked, so its holder must not wait for a running run.
    """
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"runs:{current_tenant().pk}"])

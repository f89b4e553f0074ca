"""Which run is next. In SQL, since every worker asks this between any two runs."""

from datetime import datetime

from products.runs.models import Run
from tenants.models import Tenant
from tenants.scoping import current_tenant

# A running run is due when its lease has run out, and another when its table is free. A table works out its changed
# days before it runs any: else a day could run, and then be found changed and run again.
_DUE = """
run.finished_at IS NULL AND run.due_at <= %(now)s AND (run.status = 'running' OR NOT EXISTS (
    SELECT FROM runs_run AS other
    WHERE other.table_id = run.table_id AND other.finished_at IS NULL AND other.status = 'running'
) AND NOT EXISTS (SELECT FROM runs_runpause WHERE table_id = run.table_id) AND (run.day IS NULL OR NOT EXISTS (
    SELECT FROM runs_run AS other
    WHERE other.table_id = run.table_id AND other.finished_at IS NULL AND other.day IS NULL AND other.due_at <= %(now)s
)))
"""

_OF_AN_IDLE_TEAM = """
AND run.table_id NOT IN (
    SELECT sibling.id FROM runs_run AS other
    JOIN registry_table AS busy ON busy.id = other.table_id
    JOIN registry_product AS busy_product ON busy_product.id = busy.product_id
    JOIN registry_product AS same_team ON same_team.owner_id = busy_product.owner_id
    JOIN registry_table AS sibling ON sibling.product_id = same_team.id
    WHERE other.status = 'running' AND other.due_at > %(now)s
)
"""

_TENANTS = f"""
SELECT * FROM tenants_tenant AS tenant
WHERE state = 'active' AND EXISTS (SELECT FROM runs_run AS run WHERE run.tenant_id = tenant.id AND {_DUE})
ORDER BY (SELECT count(*) FROM runs_run WHERE tenant_id = tenant.id AND finished_at IS NULL AND status = 'running'),
         (SELECT max(started_at) FROM runs_run WHERE tenant_id = tenant.id) NULLS FIRST
"""

# SKIP LOCKED passes over a run whose worker is committing, even if its lease has expired.
_NEXT = f"""
SELECT * FROM runs_run AS run
WHERE run.tenant_id = %(tenant)s AND (%(only)s::bigint IS NULL OR run.id = %(only)s) AND {_DUE} {{narrowing}}
ORDER BY background, origin, day NULLS FIRST, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
"""


def tenants_with_due_runs(now: datetime) -> list[Tenant]:
    """Those with a due run: the one with the fewest workers first, then the one served longest ago."""
    return list(Tenant.objects.raw(_TENANTS, {"now": now}))


def lock_next_run(now: datetime, *, only: int | None = None, idle_teams: bool = False) -> Run | None:
    """The tenant's run with the oldest trigger. Backfills come after all others.

    With `idle_teams`, the runs of a team that has one under way are passed over.
    """
    sql = _NEXT.format(narrowing=_OF_AN_IDLE_TEAM if idle_teams else "")
    return next(iter(Run.objects.raw(sql, {"now": now, "tenant": current_tenant().pk, "only": only})), None)

from datetime import timedelta

from portal.integrations.errands import do_errands, wake_for_due_errands
from tenants.background import for_each_tenant, periodic

__all__ = ["do_errands", "sweep_errands"]


@periodic(timedelta(seconds=10))
def sweep_errands() -> None:
    for_each_tenant(wake_for_due_errands)

from datetime import timedelta

from tenants.background import periodic
from tenants.outbox import deliver_events


@periodic(timedelta(seconds=10))
def sweep_outbox() -> None:
    """Deliver what is due again, and what a lost message left behind."""
    deliver_events()

"""Each handler only writes errands, and does nothing at all while its integration is off."""

from portal.integrations import openlineage
from tenants.models import Event
from tenants.outbox import consumer


@consumer("openlineage", "run.finished", at_once=True)
def report_to_openlineage(event: Event) -> None:
    openlineage.report_run.queue([event.payload["run_id"]])

"""Each handler only writes errands, and does nothing at all while its integration is off."""

from collections.abc import Iterator

from portal.integrations import openlineage
from portal.integrations.dagster.client import reload_location
from portal.integrations.openmetadata.syncing import describe_table, report_results, update_status
from products.registry.models import Binding, Table
from products.runs.models import Blocked
from tenants.models import Event
from tenants.outbox import consumer

_CHANGES = ("product.deployed", "product.reclassified", "product.retired", "table.retired")
_LIFECYCLE = ("product.paused", "product.resumed")


@consumer("runs to integrations", "run.finished", at_once=True)
def report_run(event: Event) -> None:
    openlineage.report_run.queue([event.payload["run_id"]])
    report_results.queue([event.payload["run_id"]])


@consumer("products to integrations", *_CHANGES, *_LIFECYCLE, at_once=True)
def report_change(event: Event) -> None:
    describe_table.queue(_with_consumers(event.payload["product_id"]))
    if event.type in _CHANGES:
        reload_location.queue([0])  # one subject, so that a deploy of many products is one reload


@consumer("cascade to integrations", "product.blocked", "product.unblocked", at_once=True)
def report_cascade(event: Event) -> None:
    update_status.queue(Blocked.objects.filter(block=event.payload["block_id"]).values_list("table", flat=True))


def _with_consumers(product_id: int) -> Iterator[int]:
    """Consumers may have been moved to another major."""
    yield from Table.objects.filter(product=product_id).values_list("pk", flat=True)
    yield from Binding.objects.filter(upstream__product=product_id, table__live=True).values_list("table", flat=True)

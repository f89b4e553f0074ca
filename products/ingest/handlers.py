from products.ingest.actions.resolutions import load_mapped_batches
from products.ingest.actions.watching import trigger_inputs_without_slots
from products.ingest.models import Capture
from products.ingest.tasks import release_slots
from products.registry.events import ProductDeployed, ProductRetired, TableRetired
from tenants.background import ALWAYS
from tenants.events import TenantArchived, TenantResumed
from tenants.outbox import consumer


@consumer("ingest.slots")
def release_unwanted_slots(event: TableRetired | ProductRetired | ProductDeployed) -> None:
    if Capture.objects.filter(state__product=event.product_id).exists():
        release_slots.wake()


@consumer("ingest.archiving", states=ALWAYS)
def release_all_slots(event: TenantArchived) -> None:
    release_slots.wake()


@consumer("ingest.resuming")
def recopy_after_resume(event: TenantResumed) -> None:
    trigger_inputs_without_slots()


@consumer("ingest.renames")
def load_after_mapping(event: ProductDeployed) -> None:
    load_mapped_batches(event.product_id, actor=event.actor)

import pyarrow as pa
from django.db.models import Max, Q, QuerySet

from engine.lake import Snapshot
from engine.manifests import ConnectorInput
from products.ingest.models import DeadLetter, InputState, Upload
from products.registry.lake import input_table
from products.registry.models import Product, Table
from tenants.errors import NotFound


def connector_input(table: Table, input_id: str) -> ConnectorInput:
    inputs = table.definition.connector_inputs
    for each in inputs:
        if input_id in (each.id, each.table_name):
            return each
    known = ", ".join(each.id for each in inputs) or "none"
    raise NotFound(f"{table.product} has no connector input called {input_id}. It has: {known}.")


def stored(table: Table, input_id: str) -> Snapshot | None:
    """The last whole snapshot of an input. The table's head may be part of an unfinished load."""
    state = InputState.objects.filter(table=table, input_id=input_id).first()
    return input_table(table, input_id).snapshot(state.snapshot_id) if state and state.snapshot_id else None


def stored_columns(table: Table, input_id: str) -> pa.Schema | None:
    snapshot = stored(table, input_id)
    return input_table(table, input_id).schema(snapshot.id) if snapshot else None


def has_data(table: Table) -> bool:
    """Whether any connector input has rows to read, or a source to ask for them."""
    inputs = table.definition.connector_inputs
    if any(each.ingestion_strategy != "file_upload" for each in inputs):
        return True
    states = InputState.objects.filter(table=table, input_id__in=[each.id for each in inputs])
    waiting = Upload.objects.filter(state__in=states, status=Upload.Status.PENDING)
    return states.exclude(snapshot_id=None).exists() or waiting.exists()


def kept_snapshots(table: Table, input_id: str) -> set[int]:
    """Those of an input's own table that must not expire."""
    state = state_of(table, input_id)
    last = last_accepted(state)
    kept = (state.snapshot_id, last.snapshot_before if last else None)
    return {snapshot_id for snapshot_id in kept if snapshot_id}


def state_of(table: Table, input_id: str) -> InputState:
    state, _ = InputState.objects.get_or_create(table=table, input_id=input_id)
    state.table = table
    return state


def find_upload(product: Product, input_id: str, number: int) -> Upload:
    uploads = Upload.objects.filter(_of_input(product, input_id))
    if upload := uploads.select_related("state__table__product", "uploaded_by__user").filter(pk=number).first():
        return upload
    raise NotFound(f"Input {input_id} of {product} has no upload {number}.")


def find_dead_letter(product: Product, input_id: str, number: int) -> DeadLetter:
    letters = DeadLetter.objects.filter(_of_input(product, input_id), pk=number)
    if letter := letters.select_related("state__table__product").first():
        return letter
    raise NotFound(f"Input {input_id} of {product} has no dead letter {number}.")


def _of_input(product: Product, input_id: str) -> Q:
    return Q(state__table__product=product, state__input_id__in={input_id, input_id.replace("_", "-")})


def last_accepted(state: InputState) -> Upload | None:
    """By when it was read: files that race can be read in another order than their ids'."""
    accepted = state.uploads.filter(status=Upload.Status.ACCEPTED)
    return accepted.alias(read=Max("batches__pk", default=0)).order_by("-read", "-pk").first()


def lagging() -> QuerySet[InputState]:
    """The inputs whose replication slot holds back more of its source's log than is safe."""
    return InputState.objects.exclude(lagging_since=None).filter(table__live=True).select_related("table__product")

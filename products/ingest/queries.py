import pyarrow as pa

from engine.lake import Snapshot
from engine.manifests import ConnectorInput
from products.ingest.models import InputState, Upload
from products.registry.lake import input_table
from products.registry.models import Table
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
    states = InputState.objects.filter(table=table, input_id=input_id)
    last = Upload.objects.filter(state__in=states, status=Upload.Status.ACCEPTED).order_by("-pk")[:1]
    kept = (*states.values_list("snapshot_id", flat=True), *last.values_list("snapshot_before", flat=True))
    return {snapshot_id for snapshot_id in kept if snapshot_id}

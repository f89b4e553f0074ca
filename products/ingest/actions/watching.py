"""Between runs: detect new messages or changes, keep replication slots moving, and drop unused ones."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from engine.manifests import ConnectorInput
from engine.sources.errors import InputUnavailable, SourceError
from engine.sources.loads import SourceLag
from products.connections.clients import address_guard, open_connector
from products.connections.queries import connections_by_name
from products.ingest.change_store import SlotBusy, StoredChanges, end_series, lock_slot
from products.ingest.events import InputCaughtUp, InputChanged, InputLagging
from products.ingest.models import Capture, InputState, SharedSlot
from products.ingest.queries import inputs_in_use
from products.ingest.writer import InputWriter, lock_input, open_writer
from products.registry.models import Table
from tenants.models import Tenant
from tenants.outbox import record_event

# Report unread changes again after this long, in case the run for them was cancelled.
_REPEAT_CHANGE_EVENT_AFTER = timedelta(minutes=10)


def watch_input(table: Table, input: ConnectorInput) -> None:
    # If a run holds the input's lock, it is already reading the changes.
    with suppress(InputUnavailable), open_writer(table, input, settings.LAKE_SCRATCH, wait=0) as writer:
        try:
            seen = _poll_source(writer)
        except SlotBusy:
            pass
        except SourceError as error:
            InputState.objects.filter(pk=writer.state.pk).update(watch_error=str(error))
        else:
            _record_poll(writer, seen)


def _poll_source(writer: InputWriter) -> SourceLag:
    name = writer.input.connector_ref
    connection, fetch = connections_by_name([name])[name], writer.fetch()
    if writer.input.ingestion_strategy == "cdc":
        fetch = replace(fetch, changes=StoredChanges(writer.state, connection, wait=2))
    with open_connector(connection) as connector:
        return connector.watch(fetch, address_guard())


@transaction.atomic
def _record_poll(writer: InputWriter, seen: SourceLag) -> None:
    state, now = writer.state, timezone.now()
    repeated = state.announced_at and now - state.announced_at < _REPEAT_CHANGE_EVENT_AFTER
    if seen.news and state.tenant.is_active and state.table.is_running and not repeated:
        state.announced_at = now
        record_input_changed(state, state.tables)
    if writer.input.ingestion_strategy == "cdc":
        lagging = seen.lag > settings.CDC_LAG_WARNING_BYTES
        if lagging != bool(state.lagging_since):
            state.lagging_since = now if lagging else None
            event = InputLagging if lagging else InputCaughtUp
            record_event(event(connection=writer.input.connector_ref, lag_bytes=seen.lag), subject=state)
    state.lag, state.watch_error = seen.lag, ""
    state.save(update_fields=["announced_at", "lagging_since", "lag", "watch_error"])


@transaction.atomic
def record_input_changed(state: InputState, tables: list[Table]) -> None:
    for table in tables:
        record_event(InputChanged(input=state.input_id), subject=table)


def trigger_inputs_without_slots() -> None:
    """Trigger runs for CDC inputs whose slot was released. They are not watched, so nothing else would."""
    for state in inputs_in_use().filter(captures=None):
        if any(each.ingestion_strategy == "cdc" for each in state.declarations):
            record_input_changed(state, [table for table in state.tables if table.is_running])


def release_unused() -> None:
    """If a source cannot be reached, the rows that track what is there stay, and a later sweep tries again."""
    for capture in Capture.objects.select_related("connection", "state"):
        if not _is_in_use(capture):
            with suppress(SourceError), lock_input(capture.state, wait=0):
                _leave_slot(capture)
    for slot in SharedSlot.objects.filter(connection__captures=None).select_related("connection"):
        with suppress(SourceError), lock_slot(slot.connection, wait=0), open_connector(slot.connection) as connector:
            if not slot.connection.captures.exists():
                connector.release(slot.name, address_guard())
                slot.delete()


def _is_in_use(capture: Capture) -> bool:
    if capture.tenant.state == Tenant.State.ARCHIVED:
        return False
    declared = capture.state.declarations
    return any((each.ingestion_strategy, each.connector_ref) == ("cdc", capture.connection.name) for each in declared)


def _leave_slot(capture: Capture) -> None:
    """Its table leaves the publication at the slot's next poll."""
    end_series(Capture.objects.filter(pk=capture.pk), "The input was not in use")
    own_name = capture.state.source_name
    if not SharedSlot.objects.filter(name=own_name).exists():
        with open_connector(capture.connection) as connector:
            connector.release(own_name, address_guard())
    InputState.objects.filter(pk=capture.state_id).update(lag=None, lagging_since=None)
    capture.delete()

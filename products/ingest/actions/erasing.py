"""Takes an erased key out of a stored input, and out of the files that were uploaded to it."""

import json
from collections.abc import Sequence

from django.conf import settings
from sqlglot import exp

from engine.expressions import has_columns
from engine.hashed_keys import HashedKeys
from engine.lake import Snapshot
from engine.workspace import workspace
from products.ingest.actions.ingesting import load_pending_uploads
from products.ingest.models import InputState, Upload
from products.ingest.suppression import is_in_position
from products.ingest.writer import lock_input, open_writer
from products.registry.lake import input_lake
from products.registry.snapshots import lake_metadata

_LOCK_SECONDS = 5


def erase_from_input(state: InputState, keys: HashedKeys, values: Sequence[exp.Expr]) -> None:
    """`values` give a row's key. With none, all but the present rows go.

    Nothing else may be maintaining the input's table. Raises `InputBusy`.
    """
    with lock_input(state, wait=_LOCK_SECONDS):
        _store_waiting_files(state)
        state.refresh_from_db()
        lake = input_lake(state)
        # A load that was stored in parts noted the last key of each.
        parts = [each for each in lake.snapshots() if "tally" in each.properties]
        earlier = (each for each in lake.snapshots() if each.original_id != state.snapshot_id)
        noting = [each for each in earlier if is_in_position(keys, json.loads(each.properties.get("position", "{}")))]
        lake.forget([each.id for each in (*parts, *noting, *unsearchable_snapshots(state, values))])
        for schema in lake_metadata(state).schemas():
            if rows := keys.rows_with(values, schema):
                lake.erase(rows)
        if not values:
            lake.erase_deleted()
        lake.purge()
        if state.snapshot_id:
            state.save_fields(row_count=lake.snapshot(state.snapshot_id).row_count)


def count_in_input(state: InputState, keys: HashedKeys, values: Sequence[exp.Expr]) -> int:
    lake = input_lake(state)
    rows = keys.rows_with(values, lake.schema(head.id)) if (head := lake.current()) else None
    return lake.count_stored(rows) if rows else 0


def unsearchable_snapshots(state: InputState, values: Sequence[exp.Expr]) -> list[Snapshot]:
    """Earlier ones that have rows, but not the key's columns."""
    lake = input_lake(state).frozen()
    earlier = [each for each in lake.snapshots() if each.row_count and each.original_id != state.snapshot_id]
    return [each for each in earlier if not any(has_columns(lake.schema(each.id), v) for v in values)]


def _store_waiting_files(state: InputState) -> None:
    """A file cannot be edited, so its rows are stored now, without the key. The next run publishes them."""
    waiting = state.uploads.filter(status=Upload.Status.PENDING)
    if not state.declarations:
        waiting.update(status=Upload.Status.REJECTED, error="No live version reads this input any more.")
    elif waiting.exists():
        input = state.declarations[0]
        with workspace(settings.LAKE_SCRATCH) as work, open_writer(state.table, input, work.folder) as writer:
            load_pending_uploads(writer, "", lambda rows: None)

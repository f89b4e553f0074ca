"""One run of a tap as one commit. Rows and state are stored together, and only if the tap ended well.

A tap does not tell of deleted rows or of late ones. So a reconcile reads the whole stream again, with no state.
"""

from collections.abc import Callable
from datetime import datetime
from itertools import chain

import pyarrow as pa

from engine import parquet
from engine.duck import identifier
from engine.manifests import IncrementalConfig
from engine.rows import Rows
from engine.sources.databases.reconciling import KeySet, deletes_not_stated, keys_from, spooled
from engine.sources.errors import InputRejected
from engine.sources.identity import digest
from engine.sources.loads import DELETED, FetchRequest, Load, Position, batch_reader, column_named, rejecting_null_keys
from engine.sources.renames import logic_name
from engine.sources.taps.catalog import Stream
from engine.sources.taps.messages import StreamReader
from engine.wording import counted

# Runs the tap into a reader, given the column to go by and the state to start from.
Run = Callable[[StreamReader, str | None, str | None], None]


def load_stream(stream: Stream, fetch: FetchRequest, run: Run) -> Load:
    config = fetch.input.ingestion_config
    if not isinstance(config, IncrementalConfig):
        run(reader := StreamReader(stream, fetch, None), None, None)
        return Load("replace", reader.rows())

    cursor, columns = _cursor_of(stream, config), digest(stream.properties)
    before, stored = fetch.position or {}, fetch.stored()
    changed = bool(before) and before["columns"] != columns
    state = None if changed or not stored or _reconcile_is_due(before, config, fetch.now) else before["state"]
    run(reader := StreamReader(stream, fetch, None if changed else stored), cursor, state)
    position = before | {"state": reader.state or state, "columns": columns}
    if state:
        return Load("merge", reader.rows() if reader.count else None, position)
    position |= {"reconciled_at": fetch.now.isoformat(), "gone": 0}
    notes = ["The source's columns changed, so every row was read again."] if changed else []
    if (rows := reader.rows()) and stored:
        return _reconciled(rows, stored, fetch, config, position, notes)
    return Load("merge", rows, position)


def _cursor_of(stream: Stream, config: IncrementalConfig) -> str:
    """As the tap spells it."""
    names = {logic_name(name, config.renamed_columns): name for name in stream.properties}
    for name in config.primary_key:
        column_named(name, list(names), role="primary_key")
    cursor = names[column_named(config.cursor_field, list(names), role="cursor_field")]
    if stream.cursors and cursor not in stream.cursors:
        raise InputRejected(
            f"The tap cannot read {stream.id} by {cursor}.", fix=f"Set cursor_field to {' or '.join(stream.cursors)}."
        )
    return cursor


def _reconcile_is_due(before: Position, config: IncrementalConfig, now: datetime) -> bool:
    overdue = now - datetime.fromisoformat(before["reconciled_at"]) >= config.reconcile
    return overdue or (bool(before["gone"]) and config.deletes != "keep")


def _reconciled(
    rows: pa.RecordBatchReader,
    stored: Rows,
    fetch: FetchRequest,
    config: IncrementalConfig,
    position: Position,
    notes: list[str],
) -> Load:
    key = [column_named(name, rows.schema.names, role="primary_key") for name in config.primary_key]
    whole = spooled(rejecting_null_keys(rows, key), fetch)
    names, theirs = ", ".join(map(identifier, key)), parquet.select(whole)
    ours = parquet.select(Rows(stored.parts, pa.schema(map(rows.schema.field, key))))
    gone = keys_from(f"FROM ({ours}) ANTI JOIN ({theirs}) USING ({names})", fetch)
    repeated = keys_from(f"SELECT {names} FROM ({theirs}) GROUP BY ALL HAVING count(*) > 1 LIMIT 1", fetch)
    if gone.count and config.deletes is None:
        raise deletes_not_stated(gone.count)
    notes = [*notes, f"Reconciled: {counted(whole.row_count, 'row')} read, {gone.count:,} gone from the source."]
    position["gone"] = gone.count if config.deletes == "keep" else 0
    batches = KeySet(whole, whole.row_count).batches()
    if not (position["gone"] or repeated.count):
        return Load("replace", batch_reader(rows.schema, batches), position, notes=notes)
    # A tap may send a row twice, and a merge keeps the later.
    schema = rows.schema.append(pa.field(DELETED, pa.bool_()))
    upserts = (batch.append_column(DELETED, pa.repeat(False, len(batch))) for batch in batches)
    deletes = () if position["gone"] else gone.as_deletes(schema)
    return Load("merge", batch_reader(schema, chain(deletes, upserts)), position, notes=notes)

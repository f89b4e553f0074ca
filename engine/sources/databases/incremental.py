"""Reading the rows past a cursor, and noticing when that is not enough.

A reconcile compares all keys and cursors with the source's. It runs when it is due, and at any sign of missed
inserts or deletes. Every row is read again when values may have changed while their cursors did not.
"""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from itertools import chain

import pyarrow as pa

from engine.manifests import IncrementalConfig
from engine.rows import Rows
from engine.sources.databases import cursors
from engine.sources.databases.copying import copy
from engine.sources.databases.reconciling import KeyComparison, KeySet, deletes_not_stated
from engine.sources.databases.repeated_keys import latest_per_key, refuse_ties
from engine.sources.databases.session import EVERY_ROW, SourceSession
from engine.sources.loads import (
    DELETED,
    FetchRequest,
    Load,
    Position,
    batch_reader,
    reader_if_any_rows,
    rejecting_null_keys,
)
from engine.wording import counted

_SMALL_TABLE_ROWS = 100_000


class IncrementalReader:
    def __init__(self, session: SourceSession, fetch: FetchRequest, config: IncrementalConfig) -> None:
        self.session, self.fetch, self.config = session, fetch, config
        self.relation = relation = session.input_relation(fetch)
        self.cursor = cursors.cursor_column(relation, config)
        self.key = [relation.column(name, role="primary_key") for name in config.primary_key]
        self.latest = latest_per_key(session, relation, self.key, self.cursor)
        columns = [f"{column.name} {column.source_type}" for column in relation.columns]
        self.described: Position = {"columns": columns, **asdict(relation.fingerprint)}

    def loads(self) -> Iterator[Load]:
        before = self.fetch.position
        if before is None:
            self._refuse_ties(EVERY_ROW)
            position = self.described | {
                "cursor": cursors.newest(self.session, self.relation, self.cursor),
                "reconciled_at": self.fetch.now.isoformat(),
                "held": cursors.open_transaction_hold(None, self.relation.writers),
            }
            yield from copy(self.session, self.latest, self.fetch, position, key=self.config.primary_key)
            return
        if "after" in before:
            yield from copy(self.session, self.latest, self.fetch, before, key=self.config.primary_key)
            before = {name: value for name, value in before.items() if name != "after"}  # now catch its first parts up
        yield self._changes_since(self.described | before)  # an older position may have no fingerprint

    def _changes_since(self, before: Position) -> Load:
        session, cursor, now = self.session, self.cursor, self.fetch.now
        newest = cursors.newest(session, self.relation, cursor, since=before["cursor"])
        went_back = newest is None and before["cursor"] is not None
        if went_back:
            newest = cursors.newest(session, self.relation, cursor)
        held = cursors.open_transaction_hold(before, self.relation.writers)
        position = before | self.described | {"cursor": newest, "held": held}
        reread = self._why_read_everything(before, went_back=went_back)
        notes = [f"{reread}, so every row was read again."] if reread else []
        start = None if reread else cursors.next_start(before, cursor, self.config)
        reconciles = bool(reread) or went_back or self._reconcile_is_due(before)
        if reconciles:
            position |= {"reconciled_at": now.isoformat(), "gone": 0}
        if reread and self.config.deletes == "apply":
            return self._replacement(position, notes)

        stored = self.fetch.stored()
        assert stored
        comparison = KeyComparison(session, self.relation, self.key, stored, self.fetch)
        # A transaction that was open during the first load may have written any cursor at all.
        unbounded = before["held"] and before["held"]["at"] is None
        is_cheap = self._reconciles_every_run(stored)
        found = comparison.differences(self.latest, cursor) if reconciles or unbounded or is_cheap else None
        if found:
            start = cursors.earlier_start(start, found.earliest_missed, cursor)
        # A row with no cursor could have changed at any time, so it is read every time.
        where = cursors.at_or_after(session, cursor, start)
        where += f" OR {session.ref(cursor)} IS NULL" if cursor.nullable else ""
        respelled = comparison.keys_with_new_spelling(where)
        removed = [respelled] if respelled else []
        if found and (reconciles or (is_cheap and found.gone.count)):
            gone = comparison.without(found.gone, respelled)
            notes.append(f"Reconciled: {counted(found.missed, 'row')} to fetch, {gone.count:,} gone from the source.")
            if self.config.deletes == "apply":
                removed.append(gone)
            elif self.config.deletes == "keep":
                position["gone"] = gone.count
            elif gone.count:
                raise deletes_not_stated(gone.count)
        if reread and not position["gone"]:
            return self._replacement(position, notes)
        schema, batches = self._merged(where, removed)
        # Even with no rows, a load that follows a change of columns must show the new ones.
        return Load("merge", (batch_reader if reread else reader_if_any_rows)(schema, batches), position, notes=notes)

    def _why_read_everything(self, before: Position, *, went_back: bool) -> str | None:
        if before["columns"] != self.described["columns"]:
            return "The source's columns changed"
        if before["definition"] != self.described["definition"]:
            return "The source was altered, rewritten or made again"
        # After a restore, a counter gives out the same numbers for other rows. A clock never does.
        if went_back and not pa.types.is_temporal(self.cursor.type):
            return "The source's latest cursor is before the stored one"
        return None

    def _reconcile_is_due(self, before: Position) -> bool:
        return (
            self.fetch.now - datetime.fromisoformat(before["reconciled_at"]) >= self.config.reconcile
            or before["partitions"] != self.described["partitions"]
            or (bool(before.get("gone")) and self.config.deletes != "keep")
        )

    def _reconciles_every_run(self, stored: Rows) -> bool:
        """By default, a deleted row stays no longer than it must. Under retention, few stored rows prove nothing."""
        if self.config.deletes != "apply" or "reconcile" in self.config.model_fields_set:
            return False
        return stored.row_count <= _SMALL_TABLE_ROWS and self.fetch.expired(stored.schema) is None

    def _replacement(self, position: Position, notes: list[str]) -> Load:
        self._refuse_ties(EVERY_ROW)
        rows = rejecting_null_keys(self.session.read(self.latest), self.config.primary_key)
        return Load("replace", rows, position, notes=notes)

    def _merged(self, where: str, removed: list[KeySet]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
        self._refuse_ties(where)
        ref = self.session.ref(self.cursor)
        order = "" if self.latest is self.relation else f"CASE WHEN {ref} IS NULL THEN 0 ELSE 1 END, {ref}"
        rows = self.session.read(self.relation, where=where, order=order)
        schema = rows.schema.append(pa.field(DELETED, pa.bool_()))
        upserts = (batch.append_column(DELETED, pa.repeat(False, batch.num_rows)) for batch in rows)
        return schema, chain(*(keys.as_deletes(schema) for keys in removed), upserts)

    def _refuse_ties(self, where: str) -> None:
        if self.latest is not self.relation:
            refuse_ties(self.session, self.relation, self.key, self.cursor, where)

"""What every store is given, and what it must do."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, Protocol, Self
from uuid import UUID

import pyarrow as pa

from engine import parquet
from engine.duck import column_list, identifier
from engine.hashed_keys import HashedKeys
from engine.lake import LakeTable, SnapshotGone, TimeRange, original_id
from engine.manifests import Definition, Output
from engine.manifests.arrow import schema_of
from engine.policy import Policy
from engine.rows import Rows
from engine.wire import Record
from engine.workspace import Workspace

# Past this share of the rows, loading a new table is quicker than changing the old one.
SWAP_SHARE = 0.25
_MAX_ROWS_SENT_AGAIN = 10_000


@dataclass(frozen=True)
class PublishedSnapshot:
    snapshot_id: int | None = None  # None until the first publish
    at: datetime | None = None


@dataclass(frozen=True)
class StoreState:
    """The snapshot and layout that a store holds, updated atomically with its rows."""

    published: PublishedSnapshot
    shape: str
    notes: Mapping[str, Any] = field(default_factory=dict)  # details that only this kind of store needs

    def matches(self, published: PublishedSnapshot, shape: str) -> bool:
        held, wanted = (original_id(each.snapshot_id or 0) for each in (self.published, published))
        return self.shape == shape and held == wanted

    def as_json(self) -> str:
        at = self.published.at
        published = {"snapshot_id": self.published.snapshot_id, "published_at": at and at.isoformat()}
        return json.dumps({**published, "shape": self.shape, "notes": self.notes})

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        state = json.loads(text)
        at = state["published_at"] and datetime.fromisoformat(state["published_at"])
        return cls(PublishedSnapshot(state["snapshot_id"], at), state["shape"], state["notes"])


@dataclass(frozen=True)
class ReadResult:
    rows: list[Record]
    total: int
    published: PublishedSnapshot


@dataclass(frozen=True)
class StoreTarget:
    """One major of one product."""

    tenant_id: UUID
    table_id: int
    definition: Definition
    every_day: bool = False  # makes the day part of the key, so that no day's row hides another's
    suffix: str = ""  # of `sql_name`
    policy: Policy = field(default_factory=Policy)  # the reader's, for a store that `applies_policy`
    load_policy: Policy = field(default_factory=Policy)  # what the feed has already applied

    @cached_property
    def output(self) -> Output:
        output = self.definition.output
        if not (self.every_day and self.definition.day_by_day):
            return output
        keyed = (
            column.model_copy(update={"primary_key": True}) if column.name == output.partition_field else column
            for column in output.columns
        )
        return output.model_copy(update={"columns": tuple(keyed)})

    @cached_property
    def schema(self) -> pa.Schema:
        return schema_of(self.output)

    @property
    def sql_name(self) -> str:
        """Readable, short enough to take a suffix in PostgreSQL, and made unique by the id."""
        metadata = self.definition.product.metadata
        return f"{metadata.name.replace('-', '_')[:28]}_v{metadata.major}_{self.table_id}{self.suffix}"

    @property
    def day_column(self) -> str | None:
        """The partition column, if the same key may appear on several days."""
        column = self.output.partition_field
        return column if self.definition.day_by_day and column not in self.output.key else None

    def latest_per_key(self, sql: str) -> str:
        if self.day_column is None:
            return sql
        key = column_list(self.output.key)
        latest_first = f"PARTITION BY {key} ORDER BY {identifier(self.day_column)} DESC"
        return f"FROM ({sql}) QUALIFY row_number() OVER ({latest_first}) = 1"

    def shape(self, *settings: object) -> str:
        """A digest of all that decides how a store lays the table out."""
        columns = [(column.name, str(column.type), column.primary_key) for column in self.output.columns]
        settings += (self.load_policy.digest,) if self.load_policy.masks else ()
        return hashlib.sha256(repr((columns, self.day_column, settings)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class ErasedRows:
    """Rows that have left every snapshot, and must leave whatever history a store keeps."""

    keys: HashedKeys
    columns: Sequence[str]  # those that hold a key. With none, the rows cannot be told, and all history must go


@dataclass(frozen=True)
class SnapshotFeed:
    """Where one projection gets its rows."""

    lake: LakeTable
    schema: pa.Schema
    work: Workspace
    current: PublishedSnapshot
    # The publishes after a time and before the current one, oldest first, for stores that keep history.
    missed: Callable[[datetime | None], Sequence[PublishedSnapshot]] = lambda after: ()
    # For a day-by-day product: when each day was last published, since a time. Under None, all days at once.
    renewed: Callable[[datetime], Mapping[date | None, datetime]] | None = None
    expired: TimeRange | None = None  # rows to erase from any history
    rebuild: bool = False
    masked: Callable[[str], str] = lambda sql: sql  # applies the target's `load_policy` to a query
    erased: ErasedRows | None = None  # comes with `rebuild`

    def select(self, published: PublishedSnapshot) -> str:
        if published.snapshot_id is None:
            return parquet.select(Rows((), self.schema))
        return self._select(self.lake.rows(published.snapshot_id, scratch=self.work.folder))

    def row_count(self, published: PublishedSnapshot) -> int:
        return 0 if published.snapshot_id is None else self.lake.snapshot(published.snapshot_id).row_count

    def difference(self, old: PublishedSnapshot, new: PublishedSnapshot) -> tuple[str, str] | None:
        """Queries for the rows added and removed, if they are known and few. A row may be on both sides.

        Removed rows are scattered over the table's files, so select no more of their columns than you need.
        """
        if old.snapshot_id is None or new.snapshot_id is None:
            return None
        most, scratch = SWAP_SHARE * self.row_count(new), self.work.folder
        try:
            added, removed = self.lake.uncompared_changes(old.snapshot_id, new.snapshot_id, scratch=scratch)
            # Comparing reads whole rows. It pays where files were written again, since most of their rows may be alike.
            rewritten = sum(part.row_count for part in removed.parts if not part.only)
            if rewritten > _MAX_ROWS_SENT_AGAIN or max(added.row_count, removed.row_count) > most:
                added, removed = self.lake.changes(old.snapshot_id, new.snapshot_id, scratch=scratch)
        except SnapshotGone:
            return None
        return (self._select(added), self._select(removed)) if max(added.row_count, removed.row_count) <= most else None

    def has_same_rows(self, old: PublishedSnapshot) -> bool:
        """Whether the current publish is that one, with its rows at most moved between files."""
        if old == self.current or old.at != self.current.at or old.snapshot_id is None:
            return old == self.current
        try:
            changes = self.lake.uncompared_changes(
                old.snapshot_id, self.current.snapshot_id or 0, scratch=self.work.folder
            )
        except SnapshotGone:
            return False
        return not any(side.parts for side in changes)

    def steps(self, after: datetime | None) -> Iterator[PublishedSnapshot]:
        """Each missed publish that the lake still keeps, and then the current one."""
        for published in self.missed(after):
            with suppress(SnapshotGone):
                yield PublishedSnapshot(self.lake.snapshot(published.snapshot_id or 0).id, published.at)
        yield self.current

    def _select(self, rows: Rows) -> str:
        return self.masked(parquet.select(Rows(rows.parts, self.schema)))


class Store(Protocol):
    """One table in one store. Each method can be repeated, and raises `StoreError`."""

    def project(self, feed: SnapshotFeed) -> None:
        """Create or migrate what is needed, and move to the feed's current snapshot in one step for readers."""

    def is_up_to_date(self, published: PublishedSnapshot) -> bool:
        """Whether the store itself reports this snapshot, in the current layout."""

    def drop(self) -> None: ...

"""Comparing the source's keys with the stored ones: which rows were missed, and which are gone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from engine import duck, parquet
from engine.duck import identifier
from engine.rows import Rows
from engine.sources.databases.session import EVERY_ROW, Relation, SourceColumn, SourceSession, position_text
from engine.sources.errors import InputRejected
from engine.sources.loads import DELETED, FetchRequest, conformed
from engine.workspace import workspace

_KEYS_A_QUERY = 200


@dataclass(frozen=True)
class KeySet:
    rows: Rows
    count: int

    def as_deletes(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Rows of `schema` that remove these keys in a merge."""
        return (conformed(keys.append_column(DELETED, pa.repeat(True, len(keys))), schema) for keys in self.batches())

    def batches(self, size: int = 2**16) -> Iterator[pa.RecordBatch]:
        for path in self.rows.paths:
            with pq.ParquetFile(path) as file:
                yield from file.iter_batches(size)


@dataclass(frozen=True)
class Differences:
    missed: int
    earliest_missed: object  # of their cursors
    gone: KeySet


@dataclass(frozen=True)
class KeyComparison:
    session: SourceSession
    relation: Relation
    key: Sequence[SourceColumn]
    stored: Rows
    fetch: FetchRequest

    def differences(self, latest: Relation, cursor: SourceColumn) -> Differences:
        """Reads every key and cursor of `latest`, which is the relation with one row for each key."""
        expired = self.fetch.expired(pa.schema({column.name: column.type for column in self.relation.columns}))
        dated = [column for column in self.relation.columns if expired and column.name in expired.reads.names]
        theirs, ours = self._both_sides(latest.only([*self.key, cursor, *dated]), EVERY_ROW)
        moment = identifier(cursor.name)
        wanted = f"NOT {expired.sql}" if expired else "true"
        gone = keys_from(f"SELECT {self._names} FROM ({ours}) ANTI JOIN ({theirs}) USING ({self._names})", self.fetch)
        [(missed, earliest)] = _run(
            f"SELECT count(*), min({moment}) "
            f"FROM (FROM ({theirs}) WHERE {moment} IS NOT NULL AND {wanted}) "
            f"ANTI JOIN ({ours}) USING ({', '.join(identifier(each.name) for each in {*self.key, cursor})})",
            self.fetch,
        )
        return Differences(missed, earliest, gone)

    def keys_with_new_spelling(self, where: str) -> KeySet | None:
        """The stored keys that the source now spells otherwise, in the rows that match `where`.

        Where `abc` equals `ABC` at the source, a row that goes from one to the other is still one row.
        Only the source knows its collation. So keys that merely look alike are found here, and it is asked about each.
        """
        loose = [column for column in self.key if self.session.compares_loosely(column)]
        if not loose:
            return None
        theirs, ours = self._both_sides(self.relation.only(self.key), where)
        alike = " AND ".join(
            f"{_folded(f'ours.{name}')} = {_folded(f'new.{name}')}" if column in loose else f"ours.{name} = new.{name}"
            for column in self.key
            for name in [identifier(column.name)]
        )
        new = f"FROM ({theirs}) ANTI JOIN ({ours}) USING ({self._names})"
        suspects = keys_from(f"SELECT ours.* FROM ({ours}) ours SEMI JOIN ({new}) new ON {alike}", self.fetch)
        schema = suspects.rows.schema
        confirmed = (
            pa.RecordBatch.from_pylist(self._confirm(each), schema) for each in suspects.batches(_KEYS_A_QUERY)
        )
        rows = spooled(pa.RecordBatchReader.from_batches(schema, confirmed), self.fetch)
        return KeySet(rows, rows.row_count)

    def without(self, keys: KeySet, others: KeySet | None) -> KeySet:
        if not (others and others.count):
            return keys
        kept, dropped = parquet.select(keys.rows), parquet.select(others.rows)
        return keys_from(f"FROM ({kept}) ANTI JOIN ({dropped}) USING ({self._names})", self.fetch)

    @property
    def _names(self) -> str:
        return ", ".join(identifier(column.name) for column in self.key)

    def _confirm(self, suspects: pa.RecordBatch) -> list[dict[str, object]]:
        """Those for which the source finds a row, but none in that very spelling."""
        keys = suspects.to_pylist()
        found = self._equal_to(keys)
        return [key for key in keys if found and key not in found and self._equal_to([key])]

    def _equal_to(self, keys: Sequence[dict[str, object]]) -> list[dict[str, object]]:
        ref, literal = self.session.ref, self.session.literal
        tests = (" AND ".join(f"{ref(c)} = {literal(position_text(key[c.name]), c)}" for c in self.key) for key in keys)
        return list(self.session.read(self.relation.only(self.key), where=" OR ".join(tests)).read_all().to_pylist())

    def _both_sides(self, relation: Relation, where: str) -> tuple[str, str]:
        """DuckDB queries for the relation's columns of the source's rows, and of the stored ones."""
        theirs = spooled(self.session.read(relation, where=where), self.fetch)
        return parquet.select(theirs), parquet.select(Rows(self.stored.parts, theirs.schema))


def deletes_not_stated(count: int) -> InputRejected:
    rows = "1 stored row is" if count == 1 else f"{count:,} stored rows are"
    return InputRejected(
        f"{rows} gone from the source, and the input does not say what to do about that.",
        fix="In its ingestion_config, set deletes: apply to remove such rows, or deletes: keep to keep them.",
        summary="Rows are gone from the source, and the input does not state deletes.",
    )


def spooled(batches: pa.RecordBatchReader, fetch: FetchRequest) -> Rows:
    path = fetch.scratch / f"{uuid4()}.parquet"
    with pq.ParquetWriter(path, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            fetch.progress(0)
    return Rows.of([path], batches.schema)


def keys_from(sql: str, fetch: FetchRequest) -> KeySet:
    path = fetch.scratch / f"{uuid4()}.parquet"
    [(count,)] = _run(f"COPY ({sql}) TO {duck.literal(path)}", fetch)
    return KeySet(Rows.of([path], pq.read_schema(path)), count)


def _run(sql: str, fetch: FetchRequest) -> Sequence[tuple[Any, ...]]:
    try:
        with workspace(fetch.scratch) as work:
            return work.run(sql)
    except duckdb.ConversionException:
        message = "The key or the cursor has a new type at the source, which the stored values do not fit."
        raise InputRejected.public(message, "Reset the input, to load it again.") from None


def _folded(text: str) -> str:
    """DuckDB SQL for text without what collations overlook: case, accents, trailing spaces, and how ß is written."""
    return f"regexp_replace(lower(strip_accents(rtrim({text}))), '[sß]+', 's', 'g')"

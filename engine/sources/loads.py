"""What passes between a source and whoever stores its rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pyarrow as pa

from engine import duck, files
from engine.manifests import ConnectorInput
from engine.rows import Rows
from engine.sources.errors import InputRejected, MissingColumns

if TYPE_CHECKING:
    from engine.retention import Expired
    from engine.sources.databases.change_store import ChangeStore

# How far a source has been read. It is JSON, and only the source that wrote it knows its keys.
Position = dict[str, Any]
_PUBLIC_POSITION_KEYS = ("cursor", "lsn", "offsets", "after", "pages", "files")

DELETED = "__deleted"  # in a merge, a row that is true here removes its key


class TopicMessage(NamedTuple):
    partition: int
    offset: int
    value: bytes  # empty in a tombstone
    key: bytes | None = None


@dataclass(frozen=True)
class FetchRequest:
    """A request for whatever an input's source has beyond `position`."""

    input: ConnectorInput
    name: str  # unique to this input of this table, for what it keeps at the source
    now: datetime
    scratch: Path
    hints: pa.Schema  # the output's columns
    position: Position | None = None  # None: read everything
    stored: Callable[[], Rows | None] = lambda: None
    # Given the source's columns: which of its rows have passed the product's retention.
    expired: Callable[[pa.Schema], "Expired | None"] = lambda schema: None
    columns_needed: Callable[[Sequence[str]], Collection[str]] = lambda names: names  # those of them that logic reads
    expect: Callable[[int], None] = lambda rows: None  # told roughly how many rows will come
    set_aside: Callable[[Mapping[TopicMessage, str]], None] = lambda causes: None
    progress: Callable[[int], None] = lambda rows: None  # raises if the rows are no longer wanted
    # Rate limiting across runs: given the interval between requests, returns the seconds to wait.
    reserve_request_slot: Callable[[float], float] = lambda interval: 0
    replays: Sequence[TopicMessage] = ()  # dead letters to try again, before the topic's new messages
    changes: "ChangeStore | None" = None  # for cdc

    @property
    def requires_declared(self) -> bool:
        """Whether every declared column must be there. With a `schema_match`, that is for it to judge."""
        return not any(function.type == "schema_match" for function in self.input.fitness)


@dataclass(frozen=True)
class Load:
    """One commit. A source yields it, and is resumed only once the rows and the position are stored."""

    mode: Literal["replace", "append", "merge"]
    rows: pa.RecordBatchReader | None  # None moves the position alone
    position: Position = field(default_factory=dict)  # read after the rows, so it may be filled as they go
    partial: bool = False  # more must follow before logic may read the table
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SourceLag:
    """What a topic or a change log holds beyond a position."""

    news: bool
    lag: int  # messages of a topic, or bytes of a log


def batch_reader(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatchReader:
    return pa.RecordBatchReader.from_batches(schema, batches)


def column_reader(schema: pa.Schema, batches: Iterable[list[pa.Array]]) -> pa.RecordBatchReader:
    return batch_reader(schema, (pa.record_batch(columns, schema) for columns in batches))


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """In the schema's columns and types. A column that the batch lacks is null."""
    filled = {name for name in batch.schema.names if batch[name].null_count < len(batch)}
    columns = [batch[f.name].cast(f.type) if f.name in filled else pa.nulls(len(batch), f.type) for f in schema]
    return pa.record_batch(columns, schema)


def reader_if_any_rows(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> pa.RecordBatchReader | None:
    filled = (batch for batch in batches if batch.num_rows)
    first = next(filled, None)
    return None if first is None else batch_reader(schema, chain([first], filled))


def column_named(name: str, names: Sequence[str], *, role: str) -> str:
    """A manifest's name for a column, as the source spells it."""
    for candidate in (each for same in (str, str.lower) for each in names if same(each) == same(name)):
        return candidate
    message = f"The {role} is {name}, and the source has no such column. It has: {', '.join(names)}."
    raise MissingColumns(message, missing=[name], found=[each for each in names if each != DELETED])


def count_values(rows: Rows) -> dict[str, int]:
    """How many rows have a value in each column, by the files' footers.

    It is an estimate for a nested column, and for one with some nulls in a file with some deleted rows.
    """
    counts = dict.fromkeys(rows.schema.names, 0)
    for part in rows.parts:
        footer, in_file = files.footer(part.path), Counter[str]()
        for group in map(footer.row_group, range(footer.num_row_groups)):
            values: dict[str, int] = {}
            for chunk in map(group.column, range(group.num_columns)):
                name = chunk.path_in_schema if chunk.path_in_schema in counts else chunk.path_in_schema.split(".")[0]
                filled = chunk.statistics.num_values if chunk.is_stats_set else group.num_rows
                values[name] = min(filled, group.num_rows)
            in_file.update(values)
        for name in counts:
            counts[name] += ceil(in_file[name] * part.row_count / max(1, footer.num_rows))
    return counts


def columns_with_known_types(stored: Rows | None) -> pa.Schema:
    """The stored columns, but for those that are text only because they have never had a value."""
    if stored is None:
        return pa.schema([])
    unsure = {each.name for each in stored.schema if each.type == pa.string()}
    for part in stored.parts:
        if unsure:
            unsure -= {name for name, count in count_values(Rows((part,), stored.schema)).items() if count}
    return pa.schema(each for each in stored.schema if each.name not in unsure)


def rejecting_null_keys(rows: pa.RecordBatchReader, key: Sequence[str]) -> pa.RecordBatchReader:
    """Reject rows with a null in the key, which a merge would collapse into one."""
    columns = [column_named(name, rows.schema.names, role="primary_key") for name in key]

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in rows:
            for name in columns:
                if batch[name].null_count:
                    raise InputRejected(f"A row has no value in {name}, which is part of the primary_key.")
            yield batch

    return batch_reader(rows.schema, batches())


def without_rows(rows: pa.RecordBatchReader, removed: "Expired | None") -> pa.RecordBatchReader:
    """Without the rows that retention or an erasure has removed, so that the source does not bring them back."""
    if removed is None:
        return rows
    deletes = DELETED in rows.schema.names
    kept = f"NOT {removed.sql} OR {DELETED}" if deletes else f"NOT {removed.sql}"
    columns = [*removed.reads.names, DELETED] if deletes else removed.reads.names

    def batches() -> Iterator[pa.RecordBatch]:
        with duck.connect(threads=1) as connection:
            for batch in rows:
                mask = connection.from_arrow(batch.select(columns)).select(kept).to_arrow_table()
                yield batch.filter(mask.column(0).combine_chunks())

    return batch_reader(rows.schema, batches())


def as_deletes(rows: pa.RecordBatchReader, removed: "Expired | None", key: Sequence[str]) -> pa.RecordBatchReader:
    """`without_rows` for a merge. Were such a row only left out, the stored one with its key would stay as it was."""
    if removed is None:
        return rows
    columns = [each for each in rows.schema if each.name != DELETED]
    schema, names = pa.schema([*columns, pa.field(DELETED, pa.bool_())]), [each.name for each in columns]
    marked = [DELETED] if DELETED in rows.schema.names else []
    has_key = " AND ".join(f"{duck.identifier(name)} IS NOT NULL" for name in key)
    tests = f"{' OR '.join([removed.sql, *marked])} AS gone, {has_key} OR NOT {removed.sql} AS kept"
    read = list(dict.fromkeys([*removed.reads.names, *key, *marked]))

    def batches() -> Iterator[pa.RecordBatch]:
        with duck.connect(threads=1) as connection:
            for batch in rows:
                found = connection.from_arrow(batch.select(read)).select(tests).to_arrow_table()
                gone, kept = (column.combine_chunks() for column in found.columns)
                yield pa.record_batch([*batch.select(names).columns, gone], schema).filter(kept)

    return batch_reader(schema, batches())


def public_position(position: Position | None) -> Position | None:
    """The part of a position that is shown to users."""
    return {name: value for name, value in (position or {}).items() if name in _PUBLIC_POSITION_KEYS} or None

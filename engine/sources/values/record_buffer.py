"""The rows of a topic or an API: JSON objects, which may leave out any key."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from engine.manifests.arrow import from_arrow, to_arrow
from engine.manifests.column_types import ColumnType
from engine.manifests.models.ingestion import FileOptions
from engine.rows import Rows
from engine.sources.errors import MissingColumns, short_repr
from engine.sources.loads import FetchRequest, columns_with_known_types
from engine.sources.renames import logic_columns, logic_name, name_similarity
from engine.sources.values.bulk_json import BulkReader
from engine.sources.values.columns import FLOAT, STRING, ColumnParser, TypeResolver
from engine.sources.values.parsers import invalid_values
from engine.sources.values.records import Record, RecordCollector, TextColumns
from engine.sources.values.spool import Spool

CHUNK_BYTES = 4 * 2**20  # of JSON to add at a time: each column of each chunk has a cost of its own
_CHUNK_RECORDS = 10_000


def read_records(
    fetch: FetchRequest, records: Iterable[Record], *, merging: bool = False
) -> pa.RecordBatchReader | None:
    """Mappings of JSON values as typed rows, by way of the disk. With `merging`, they keep the stored rows' types."""
    stored = fetch.stored()
    buffer, remaining = RecordBuffer(fetch, stored if merging else None), iter(records)
    while chunk := list(islice(remaining, _CHUNK_RECORDS)):
        buffer.add(TextColumns.of(chunk))
    return buffer.rows(if_empty=(stored.schema if stored else fetch.hints).names)


class RecordBuffer:
    """`stored` are the rows that these will join."""

    def __init__(self, fetch: FetchRequest, stored: Rows | None) -> None:
        self._declared: dict[str, ColumnType] = getattr(fetch.input.ingestion_config, "columns", {})
        self._timezone = fetch.input.ingestion_config.timezone
        self._fetch, self._stored = fetch, columns_with_known_types(stored)
        self._records = RecordCollector(Spool(fetch.scratch))
        self.count = 0
        self.bulk = BulkReader()

    def add(self, texts: TextColumns) -> None:
        self.refuse_renamed_key(texts)
        self._records.add(self._as_logic_names(texts))
        self.count += texts.count
        self._fetch.progress(self.count)

    def invalid_records(self, texts: TextColumns) -> dict[int, str]:
        """Why each record cannot be stored, by its index: a missing key, or a value of the wrong type."""
        texts = self._as_logic_names(texts)
        causes = {
            place: f"It has no {name}, which is part of the primary_key."
            for name in self._fetch.input.key
            for place in pc.indices_nonzero(texts.column(name).is_null()).to_pylist()
        }
        for name, column_type in self._enforced_types().items():
            text = texts.column(name)
            parsers = [ColumnParser(column_type, timezone=self._timezone)]
            if name not in self._declared and column_type.is_numeric:  # a column of numbers may widen
                parsers.append(ColumnParser(FLOAT))
            bad = text.unique().drop_null()
            for each in parsers:
                bad = pa.array(invalid_values(each.read, bad), pa.string())
            for place in pc.indices_nonzero(pc.is_in(text, bad)).to_pylist():
                causes[place] = f"Its {name} is {short_repr(text[place].as_py())}, which does not fit {column_type}."
        return causes

    def refuse_renamed_key(self, texts: TextColumns) -> None:
        """Only the latest record is examined, so one stray record blocks a topic only until the next arrives."""
        if not (self._fetch.input.key and texts.count):
            return
        latest = [name for name, text in self._as_logic_names(texts).columns.items() if text[-1].is_valid]
        stored, sent = set(map(str.lower, self._stored.names)), set(map(str.lower, latest))
        for key in self._fetch.input.key:
            has_successor = any(name_similarity(key, name) for name in sent - stored)
            if key.lower() not in sent and has_successor and sent & stored:
                message = f"The primary_key is {key}, and the latest record lacks it. It has: {', '.join(latest)}."
                raise MissingColumns(message, missing=[key], found=latest)

    def rows(
        self, *, if_empty: Sequence[str] = (), schema_types: Mapping[str, ColumnType] | None = None
    ) -> pa.RecordBatchReader | None:
        """None if nothing tells what the columns are. `schema_types` count where neither output nor stored rows say."""
        spool = self._records.spool
        absent = self._declared if self._fetch.requires_declared or not self.count else ()
        known = set(map(str.lower, spool.names))
        names = [name for name in absent or (() if self.count else if_empty) if name.lower() not in known]
        spool.add_empty_columns(names)
        if not spool.names:
            return None
        described = (pa.field(name, to_arrow(each)) for name, each in (schema_types or {}).items())
        hints = pa.schema({field.name: field for field in (*described, *self._fetch.hints, *self._stored)}.values())
        options = FileOptions.model_construct(columns=self._declared, timezone=self._timezone)
        # A stored column of numbers stays one, even if a number comes in quotes.
        return TypeResolver(spool, options, hints, quoted=self._records.quoted - set(self._enforced_types())).reader()

    def first_rows(self, limit: int, schema_types: Mapping[str, ColumnType] | None = None) -> pa.Table:
        return rows.read_all()[:limit] if (rows := self.rows(schema_types=schema_types)) else pa.table({})

    def _as_logic_names(self, texts: TextColumns) -> TextColumns:
        """Where an object has a column under both its names, the new one counts unless it is null."""
        if renamed := self._fetch.input.ingestion_config.renamed_columns:
            sources = logic_columns(list(texts.columns), renamed)
            columns = {name: pc.coalesce(*(texts.columns[key] for key in keys)) for name, keys in sources.items()}
            texts = TextColumns(columns, {logic_name(key, renamed) for key in texts.quoted}, texts.count)
        return texts

    def _enforced_types(self) -> Mapping[str, ColumnType]:
        types = {field.name: from_arrow(field.type) for field in self._stored} | self._declared
        return {name: each for name, each in types.items() if each and each != STRING}

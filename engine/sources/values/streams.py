"""The rows of a topic or an API: JSON objects, which may leave out any key."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from engine.manifests.arrow import from_arrow
from engine.manifests.column_types import ColumnType
from engine.manifests.models.ingestion import FileOptions, Typed
from engine.rows import Rows
from engine.sources.errors import shown
from engine.sources.loads import Fetch, settled_columns
from engine.sources.values import exact_json
from engine.sources.values.columns import FLOAT, STRING, Columns
from engine.sources.values.columns import Typed as Reading
from engine.sources.values.readings import misfits
from engine.sources.values.records import Record, Records
from engine.sources.values.spool import Spool


class Stream:
    """`stored` are the rows that these will join."""

    def __init__(self, fetch: Fetch, stored: Rows | None) -> None:
        assert isinstance(fetch.input.ingestion_config, Typed)
        self._declared = fetch.input.ingestion_config.columns
        self._fetch, self._stored = fetch, settled_columns(stored)
        self._records = Records(Spool(fetch.scratch))
        self.count = 0

    def add(self, records: Sequence[Record]) -> None:
        self._records.add(records)
        self.count += len(records)
        self._fetch.progress(self.count)

    def unfit(self, records: Sequence[Record]) -> dict[int, str]:
        """By their place, the records that would spoil a column or have no key, each with its cause."""
        causes = {
            place: f"It has no {name}, which is part of the primary_key."
            for name in self._fetch.input.key
            for place, record in enumerate(records)
            if record.get(name) is None
        }
        for name, column_type in self._binding_types().items():
            text = exact_json.as_text([record.get(name) for record in records])
            readings = [Reading(column_type)]
            if name not in self._declared and column_type.is_numeric:  # a column of numbers may widen
                readings.append(Reading(FLOAT))
            bad = set.intersection(*(set(misfits(each.read, text.unique().drop_null())) for each in readings))
            for place, value in enumerate(text.to_pylist() if bad else ()):
                if value in bad:
                    causes[place] = f"Its {name} is {shown(value)}, which does not fit {column_type}."
        return causes

    def rows(self, *, if_empty: Sequence[str] = ()) -> pa.RecordBatchReader | None:
        """None if nothing tells what the columns are."""
        spool = self._records.spool
        absent = self._declared if self._fetch.requires_declared or not self.count else ()
        known = set(map(str.lower, spool.names))
        names = [name for name in absent or (() if self.count else if_empty) if name.lower() not in known]
        spool.add({name: pa.array([], pa.string()) for name in names}, 0)
        if not spool.names:
            return None
        hints = pa.schema({field.name: field for field in (*self._fetch.hints, *self._stored)}.values())
        options = FileOptions.model_construct(columns=self._declared)
        # A stored column of numbers stays one, even if a number comes in quotes.
        columns = Columns(spool, options, hints, quoted=self._records.quoted - set(self._binding_types()))
        return columns.reader(columns.settle())

    def _binding_types(self) -> Mapping[str, ColumnType]:
        types = {field.name: from_arrow(field.type) for field in self._stored} | self._declared
        return {name: each for name, each in types.items() if each and each != STRING}

"""What a file would do to an upload input. It is read as a run would read it, and nothing is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from engine import parquet
from engine.duck import identifier
from engine.manifests import ConnectorInput
from engine.rows import Layout, Rows
from engine.sources.connectors.uploads import load_of
from engine.sources.errors import MissingColumns
from engine.sources.files import snake_case
from engine.sources.findings import Finding, new_names
from engine.sources.fitness import BatchStats, type_family, types_of
from engine.sources.guards import BatchGuards
from engine.sources.identity import accumulates
from engine.sources.loads import FetchRequest, batch_reader, rejecting_null_keys, without_rows
from engine.wording import counted
from engine.workspace import Workspace
from products.ingest.fetching import fetch_for
from products.ingest.models import InputState
from products.ingest.suppression import suppressed_in_input
from products.ingest.validation import expected_columns, guards_for


@dataclass(frozen=True)
class UploadEffect:
    summary: str = ""  # empty if the file could not be read for want of a column
    cautions: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unfit: list[str] = field(default_factory=list)  # the messages of the fitness functions that reject it

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Self:
        return cls(**{**given, "findings": [Finding(**each) for each in given["findings"]]})

    @property
    def missing(self) -> list[Finding]:
        return [each for each in self.findings if each.is_missing]

    @property
    def new_names(self) -> list[str]:
        return new_names(self.findings)

    @property
    def is_rejected(self) -> bool:
        return bool(self.unfit) or any(each.rejects for each in self.findings)


class UploadTrial:
    """`stored` are the input's rows. Without them, the file is compared with nothing but their count."""

    def __init__(self, state: InputState, stored: Rows | None, work: Workspace) -> None:
        self._state, self._stored, self._work = state, stored, work
        self._input: ConnectorInput = state.declarations[0]
        self._adds = accumulates(self._input)
        self._key = list(map(snake_case, self._input.key)) if self._adds else []
        self._before = (state.row_count or 0) if state.has_rows_of(self._input) else 0
        self._earlier = stored if self._before else None
        self._file = Rows((), pa.schema([]))
        self._left_out_for: list[str] = []

    @property
    def row_count(self) -> int:
        return self._file.row_count

    def effect_of(self, path: Path) -> UploadEffect:
        """Raises InputRejected if the file cannot be read."""
        state, stats, baseline = self._state, BatchStats(), self._stored or self._file
        fetch = fetch_for([table.definition for table in state.tables], self._input, self._work.folder)
        guards = guards_for(state, self._input, baseline.schema, baseline.row_count, lambda: baseline)
        try:
            self._read(path, replace(fetch, stored=lambda: self._earlier), stats, guards)
        except MissingColumns as error:
            return UploadEffect(findings=guards.explain(error))
        count = self._file.row_count
        findings = guards.findings(stats, count, lambda: self._earlier if self._adds and self._earlier else self._file)
        expected = expected_columns(self._input, state) if self._stored else None
        verdicts = [stats.judge(each, expected=expected, now=fetch.now) for each in self._input.fitness]
        summary, *cautions = self._describe(count)
        if left_out := stats.rows - count:
            cautions.append(f"It leaves out {counted(left_out, 'row')} {' or '.join(self._left_out_for)}.")
        cautions += [verdict.message for verdict in verdicts if not (verdict.passed or verdict.rejects)]
        return UploadEffect(summary, cautions, findings, [verdict.message for verdict in verdicts if verdict.rejects])

    def rows_after(self) -> Rows:
        """What the input would hold, once `effect_of` has read the file."""
        if not self._adds:
            return self._file
        new, key = parquet.select(self._file), self._as_text(self._key)
        if key:
            numbered = f'SELECT *, row_number() OVER () AS "{{line}}" FROM ({new})'
            last = f'"{{line}}" = max("{{line}}") OVER (PARTITION BY {key})'
            new = f'SELECT * EXCLUDE ("{{line}}") FROM ({numbered}) QUALIFY {last}'
        if self._earlier:
            kept = f"[{key}] NOT IN (SELECT [{key}] FROM ({new}))" if key else "true"
            new = f"FROM ({new}) UNION ALL BY NAME FROM ({parquet.select(self._earlier)}) WHERE {kept}"
        schema = self._work.connection.sql(f"FROM ({new}) LIMIT 0").to_arrow_table().schema
        return Rows.of(self._work.write(f"FROM ({new})", Layout(schema), self._work.folder / "after"), schema)

    def _read(self, path: Path, fetch: FetchRequest, stats: BatchStats, guards: BatchGuards) -> None:
        rows = load_of(path, fetch).rows
        assert rows is not None
        stats.note_columns(rows.schema)

        def watched(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
            for batch in reader:
                guards.see(stats.add(batch, self._input.fitness, now=fetch.now))
                yield batch

        kept = batch_reader(rows.schema, watched(rows))
        for cause, removed in (
            ("older than the retention period", fetch.expired(rows.schema)),
            ("with an erased key", suppressed_in_input(self._state, rows.schema)),
        ):
            if removed:
                kept = without_rows(kept, removed)
                self._left_out_for.append(cause)
        with pq.ParquetWriter(copy := self._work.folder / "upload.parquet", rows.schema) as writer:
            for batch in rejecting_null_keys(kept, self._key):
                writer.write_batch(batch)
        self._file = Rows.of([copy], pa.schema([*rows.schema, *guards.absent(rows.schema, fetch.hints)]))

    def _describe(self, count: int) -> Iterator[str]:
        """The summary, and then any cautions."""
        before, distinct = self._before, self._count_keys() if self._key else count
        if not before:
            yield f"Loads {counted(distinct, 'row')}"
        elif not self._adds:
            yield f"Replaces {counted(before, 'row')} with {count:,}"
            if count < before / 2:
                yield "That is less than half of what the input holds. The rows that the file lacks are dropped."
        elif not self._key:
            yield f"Adds {counted(count, 'row')} to {before:,}"
            if repeated := self._earlier and self._count_shared(self._file.schema.names):
                yield f"The input already has {repeated:,} of these rows, and would hold them twice."
        elif self._earlier:
            matched, same = self._count_shared(self._key), self._count_shared(self._file.schema.names)
            changed = matched - min(same, matched)
            yield f"Adds {counted(distinct - matched, 'row')}, changes {changed:,} and keeps {before - changed:,}"
        else:
            yield f"Merges {counted(distinct, 'row')} into {before:,}"
        if distinct < count:
            yield f"It repeats a key ({', '.join(self._key)}) in {counted(count - distinct, 'row')}. The last counts."

    def _count_keys(self) -> int:
        return self._work.count(f"SELECT DISTINCT {self._as_text(self._key)} FROM ({parquet.select(self._file)})")

    def _count_shared(self, names: Sequence[str]) -> int:
        """How many of the file's rows have a stored row with the same values in these columns."""
        assert self._earlier
        if not (shared := self._as_text([name for name in names if name in self._earlier.schema.names])):
            return 0
        sides = (f"SELECT {shared} FROM ({parquet.select(rows)})" for rows in (self._file, self._earlier))
        return self._work.count(" INTERSECT ALL ".join(sides))

    def _as_text(self, names: Sequence[str]) -> str:
        """A file's column may have another type than the stored one, as floats where decimals are stored."""
        sent, stored = types_of(self._file.schema), types_of((self._earlier or self._file).schema)

        def value(name: str) -> str:
            types = {sent[name], stored.get(name, sent[name])}
            are_other_numbers = len(types) > 1 and set(map(type_family, types)) == {"number"}
            return f"CAST({identifier(name)} AS DOUBLE)" if are_other_numbers else identifier(name)

        return ", ".join(f"CAST({value(name)} AS VARCHAR)" for name in names)

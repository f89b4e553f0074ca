"""Local files around a build: fixtures for its inputs, the rows that it should give, and those that it gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from engine import parquet, wire
from engine.checks.context import SAMPLE_ROWS
from engine.duck import column_list, identifier
from engine.manifests import ConnectorInput, Definition, FileOptions, FileUploadInput, FullRefreshInput, Input, Output
from engine.manifests.arrow import schema_of
from engine.manifests.folders import SEEDS
from engine.manifests.models.ingestion import Typed
from engine.rows import Layout, Rows
from engine.sources.files import FileRejected, format_of, read_file, snake_case
from engine.sources.identity import accumulates
from engine.workspace import Workspace

SUFFIXES = (".csv", ".json", ".parquet")
FIXTURE_SUFFIXES = (*SUFFIXES, *(f"{each}.gz" for each in SUFFIXES), ".zip", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A file that no manifest describes has a row for each line or object, so there is nothing to ask about.
_PLAIN = FileOptions(footer_rows=0, quote='"', records_path="$")


class FixtureError(Exception):
    pass


@dataclass(frozen=True)
class Difference:
    """Rows that one side has and the other lacks: how many, and the first few."""

    count: int
    sample: list[wire.Record]


def find_fixture(folder: Path, name: str) -> Path | None:
    spellings = dict.fromkeys([name, name.replace("-", "_"), name.rpartition(".")[2]])
    files = [f"{each}{suffix}" for each in spellings for suffix in FIXTURE_SUFFIXES]
    found = [path for file in files if (path := folder / "tests" / "fixtures" / file).is_file()]
    found = found or [path for file in files if (path := folder / SEEDS / file).is_file()]
    if len(found) > 1:
        raise FixtureError(f"{name} has two fixtures, {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def read_inputs(work: Workspace, definition: Definition, paths: Mapping[str, Path]) -> dict[str, Rows]:
    """Each input as a run would have stored it."""
    inputs = {}
    for each in definition.inputs:
        if each.id not in paths:
            raise FixtureError(
                f"The input {each.id} has no fixture. Add tests/fixtures/{each.id}.csv (or .json or .parquet), "
                f"or give --input {each.id}=FILE. A header alone stands for an input that is skipped."
            )
        inputs[each.id] = _merged(work, each, read_rows(work, paths[each.id], definition.output, options_of(each)))
    return inputs


def options_of(source: Input) -> FileOptions:
    if not isinstance(source, ConnectorInput):
        return _PLAIN
    config = source.ingestion_config
    if isinstance(config, FileOptions) and getattr(config, "format", None):
        return config
    shared = {key: value for key, value in config if key in Typed.model_fields}
    return _PLAIN.model_copy(update=shared)


def read_rows(work: Workspace, path: Path, output: Output, config: FileOptions = _PLAIN) -> Rows:
    try:
        reader = read_file(
            path, format=format_of(path, path), config=config, hints=schema_of(output), scratch=work.folder
        )
    except FileRejected as problem:
        if type(config) is FileOptions:  # and not an input's own config, whose keys the fix may name
            problem.fix = "Write it in UTF-8, with every column, dates as 2026-11-02 and numbers as 1234.5."
        raise FixtureError(f"{path}: {problem}") from None
    except OSError as error:
        raise FixtureError(f"{path} cannot be read: {error.strerror}.") from None
    file = work.folder / f"fixture-{len(list(work.folder.glob('fixture-*')))}.parquet"
    with pq.ParquetWriter(file, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
    return Rows.of([file], reader.schema)


def _merged(work: Workspace, source: Input, rows: Rows) -> Rows:
    """An input that is merged by key keeps the last row for each."""
    replaces = isinstance(source, FullRefreshInput | FileUploadInput) and not accumulates(source)
    if not isinstance(source, ConnectorInput) or not source.key or replaces:
        return rows
    key = [snake_case(name) for name in source.key]
    if missing := [name for name in key if name not in rows.schema.names]:
        raise FixtureError(f"The fixture of {source.id} has no column {missing[0]}, which is in its primary_key.")
    numbered = f'SELECT *, row_number() OVER () AS "{{arrival}}" FROM ({parquet.select(rows)})'
    last = f'FROM ({numbered}) QUALIFY "{{arrival}}" = max("{{arrival}}") OVER (PARTITION BY {column_list(key)})'
    return Rows.of(parquet.write(work.connection, last, Layout(rows.schema), work.folder / "merged"), rows.schema)


def compare(work: Workspace, rows: Rows, expected: Path, output: Output) -> tuple[Difference, Difference]:
    """The expected rows that are missing, and the rows that were not expected. Order does not matter."""
    types = {column.name: column.type for column in output.columns}
    wanted = read_rows(work, expected, output, _PLAIN.model_copy(update={"columns": types}))
    if extra := [name for name in wanted.schema.names if name not in types]:
        raise FixtureError(f"{expected} has a column {extra[0]}, which output.yaml does not declare.")
    cells = ", ".join(f"{_comparable(field)} AS {identifier(field.name)}" for field in rows.schema)

    def only_in(one: Rows, other: Rows) -> Difference:
        sql = f"SELECT {cells} FROM ({parquet.select(one)}) EXCEPT ALL SELECT {cells} FROM ({parquet.select(other)})"
        first = work.connection.sql(f"FROM ({sql}) ORDER BY {column_list(output.key)} LIMIT {SAMPLE_ROWS}")
        return Difference(work.count(sql), wire.records(first.to_arrow_table()))

    return only_in(wanted, rows), only_in(rows, wanted)


def _comparable(field: pa.Field) -> str:
    name = identifier(field.name)
    if pa.types.is_floating(field.type):  # a sum's last digits depend on the order of its terms
        return f"CAST(printf('%.12g', {name}) AS DOUBLE)"
    if pa.types.is_string(field.type):  # without the apostrophe that `save` puts before a formula
        return rf"regexp_replace({name}, '^''([=+@\t\r-])', '\1')"
    return name


def save(work: Workspace, rows: Rows, output: Output, path: Path) -> None:
    """Write the rows in the order of their key, as the path's suffix says."""
    ordered = f"FROM ({parquet.select(rows)}) ORDER BY {column_list(output.key)}"
    with path.open("wb") as file:
        match format_of(path):
            case "csv":
                file.writelines(
                    wire.spreadsheet_csv(work.connection.sql(ordered).to_arrow_reader(2**16), work.connection)
                )
            case "parquet":
                with pq.ParquetWriter(file, rows.schema) as writer:
                    for batch in work.connection.sql(ordered).to_arrow_reader(2**17):
                        writer.write_batch(batch.cast(rows.schema))
            case "json":
                records = work.connection.sql(f"SELECT {wire.record_sql(rows.schema)} {ordered}")
                file.write(b"[")
                for index, batch in enumerate(records.to_arrow_reader(2**16)):
                    file.write((",\n" if index else "\n").encode() + ",\n".join(batch[0].to_pylist()).encode())
                file.write(b"\n]\n")

"""The built-in connection. Its files are handed to the portal, so there is nothing to reach."""

from pathlib import Path

import pyarrow as pa

from engine import parquet
from engine.duck import identifier
from engine.manifests import FileUploadInput
from engine.manifests.arrow import from_arrow
from engine.rows import Rows
from engine.sources.addresses import Guard
from engine.sources.connectors.base import Connector
from engine.sources.files import FileProblem, read_file, snake_case
from engine.sources.loads import Fetch, Load, column_named, settled_columns
from engine.workspace import workspace


class Uploads(Connector):
    label = "Uploads"
    strategies = ("file_upload",)
    browsable = False

    def test(self, guard: Guard) -> str:
        return "Built in."


def load_of(path: Path, fetch: Fetch) -> Load:
    """An uploaded file as a load."""
    assert isinstance(fetch.input, FileUploadInput)
    config = fetch.input.ingestion_config
    earlier = fetch.stored() if config.mode == "append" else None
    stored = settled_columns(earlier)
    hints = {field.name: field for field in (*fetch.hints, *stored)}

    def read(**declared: object) -> pa.RecordBatchReader:
        return read_file(
            path,
            format=config.format,
            config=config.model_copy(update={"columns": declared | config.columns}),
            hints=pa.schema(hints.values()),
            scratch=fetch.scratch,
            require_declared=fetch.requires_declared,
        )

    rows = read()
    if earlier:
        _require_columns(rows.schema, stored, fetch.hints)
        missing = [name for name in stored.names if name not in rows.schema.names]
        # A JSON object leaves out what it has no value for, and a `schema_match` is the author's own rule.
        if missing and config.format != "json" and fetch.requires_declared:
            _refuse_renamed(missing, [name for name in rows.schema.names if name not in earlier.schema.names])
            if fetch.input.key:
                _refuse_erasing(missing, rows, earlier, fetch)
                rows = read()
        # One stray word would turn a column of all the earlier rows into text. Declared, it is refused by line.
        declared = set(map(snake_case, config.columns))
        spoiled = {
            field.name: from_arrow(field.type)
            for field in stored
            if field.name in rows.schema.names and field.name not in declared
            if rows.schema.field(field.name).type == pa.string() != field.type
        }
        rows = read(**spoiled) if spoiled and all(spoiled.values()) else rows
    if config.mode == "append" and config.primary_key:
        return Load("merge", rows)
    return Load("append" if earlier else "replace", rows)


def _require_columns(found: pa.Schema, stored: pa.Schema, output: pa.Schema) -> None:
    required = [field.name for field in output if not field.nullable and field.name in stored.names]
    if not set(found.names) & set(stored.names):
        required = stored.names
    if missing := [name for name in required if name not in found.names]:
        raise FileProblem(
            f"The file has no column {', '.join(missing)}, which the earlier uploads have. "
            f"It has: {', '.join(found.names)}."
        )


def _refuse_renamed(missing: list[str], new: list[str]) -> None:
    if new:
        raise FileProblem(
            f"The file has no column {', '.join(missing)}, which the earlier uploads have, "
            f"and has {', '.join(new)}, which they lack.",
            fix="If a heading has changed, change it back. If not, add the missing column with empty cells.",
        )


def _refuse_erasing(missing: list[str], rows: pa.RecordBatchReader, earlier: Rows, fetch: Fetch) -> None:
    """A merge replaces whole rows, so a column that is left out would lose its values. Uses `rows` up."""
    key = [identifier(column_named(name, rows.schema.names, role="primary_key")) for name in fetch.input.key]
    same = " AND ".join(f"CAST(stored.{name} AS VARCHAR) = CAST(sent.{name} AS VARCHAR)" for name in key)
    with workspace(fetch.scratch) as work:
        work.connection.register("sent", rows)
        counts = work.connection.execute(
            f"SELECT {', '.join(f'count({identifier(name)})' for name in missing)} "
            f"FROM ({parquet.select(earlier)}) AS stored SEMI JOIN sent ON {same}"
        ).fetchall()[0]
    if erased := [name for name, count in zip(missing, counts, strict=True) if count]:
        raise FileProblem(
            f"The file has no column {', '.join(erased)}, so the rows that it replaces would lose their values there.",
            fix="Add the column, with empty cells where a value is to be removed.",
        )

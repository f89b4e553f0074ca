"""Products for the tables that no SQL of the project makes: seeds, sources, snapshots and Python models."""

import csv
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

import duckdb

from engine.duck import connect, literal
from engine.manifests import ColumnType
from engine.pipeline.conversions import natural_type
from engine.scaffold.dbt.dialects import column_type, dialect_of
from engine.scaffold.dbt.drafts import Draft
from engine.scaffold.dbt.notes import Note
from engine.scaffold.dbt.project import COMPILE, Project
from engine.scaffold.proposal import sql_name
from engine.sources.files.headings import snake_case

_HAS_CONNECTOR = ("postgres", "mysql", "mariadb")
_FORMATS = {".csv": "csv", ".parquet": "parquet", ".json": "json"}
_KEPT_IN_DBT = {
    "snapshot": "Snapshots are not carried over, so its product reads the table that dbt keeps. "
    "To keep history here, give its source a lookup endpoint with history_mode: type_2.",
    "model": "Python models are not carried over, so its product reads the table that dbt builds. "
    "To build it here, write logic/transform.py.",
}
_SCANNED_BYTES = 20 * 2**20  # a larger seed is not searched for a key


def read_outside(draft: Draft, project: Project, connection: str | None) -> Iterator[Note]:
    """Give the draft its input, its columns and its SQL."""
    node = draft.relation.node
    if node.resource_type in _KEPT_IN_DBT:
        yield Note(node.label, _KEPT_IN_DBT[node.resource_type])
    draft.seed = _file_of(draft, project)
    types = yield from _types(draft, project)
    if not types:
        fix = f"Declare them in output.yaml, or have dbt build it and run: {COMPILE}"
        yield Note(node.label, f"The catalog does not have its columns. {fix}", needs_edit=True)

    is_table = node.resource_type != "seed" and not draft.seed
    if is_table and (connection or project.adapter in _HAS_CONNECTOR):
        connection, table = connection or "warehouse", f"{node.schema_name}.{node.table_name}"
        draft.connector_input = _input("source", connection, "full_refresh", {"table": table})
        stored, draft.runs_daily = {name: name for name in types}, True
        yield Note(node.label, f"It reads {table} each day at 03:00 UTC, through the connection {connection}.")
    else:
        stored = {name: snake_case(name) for name in types}
        format = _FORMATS[draft.seed.suffix.lower()] if draft.seed else "parquet" if is_table else "csv"
        config: dict[str, object] = {"format": format, "columns": {stored[name]: str(types[name]) for name in types}}
        if format == "csv":  # dbt takes every line as data, so nothing is left to guess
            config |= {"header_row": 1, "footer_rows": 0, "quote": '"', "decimal_separator": "."}
        if node.resource_type == "seed":
            config |= {"delimiter": node.config.delimiter, "null_values": ["null", "NULL", "Null"]}
        draft.connector_input = _input("source", "uploads", "file_upload", config)
        if not draft.seed:
            how = f"Save its rows as {draft.name}/seeds/source.{format}"
            yield Note(node.label, f"It has no rows yet. {how}, or give it a connection in inputs.yaml.", True)

    has_empty_text = draft.seed is not None and _has_quoted_empty_cell(draft.seed)
    selected = []
    for name, type_ in types.items():
        ours, value = sql_name(draft.relation.add_column(name, type_)), sql_name(stored[name])
        value = f"nullif({value}, '')" if has_empty_text and type_.name == "string" else value
        selected.append(value if value == ours else f"{value} AS {ours}")
    draft.sql = "SELECT\n    " + ",\n    ".join(selected or "*") + "\nFROM {{ ref('source') }}"


def first_column_as_key(draft: Draft) -> list[str]:
    """A seed's first column, if it is named as an id is, and the file has each value once."""
    relation, seed = draft.relation, draft.seed
    name = next(iter(relation.types), "")
    if not (seed and relation.node.resource_type == "seed" and seed.stat().st_size < _SCANNED_BYTES):
        return []
    if not re.search(r"(id|key|code|sku)$", name) or relation.types[name].name not in ("integer", "string"):
        return []
    with seed.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        try:
            cells = [
                row[0].strip().lstrip("0") or row[0]
                for row in csv.reader(file, delimiter=relation.node.config.delimiter)
                if row
            ]
        except (csv.Error, TypeError):
            return []
    return [name] if len({cell for cell in cells if cell.strip().lower() not in ("", "null")}) == len(cells) else []


def _file_of(draft: Draft, project: Project) -> Path | None:
    """A seed's file, or the one that dbt-duckdb reads for a source's `external_location`."""
    node = draft.relation.node
    if node.resource_type == "seed":
        file = project.file(node.original_file_path, node.package_name)
    else:
        location = re.fullmatch(r"(?:read_\w+\()?'([^']+)'\)?", node.relation_name)
        file = project.file(location[1]) if location else None
    return file if file and file.suffix.lower() in _FORMATS else None


def _types(draft: Draft, project: Project) -> Generator[Note, None, dict[str, ColumnType]]:
    node, types = draft.relation.node, {}
    if draft.seed and node.unique_id not in project.catalog:
        with suppress(duckdb.Error), connect() as connection:
            rows = connection.sql(f"FROM {literal(draft.seed)}")
            return dict(zip(rows.columns, map(natural_type, rows.types), strict=True))
    for name, text in project.columns_of(node).items():
        if not (type_ := column_type(text, dialect_of(project.adapter) or "duckdb")):
            yield Note(node.label, f"Its column {name} is of type {text}, which is kept as text.")
        types[name] = type_ or ColumnType("string")
    return types


def _has_quoted_empty_cell(file: Path) -> bool:
    """dbt reads one as null, and an upload as empty text."""
    with file.open("rb") as lines:
        return file.suffix.lower() == ".csv" and any(re.search(rb'(^|[,;|\t])""([,;|\t]|\s*$)', line) for line in lines)


def _input(id: str, connection: str, strategy: str, config: dict[str, object]) -> dict[str, object]:
    described = {"id": id, "type": "connector", "connector_ref": connection, "ingestion_strategy": strategy}
    return {**described, "ingestion_config": config}


NO_INPUT = _input("unused", "uploads", "file_upload", {"format": "csv"}) | {"optional": True}  # a product needs one

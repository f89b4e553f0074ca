"""A source-aligned product, proposed from the rows of a file or of a connection's table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pyarrow as pa

from engine.manifests import ColumnType, FileFormat, FileOptions, Files
from engine.manifests.problems import InvalidValue
from engine.scaffold.file_options import detect_options, timezone_question
from engine.scaffold.personal import proposed_masks
from engine.scaffold.profile import Profile, profile
from engine.scaffold.proposal import (
    Entry,
    ProductIdentity,
    Proposal,
    ProposedColumn,
    check,
    input_id_of,
    source_input,
    sql_name,
    unused_name,
)
from engine.sources.databases.session import MEASURED_MARK
from engine.sources.files import FileRejected, needs_sheet, read_file, snake_case
from engine.sources.values.zones import ZONELESS_MARK

LaterFiles = Literal["replace", "add", "update"]

ROW_NUMBER_NOTE = "Numbers the rows, as no columns tell them apart. It may change."
_MAX_CHECKS_PER_TYPE = 8
_OPEN_SCALE = 9
_CATEGORY_NAME = re.compile(r"(^|_)(status|stage|type|kind|category|flag|priority|tier|channel|method|currency|unit)$")
_CHANGED_AT = re.compile(r"(last_)?(updated?|modified|changed)(_(at|on|time|date))?")


def from_file(
    identity: ProductIdentity,
    path: Path,
    *,
    format: FileFormat,
    options: FileOptions,
    scratch: Path,
    ask_timezone: bool = False,
    later_files: LaterFiles = "replace",
    key: Sequence[int] | None = None,
) -> Files:
    """Raises FileRejected if the file cannot be read, and AmbiguousFile if it could be read in two ways.

    `key` are the positions of the key's columns, if a person has chosen them. Raises InvalidValue if they are no key.
    """
    options = detect_options(path, format, options, scratch, ask_timezone=ask_timezone)
    found = profile(read_file(path, format=format, config=options, scratch=scratch), scratch, key=key)
    if not found.columns:
        raise FileRejected("The file has no columns.", fix="Use a file that has a row or more.")
    if (key or later_files == "update") and not found.key:
        message = "In this file, the chosen key is empty in some rows, or the same in two."
        raise InvalidValue(message, "Choose more columns, or others.", code="not_a_key")

    columns = _columns(found, found.key)
    config: dict[str, object] = {"format": format, **options.model_dump(mode="json", exclude_unset=True)}
    # Unnamed, the next file's sheet may be named after its month, and a month's that is added is not passed over.
    if options.sheet and not needs_sheet(path, options, [each.name for each in columns], scratch):
        del config["sheet"]
    if later_files != "replace":
        config |= {"mode": "append"} | ({"primary_key": list(found.key)} if later_files == "update" else {})
    # A column that keeps its name takes its type from the output. One that is renamed would be inferred anew.
    renamed = {each.name: str(each.type) for each in found.columns if each.name not in {c.name for c in columns}}
    if declared := {**{name: str(each) for name, each in options.columns.items()}, **renamed}:
        config["columns"] = declared
    source = source_input(identity, "uploads", "file_upload", config)
    origin = "as last uploaded" if later_files == "replace" else "from all uploaded files"
    description = f"{identity.name.replace('-', ' ').capitalize()}, {origin}."
    return _proposal(identity, description, source, found, columns).files(identity)


def from_table(
    identity: ProductIdentity,
    batches: pa.RecordBatchReader,
    *,
    connection: str,
    table: str,
    key: Sequence[str],
    scratch: Path,
    options: Entry,
    brief: bool = False,
    capture: bool = False,
) -> Files:
    """`batches` may be a sample. `key` is the table's own primary key, if it has one.

    `options` are more keys of `ingestion_config`. Raises AmbiguousFile if they lack a `timezone` that is needed.
    With `brief`, nobody is there to judge a guess: no key or check is taken from the rows, and the files are minimal.
    With `capture`, the table's changes are followed by its `key`, and it needs no schedule.
    """
    zoneless = next((each.name for each in batches.schema if ZONELESS_MARK in (each.metadata or {})), None)
    if zoneless and "timezone" not in options:
        raise timezone_question(zoneless)
    if brief and not zoneless:
        options = {name: value for name, value in options.items() if name != "timezone"}
    found = profile(batches, scratch, key=() if brief else None)
    if not found.rows:
        options = {"allow_empty": True, **options}
    times = (each for each in found.columns if each.type.name == "timestamp" and not each.nulls)
    cursor = next((each.name for each in times if _CHANGED_AT.fullmatch(each.name.lower())), None)
    if capture:
        source = source_input(identity, connection, "cdc", {"table": table, "primary_key": list(key), **options})
    elif key and cursor:
        config = {"table": table, "cursor_field": cursor, "primary_key": list(key), "deletes": "apply"}
        source = source_input(identity, connection, "incremental", {**config, **options})
    else:
        source = source_input(identity, connection, "full_refresh", {"table": table, **options})
    description = f"A copy of {table} from {connection}."
    columns = _columns(found, key or found.key)
    for place, field in enumerate(batches.schema):
        if MEASURED_MARK in (field.metadata or {}) and not columns[place].key:
            # A run rounds to the declared scale, and other rows may have more digits than the sample.
            scale = max(field.type.scale, _OPEN_SCALE)
            note = f"{columns[place].description} The source sets no scale. Rounded to {scale} digits."
            columns[place] = replace(columns[place], type=replace(columns[place].type, scale=scale), description=note)
    proposal = _proposal(identity, description, source, found, columns)
    if not capture:
        proposal = replace(proposal, cron="0 * * * *")
    return proposal.brief_files(identity) if brief else proposal.files(identity)


def product_names(tables: Iterable[str]) -> dict[str, str]:
    """A name of its own for each table's product: `film-actor` for `public.film_actor`."""
    names: dict[str, str] = {}
    for table in tables:
        stem = "_".join(re.findall(r"[a-z0-9]+", snake_case(table.rpartition(".")[2])))[:58].rstrip("_")
        names[table] = unused_name(stem if len(stem) > 1 else f"table_{stem}".rstrip("_"), names.values())
    return {table: name.replace("_", "-") for table, name in names.items()}


def _columns(found: Profile, key: Sequence[str]) -> list[ProposedColumn]:
    """In the profile's order, then a row number if nothing else can be the key."""
    columns: dict[str, ProposedColumn] = {}
    for position, each in enumerate(found.columns, 1):
        name = re.sub(r"[^a-z0-9]+", "_", snake_case(each.name)).strip("_")
        if not name or (not each.name.isascii() and len(name) < len(each.name) / 2):
            name = f"column_{position}"
        name = unused_name(f"column_{name}" if name[0].isdigit() else name, columns)
        role = "measure" if each.is_measure else "attribute"
        note = "" if name == snake_case(each.name) else f"Called {each.name} in the source."
        columns[name] = ProposedColumn(name, each.type, sql_name(each.name), each.name in key, role, note)
    for name, mask in proposed_masks(dict(zip(columns, found.columns, strict=True))).items():
        columns[name] = replace(columns[name], mask=mask)
    if not key:
        name, note = unused_name("row_id", columns), ROW_NUMBER_NOTE
        columns[name] = ProposedColumn(name, ColumnType("integer"), "row_number() OVER ()", True, description=note)
    return list(columns.values())


def _proposal(
    identity: ProductIdentity, description: str, source: Entry, found: Profile, columns: Sequence[ProposedColumn]
) -> Proposal:
    table = sql_name(input_id_of(identity).replace("-", "_"))
    return Proposal(description, [source], columns, f"FROM {table}", list(_checks(identity, found, columns)))


def _checks(identity: ProductIdentity, found: Profile, columns: Sequence[ProposedColumn]) -> Iterator[Entry]:
    """What held for these rows may not hold for the next, so each only warns."""
    if not found.rows:
        return
    others = [(column.name, each) for column, each in zip(columns, found.columns, strict=False) if not column.key]
    for name in [name for name, each in others if not each.nulls][:_MAX_CHECKS_PER_TYPE]:
        yield check(f"{name}_is_filled", "completeness", column=name)
    amounts = [name for name, each in others if each.is_measure and not each.negative and each.nulls < found.rows]
    for name in amounts[:_MAX_CHECKS_PER_TYPE]:
        yield check(f"{name}_is_not_negative", "range", column=name, min=0)
    masked = {column.name for column in columns if column.mask}
    categories = [
        (name, each.values)
        for name, each in others
        if name not in masked
        and _may_list_values(name, identity.classification)
        and 1 < len(each.values) <= (found.rows - each.nulls) / 5
        and all(value.isprintable() and len(value) <= 40 for value in each.values)
    ]
    for name, values in categories[:_MAX_CHECKS_PER_TYPE]:
        yield check(f"{name}_is_known", "accepted_values", column=name, values=list(values))


def _may_list_values(column: str, classification: str) -> bool:
    """Unless a product is public, more people can read its manifests than its rows.

    The words of a status describe the column. A short list of customers is the data itself.
    """
    return classification == "public" or (classification == "internal" and bool(_CATEGORY_NAME.search(column)))

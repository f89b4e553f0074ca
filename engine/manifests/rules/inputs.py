"""Rules of inputs.yaml."""

import json
from collections.abc import Iterator

from engine.manifests.models.ingestion import (
    FORMATS_BY_KEY,
    ApiPollConfig,
    FileUploadConfig,
    FullRefreshConfig,
    IngestionConfig,
    QueryOptions,
)
from engine.manifests.models.inputs import ConnectorInput, ProductInput
from engine.manifests.partial import PartialDefinition
from engine.manifests.problems import InvalidValue, Problem
from engine.manifests.rules import names

FILE = "inputs.yaml"
_SECRET_HEADERS = {"authorization", "proxy-authorization", "cookie", "x-api-key", "api-key"}


def check(reading: PartialDefinition) -> Iterator[Problem]:
    tables = (each.table_name for each in reading.inputs)
    yield from names.check_unique(reading, FILE, ("inputs",), "id", tables, "Keep one. In SQL, - and _ are the same.")
    for index, each in enumerate(reading.inputs):
        if isinstance(each, ProductInput):
            for key, invalid in _product_input(reading, each):
                yield invalid.at(reading.locate(FILE, "inputs", index, key))
        elif reading.is_intact(FILE, "inputs", index):
            for key, invalid in _config(each.ingestion_config):
                yield invalid.at(reading.locate(FILE, "inputs", index, "ingestion_config", key))
    yield from _trigger(reading)


def _product_input(reading: PartialDefinition, each: ProductInput) -> Iterator[tuple[str, InvalidValue]]:
    own = reading.product and reading.product.metadata
    if own and each.id == own.name and each.domain in (None, own.domain):
        fix = "Remove the input. If you mean a product of that name elsewhere, add its domain."
        yield "id", InvalidValue(f"{own.name} reads itself.", fix, "cycle")

    window = each.partition_window
    if each.partition_mapping == "custom" and not window:
        fix = "Add partition_window: {from: -6, to: 0} for the last seven days."
        yield "partition_window", InvalidValue("A custom mapping needs its days.", fix, "missing_key")
    if window and each.partition_mapping != "custom":
        fix = "Set partition_mapping: custom, or remove the window."
        yield "partition_mapping", InvalidValue("partition_window is for a custom mapping.", fix, "unused_key")
    if window and window.start > window.end:
        yield "partition_window", InvalidValue("The window ends before it starts.", "Swap from and to.")
    unpartitioned = reading.output and reading.is_intact("output.yaml") and not reading.output.partitioning
    if each.partition_mapping and unpartitioned:
        message = "A mapped input makes the product run day by day, but its output has no partitioning."
        fix = "In output.yaml, add partitioning with the column that holds each row's day."
        yield "partition_mapping", InvalidValue(message, fix, "missing_partitioning")


def _config(config: IngestionConfig) -> Iterator[tuple[str, InvalidValue]]:
    given = config.model_fields_set

    def unused(keys: list[str], reason: str) -> Iterator[tuple[str, InvalidValue]]:
        return ((key, InvalidValue(f"{key} {reason}.", "Remove it.", "unused_key")) for key in keys if key in given)

    new_names = set(map(str.lower, config.renamed_columns))
    if chained := [name for name in config.renamed_columns.values() if name.lower() in new_names]:
        fix = "Map each of the source's names straight to the name that logic reads."
        yield "renamed_columns", InvalidValue(f"{chained[0]} is on both sides of renamed_columns.", fix)
    if isinstance(config, FileUploadConfig):
        yield from unused(["allow_empty"], "is for a source that is read, and an upload may always be empty")
    if isinstance(config, QueryOptions) and config.table:
        yield from unused(["query"], "cannot be given together with table")
    if isinstance(config, FullRefreshConfig):
        if not config.path:
            typing = [] if config.options else ["columns"]  # a plug-in may read it, and its source says so at deploy
            for_files = ["empty_files", "only_new_files", "format", *typing, *FORMATS_BY_KEY]
            yield from unused(for_files, "is for files, and no path is given")
        else:
            yield from unused(["table", "query", "row_security"], "is for a database, and path is for files")
            if not config.format:
                yield "format", InvalidValue("format is missing.", "Add format: csv, parquet or json.", "missing_key")
            if config.path.startswith("/") or ".." in config.path.split("/"):
                fix = "Write it without .. or a first /."
                yield "path", InvalidValue("The path leaves the connection's prefix.", fix)
    if isinstance(config, FullRefreshConfig | FileUploadConfig) and config.format:
        for key, formats in FORMATS_BY_KEY.items():
            if config.format not in formats:
                used_by = " or ".join(map(str.upper, formats))
                yield from unused([key], f"is for {used_by}, and the format is {config.format}")
    for key in ("envelope", "incremental"):
        if getattr(config, key, None) and not config.primary_key:
            message = f"{key} needs a primary_key, by which changed rows replace the stored ones."
            yield key, InvalidValue(message, "Add primary_key.", "missing_key")
    if isinstance(config, ApiPollConfig):
        if config.method == "GET":
            yield from unused(["body"], "is sent only with method: POST")
        elif config.body and not _is_json(config.body):
            yield "body", InvalidValue("The body is not JSON.", """Write it in single quotes: '{"status": "open"}'.""")
        yield from (("pagination", invalid) for invalid in _pagination(config))
        takes_parameters = config.method == "POST" and (config.body or "{").lstrip().startswith("{")
        for key in ("pagination", "incremental"):
            if getattr(getattr(config, key), "send_in", None) == "body" and not takes_parameters:
                message = "send_in: body needs method: POST, and a body that is a JSON object."
                yield key, InvalidValue(message, "Or remove send_in.")
        if secret := next((name for name in config.headers if name.lower() in _SECRET_HEADERS), None):
            message = f"The {secret} header holds a secret, and manifests are not kept secret."
            fix = "Remove it, and set the connection's auth_type."
            yield "headers", InvalidValue(message, fix, "secret_in_manifest")


def _pagination(config: ApiPollConfig) -> Iterator[InvalidValue]:
    given = config.pagination.model_dump(exclude_unset=True) if config.pagination else {}
    if "size_param" in given and not given.get("page_size"):
        fix = "Add page_size, or remove size_param."
        yield InvalidValue("size_param is sent only with a page_size.", fix, "unused_key")
    if "cursor_path" in given and given.get("cursor_field"):
        message = "cursor_path cannot be given together with cursor_field."
        yield InvalidValue(message, "Remove one of them.", "unused_key")


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _trigger(reading: PartialDefinition) -> Iterator[Problem]:
    if not (reading.compute and reading.is_intact(FILE) and reading.is_intact("compute.yaml")):
        return
    polled = [each for each in reading.inputs if isinstance(each, ConnectorInput) and each.is_polled]
    if polled and len(polled) == len(reading.inputs) and reading.compute.schedule.type == "event":
        chosen = "type" in reading.compute.schedule.model_fields_set
        yield Problem(
            "no_trigger",
            reading.locate(FILE, "inputs", 0, "ingestion_strategy"),
            f"{polled[0].id} must be polled, so the product would run only when it is deployed or someone asks.",
            "In compute.yaml, set schedule.type to cron, with an expression, or to manual.",
            "error" if chosen else "warning",
        )

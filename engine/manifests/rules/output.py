"""Rules of output.yaml, and of the retention that rests on its columns."""

from collections.abc import Iterator

from engine.manifests.definition import basis_column
from engine.manifests.models.fields import CLASSIFICATIONS
from engine.manifests.models.output import MASKABLE_TYPES, Column, Output
from engine.manifests.models.product import KEEP, Product, Retention
from engine.manifests.partial import PartialDefinition
from engine.manifests.problems import InvalidValue, Problem, suggest
from engine.manifests.rules import names

FILE = "output.yaml"


def check(reading: PartialDefinition) -> Iterator[Problem]:
    if not (output := reading.output):
        return
    yield from names.check_unique(reading, FILE, ("schema",), "name", output.names)
    at = reading.locate(FILE, "schema")
    if not output.key:
        fix = "Add primary_key: true to the columns that together tell one row from another."
        yield Problem("missing_primary_key", at, "No column is part of the primary key.", fix)
    if not output.identities:
        fix = "Add role: identity to the column that says what a row is about, usually the key."
        yield Problem("missing_identity", at, "No column is an identity.", fix)

    labelled = any(column.classification for column in output.columns)
    for index, column in enumerate(output.columns):
        for key, invalid in _column(column, reading.product, labelled=labelled):
            yield invalid.at(reading.locate(FILE, "schema", index, key))
    for name, intent in output.semantic_intents.items():
        yield from names.check_columns(reading, FILE, ("semantic_intents", name, "columns"), intent.columns)
    yield from _partitioning(reading, output)
    if reading.product and reading.is_intact(FILE) and reading.is_intact("product.yaml", "retention"):
        yield from _retention(reading, reading.product, output)
        yield from _input_dates(reading, reading.product.retention)


def _column(column: Column, product: Product | None, *, labelled: bool) -> Iterator[tuple[str, InvalidValue]]:
    name = column.name
    if column.primary_key and column.nullable and "nullable" in column.model_fields_set:
        yield "nullable", InvalidValue(f"{name} is part of the key, so it is never null.", "Remove nullable.")
    if column.primary_key and column.type.is_nested:
        message = f"{name} is of type {column.type}, which cannot be part of a key."
        yield "primary_key", InvalidValue(message, "Use columns that hold a single value.", "wrong_column_type")
    if column.role == "measure" and not column.type.is_numeric:
        message = f"{name} is of type {column.type}, and a measure is a number."
        yield "role", InvalidValue(message, "Use role: attribute, or a numeric type.", "wrong_column_type")
    if column.deprecated and column.role == "identity":
        message = f"{name} is an identity column, so it cannot be deprecated."
        fix = "Remove deprecated. Other identities make another product."
        yield "deprecated", InvalidValue(message, fix, "XVAL-023")
    if column.deprecated_message and not column.deprecated:
        message = f"{name} has a deprecated_message, but is not deprecated."
        yield "deprecated", InvalidValue(message, "Add deprecated: true, or remove the message.", "unused_key")
    if column.mask and not column.fits(column.mask):
        message = f"{name} is of type {column.type}, which cannot hold what the mask {column.mask} gives."
        fitting = [*filter(column.fits, MASKABLE_TYPES), "null"]
        yield "mask", InvalidValue(message, f"Use mask: {' or '.join(fitting)}.", "wrong_column_type")
    if column.mask and column.cleared:
        message = f"{name} is both masked and cleared."
        yield "cleared", InvalidValue(message, "Remove mask to show it to every reader, or cleared.", "unused_key")

    if labelled and not column.classification:
        message = f"{name} has no classification, while other columns do."
        yield "classification", InvalidValue(message, "Classify every column, or none.", "XVAL-031")
    elif column.classification and product:
        level = product.metadata.classification
        if CLASSIFICATIONS.index(column.classification) > CLASSIFICATIONS.index(level):
            message = f"{name} is {column.classification}, but the product is only {level}."
            fix = f"Access follows the product's level, so raise that to {column.classification}."
            yield "classification", InvalidValue(message, fix, "column_above_product")


def _partitioning(reading: PartialDefinition, output: Output) -> Iterator[Problem]:
    fields = (partition.field for partition in output.partitioning)
    yield from names.check_unique(reading, FILE, ("partitioning",), "field", fields, "Keep the finer one.")
    for index, partition in enumerate(output.partitioning):
        yield from names.check_column(reading, FILE, ("partitioning", index, "field"), partition.field, names.TIME)
        if partition.field in output.masks:
            at = reading.locate(FILE, "partitioning", index, "field")
            message = f"{partition.field} is masked, but consumers read a partitioned product by its days."
            yield Problem("masked_partition", at, message, "Partition by another column, or remove the mask.")
        if partition.granularity == "hour" and str(reading.column_types.get(partition.field)) == "date":
            at = reading.locate(FILE, "partitioning", index, "granularity")
            message = f"{partition.field} is a date, and has no hours."
            yield Problem("wrong_column_type", at, message, "Use day, month or year.")


def _retention(reading: PartialDefinition, product: Product, output: Output) -> Iterator[Problem]:
    retention, path = product.retention, ("retention", "basis")
    at = reading.locate("product.yaml", *path)
    if not retention.period and "basis" not in retention.model_fields_set:
        return
    if basis := basis_column(retention, output):
        yield from names.check_column(reading, "product.yaml", path, basis, names.TIME)
        if retention.period and basis != retention.basis:
            message = f"The output has no column {retention.basis}, so rows expire by its partition column, {basis}."
            yield Problem("implied_basis", at, message, f"Set basis: {basis}, or name another column.", "warning")
    else:
        times = [column.name for column in output.columns if column.type.is_temporal]
        yield Problem(
            "unknown_column",
            at,
            f"Rows are to be aged by {retention.basis}, but the output has no such column.",
            suggest(retention.basis, times, "Add a date or timestamp column, and name it as the basis."),
        )
    if not retention.period:
        message = "A basis is given without a period, so no row expires."
        yield Problem("unused_key", at, message, "Add a period, such as 365d, or remove the basis.", "warning")


def _input_dates(reading: PartialDefinition, retention: Retention) -> Iterator[Problem]:
    stored = [each.id for each in reading.inputs if each.type == "connector"]
    for input_id, stated in retention.inputs.items():
        from engine.manifests.sql.row_expressions import parse_row_expression  # sqlglot is slow to import

        at = reading.locate("product.yaml", "retention", "inputs", input_id)
        if not retention.period:
            yield Problem("unused_key", at, "No row expires without a period.", "Add a period, or remove this.")
        elif input_id not in stored and reading.is_intact("inputs.yaml"):
            fix = suggest(input_id, stored, "Remove it. A product that you read has its own retention.")
            yield Problem("unknown_input", at, f"{input_id} is not a connector input.", fix)
        elif stated != KEEP and not parse_row_expression(stated):
            fix = "Give a column, an expression such as strptime(day, '%d/%m/%Y'), or keep."
            yield Problem("invalid_value", at, f"This is not a date that one row of {input_id} gives.", fix)

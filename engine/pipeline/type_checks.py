"""Validation of a product's SQL against its inputs' types, so that a run is not the first to find a mismatch."""

from collections.abc import Iterator, Sequence

from engine.compute.errors import ComputeError
from engine.manifests import Definition, Location, Problem
from engine.manifests.problems import Severity
from engine.pipeline.binding import BoundQuery, InputTypes, TypedQuery, bind_queries

# The SQL's names are checked first, with better advice than DuckDB gives.
_FOUND_BY_NAME = ("missing_column", "undeclared_column")


def can_bind(definition: Definition, types: InputTypes, problems: Sequence[Problem]) -> bool:
    """Whether every input's types are known, and nothing is known to be wrong with the SQL."""
    errors = (each for each in problems if each.severity == "error")
    is_faulty = any(each.at.file == definition.compute.entrypoint or each.code in _FOUND_BY_NAME for each in errors)
    return (
        definition.compute.runtime == "sql" and not is_faulty and all(types.get(each.id) for each in definition.inputs)
    )


def type_problems(products: Sequence[tuple[Definition, InputTypes]]) -> list[list[Problem]]:
    """The problems of each product for which `can_bind` holds."""
    try:
        bound = bind_queries([TypedQuery.of(*each) for each in products])
    except ComputeError as error:
        message, fix = f"The SQL's types were not checked. {error}", "Its run checks them."
        places = (Location(definition.compute.entrypoint) for definition, _ in products)
        return [[Problem("types_not_checked", at, message, fix, "warning")] for at in places]
    return [list(_problems(definition, each)) for (definition, _), each in zip(products, bound, strict=True)]


def _problems(definition: Definition, bound: BoundQuery) -> Iterator[Problem]:
    entrypoint, has_uploads = definition.compute.entrypoint, bool(definition.upload_inputs)
    later_files = " If later files hold other types, state them in the input's columns." * has_uploads
    if bound.error:
        # A product's schema is a contract. The next file may have the column that the last one lacked.
        severity: Severity = "warning" if definition.connector_inputs else "error"
        fix = f"Correct it, or convert a value with CAST.{later_files}"
        yield Problem("cannot_bind", Location(entrypoint, definition.sql_line(bound.line)), bound.error, fix, severity)
    for column in bound.columns:
        if not column.fits:
            declared = definition.output.column(column.name)
            yield Problem(
                "wrong_column_type",
                definition.locate("output.yaml", "schema", definition.output.names.index(column.name), "type"),
                f"{column.name} is declared as {declared.type}, but the SQL gives it as {column.type}.",
                f"Declare it as {column.type}, or convert it in {entrypoint}.{later_files}",
            )

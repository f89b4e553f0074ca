"""What can be known of a product's SQL without running it.

DuckDB's parser says whether it is valid and what it reads; sqlglot traces dates. Both are imported on first use.
"""

from typing import TYPE_CHECKING

from engine.manifests.definition import Definition
from engine.manifests.problems import Problem
from engine.manifests.sql.templates import render, substitute

if TYPE_CHECKING:
    from engine.manifests.sql.outline import Columns

__all__ = ["check_against", "render", "substitute"]


def check_against(definition: Definition, input_columns: "Columns") -> list[Problem]:
    """The problems found given the inputs' columns, by input id. An input that is left out may have any."""
    from engine.manifests.sql.validation import SqlValidator

    logic = definition.logic if definition.compute.runtime == "sql" else None
    validator = SqlValidator(
        definition.documents,
        definition.inputs,
        definition.output.names,
        definition.quality.checks,
        input_columns,
        definition.renderings,
    )
    found = [*(validator.logic(definition.compute.entrypoint, logic) if logic else ()), *validator.checks()]
    return list(dict.fromkeys(found))

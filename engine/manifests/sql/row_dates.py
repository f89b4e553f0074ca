"""The expression by which a stored input's row gets the date that retention goes by."""

from sqlglot import exp

from engine.manifests.definition import Definition
from engine.manifests.models.product import KEEP
from engine.manifests.sql.outline import Columns
from engine.manifests.sql.row_expressions import parse_row_expression, row_expressions


def row_dates(definition: Definition, columns: Columns) -> dict[str, list[exp.Expr]]:
    """By connector input, the dates that a row is published under. `columns` are those known, by input id.

    The list is empty if the basis comes from the input in a way that cannot be followed. An input is left out if
    its rows are to be kept, or if the basis does not come from it: customers are not as old as their orders.
    """
    basis = definition.retention_column
    if basis is None:
        return {}
    is_sql = definition.compute.runtime == "sql"
    found = row_expressions(definition, basis, columns) if is_sql else _in_python(definition, basis)
    for input_id, stated in definition.product.retention.inputs.items():
        if stated == KEEP:
            found.pop(input_id, None)
        else:
            found[input_id] = [date] if (date := parse_row_expression(stated)) else []
    return {each.id: found[each.id] for each in definition.connector_inputs if each.id in found}


def _in_python(definition: Definition, basis: str) -> dict[str, list[exp.Expr]]:
    """Python cannot be followed, so only a sole input's column of the same name is taken for the basis."""
    return {each.id: [exp.column(basis)] if len(definition.inputs) == 1 else [] for each in definition.inputs}

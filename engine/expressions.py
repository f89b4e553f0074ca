"""An expression of one row, as SQL for the files of a stored table."""

from collections.abc import Sequence

import pyarrow as pa
from sqlglot import exp

from engine import duck, parquet


def has_columns(schema: pa.Schema, value: exp.Expr) -> bool:
    return {column.name.lower() for column in value.find_all(exp.Column)} <= set(map(str.lower, schema.names))


def fields_read(values: Sequence[exp.Expr], schema: pa.Schema) -> list[pa.Field]:
    names = {column.name.lower() for value in values for column in value.find_all(exp.Column)}
    return [field for field in schema if field.name.lower() in names]


def typed_sql(value: exp.Expr, schema: pa.Schema) -> str:
    """With each column cast to its present type, which an older file may not have."""
    fields = {field.name.lower(): field for field in fields_read([value], schema)}

    def cast(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        field = fields[node.name.lower()]
        return exp.var(f"TRY_CAST({duck.identifier(field.name)} AS {parquet.duckdb_type(field.type)})")

    return value.transform(cast).sql("duckdb", comments=False)

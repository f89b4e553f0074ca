"""A warehouse's SQL and types, as DuckDB's."""

import sqlglot
from sqlglot import Dialects, ErrorLevel, exp
from sqlglot.errors import SqlglotError

from engine.manifests import ColumnType
from engine.manifests.column_types import MAX_PRECISION

_ALIASES = {"sqlserver": "tsql", "synapse": "tsql", "mariadb": "mysql", "glue": "spark", "greenplum": "postgres"}
_UNBOUNDED = ColumnType("decimal", MAX_PRECISION, 9)  # for a NUMERIC with no digits given; DuckDB would keep 3 decimals

_Type = exp.DataType.Type
_TYPES = {
    "boolean": {_Type.BOOLEAN, _Type.BIT},
    "integer": exp.DataType.INTEGER_TYPES,
    "float": exp.DataType.FLOAT_TYPES,
    "date": {_Type.DATE, _Type.DATE32},
    "timestamp": exp.DataType.TEMPORAL_TYPES - {_Type.TIME, _Type.TIMETZ},
    "string": exp.DataType.TEXT_TYPES | {_Type.BPCHAR},
    "uuid": {_Type.UUID},
    "json": {_Type.JSON, _Type.JSONB, _Type.VARIANT},
    "binary": {_Type.BINARY, _Type.VARBINARY, _Type.BLOB},
}
_ZONELESS = (_Type.TIMESTAMP, _Type.TIMESTAMPNTZ, _Type.DATETIME, _Type.DATETIME2)
_LACKING = dict.fromkeys(_ZONELESS, "TIMESTAMP") | {_Type.TIME: "TIME"}


class Untranslatable(Exception):
    pass


def dialect_of(adapter: str) -> str | None:
    name = _ALIASES.get(adapter, adapter)
    return name if name and name in {each.value for each in Dialects} else None


def to_duckdb(sql: str, dialect: str) -> str:
    """DuckDB's own SQL stays as it was written."""
    if dialect == "duckdb":
        return sql
    try:
        tree = sqlglot.parse_one(sql, dialect=dialect)
        for node in reversed(list(tree.walk())):
            # Where integers divide into an integer. DuckDB's // does so too, and is plain division for other numbers.
            if isinstance(node, exp.Div) and node.args.get("typed"):
                node.replace(exp.IntDiv(this=node.this, expression=node.expression))
            elif isinstance(node, exp.DataType) and node.is_type("decimal") and not node.expressions:
                node.replace(exp.DataType.build(_UNBOUNDED.duckdb))
        return tree.sql("duckdb", pretty=True, unsupported_level=ErrorLevel.RAISE)
    except (SqlglotError, RecursionError) as error:
        raise Untranslatable(str(error).split("\n")[0].rstrip(". ")) from error


def column_type(text: str, dialect: str) -> ColumnType | None:
    """None if no type holds the same values."""
    try:
        return _column_type(exp.DataType.build(text, dialect=dialect), dialect)
    except (SqlglotError, ValueError):
        return None


def type_that_products_lack(text: str, dialect: str) -> str | None:
    """DuckDB's name for a type that a product keeps as another, with which some SQL gives other values."""
    try:
        return _LACKING.get(exp.DataType.build(text, dialect=dialect).this)
    except (SqlglotError, ValueError):
        return None


def _column_type(found: exp.DataType, dialect: str) -> ColumnType | None:
    if found.is_type("decimal", "bigdecimal", "money"):
        precision, scale, *_ = [*(int(each.name) for each in found.expressions), 0, 0]
        if dialect == "snowflake" and not scale:  # as it calls every integer
            return ColumnType("integer")
        return ColumnType("decimal", precision, scale) if 0 < precision <= MAX_PRECISION else _UNBOUNDED
    if found.is_type("array") and found.expressions:
        element = _column_type(found.expressions[0], dialect)
        return element and ColumnType("array", parts=(element,))
    return next((ColumnType(name) for name, types in _TYPES.items() if found.this in types), None)

"""DuckDB SQL as Spark SQL.

sqlglot renders nearly anything, but the engines disagree on what much of it means, and Spark has no sandbox.
So only what is listed here is translated: it gives the same rows on both, and reaches nothing but the inputs.
"""

from collections.abc import Iterator, Mapping

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from engine.compute.errors import LogicError
from engine.compute.table_names import tables_read
from engine.manifests import Definition, Location, Problem
from engine.manifests.sql import render
from engine.manifests.sql.query import Query

_CLAUSES = "Select From Where Group Having Qualify Order Ordered Limit Offset Distinct Join With CTE Subquery"
_SETS = "Union Intersect Except Values Tuple Exists In"
_NAMES = "Table TableAlias Alias Column Identifier Star Literal Null Boolean Placeholder Paren Var Interval"
_OPERATORS = "And Or Not EQ NEQ LT LTE GT GTE Is NullSafeEQ NullSafeNEQ Between Like Add Sub Mul Div Mod Neg DPipe"
_SCALARS = "Case If Coalesce Nullif Greatest Least Abs Round Floor Ceil Cast DataType DataTypeParam"
_TEXT = "Lower Upper Trim Length Substring Replace StartsWith Concat"
_TIME = "Year Month Day Extract DateTrunc TimestampTrunc"
_AGGREGATES = "Count Sum Avg Min Max LogicalAnd LogicalOr Filter"
_WINDOWS = "Window WindowSpec RowNumber Rank DenseRank Lag Lead FirstValue LastValue"
_SUPPORTED_NODES = {
    getattr(exp, name)
    for names in (_CLAUSES, _SETS, _NAMES, _OPERATORS, _SCALARS, _TEXT, _TIME, _AGGREGATES, _WINDOWS)
    for name in names.split()
}
# Not integers, which DuckDB rounds and Spark cuts, nor text, into which each writes numbers and times its own way.
_CASTS = ("double", "decimal", "date", "timestamptz")
_LONG_UNITS = {"YEAR", "QUARTER", "MONTH", "WEEK"}
_UNITS = {*_LONG_UNITS, "DAY", "HOUR", "MINUTE"}
_UNSUPPORTED_ARGS: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Star: ("replace", "rename", "ilike"),
    exp.Union: ("by_name",),
    exp.Join: ("method",),
    exp.Distinct: ("on",),
    exp.With: ("recursive",),
    exp.Table: ("db", "catalog"),
    exp.RowNumber: ("this",),
}


class Untranslatable(LogicError):
    summary = "The logic cannot run on Spark."


def spark_problems(definition: Definition, *, set_up: bool) -> Iterator[Problem]:
    """What keeps a product that asks for Spark from being deployed."""
    at, fix = definition.locate("compute.yaml", "engine"), "Use engine: duckdb or auto."
    if not set_up:
        yield Problem("no_spark", at, "No Spark is set up for this tenant.", f"{fix} Or ask an operator for one.")
    try:
        translate(definition, {})
    except Untranslatable as error:
        at = Location(error.file, definition.sql_line(error.line or 1), "") if error.file else at
        yield Problem("untranslatable", at, error.message, f"Write it another way. Or: {fix}" if error.file else fix)


def translate(definition: Definition, parameters: Mapping[str, str]) -> str:
    """The logic, reading each input from `view_name`. `parameters` are DuckDB SQL, by name."""
    file = definition.compute.entrypoint
    if definition.compute.runtime != "sql":
        raise Untranslatable("Only SQL runs on Spark.")
    query = Query.parse(render(definition), {})
    if query is None or not isinstance(query.tree, exp.Query):
        raise Untranslatable("The SQL cannot be translated for Spark.", file)
    for name, table in tables_read(query.tree):
        if name not in definition.input_ids_by_sql_name:
            raise Untranslatable(f"{name} is not an input.", file, _line_of(table))
    for node in query.tree.walk():
        if type(node) not in _SUPPORTED_NODES or _differs_on_spark(node):
            raise Untranslatable(
                f"{node.sql('duckdb', comments=False)[:80]} cannot run on Spark.", file, _line_of(node)
            )
    for node in reversed(list(query.tree.walk())):
        _adapt(node, parameters)
    try:
        return query.tree.sql("spark", comments=False, identify=True, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as error:
        raise Untranslatable(f"The SQL cannot be translated for Spark: {error}", file) from error


def view_name(name: str) -> str:
    """Every table is renamed, so that no name can be taken for one in the cluster's own catalog."""
    return f"akili_{name.lower()}"


def translate_condition(sql: str) -> str:
    return sqlglot.transpile(sql, read="duckdb", write="spark")[0]


def _line_of(node: exp.Expr) -> int | None:
    return next((int(each.meta["line"]) for each in node.dfs() if "line" in each.meta), None)


def _differs_on_spark(node: exp.Expr) -> bool:
    match node:
        case exp.Table() if not isinstance(node.this, exp.Identifier):  # a function
            return True
        case exp.Cast():
            return not node.to.is_type(*_CASTS)
        case exp.Like():  # to Spark a backslash is an escape
            return not node.expression.is_string or "\\" in node.expression.name
        case exp.Substring():
            bounds = filter(None, [node.args.get("start"), node.args.get("length")])
            return not all(bound.is_int and int(bound.to_py()) > 0 for bound in bounds)
        case exp.Extract():
            return node.name.upper() not in _UNITS
        case exp.DateTrunc():  # Spark cuts a date to anything shorter as null
            return node.text("unit").upper() not in _LONG_UNITS
        case exp.TimestampTrunc():
            return node.text("unit").upper() not in _UNITS
        case exp.Qualify():
            return _rewritten_wrongly(node)
        case exp.Values():  # DuckDB counts unnamed columns from col0, and Spark from col1
            return not node.alias_column_names
        case exp.Interval():
            return not (isinstance(node.this, exp.Literal) and "." not in node.this.name)
        case exp.WindowSpec():
            return node.text("kind").upper() == "GROUPS"
        case exp.Order():
            return isinstance(node.parent, exp.Func)
        case exp.Distinct() if node.parent and isinstance(node.parent.parent, exp.Window):
            return True
        case exp.Var():  # these are written out unquoted
            return not node.name.isalpha()
    return any(node.args.get(name) for name in _UNSUPPORTED_ARGS.get(type(node), ()))


def _rewritten_wrongly(qualify: exp.Qualify) -> bool:
    """sqlglot applies it after DISTINCT and LIMIT, adds a column to `*`, and prefers an alias to an input's column."""
    select = qualify.parent
    assert isinstance(select, exp.Select)
    computed = {
        each.alias.lower()
        for each in select.expressions
        if each.alias and not each.find(exp.Window) and not _keeps_name(each)
    }
    shadowed = any(column.name.lower() in computed for column in qualify.find_all(exp.Column))
    return shadowed or select.is_star or any(select.args.get(name) for name in ("distinct", "limit", "offset"))


def _keeps_name(alias: exp.Alias) -> bool:
    return isinstance(alias.this, exp.Column) and alias.this.name.lower() == alias.alias.lower()


def _adapt(node: exp.Expr, parameters: Mapping[str, str]) -> None:
    match node:
        case exp.Table():
            if not node.alias:
                node.set("alias", exp.TableAlias(this=node.this.copy()))
            node.set("this", exp.to_identifier(view_name(node.name)))
        case exp.CTE():
            node.args["alias"].set("this", exp.to_identifier(view_name(node.alias)))
        case exp.Placeholder() if node.name.lower() in parameters:
            node.replace(sqlglot.parse_one(parameters[node.name.lower()], dialect="duckdb"))
        case exp.Div() | exp.Avg():  # Spark would round a decimal result to a few more places
            distinct = isinstance(node.this, exp.Distinct)
            value = node.this.expressions[0] if distinct else node.this
            # A cast would also take a time, and make seconds of it.
            value.replace(exp.paren(exp.Mul(this=exp.paren(value), expression=exp.cast("1", "double"))))
        case exp.Concat():  # each part gets '' for null, which Spark would read as a number beside one
            for part in list(node.expressions):
                part.replace(exp.DPipe(this=exp.paren(part), expression=exp.Literal.string("")))

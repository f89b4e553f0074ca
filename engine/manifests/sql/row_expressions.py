"""An output column as an expression of one row of an input, by which retention and erasure find that row.

These expressions are worked out outside the sandbox, so they may use only functions that read one row and nothing else.
"""

from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope

from engine.manifests.definition import Definition
from engine.manifests.sql.outline import Columns
from engine.manifests.sql.query import Query

_MAX_NODES = 200
_FUNCTIONS = {
    *("strptime", "try_strptime", "to_timestamp", "epoch_ms", "make_date", "make_timestamp", "make_timestamptz"),
    *("date", "date_trunc", "time_bucket", "timezone", "last_day", "coalesce", "nullif", "greatest", "least"),
    *("left", "right", "substring", "split_part", "trim", "ltrim", "rtrim", "concat", "regexp_extract"),
    *("lower", "upper", "md5", "sha256"),
}
_SYNTAX = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.Paren, exp.Array, exp.Interval),
    *(exp.Cast, exp.DataType, exp.DataTypeParam, exp.AtTimeZone, exp.Try, exp.Case, exp.If),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Neg, exp.DPipe, exp.JSONExtractScalar, exp.JSONPathPart),
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.In, exp.Like, exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE),
)

# A table that the logic reads, and a value in terms of that table's own columns. None if one row does not settle it.
_Origin = tuple[exp.Table, exp.Expr | None]


def parse_row_expression(text: str) -> exp.Expr | None:
    """None unless it is an expression of one row's columns."""
    try:
        value = sqlglot.parse_one(text, dialect="duckdb", max_nodes=10 * _MAX_NODES)
    except (SqlglotError, RecursionError):
        return None
    columns = list(value.find_all(exp.Column))
    return value if columns and _reads_one_row(value) and not any(column.table for column in columns) else None


def row_expressions(
    definition: Definition, name: str, columns: Columns, *, outer_joins: bool = False
) -> dict[str, list[exp.Expr]]:
    """By input, the values that the SQL gives a column for one of its rows. `columns` are those known, by input id.

    The list is empty if they cannot be followed, and an input that gives the column no value is left out.
    The optional side of a join is followed only with `outer_joins`.
    """
    ids = definition.input_ids_by_sql_name
    query = Query.of(definition, definition.logic, columns)
    unknown: dict[str, list[exp.Expr]] = {each.id: [] for each in definition.inputs}
    if query is None or not query.scopes:
        return unknown
    try:
        traced = _Tracer(query, outer_joins).output(query.scopes[-1], name.lower())
        origins = [(ids.get(table.name), value) for table, value in traced]
    except _Untraceable:
        return unknown
    by_input = {input_id: [value for id, value in origins if id == input_id] for input_id, _ in origins if input_id}
    return {id: [value for value in values if value] if all(values) else [] for id, values in by_input.items()}


class _Untraceable(Exception):
    pass


class _Tracer:
    """Follows a column back through subqueries and unions, putting each step's expression in place of its name."""

    def __init__(self, query: Query, outer_joins: bool) -> None:
        self._known, self._outer_joins, self._steps = query.tables, outer_joins, 0

    def output(self, scope: Scope, name: str) -> Iterator[_Origin]:
        self._steps += 1
        query = scope.expression
        if self._steps > _MAX_NODES or not isinstance(query, exp.Select | exp.SetOperation):
            raise _Untraceable
        names = query.named_selects
        if isinstance(query, exp.SetOperation):
            # The rows of an EXCEPT or an INTERSECT are those of its first branch.
            for branch in scope.set_operation_scopes[: 2 if isinstance(query, exp.Union) else 1]:
                assert isinstance(branch.expression, exp.Query)
                spelled = dict(zip(names, branch.expression.named_selects, strict=False))
                yield from self.output(branch, name if branch.expression.is_star else spelled.get(name, name))
        elif name in names:
            yield from self._value(scope, query.selects[names.index(name)].unalias())
        else:  # behind a star, which is written out only for tables whose columns are known
            for star in (each for each in query.selects if each.is_star):
                yield from self._value(scope, exp.column(name, table=star.text("table") or None))

    def _value(self, scope: Scope, value: exp.Expr) -> Iterator[_Origin]:
        if value.find(exp.Query):
            raise _Untraceable
        columns = set(value.find_all(exp.Column))
        aliases = {alias for column in columns for alias in self._aliases(scope, column)}
        for alias in sorted(aliases):
            own = [column for column in columns if alias in self._aliases(scope, column)]
            origins = {column.name: list(self._column(scope, alias, column.name)) for column in own}
            followed = len(own) == len(columns) and (self._outer_joins or not _may_be_unmatched(scope, alias))
            for table in {id(table): table for each in origins.values() for table, _ in each}.values():
                # Within one branch of a union, each column has one origin.
                values = {name: [v for t, v in each if t is table] for name, each in origins.items()}
                parts = {name: each[0] for name, each in values.items() if len(each) == 1 and each[0]}
                yield table, _substituted(value, parts) if followed and len(parts) == len(values) else None

    def _column(self, scope: Scope, alias: str, name: str) -> Iterator[_Origin]:
        match scope.sources.get(alias):
            case exp.Table() as table:
                yield table, exp.column(name)
            case Scope() as inner:
                yield from self.output(inner, name)
            case _:
                raise _Untraceable

    def _aliases(self, scope: Scope, column: exp.Column) -> list[str]:
        """The sources that the column may be of. There are several only while their columns are not known."""
        sources = {alias: source for alias, (_, source) in scope.selected_sources.items()}
        unknown = [
            a for a, source in sources.items() if not (isinstance(source, exp.Table) and source.name in self._known)
        ]
        return [column.table] if column.table else unknown or list(sources)


def _substituted(value: exp.Expr, parts: dict[str, exp.Expr]) -> exp.Expr | None:
    def substitute(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        part = parts[node.name].copy()
        return part if isinstance(part, exp.Column) else exp.paren(part)

    result = value.transform(substitute)
    return result if _reads_one_row(result) else None


def _reads_one_row(value: exp.Expr) -> bool:
    nodes = list(value.walk())
    return len(nodes) <= _MAX_NODES and all(isinstance(node, _SYNTAX) or _is_harmless_call(node) for node in nodes)


def _is_harmless_call(node: exp.Expr) -> bool:
    if isinstance(node, exp.Replace):  # which could otherwise multiply a text's length at each step
        replacement = node.args.get("replacement")
        return isinstance(replacement, exp.Literal) and len(replacement.name) <= 1
    return isinstance(node, exp.Func) and node.sql("duckdb").partition("(")[0].lower() in _FUNCTIONS


def _may_be_unmatched(scope: Scope, alias: str) -> bool:
    """Erasing rows on the optional side of a join would bring their partners back, with no date."""
    return any(
        join.side == "FULL" or join.side == ("LEFT" if join.alias_or_name == alias else "RIGHT")
        for join in scope.expression.args.get("joins") or ()
    )

"""Follows a person's key through a product's logic, for erasure.

Column lineage says what a value is computed from. Erasure needs more: a column that holds the key, unchanged, in every
row that has any value of that person's. Whatever is in doubt loses the key.
"""

from collections.abc import Collection, Iterator, Mapping

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from engine.manifests.definition import Definition
from engine.manifests.sql.outline import Columns
from engine.manifests.sql.query import Query
from engine.manifests.sql.row_expressions import row_expressions

# The columns of a table that hold the key. Empty if it has the person's values but no such column, and None if it has
# none of their values.
KeyColumns = frozenset[str] | None
LOST = frozenset[str]()

_Column = tuple[str, str]  # a source's alias, and its column
_COUNTING = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.Count)


def key_columns(
    definition: Definition, inputs: Mapping[str, Collection[str]], columns: Columns, *, is_integer: bool
) -> KeyColumns:
    """Where the output has the key, given its columns in the inputs that have the person's values."""
    return _in_output(definition, Query.of(definition, definition.logic, columns), inputs, is_integer)


def key_in_inputs(
    definition: Definition, name: str, columns: Columns, *, is_integer: bool
) -> dict[str, list[exp.Expr]]:
    """By input, the expressions that give a row's key, if the output has the key in the column `name`.

    Python cannot be followed, so only a sole input's column of the same name is taken for it.
    """
    query = Query.of(definition, definition.logic, columns)
    if not (query and query.scopes):
        return {each.id: [exp.column(name)] for each in definition.inputs if len(definition.inputs) == 1}
    found = row_expressions(definition, name, columns, outer_joins=True)
    for input_id in columns.keys() - {input_id for input_id, values in found.items() if values}:
        found[input_id] = [  # as when it is joined on the key
            exp.column(column, quoted=True)
            for column in columns[input_id]
            if name in (_in_output(definition, query, {input_id: [column]}, is_integer) or ())
        ]
    return {input_id: values for input_id, values in found.items() if values}


def _in_output(
    definition: Definition, query: Query | None, inputs: Mapping[str, Collection[str]], is_integer: bool
) -> KeyColumns:
    if not (query and query.scopes) or any(each.args.get("recursive") for each in query.tree.find_all(exp.With)):
        return LOST
    names = definition.input_ids_by_sql_name
    tables = {name: frozenset(map(str.lower, inputs[id])) for name, id in names.items() if id in inputs}
    found = _Follower(tables, is_integer).through(query.scopes[-1])
    kinds = ("string", "integer") if is_integer else ("string",)
    return found and found & {column.name for column in definition.output.columns if column.type.name in kinds}


class _Follower:
    def __init__(self, tables: Mapping[str, frozenset[str]], is_integer: bool) -> None:
        self._tables = tables
        self._lossless = (*exp.DataType.TEXT_TYPES, *(exp.DataType.INTEGER_TYPES if is_integer else ()))
        self._found: dict[int, KeyColumns] = {}

    def through(self, source: Scope | exp.Table) -> KeyColumns:
        if isinstance(source, exp.Table):
            found = self._tables.get(source.name)
            return LOST if found and source.alias_column_names else found
        if id(source) not in self._found:
            self._found[id(source)] = self._query(source)
        return self._found[id(source)]

    def _query(self, scope: Scope) -> KeyColumns:
        query = scope.expression
        if isinstance(query, exp.Select):
            return self._select(scope, query)
        if isinstance(query, exp.SetOperation):
            return self._combined(scope, query)
        # An unnest or a lateral, whose other sources are those of the row that it spreads.
        return LOST if self._reads_person([*scope.subquery_scopes, *scope.table_scopes]) else None

    def _combined(self, scope: Scope, query: exp.SetOperation) -> KeyColumns:
        branches = scope.set_operation_scopes[: 2 if isinstance(query, exp.Union) else 1]
        if not self._reads_person(branches):
            return None
        kept = set(query.named_selects)
        for branch in branches:  # one without the person loses the key, since its 42 is someone else's
            assert isinstance(branch.expression, exp.Query)
            own = () if branch.expression.is_star else branch.expression.named_selects
            pairs = zip(query.named_selects, own, strict=False)
            kept &= {name for name, spelled in pairs if spelled in (self.through(branch) or ())}
        return frozenset(kept)

    def _select(self, scope: Scope, select: exp.Select) -> KeyColumns:
        # A subquery in a filter copies no value.
        selected = {id(query) for each in select.selects for query in each.find_all(exp.Query)}
        if self._reads_person([each for each in scope.subquery_scopes if id(each.expression) in selected]):
            return LOST
        filters = {join.alias_or_name for join in select.args.get("joins") or () if join.is_semi_or_anti_join}
        read = (node.alias_or_name for node in (select.args.get("from_"), *(select.args.get("joins") or ())) if node)
        aliases = {*read, *scope.selected_sources} & scope.sources.keys() - filters
        keyed = {alias: found for alias in aliases if (found := self.through(scope.sources[alias])) is not None}
        if not keyed:
            return None
        group = select.args.get("group")
        if group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
            return LOST
        return frozenset.intersection(*(self._carried(select, alias, names) for alias, names in keyed.items()))

    def _carried(self, select: exp.Select, alias: str, names: Collection[str]) -> frozenset[str]:
        """The result's columns that hold the key wherever the person's row of that source has a part."""
        keys, equal = {(alias, name) for name in names}, list(self._equalities(select))
        while more := {to for known, to in equal if known in keys} - keys:
            keys |= more
        for window in (window for each in select.selects for window in each.find_all(exp.Window)):
            within = {self._column(each) for each in window.args.get("partition_by") or ()}
            if not (within & keys or isinstance(window.this, _COUNTING)):
                return LOST  # it may put their values in another's row
        return frozenset(each.alias_or_name for each in select.selects if self._column(each.unalias()) in keys)

    def _equalities(self, select: exp.Select) -> Iterator[tuple[_Column, _Column]]:
        """Pairs in which the second column equals the first, in every row where the first is not null."""
        where = select.args.get("where")
        conditions = [(join.args.get("on"), join.side, join.alias_or_name) for join in select.args.get("joins") or ()]
        for condition, side, right in [*conditions, (where and where.this, "", "")]:
            for test in _conjuncts(condition):
                if isinstance(test, exp.EQ) and (a := self._column(test.left)) and (b := self._column(test.right)):
                    for known, to in ((a, b), (b, a)):
                        from_optional = {"LEFT": known[0] == right, "RIGHT": known[0] != right == to[0]}
                        if not side or from_optional.get(side):
                            yield known, to

    def _column(self, value: exp.Expr) -> _Column | None:
        """The column whose value this is, wherever that is not null."""
        while isinstance(value, exp.Paren | exp.Coalesce) or (
            isinstance(value, exp.Cast) and value.to.is_type(*self._lossless)
        ):
            value = value.this
        return (value.table, value.name) if isinstance(value, exp.Column) else None

    def _reads_person(self, scopes: Collection[Scope]) -> bool:
        return any(self.through(scope) is not None for scope in scopes)


def _conjuncts(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    if condition:
        inner = condition.unnest()
        yield from inner.flatten() if isinstance(inner, exp.And) else [inner]

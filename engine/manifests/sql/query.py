"""The tables and columns that a query names. Where sqlglot cannot be sure, the answer is that we do not know.

A doubt never becomes a problem: the sandbox and the schema contract settle it when the query runs.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

Columns = Mapping[str, Sequence[str]]

logging.getLogger("sqlglot").setLevel(logging.ERROR)

_MAX_NODES = 100_000
_MAX_LENGTH = 200_000
# Syntax that makes columns by a rule of its own.
_OPAQUE = (exp.Columns, exp.Pivot, exp.PositionalColumn, exp.Summarize)
_GENERATORS = {"range", "generate_series", "unnest", "json_each", "json_tree", "repeat", "repeat_row"}
_BUILT_IN = {"rowid", "user", "current_user", "session_user", "current_role", "current_schema", "current_catalog"}


@dataclass(frozen=True)
class Name:
    text: str
    line: int
    known: tuple[str, ...] = ()  # what could have stood there


@dataclass(frozen=True)
class Yield:
    names: list[Name]
    unnamed: list[Name]  # expressions with no alias
    complete: bool


class Query:
    def __init__(self, tree: exp.Expr, tables: Columns) -> None:
        self.tree = tree
        self.tables = {name.lower(): [column.lower() for column in names] for name, names in tables.items() if names}

    @classmethod
    def parse(cls, sql: str, tables: Columns) -> "Query | None":
        """`tables` holds the columns of those tables whose columns are known."""
        if len(sql) > _MAX_LENGTH:
            return None
        try:
            # Some nestings make sqlglot backtrack without end. The nodes that it throws away count too.
            trees = sqlglot.parse(sql, dialect="duckdb", max_nodes=min(1000 + 5 * len(sql), _MAX_NODES))
            return cls(next(filter(None, trees)), tables)
        except Exception:  # DuckDB knows more syntax than sqlglot, which fails on it in many ways
            return None

    def tables_read(self) -> Iterator[Name]:
        """Everything that rows are read from, other than the query's own steps and the row generators."""
        for table in self.tree.find_all(exp.Table):
            if isinstance(table.this, exp.Func):
                function = table.this.sql("duckdb").partition("(")[0].lower()
                if function not in _GENERATORS:
                    yield Name(f"{function}()", _line(table))
            elif isinstance(table.this, exp.Identifier) and (table.db or not _is_step(table)):
                yield Name(".".join(part.name for part in table.parts).lower(), _line(table))

    @cached_property
    def schema(self) -> MappingSchema:
        tables = {name: dict.fromkeys(columns, "unknown") for name, columns in self.tables.items()}
        return MappingSchema(dict(tables), dialect="duckdb", normalize=False)

    @cached_property
    def scopes(self) -> list[Scope]:
        """With columns traced to their tables and stars written out, innermost first. Empty if in doubt."""
        stars = (star.parent for star in self.tree.find_all(exp.Star))
        if self.tree.find(*_OPAQUE) or not all(isinstance(s, exp.Select | exp.Column | exp.Count) for s in stars):
            return []
        if any(operation.args.get("by_name") for operation in self.tree.find_all(exp.SetOperation)):
            return []
        if any(not isinstance(each.parent, exp.Alias) for each in self.tree.find_all(exp.Explode)):
            return []
        try:
            qualified = qualify(
                self.tree.copy(),
                dialect="duckdb",
                schema=self.schema,
                allow_partial_qualification=True,
                validate_qualify_columns=False,
                quote_identifiers=False,
                max_nodes=_MAX_NODES,
            )
            return traverse_scope(qualified)
        except Exception:  # as in `parse`
            return []

    def yields(self) -> Yield:
        select, complete = self.tree.unnest(), True
        while isinstance(select, exp.SetOperation):
            complete = complete and not select.args.get("by_name")
            select = select.this.unnest()
        if not isinstance(select, exp.Select):
            return Yield([], [], complete=False)

        names, unnamed, starred = [], [], False
        for projection in select.expressions:
            value = projection.unnest() if isinstance(projection, exp.Paren) else projection
            if _makes_several(value):
                starred = True
            elif isinstance(value, exp.Alias | exp.Column | exp.Dot) and value.output_name:
                names.append(Name(value.output_name.lower(), _line(value.args.get("alias") or value)))
            else:
                unnamed.append(Name(value.sql("duckdb", comments=False), _line(value)))
        if starred and not unnamed and self.scopes and (expanded := self._columns_of(self.scopes[-1])):
            lines = {name.text: name.line for name in names}
            star_line = _line(next(each for each in select.expressions if _makes_several(each)))
            return Yield([Name(name, lines.get(name, star_line)) for name in expanded], [], complete)
        return Yield(names, unnamed, complete and not starred and not unnamed)

    def unknown_columns(self) -> Iterator[Name]:
        """Columns that are surely in none of the tables where they are looked for."""
        for scope in self.scopes:
            if not isinstance(scope.expression, exp.Select):
                continue
            sources = self._sources_seen_from(scope)
            everything = None if None in sources.values() else [c for each in sources.values() for c in each or ()]
            lookups = {"": everything, **sources}
            sets = {table: set(known) for table, known in lookups.items() if known is not None}
            for column in scope.find_all(exp.Column):
                name = column.name.lower()
                if column.table not in sets or name in sets[column.table] or name in sources or column.is_star:
                    continue
                if name not in _BUILT_IN and not _is_setting(column) and (column.table or not _is_local(column)):
                    yield Name(name, _line(column), tuple(lookups[column.table] or ()))

    def columns_read(self) -> set[tuple[str, str]] | None:
        """Each (table, column) that is named anywhere, stars written out. None if any cannot be traced."""
        read = set()
        for scope in self.scopes:
            if scope.expression.is_star:
                return None
            for column in scope.columns:
                source = scope.sources.get(column.table)
                if isinstance(source, exp.Table):
                    read.add((source.name, column.name))
                elif column.name in scope.sources:  # a whole row, as a struct
                    return None
                elif not column.table:
                    read |= {(table, column.name) for table, names in self.tables.items() if column.name in names}
        return read if self.scopes else None

    def _sources_seen_from(self, scope: Scope) -> dict[str, list[str] | None]:
        """The columns of each source of this scope and of those around it."""
        sources = self._sources_seen_from(scope.parent) if scope.parent and not scope.is_cte else {}
        for name, node in scope.references:
            source = scope.sources.get(name)
            if isinstance(source, exp.Table):
                renamed = source.alias_column_names or source.args.get("joins")
                sources[name] = None if renamed else self.tables.get(source.name)
            else:
                sources[name] = self._columns_of(source) if source and not node.alias_column_names else None
        return sources

    def _columns_of(self, scope: Scope) -> list[str] | None:
        query = scope.expression
        if not isinstance(query, exp.Select | exp.SetOperation) or scope.outer_columns:
            return None
        names = [name.lower() for name in query.named_selects]
        # DuckDB gives repeated and unnamed columns names of its own.
        doubtful = any(name in ("", "*") or name.startswith("_col_") for name in names)
        return None if doubtful or (not scope.is_root and len(set(names)) < len(names)) else names


def _is_step(table: exp.Table) -> bool:
    node = table.parent
    while node:
        steps = node.args.get("with_")
        if steps and any(step.alias.lower() == table.name.lower() for step in steps.expressions):
            return True
        node = node.parent
    return False


def _makes_several(projection: exp.Expr) -> bool:
    stars = (star for star in projection.find_all(exp.Star) if star.parent_select is projection.parent_select)
    starred = any(not isinstance(star.parent, exp.Count) for star in stars)
    return starred or isinstance(projection, exp.Explode | exp.Unnest) or projection.find(exp.Columns) is not None


def _is_local(column: exp.Column) -> bool:
    """Whether the query itself gives the name: as an alias of another projection, or as a loop's variable."""
    name = column.name.lower()
    node: exp.Expr = column
    while parent := node.parent:
        if isinstance(parent, exp.Select):
            if any(each is not node and _renames(each) and each.alias.lower() == name for each in parent.selects):
                return True
        elif isinstance(parent, exp.Lambda | exp.Comprehension):
            variables = [*parent.expressions, parent.args.get("expression"), parent.args.get("position")]
            if any(each and each.name.lower() == name for each in variables):
                return True
        node = parent
    return False


def _renames(projection: exp.Expr) -> bool:
    """Qualifying writes a plain column as `a AS a`, which gives no new name."""
    value = projection.unalias()
    return not isinstance(value, exp.Column) or value.name.lower() != projection.alias.lower()


def _is_setting(column: exp.Column) -> bool:
    """A name that is not a value: that of a named argument, or a collation."""
    parent = column.parent
    if isinstance(parent, exp.PropertyEQ | exp.Kwarg):
        return column is parent.this
    return isinstance(parent, exp.Collate) and column is parent.expression


def _line(node: exp.Expr) -> int:
    return next((int(each.meta["line"]) for each in node.dfs() if "line" in each.meta), 1)

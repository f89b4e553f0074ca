"""Turns compiled SQL, which names a warehouse's tables, into SQL that reads products."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from sqlglot import exp

from engine.duck import identifier
from engine.manifests import ColumnType
from engine.manifests.sql.query import Query
from engine.manifests.sql.templates import COMMENT_OR_QUOTED
from engine.scaffold.dbt.dialects import Untranslatable, to_duckdb
from engine.scaffold.dbt.project import Node
from engine.scaffold.proposal import sql_name, unused_name
from engine.sources.files.headings import snake_case

_MARK = re.compile(r"akili_relation_\d+_")
_MARK_OR_TEXT = re.compile(rf"{COMMENT_OR_QUOTED}|{_MARK.pattern}", re.DOTALL)

Splice = tuple[int, int, str]  # from, up to, and the new text


@dataclass
class Relation:
    """One of dbt's tables, and the product that stands for it."""

    node: Node
    product: str
    types: dict[str, ColumnType] = field(default_factory=dict)  # of the product's columns
    names: dict[str, str] = field(default_factory=dict)  # for each of dbt's columns in lower case, the product's
    casts: dict[str, str] = field(default_factory=dict)  # for some of the product's columns, the type in dbt
    row_number: str = ""  # the column that was added as a key

    def add_column(self, name: str, type_: ColumnType) -> str:
        fit = name.lower() if re.fullmatch(r"\w+", name, re.ASCII) else re.sub(r"[^a-z0-9_]", "", snake_case(name))
        fit = unused_name(fit if re.match("[a-z_]", fit) else f"column_{fit}", self.types)
        self.names[name.lower()], self.types[fit] = fit, type_
        return fit

    def column(self, written: object) -> str | None:
        """The product's name for a column that a test or a description names."""
        return self.names.get(str(written).strip('"`[]').lower())

    @property
    def renamed(self) -> dict[str, str]:
        return {theirs: ours for theirs, ours in self.names.items() if theirs != ours}

    def as_in_dbt(self, table: str, words: Collection[str]) -> str:
        """SQL for the product's rows with dbt's columns, so that a query of these words sees no difference."""
        named = (ours for theirs, ours in self.names.items() if theirs in words or not theirs.isidentifier())
        if casts := [
            f"{sql_name(name)}::{self.casts[name]} AS {sql_name(name)}" for name in named if name in self.casts
        ]:
            table = f"(SELECT * REPLACE ({', '.join(casts)}) FROM {table})"
        back = ", ".join(f"{sql_name(ours)} AS {identifier(theirs)}" for theirs, ours in self.renamed.items())
        clauses = (f" EXCLUDE ({self.row_number})" if self.row_number else "") + (f" RENAME ({back})" if back else "")
        return f"(SELECT *{clauses} FROM {table})" if clauses else table


class RelationFinder:
    """Puts a mark in place of each relation's name. A mark is a plain name in every dialect."""

    def __init__(self, relations: Iterable[Relation]) -> None:
        named = [each for each in relations if each.node.relation_name]
        self.by_mark = {f"akili_relation_{number}_": each for number, each in enumerate(named)}
        self._marks = {each.node.relation_name.lower(): mark for mark, each in self.by_mark.items()}
        names = "|".join(map(re.escape, sorted(self._marks, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?<![\w.])(?:{names})(?![\w$])", re.IGNORECASE)

    def marked(self, sql: str) -> str:
        return self._pattern.sub(lambda name: self._marks[name[0].lower()], sql)


@dataclass(frozen=True)
class Translation:
    marked: str
    by_mark: Mapping[str, Relation]
    failure: str = ""  # why it is still in the warehouse's dialect

    @classmethod
    def of(cls, sql: str, dialect: str, finder: RelationFinder) -> Self:
        marked = finder.marked(sql).strip().rstrip(";")
        try:
            return cls(to_duckdb(marked, dialect), finder.by_mark)
        except Untranslatable as error:
            return cls(marked, finder.by_mark, str(error))

    @property
    def reads(self) -> list[Relation]:
        marks = dict.fromkeys(piece[0] for piece in _MARK_OR_TEXT.finditer(self.marked))
        return [self.by_mark[mark] for mark in marks if mark in self.by_mark]

    def sql(self, *, output: Relation | None = None) -> str:
        """Each relation is read with `ref`, but for `output`, whose check this is."""

        def as_written(mark: re.Match[str]) -> str:
            return self.by_mark[mark[0]].node.relation_name.replace("'", "''")

        def read(piece: re.Match[str]) -> str:
            if not (relation := self.by_mark.get(piece[0])):
                return _MARK.sub(as_written, piece[0])  # in a string or a comment
            table = "{output}" if relation is output else f"{{{{ ref('{relation.product}') }}}}"
            return relation.as_in_dbt(table, words)

        words = set(re.findall(r"\w+", self.marked.lower()))
        sql, query = self.marked, Query.parse(self.marked, {})
        for start, end, text in sorted({*self._splices(query.tree)} if query else (), reverse=True):
            sql = sql[:start] + text + sql[end:]
        return _MARK_OR_TEXT.sub(read, sql)

    def _splices(self, tree: exp.Expr) -> Iterator[Splice]:
        """Edits that keep each name meaning what it did, now that no table has a schema in front."""
        qualifiers = {column.table.lower() for column in tree.find_all(exp.Column)}
        tables = [each for each in tree.find_all(exp.Table) if isinstance(each.this, exp.Identifier) and not each.db]
        for table in tables:
            if (relation := self.by_mark.get(table.name)) and not table.alias:
                name = relation.node.table_name
                if qualifiers & {name.lower(), table.name}:
                    yield _splice(table.this, f"{table.name} AS {sql_name(name)}")
        for column in tree.find_all(exp.Column):
            if relation := self.by_mark.get(column.table):
                yield _splice(column.args["table"], sql_name(relation.node.table_name))

        # A CTE that is named like an input would be read in its place.
        taken = {each.name.lower() for each in tree.find_all(exp.Identifier)}
        inputs = {each.product.replace("-", "_") for each in self.reads}
        for cte in tree.find_all(exp.CTE):
            if (name := cte.alias.lower()) in inputs:
                renamed = unused_name(f"{name}_cte", taken)
                yield _splice(cte.args["alias"].this, renamed)
                for table in (each for each in tables if each.name.lower() == name):
                    needs_alias = name in qualifiers and not table.alias
                    yield _splice(table.this, f"{renamed} AS {sql_name(name)}" if needs_alias else renamed)


def _splice(name: exp.Expr, text: str) -> Splice:
    return name.meta["start"], name.meta["end"] + 1, text

"""A grant's row filter, checked against a table's columns and written anew for DuckDB or PostgreSQL.

The grant's own text never runs. Only the constructs listed here are understood, and each means the same in both
engines, gives the same answer every time, and cannot fail on a row, so no error can quote a hidden value.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from engine.duck import identifier, literal
from engine.manifests.column_types import ColumnType
from engine.manifests.problems import closest_match, quoted
from engine.manifests.sql.tree import SyntaxNode, SyntaxTree, walk

MAX_LENGTH = 10_000

Dialect = Literal["duckdb", "postgres"]
ColumnTypes = Mapping[str, ColumnType]

_NUMBER = re.compile(r"-?\d{1,19}(\.\d{1,18})?", re.ASCII)
_BARE_SELECT = {"type", "cte_map", "select_list", "from_table", "where_clause", "aggregate_handling"}
_KINDS = {
    **dict.fromkeys(("string", "uuid", "json"), "text"),
    **dict.fromkeys(("integer", "float", "decimal"), "a number"),
    **dict.fromkeys(("date", "timestamp"), "a time"),
    "boolean": "true or false",
}
_EQUALITIES = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_DISTINCT_FROM": "IS DISTINCT FROM",
    "COMPARE_NOT_DISTINCT_FROM": "IS NOT DISTINCT FROM",
}
_ORDERS = {
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}
# By name: the types of the arguments, the type of the result, and the SQL.
_FUNCTIONS = {
    "~~": (("string", "string"), "boolean", "({} LIKE {} ESCAPE '')"),
    "!~~": (("string", "string"), "boolean", "({} NOT LIKE {} ESCAPE '')"),
    "~~*": (("string", "string"), "boolean", "(lower({}) LIKE lower({}) ESCAPE '')"),
    "!~~*": (("string", "string"), "boolean", "(lower({}) NOT LIKE lower({}) ESCAPE '')"),
    "starts_with": (("string", "string"), "boolean", "starts_with({}, {})"),
    "lower": (("string",), "string", "lower({})"),
    "upper": (("string",), "string", "upper({})"),
    "length": (("string",), "integer", "length({})"),
    "year": (("date",), "integer", "extract(year FROM {})::BIGINT"),
    "month": (("date",), "integer", "extract(month FROM {})::BIGINT"),
}
_ALLOWED = (
    "Use this table's columns, constants, comparisons, IN, BETWEEN, LIKE, IS NULL, AND, OR, NOT, %, coalesce, "
    + ", ".join(name for name in _FUNCTIONS if name[0].isalpha())
)


class InvalidRowFilter(ValueError):
    pass


def filter_sql(row_filter: str, types: ColumnTypes, dialect: Dialect = "duckdb") -> str:
    """The condition, ready to embed. Raises `InvalidRowFilter`."""
    try:
        return _Writer(types, dialect).typed(parse_filter(row_filter), "boolean")
    except RecursionError:
        raise InvalidRowFilter("The row filter is nested too deeply.") from None


def columns_in(row_filter: str) -> set[str]:
    nodes = walk(parse_filter(row_filter))
    return {node["column_names"][-1].lower() for node in nodes if node.get("class") == "COLUMN_REF"}


@lru_cache(maxsize=1024)
def parse_filter(row_filter: str) -> SyntaxNode:
    if len(row_filter) > MAX_LENGTH:
        raise InvalidRowFilter(f"A row filter has at most {MAX_LENGTH:,} characters.")
    # Without brackets, the text cannot close any. Within them, it cannot start a clause or a statement.
    forms = (f"SELECT 1 WHERE {row_filter}\n", f"SELECT 1 WHERE ({row_filter}\n)")
    bare, bracketed = map(SyntaxTree.parse, forms) if " ".join(row_filter.split()).isprintable() else (None, None)
    if not (bare and bracketed and bare.root.keys() == _BARE_SELECT):
        raise InvalidRowFilter("A row filter is one SQL condition, such as store_id = 1, with no WHERE before it.")
    condition: SyntaxNode = bare.root["where_clause"]
    return condition


def text_sql(text: str, dialect: Dialect) -> str:
    """A text constant. PostgreSQL reads a backslash in a plain one as its settings say."""
    return "E" + literal(text.replace("\\", "\\\\")) if dialect == "postgres" else literal(text)


class _Value(NamedTuple):
    sql: str
    type: str  # the name of a column type


@dataclass(frozen=True)
class _Writer:
    types: ColumnTypes
    dialect: Dialect

    def typed(self, node: SyntaxNode, expected: str) -> str:
        value = self._value(node, expected)
        if _KINDS[value.type] != _KINDS[expected]:
            raise InvalidRowFilter(
                f"The row filter has {_KINDS[value.type]}, {value.sql[:60]}, where it needs {_KINDS[expected]}."
            )
        return value.sql

    def _value(self, node: SyntaxNode, expected: str = "string") -> _Value:
        """A constant in quotes is read as `expected`."""
        match node:
            case {"class": "COLUMN_REF", "column_names": [name]}:
                return self._column(name.lower())
            case {"class": "CONSTANT", "literal": constant}:
                return self._constant(constant["kind"], constant.get("text", ""), expected)
            case {"class": "CAST", "child": child, "type_expr": {"type_name": name}}:
                if name.lower() == "boolean":  # which is how IS TRUE is parsed
                    return _Value(self.typed(child, "boolean"), "boolean")
                if name.lower() == "date":
                    return _Value(f"{self.typed(child, 'date')}::DATE", "date")
                if name.lower() in ("timestamp", "timestamptz", "timestamp with time zone"):
                    return _Value(self.typed(child, "timestamp"), "timestamp")
            case {"type": "OPERATOR_COALESCE", "children": children}:
                values, shared = self._alike(children)
                return _Value(f"coalesce({', '.join(values)})", shared)
            case {"class": "FUNCTION", "qualified_name": {"path": [name]}}:
                return self._call(name.lower(), [each["expression"] for each in node.get("arguments", ())])
        return _Value(f"({self._test(node)})", "boolean")

    def _test(self, node: SyntaxNode) -> str:
        match node:
            case {"class": "CONJUNCTION", "type": word, "children": children}:
                return f" {word.removeprefix('CONJUNCTION_')} ".join(self.typed(each, "boolean") for each in children)
            case {"type": "OPERATOR_NOT", "children": [child]}:
                return f"NOT {self.typed(child, 'boolean')}"
            case {"type": "OPERATOR_IS_NULL" | "OPERATOR_IS_NOT_NULL" as word, "children": [child]}:
                return f"{self._value(child).sql} {word.removeprefix('OPERATOR_').replace('_', ' ')}"
            case {"type": "COMPARE_IN", "children": children}:
                (first, *listed), _ = self._alike(children)
                return f"{first} IN ({', '.join(listed)})"
            case {"type": "COMPARE_BETWEEN", "input": value, "lower": lower, "upper": upper}:
                return "{} BETWEEN {} AND {}".format(*self._ordered([value, lower, upper]))
            case {"class": "COMPARISON", "type": word, "left": left, "right": right} if word in _EQUALITIES:
                return f" {_EQUALITIES[word]} ".join(self._alike([left, right])[0])
            case {"class": "COMPARISON", "type": word, "left": left, "right": right} if word in _ORDERS:
                return f" {_ORDERS[word]} ".join(self._ordered([left, right]))
        raise _not_allowed({"SUBQUERY": "a subquery", "CAST": "that cast"}.get(node["class"], "that kind of SQL"))

    def _alike(self, nodes: list[SyntaxNode]) -> tuple[list[str], str]:
        """Values of one kind, and its type: that of the first which is not a constant."""
        place = next((place for place, node in enumerate(nodes) if node["class"] != "CONSTANT"), 0)
        lead = self._value(nodes[place])
        return [lead.sql if at == place else self.typed(node, lead.type) for at, node in enumerate(nodes)], lead.type

    def _ordered(self, nodes: list[SyntaxNode]) -> list[str]:
        """As `_alike`, with text in the order of its bytes, which is DuckDB's."""
        (first, *others), shared = self._alike(nodes)
        return [f'({first} COLLATE "C")' if self.dialect == "postgres" and _KINDS[shared] == "text" else first, *others]

    def _column(self, name: str) -> _Value:
        if name not in self.types:
            match = closest_match(name, self.types)
            fix = f"Did you mean {match}?" if match else "Text needs single quotes, and a filter cannot read the clock."
            raise InvalidRowFilter(f"The row filter names {quoted(name)}, and there is no such column. {fix}")
        if (type_name := self.types[name].name) not in _KINDS:
            raise _not_allowed(f"{name}, which is of type {self.types[name]}")
        return _Value(identifier(name) + ("::TEXT" if type_name == "uuid" else ""), type_name)

    def _constant(self, kind: str, text: str, expected: str) -> _Value:
        if kind == "BOOLEAN":
            return _Value("true" if text == "true" else "false", "boolean")
        if kind == "STRING" and _KINDS[expected] == "a time":
            try:
                moment = datetime.fromisoformat(text)
                return _Value(
                    f"TIMESTAMPTZ '{moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)}'", "timestamp"
                )
            except (ValueError, OverflowError):
                raise InvalidRowFilter(f"{quoted(text)} is not a date or a time, such as 2026-01-31.") from None
        if _NUMBER.fullmatch(text) and (kind != "STRING" or _KINDS[expected] == "a number"):
            return _Value(f"({text})", "decimal")
        if kind == "STRING" and "\0" not in text:
            return _Value(text_sql(text.lower() if expected == "uuid" else text, self.dialect), "string")
        raise _not_allowed("NULL as a value, which equals nothing" if kind == "NULL_LITERAL" else quoted(text))

    def _call(self, name: str, arguments: list[SyntaxNode]) -> _Value:
        match name, arguments:
            case "%", [dividend, {"literal": {"kind": "INTEGER", "text": text}}] if re.fullmatch(r"[1-9]\d{,8}", text):
                if (value := self._value(dividend)).type == "integer":
                    return _Value(f"({value.sql} % {text})", "integer")
            case "date_part", [{"literal": {"text": part}}, moment] if part.lower() in ("year", "month"):
                return self._call(part.lower(), [moment])
            case _ if name in _FUNCTIONS and len(arguments) == len(_FUNCTIONS[name][0]):
                types, result, sql = _FUNCTIONS[name]
                return _Value(sql.format(*map(self.typed, arguments, types)), result)
        raise _not_allowed(f"{name[:60]}()" if name[:1].isalpha() else f"this use of {name[:60]}")


def _not_allowed(what: str) -> InvalidRowFilter:
    return InvalidRowFilter(f"A row filter cannot use {what}. {_ALLOWED}.")

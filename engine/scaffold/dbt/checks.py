"""dbt's tests and constraints, as keys and checks."""

import re
from collections.abc import Iterator, Sequence

from engine.manifests import values
from engine.scaffold.dbt.drafts import Draft
from engine.scaffold.dbt.notes import Note
from engine.scaffold.dbt.project import Config, Constraint, Node
from engine.scaffold.dbt.relations import Relation

_PLAIN = Config()
_UNITS = {"minute": "m", "hour": "h", "day": "d"}


def tested_key(relation: Relation, tests: Sequence[Node]) -> list[str]:
    """Columns that dbt refuses to see repeated or null. A weaker promise is no key: it could stop a run."""
    unique, filled = [], set()
    for constraint in _constraints(relation.node):
        if constraint.type in ("primary_key", "unique"):
            unique.append(constraint.columns)
        if constraint.type in ("primary_key", "not_null"):
            filled |= set(map(relation.column, constraint.columns))
    for test in (each for each in tests if _is_plain(each) and _severity(each) == "error"):
        if _kind(test) == "unique":
            unique.append([test.column_name])
        elif _kind(test) == "dbt_utils.unique_combination_of_columns":
            unique.append(test.test_metadata.arguments.get("combination_of_columns", []))
        elif _kind(test) == "not_null":
            filled.add(relation.column(test.column_name))
    keys = ([relation.column(name) or "" for name in columns] for columns in unique)
    return next(
        (key for key in keys if key and all(name in filled and not relation.types[name].is_nested for name in key)), []
    )


def add_built_in_check(draft: Draft, test: Node, others: Sequence[Draft]) -> bool:
    """False if no built-in check means just what the test does. `others` are the other tables that it reads."""
    kind, arguments = _kind(test), test.test_metadata.arguments
    if not (_is_plain(test) and (column := draft.relation.column(test.column_name))):
        return False
    config: dict[str, object] = {"column": column}
    if kind == "not_null":
        type_ = "completeness"
    elif kind == "unique":
        type_, config = "uniqueness", {"columns": [column]}
    elif kind == "accepted_values" and (accepted := _accepted(draft.relation, column, test)):
        type_, config["values"] = "accepted_values", accepted
    elif kind == "relationships" and len(others) == 1 and not others[0].needs(draft):
        if not (theirs := others[0].relation.column(arguments.get("field"))):
            return False
        type_, config = "referential", config | {"reference_product": others[0].name, "reference_column": theirs}
        draft.upstreams[others[0].name] = others[0]  # so that a run waits for the rows that it is checked against
    else:
        return False
    draft.add_check(f"{kind}_{column}", type_, _severity(test), config=config)
    return True


def counting_sql(test: Node) -> str:
    """In the warehouse's dialect: the query by which dbt judges the test."""
    rows = "\n".join(line.rstrip() for line in test.compiled_code.strip().rstrip(";").split("\n") if line.strip())
    rows += "" if test.config.limit is None else f"\nLIMIT {test.config.limit}"
    return f"SELECT {test.config.fail_calc} AS failures FROM (\n{rows}\n) AS failing"


def add_sql_checks(draft: Draft, test: Node, sql: str) -> None:
    config, generic = test.config, test.test_metadata.name
    name = f"{generic}_{test.column_name}" if generic else test.name
    conditions = {"error": config.error_if} if _severity(test) == "error" else {}
    if config.warn_if not in conditions.values():
        conditions["warn"] = config.warn_if
    for severity, condition in conditions.items():
        expect = "failures = 0" if condition == _PLAIN.error_if else f"NOT (failures {condition})"
        expect = expect if config.fail_calc == _PLAIN.fail_calc else f"coalesce({expect}, true)"
        draft.add_check(name, "custom_sql", severity, sql=sql + "\n", expect=expect)


def add_declared_checks(draft: Draft, node: Node) -> Iterator[Note]:
    """From a contract's constraints, and a source's freshness."""
    for constraint in _constraints(node):
        columns = list(filter(None, map(draft.relation.column, constraint.columns)))
        if not columns or constraint.type not in ("primary_key", "unique", "not_null"):
            yield Note(node.label, f"Its {constraint.type} constraint is not carried over. Write it as a check.")
        elif constraint.type == "not_null":
            draft.add_check(f"not_null_{columns[0]}", "completeness", "error", config={"column": columns[0]})
        elif columns != draft.key:
            draft.add_check(f"unique_{'_'.join(columns)}", "uniqueness", "error", config={"columns": columns})

    column = draft.relation.column(node.loaded_at_field)
    ages = {"error": node.freshness.error_after, "warn": node.freshness.warn_after}
    for severity, age in ((severity, age) for severity, age in ages.items() if age.count):
        if column and draft.relation.types[column].is_temporal and not node.freshness.filter:
            config = {"column": column, "max_age": f"{age.count}{_UNITS[age.period]}"}
            draft.add_check(f"fresh_{severity}", "freshness", severity, config=config)
        else:
            yield Note(node.label, "Its freshness is not carried over: a check takes a time column, and no filter.")


def _constraints(node: Node) -> list[Constraint]:
    columns = node.columns.values()
    of_columns = [
        Constraint(type=each.type, columns=[column.name]) for column in columns for each in column.constraints
    ]
    return [*node.constraints, *of_columns]


def _kind(test: Node) -> str:
    """A test of the project's own may replace one of dbt's under its name, and then has no kind."""
    generic = test.test_metadata
    if f"macro.{generic.namespace or 'dbt'}.test_{generic.name}" not in test.depends_on.macros:
        return ""
    return f"{generic.namespace}.{generic.name}".removeprefix(".")


def _severity(test: Node) -> str:
    return "warn" if test.config.severity.lower() == "warn" else "error"


def _is_plain(test: Node) -> bool:
    """Whether it looks at every row, and fails on the first bad one."""
    keys = ("where", "fail_calc", "error_if", "warn_if")
    return all(getattr(test.config, key) == getattr(_PLAIN, key) for key in keys)


def _accepted(relation: Relation, column: str, test: Node) -> list[str] | None:
    """None unless each is a value of the column's type. Unquoted, text is an expression."""
    arguments, type_ = test.test_metadata.arguments, relation.types[column]
    listed = arguments.get("values")
    if not isinstance(listed, list) or type_.is_nested or not (arguments.get("quote", True) or type_.is_numeric):
        return None
    texts = list(dict.fromkeys(map(str, listed)))
    is_literal = all(values.sort_key(text, type_) is not None and not re.search(r"'|\{[{%]", text) for text in texts)
    return texts if is_literal else None

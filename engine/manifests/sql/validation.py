"""The problems in a product's SQL: its logic, and the SQL inside its checks."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from engine.manifests.definition import locate
from engine.manifests.document import Document, PathStep
from engine.manifests.models.inputs import Input
from engine.manifests.models.quality import Check, CustomExpressionCheck, CustomSqlCheck, RegexCheck
from engine.manifests.problems import InvalidValue, Location, Problem, closest_match, quoted, suggest
from engine.manifests.rendered import LOGIC, Renderings, check_key, written_line
from engine.manifests.sql import syntax
from engine.manifests.sql.outline import Columns, QueryOutline
from engine.manifests.sql.templates import substitute

LineLocator = Callable[[int], Location]  # from a line of some SQL to where it is written
_OUTPUT = "{output}"
_MAX_SUGGESTIONS = 20  # DuckDB takes milliseconds over each suggestion


@dataclass(frozen=True)
class SqlValidator:
    documents: Mapping[str, Document]
    inputs: Sequence[Input] | None  # None where the manifest is too faulty to say
    output_names: Sequence[str] | None
    declared_checks: Sequence[Check]
    input_columns: Columns
    renderings: Renderings = field(default_factory=dict)

    def logic(self, path: str, sql: str) -> Iterator[Problem]:
        def place(line: int) -> Location:
            return Location(path, written_line(self.renderings, LOGIC, line))

        if query := (yield from self._read(sql, place, {})):
            yield from self._output_problems(query, place)

    def checks(self) -> Iterator[Problem]:
        output = {_OUTPUT: self.output_names or ()}
        for index, check in enumerate(self.declared_checks):
            if isinstance(check, RegexCheck):
                try:
                    syntax.require_pattern(check.config.pattern)
                except InvalidValue as error:
                    yield error.at(locate(self.documents, "quality.yaml", "checks", index, "config", "pattern"))
            elif isinstance(check, CustomExpressionCheck):
                sql = f"SELECT 1 FROM {_OUTPUT} WHERE ({check.config.expression}\n)"
                yield from self._read(sql, self._place(index, "config", "expression"), output)
            elif isinstance(check, CustomSqlCheck):
                query = yield from self._read(check.sql, self._place(index, "sql"), output)
                result = query.select_list if query else None
                names = [name.text for name in result.names] if result and result.complete else []
                sql = f"SELECT 1 FROM {_OUTPUT} WHERE ({check.expect}\n)"
                yield from self._read(sql, self._place(index, "expect"), {_OUTPUT: names})

    def _place(self, index: int, *path: PathStep) -> LineLocator:
        key = check_key(self.declared_checks[index], str(path[-1]))
        return lambda line: self.documents["quality.yaml"].locate_line(
            written_line(self.renderings, key, line), "checks", index, *path
        )

    def _read(self, sql: str, place: LineLocator, extra: Columns) -> Generator[Problem, None, QueryOutline | None]:
        inputs = self.inputs or ()
        sql = substitute(sql, inputs, output=f'"{_OUTPUT}"' if extra else None)
        try:
            syntax.require_one_select(sql)
        except syntax.InvalidSql as error:
            yield error.at(place(error.line))
            return None

        tables = {name: self.input_columns.get(each.id, ()) for each in inputs for name in (each.id, each.table_name)}
        if (query := QueryOutline.of(sql, {**tables, **extra})) is None:
            return None
        for table in query.tables_read if self.inputs is not None else ():
            if table.text not in tables and table.text not in extra:
                names = [*(each.table_name for each in inputs), *extra]
                fix = f"{suggest(table.text, names)} Other data must be declared in inputs.yaml."
                yield Problem("undeclared_input", place(table.line), f"{quoted(table.text)} is not an input.", fix)
        yield from _name_problems(query, place)
        return query

    def _output_problems(self, query: QueryOutline, place: LineLocator) -> Iterator[Problem]:
        result = query.select_list
        for expression in result.unnamed:
            message = f"{quoted(expression.text)} has no column name."
            yield Problem("unnamed_column", place(expression.line), message, "Add AS and a name from output.yaml.")
        if self.output_names is None:
            return
        declared, yielded = set(self.output_names), {name.text for name in result.names}
        absent = [name for name in self.output_names if name not in yielded]
        seen = set()
        for name in result.names:
            if name.text in seen:
                message = f"The SQL yields {quoted(name.text)} twice."
                yield Problem("repeated_name", place(name.line), message, "Select it once, or rename one.")
            elif name.text not in declared:
                message = f"The SQL yields {quoted(name.text)}, which output.yaml does not declare."
                match = closest_match(name.text, absent)
                fix = (
                    f"Name it {match} with AS."
                    if match
                    else "Declare it there, as akili update-schema does, or leave it out here."
                )
                yield Problem("undeclared_column", place(name.line), message, fix)
            seen.add(name.text)
        for index, column in enumerate(self.output_names) if result.complete else ():
            if column not in yielded:
                at = locate(self.documents, "output.yaml", "schema", index, "name")
                message = f"{column} is declared, but the SQL does not yield it."
                yield Problem("missing_column", at, message, f"Select it in {place(1).file}, or remove it here.")


def _name_problems(query: QueryOutline, place: LineLocator) -> Iterator[Problem]:
    for column in query.unknown_columns:
        message = f"There is no column {quoted(column.text)} to read here."
        yield Problem("unknown_column", place(column.line), message, suggest(column.text, column.known))
    for column in query.ambiguous_columns:
        message = f"More than one table here has a column {quoted(column.text)}."
        fix = f"Say which, as in {column.known[0]}.{column.text}, or join them with USING ({column.text})."
        yield Problem("ambiguous_column", place(column.line), message, fix)
    for kind, used, missing in (
        ("function", query.functions, syntax.missing_function),
        ("type", query.types, syntax.missing_type),
    ):
        unknown = ((name, line, near) for name, line in used.items() if (near := missing(name)) is not None)
        for name, line, near in islice(unknown, _MAX_SUGGESTIONS):
            fix = f"Did you mean {near}?" if near else f"Use a {kind} that DuckDB has without extensions."
            yield Problem(f"unknown_{kind}", place(line), f"DuckDB has no {kind} {quoted(name)}.", fix)

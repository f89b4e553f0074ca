"""What commands print. A command gives its answer both as data and as text, and `--json` decides which is printed.

Text is never read as markup, since much of it is users' own.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import typer

_json_chosen = ContextVar("json_chosen", default=False)

# A terminal would obey these, so in a description or a cell they are shown instead.
_CONTROL_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


class CommandError(Exception):
    """Ends the command with exit code 1. `problem` is the API's RFC 7807 answer, if there was one."""

    def __init__(self, message: str, problem: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.problem = problem or {"detail": message}


def choose_json(chosen: bool) -> None:
    _json_chosen.set(chosen)


def wants_json() -> bool:
    return _json_chosen.get()


def echo(text: object = "", *, color: str | None = None, err: bool = False) -> None:
    if not wants_json():
        typer.secho(str(text).translate(_CONTROL_ESCAPES), fg=color, err=err)


def warn(text: str, *, color: str | None = None) -> None:
    """Goes to standard error even with `--json`, for what the data does not say."""
    typer.secho(text.translate(_CONTROL_ESCAPES), fg=color, err=True)


def print_result(data: object, sentence: str | None = None) -> None:
    """The command's answer. Without a sentence, the command prints its own text."""
    if wants_json():
        typer.echo(json.dumps(data, indent=2, ensure_ascii=False, default=str))
    elif sentence is not None:
        echo(sentence)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "") -> None:
    """With no rows, `empty` takes the table's place."""
    if wants_json():
        return
    if not (rows := list(rows)) and empty:
        echo(empty)
        return

    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(heading.translate(_CONTROL_ESCAPES)), overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell).translate(_CONTROL_ESCAPES)) for cell in row))
    # In a pipe there is no screen to fit, and a folded cell would defeat grep.
    Console(width=None if Console().is_terminal else 100_000).print(table)


def print_records(records: Iterable[Mapping[str, Any]], fields: Sequence[str], *, empty: str) -> None:
    """A list from the API: whole as JSON, or the given fields as a table."""
    print_result(records := list(records))
    print_table(fields, ([_format_cell(record[field]) for field in fields] for record in records), empty=empty)


def _format_cell(value: object) -> object:
    match value:
        case bool():
            return "yes" if value else "no"
        case list() | dict():
            return ", ".join(map(str, value))
    return value


def print_problems(problems: Iterable[Mapping[str, Any]], *, err: bool = False) -> None:
    """Manifest problems, or a 422's errors, in the form that editors can jump to."""
    for problem in problems:
        place = ":".join(str(problem[key]) for key in ("file", "line") if problem.get(key)) or problem.get("field")
        severity = problem.get("severity", "error")
        line = f"{severity}: {problem['message']} [{problem['code']}]"
        echo(f"{place}: {line}" if place else line, color="red" if severity == "error" else "yellow", err=err)
        if problem.get("fix"):
            echo(f"  {problem['fix']}", err=err)


def report_failure(failure: CommandError) -> None:
    print_result(failure.problem)
    errors = [
        error for error in failure.problem.get("errors", ()) if error["message"] != str(failure) or error.get("fix")
    ]
    print_problems(errors, err=True)
    echo(failure, color="red", err=True)

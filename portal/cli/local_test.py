"""Trying products on local files, with no server."""

import tempfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.wording import counted
from portal.cli.commands import Commands, Folders
from portal.cli.folders import in_dependency_order
from portal.cli.output import CommandError, echo, print_problems, print_result, print_table

if TYPE_CHECKING:
    from engine.manifests import Definition
    from portal.cli.local_builds import LocalBuilds, Subject

app = Commands()

_ROWS_SHOWN = 5


@app.command("test")
def try_products(
    paths: Folders,
    given: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="ID=FILE", help="A file for an input or a referenced product."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the rows to a .csv, .json or .parquet file.")
    ] = None,
    partition: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DAY", help="The day of a day-by-day run.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if a product is skipped.")] = False,
    allow_unsandboxed_python: Annotated[
        bool,
        typer.Option(
            "--allow-unsandboxed-python",
            envvar="AKILI_ALLOW_UNSANDBOXED_PYTHON",
            help="Run Python even if this system has no sandbox.",
        ),
    ] = False,
) -> None:
    """Run logic and checks on fixtures, feed the rows to the products below, and compare with tests/expected.csv."""
    from engine.compute import warm_up

    warm_up()  # it starts while the rest is loaded and read

    from engine.manifests import find_folders
    from engine.pipeline import fixtures
    from engine.workspace import workspace
    from portal.cli.local_builds import LocalBuilds, Subject, names_read

    folders = list({each.resolve(): each for path in paths for each in find_folders(path) or [path]}.values())
    if output and output.suffix.lower() not in fixtures.SUFFIXES:
        raise typer.BadParameter("Its name must end in .csv, .json or .parquet.", param_hint="--output")
    if output and len(folders) > 1:
        raise typer.BadParameter("It takes the rows of one product.", param_hint="--output")
    definitions = _load_definitions(folders)
    if partition and not any(each.day_by_day for each in definitions):
        which = f"{definitions[0].name} does not run" if len(folders) == 1 else "None of these products runs"
        raise typer.BadParameter(f"{which} day by day.", param_hint="--partition")
    files = _given_files([name for each in definitions for name in names_read(each)], given or [])
    subjects = [
        Subject(folders[place], definitions[place], {name: folders[each] for name, each in upstreams.items()})
        for place, upstreams in in_dependency_order(definitions)
    ]
    with workspace(Path(tempfile.gettempdir())) as work:
        builds = LocalBuilds(work, files, partition.date() if partition else None, allow_unsandboxed_python)
        if len(folders) == 1 and folders == paths:
            _print_report(summary := builds.test(subjects[0], output))
        else:
            summary = _summarize([_test_among_others(builds, each, output) for each in subjects], strict=strict)
    print_result(summary)
    if not summary["passed"]:
        raise typer.Exit(1)


def _load_definitions(folders: Sequence[Path]) -> "list[Definition]":
    from engine.manifests import parse, read_folder
    from engine.manifests.folders import path_of

    parsed, problems = {folder: parse(read_folder(folder)) for folder in folders}, []
    for folder, each in parsed.items():
        placed = [one.as_json() | {"file": str(path_of(folder, one.at.file))} for one in each.problems]
        print_problems(placed, err=True)
        problems += placed if len(folders) > 1 else [one.as_json() for one in each.problems]
    if not all(each.definition for each in parsed.values()):
        raise CommandError("Nothing was run.", {"passed": False, "problems": problems})
    return [each.definition for each in parsed.values() if each.definition]


def _given_files(names: Sequence[str], given: Sequence[str]) -> dict[str, Path]:
    spellings = {name.replace("-", "_"): name for name in names} | {name: name for name in names}
    paths = {}
    for pair in given:
        name, _, file = pair.partition("=")
        if name not in spellings or not file:
            known = ", ".join(dict.fromkeys(names))
            raise typer.BadParameter(f"Write ID=FILE, where ID is one of: {known}.", param_hint="--input")
        if spellings[name] in paths:
            raise typer.BadParameter(f"{name} is given twice.", param_hint="--input")
        if not (path := Path(file).expanduser()).is_file():
            raise typer.BadParameter(f"There is no file {file}.", param_hint="--input")
        paths[spellings[name]] = path
    return paths


def _test_among_others(builds: "LocalBuilds", subject: "Subject", output: Path | None) -> dict[str, Any]:
    """A product that cannot be built does not keep the others from being tested."""
    name = subject.definition.name
    report = {"product": name, "path": str(subject.folder), "passed": False, "skipped": None}
    try:
        if reason := builds.why_skipped(subject):
            echo(f"{name} was skipped: {reason}", color="yellow")
            return report | {"skipped": reason}
        _print_report(report := report | builds.test(subject, output))
    except CommandError as failure:
        echo(f"{name} failed: {failure}", color="red")
        return report | dict(failure.problem)
    return report


def _summarize(reports: Sequence[Mapping[str, Any]], *, strict: bool) -> dict[str, Any]:
    passed, skipped = sum(each["passed"] for each in reports), sum(bool(each["skipped"]) for each in reports)
    failed = len(reports) - passed - skipped
    echo(f"{counted(len(reports), 'product')}: {passed} passed, {failed} failed, {skipped} skipped.")
    return {"passed": not failed and not (strict and skipped), "products": reports}


def _print_report(report: Mapping[str, Any]) -> None:
    if report["log"]:
        echo(report["log"].rstrip(), err=True)
    for check in report["checks"]:
        failed = ("FAIL", "red") if check["severity"] == "error" else ("warn", "yellow")
        word, color = ("pass", "green") if check["passed"] else failed
        echo(f"{word}  {check['name']}: {check['message']}", color=color)
        _print_rows(check["sample"])
    for name in report["without_fixture"]:
        echo(f"To check against {name}, add tests/fixtures/{name}.csv, or give --input {name}=FILE.")
    if differences := report["expected"]:
        for side, difference in differences.items():
            if difference["count"]:
                echo(f"FAIL  tests/expected.csv: {counted(difference['count'], f'{side} row')}.", color="red")
                _print_rows(difference["sample"])
        if not any(difference["count"] for difference in differences.values()):
            echo("pass  tests/expected.csv: The rows are the same.", color="green")
    written = f", written to {report['output']}" if report["output"] else ""
    echo(
        f"{report['product']} {'passed' if report['passed'] else 'failed'}: {counted(report['rows'], 'row')}{written}."
    )


def _print_rows(rows: Sequence[Mapping[str, object]]) -> None:
    if rows:
        headings = list(rows[0])
        print_table(headings, ([row.get(heading) for heading in headings] for row in rows[:_ROWS_SHOWN]))
        echo()

"""The `validate` and `schemas` commands, which need no server."""

import gc
import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from engine.wording import counted
from portal.cli.commands import Commands, Folders
from portal.cli.output import CommandError, print_problems, print_result, wants_json

app = Commands()


@app.command()
def validate(
    folders: Folders,
    fast: Annotated[bool, typer.Option("--fast", help="Leave the SQL unread.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Treat warnings as errors.")] = False,
) -> None:
    """Report every problem that shows without the registry."""
    gc.set_threshold(200_000)  # the command is mostly imports, which leave no garbage

    from engine.manifests import find_folders, has_errors, read_folder
    from engine.manifests.folders import path_of
    from engine.manifests.multi_product import parse_together

    found = {each.resolve(): each for folder in folders for each in find_folders(folder) or [folder]}
    files = [read_folder(folder) for folder in found.values()]
    problems = []
    for folder, of_folder in zip(found.values(), parse_together(files, fast=fast), strict=True):
        for problem in of_folder:
            # A script that gives one product knows its folder. A person's editor needs the whole path.
            place = path_of(folder, problem.at.file) if len(found) > 1 or not wants_json() else problem.at.file
            placed = replace(problem, at=replace(problem.at, file=str(place)))
            problems.append(placed.as_error() if strict else placed)

    print_problems(problem.as_json() for problem in problems)
    errors = sum(problem.severity == "error" for problem in problems)
    counts = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
    sentence = f"{counted(len(found), 'product')}: {counts if problems else 'no problems'}."
    print_result({"problems": [problem.as_json() for problem in problems]}, sentence)
    if has_errors(problems):
        raise typer.Exit(1)


@app.command()
def schemas(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Where to write them.")] = Path("schemas"),
) -> None:
    """Write the manifests' JSON Schemas, for completion in your own editor."""
    from engine.manifests.schemas import json_schemas

    written = {folder / name.replace(".yaml", ".schema.json"): schema for name, schema in json_schemas().items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, schema in written.items():
            path.write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise CommandError(f"{folder} cannot be written: {error.strerror}.") from None
    print_result({"files": list(written)}, f"Wrote {len(written)} schemas to {folder}.")

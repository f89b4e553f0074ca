"""Making products from another tool's project, with no server."""

import re
import shutil
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engine.wording import counted
from portal.cli.commands import Commands
from portal.cli.output import CommandError, echo, print_result

if TYPE_CHECKING:
    from engine.scaffold.dbt.importer import Imported

app = Commands()
imports = app.group("import", "Make products from another tool's project.")

REPORT = "IMPORT.txt"
_NAMED_SUBJECTS = 3


@imports.command()
def dbt(
    project: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A compiled dbt project.")],
    out: Annotated[Path, typer.Argument(file_okay=False, help="The folder to make, with a product in each below it.")],
    domain: Annotated[
        str | None, typer.Option(help="The area of the business. Without it, the project's name.")
    ] = None,
    owner: Annotated[str, typer.Option(help="The owning team.")] = "platform-team",
    connection: Annotated[str | None, typer.Option(help="The connection by which sources are read.")] = None,
    target_path: Annotated[Path, typer.Option(help="Where in the project dbt writes its manifest.")] = Path("target"),
) -> None:
    """Write a product for each model, seed and source, and list what cannot be carried over."""
    from engine.compute import ComputeError, warm_up

    warm_up()  # it starts while the rest is loaded and read

    from engine.manifests import parse
    from engine.manifests.problems import InvalidValue
    from engine.scaffold.dbt.importer import import_project
    from engine.scaffold.dbt.project import Project
    from engine.scaffold.proposal import ProductIdentity
    from engine.scaffold.starters import starter

    if out.exists() and any(each.name != ".git" for each in out.iterdir()):
        raise CommandError(f"{out} is there already. Choose another name, or empty the folder.")
    try:
        read = Project.read(project, project / target_path)
        named = "-".join(re.findall("[a-z0-9]+", read.manifest.metadata.project_name.lower()))
        identity = ProductIdentity("imported", domain or named or "general", owner)
        if problems := parse(starter(identity, "source"), fast=True).problems:
            raise typer.BadParameter(f"{problems[0].message} {problems[0].fix}")
        imported = import_project(read, identity, connection)
    except InvalidValue as error:
        raise CommandError(f"{error.message} {error.fix}") from None
    except ComputeError as error:
        raise CommandError(f"The types of the project's SQL cannot be worked out. {error}") from None

    try:
        _write(imported, out)
        (out / REPORT).write_text(_report(imported, in_full=True), encoding="utf-8")
    except OSError as error:
        raise CommandError(f"{out} cannot be written: {error.strerror}.") from None
    edits = sum(note.needs_edit for note in imported.notes)
    products = [{"name": each.name, "from": each.origin, "checks": each.check_count} for each in imported.products]
    print_result({"path": str(out), "products": products, "edits": edits, "notes": list(map(asdict, imported.notes))})
    echo(_report(imported, in_full=False))
    step = f"Make {counted(edits, 'edit')}, as {out / REPORT} lists, and then" if edits else "No edit is needed. Next"
    echo(f"{step}: akili deploy {out} --run", color="yellow" if edits else "green")
    if edits:
        raise typer.Exit(1)


def _write(imported: "Imported", out: Path) -> None:
    from engine.manifests.folders import SEEDS

    out.mkdir(parents=True, exist_ok=True)
    for product in imported.products:
        folder = out / product.name
        for path, text in product.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        for input_id, file in product.seeds.items():
            (folder / SEEDS).mkdir(exist_ok=True)
            shutil.copyfile(file, folder / SEEDS / f"{input_id}{file.suffix.lower()}")


def _report(imported: "Imported", *, in_full: bool) -> str:
    checks = sum(each.check_count for each in imported.products)
    lines = [f"Imported {counted(len(imported.products), 'product')}, with {counted(checks, 'check')}."]
    for heading, needs_edit in (("Needs an edit:", True), ("Changed, or not carried over:", False)):
        subjects = defaultdict(list)
        for note in imported.notes:
            if note.needs_edit == needs_edit:
                subjects[note.message].append(note.subject)
        if subjects:
            lines += ["", heading]
        for message, each in subjects.items():
            named, others = ", ".join(each[:_NAMED_SUBJECTS]), each[_NAMED_SUBJECTS:]
            lines.append(f"  {named}{f' and {len(others):,} more' if others else ''}: {message}")
            lines += (f"      {subject}" for subject in others if in_full)
    return "\n".join([*lines, ""])

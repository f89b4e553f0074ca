"""Starting products: from nothing, a data file, SQL or a database's tables."""

import shutil
from collections.abc import Mapping
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from portal.cli.commands import Commands
from portal.cli.folders import Files, is_taken, write_files
from portal.cli.init_tables import init_from_tables
from portal.cli.output import CommandError, print_result

if TYPE_CHECKING:
    from engine.scaffold.proposal import ProductIdentity

app = Commands()

_MAX_FIXTURE_BYTES = 20 * 2**20
_file_option = partial(typer.Option, rich_help_panel="Reading the file, where it cannot be told")
_table_option = partial(typer.Option, rich_help_panel="Copying tables, each as a product")


class Archetype(StrEnum):
    source = "source"
    aggregate = "aggregate"
    consumer = "consumer"


@app.command()
def init(
    name: Annotated[Path, typer.Argument(help="The folder to make. Its name is the product's.")],
    archetype: Annotated[
        Archetype | None, typer.Option(help="Reads outside data (the default), joins products, or reshapes one.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option("--from", exists=True, dir_okay=False, help="A data file or a .sql file to start from."),
    ] = None,
    key: Annotated[list[str] | None, typer.Option(help="With SQL: a column of the key. May be repeated.")] = None,
    connection: Annotated[str | None, _table_option(help="A database. Alone, it stands for all its tables.")] = None,
    tables: Annotated[list[str] | None, _table_option("--table", help="A table or a view. May be repeated.")] = None,
    schema: Annotated[str | None, _table_option(help="Every table of this schema.")] = None,
    domain: Annotated[str, typer.Option(help="The area of the business.")] = "general",
    owner: Annotated[str, typer.Option(help="The owning team.")] = "platform-team",
    sheet: Annotated[str | None, _file_option(help="The name of a workbook's sheet.")] = None,
    cells: Annotated[str | None, _file_option("--range", help="The cells of a sheet's table, such as B5:F.")] = None,
    merged_cells: Annotated[str | None, _file_option(help="fill_down or keep_first.")] = None,
    null_values: Annotated[list[str] | None, _file_option(help="A cell that means no value. Repeatable.")] = None,
    encoding: Annotated[str | None, _file_option(help="Such as windows-1252.")] = None,
    delimiter: Annotated[str | None, _file_option(help="One character.")] = None,
    quote: Annotated[str | None, _file_option(help="The character around cells, or none.")] = None,
    header_row: Annotated[int | None, _file_option(help="The line of the headings, from 1.")] = None,
    footer_rows: Annotated[int | None, _file_option(help="How many rows of totals and notes end the file.")] = None,
    records_path: Annotated[str | None, _file_option(help="Where a JSON file has its list of rows.")] = None,
    date_format: Annotated[str | None, _file_option(help="Such as %d/%m/%Y.")] = None,
    decimal_separator: Annotated[str | None, _file_option(help=". or ,")] = None,
    timezone: Annotated[str | None, _file_option(help="Of times that name no zone, such as Africa/Nairobi.")] = None,
) -> None:
    """Start a product: a folder that validates, with its columns from a file, from SQL or from a table."""
    from engine.manifests import parse
    from engine.scaffold.proposal import ProductIdentity
    from engine.scaffold.starters import starter

    given = {
        "sheet": sheet,
        "range": cells,
        "merged_cells": merged_cells,
        "null_values": null_values,
        "encoding": encoding,
        "delimiter": delimiter,
        "quote": quote,
        "header_row": header_row,
        "footer_rows": footer_rows,
        "records_path": records_path,
        "date_format": date_format,
        "decimal_separator": decimal_separator,
        "timezone": timezone,
    }
    options = {key: value for key, value in given.items() if value is not None}
    sql, data = (data, None) if data and data.suffix.lower() == ".sql" else (None, data)
    for is_wrong, flag, why in (
        (connection and (data or sql), "--from", "Give it or --connection, not both."),
        ((tables or schema) and not connection, "--connection", "--table and --schema need it."),
        (key and not sql, "--key", "It is for a .sql file given with --from."),
        (sql and archetype, "--archetype", "It follows from what the SQL reads."),
        (
            (data or connection) and archetype not in (None, "source"),
            "--archetype",
            "A product that reads a file or a table is source-aligned.",
        ),
    ):
        if is_wrong:
            raise typer.BadParameter(why, param_hint=flag)
    if not data and (unused := [each for each in options if not (connection and each == "timezone")]):
        raise typer.BadParameter("It says how to read the file given with --from.", param_hint=_flag(*unused))
    is_many = connection and len(tables or ()) != 1
    if not is_many and is_taken(name):
        raise CommandError(f"{name} is there already. Choose another name, or empty the folder.")

    identity = ProductIdentity("any-name" if is_many else name.resolve().name, domain, owner)
    files = starter(identity, (archetype or Archetype.source).value)
    if problems := parse(files, fast=True).problems:
        raise typer.BadParameter(f"{problems[0].message} {problems[0].fix}")
    if connection:
        init_from_tables(name, identity, connection, tables=tables or (), schema=schema, timezone=timezone)
    elif sql:
        from portal.cli.init_sql import init_from_sql

        init_from_sql(name, identity, sql, key or ())
    else:
        _init_with_fixtures(name, identity, _from_file(identity, data, options) if data else files, data, timezone)


def _init_with_fixtures(
    name: Path, identity: "ProductIdentity", files: Files, data: Path | None, timezone: str | None
) -> None:
    from engine.scaffold.proposal import input_id_of

    write_files(name, files)
    hint = f" --input {input_id_of(identity)}={data}" if data and not _keep_as_fixture(identity, data, name) else ""
    written = sorted(path.relative_to(name).as_posix() for path in name.rglob("*") if path.is_file())
    sentence = f"Wrote {name}. Try it with: akili test {name}{hint}"
    if not timezone and "timezone:" in files["inputs.yaml"]:
        sentence += "\nThe file has times with no zone, which are taken as UTC. If they are local, give --timezone."
    print_result({"name": identity.name, "path": str(name), "files": written}, sentence)


def _from_file(identity: "ProductIdentity", data: Path, given: Mapping[str, object]) -> Mapping[str, str]:
    from engine.manifests.problems import InvalidValue
    from engine.scaffold.file_options import read_options
    from engine.scaffold.from_data import from_file
    from engine.sources.files import FileRejected, format_of

    try:
        options = read_options(given, format := format_of(data, data))
        with TemporaryDirectory() as scratch:
            return from_file(identity, data, format=format, options=options, scratch=Path(scratch))
    except InvalidValue as error:
        raise typer.BadParameter(f"{error.message} {error.fix}") from None
    except FileRejected as problem:
        hint = f" Here, that is {_flag(problem.key)}." if problem.key else ""
        raise CommandError(f"{data}: {problem}{hint}") from None


def _keep_as_fixture(identity: "ProductIdentity", data: Path, folder: Path) -> bool:
    from engine.pipeline.fixtures import FIXTURE_SUFFIXES
    from engine.scaffold.proposal import input_id_of
    from engine.sources.files import format_of

    if data.stat().st_size > _MAX_FIXTURE_BYTES:
        return False
    own = (each for each in FIXTURE_SUFFIXES if data.name.lower().endswith(each))
    suffix = next(own, f".{format_of(data)}{'.gz' * (data.suffix.lower() == '.gz')}")
    (fixtures := folder / "tests" / "fixtures").mkdir(parents=True)
    shutil.copyfile(data, fixtures / f"{input_id_of(identity)}{suffix}")
    return True


def _flag(*keys: str) -> str:
    return " or ".join(f"--{key.replace('_', '-')}" for key in keys)

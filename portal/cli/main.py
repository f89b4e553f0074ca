"""The command's root. Each area adds its own commands."""

import sys
from typing import NoReturn

import typer

from portal.cli import (
    alerts,
    approvals,
    auth,
    connections,
    dashboard,
    deploy,
    discovery,
    erase,
    importing,
    init,
    inputs,
    lifecycle,
    local_test,
    mcp,
    people,
    preview,
    quality,
    query,
    runs,
    stack,
    taps,
    update_schema,
    validate,
)
from portal.cli.output import CommandError, report_failure

app = typer.Typer(
    name="akili",
    help="Describe a data product; Akili ingests, checks, publishes and serves it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

for panel, areas in {
    "Start": (stack, auth),
    "Build": (init, importing, update_schema, validate, local_test, preview, deploy, approvals, lifecycle, runs),
    "Use": (discovery, query, mcp, quality, dashboard, alerts),
    "Administer": (connections, taps, inputs, erase, people),
}.items():
    for area in areas:
        for command in (*area.app.registered_commands, *area.app.registered_groups):
            command.rich_help_panel = panel
        app.add_typer(area.app)


def main() -> None:
    try:
        app(prog_name="akili")
    except CommandError as failure:
        _fail(failure)
    except OSError as error:
        if not error.filename:
            raise
        _fail(CommandError(f"{error.filename} cannot be opened: {error.strerror}."))
    except UnicodeEncodeError as error:
        text = ascii(error.object[error.start : error.end])
        _fail(CommandError(f"{text} cannot be written as {error.encoding}. Set the terminal and its locale to UTF-8."))


def _fail(failure: CommandError) -> NoReturn:
    report_failure(failure)
    sys.exit(1)

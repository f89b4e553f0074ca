import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from portal.cli.client import Client
from portal.cli.downloads import save
from portal.cli.output import AsJson, print_records

Time = Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601.")]


def audit(
    action: Annotated[str | None, typer.Option(help="Such as product.read, or grant for all of its kinds.")] = None,
    actor: Annotated[str | None, typer.Option(help="Part of an email address.")] = None,
    subject: Annotated[str | None, typer.Option(help="Part of the name of what was read or changed.")] = None,
    since: Time = None,
    until: Time = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    export: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, allow_dash=True, metavar="FILE", help="Write every match as CSV; - is the output."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read the audit log, newest first. For admins."""
    wanted: dict[str, object] = {"action": action, "actor": actor, "subject": subject, "since": since, "until": until}
    if export is not None:
        response = Client().send("GET", "/audit/export", query=wanted, preload_content=False)
        if export == Path("-"):
            sys.stdout.buffer.writelines(response.stream())
        else:
            save(response, export, as_json=as_json)
        return
    entries = list(islice(Client().each("/audit", **wanted), limit))
    print_records(entries, ["at", "actor", "action", "subject"], as_json=as_json, empty="No entry matches.")

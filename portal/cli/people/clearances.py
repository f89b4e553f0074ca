from typing import Annotated

import typer

from portal.cli.client import Client, route
from portal.cli.commands import Commands, Folders
from portal.cli.deploy import make_plan
from portal.cli.output import print_records, print_result

app = Commands("Let columns that are derived from masked ones go unmasked.")

ClearanceId = Annotated[int, typer.Argument(metavar="ID")]
FIELDS = ["id", "consumer", "columns", "source", "source_owner", "status"]


@app.command()
def request(paths: Folders) -> None:
    """Ask the teams that must agree to these products' cleared columns."""
    client = Client()
    asked = client.post(route("plans", make_plan(client, paths)["id"], "clearances"))
    print_records(asked, FIELDS, empty="No other team has to agree.")


@app.command("list")
def list_clearances() -> None:
    """List those that your teams asked for or decide. With --json, each has its logic."""
    print_records(Client().each("/clearances"), FIELDS, empty="There are no clearances.")


@app.command()
def approve(number: ClearanceId) -> None:
    """Agree to a request."""
    given = Client().post(route("clearances", number, "approve"))
    print_result(given, f"Cleared {', '.join(given['columns'])} of {given['consumer']}.")


@app.command()
def revoke(number: ClearanceId, note: str = "") -> None:
    """Deny or withdraw a request, or revoke a clearance, which masks its columns at once."""
    ended = Client().post(route("clearances", number, "revoke"), {"note": note})
    print_result(ended, f"Clearance {number} is {ended['status']}.")

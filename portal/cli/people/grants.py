from typing import Annotated, Any

import typer

from portal.cli.client import Client, route
from portal.cli.commands import Commands, ProductName
from portal.cli.downloads import ExportFile, export_to
from portal.cli.output import print_records, print_result, warn

app = Commands("Ask for, give and end access to products.")

GrantId = Annotated[int, typer.Argument(metavar="ID")]
Expiry = Annotated[str | None, typer.Option(metavar="TIME", help="A time, or the last day (UTC). Default: never.")]
Unmask = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A masked column to open. Repeatable.")]
RowFilter = Annotated[str | None, typer.Option(metavar="SQL", help="Only the rows that pass this condition.")]
FIELDS = ["id", "product", "team", "user", "status", "unmask", "row_filter", "expires_at", "reason"]
CAVEATS = {
    "rebuilt": "The history is complete from {complete_since}. Before that, it was rebuilt from the audit log.",
    "projected": "That time is still to come. This holds if grants expire and nothing else changes.",
}


@app.command()
def request(
    product: ProductName,
    reason: Annotated[str, typer.Option(help="What you need the data for.")],
    team: Annotated[str | None, typer.Option(help="Ask for this team of yours, not for you alone.")] = None,
    unmask: Unmask = None,
    row_filter: RowFilter = None,
) -> None:
    """Ask a product's team for access."""
    body = {"reason": reason, "team": team, "unmask": unmask, "row_filter": row_filter}
    _print_grant(Client().post(route("products", product, "access-requests"), body))


@app.command()
def inbox() -> None:
    """List the requests that are yours to decide."""
    print_records(Client().each("/access-requests"), FIELDS, empty="Nothing is waiting.")


@app.command()
def approve(number: GrantId, expires_at: Expiry = None, unmask: Unmask = None, row_filter: RowFilter = None) -> None:
    """Approve a request. --unmask and --row-filter replace what was asked for, and "" stands for none."""
    body = {"expires_at": expires_at, "unmask": unmask and list(filter(None, unmask)), "row_filter": row_filter}
    _print_grant(Client().post(route("access-requests", number, "approve"), body))


@app.command()
def deny(number: GrantId, note: str = "") -> None:
    """Deny a request."""
    _print_grant(Client().post(route("access-requests", number, "deny"), {"note": note}))


@app.command()
def create(
    product: ProductName,
    team: str | None = None,
    user: Annotated[str | None, typer.Option(metavar="EMAIL")] = None,
    reason: str = "",
    expires_at: Expiry = None,
    unmask: Unmask = None,
    row_filter: RowFilter = None,
) -> None:
    """Grant access to a team or one member, without being asked."""
    if (team is None) == (user is None):
        raise typer.BadParameter("Give either --team or --user.")
    body = {"team": team, "user": user, "reason": reason, "expires_at": expires_at}
    scope = {"unmask": unmask, "row_filter": row_filter}
    _print_grant(Client().post(route("products", product, "grants"), body | scope))


@app.command("list")
def list_grants(
    product: Annotated[str | None, typer.Argument()] = None,
    ended: Annotated[bool, typer.Option("--ended", help="The product's ended grants and requests.")] = False,
) -> None:
    """List a product's grants or, with none named, your own and your teams'."""
    if ended and not product:
        raise typer.BadParameter("Name a product with --ended. Your own list already holds those that have ended.")
    grants = Client().each(route("products", product, "grants"), ended=ended) if product else Client().each("/grants")
    print_records(grants, FIELDS, empty="There are no grants.")


@app.command()
def readers(
    product: ProductName,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="List who could read it then. ISO 8601.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Or at any time from this one on.")] = None,
    export: ExportFile = None,
) -> None:
    """List who can read a product and why, or who could in the past and how often they did."""
    client, path = Client(), route("products", product, "readers")
    when: dict[str, object] = {"at": at, "since": since}
    if export is not None:
        export_to(export, path, query={**when, "format": "csv"})
    elif at is None and since is None:
        print_records(client.each(path), ["email", "why"], empty="Nobody can read it.")
    else:
        meta = client.send("GET", path, query={**when, "limit": 1}).json()["meta"]
        if meta["basis"] in CAVEATS:
            warn(CAVEATS[meta["basis"]].format_map(meta))
        found = client.each(path, at=meta["at"], since=since)
        print_records(found, ["email", "why", "reads", "last_read_at"], empty="Nobody could read it.")


@app.command()
def revoke(number: GrantId, note: str = "") -> None:
    """End a grant, or withdraw a request."""
    grant = Client().post(route("grants", number, "revoke"), {"note": note})
    print_result(grant, f"Revoked. {grant['summary']}")


def _print_grant(grant: dict[str, Any]) -> None:
    state = f"waiting for {' and '.join(grant['waiting_for'])}" if grant["waiting_for"] else grant["status"]
    sentence = f"Grant {grant['id']}, on {grant['product']} for {grant['team'] or grant['user']}, is {state}."
    is_limited = grant["status"] == "active" and (grant["unmask"] or grant["row_filter"])
    print_result(grant, f"{sentence} {grant['summary']}" if is_limited else sentence)

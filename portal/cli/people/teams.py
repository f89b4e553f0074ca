from typing import Annotated

import typer

from portal.cli.client import Client, route
from portal.cli.commands import Commands
from portal.cli.output import print_records, print_result

app = Commands("Make and list teams.")

Groups = Annotated[list[str] | None, typer.Option("--oidc-group", help="A single sign-on group. May be repeated.")]
Approval = Annotated[
    bool | None, typer.Option("--require-approval/--no-require-approval", help="Of each deploy, by a second person.")
]


@app.command()
def create(slug: str, description: str = "", groups: Groups = None, approval: Approval = None) -> None:
    """Make a team."""
    body = {"slug": slug, "description": description, "oidc_groups": groups or []}
    team = Client().post("/teams", body | {"requires_approval": bool(approval)})
    print_result(team, f"Made {slug}.")


@app.command()
def change(slug: str, description: str | None = None, groups: Groups = None, approval: Approval = None) -> None:
    """Change a team's settings, or replace its groups. `--oidc-group ""` leaves it with none."""
    body = {"description": description, "oidc_groups": groups and list(filter(None, groups))}
    print_result(Client().patch(route("teams", slug), body | {"requires_approval": approval}), f"Saved {slug}.")


@app.command("list")
def list_teams() -> None:
    """List the teams."""
    teams = Client().each("/teams")
    print_records(teams, ["slug", "description", "members"], empty="There are no teams.")


@app.command()
def delete(slug: str) -> None:
    """Delete a team that owns no product."""
    Client().delete(route("teams", slug))
    print_result({"slug": slug, "deleted": True}, f"Deleted {slug}.")

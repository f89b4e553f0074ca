from typing import Annotated

import typer

from portal.cli.client import Client, route
from portal.cli.output import AsJson, print_records, print_result

app = typer.Typer(help="Make and list teams.", no_args_is_help=True)

Groups = Annotated[list[str] | None, typer.Option("--oidc-group", help="A single sign-on group. May be repeated.")]


@app.command()
def create(slug: str, description: str = "", groups: Groups = None, as_json: AsJson = False) -> None:
    """Make a team."""
    team = Client().post("/teams", {"slug": slug, "description": description, "oidc_groups": groups or []})
    print_result(team, f"Made {slug}.", as_json=as_json)


@app.command()
def change(slug: str, description: str | None = None, groups: Groups = None, as_json: AsJson = False) -> None:
    """Change a team's description, or replace its groups. `--oidc-group ""` leaves it with none."""
    body = {"description": description, "oidc_groups": groups and list(filter(None, groups))}
    print_result(Client().patch(route("teams", slug), body), f"Saved {slug}.", as_json=as_json)


@app.command("list")
def list_teams(as_json: AsJson = False) -> None:
    """List the teams."""
    teams = list(Client().each("/teams"))
    print_records(teams, ["slug", "description", "members"], as_json=as_json, empty="There are no teams.")


@app.command()
def delete(slug: str, as_json: AsJson = False) -> None:
    """Delete a team that owns no product."""
    Client().delete(route("teams", slug))
    print_result({"slug": slug, "deleted": True}, f"Deleted {slug}.", as_json=as_json)

"""The connector registry."""

import json
import sys
from typing import Annotated, Any

import typer

from portal.cli.client import Client, route
from portal.cli.commands import Commands
from portal.cli.output import echo, print_records, print_result, print_table

app = Commands()
connections = app.group("connection", "Register the outside systems that products read from.")

Name = Annotated[str, typer.Argument(help="The connection's name.")]
Teams = Annotated[list[str] | None, typer.Option("--team", help="A team that may use it. Repeat it for several.")]
AllTeams = Annotated[bool, typer.Option("--all-teams", help="Let every team use it, including future ones.")]
_COLORS = {"warning": "yellow", "failed": "red"}
_CONFIG = "A JSON object, or - to read it from standard input, which keeps secrets out of the shell's history."


def _config(text: str) -> dict[str, Any]:
    try:
        config = json.loads(sys.stdin.read() if text == "-" else text)
    except json.JSONDecodeError as error:
        raise typer.BadParameter(f"it is not JSON: {error}", param_hint="--config") from None
    if not isinstance(config, dict):
        raise typer.BadParameter("it must be a JSON object", param_hint="--config")
    return config


@connections.command("create")
def create_connection(
    name: Annotated[str, typer.Option(help="What inputs name in connector_ref.")],
    connector_type: Annotated[str, typer.Option(help="A source that the portal has installed, such as postgres.")],
    config: Annotated[str, typer.Option(help=_CONFIG)],
    classification: Annotated[str, typer.Option(help="The lowest level of a product that reads it.")] = "internal",
    teams: Teams = None,
    all_teams: AllTeams = False,
) -> None:
    """Register a connection. No team may use it without `--team` or `--all-teams`."""
    described = {"name": name, "connector_type": connector_type, "config": _config(config)}
    access = {"classification": classification, "teams": teams or [], "all_teams": all_teams}
    made = Client().post("/connections", described | access)
    sentence = f"Created {name}. Try it with: akili connection test {name}"
    if not teams and not all_teams:
        sentence += (
            f"\nNo team may use it yet. Open it with: akili connection update {name} --team TEAM (or --all-teams)"
        )
    print_result(made, sentence)


@connections.command("update")
def update_connection(
    name: Name,
    config: Annotated[str | None, typer.Option(help=f"Only the keys to change. {_CONFIG}")] = None,
    classification: Annotated[str | None, typer.Option(help="Raising it raises the products that read it.")] = None,
    teams: Teams = None,
    all_teams: AllTeams = False,
    force: Annotated[bool, typer.Option("--force", help="Take it from a team whose live products read it.")] = False,
) -> None:
    """Change a connection, or rotate its secret. `--team ""` closes it to every team."""
    named = [team for team in teams if team] if teams else None
    access = {"classification": classification, "teams": named, "all_teams": all_teams or None}
    changes = {"config": _config(config) if config else None, **access, "force": force}
    print_result(Client().patch(route("connections", name), changes), f"Updated {name}.")


@connections.command("test")
def try_connection(name: Name) -> None:
    """Reach the source now, and show each step with its fix. Exits 1 if one fails."""
    trial = Client().post(route("connections", name, "test"))
    print_result(trial, None if trial["steps"] else trial["message"])
    for step in trial["steps"]:
        echo(f"{step['status']:<8} {step['title']:<15} {step['message']}".rstrip(), color=_COLORS.get(step["status"]))
        if step["fix"]:
            echo(f"{'':<8} {'Fix:':<15} {step['fix']}")
    raise typer.Exit(0 if trial["ok"] else 1)


@connections.command("types")
def list_connector_types() -> None:
    """List the sources that are installed, and how an operator adds others."""
    print_result(found := Client().get("/connector-types"))
    notes = (each["install"] or each["problem"] or ", ".join(each["strategies"]) for each in found)
    rows = ([each["name"], each["label"], each["status"], note] for each, note in zip(found, notes, strict=True))
    print_table(["type", "source", "status", "reads by, or is added by"], rows)


@connections.command("list")
def list_connections() -> None:
    """List the connections, with their health."""
    fields = ["name", "connector_type", "classification", "health"]
    print_records(Client().each("/connections"), fields, empty="No connections.")


@connections.command("get")
def show_connection(name: Name) -> None:
    """Show a connection's settings, and the products that read it."""
    found = Client().get(route("connections", name))
    print_result(found)
    facts = {**found, **(found["config"] or {}), "config": None, "steps": None}.items()
    shown = ((name, ", ".join(it) if isinstance(it, list) else it) for name, it in facts if it or it is False)
    print_table(["setting", "value"], shown)


@connections.command("tables")
def list_tables(name: Name) -> None:
    """List a connection's tables, topics or files."""
    found = Client().get(route("connections", name, "tables"))
    print_records(found, ["name", "kind", "rows"], empty="Nothing that its user may read.")


@connections.command("delete")
def delete_connection(name: Name) -> None:
    """Delete a connection that no live product reads."""
    Client().delete(route("connections", name))
    print_result({"name": name}, f"Deleted {name}.")

"""`akili erase`."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from portal.cli.client import Client, route
from portal.cli.commands import Commands, ProductName
from portal.cli.output import CommandError, echo, print_result, print_table, wants_json

app = Commands()


@app.command()
def erase(
    product: ProductName,
    key: Annotated[str, typer.Option(metavar="COLUMN:VALUE", help="Whose rows to erase.")],
    reason: Annotated[str, typer.Option(help="For the audit log. Leave the person's name out.")] = "",
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="INPUT:COLUMN", help="Where an input has the key, if it cannot be followed."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it would touch.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm what is done where the key cannot be followed.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return when no file or store holds the rows.")] = False,
) -> None:
    """Erase a person's rows from a product, its history, its stores and the products below it."""
    for option, given in (("--key", key), *(("--input", each) for each in inputs or ())):
        if not all(given.partition(":")):
            raise typer.BadParameter("Give two parts, with a colon between them.", param_hint=option)
    if not (reason.strip() or dry_run):
        raise typer.BadParameter("An erasure needs a reason.", param_hint="--reason")
    client, path = Client(), route("products", product, "erasures")
    body = {"key": key, "inputs": dict(each.split(":", 1) for each in inputs or ())}
    preview = client.post(f"{path}/preview", body)
    _print_preview(preview)
    if dry_run:
        print_result(preview, "Nothing was erased.")
        return
    is_asked = sys.stdin.isatty() and not wants_json()
    if not yes and (not typer.confirm("Erase for good?") if is_asked else preview["to_confirm"]):
        lost = f"The key cannot be followed into {', '.join(preview['to_confirm'])}. Pass --yes to confirm."
        raise CommandError(f"Nothing was erased. {'' if is_asked else lost}".strip())
    erasure = client.post(path, body | {"reason": reason, "confirm": preview["to_confirm"]})
    if not wait:
        print_result(erasure, f"Erasure {erasure['id']} has begun. Its receipt will be in the audit log.")
        return
    erasure = _wait_for(client, erasure)
    print_result(erasure, f"Erasure {erasure['id']} is done. Its receipt is in the audit log.")


def _print_preview(preview: Mapping[str, Any]) -> None:
    rows = [
        (each["name"], each["action"], ", ".join(each["columns"] or ()), each["rows"], ", ".join(each["stores"]))
        for each in preview["targets"]
    ]
    print_table(("where", "action", "key in", "rows in files", "stores"), rows)
    for each in preview["targets"]:
        if each["name"] in preview["to_confirm"] and each["note"]:
            echo(f"{each['name']}: {each['note']}", color="yellow")
    for warning in preview["warnings"]:
        echo(warning, color="yellow")
    for title, lines in (("Also cleared", preview["also_cleared"]), ("Not reached", preview["not_reached"])):
        echo("\n  ".join([f"{title}:", *lines]))


def _wait_for(client: Client, started: Mapping[str, Any]) -> Any:
    told = {""}

    def is_done(erasure: Mapping[str, Any]) -> bool:
        if erasure["waiting_for"] not in told:
            told.add(erasure["waiting_for"])
            echo(f"Waiting: {erasure['waiting_for']}", err=True)
        return bool(erasure["finished_at"])

    return client.poll(route("erasures", started["id"]), until=is_done)

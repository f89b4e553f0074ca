"""`akili init --connection`: a product for each of a database's tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from engine.wording import counted
from portal.cli.client import Client, route
from portal.cli.folders import is_taken, write_files
from portal.cli.output import CommandError, echo, print_result

if TYPE_CHECKING:
    from engine.scaffold.proposal import ProductIdentity


def init_from_tables(
    folder: Path,
    identity: "ProductIdentity",
    connection: str,
    *,
    tables: Sequence[str],
    schema: str | None,
    timezone: str | None,
) -> None:
    """One named table becomes the folder itself. Otherwise each gets a folder in it, unless it has one already."""
    from engine.scaffold.from_data import product_names

    client, path = Client(), route("connections", connection)
    chosen = _choose(client.get(f"{path}/tables"), tables, schema)
    is_single = len(tables) == 1
    names = dict.fromkeys(chosen, identity.name) if is_single else product_names(chosen)
    written, kept, failed, zoneless = [], [], [], []
    for table, name in names.items():
        if is_taken(target := folder if is_single else folder / name):
            kept.append(name)
            continue
        body = {"table": table, "key": chosen[table]["key"], "name": name, "timezone": timezone or "UTC"}
        try:
            files = client.post(f"{path}/proposals", body | {"domain": identity.domain, "owner": identity.owner})[
                "files"
            ]
        except CommandError as failure:
            if failure.problem.get("status") != 409 or is_single:  # the other tables would fare no better
                raise
            failed.append({"table": table, "error": str(failure)})
            echo(f"{table} was left out. {failure}", color="red", err=True)
            continue
        write_files(target, files)
        written.append({"name": name, "table": table, "path": str(target), "files": sorted(files)})
        echo(f"{target}: {table}{'' if chosen[table]['key'] else ', which has no key, so a column numbers its rows'}")
        if not timezone and "timezone: UTC" in files["inputs.yaml"]:
            zoneless.append(name)

    lines = [f"Wrote {counted(len(written), 'product')}. Deploy and run with: akili deploy {folder} --run"]
    if kept:
        lines.append(f"Left as they were: {counted(len(kept), 'folder')} of the same name.")
    if zoneless:
        count = counted(len(zoneless), "table")
        lines.append(f"Times with no zone, in {count}, are taken as UTC. If they are local, give --timezone.")
    print_result({"path": str(folder), "products": written, "kept": kept, "failed": failed}, "\n".join(lines))
    if failed:
        raise typer.Exit(1)


def _choose(listed: list[dict[str, Any]], tables: Sequence[str], schema: str | None) -> dict[str, dict[str, Any]]:
    """Views are taken only by name. A table's name needs its schema only if two have it."""
    from engine.manifests import suggest

    by_name = {each["name"]: each for each in listed}
    if schema:
        schemas = sorted({name.rpartition(".")[0] for name in by_name} - {""})
        if schema not in schemas:
            advice = suggest(schema, schemas, "Leave out --schema to take all of its tables.")
            raise CommandError(f"The connection has no schema {schema} with a table that it may read. {advice}")
        by_name = {name: each for name, each in by_name.items() if name.rpartition(".")[0] == schema}
    chosen = {} if tables else {name: each for name, each in by_name.items() if each["kind"] == "table"}
    for table in tables:
        matches = [table] if table in by_name else [name for name in by_name if name.rpartition(".")[2] == table]
        if len(matches) > 1:
            raise CommandError(f"{table} could be {' or '.join(matches)}. Say which.")
        if not matches:
            raise CommandError(f"The connection has no table {table} that it may read. {suggest(table, by_name, '')}")
        chosen[matches[0]] = by_name[matches[0]]
    if not chosen:
        raise CommandError("The connection has no table that it may read.")
    return chosen

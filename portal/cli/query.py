"""Reading published rows: `akili query`, `queries`, `export`, `snapshots` and `stores`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from portal.cli.client import Client, route
from portal.cli.commands import Commands, ProductName
from portal.cli.downloads import download
from portal.cli.output import print_records, print_result, print_table, warn

app = Commands()


@app.command()
def query(
    sql: Annotated[str, typer.Argument(help="One SELECT. Name products with `_` for `-`.")],
    output: Annotated[Path | None, typer.Option(help="Write every row to this .csv, .xlsx or .parquet file.")] = None,
    view_as: Annotated[str | None, typer.Option(help="For owners: see what this member or team would.")] = None,
    preview: Annotated[
        str | None, typer.Option(metavar="ID", help="Read this preview's rows where it has them. A link will do.")
    ] = None,
) -> None:
    """Run SQL over published products."""
    preview = preview and preview.partition("#")[0].rpartition("/previews/")[2].partition("/")[0]
    path, body = route("previews", preview, "query") if preview else "/query", {"sql": sql, "view_as": view_as}
    if output:
        download(output, "POST", path, json={**body, "format": _format(output)})
        return
    answer = Client().send("POST", path, json=body).json()
    print_result(answer["data"])
    cells = (
        [v if isinstance(v, str | None) else json.dumps(v, ensure_ascii=False) for v in row.values()]
        for row in answer["data"]
    )
    print_table(answer["meta"]["columns"], cells)
    for name, read in answer["meta"]["products"].items():
        if preview:
            warn(f"{name} was read from production: the preview has no rows for it.")
        if read["stale"]:
            published_at = read["published_at"]
            state = f"is stale: these rows are from {published_at}" if published_at else "has published nothing yet"
            warn(f"{name} {state}. `akili why {name.replace('_', '-')}` explains.", color="yellow")
        if read.get("row_filtered"):
            warn(f"A row filter keeps this to some rows of {name}.")
        if masked := read.get("masked_columns"):
            warn(f"Masked in {name}: {', '.join(masked)}.")
    for release in answer["meta"].get("releases", ()):
        warn(f"{release['summary']}: {release['reason']}", color="yellow")


@app.command()
def queries(
    cancel: Annotated[str | None, typer.Option(metavar="ID", help="End this query or download.")] = None,
) -> None:
    """List the queries and downloads that run or wait."""
    if cancel:
        print_result(Client().post(route("queries", cancel, "cancel")), "Cancelled the query.")
        return
    fields = ["id", "state", "kind", "member", "products", "asked_at"]
    print_records(Client().each("/queries"), fields, empty="No query is running or waiting.")


@app.command()
def export(
    product: ProductName,
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx or .parquet file to write.")],
    as_of: Annotated[str | None, typer.Option(help="A snapshot id, a date or a time.")] = None,
) -> None:
    """Download all of a product's rows."""
    download(file, "GET", route("products", product, "data"), query={"format": _format(file), "as_of": as_of})


@app.command()
def snapshots(product: ProductName, limit: Annotated[int, typer.Option(min=1, max=100)] = 20) -> None:
    """List a product's snapshots, newest first."""
    found = Client().get(route("products", product, "snapshots"), limit=limit)
    fields = ["snapshot_id", "published_at", "version", "rows", "run_id"]
    print_records(found, fields, empty=f"{product} has published nothing yet.")


@app.command()
def stores(
    product: ProductName,
    rebuild: Annotated[
        str | None, typer.Option(metavar="STORE", help="First load this store afresh from the lake.")
    ] = None,
) -> None:
    """Show the state of a product's stores."""
    client, path = Client(), route("products", product, "stores")
    if rebuild:
        client.post(path + route(rebuild, "rebuild"))
    found = client.poll(path, until=lambda stores: not rebuild or all(each["state"] != "behind" for each in stores))
    fields = ["type", "state", "published_at", "error"]
    print_records(found, fields, empty=f"{product} is in the lake only.")
    if any(each["state"] in ("down", "failed") for each in found):
        raise typer.Exit(1)


def _format(file: Path) -> str:
    if file.suffix.lower() not in (".csv", ".xlsx", ".parquet"):
        raise typer.BadParameter(f"{file.name} must end in .csv, .xlsx or .parquet.")
    return file.suffix.lower()[1:]

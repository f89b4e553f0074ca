"""Uploading, running and backfilling products, and following their runs."""

import sys
from collections.abc import Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from portal.cli.client import Client, route
from portal.cli.commands import Commands, ProductName
from portal.cli.downloads import download
from portal.cli.output import echo, print_records, print_result, wants_json, warn
from portal.cli.wait import (
    exit_unless_succeeded,
    follow_runs,
    print_left_out,
    print_run,
    wait_for_backfill,
    wait_for_run,
)

app = Commands()
runs = app.group("runs", "List, inspect and cancel runs.")
dead_letters = app.group("dead-letters", "Runs that used up their retries.")

RunId = Annotated[int, typer.Argument(metavar="RUN", help="The run's number.")]
Wait = Annotated[bool, typer.Option("--wait", help="Return once it has ended, and each store is current or down.")]
Limit = Annotated[int, typer.Option(min=1, help="The most to show.")]

_DAY = ["%Y-%m-%d"]
_COLUMNS = ["id", "product", "partition", "status", "trigger", "rows", "mode", "created_at", "summary"]


@app.command()
def upload(
    product: ProductName,
    input_id: Annotated[str, typer.Argument(metavar="INPUT", help="The id of a file_upload input.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, readable=True)],
    wait: Wait = False,
) -> None:
    """Send a workbook, or a CSV, JSON or Parquet file, to a product's input. It may be gzipped or zipped."""
    client, path = Client(), route("products", product, "inputs", input_id, "uploads")
    quiet = wants_json() or not sys.stderr.isatty()
    with typer.progressbar(length=file.stat().st_size, label=file.name, file=sys.stderr, hidden=quiet) as bar:
        uploaded = client.upload(path, file, progress=bar.update)
    if uploaded["run"] and wait:
        wait_for_run(client, uploaded["run"])
        # A run can succeed without the file: on its input's fallback, or on other files that were folded into it.
        if (stored := client.get(path + route(uploaded["id"])))["status"] == "rejected":
            warn(f"{file.name} was rejected. {stored['error'] or ''}", color="red")
            raise typer.Exit(1)
    elif uploaded["run"]:
        _report_started(client, uploaded["run"], wait=wait)
    else:
        print_result(uploaded, f"The file is stored, and the next run of {product} will read it.")


@app.command()
def run(
    products: Annotated[list[str], typer.Argument(metavar="PRODUCT...", help="Each a name, or domain.name.")],
    wait: Wait = False,
    partition: Annotated[datetime | None, typer.Option(formats=_DAY, help="The one day to run.")] = None,
    upstream: Annotated[bool, typer.Option("--upstream", help="Also run all that they read.")] = False,
    downstream: Annotated[bool, typer.Option("--downstream", help="Also run all that reads them.")] = False,
) -> None:
    """Run products now, each after those above it."""
    is_single = len(products) == 1 and not (upstream or downstream)
    if partition and not is_single:
        raise typer.BadParameter("It is for one product. The days below it follow.", param_hint="--partition")
    client = Client()
    if is_single:
        body = {"partition": partition and str(partition.date())}
        _report_started(client, client.post(route("products", products[0], "run"), body), wait=wait)
        return
    started = client.post("/runs", {"products": products, "upstream": upstream, "downstream": downstream})
    print_left_out(started["left_out"])
    if wait:
        runs = follow_runs(client, [each["id"] for each in started["runs"]])
        print_result({**started, "runs": runs})
        exit_unless_succeeded(runs)
    else:
        print_result(started, "\n".join(_describe_started(client, each) for each in started["runs"]))


@app.command()
def backfill(
    product: ProductName,
    first: Annotated[datetime, typer.Argument(metavar="FROM", formats=_DAY)],
    last: Annotated[datetime, typer.Argument(metavar="TO", formats=_DAY)],
    wait: Wait = False,
) -> None:
    """Run each day of a range, both ends included."""
    client = Client()
    started = client.post(route("products", product, "backfills"), {"from": str(first.date()), "to": str(last.date())})
    if wait:
        wait_for_backfill(client, product, started)
    else:
        print_result(started, f"Backfill {started['id']} will run {started['total']:,} days.")


@app.command()
def restore_snapshot(
    product: ProductName,
    snapshot: Annotated[int, typer.Argument(help="The id of a snapshot that the product published.")],
    keep_uploads: Annotated[
        bool, typer.Option("--keep-uploads", help="Do not withdraw the files uploaded since.")
    ] = False,
    wait: Wait = False,
) -> None:
    """Check an earlier snapshot, publish it anew, and run everything below again."""
    client = Client()
    started = client.post(
        route("products", product, "restore"), {"snapshot_id": snapshot, "keep_uploads": keep_uploads}
    )
    if withdrawn := started["withdrawn_uploads"]:
        echo(f"Withdrew the uploads that came after it: {', '.join(map(str, withdrawn))}.")
    _report_started(client, started, wait=wait)


@app.command()
def release(
    product: ProductName,
    reason: Annotated[str, typer.Option(help="Why the rows are fit to publish. Every member can read it.")],
    partition: Annotated[datetime | None, typer.Option(formats=_DAY, help="Which day, if several are held.")] = None,
    wait: Wait = False,
) -> None:
    """Publish, once, the rows that a failed check held back."""
    client, body = Client(), {"reason": reason, "partition": partition and str(partition.date())}
    _report_started(client, client.post(route("products", product, "release"), body), wait=wait)


@runs.command("list")
def list_runs(
    product: Annotated[str | None, typer.Argument(help="Without it, every product's.")] = None,
    status: Annotated[str | None, typer.Option(help="Only runs with this status.")] = None,
    limit: Limit = 20,
) -> None:
    """List runs, newest first."""
    found = Client().each(route("products", product, "runs") if product else "/runs", status=status)
    print_records(islice(found, limit), _COLUMNS, empty="There are no runs.")


@runs.command()
def show(run_id: RunId, wait: Wait = False) -> None:
    """Show a run's outcome, its failed checks and its log."""
    client = Client()
    found = client.get(route("runs", run_id))
    if wait:
        wait_for_run(client, found)
    else:
        print_result(found)
        print_run(found)
        if found["log"]:
            echo(found["log"])


@runs.command()
def failing_rows(
    run_id: RunId,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Parquet if it ends in .parquet, and otherwise CSV.")],
    check: Annotated[str | None, typer.Option(help="Which check, if several failed.")] = None,
) -> None:
    """Download every row that failed a run's blocking check."""
    query = {"check": check, "format": "parquet" if file.suffix.lower() == ".parquet" else "csv"}
    download(file, "GET", route("runs", run_id, "failing-rows"), query=query)


@runs.command()
def cancel(run_id: RunId) -> None:
    """Stop a run. It publishes nothing."""
    run = Client().post(route("runs", run_id, "cancel"))
    said = "is cancelled" if run["finished_at"] else "will stop within seconds, and publish nothing"
    print_result(run, f"Run {run_id} {said}.")


@runs.command()
def cancel_backfill(backfill_id: Annotated[int, typer.Argument(metavar="BACKFILL")]) -> None:
    """Stop the days of a backfill that are still to run."""
    cancelled = Client().post(route("backfills", backfill_id, "cancel"))
    print_result(cancelled, f"Backfill {backfill_id} is cancelled.")


@dead_letters.command("list")
def list_dead_letters(limit: Limit = 20) -> None:
    """List those that are open."""
    found = islice(Client().each("/dead-letters"), limit)
    columns = ["id", "product", "partition", "finished_at", "error"]
    print_records(found, columns, empty="There are no open dead letters.")


@dead_letters.command()
def replay(run_id: RunId, wait: Wait = False) -> None:
    """Start its work again, as a new run."""
    client = Client()
    _report_started(client, client.post(route("dead-letters", run_id, "replay")), wait=wait)


@dead_letters.command()
def acknowledge(run_id: RunId) -> None:
    """Close it without running anything."""
    closed = Client().post(route("dead-letters", run_id, "acknowledge"))
    print_result(closed, f"Run {run_id} is acknowledged.")


def _report_started(client: Client, started: Mapping[str, Any], *, wait: bool) -> None:
    if wait:
        wait_for_run(client, started)
    else:
        print_result(started, _describe_started(client, started))


def _describe_started(client: Client, run: Mapping[str, Any]) -> str:
    return f"Run {run['id']} of {run['product']} is {run['status']}: {client.url}{run['url']}"

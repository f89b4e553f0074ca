"""`--wait`: follows a run or a backfill to its end, and exits 1 unless all of it succeeded."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import typer

from engine.wording import counted
from portal.cli.client import Client, route
from portal.cli.output import echo, print_result

_COLORS = {"succeeded": "green", "failed": "red", "check_failed": "red", "skipped": "yellow"}


def wait_for_run(client: Client, started: Mapping[str, Any]) -> None:
    runs = follow_runs(client, [started["id"]])
    print_result(runs[-1])
    exit_unless_succeeded(runs)


def follow_runs(client: Client, run_ids: Iterable[int]) -> list[Any]:
    """Print each run as it ends, after the runs of other days that it split into.

    A run that waits for one of these that has failed is left waiting: its input's timeout may be hours away.
    """
    ended, failed = [], set[str]()
    for run_id in run_ids:
        run = _poll_until_ended(client, run_id, unless_waiting_for=failed)
        days = [*(_poll_until_ended(client, other, unless_waiting_for=failed) for other in run["other_days"]), run]
        if any(each["status"] in ("failed", "waiting") for each in days):
            failed.add(run["product"])
        if any(each["snapshot_id"] for each in days):
            _await_stores(client, f"{run['domain']}.{run['product']}")
        for each in days:
            print_run(each)
        ended += days
    return ended


def exit_unless_succeeded(runs: Iterable[Mapping[str, Any]]) -> None:
    if any(each["status"] != "succeeded" for each in runs):
        raise typer.Exit(1)


def print_left_out(reasons: Iterable[str]) -> None:
    for reason in reasons:
        echo(f"Not started: {reason}", color="yellow")


def wait_for_backfill(client: Client, product: str, started: Mapping[str, Any]) -> None:
    backfill = client.poll(route("backfills", started["id"]), until=lambda data: data["status"] != "running")
    _await_stores(client, product)
    print_result(backfill)
    counts = ", ".join(f"{count:,} {status}" for status, count in sorted(backfill["counts"].items()))
    echo(f"Backfill {backfill['id']} has ended: {counts}.", color=_COLORS.get(backfill["status"]))
    if backfill["status"] != "succeeded":
        raise typer.Exit(1)


def print_run(run: Mapping[str, Any]) -> None:
    day = f" for {run['partition']}" if run["partition"] else ""
    rows = f", {counted(run['rows'], 'row')} published" if run["snapshot_id"] else ""
    echo(f"Run {run['id']} of {run['product']}{day}: {run['status']}{rows}.", color=_COLORS.get(run["status"]))
    mode = run["mode_summary"] if run["snapshot_id"] else None
    for line in [mode, run["error"] or run["summary"], *(pin["detail"] for pin in run["inputs"])]:
        if line:
            echo(f"  {line}")
    for check in run["checks"]:
        if not check["passed"]:
            found = filter(None, [check["severity"], check["name"], check["message"]])
            echo(f"  {': '.join(found)}", color="red" if check["severity"] == "error" else "yellow")


def _poll_until_ended(client: Client, run_id: int, *, unless_waiting_for: Collection[str]) -> Any:
    told = {""}

    def has_ended(run: Mapping[str, Any]) -> bool:
        if any(wait["input"] in unless_waiting_for and not wait["optional"] for wait in run["waiting_for"]):
            return True
        if not run["finished_at"] and (note := run["error"] or run["summary"]) not in told:
            told.add(note)
            deadlines = (f" Until {wait['until']}, then {wait['fallback']}." for wait in run["waiting_for"])
            echo(note + "".join(deadlines), err=True)
        return bool(run["finished_at"])

    return client.poll(route("runs", run_id), until=has_ended)


def _await_stores(client: Client, product: str) -> None:
    path = route("products", product, "stores")
    for store in client.poll(path, until=lambda stores: all(each["state"] != "behind" for each in stores)):
        if store["state"] in ("down", "failed"):
            sentence = f"The {store['type']} store is not current ({store['state']}). {store['error'] or ''}"
            echo(sentence, color="yellow", err=True)

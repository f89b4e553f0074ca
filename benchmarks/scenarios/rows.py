"""Releasing, reading, masking and erasing rows."""

import asyncio
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import mcp

from benchmarks.data.routes import Portal, Work
from benchmarks.scenarios.clinic import COLUMNS, product, visits_file


def held_rows(portal: Portal, name: str, size: int) -> Iterator[Work]:
    from tests.support.products import check

    portal.deploy(product(name, checks=[check("completeness", column="fee", threshold=1)]))
    starts, out = itertools.count(step=7), portal.folder / "failing.csv"

    def hold() -> None:
        portal.upload(name, visits_file(portal, size, next(starts)))

    def last_run() -> dict[str, object]:
        return portal.api.get(f"/products/{name}/runs", limit=1)[0]

    hold()
    path = f"/runs/{last_run()['id']}/failing-rows"
    yield portal.reading("the rows that failed a check", path, path, f"runs failing-rows {last_run()['id']} {out}")
    yield Work(
        "releasing held rows",
        before=hold,
        check=lambda: last_run()["status"] == "succeeded",
        page=lambda: portal.submit(f"/runs/{last_run()['id']}/release", reason="Free visits."),
        api=lambda: portal.api.post(f"/products/{name}/release", {"reason": "Free visits."}),
        command=lambda: portal.command("release", name, "--reason", "Free visits.", "--wait"),
    )


def reading_rows(portal: Portal, name: str, size: int) -> Iterator[Work]:
    scd = {"type": "lookup", "config": {"history_mode": "type_2", "tracked_columns": ["fee"]}}
    portal.deploy(product(name, endpoints=[scd]))
    for start in (0, size // 3):
        portal.upload(name, visits_file(portal, size, start))
    portal.settle(name)
    page, api, out = f"/products/sales/{name}", f"/products/{name}", portal.folder / "rows.xlsx"
    first = portal.api.get(f"{api}/snapshots")[-1]["snapshot_id"]
    yield portal.reading("the rows that changed", f"{page}/history/changes", f"{api}/changes?from={first}", shows="add")
    yield Work("a query by `akili mcp`, with its start", command=lambda: asyncio.run(ask_mcp(portal, f"FROM {name}")))
    yield portal.reading("rows as a workbook", f"{page}/rows.xlsx", f"{api}/data?format=xlsx", f"export {name} {out}")
    yield querying(
        portal, "a query of `product@history`", f'SELECT is_current, count(*) FROM "{name}@history" GROUP BY 1'
    )

    def preview_upload() -> None:
        path = portal.submit(f"{page}/upload?input=rows", file=(file.name, file.read_bytes()))
        while b"Load it" not in (shown := portal.page(path)):
            assert b"hx-trigger" in shown, shown
            time.sleep(0.05)

    file = visits_file(portal, size, size // 2)
    yield Work("what an upload would do", page=preview_upload)


async def ask_mcp(portal: Portal, sql: str) -> None:
    home = {"AKILI_HOME": str(portal.running.home)}
    server = mcp.StdioServerParameters(command=sys.executable, args=["-m", "portal.cli", "mcp"], env=home)
    async with mcp.Client(server) as client:
        assert not (await client.call_tool("query", {"sql": sql})).is_error


def querying(portal: Portal, title: str, sql: str, **steps: Callable) -> Work:
    return Work(
        title,
        **steps,
        page=lambda: portal.submit("/workbench", sql=sql),
        api=lambda: portal.api.post("/query", {"sql": sql}),
        command=lambda: portal.command("query", sql),
        port=lambda: portal.port(sql),
    )


def masks_and_erasure(portal: Portal, name: str, size: int) -> Iterator[Work]:
    masked = COLUMNS | {"patient": {"type": "string", "mask": "hash"}, "note": {"type": "string", "mask": "redact"}}
    portal.deploy(product(name, columns=masked, classification="confidential"))
    portal.upload(name, visits_file(portal, size))
    reader, page = portal.as_new_member("viewer"), f"/products/sales/{name}"
    portal.api.post(f"/products/{name}/grants", {"user": reader.email, "row_filter": "fee < 1000"})
    sql = f"SELECT clinic, count(DISTINCT patient) AS patients FROM {name} GROUP BY 1"
    yield querying(reader, "a masked query, first read", sql, before=portal.forget_masked_copies)
    yield querying(reader, "a masked query", sql)
    yield reader.reading("a page of masked rows", f"{page}/rows", f"/products/{name}/data", shows="[REDACTED]")

    patients, reason = [], "Ticket 7"

    def erase_by_page(**fields: str) -> None:
        portal.submit(f"{page}/history/erasures/new", column="patient", key=patients[-1], reason=reason, **fields)

    def erase_by_api(path: str, **fields: str) -> None:
        portal.api.post(f"/products/{name}/erasures{path}", {"key": f"patient:{patients[-1]}", **fields})

    def erase_by_command(*options: str) -> None:
        portal.command("erase", name, "--key", f"patient:{patients[-1]}", *options)

    def choose() -> None:
        patients.append(f"p{len(patients)}@example.org")

    yield Work(
        "an erasure's dry run",
        before=choose,
        page=erase_by_page,
        api=partial(erase_by_api, "/preview"),
        command=partial(erase_by_command, "--dry-run"),
    )
    yield Work(
        "an erasure",
        before=choose,
        check=lambda: not portal.count(f"{name} WHERE patient = '{patients[-1]}'"),
        page=partial(erase_by_page, erase="1"),
        api=partial(erase_by_api, "", reason=reason),
        command=partial(erase_by_command, "--reason", reason, "--wait"),
    )

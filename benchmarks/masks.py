"""A masked and filtered read, against the owner's plain read of the same rows.

The table is TPC-H's `orders` at scale factor 1, with three masks. The reader's filter keeps four rows in five.
Their first read copies the columns that it needs through the policy, and is timed by itself.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

import django

from benchmarks import costs, harness
from benchmarks.data import tpch
from benchmarks.harness import ReportRow, measure
from engine.range_cache import RangeCache
from portal.cli.client import Client, route
from portal.cli.login import Login
from tests.support.stack import LocalStack

MASKS = {"o_custkey": "hash", "o_clerk": "last_four", "o_comment": "redact"}
ROW_FILTER = "o_orderpriority <> '5-LOW'"
TOTALS = "SELECT o_orderstatus, count(*) AS n, sum(o_totalprice) AS total FROM orders {} GROUP BY 1 ORDER BY 1"
CUSTOMERS = "SELECT count(DISTINCT o_custkey) AS customers FROM orders {}"
TARGET = "0.67x"


def publish(running: LocalStack, api: Client, scale: float) -> Client:
    """Returns the masked reader's client."""
    from tests.support.products import product, upload_input

    file = tpch.table("orders", scale)
    columns = {
        name: {"type": kind, "mask": MASKS[name]} if name in MASKS else kind
        for name, kind in tpch.columns(file).items()
    }
    options = {"inputs": [upload_input(format="parquet")], "endpoints": ["lookup"], "classification": "confidential"}
    harness.deploy(running, product("orders", columns=columns, **options))
    costs.upload(api, "orders", file)
    assert running.akili("run", "orders", "--wait").code == 0  # which waits for the store
    costs.put_off_statistics()
    email = api.post("/members", {"email": "reader@example.com", "role": "viewer", "service": True})["email"]
    api.post("/products/orders/grants", {"user": email, "row_filter": ROW_FILTER})
    return Client(Login(running.url, api.post(route("members", email, "tokens"), {"name": "reading"})["token"]))


def compare(owner: Client, reader: Client, repeat: int) -> Iterator[ReportRow]:
    from django.conf import settings

    def row(title: str, read: Callable[[Client], object], times: int = 3 * repeat) -> ReportRow:
        read(owner), read(reader)
        masked, plain = (measure(partial(read, client), repeat=times, here=False) for client in (reader, owner))
        return ReportRow(title, masked, "plain", plain, TARGET)

    def query(sql: str, client: Client) -> object:
        return client.post("/query", {"sql": sql.format(f"WHERE {ROW_FILTER}" if client is owner else "")})

    def get(path: str, client: Client, **params: object) -> object:
        return client.send("GET", f"/products/orders/{path}", query=params).data

    def forget_copies() -> None:
        RangeCache(settings.LAKE_SCRATCH).remove_unused(since=datetime.now(UTC))

    for title, sql in (("totals by status", TOTALS), ("distinct values of a hashed column", CUSTOMERS)):
        assert query(sql, reader) == query(sql, owner)
        yield row(title, partial(query, sql))
    yield row("a page of rows", partial(get, "data"))
    yield row("every row, as Parquet", partial(get, "data", format="parquet"), repeat)
    yield row("a lookup by key", partial(get, "latest", filter="o_orderkey:7"), 50)
    for title, read in (("totals", partial(query, TOTALS)), ("a page of rows", partial(get, "data"))):
        first = measure(partial(read, reader), repeat=repeat, before=forget_copies, here=False)
        yield ReportRow(
            f"{title}, as the first read", first, "plain", measure(partial(read, owner), here=False), TARGET
        )


def main() -> None:
    given = harness.options(__doc__)
    with harness.stack() as (running, api):
        django.setup()
        reader = publish(running, api, given.scale)
        harness.wait_until_idle()
        harness.report(f"Masked reads, at scale factor {given.scale:g}", list(compare(api, reader, given.repeat)))


if __name__ == "__main__":
    main()

"""Erasing one customer, from two tables that are ten times apart in size.

The table is TPC-H's `orders`, with a lookup store and a total for each customer below it. A customer's orders lie
all over it, so nearly every file is rewritten. Each go erases another customer, and is timed until the receipt.
"""

import time
from collections.abc import Iterator
from functools import partial

import django
from django.db import connection

from benchmarks import costs, harness
from benchmarks.data import tpch
from portal.cli.client import Client, route
from tests.support.stack import LocalStack

TOTALS = "SELECT o_custkey, count(*) AS orders FROM {} GROUP BY o_custkey"


def erase(api: Client, name: str, customer: int) -> None:
    asked = api.post(route("products", name, "erasures"), {"key": f"o_custkey:{customer}", "reason": "A benchmark."})
    is_open = "SELECT FROM erasure_erasure WHERE id = %s AND finished_at IS NULL"
    with connection.cursor() as cursor:
        while cursor.execute(is_open, [asked["id"]]).rowcount:
            time.sleep(0.02)


def measure(running: LocalStack, api: Client, name: str, scale: float, repeat: int) -> Iterator[costs.Row]:
    from tests.support.products import product, upload_input

    file, meter = tpch.table("orders", scale), costs.stack_meter(running)
    totals = {"inputs": [name], "columns": {"o_custkey": "integer", "orders": "integer"}, "sql": TOTALS.format(name)}
    orders = product(name, columns=tpch.columns(file), inputs=[upload_input(format="parquet")], endpoints=["lookup"])
    harness.deploy(running, orders, product(f"{name}-totals", **totals))
    costs.upload(api, name, file)
    assert running.akili("run", name, "--wait").code == 0  # which waits for the store
    harness.await_runs()

    def digests(where: str = "") -> list[str]:
        return [costs.digest(api, f"{table} {where}", ["o_custkey"]) for table in (name, f"{name}_totals")]

    size = f"{api.post('/query', {'sql': f'SELECT count(*) AS n FROM {name}'})[0]['n']:,} rows"
    first = api.post("/query", {"sql": f"SELECT o_custkey FROM {name}_totals ORDER BY 1 LIMIT {repeat}"})
    customers = [row["o_custkey"] for row in first]
    others, preview = digests(f"WHERE o_custkey > {customers[-1]}"), route("products", name, "erasures", "preview")
    harness.wait_until_idle()
    dry_runs = (partial(api.post, preview, {"key": f"o_custkey:{each}"}) for each in customers)
    yield f"{size}: a dry run", meter.measure(dry_runs), ""
    erased = meter.measure(partial(erase, api, name, each) for each in customers)
    assert digests() == others
    yield f"{size}: an erasure", erased, ""


def main() -> None:
    given = harness.options(__doc__)
    with harness.stack(**costs.PATIENT) as (running, api):
        django.setup()
        sizes = {"small": given.scale / 10, "large": given.scale}
        rows = [row for name, scale in sizes.items() for row in measure(running, api, name, scale, given.repeat)]
        costs.report(f"Erasure, at scale factors {given.scale / 10:g} and {given.scale:g}", rows)


if __name__ == "__main__":
    main()

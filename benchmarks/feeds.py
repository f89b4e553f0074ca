"""A feed of small changes: what one append writes, and how fast the table reads after a thousand appends or merges."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import django
from django.db import connection

from benchmarks import costs, harness
from benchmarks.costs import Row
from benchmarks.data import sales
from engine import duck
from portal.cli.client import Client, route
from tests.support.stack import LocalStack

CHANGES_BETWEEN_UPKEEP = 60  # a change a minute, and upkeep hourly

rows = partial(sales.rows, each_day=10_000)


def appends(running: LocalStack, api: Client, folder: Path, count: int, repeat: int) -> Row:
    name = f"appended{count}"
    harness.deploy(running, sales.product(name, keyed=False))
    costs.upload(api, name, sales.write(folder / "all.parquet", rows(f"range({count})")))
    starts = range(count, count + 100 * repeat, 100)
    files = (sales.write(folder / "more.parquet", rows(f"range({start}, {start + 100})")) for start in starts)
    cost = costs.stack_meter(running).measure(partial(costs.upload, api, name, file) for file in files)
    [(expected,)] = duck.connect().sql(costs.digest_sql(rows(f"range({starts.stop})"), sales.COLUMNS)).fetchall()
    assert costs.digest(api, name, sales.COLUMNS) == expected
    return f"100 rows appended to {count:,}, with no key", cost, "target: under 200 kB"


def run_upkeep() -> None:
    from products.serving.tasks import maintain_table

    with connection.cursor() as cursor:
        cursor.execute("UPDATE serving_upkeep SET due_at = now(), tended_at = NULL")
        maintain_table.wake_due()
        while cursor.execute("SELECT FROM serving_upkeep WHERE tended_at IS NULL AND error = '' LIMIT 1").rowcount:
            time.sleep(0.05)
        assert not cursor.execute("SELECT FROM serving_upkeep WHERE error <> ''").rowcount


def worn_reads(running: LocalStack, api: Client, folder: Path, count: int, changes: int, repeat: int) -> Iterator[Row]:
    """Each change is a run of its own. The table is read as the last one left it, with no upkeep in between."""
    feeds, meter = {"appends": False, "merges": True}, costs.stack_meter(running)
    harness.deploy(running, *(sales.product(name, keyed=keyed) for name, keyed in feeds.items()))
    for name in feeds:
        costs.upload(api, name, sales.write(folder / "all.parquet", rows(f"range({count})")))
    for done in range(1, changes + 1):
        ids = {
            "appends": f"range({count + 100 * (done - 1)}, {count + 100 * done})",
            "merges": f"(SELECT DISTINCT (hash(range + {100 * done}) % {count})::BIGINT FROM range(100))",
        }
        for name in feeds:
            file = sales.write(folder / "change.parquet", rows(ids[name], edition=done))
            api.upload(route("products", name, "inputs", "rows", "uploads"), file)
        harness.await_runs()
        if done % 10 == 0:
            costs.put_off_statistics()
        for name in feeds if done in (changes // 10, changes) else ():
            harness.deploy(running, fresh_copy(name, copy := f"{name}{done}"))
            api.post(route("products", copy, "run"))
            harness.await_runs()
            assert costs.digest(api, name, sales.COLUMNS) == costs.digest(api, copy, sales.COLUMNS)
            costs.put_off_statistics()
            harness.wait_until_idle()  # or what follows the deploy would slow only the table that is read first
            worn, fresh = (
                meter.measure([partial(costs.digest, api, each, sales.COLUMNS)] * repeat * 3) for each in (name, copy)
            )
            remark = f"{worn.timing.median / fresh.timing.median:.2f}x a fresh copy's {fresh.timing.median:.2f} s"
            yield f"a full read of {count:,} rows after {done:,} {name}", worn, f"{remark}; target: 1.3x"
        if done % CHANGES_BETWEEN_UPKEEP == 0:
            run_upkeep()


def fresh_copy(name: str, copy: str) -> dict[str, str]:
    from tests.support.products import product

    return product(copy, columns=sales.COLUMNS, inputs=[name], compute={"schedule": {"type": "manual"}})


def main() -> None:
    given = harness.options(__doc__)
    count, changes = int(1_000_000 * given.scale), max(int(1_000 * min(given.scale, 1)), 10)
    with harness.scratch() as folder, harness.stack() as (running, api):
        django.setup()
        found = [appends(running, api, folder, each, given.repeat) for each in (count // 10, count)]
        costs.report("Feeds", [*found, *worn_reads(running, api, folder, count, changes, given.repeat)])


if __name__ == "__main__":
    main()

"""What reads and small runs fetch from a lake on S3, which here is moto behind a proxy that counts bytes.

Each is done once, on a stack that has just started with nothing cached. Moto's speed says little of a real store's.
"""

import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import django
import pyarrow.parquet as pq
from django.db import connection
from moto.server import ThreadedMotoServer
from pyarrow.fs import FileSelector, S3FileSystem

from benchmarks import costs, harness
from benchmarks.costs import Meter, Row
from benchmarks.data import sales
from engine import duck
from portal.cli.client import Client, route
from portal.local.ports import LOOPBACK, free_port
from tests.faults.proxy import Proxy
from tests.support.stack import LocalStack

DAYS = 100
DAY = sales.FIRST_DAY + timedelta(DAYS // 2)
QUERIES = {
    "count(*)": "SELECT count(*) AS n FROM {}",
    "one day of 100": f"SELECT sum(hash({', '.join(sales.COLUMNS)}))::VARCHAR AS n FROM {{}} WHERE day = '{DAY}'",
    "one column's sum": "SELECT sum(price)::VARCHAR AS n FROM {}",
}
TOTALS = "SELECT day, sum(price)::DECIMAL(18, 2) AS total FROM {} GROUP BY day"


@contextmanager
def moto() -> Iterator[int]:
    """Its port. It runs in this process, whose time is not counted."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(LOOPBACK, port := free_port(), verbose=False)
    server.start()
    try:
        yield port
    finally:
        server.stop()


def restart_cold(running: LocalStack, api: Client) -> None:
    costs.put_off_statistics()
    connection.close()
    running.stop()
    shutil.rmtree(running.home / "scratch", ignore_errors=True)
    running.start()
    api.post("/query", {"sql": "SELECT 1"})


def consumers(name: str) -> dict[str, dict[str, str]]:
    from tests.support.products import product, product_input

    shape = {"columns": {"day": "date", "total": "decimal(18,2)"}, "compute": {"schedule": {"type": "manual"}}}
    mapped = [product_input(name, partition_mapping="same_day")]
    return {
        "mapping": product(f"{name}mapping", inputs=mapped, sql=TOTALS.format(name), output=sales.BY_DAY, **shape),
        "where": product(f"{name}where", inputs=[name], sql=TOTALS.format(f"{name} WHERE day = '{DAY}'"), **shape),
    }


def table_bytes(bucket: S3FileSystem, name: str, column: str) -> tuple[int, int]:
    """The size of a product's data files, and of one column in them."""
    listed = bucket.get_file_info(FileSelector("lake/akili", recursive=True))
    files = [each for each in listed if fnmatch(each.path, f"*/tenant_*/{name}_v1_*.parquet")]
    footers = [pq.read_metadata(each.path, filesystem=bucket) for each in files]
    groups = [footer.row_group(place) for footer in footers for place in range(footer.num_row_groups)]
    chunks = (group.column(list(sales.COLUMNS).index(column)) for group in groups)
    return sum(each.size for each in files), sum(chunk.total_compressed_size for chunk in chunks)


def cold(running: LocalStack, api: Client, meter: Meter, bucket: S3FileSystem, file: Path, count: int) -> Iterator[Row]:
    name, rows = f"sales{count}", partial(sales.rows, each_day=count // DAYS)
    harness.deploy(running, sales.product(name, keyed=True, output=sales.BY_DAY), *consumers(name).values())
    costs.upload(api, name, sales.write(file, rows(f"range({count})")))
    whole, column = table_bytes(bucket, name, "price")
    yield f"{count:,} rows", None, f"the table is {whole / 1e6:.1f} MB, and that column {column / whole:.1%} of it"

    def measured(work: str, go: Callable[[], None]) -> Row:
        cost = meter.measure([go])
        return f"  {work}", cost, f"{cost.fetched / whole:.1%} of the table"

    def query(sql: str, wanted: object) -> None:
        assert [tuple(row.values()) for row in api.post("/query", {"sql": sql})] == wanted, sql

    def expected(sql: str) -> list[tuple]:
        return duck.connect().sql(sql.format(duck.literal(file))).fetchall()

    def first_ten() -> None:
        assert len(api.post("/query", {"sql": f"SELECT * FROM {name} LIMIT 10"})) == 10

    def run(consumer: str, body: dict[str, str]) -> None:
        api.post(route("products", consumer, "run"), body)
        harness.await_runs()

    yield measured("LIMIT 10", first_ten)
    for work, sql in QUERIES.items():
        yield measured(work, partial(query, sql.format(name), expected(sql)))
    for way, body in (("mapping", {"partition": str(DAY)}), ("where", {})):
        yield measured(f"a consumer of one day, by its {way}", partial(run, name + way, body))
        total = expected(f"SELECT sum(price)::VARCHAR FROM {{}} WHERE day = '{DAY}'")
        query(f"SELECT total::VARCHAR FROM {name}{way}", total)
    sales.write(file, rows(f"range({count}, {count + 10})"))
    yield measured("a 10-row keyed append", partial(costs.upload, api, name, file))
    query(f"SELECT count(*), max(id) FROM {name}", [(count + 10, count + 9)])


def main() -> None:
    count = int(4_000_000 * harness.options(__doc__).scale)
    with harness.scratch() as folder, moto() as port, Proxy(port) as proxy:
        keys = {"access_key": "test", "secret_key": "test", "region": "us-east-1"}
        bucket = S3FileSystem(endpoint_override=f"http://{LOOPBACK}:{port}", allow_bucket_creation=True, **keys)
        bucket.create_dir("lake")
        properties = {"s3.endpoint": f"http://{LOOPBACK}:{proxy.port}", "s3.region": "us-east-1"}
        properties |= {"s3.access-key-id": "test", "s3.secret-access-key": "test"}
        on_s3 = {"AKILI_LAKE_WAREHOUSE": "s3://lake/akili", "AKILI_LAKE_PROPERTIES": json.dumps(properties)}
        with harness.stack(**on_s3, **costs.PATIENT, **harness.NO_TELEMETRY) as (running, api):
            django.setup()
            meter = Meter(
                lambda: proxy.carried["up"],
                lambda: proxy.carried["down"],
                before=partial(restart_cold, running, api),
            )
            file, sizes = folder / "sales.parquet", (count // 10, count)
            rows = [row for size in sizes for row in cold(running, api, meter, bucket, file, size)]
    costs.report("On S3, cold. Targets: under 3% of the table; for a sum, that column only", rows)


if __name__ == "__main__":
    main()

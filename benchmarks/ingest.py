"""From a source to a published table: PostgreSQL beside dlt and pyiceberg, and then every other strategy."""

import itertools
import secrets
import shutil
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django
import psycopg
import pymysql
from pyarrow.fs import S3FileSystem
from pyiceberg.table import StaticTable

from benchmarks import harness
from engine import duck
from engine.manifests.column_types import ColumnType
from portal.cli.client import Client
from portal.local.ports import LOOPBACK, free_port
from portal.local.postgres import USER, postgres_server, postgres_url

COLUMNS = {
    "id": ("integer", "g"),
    "customer_id": ("integer", "g * 7919 % 50000"),
    "outlet_id": ("integer", "g * 31 % 900"),
    "quantity": ("integer", "g % 9 + 1"),
    "amount": ("float", "g * 104729 % 100000 / 100.0"),
    "discount": ("float", "g % 20 / 100.0"),
    "status": ("string", "CASE g % 3 WHEN 0 THEN 'new' WHEN 1 THEN 'paid' ELSE 'sent' END"),
    "city": ("string", "'city ' || g * 17 % 300"),
    "reference": ("string", "md5(CAST(g AS text))"),
    "is_gift": ("boolean", "g % 11 = 0"),
    "placed_on": ("date", "DATE '2020-01-01' + CAST(g % 1000 AS int)"),
    "updated_at": ("timestamp", "TIMESTAMPTZ '2020-01-01 00:00+00' + g * INTERVAL '1 second'"),
}
PEERS = Path(__file__).parent / "peers"
_NUMBERS = itertools.count()


def orders(count: int) -> str:
    """In SQL that both PostgreSQL and DuckDB run."""

    def typed(kind: str) -> str:
        return ColumnType(kind).duckdb.replace("DOUBLE", "FLOAT8")

    columns = (f"CAST({sql} AS {typed(kind)}) AS {name}" for name, (kind, sql) in COLUMNS.items())
    return f"SELECT {', '.join(columns)} FROM generate_series(CAST(1 AS bigint), {count}) t(g)"


def digest(metadata_location: str) -> object:
    files = [
        task.file.file_path.removeprefix("file://")
        for task in StaticTable.from_metadata(metadata_location).scan().plan_files()
    ]
    row = ", ".join(f"{name}::{ColumnType(kind).duckdb}" for name, (kind, _) in COLUMNS.items())
    return duck.connect().execute(f"SELECT count(*), sum(hash({row})) FROM read_parquet(?)", [files]).fetchall()


class Product:
    """Passes one connector input through. Each `deploy` makes a new one, which has read nothing."""

    def __init__(self, client: Client, connection: str, strategy: str, **config: object) -> None:
        self.client, self.connection, self.strategy, self.config = client, connection, strategy, config

    def deploy(self) -> None:
        from tests.support.products import connector_input, product

        self.name = f"orders-{next(_NUMBERS)}"
        files = product(
            self.name,
            columns={name: kind for name, (kind, _) in COLUMNS.items()},
            inputs=[connector_input("orders", self.connection, self.strategy, **self.config)],
            compute=None if self.strategy == "file_upload" else {"schedule": {"type": "manual"}},
        )
        self.client.post("/products", {"files": files})
        deployment = self.client.post(f"/products/{self.name}/deploy")
        self.client.poll(
            f"/deployments/{deployment['id']}", until=lambda data: data["status"] in ("succeeded", "failed")
        )

    def run(self, rows: int, file: Path | None = None) -> None:
        if file:
            run = self.client.upload(f"/products/{self.name}/inputs/orders/uploads", file)["run"]
        else:
            run = self.client.post(f"/products/{self.name}/run")
        run = self.client.poll(f"/runs/{run['id']}", until=lambda data: data["status"] not in ("queued", "running"))
        assert (run["status"], run["rows"]) == ("succeeded", rows), run

    def first_load(self, work: str, rows: int, repeat: int, file: Path | None = None) -> harness.Row:
        timing = harness.measure(lambda: self.run(rows, file), repeat=repeat, before=self.deploy)
        return harness.Row(f"{work}, {rows:,} rows", timing)

    def digest(self) -> object:
        return digest(self.client.get(f"/products/{self.name}")["lake"]["metadata_location"])


class Peer:
    def __init__(self, name: str, folder: Path, url: str, *requirements: str) -> None:
        self.name, self.folder, self.url = name, folder / name, url
        self.python = harness.peer(f"ingest-{name}", *requirements) / "python"

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()

    def run(self, argument: object) -> float:
        printed = harness.run_peer(self.python, PEERS / f"ingest_{self.name}.py", self.url, self.folder, argument)
        seconds, self.metadata_location = printed.split()[-2:]
        return float(seconds)


def connect(client: Client, name: str, connector_type: str, **config: object) -> str:
    client.post("/connections", {"name": name, "connector_type": connector_type, "config": config})
    return name


def postgres_rows(client: Client, folder: Path, count: int, repeat: int) -> list[harness.Row]:
    from tests.support.servers import running

    port, password, changed = free_port(), secrets.token_hex(), count // 100
    url = postgres_url(port=port, password=password)
    dlt = Peer(
        "dlt",
        folder,
        url,
        "dlt[sql_database,pyiceberg,parquet]",
        "connectorx",
        "psycopg[binary]",
        "pandas",
        "sqlalchemy>=2",
    )
    iceberg = Peer("pyiceberg", folder, url, "pyiceberg[sql-sqlite,pyarrow,pyiceberg-core]", "adbc-driver-postgresql")
    rounds, since = itertools.count(1), []

    def change() -> None:
        """One row in a hundred, spread over the whole table."""
        number = next(rounds)
        since.append(datetime(2022, 1, 1, tzinfo=UTC) + timedelta(days=10 * number))
        stamp = "%s + id / 100 * INTERVAL '1 second'"
        update = f"UPDATE orders SET amount = amount + 1, updated_at = {stamp} WHERE id %% 100 = %s"
        source.execute(update, [since[-1], number % 100])

    def compared(
        work: str, ours: harness.Timing, peer: Peer, runs: list[tuple[harness.Timing, float]], target: str
    ) -> list[harness.Row]:
        assert digest(peer.metadata_location) == product.digest(), f"{peer.name} has other rows"
        whole, warm = joined([timing for timing, _ in runs]), harness.Timing([seconds for _, seconds in runs], 0)
        return [
            harness.Row(work, ours, peer.name, whole, target),
            harness.Row(work, ours, f"{peer.name}, once started", warm),
        ]

    def timed(work: Callable[[], float]) -> tuple[harness.Timing, float]:
        warm: list[float] = []
        return harness.measure(lambda: warm.append(work()), repeat=1), warm[0]

    with (
        running(postgres_server(folder / "source", port=port, password=password)),
        psycopg.connect(url, autocommit=True) as source,
    ):
        source.execute(f"CREATE TABLE orders AS {orders(count)}")
        for statement in (
            "ALTER TABLE orders ADD PRIMARY KEY (id)",
            "CREATE INDEX ON orders (updated_at)",
            "VACUUM ANALYZE",
        ):
            source.execute(statement)
        shop = connect(
            client, "shop", "postgres", host=LOOPBACK, port=port, database="postgres", username=USER, password=password
        )
        product = Product(client, shop, "incremental", cursor_field="updated_at", primary_key="id")
        first = product.first_load("PostgreSQL, first load", count, repeat)
        loads = [dlt.forget() or timed(lambda: dlt.run("append")) for _ in range(repeat)]
        rows = compared(first.work, first.ours, dlt, loads, "2x, under 400 MB")

        iceberg.forget()
        iceberg.run("2000-01-01")
        ours, by_iceberg, by_dlt = [], [], []
        for _ in range(repeat):
            change()
            ours.append(harness.measure(lambda: product.run(count), repeat=1))
            by_iceberg.append(timed(lambda: iceberg.run(since[-1])))
            by_dlt.append(timed(lambda: dlt.run("merge")))
        work = f"then {changed:,} changed rows, incremental"
        rows += compared(work, joined(ours), iceberg, by_iceberg, "2x") + compared(
            work, joined(ours), dlt, by_dlt, "15x"
        )

        rows.append(Product(client, shop, "full_refresh").first_load("PostgreSQL, full_refresh", count, repeat))
        product = Product(client, shop, "cdc", primary_key="id")
        rows.append(product.first_load("cdc, first copy", count, repeat))
        following = harness.measure(lambda: product.run(count), repeat=repeat, before=change)
        return [*rows, harness.Row(f"cdc, then {changed:,} changed rows", following)]


def joined(timings: list[harness.Timing]) -> harness.Timing:
    return harness.Timing([each.median for each in timings], max(each.peak_bytes for each in timings))


def other_rows(client: Client, folder: Path, count: int, repeat: int) -> list[harness.Row]:
    from tests.products.ingest import servers

    rows, few, database = [], count // 10, duck.connect(memory_limit="200MB", threads=1)
    for format, size in (("csv", count), ("parquet", count), ("json", few)):
        file = folder / f"orders.{format}"
        database.execute(f"COPY ({orders(size)}) TO {duck.literal(file)}")
        product = Product(client, "uploads", "file_upload", format=format)
        rows.append(product.first_load(f"file_upload, {format}", size, repeat, file))
    lines = (folder / "orders.json").read_bytes().splitlines()

    with servers.mariadb() as login, pymysql.connect(**login, local_infile=True, autocommit=True) as server:
        kinds = {"integer": "bigint", "float": "double", "string": "text", "timestamp": "datetime"}
        server.query("CREATE DATABASE shop")
        server.query(
            f"CREATE TABLE shop.orders ({', '.join(f'{n} {kinds.get(k, k)}' for n, (k, _) in COLUMNS.items())})"
        )
        plain = "is_gift::int AS is_gift, updated_at::timestamp AS updated_at"
        database.execute(
            f"COPY (SELECT * REPLACE ({plain}) FROM ({orders(few)})) "
            f"TO {duck.literal(folder / 'orders.tsv')} (HEADER false, DELIMITER '\t')"
        )
        server.query(f"LOAD DATA LOCAL INFILE {server.escape(str(folder / 'orders.tsv'))} INTO TABLE shop.orders")
        address = {name: login[name] for name in ("host", "port", "password")}
        source = connect(client, "mariadb", "mysql", database="shop", username=login["user"], **address)
        rows.append(Product(client, source, "full_refresh").first_load("MariaDB, full_refresh", few, repeat))

    with servers.s3() as endpoint:
        keys = {"access_key": "bench", "secret_key": secrets.token_hex()}
        bucket = S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True, **keys)
        bucket.create_dir("exports")
        with (
            bucket.open_output_stream("exports/orders.parquet") as remote,
            (folder / "orders.parquet").open("rb") as local,
        ):
            shutil.copyfileobj(local, remote)
        source = connect(client, "exports", "s3", endpoint=endpoint, bucket="exports", **keys)
        product = Product(client, source, "full_refresh", path="*.parquet", format="parquet")
        rows.append(product.first_load("S3 (moto), Parquet", count, repeat))

    with servers.api() as api:
        api.answer = lambda path, query: b"[%b]" % b",".join(lines[(at := int(query["offset"])) : at + 1000])
        source = connect(client, "api", "http", base_url=api.url)
        product = Product(client, source, "api_poll", url="orders", method="GET", pagination={"type": "offset"})
        rows.append(product.first_load("api_poll, pages of 1,000", few, repeat))

    # The mock broker keeps only the last 5 MB of each of a topic's four partitions.
    producer, messages = servers.kafka(), lines[:40_000]
    [broker] = producer.list_topics("orders", timeout=60).brokers.values()
    for number, line in enumerate(messages):
        producer.produce("orders", line, partition=number % 4)
    producer.flush()
    source = connect(client, "bus", "kafka", brokers=f"{broker.host}:{broker.port}")
    product = Product(client, source, "event", topic="orders")
    return [*rows, product.first_load("event (mock broker)", len(messages), repeat)]


def main() -> None:
    options = harness.options(__doc__)
    count = int(2_000_000 * options.scale)
    with harness.scratch() as folder, harness.stack() as (_, client):
        django.setup()
        rows = postgres_rows(client, folder, count, options.repeat) + other_rows(client, folder, count, options.repeat)
    harness.report("Ingestion, to a published table of 12 columns. Peers are timed as whole processes", rows)


if __name__ == "__main__":
    main()

"""From a source to a published table: PostgreSQL, beside dlt and pyiceberg."""

import itertools
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django
import psycopg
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
DLT_REQUIREMENTS = ("dlt[sql_database,pyiceberg,parquet]", "connectorx", "psycopg[binary]", "pandas", "sqlalchemy>=2")
_NUMBERS, _ROUNDS = itertools.count(), itertools.count(1)


def orders(count: int) -> str:
    """In SQL that both PostgreSQL and DuckDB run."""

    def typed(kind: str) -> str:
        return ColumnType(kind).duckdb.replace("DOUBLE", "FLOAT8")

    columns = (f"CAST({sql} AS {typed(kind)}) AS {name}" for name, (kind, sql) in COLUMNS.items())
    return f"SELECT {', '.join(columns)} FROM generate_series(CAST(1 AS bigint), {count}) t(g)"


def digest(metadata_location: str) -> object:
    """Of the rows that pyiceberg reads, which applies delete files."""
    return digest_of("FROM scanned", scanned=StaticTable.from_metadata(metadata_location).scan().to_arrow())


def digest_of(sql: str, **tables: object) -> object:
    row = ", ".join(f"{name}::{ColumnType(kind).duckdb}" for name, (kind, _) in COLUMNS.items())
    with duck.connect() as database:
        for name, table in tables.items():
            database.register(name, table)
        return database.execute(f"SELECT count(*), sum(hash({row})) FROM ({sql})").fetchall()


class Product:
    """Passes one connector input through. Each `deploy` makes a new one, which has read nothing."""

    def __init__(self, client: Client, connection: str, strategy: str, **config: object) -> None:
        self.client, self.connection, self.strategy, self.config = client, connection, strategy, config
        self.name = ""

    def deploy(self) -> None:
        from tests.support.products import connector_input, product

        self.retire()
        self.name = f"orders-{next(_NUMBERS)}"
        files = product(
            self.name,
            columns={name: kind for name, (kind, _) in COLUMNS.items()},
            inputs=[connector_input("orders", self.connection, self.strategy, **self.config)],
            compute={"schedule": {"type": "manual"}},
        )
        self.client.post("/products", {"files": files})
        deployment = self.client.post(f"/products/{self.name}/deploy")
        self.client.poll(
            f"/deployments/{deployment['id']}", until=lambda data: data["status"] in ("succeeded", "failed")
        )
        harness.wait_until_idle()

    def retire(self) -> None:
        """Or a change log would go on being read, through every later fill."""
        if self.name:
            self.client.post(f"/products/{self.name}/retire")

    def run(self, rows: int) -> None:
        run = self.client.post(f"/products/{self.name}/run")
        run = self.client.poll(f"/runs/{run['id']}", until=lambda data: data["status"] not in ("queued", "running"))
        assert (run["status"], run["rows"]) == ("succeeded", rows), run

    def first_load(self, work: str, rows: int, repeat: int) -> harness.ReportRow:
        timing = harness.measure(lambda: self.run(rows), repeat=repeat, before=self.deploy, here=False)
        return harness.ReportRow(f"{work}, {rows:,} rows", timing)

    def digest(self) -> object:
        return digest(self.client.get(f"/products/{self.name}")["lake"]["metadata_location"])


class Peer:
    def __init__(self, name: str, folder: Path, url: str, *requirements: str) -> None:
        self.name, self.folder, self.url = name, folder / name, url
        self.python = harness.peer(f"ingest-{name}", *requirements) / "python"

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()

    def run(self, *arguments: object) -> float:
        printed = harness.run_peer(self.python, PEERS / f"ingest_{self.name}.py", self.url, self.folder, *arguments)
        seconds, self.metadata_location = printed.split()[-2:]
        return float(seconds)


def connect(client: Client, name: str, connector_type: str, **config: object) -> str:
    client.post("/connections", {"name": name, "connector_type": connector_type, "config": config, "all_teams": True})
    return name


@contextmanager
def postgres(client: Client, folder: Path) -> Iterator[tuple[psycopg.Connection, str]]:
    """A server that is registered as the connection `shop`: a way to write to it, and its URL."""
    from tests.support.servers import running

    address = {"port": free_port(), "password": secrets.token_hex()}
    url = postgres_url(**address)
    with (
        running(postgres_server(folder / "source", **address)),
        psycopg.connect(url, autocommit=True) as source,
    ):
        connect(client, "shop", "postgres", host=LOOPBACK, database="postgres", username=USER, **address)
        yield source, url


def fill(source: psycopg.Connection, table: str, count: int) -> None:
    source.execute(f"CREATE TABLE {table} AS {orders(count)}")
    source.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    source.execute(f"CREATE INDEX ON {table} (updated_at)")
    source.execute(f"VACUUM ANALYZE {table}")


def change_some(source: psycopg.Connection, table: str) -> datetime:
    """Change one row in a hundred, spread over the whole table. Returns the earliest of their new times."""
    number = next(_ROUNDS)
    since = datetime(2022, 1, 1, tzinfo=UTC) + timedelta(days=10 * number)
    stamp = "%s + id / 100 * INTERVAL '1 second'"
    update = f"UPDATE {table} SET amount = amount + 1, updated_at = {stamp} WHERE id %% 100 = %s"
    source.execute(update, [since, number % 100])
    return since


def postgres_rows(client: Client, folder: Path, count: int, repeat: int) -> list[harness.ReportRow]:
    def compared(
        work: str, ours: harness.Timing, peer: Peer, runs: list[tuple[harness.Timing, float]], target: str
    ) -> list[harness.ReportRow]:
        assert digest(peer.metadata_location) == product.digest(), f"{peer.name} has other rows"
        whole, warm = joined([timing for timing, _ in runs]), harness.Timing([seconds for _, seconds in runs], 0)
        return [
            harness.ReportRow(work, ours, peer.name, whole, target),
            harness.ReportRow(work, ours, f"{peer.name}, once started", warm),
        ]

    def timed(peer: Peer, argument: object) -> tuple[harness.Timing, float]:
        warm: list[float] = []
        return harness.measure(lambda: warm.append(peer.run(argument)), repeat=1), warm[0]

    with postgres(client, folder) as (source, url):
        for_iceberg = ("pyiceberg[sql-sqlite,pyarrow,pyiceberg-core]", "adbc-driver-postgresql")
        dlt, iceberg = Peer("dlt", folder, url, *DLT_REQUIREMENTS), Peer("pyiceberg", folder, url, *for_iceberg)
        fill(source, "orders", count)
        product = Product(client, "shop", "incremental", cursor_field="updated_at", primary_key="id")
        first = product.first_load("PostgreSQL, first load", count, repeat)
        loads = [dlt.forget() or timed(dlt, "append") for _ in range(repeat)]
        rows = compared(first.work, first.ours, dlt, loads, "3x, and 2.5x once started; under 400 MB")

        iceberg.forget()
        iceberg.run("2000-01-01")
        ours, by_iceberg, by_dlt = [], [], []
        for _ in range(repeat):
            since = change_some(source, "orders")
            ours.append(
                harness.measure(lambda: product.run(count), repeat=1, before=harness.wait_until_idle, here=False)
            )
            by_iceberg.append(timed(iceberg, since))
            by_dlt.append(timed(dlt, "merge"))
        work = f"then {count // 100:,} changed rows, incremental"
        rows += compared(work, joined(ours), iceberg, by_iceberg, "2x, under 400 MB")
        return rows + compared(work, joined(ours), dlt, by_dlt, "15x")


def joined(timings: list[harness.Timing]) -> harness.Timing:
    return harness.Timing([each.median for each in timings], max(each.peak_bytes for each in timings))


def main() -> None:
    options = harness.options(__doc__)
    count = int(2_000_000 * options.scale)
    with harness.scratch() as folder, harness.stack() as (_, client):
        django.setup()
        rows = postgres_rows(client, folder, count, options.repeat)
    harness.report("Ingestion, to a published table of 12 columns. Peers are timed as whole processes", rows)


if __name__ == "__main__":
    main()

"""SQLAlchemy beside dlt, a Singer tap, SFTP and Debezium, each at two sizes ten times apart."""

import secrets
import zipfile
from collections.abc import Iterator
from pathlib import Path

import django
import xlsxwriter

from benchmarks import harness
from benchmarks.ingest import COLUMNS, DLT_REQUIREMENTS, Peer, Product, connect, digest, fill, orders, postgres
from benchmarks.sources import Sources
from engine import duck

_TAP = "meltanolabs-tap-postgres==0.10.0"
_AVRO_TYPES = {
    "integer": "long",
    "float": "double",
    "date": {"type": "int", "logicalType": "date"},
    "timestamp": {"type": "long", "logicalType": "timestamp-micros"},
}


class Connectors(Sources):
    @property
    def tenths(self) -> list[int]:
        """The sizes for what is read a row at a time."""
        return [count // 10 for count in self.sizes]

    def databases(self) -> Iterator[harness.ReportRow]:
        with postgres(self.client, self.folder) as (source, url):
            info = source.info
            address = {"host": info.host, "port": info.port, "database": info.dbname, "password": info.password}
            connect(self.client, "any", "sql", dialect="postgresql", username=info.user, **address)
            connect(self.client, "tap", "tap-postgres", user=info.user, filter_schemas=["public"], **address)
            dlt = Peer("dlt", self.folder, url, *DLT_REQUIREMENTS)
            for count in sorted({*self.tenths, *self.sizes}):
                source.execute("DROP TABLE IF EXISTS orders")
                fill(source, "orders", count)
                if count in self.tenths:
                    product = Product(self.client, "tap", "full_refresh", table="public-orders")
                    yield self.first_load(f"Singer, {_TAP}", product, count)
                if count in self.sizes:
                    product = Product(self.client, "any", "incremental", cursor_field="updated_at", primary_key="id")
                    yield from self.beside_dlt(product, dlt, count)

    def beside_dlt(self, product: Product, dlt: Peer, count: int) -> Iterator[harness.ReportRow]:
        """dlt's `pyarrow` backend reads through SQLAlchemy too. `connectorx` is its fastest, for fewer databases."""
        ours = self.first_load("SQLAlchemy on PostgreSQL", product, count)
        for backend in ("pyarrow", "connectorx"):
            theirs = harness.measure(
                lambda backend=backend: dlt.run("append", backend), repeat=self.repeat(count), before=dlt.forget
            )
            assert digest(dlt.metadata_location) == product.digest(), "dlt has other rows"
            yield harness.ReportRow(ours.work, ours.ours, f"dlt with {backend}", theirs, "2x")

    def sftp(self) -> Iterator[harness.ReportRow]:
        from tests.products.ingest import servers

        (drop := self.folder / "drop").mkdir()
        (keys := self.folder / "sshd").mkdir()
        with servers.sshd(keys) as login:
            connect(self.client, "drop", "sftp", **login, folder=str(drop), settle_seconds=0)
            for count, tenth in zip(self.sizes, self.tenths, strict=True):
                self.export(orders(count), "csv.gz", "FORMAT csv").rename(drop / "orders.csv.gz")
                plain = self.export(orders(count), "csv", "FORMAT csv").rename(drop / "orders.csv")
                with zipfile.ZipFile(drop / "orders.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    archive.write(plain, plain.name)
                _write_workbook(drop / "orders.xlsx", tenth)
                for suffix, rows in (("csv", count), ("csv.gz", count), ("zip", count), ("xlsx", tenth)):
                    product = Product(self.client, "drop", "full_refresh", path=f"orders.{suffix}", format="csv")
                    yield self.first_load(f"SFTP, {suffix}", product, rows)

    def debezium(self) -> Iterator[harness.ReportRow]:
        from tests.products.ingest import servers

        def record(name: str, **types: object) -> dict[str, object]:
            return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in types.items()]}

        row = record("Value", **{name: _AVRO_TYPES.get(kind, kind) for name, (kind, _) in COLUMNS.items()})
        envelope = record("Envelope", before=["null", row], after=["null", "Value"], op="string", source="string")
        producer = servers.kafka({"compression.type": "zstd", "linger.ms": 100})
        [broker] = producer.list_topics(timeout=60).brokers.values()
        with servers.api() as api:
            encode = servers.SchemaRegistry(api).avro(envelope)
            connect(self.client, "bus", "kafka", brokers=f"{broker.host}:{broker.port}", schema_registry_url=api.url)
            for count in self.tenths:
                topic = f"orders-{secrets.token_hex(4)}"
                for order in _records(orders(count)):
                    event = {"before": None, "after": order, "op": "c", "source": "shop"}
                    producer.produce(topic, encode(event), partition=order["id"] % 4)
                    if order["id"] % 50_000 == 0:
                        producer.flush()
                producer.flush()
                product = Product(self.client, "bus", "event", topic=topic, envelope="debezium", primary_key="id")
                yield self.first_load("Debezium in Avro (mock broker)", product, count)


def _records(sql: str) -> Iterator[dict[str, object]]:
    with duck.connect() as database:
        for batch in database.sql(sql).to_arrow_reader(10_000):
            yield from batch.to_pylist()


def _write_workbook(path: Path, count: int) -> None:
    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, COLUMNS)
        for line, order in enumerate(_records(orders(count)), 1):
            sheet.write_row(line, 0, order.values())


def main() -> None:
    options = harness.options(__doc__)
    usual = int(200_000 * options.scale)
    with harness.scratch() as folder, harness.stack() as (running, client):
        added = running.akili("tap", "add", _TAP)
        assert added.code == 0, added.err
        running.stop()
        running.start()
        django.setup()
        connectors = Connectors(client, folder, (usual, 10 * usual), options.repeat)
        rows = [*connectors.databases(), *connectors.sftp(), *connectors.debezium()]
    rows.sort(key=lambda row: row.work.rpartition(", ")[0])
    harness.report("To a published table of 12 columns. The largest size is timed once", rows)


if __name__ == "__main__":
    main()

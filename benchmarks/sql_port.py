"""The SQL port, against PostgreSQL with its keys indexed and against bare DuckDB on the same files.

Both servers are asked through psycopg. The data is TPC-H at scale factor 1.
The generated files and the loaded PostgreSQL are kept for the next time. `--prepare` only makes them.
"""

import math
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import adbc_driver_postgresql.dbapi as adbc
import django
import psycopg

from benchmarks import costs, harness
from benchmarks.data import tpch
from benchmarks.harness import ReportRow, measure
from engine import duck, parquet
from portal.cli.client import Client
from portal.local.ports import free_port
from portal.local.postgres import postgres_server, postgres_url
from tests.support.stack import LocalStack

KEYS = {
    "nation": ["n_nationkey"],
    "region": ["r_regionkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "orders": ["o_orderkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
}
FOREIGN_KEYS = ["supplier (s_nationkey)", "customer (c_nationkey)", "partsupp (ps_suppkey)", "orders (o_custkey)"]
FOREIGN_KEYS += ["lineitem (l_partkey, l_suppkey)", "lineitem (l_suppkey)"]
POSTGRES_TYPES = {"integer": "bigint", "string": "text"}
POSTGRES_SETTINGS = {"shared_buffers": "1GB", "work_mem": "128MB", "maintenance_work_mem": "512MB", "fsync": "off"}
POSTGRES_SETTINGS |= {"random_page_cost": "1.1", "max_wal_size": "4GB"}

NET = "l_extendedprice * (1 - l_discount)"
QUERIES = {
    1: f"""SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum({NET}),
            sum({NET} * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM lineitem WHERE l_shipdate <= date '1998-12-01' - interval '90 days' GROUP BY 1, 2 ORDER BY 1, 2""",
    3: f"""SELECT l_orderkey, sum({NET}) AS revenue, o_orderdate, o_shippriority FROM customer, orders, lineitem
        WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
            AND o_orderdate < date '1995-03-15' AND l_shipdate > date '1995-03-15'
        GROUP BY 1, 3, 4 ORDER BY revenue DESC, o_orderdate LIMIT 10""",
    5: f"""SELECT n_name, sum({NET}) AS revenue FROM customer, orders, lineitem, supplier, nation, region
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey AND c_nationkey = s_nationkey
            AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'ASIA'
            AND o_orderdate >= date '1994-01-01' AND o_orderdate < date '1995-01-01'
        GROUP BY 1 ORDER BY revenue DESC""",
    9: f"""SELECT n_name, extract(year FROM o_orderdate), sum({NET} - ps_supplycost * l_quantity)
        FROM part, supplier, lineitem, partsupp, orders, nation
        WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey AND p_partkey = l_partkey
            AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey AND p_name LIKE '%green%'
        GROUP BY 1, 2 ORDER BY 1, 2 DESC""",
    18: """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
        FROM customer, orders, lineitem
        WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 300)
            AND c_custkey = o_custkey AND o_orderkey = l_orderkey
        GROUP BY 1, 2, 3, 4, 5 ORDER BY o_totalprice DESC, o_orderdate LIMIT 100""",
}


def publish(running: LocalStack, api: Client, files: dict[str, Path]) -> None:
    from benchmarks.changes import source

    harness.deploy(running, *(source(name, file, KEYS[name]) for name, file in files.items()))
    for name, file in files.items():
        costs.upload(api, name, file)
    costs.put_off_statistics()


@contextmanager
def loaded_postgres(files: dict[str, Path]) -> Iterator[str]:
    """Its URL. The cluster lies beside the files."""
    folder = files["lineitem"].with_name("postgres")
    if not (password := folder.with_suffix(".password")).exists():
        password.write_text(secrets.token_hex())
    address = {"port": free_port(), "password": password.read_text()}
    process = postgres_server(folder, **address, **POSTGRES_SETTINGS)
    process.start()
    try:
        process.wait_until_ready()
        with psycopg.connect(url := postgres_url(**address), autocommit=True) as server:
            server.execute("CREATE UNLOGGED TABLE IF NOT EXISTS loaded ()")  # a crash empties it, like the others
            if not server.execute("SELECT FROM loaded").rowcount:
                load_postgres(server, files)
                server.execute("INSERT INTO loaded DEFAULT VALUES")
        yield url
    finally:
        process.stop()


def load_postgres(server: psycopg.Connection, files: dict[str, Path]) -> None:
    server.execute(f"DROP TABLE IF EXISTS {', '.join(files)}")
    with harness.scratch() as folder:
        for name, file in files.items():
            columns = (f"{column} {POSTGRES_TYPES.get(kind, kind)}" for column, kind in tpch.columns(file).items())
            server.execute(f"CREATE UNLOGGED TABLE {name} ({', '.join(columns)})")
            duck.connect().read_parquet(str(file)).write_csv(str(csv := folder / "rows.csv"), header=False)
            with csv.open("rb") as rows, server.cursor().copy(f"COPY {name} FROM STDIN CSV") as copy:
                for piece in iter(partial(rows.read, 2**20), b""):
                    copy.write(piece)
            server.execute(f"ALTER TABLE {name} ADD PRIMARY KEY ({', '.join(KEYS[name])})")
    for key in FOREIGN_KEYS:
        server.execute(f"CREATE INDEX ON {key}")
    server.execute("VACUUM ANALYZE")


def bare_duckdb(folder: Path) -> duck.Connection:
    """With a view of each product's own files."""
    from products.access.table_view import TableView
    from products.registry.queries import find_product
    from tenants.models import Tenant
    from tenants.scoping import in_tenant

    connection = duck.connect()
    with in_tenant(Tenant.objects.get()):
        for name in KEYS:
            connection.execute(f"CREATE VIEW {name} AS {parquet.select(TableView(find_product(name)).scan(folder))}")
    return connection


def fetch(connection: psycopg.Connection | duck.Connection, sql: str) -> list[tuple]:
    return connection.execute(sql).fetchall()


def fetch_arrow(connection: adbc.Connection, sql: str) -> object:
    with connection.cursor() as cursor:
        return cursor.execute(sql).fetch_arrow_table()


def agree(ours: list[tuple], theirs: list[tuple]) -> bool:
    """DuckDB's average is a float."""
    pairs = (pair for rows in zip(ours, theirs, strict=True) for pair in zip(*rows, strict=True))
    return all(a == b or (isinstance(b, float) and math.isclose(a, b)) for a, b in pairs)


def compare(urls: list[str], bare: duck.Connection, rows: int, repeat: int) -> Iterator[ReportRow]:
    def timed(work: partial, times: int = repeat) -> harness.Timing:
        return measure(work, repeat=times, here=False)

    with ExitStack() as opened:
        ours, real = (
            opened.enter_context(psycopg.connect(url, autocommit=True, prepare_threshold=None)) for url in urls
        )
        arrow = [opened.enter_context(adbc.connect(url)) for url in urls]
        for number, sql in QUERIES.items():
            assert (answer := fetch(ours, sql)) == fetch(real, sql), number
            assert agree(answer, fetch(bare, sql)), number
            timing = timed(partial(fetch, ours, sql))
            yield ReportRow(f"TPC-H {number}", timing, "PostgreSQL", timed(partial(fetch, real, sql)), "5x")
            yield ReportRow("", timing, "bare DuckDB", timed(partial(fetch, bare, sql)), "0.8x")

        sql = f"SELECT * FROM orders WHERE o_orderkey <= {4 * rows}"  # a quarter of the keys are used
        count = len(answer := sorted(fetch(ours, sql)))
        assert answer == sorted(fetch(real, sql))
        del answer
        for title, mine, theirs in (
            ("as Python's values", partial(fetch, ours, sql), partial(fetch, real, sql)),
            ("received only", partial(ours.execute, sql), partial(real.execute, sql)),
            ("as Arrow, by ADBC", *(partial(fetch_arrow, each, sql) for each in arrow)),
        ):
            yield ReportRow(f"{count:,} rows, {title}", timed(mine), "PostgreSQL", timed(theirs), "1x")
        yield ReportRow("`SELECT 1`", timed(partial(fetch, ours, "SELECT 1"), 200), target="5 ms")


def main() -> None:
    given = harness.options(__doc__, prepare="make the files and load PostgreSQL, and time nothing")
    files = {name: tpch.table(name, given.scale) for name in KEYS}
    with loaded_postgres(files) as url:
        if given.prepare:
            return
        with harness.scratch() as folder, harness.stack() as (running, api):
            django.setup()
            publish(running, api, files)
            harness.wait_until_idle()
            rows = compare([running.sql_url, url], bare_duckdb(folder), int(1_000_000 * given.scale), given.repeat)
            harness.report(f"The SQL port, at scale factor {given.scale:g}", list(rows))


if __name__ == "__main__":
    main()

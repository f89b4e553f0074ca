"""100 scattered rows of TPC-H's lineitem change: beside delta-rs and pyiceberg, and through a chain beside dbt."""

import json
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import django
import duckdb
import yaml

from benchmarks import costs, harness
from benchmarks.costs import Cost, Meter, Row
from benchmarks.data import tpch
from benchmarks.graph import PEERS, write_files
from engine import duck
from portal.cli.client import Client
from tests.support.stack import LocalStack

MERGE_SCALES, CHAIN_SCALES = (0.5, 5), (0.1, 1)
PEER_LIMIT = 75  # seconds
SLOW_PEER = 10  # seconds, past which it is timed once
KEY = ["l_orderkey", "l_linenumber"]
MERGERS = {
    "delta-rs `merge`": ("delta", ["deltalake", "pyarrow"]),
    "pyiceberg `upsert`": ("pyiceberg", ["pyiceberg[pyarrow,sql-sqlite,pyiceberg-core]"]),
}
DBT = ("dbt", "dbt-core==1.11.*", "dbt-duckdb")

_PRICED = {"l_orderkey": "integer", "l_linenumber": "integer", "l_shipdate": "date", "net": "decimal(18,4)"}
# Each product's inputs, key, columns and SQL.
CHAIN = {
    "priced": (
        ["lineitem"],
        KEY,
        _PRICED,
        "SELECT l_orderkey, l_linenumber, l_shipdate, (l_extendedprice * (1 - l_discount))::DECIMAL(18, 4) AS net "
        "FROM {lineitem}",
    ),
    "sold": (
        ["priced", "orders"],
        KEY,
        _PRICED | {"o_custkey": "integer", "o_orderdate": "date"},
        "SELECT l_orderkey, l_linenumber, l_shipdate, net, o_custkey, o_orderdate "
        "FROM {priced} JOIN {orders} ON l_orderkey = o_orderkey",
    ),
    "spent": (
        ["sold"],
        ["o_custkey"],
        {"o_custkey": "integer", "lines": "integer", "net": "decimal(18,4)"},
        "SELECT o_custkey, count(*) AS lines, sum(net)::DECIMAL(18, 4) AS net FROM {sold} GROUP BY o_custkey",
    ),
}


def source(name: str, file: Path, key: list[str]) -> dict[str, str]:
    from tests.support.products import product, upload_input

    merging = upload_input(format="parquet", mode="append", primary_key=key)
    return product(name, columns=tpch.columns(file), key=key, inputs=[merging])


def versus(ours: Cost, theirs: Cost, warm: list[float]) -> str:
    started = statistics.median(warm)
    ratio, warm_ratio = theirs.timing.median / ours.timing.median, started / ours.timing.median
    return f"ours is {ratio:.1f}x; warm {started:.2f} s, {warm_ratio:.1f}x"


def merges(running: LocalStack, api: Client, folder: Path, scale: float, repeat: int) -> Iterator[Row]:
    lineitem, meter = tpch.table("lineitem", scale), costs.stack_meter(running)
    changes, columns = tpch.scattered_changes(lineitem, folder, repeat), tpch.columns(lineitem)
    name, digests = f"lineitem{len(list(api.each('/products')))}", {}
    harness.deploy(running, source(name, lineitem, KEY))
    first = meter.measure([partial(costs.upload, api, name, lineitem)])
    yield f"scale {scale:g}: the first load", first, ""
    yield "  its profile and monitors", meter.measure([costs.make_statistics]), ""

    def goes() -> Iterator[Callable[[], None]]:
        for count, change in enumerate(changes, 1):
            yield partial(costs.upload, api, name, change)
            if count in (1, repeat):
                costs.put_off_statistics()
                digests[count] = costs.digest(api, name, columns)

    ours = meter.measure(goes())
    yield "  100 rows change", ours, f"1/{first.cpu / ours.cpu:.0f} of the first load's CPU"
    yield "  its profile and monitors", meter.measure([costs.make_statistics]), ""
    for title, (peer, requirements) in MERGERS.items():
        table = shutil.copytree(tpch.in_parts("lineitem", scale), folder / peer)
        try:
            theirs, warm, files = time_merger(harness.peer(peer, *requirements), peer, table, changes)
        except subprocess.TimeoutExpired:
            yield (
                f"  {title}",
                None,
                f"stopped after {PEER_LIMIT} s: ours is over {PEER_LIMIT / ours.timing.median:.0f}x",
            )
        else:
            [(found,)] = duck.connect().sql(costs.digest_sql(f"read_parquet({files})", columns)).fetchall()
            assert found == digests[len(warm)], (title, found, digests)
            yield f"  {title}", theirs, versus(ours, theirs, warm)
        shutil.rmtree(table)


def time_merger(programs: Path, peer: str, table: Path, changes: list[Path]) -> tuple[Cost, list[float], list[str]]:
    """Its cost, its times once started, and its table's files."""
    script, answers = partial(harness.run_peer, programs / "python", PEERS / f"merge_{peer}.py", table), []
    script()

    def goes() -> Iterator[Callable[[], None]]:
        for change in changes:
            yield lambda change=change: answers.append(json.loads(script(change, limit=PEER_LIMIT)))
            if answers[0][0] > SLOW_PEER:
                break

    cost = Meter(costs.new_bytes(table)).measure(goes())
    return cost, [seconds for seconds, _ in answers], answers[-1][1]


def chain(running: LocalStack, api: Client, folder: Path, scale: float, repeat: int) -> Iterator[Row]:
    from tests.support.products import product

    files = {name: tpch.table(name, scale) for name in ("lineitem", "orders")}
    changes, meter = tpch.scattered_changes(files["lineitem"], folder, repeat), costs.stack_meter(running)
    suffix = len(list(api.each("/products")))
    names = {name: f"{name}{suffix}" for name in (*files, *CHAIN)}
    below = (
        product(names[name], inputs=[names[each] for each in inputs], key=key, columns=columns, sql=sql.format(**names))
        for name, (inputs, key, columns, sql) in CHAIN.items()
    )
    harness.deploy(running, source(names["orders"], files["orders"], ["o_orderkey"]))
    costs.upload(api, names["orders"], files["orders"])
    harness.deploy(running, source(names["lineitem"], files["lineitem"], KEY), *below)
    first = meter.measure([partial(costs.upload, api, names["lineitem"], files["lineitem"])])
    yield f"scale {scale:g}: the first load", first, ""
    ours = meter.measure(partial(costs.upload, api, names["lineitem"], change) for change in changes)
    yield "  100 rows change", ours, ""
    costs.put_off_statistics()

    theirs, warm, database = time_dbt(files, changes, folder / f"dbt{suffix}")
    with duckdb.connect(database, read_only=True) as built:
        for name, (_, _, columns, _) in CHAIN.items():
            [(found,)] = built.sql(costs.digest_sql(name, columns)).fetchall()
            assert found == costs.digest(api, names[name], columns), name
    yield "  `dbt build`", theirs, versus(ours, theirs, warm)


def time_dbt(sources: dict[str, Path], changes: list[Path], folder: Path) -> tuple[Cost, list[float], Path]:
    """It builds the three models and has no tests. Its sources are in its database, and change before it is timed."""
    programs, database = harness.peer(*DBT), folder / "built.duckdb"
    output = {"type": "duckdb", "path": database.name, "threads": 2}
    files = {
        "dbt_project.yml": {"name": "products", "profile": "chain", "models": {"+materialized": "table"}},
        "profiles.yml": {"chain": {"target": "local", "outputs": {"local": output}}},
    }
    names = {name: name for name in sources} | {name: f"{{{{ ref('{name}') }}}}" for name in CHAIN}
    models = {f"models/{name}.sql": sql.format(**names) for name, (*_, sql) in CHAIN.items()}
    write_files(folder, {name: yaml.safe_dump(content) for name, content in files.items()} | models)

    def execute(sql: str) -> None:
        with duckdb.connect(database) as connection:
            connection.execute(sql)

    def build() -> None:
        harness.run_peer(programs / "dbt", "build", "--quiet", "--no-version-check", "--no-write-json", cwd=folder)

    def goes() -> Iterator[Callable[[], None]]:
        for change in changes:
            execute(
                f"MERGE INTO lineitem USING {duck.literal(change)} USING ({', '.join(KEY)}) WHEN MATCHED THEN UPDATE"
            )
            yield build

    for name, file in sources.items():
        execute(f"CREATE TABLE {name} AS FROM {duck.literal(file)}")
    warm = float(harness.run_peer(programs / "python", PEERS / "graph_dbt.py", cwd=folder))
    return Meter(costs.peer_disk_writes).measure(goes()), [warm], database


def prepare(scale: float) -> None:
    for peer, requirements in MERGERS.values():
        harness.peer(peer, *requirements)
    harness.peer(*DBT)
    for each in MERGE_SCALES:
        tpch.in_parts("lineitem", each * scale)
    for each in CHAIN_SCALES:
        for name in ("lineitem", "orders"):
            tpch.table(name, each * scale)


def main() -> None:
    given = harness.options(__doc__, prepare="only make the data and install the peers, which are then kept")
    prepare(given.scale)
    if given.prepare:
        return
    with harness.scratch() as folder, harness.stack(**costs.PATIENT) as (running, api):
        django.setup()
        for title, work, scales in (
            ("Merges. Targets: under 5 MB, 1/20 of the first load, 5x the faster peer", merges, MERGE_SCALES),
            ("Through a map, a join and a GROUP BY. Targets: under 10 MB, 5x dbt", chain, CHAIN_SCALES),
        ):
            rows = [row for scale in scales for row in work(running, api, folder, scale * given.scale, given.repeat)]
            costs.report(title, rows)


if __name__ == "__main__":
    main()

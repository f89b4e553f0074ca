"""A graph of 50 products, 5 deep, beside dbt, SQLMesh and Dagster.

Each product has 10,000 rows and four checks. Ours is timed from the upload until the last run is recorded.
"""

import csv
import itertools
import json
from pathlib import Path

import django
import duckdb
import yaml

from benchmarks import harness
from benchmarks.harness import ReportRow, Timing
from engine import duck
from portal.cli.client import Client, route

PEERS = Path(__file__).parent / "peers"
WIDTHS = (12, 12, 12, 13)  # of the layers below the one source
COLUMNS = {"id": "integer", "region": "string", "amount": "integer"}
REGIONS = ["north", "south", "east", "west"]

Graph = dict[str, tuple[str, ...]]


def make_graph(widths: tuple[int, ...] = WIDTHS) -> Graph:
    """Each product and its inputs. Below the second layer, each joins two of the layer above."""
    graph: Graph = {"p0x0": ()}
    above = ["p0x0"]
    for depth, width in enumerate(widths, 1):
        layer = {
            f"p{depth}x{place}": tuple(dict.fromkeys(above[(place + n) % len(above)] for n in (0, 1)))
            for place in range(width)
        }
        graph, above = graph | layer, list(layer)
    return graph


def logic(name: str, inputs: list[str]) -> str:
    """A join in every product but the source, so that none can be answered from its changed rows alone."""
    if name == "p0x0":
        return f"SELECT id, region, amount FROM {inputs[0]}"
    return (
        f"SELECT a.id, a.region, (a.amount + b.amount + {name.partition('x')[2]}) % 1000 AS amount "
        f"FROM {inputs[0]} AS a JOIN {inputs[-1]} AS b ON a.id = b.id"
    )


def total(graph: Graph, prefix: str = "") -> str:
    last = " UNION ALL ".join(f"SELECT * FROM {prefix}{name}" for name in list(graph)[-WIDTHS[-1] :])
    return f"SELECT count(*) AS count, sum(id * amount)::BIGINT AS total FROM ({last})"


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def product_files(name: str, inputs: tuple[str, ...]) -> dict[str, str]:
    from tests.support.products import check, product, upload_input

    checks = [
        check("completeness", column="amount"),
        check("completeness", column="region"),
        check("uniqueness", columns=["id"]),
        check("accepted_values", column="region", values=REGIONS),
    ]
    sql = logic(name, [*inputs] or ["rows"])
    return product(name, columns=COLUMNS, inputs=[*inputs] or [upload_input()], sql=sql, checks=checks)


def time_ours(running, client: Client, graph: Graph, source: Path, repeat: int) -> tuple[Timing, tuple]:
    harness.deploy(running, *itertools.starmap(product_files, graph.items()))

    # Every row differs from one upload to the next, or else the runs would have nothing to do. The peers' file is last.
    other = source.with_name("other.csv")
    duck.connect().sql(f"SELECT * REPLACE (amount + 1 AS amount) FROM {duck.literal(source)}").write_csv(str(other))
    uploads = [(source, other)[left % 2] for left in range(repeat + 1)]

    def run_all() -> None:
        client.upload(route("products", "p0x0", "inputs", "rows", "uploads"), uploads.pop())
        harness.await_runs()

    run_all()  # creates the tables, as each peer's first build does
    timing = harness.measure(run_all, repeat=repeat)
    modes = [run["mode"] for run in client.each("/runs")]
    assert modes == ["full"] * (repeat + 1) * len(graph), "Each product must run once for an upload, in full."
    return timing, tuple(client.post("/query", {"sql": total(graph)})[0].values())


def time_dbt(graph: Graph, source: Path, repeat: int) -> tuple[dict[str, Timing], tuple]:
    programs, folder = harness.peer("dbt", "dbt-core==1.11.*", "dbt-duckdb"), source.parent / "dbt"
    columns = [
        {"name": "id", "data_tests": ["unique"]},
        {"name": "amount", "data_tests": ["not_null"]},
        {"name": "region", "data_tests": ["not_null", {"accepted_values": {"arguments": {"values": REGIONS}}}]},
    ]
    output = {"type": "duckdb", "path": "built.duckdb", "threads": 2}
    files = {
        "dbt_project.yml": {"name": "products", "profile": "graph", "models": {"+materialized": "table"}},
        "profiles.yml": {"graph": {"target": "local", "outputs": {"local": output}}},
        "models/schema.yml": {"models": [{"name": name, "columns": columns} for name in graph]},
    }
    models = {
        f"models/{name}.sql": logic(name, [f"{{{{ ref('{each}') }}}}" for each in inputs] or [f"read_csv('{source}')"])
        for name, inputs in graph.items()
    }
    write_files(folder, {name: yaml.safe_dump(content) for name, content in files.items()} | models)

    def build() -> None:
        harness.run_peer(programs / "dbt", "build", "--quiet", "--no-version-check", "--no-write-json", cwd=folder)

    build()
    whole = harness.measure(build, repeat=repeat)
    warm = [float(harness.run_peer(programs / "python", PEERS / "graph_dbt.py", cwd=folder)) for _ in range(repeat)]
    return {"dbt build": whole, "dbt build, warm": Timing(warm, 0)}, _read(folder / "built.duckdb", total(graph))


def time_dagster(graph: Graph, source: Path, repeat: int) -> tuple[dict[str, Timing], tuple]:
    python, assets = harness.peer("dagster", "dagster", "duckdb") / "python", source.with_name("assets.json")
    described = {name: [inputs, logic(name, [*inputs] or [f"read_csv('{source}')"])] for name, inputs in graph.items()}
    assets.write_text(json.dumps(described))
    database, warm = source.with_name("assets.duckdb"), []

    def materialize() -> None:
        warm.append(float(harness.run_peer(python, PEERS / "graph_dagster.py", assets, database)))

    materialize()
    whole = harness.measure(materialize, repeat=repeat)
    return {"Dagster in one process": whole, "the same, warm": Timing(warm[1:], 0)}, _read(database, total(graph))


def sqlmesh_project(graph: Graph, source: Path) -> tuple[Path, Path]:
    """The command, and the folder of a project whose production is built."""
    sqlmesh, folder = harness.peer("sqlmesh", "sqlmesh") / "sqlmesh", source.parent / "sqlmesh"
    audits = (
        "not_null(columns := amount), not_null(columns := region), unique_values(columns := id), "
        f"accepted_values(column := region, is_in := {tuple(REGIONS)})"
    )
    config = {
        "gateways": {"local": {"connection": {"type": "duckdb", "database": "mesh.duckdb"}}},
        "model_defaults": {"dialect": "duckdb"},
        "disable_anonymized_analytics": True,
    }
    models = {
        f"models/{name}.sql": f"MODEL (name graph.{name}, kind FULL, grain id, audits ({audits}));\n"
        + logic(name, [f"graph.{each}" for each in inputs] or [f"read_csv('{source}')"])
        for name, inputs in graph.items()
    }
    write_files(folder, {"config.yaml": yaml.safe_dump(config), **models})
    harness.run_peer(sqlmesh, "plan", "--auto-apply", "--no-prompts", cwd=folder)
    return sqlmesh, folder


def time_sqlmesh(graph: Graph, source: Path, repeat: int) -> tuple[dict[str, Timing], tuple]:
    sqlmesh, folder = sqlmesh_project(graph, source)
    plan = (sqlmesh, "plan", "--auto-apply", "--no-prompts")

    def run() -> None:
        # `sqlmesh run` does nothing until a model's cron is due. Restating the source rebuilds all below it.
        assert "p4x12" in harness.run_peer(*plan, "--restate-model", "graph.p0x0", cwd=folder)

    timing = harness.measure(run, repeat=repeat)
    return {"sqlmesh plan --restate-model": timing}, _read(folder / "mesh.duckdb", total(graph, "graph."))


def _read(database: Path, sql: str) -> tuple:
    with duckdb.connect(database, read_only=True) as built:
        return built.sql(sql).fetchall()[0]


def main() -> None:
    options, graph = harness.options(__doc__), make_graph()
    rows = max(int(10_000 * options.scale), 1)
    with harness.scratch() as folder:
        with (source := folder / "rows.csv").open("w") as file:
            csv.writer(file).writerows([COLUMNS, *((n, REGIONS[n % 4], n * 7 % 1000) for n in range(rows))])
        with harness.stack() as (running, client):
            django.setup()
            ours, answer = time_ours(running, client, graph, source, options.repeat)
        work, report = f"{len(graph)} products, 5 deep, {rows:,} rows and 4 checks each", []
        for time_peer in (time_dbt, time_sqlmesh, time_dagster):
            timings, their_answer = time_peer(graph, source, options.repeat)
            assert answer == their_answer, (timings, answer, their_answer)
            report += [ReportRow(work, ours, peer, theirs, "2x") for peer, theirs in timings.items()]
    harness.report("Graphs", report)


if __name__ == "__main__":
    main()

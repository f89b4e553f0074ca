"""A preview of one change with 20 products below it, with the row diff, beside SQLMesh's `plan dev` and `table_diff`.

Each product has 10,000 rows and four checks. Both sides are timed as whole commands, and each go is a new change.
"""

import csv
import itertools
import json
from pathlib import Path

import django

from benchmarks import graph, harness
from benchmarks.harness import ReportRow, Timing

EDITED = "p1x0"
WIDTHS = (5, 5, 5, 5)  # of the layers below it

Counts = dict[str, tuple[int, int, int]]  # the rows added, removed and changed in each product


def edited_logic(source: str, go: int) -> str:
    """It drops a hundredth of the rows, and changes a tenth."""
    amount = f"if(id % 10 = 0, amount + {go}, amount * 2 % 1000)"
    return f"SELECT id, region, {amount} AS amount FROM {source} WHERE id % 100 <> 1"


def time_ours(products: graph.Graph, source: Path, repeat: int) -> tuple[Timing, Counts]:
    folder, goes, answers = source.with_name("products"), itertools.count(1), []
    with harness.stack() as (running, client):
        django.setup()
        for name, inputs in products.items():
            graph.write_files(folder / name, graph.product_files(name, inputs))
        assert running.akili("deploy", folder).code == 0
        client.upload("/products/p0x0/inputs/rows/uploads", source)
        harness.await_runs()

        def edit() -> None:
            (folder / EDITED / "logic/transform.sql").write_text(edited_logic("p0x0", next(goes)))
            harness.wait_until_idle()

        def preview() -> None:
            done = running.akili("preview", folder, "--json")
            assert done.code == 0, done.out + done.err
            answers.append(done.json["products"])

        timing = harness.measure(preview, before=edit, repeat=repeat)
    return timing, {each["name"]: (each["added"], each["removed"], each["changed"]) for each in answers[-1]}


def time_sqlmesh(products: graph.Graph, source: Path, repeat: int) -> tuple[dict[str, Timing], Counts]:
    sqlmesh, folder = graph.sqlmesh_project(products, source)
    model, goes = folder / f"models/{EDITED}.sql", itertools.count(1)
    header = model.read_text().partition("\n")[0]

    def edit() -> None:
        model.write_text(f"{header}\n{edited_logic('graph.p0x0', next(goes))}")

    def preview() -> None:
        harness.run_peer(sqlmesh, "plan", "dev", "--auto-apply", "--no-prompts", cwd=folder)
        harness.run_peer(sqlmesh, "table_diff", "prod:dev", "--select-model", "*", "--show-sample", cwd=folder)

    whole = harness.measure(preview, before=edit, repeat=repeat)
    # The same change once more, in one process that has started, which also gives the counts.
    model.write_text(f"{header}\n{edited_logic('graph.p0x0', repeat)} AND true")
    warm = json.loads(
        harness.run_peer(sqlmesh.with_name("python"), graph.PEERS / "preview_sqlmesh.py", cwd=folder).splitlines()[-1]
    )
    timings = {"sqlmesh plan dev, table_diff": whole, "the same, warm, once": Timing([warm["seconds"]], 0)}
    return timings, {name: tuple(counts) for name, counts in warm["counts"].items()}


def main() -> None:
    options, products = harness.options(__doc__), graph.make_graph((1, *WIDTHS))
    rows = max(int(10_000 * options.scale), 20)
    with harness.scratch() as folder:
        with (source := folder / "rows.csv").open("w") as file:
            csv.writer(file).writerows([graph.COLUMNS, *((n, graph.REGIONS[n % 4], n * 7 % 1000) for n in range(rows))])
        ours, counts = time_ours(products, source, options.repeat)
        timings, their_counts = time_sqlmesh(products, source, options.repeat)
    assert len(counts) == 1 + sum(WIDTHS), counts
    assert counts == their_counts, (counts, their_counts)
    work = f"one change with {sum(WIDTHS)} products below it, {rows:,} rows each, with the row diff"
    harness.report(
        "Previews",
        [ReportRow(work, ours, peer, theirs, "" if "warm" in peer else "2x") for peer, theirs in timings.items()],
    )


if __name__ == "__main__":
    main()

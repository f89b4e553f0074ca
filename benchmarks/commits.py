"""One more publish to a table with a long history, beside pyiceberg's own way of replacing a table's files."""

import tempfile
import warnings
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog

from benchmarks import harness
from engine import duck, parquet
from engine.lake import LakeTable
from engine.lake.catalog import Lake
from engine.lake.commit import Commit

ROWS = "SELECT range AS id, range::VARCHAR AS name FROM range(1000)"


def add_snapshots(table: LakeTable, publishes: int) -> None:
    """Give the table a history in one commit, since making it publish by publish would take most of the time."""
    history = table._load_or_raise()
    head, commit = history.head, Commit(history)
    files = history.files(head)
    for number in range(publishes - len(history.latest)):
        commit.add_snapshot(
            head, history.schema(head), keep={files[0].file_path}, add=[], properties={"run_id": str(number)}
        )
    commit.apply()


def compare(lake: Lake, folder: Path, publishes: int, repeat: int, *, with_peer: bool) -> harness.ReportRow:
    table, connection = lake.table("bench", f"after_{publishes}"), duck.connect()
    rows = connection.sql(ROWS).to_arrow_table()
    layout = table.layout(rows.schema)
    staged: list[Path] = []

    def stage_ours() -> None:
        staged[:] = parquet.write(connection, ROWS, layout, Path(tempfile.mkdtemp(dir=folder)))

    def replace() -> None:
        table.replace(staged, layout, properties={"run_id": "0"})

    stage_ours()
    replace()
    add_snapshots(table, publishes)

    def published() -> pa.Table:
        return lake.catalog.load_table(table.identifier).scan().to_arrow().cast(rows.schema)

    ours = harness.measure(replace, repeat=repeat, before=stage_ours)
    assert published() == rows
    work = f"a commit after {publishes:,} publishes"
    if not with_peer:
        return harness.ReportRow(work, ours)

    files: list[str] = []

    def stage() -> None:
        files[:] = [str(folder / f"{uuid4()}.parquet")]
        pq.write_table(rows, files[0])

    def delete_and_add() -> None:
        with warnings.catch_warnings(action="ignore"), peers.load_table(table.identifier).transaction() as transaction:
            transaction.delete("true")
            transaction.add_files(files, check_duplicate_files=False)

    from portal.settings.environment import DATABASE_URL

    uri = DATABASE_URL.replace("postgresql:", "postgresql+psycopg:", 1)
    peers = SqlCatalog(lake.catalog.name, **lake.catalog.properties | {"uri": uri})
    theirs = harness.measure(delete_and_add, repeat=repeat, before=stage)
    assert published() == rows
    peers.close()
    return harness.ReportRow(work, ours, "pyiceberg delete and add_files", theirs, "15x")


def main() -> None:
    options = harness.options(__doc__)
    with harness.scratch() as folder, harness.stack():
        from portal.settings.environment import DATABASE_URL

        lake = Lake(DATABASE_URL, folder / "lake", scratch=folder)
        rows = [
            compare(lake, folder, max(2, int(publishes * options.scale)), options.repeat, with_peer=publishes == 1_000)
            for publishes in (1_000, 10_000)
        ]
        lake.close()
    harness.report("Commits, with the catalog in PostgreSQL", rows)


if __name__ == "__main__":
    main()

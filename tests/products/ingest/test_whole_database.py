from decimal import Decimal
from pathlib import Path

import pytest

from products.registry.queries import products
from tests.support.command import akili_as


@pytest.mark.slow
def test_fifteen_tables_become_running_products_in_two_commands(pg, developer, live_server, worker, mesh, tmp_path):
    pg.run(Path(__file__).with_name("rentals.sql").read_text())
    akili = akili_as(developer, live_server)

    made = akili("init", "hire", "--connection", "source", "--schema", "public", cwd=tmp_path)
    assert made.code == 0, made
    deployed = akili("deploy", "hire", "--run", cwd=tmp_path)
    assert (deployed.code, "warning" in deployed.out) == (0, False), deployed

    tables = {each.name: each.table.definition.inputs[0].ingestion_config.table for each in products()}
    counts = {name: pg.run(f'SELECT count(*) FROM "{table.partition(".")[2]}"')[0][0] for name, table in tables.items()}
    assert (len(tables), {name: len(mesh[name].rows()) for name in tables}) == (15, counts)
    drill = mesh["tool"].rows()[0]
    assert [drill[name] for name in ("made", "rate", "condition", "features", "history", "weight")] == [
        *(2020, Decimal("4.99"), "worn-out"),
        *(["cordless", "two, speeds", None], ["new", "good"], 0.1),
    ]
    assert sum(row["amount"] for row in mesh["payment"].rows()) == pg.run("SELECT sum(amount) FROM payment")[0][0]
    keys = {name: mesh[name].table.definition.output.key for name in ("tool-category", "category", "note")}
    assert keys == {"tool-category": ("tool_id", "category"), "category": ("name",), "note": ("row_id_2",)}

    # Five files each, and a line for each column beside a fixed 26.
    files = [path for path in tmp_path.glob("hire/**/*") if path.is_file()]
    columns = sum(len(mesh[name].table.definition.output.columns) for name in tables)
    lines = sum(path.read_text().count("\n") for path in files)
    assert (len(files), lines - columns <= 15 * 26) == (75, True), (lines, columns)

    pg.run(
        "INSERT INTO refund (amount) VALUES (0.125)", "ALTER TABLE maker ADD motto text", "CREATE TABLE x AS SELECT 1 n"
    )
    assert akili("run", "refund", "maker", "--wait").code == 0
    assert mesh["refund"].rows() == [{"refund_id": 1, "amount": Decimal("0.125"), "reasons": None}]
    again = akili("init", "hire", "--connection", "source", "--json", cwd=tmp_path).json
    assert ([each["name"] for each in again["products"]], len(again["kept"])) == (["table-x"], 15)

    (tmp_path / "hire/maker/logic/transform.sql").write_text("SELECT * FROM raw_maker")
    assert "Added motto (string)." in akili("update-schema", "hire/maker", cwd=tmp_path).out
    assert akili("init", "rates", "--connection", "source", "--table", "tool_list", cwd=tmp_path).code == 0
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "takings.sql").write_text("SELECT paid_at::date AS day, sum(amount) AS amount FROM payment GROUP BY 1")
    assert "with the key day" in akili("init", "takings", "--from", "takings.sql", cwd=elsewhere).out
    assert akili("bump", "hire", cwd=tmp_path).out == "maker 1.0.0 -> 1.1.0\n"
    assert akili("deploy", ".", "--run", cwd=tmp_path).code == 0
    assert (len(mesh["rates"].rows()), len(mesh["takings"].rows())) == (2, 126)

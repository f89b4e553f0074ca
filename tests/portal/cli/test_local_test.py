import json
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from portal.cli import local_test
from portal.cli.output import CommandError
from tests.support.command import akili
from tests.support.products import check, product, upload_input, write_folder

FIXTURE = {"tests/fixtures/rows.csv": "id,amount\n2,20\n1,10\n"}
EXAMPLES = sorted(path.parent.parent for path in Path("examples").glob("*/*/tests/fixtures"))


def tried(folder, files, *arguments):
    """In this process, whose sandbox is warm."""
    return CliRunner().invoke(
        local_test.app, [str(write_folder(folder, files)), *map(str, arguments)], catch_exceptions=False
    )


def test_a_product_is_tried_with_no_server(tmp_path):
    write_folder(tmp_path, product(checks=[check("range", column="amount", max=15)], files=FIXTURE))
    answer = akili("test", ".", "--output", "out.csv", cwd=tmp_path)
    assert answer.code == 1
    assert "FAIL  range_amount: Found 1 of 2 rows with amount out of range (at most 15)." in answer.out
    assert (tmp_path / "out.csv").read_text() == '"id","amount"\n1,10\n2,20\n'


@pytest.mark.parametrize("folder", EXAMPLES, ids=str)
def test_the_examples_pass(folder):
    assert tried(folder, {}).exit_code == 0


def test_a_warning_does_not_fail_it(tmp_path):
    answer = tried(tmp_path, product(checks=[check("volume", severity="warn", min_rows=5)], files=FIXTURE), "--json")
    report = json.loads(answer.stdout)
    assert (answer.exit_code, report["rows"], report["checks"][0]["passed"]) == (0, 2, False)


def test_rows_are_compared_with_those_expected_in_any_order(tmp_path):
    files = product(files=FIXTURE)
    assert tried(tmp_path, files | {"tests/expected.csv": "amount,id\n10,1\n20,2\n"}).exit_code == 0
    answer = tried(tmp_path, files | {"tests/expected.csv": "id,amount\n1,10\n2,21\n"}, "--json")
    assert answer.exit_code == 1
    assert json.loads(answer.stdout)["expected"] == {
        "missing": {"count": 1, "sample": [{"id": 2, "amount": 21}]},
        "unexpected": {"count": 1, "sample": [{"id": 2, "amount": 20}]},
    }


def test_an_error_in_the_expected_rows_suggests_no_input_setting(tmp_path):
    files = product(columns={"id": "integer", "day": "date"}, sql="SELECT id, current_date AS day FROM rows")
    with pytest.raises(CommandError, match=r"which\. Write it in UTF-8, with every column, dates as 2026-11-02"):
        tried(tmp_path, files | FIXTURE | {"tests/expected.csv": "id,day\n1,02/11/2026\n"})


def test_a_file_that_is_given_takes_the_fixtures_place(tmp_path):
    (other := tmp_path / "other.json").write_text('[{"id": 7, "amount": 1}]')
    files = product(files=FIXTURE | {"tests/expected.csv": FIXTURE["tests/fixtures/rows.csv"]})
    answer = tried(tmp_path, files, "--input", f"rows={other}", "--output", tmp_path / "out.json")
    assert (answer.exit_code, json.loads((tmp_path / "out.json").read_text())) == (0, [{"id": 7, "amount": 1}])


def test_what_is_written_reads_back_as_expected_in_every_type(tmp_path):
    columns = {"id": "integer", "note": "string", "fee": "decimal(6,2)", "share": "float", "seen": "timestamp"}
    columns |= {"tags": "array(string)", "counts": "map(string,integer)"}
    sql = """SELECT id, if(id = 1, '=1+1', NULL) AS note, 1.5 AS fee, id / 3 AS share, TIMESTAMP '2027-01-01' AS seen,
             ['a', NULL] AS tags, MAP {'x': id} AS counts FROM rows"""
    files = product(columns=columns, sql=sql, files=FIXTURE)
    tried(tmp_path, files, "--output", tmp_path / "tests" / "expected.csv")
    assert '"\'=1+1"' in (tmp_path / "tests" / "expected.csv").read_text()
    answer = tried(tmp_path, files, "--output", tmp_path / "out.parquet")
    assert "pass  tests/expected.csv" in answer.stdout
    first = pq.read_table(tmp_path / "out.parquet").to_pylist()[0]
    assert (first["note"], first["fee"], first["counts"]) == ("=1+1", Decimal("1.50"), [("x", 1)])


def test_a_keyed_input_is_merged_as_in_a_run(tmp_path):
    files = product(inputs=[upload_input(mode="append", primary_key="id")])
    files |= {"tests/fixtures/rows.csv": "id,amount\n1,10\n1,11\n", "tests/expected.csv": "id,amount\n1,11\n"}
    assert tried(tmp_path, files).exit_code == 0


def test_a_referenced_product_has_a_fixture_too(tmp_path):
    files = product(checks=[check("referential", column="id", reference_product="known", reference_column="id")])
    without = tried(tmp_path, files | FIXTURE)
    assert (without.exit_code, "add tests/fixtures/known.csv" in without.stdout) == (1, True)
    assert tried(tmp_path, {"tests/fixtures/known.csv": "id\n1\n2\n"}).exit_code == 0


@pytest.mark.parametrize(
    ("files", "says"),
    [
        (product(), "The input rows has no fixture"),
        (product(files={"tests/fixtures/rows.csv": "id,amount\n1,2\n1,2,3\n"}), "rows.csv: Line 3"),
        (product(files=FIXTURE | {"tests/fixtures/rows.json": "[]"}), "two fixtures"),
        (product(sql="SELECT id,\n amuont AS amount FROM rows", files=FIXTURE), "logic/transform.sql, line 2"),
        (product(version="one", files=FIXTURE), "Nothing was run"),
    ],
)
def test_a_fault_is_named(tmp_path, files, says):
    with pytest.raises(CommandError, match=says):
        tried(tmp_path, files)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--input", "rows"],
        ["--input", "nope=x.csv"],
        ["--input", "rows=x.csv"],
        ["--output", "a.xlsx"],
        ["--partition", "2027-01-01"],
    ],
)
def test_a_wrong_call_exits_with_2(tmp_path, arguments):
    assert tried(tmp_path, product(files=FIXTURE), *arguments).exit_code == 2


def test_a_template_runs_with_shared_macros_and_duckdbs_error_is_on_its_line(tmp_path):
    write_folder(tmp_path, {"macros/sums.sql": "{% macro twice(x) %}\n{{ x }}\n* 2\n{% endmacro %}"})
    sql = "{# Two\nlines #}\nSELECT id, {{ twice('amount') }} AS amount\nFROM rows\n"
    expected = {"tests/expected.csv": "id,amount\n1,20\n2,40\n"}
    assert tried(tmp_path / "orders", product(sql=sql, files=FIXTURE | expected)).exit_code == 0
    with pytest.raises(CommandError, match=r"transform.sql(:|, line )5"):
        tried(tmp_path / "orders", product(sql=sql + "WHERE lower(id, 1)", files=FIXTURE))

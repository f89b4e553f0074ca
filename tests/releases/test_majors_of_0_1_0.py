"""0.1.0 kept a copy of an input for each major. `make_majors_home.py` made a home in which the copies differ."""

import pytest

from tests.releases.make_home import FOLDER
from tests.releases.make_majors_home import open_database
from tests.releases.test_upgrades import SETTINGS
from tests.support.command import akili
from tests.support.products import product, upload_input, write_folder
from tests.support.stack import LocalStack
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    home = tmp_path_factory.mktemp("majors") / "home"
    restored = akili("restore", FOLDER / "0.1.0" / "majors.tar.xz", AKILI_HOME=home)
    assert restored.code == 0, restored
    with LocalStack(home, **SETTINGS) as stack:
        yield stack


def ids(stack, name, major):
    return [row["id"] for row in stack.client().get(f"/products/{name}/data", major=major, sort="id")]


def upload(stack, tmp_path, name, id):
    (tmp_path / "rows.csv").write_text(f"id,amount\n{id},1\n")
    assert stack.akili("upload", name, "rows", tmp_path / "rows.csv", "--wait").code == 0


def deploy(stack, tmp_path, name, version, *options):
    files = product(name, version=version, inputs=[upload_input(mode="append")])
    answer = stack.akili("deploy", write_folder(tmp_path / name, files), *options)
    assert answer.code == 0, answer
    return answer.out


def test_each_major_keeps_its_rows_and_gets_withdrawals_and_uploads(stack, tmp_path):
    last = stack.client().get("/products/diverged/inputs/rows/batches")[0]["upload"]
    assert stack.akili("input", "withdraw", "diverged", "rows", last).code == 0
    upload(stack, tmp_path, "diverged", 7)
    wait_until(lambda: [ids(stack, "diverged", major) for major in (1, 2)] == [[1, 2, 3, 4, 5, 7], [4, 5, 7]])

    assert "Major 1 keeps its own copy of rows, with 6 rows." in deploy(stack, tmp_path, "diverged", "3.0.0")
    wait_until(lambda: ids(stack, "diverged", 3) == [4, 5, 7])


def test_a_major_that_had_stored_nothing_joins_the_one_before_it(stack, tmp_path):
    upload(stack, tmp_path, "waiting", 4)
    wait_until(lambda: [ids(stack, "waiting", major) for major in (1, 2)] == [[1, 2, 3, 4]] * 2)


def test_a_rollback_finds_the_rows_of_an_input_that_was_removed(stack, tmp_path):
    assert "1.0.1 -> 1.0.0: rollback" in deploy(stack, tmp_path, "renamed", "1.0.0")
    upload(stack, tmp_path, "renamed", 4)
    assert ids(stack, "renamed", 1) == [1, 2, 3, 4]


def test_each_major_keeps_the_slot_that_is_named_after_its_input(stack):
    with open_database(stack) as database:
        slots = database.execute("""
            SELECT major.major, state.lake_name FROM ingest_capture slot
            JOIN ingest_inputstate state ON state.id = slot.state_id
            JOIN ingest_inputreader reader ON reader.state_id = state.id
            JOIN registry_table major ON major.id = reader.table_id ORDER BY slot.state_id
        """).fetchall()
    assert [(major, name.split("_")[:2]) for major, name in slots] == [(1, ["followed", "v1"]), (2, ["followed", "v2"])]

import pytest

from tests.products.previews.conftest import capped, revenue
from tests.support.command import akili_as
from tests.support.products import product, write_folder

pytestmark = pytest.mark.slow


def test_the_command_previews_queries_and_prints_a_plan_for_a_pull_request(orders, mesh, worker, live_server, tmp_path):
    mesh.deploy(capped(), work=False)
    akili = akili_as(mesh.actor, live_server)
    assert akili("run", "capped", "--wait").code == 0
    write_folder(tmp_path / "orders", product())
    write_folder(tmp_path / "revenue", revenue("amount * 100", version="1.0.1"))

    made = akili("preview", tmp_path, "--json")
    fields = ("name", "status", "added", "removed", "changed")
    assert (made.code, [[each[field] for field in fields] for each in made.json["products"]]) == (
        1,
        [["revenue", "succeeded", 0, 0, 2], ["capped", "check_failed", 0, 0, 1]],
    )
    assert akili("query", "FROM capped", "--preview", made.json["id"], "--json").json == [{"id": 1, "amount": 3000}]
    assert akili("query", "FROM capped", "--preview", made.json["url"]).code == 0
    planned = akili("plan", tmp_path)
    assert (planned.code, made.json["url"] in planned.out) == (0, True)

    printed = akili("preview", tmp_path).out
    assert "amount: 2 rows changed, total 30 to 3000 (100x)" in printed
    assert "id=1: amount 10 -> 1000" in printed
    for_review = akili("plan", tmp_path, "--preview", "--markdown")
    assert for_review.code == 1
    assert "## Plan: Ready to deploy" in for_review.out
    assert "| sales.capped | check failed | 0 | 0 | 1 |" in for_review.out

    write_folder(tmp_path / "revenue", revenue("amount + 1"))
    unbumped = akili("plan", tmp_path, "--preview")
    assert (unbumped.code, "akili bump" in unbumped.out, "total 30 to 32" in unbumped.out) == (1, True, True)
    assert akili("preview", tmp_path).code == 0

import pytest

from products.registry.models import Product
from tests.support.command import akili_as
from tests.support.products import product, product_input, write_folder


@pytest.mark.slow
def test_a_folder_of_products_is_planned_deployed_and_looked_after(developer, live_server, worker, tmp_path):
    akili = akili_as(developer, live_server)
    write_folder(tmp_path / "a-totals", product("totals", inputs=[product_input("orders", version="~1.0.0")]))
    write_folder(tmp_path / "b-orders", product(owner="nobody"))

    refused = akili("deploy", ".", cwd=tmp_path)
    assert (refused.code, Product.objects.count()) == (1, 0)
    assert "b-orders/product.yaml:7: error: There is no team called nobody." in refused.out

    write_folder(tmp_path / "b-orders", product())
    deployed = akili("deploy", tmp_path, tmp_path / "b-orders")
    assert (deployed.code, deployed.out.splitlines()[-1]) == (0, "Live: orders 1.0.0, totals 1.0.0.")
    assert [each.lifecycle for each in Product.objects.all()] == ["live", "live"]

    write_folder(tmp_path / "b-orders", product(version="1.1.0"))
    planned = akili("plan", tmp_path)
    assert planned.code == 1
    assert "sales.totals 1.0.0: unchanged" in planned.out
    assert "+  version: 1.1.0" in planned.out
    assert akili("deploy", tmp_path, "--json").json["errors"][0]["code"] == "consumer_range"
    assert akili("deploy", tmp_path, "--force", "--json").json["status"] == "succeeded"

    assert akili("restore-version", "orders", "1.0.0").out.endswith("Live: orders 1.1.1.\n")
    assert [each["version"] for each in akili("versions", "orders", "--json").json] == ["1.1.1", "1.1.0", "1.0.0"]
    assert "+  version: 1.1.1" in akili("diff", "orders", "1.0.0", "1.1.1").out
    assert akili("pause", "orders", "--json").json["status"] == "paused"
    reverted = akili("deploy", write_folder(tmp_path / "b-orders", product()))
    assert (reverted.code, "1.1.1 -> 1.0.0: rollback" in reverted.out, "is paused" in reverted.out) == (0, True, True)
    assert akili("retire", "totals").code == 0


def test_a_folder_with_no_product_or_a_file_that_is_not_text_is_named(developer, live_server, tmp_path):
    akili = akili_as(developer, live_server)
    assert "There is no product in" in akili("plan", tmp_path).err
    write_folder(tmp_path, product())
    (tmp_path / "logic/transform.sql").write_bytes(b"SELECT id, amount\nFROM rows -- caf\xe9")
    refused = akili("deploy", ".", cwd=tmp_path)
    assert (refused.code, "logic/transform.sql:2: error: This line is not UTF-8 text." in refused.err) == (1, True)


@pytest.mark.slow
def test_a_deploy_does_not_wait_for_the_runs_below_one_that_failed(developer, live_server, worker, tmp_path):
    akili = akili_as(developer, live_server)
    sql = {
        "broken": "SELECT id, error('no')::BIGINT AS amount FROM orders",
        "below": "FROM broken",
        "last": "FROM below",
    }
    write_folder(tmp_path / "orders", product(files={"seeds/rows.csv": "id,amount\n1,5\n"}))
    for name, text in sql.items():
        write_folder(tmp_path / name, product(name, inputs=[text.split()[-1]], sql=text))
    deployed = akili("deploy", tmp_path, "--run")
    assert (deployed.code, "of broken: failed" in deployed.out, "of last: waiting" in deployed.out) == (1, True, True)

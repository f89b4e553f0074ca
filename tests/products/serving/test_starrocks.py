"""Against a stand-in: no real StarRocks has run these statements."""

import threading

import pytest

from portal.local.ports import free_port
from products.registry.lake import lake_table
from products.serving.actions import probe_stores
from products.serving.store_examples import store_example
from tests.engine.stores.starrocks import StarRocksStandIn
from tests.products.serving.conftest import SALES

ANALYTICS = [{"type": "analytics"}]


@pytest.fixture
def starrocks(settings):
    with StarRocksStandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings.STARROCKS_URL = server.url
        settings.STARROCKS_CATALOG_PROPERTIES = {"iceberg.catalog.type": "rest", "aws.s3.secret_key": "very-secret"}
        yield server
        server.shutdown()


def store(api):
    [only] = api.data("/products/daily-sales/stores")
    return only


def test_each_publish_refreshes_the_table_and_only_its_own_role_may_read_it(starrocks, publish_sales, api):
    sales = publish_sales(endpoints=ANALYTICS)
    sales.run()

    name = ".".join(lake_table(sales.table).identifier)
    assert starrocks.refreshed == [name, name]
    assert starrocks.roles == {f"akili_daily_sales_v1_{sales.table.pk}": {"akili", f"akili.{name}"}}
    assert store(api)["state"] == "current"


@pytest.mark.parametrize(
    "change",
    [
        {"endpoints": []},
        {"endpoints": ANALYTICS, "classification": "restricted"},
        {"endpoints": ANALYTICS, "columns": SALES | {"shop": {"type": "string", "mask": "hash"}}},
    ],
)
def test_the_role_goes_with_the_endpoint_or_once_the_product_is_restricted_or_masked(
    starrocks, publish_sales, sales_files, mesh, change
):
    publish_sales(endpoints=ANALYTICS)

    mesh.deploy(sales_files(version="1.0.1", **change))

    assert starrocks.roles == {}


def test_raising_a_product_to_confidential_ends_the_role_that_people_were_granted(
    starrocks, publish_sales, sales_files, mesh, developer
):
    sales = publish_sales(endpoints=ANALYTICS)
    [before] = starrocks.roles

    mesh.deploy(sales_files(version="1.0.1", endpoints=ANALYTICS, classification="confidential"))

    assert list(starrocks.roles) == [f"{before}_confidential"]
    [snippet] = store_example(developer, sales.table, "analytics", {}).snippets
    assert snippet.text.startswith(f"SET ROLE {before}_confidential;\nSELECT ")


def test_an_archived_tenant_has_no_roles_until_it_is_brought_back(starrocks, publish_sales, move_tenant):
    publish_sales(endpoints=ANALYTICS)

    def roles_when(state):
        move_tenant(state)
        return len(starrocks.roles)

    assert [roles_when(state) for state in ("suspended", "archived", "active")] == [1, 0, 1]


def test_a_role_that_was_lost_is_made_again_and_an_outage_is_reported(starrocks, publish_sales, mesh, api, settings):
    publish_sales(endpoints=ANALYTICS)
    starrocks.roles.clear()
    probe_stores()
    mesh.work()
    assert len(starrocks.roles) == 1

    settings.STARROCKS_URL = f"mysql://root@127.0.0.1:{free_port()}"
    probe_stores()

    assert store(api)["state"] == "down"
    assert len(api.post("/query", {"sql": "FROM daily_sales"}).json()["data"]) == 3


def test_a_refusal_does_not_quote_the_catalogs_secrets(starrocks, publish_sales, api, settings):
    settings.STARROCKS_CATALOG_PROPERTIES["iceberg.catalog.type"] = "unknown"

    publish_sales(endpoints=ANALYTICS)

    assert store(api)["state"] == "failed"
    assert "very-secret" not in store(api)["error"]

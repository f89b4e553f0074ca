"""What the portal asks of Superset, against a stand-in, and what Superset's login can read in real PostgreSQL."""

import threading

import psycopg
import pytest

from engine.stores.lookup.store import Lookup
from products.access.actions import grant_access, revoke_grant
from products.serving.tasks import follow_readers_in_stores
from tests.engine.stores.superset import SupersetStandIn
from tests.products.serving.conftest import SALES
from tests.support.people import make_member

SHOWN = {"enabled": True, "dashboard_template": "daily-sales-overview", "refresh_interval": "15m"}


@pytest.fixture
def superset(settings):
    with SupersetStandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings.SUPERSET_URL = server.url
        yield server
        server.shutdown()


def test_the_role_is_held_by_the_products_readers_alone(superset, publish_sales, developer, mesh):
    guest = make_member("viewer", "other-team")
    guests = superset.add("security/users", email=guest.email.upper())["id"]
    sales = publish_sales(endpoints=[], visualization=SHOWN, classification="confidential")

    def admitted():
        mesh.work()
        [role] = superset.all("security/roles")
        return set(role["user_ids"])

    assert admitted() == set()
    grant = grant_access(sales.product, guest, reason="For the review.", actor=developer)
    assert admitted() == {guests}
    revoke_grant(grant, actor=developer)
    assert admitted() == set()
    owners = superset.add("security/users", email=developer.email)["id"]
    follow_readers_in_stores()
    assert admitted() == {owners}


@pytest.mark.slow
def test_the_copy_is_masked_and_a_filtered_reader_is_left_out(
    superset, publish_sales, sales_files, developer, mesh, settings
):
    guest, options = (
        make_member("viewer", "other-team"),
        {"endpoints": [], "visualization": SHOWN, "classification": "confidential"},
    )
    superset.add("security/users", email=guest.email)
    sales = publish_sales(**options)
    grant_access(sales.product, guest, row_filter="id = 1", actor=developer)
    mesh.deploy(sales_files(columns=SALES | {"shop": {"type": "string", "mask": "redact"}}, version="1.0.1", **options))

    [dataset], [role] = map(superset.all, ("dataset", "security/roles"))
    with psycopg.connect(settings.LOOKUP_URL) as connection:
        connection.execute(f"SET akili.tenant = '{sales.table.tenant_id}'")
        shops = connection.execute(f"SELECT shop FROM {dataset['schema']}.{dataset['table_name']}").fetchall()
    assert (shops, role["user_ids"]) == ([("[REDACTED]",)] * 3, [])


@pytest.mark.parametrize("largest_page", [100, 40])
def test_a_reader_on_any_page_of_supersets_users_is_admitted(superset, publish_sales, developer, largest_page):
    superset.largest_page = largest_page
    for number in range(149):
        superset.add("security/users", email=f"{number}@example.com")
    last = superset.add("security/users", email=developer.email)["id"]

    publish_sales(endpoints=[], visualization=SHOWN)

    assert [role["user_ids"] for role in superset.all("security/roles")] == [[last]]


def test_neither_a_rate_limit_nor_a_load_that_outlasts_the_token_fails_the_store(
    superset, publish_sales, api, monkeypatch
):
    def load_slowly(table, feed, load=Lookup.project):
        load(table, feed)
        superset.tokens.clear()
        superset.busy_for = 1

    monkeypatch.setattr(Lookup, "project", load_slowly)

    publish_sales(endpoints=[], visualization=SHOWN)

    assert [store["state"] for store in api.data("/products/daily-sales/stores")] == ["current"]


def test_an_archived_tenant_has_no_readers_until_it_is_resumed(superset, publish_sales, developer, move_tenant):
    owners = superset.add("security/users", email=developer.email)["id"]
    publish_sales(endpoints=[], visualization=SHOWN)
    [role] = superset.all("security/roles")

    for state, admitted in (("suspended", [owners]), ("archived", []), ("active", [owners])):
        move_tenant(state)
        assert role["user_ids"] == admitted


def test_supersets_login_reads_the_shown_table_alone_and_loses_it_once_restricted(
    superset, publish_sales, sales_files, mesh
):
    sales = publish_sales(endpoints=[{"type": "lookup"}], visualization=SHOWN)
    [database], [dataset], [rule] = map(superset.all, ("database", "dataset", "rowlevelsecurity"))
    shown = f"{dataset['schema']}.{dataset['table_name']}"
    assert dataset["table_name"] == f"daily_sales_v1_{sales.table.pk}_{sales.table.tenant_id.hex[:8]}"
    assert dataset["cache_timeout"] == 900
    titles = [chart["slice_name"] for chart in superset.all("chart")]
    assert titles == ["Fee", "Fee by day", "Fee by shop, top 20", "Sample"]

    with psycopg.connect(database["sqlalchemy_uri"].replace("+psycopg2", ""), autocommit=True) as login:
        assert login.execute(f"SELECT count(*) FROM {shown} WHERE {rule['clause']}").fetchone() == (3,)
        for closed in (f"lookup_{sales.table.tenant_id.hex}.daily_sales_v1_{sales.table.pk}", "tenants_token"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                login.execute(f"SELECT FROM {closed}")

        mesh.deploy(sales_files([], SHOWN, version="1.0.1", classification="restricted"))

        with pytest.raises(psycopg.errors.UndefinedTable):
            login.execute(f"SELECT FROM {shown}")
    assert not any(map(superset.all, ("dataset", "chart", "dashboard", "rowlevelsecurity", "security/roles")))

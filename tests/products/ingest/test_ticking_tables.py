"""Tables that are ticked on a connection's page become products at once."""

import pytest
from playwright.sync_api import expect

from products.connections.actions import try_connection
from products.connections.queries import get_connection
from products.registry.models import Product
from products.registry.queries import tables
from tests.support.web import signed_in

FORM = "/new/tables?connection=source"


@pytest.fixture
def shop(pg, admin):
    pg.run(
        "CREATE TABLE orders (id int PRIMARY KEY, amount int); INSERT INTO orders VALUES (1, 10), (2, 20)",
        'CREATE TABLE "Order Lines" (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED)',
        "CREATE TABLE visits (at timestamp); INSERT INTO visits VALUES ('2020-01-01 03:00')",
    )
    try_connection(get_connection("source"), actor=admin)


def test_one_table_that_needs_an_answer_stops_them_all_and_says_why(shop, mesh, developer, team):
    browser = signed_in(developer)
    form = {"domain": "shop", "owner": team.slug, "classification": "internal", "reading": "hourly"}
    assert "No table is ticked" in browser.get(f"{FORM}&tables=public.absent").text
    progress = browser.post(FORM, form | {"tables": ["public.orders", "public.visits"]})["Location"]
    mesh.work()
    page = browser.get(progress).text
    assert ("No product was made" in page, "public.visits</div>" in page, "zone" in page) == (True, True, True)
    assert not Product.objects.exists()


@pytest.mark.slow
def test_ticked_tables_are_deployed_and_loaded_and_those_that_can_be_are_captured(shop, mesh, developer, page_as):
    page = page_as(developer)
    page.goto("/connections/source/tables")
    page.get_by_label("Tick all on this page").check()
    page.get_by_role("button", name="Make products of the ticked tables").click()
    page.get_by_label("Domain").fill("Shop")
    page.get_by_label("Change capture, which").check()
    page.get_by_role("button", name="Make the products").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    mesh.work()
    page.get_by_role("link", name="Back to the settings").click()
    page.get_by_label("Time zone").select_option("Africa/Nairobi")
    page.get_by_role("button", name="Make the products").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    mesh.work()
    expect(page.get_by_role("heading", name="Deployment of")).to_be_visible()

    made = {each.product.full_name: (each.definition.inputs[0].ingestion_strategy, each.row_count) for each in tables()}
    assert made == {
        "shop.orders": ("cdc", 2),
        "shop.order-lines": ("full_refresh", 0),
        "shop.visits": ("full_refresh", 1),
    }
    page.goto(f"{FORM}&tables=public.orders&domain=shop")
    page.get_by_role("button", name="Make the products").click()
    expect(page.get_by_text("shop already has orders.")).to_be_visible()

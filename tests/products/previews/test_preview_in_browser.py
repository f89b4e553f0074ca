import pytest
from playwright.sync_api import expect

from tests.products.editor.conftest import Editor
from tests.support.people import make_member
from tests.support.products import check, product

pytestmark = pytest.mark.slow

ORDERS = {"id": "integer", "store": "string", "cents": "integer"}
REVENUE = {"id": "integer", "store": "string", "revenue": "decimal(12,2)"}
BY_STORE = {"store": "string", "revenue": "decimal(14,2)"}


def test_a_hundredfold_revenue_bug_that_the_plan_passes_is_caught_by_its_preview(mesh, developer, page_as, work):
    sql = "SELECT id, store,\n  cents * 0.01 AS revenue\nFROM orders\n"
    summed = {"inputs": ["revenue"], "columns": BY_STORE}
    summed["sql"] = "SELECT store, sum(revenue) AS revenue FROM revenue GROUP BY store"
    mesh.deploy(
        product(columns=ORDERS),
        product("revenue", inputs=["orders"], columns=REVENUE, sql=sql),
        product("stores", **summed),
    )
    plausible = check("range", "is_plausible", column="revenue", max=1000)
    finance = make_member("developer", "finance")
    mesh.deploy(
        product("bonuses", owner="finance", classification="confidential", checks=[plausible], **summed), actor=finance
    )
    mesh["orders"].upload("id,store,cents\n1,Kisumu,1250\n2,Kisumu,800\n3,Mombasa,4100\n")
    published = mesh["stores"].rows()

    page = page_as(developer)
    page.goto("/products/sales/revenue/edit")
    editor = Editor(page, work)
    editor.open("logic/transform.sql")
    editor.replace_line("AS revenue", "cents AS revenue")
    editor.open("product.yaml")
    editor.replace_line("version:", "version: 1.0.1")
    expect(editor.verdict).to_contain_text("Ready to deploy")
    editor.press("Preview")
    editor.working_until("bonuses would fail")

    overview = page.get_by_role("group", name="Products of the preview")
    expect(overview.get_by_role("row", name="stores")).to_contain_text("revenue 100x")
    expect(overview.get_by_role("row", name="bonuses")).to_contain_text("You may not see its rows.")
    moved = page.get_by_role("group", name="Columns of revenue that moved").locator("tbody td")
    expect(moved).to_have_text(["revenue", "3", "61.50", "6,150.00", "100x", "0"])
    marked = page.get_by_role("group", name="Rows of revenue that differ").locator("mark")
    expect(marked).to_have_text(["12.50", "1250.00", "8.00", "800.00", "41.00", "4100.00"])
    expect(page.locator("main")).not_to_contain_text("is_plausible")

    editor.press("Plan and deploy")
    page.get_by_role("link", name="See the preview").click()
    page.wait_for_url("**/previews/*")
    theirs = page_as(finance)
    theirs.goto(page.url)
    expect(theirs.get_by_text("bonuses would publish nothing: is_plausible failed")).to_be_visible()
    theirs.get_by_role("link", name="Query it").click()
    theirs.get_by_label("SQL").fill("SELECT sum(revenue) FROM stores")
    theirs.get_by_role("button", name="Run").click()
    expect(theirs.get_by_role("group", name="Result")).to_contain_text("6150.00")
    assert mesh["stores"].rows() == published

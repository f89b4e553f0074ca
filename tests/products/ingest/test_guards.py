from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from playwright.sync_api import expect

from engine.sources.errors import InputRejected
from products.editor.drafts import Edit, draft_of, save_draft
from products.ingest import actions, storage
from products.ingest.actions.cleanup import clean_up_inputs
from products.ingest.models import Batch
from tenants.errors import Conflict
from tenants.models import AuditEntry
from tests.products.ingest import shops
from tests.support.command import akili_as
from tests.support.products import connector_input, product, upload_input
from tests.support.web import Api, signed_in

MANUAL = {"schedule": {"type": "manual"}}
TOWNS = {"id": "integer", "ort": "string"}
INPUT = "/products/orders/inputs/rows"


def slow(case):
    return pytest.param(case, marks=pytest.mark.slow)


@pytest.mark.parametrize("kind", [shops.Table, shops.Log, *map(slow, [shops.Incremental, shops.Topic, shops.Api])])
def test_a_pulled_batch_empties_or_blanks_an_input_only_once_that_is_accepted(follow, developer, kind):
    shop, orders = follow(kind)
    for change, cause in [
        (lambda: shop.put(1, 2, 3, amount=None), r"amount, which .*optional_columns: \[amount\]"),
        (shop.clear, "would empty the input, which has 3 stored rows.*allow_empty: true"),
    ]:
        before = orders.rows()
        change()
        with pytest.raises(InputRejected, match=cause) as raised:
            orders.sync()
        assert f"akili input accept sales.orders orders {orders.last_batch.pk}" in str(raised.value)
        assert orders.rows() == before
        actions.accept_batch(orders.last_batch, actor=developer)
        orders.sync()
        assert orders.rows() == shop.truth() != before


@pytest.mark.parametrize("kind", [shops.Log, shops.Topic, *map(slow, [shops.Table, shops.Incremental, shops.Api])])
def test_a_rename_that_was_accepted_once_is_asked_about_again_and_mapping_it_mends_the_stored_rows(
    follow, developer, kind
):
    shop, orders = follow(kind)
    shop.rename("amount", "amount_eur")
    shop.put(4, 5)
    with pytest.raises(InputRejected, match=r"gone for good, add optional_columns: \[amount\]"):
        orders.sync()
    actions.accept_batch(orders.last_batch, actor=developer)
    orders.sync()
    shop.put(6)
    with pytest.raises(InputRejected, match=r"renamed_columns: \{amount_eur: amount\}"):
        orders.sync()

    orders.configure(renamed_columns={"amount_eur": "amount"})
    mended = orders.sync().snapshot_id
    assert orders.rows() == shop.truth()
    if kind is shops.Topic:
        assert orders.sync().snapshot_id == mended


def test_mapping_a_heading_late_fills_the_files_that_were_appended_under_it(make_input):
    orders = make_input(upload_input(mode="append", optional_columns=["ort"]), columns=TOWNS)
    orders.upload("id,Ort\n1,Bonn\n")
    orders.upload("id,Stadt\n2,Kiel\n")
    orders.redeploy(upload_input(mode="append", renamed_columns={"Stadt": "Ort"}), columns=TOWNS)
    orders.upload("id,Stadt\n3,Ulm\n")
    assert orders.stored()["ort"].to_pylist() == ["Bonn", "Kiel", "Ulm"]


def test_correcting_a_wrong_mapping_corrects_the_rows_of_a_change_log(follow):
    shop, orders = follow(shops.Log)
    shop.rename("amount", "net")
    for new_name in ("unread", "net"):
        orders.configure(renamed_columns={new_name: "amount"})
        orders.sync()
    assert orders.rows() == shop.truth()


def test_an_optional_column_can_go_for_good_beside_one_of_a_like_name(follow, developer):
    shop, orders = follow(shops.Table)
    shop.add("amount_due")
    shop.put(1)
    orders.sync()
    orders.configure(optional_columns=["amount"])
    shop.drop("amount")
    with pytest.raises(InputRejected, match="amount_due, which is likely its new name"):
        orders.sync()
    actions.accept_batch(orders.last_batch, actor=developer)
    orders.sync()
    orders.sync()
    assert orders.rows() == shop.truth()


@pytest.mark.parametrize("id", [4, 5])
def test_a_renamed_key_is_noticed_in_whichever_partition_it_first_comes(follow, id):
    shop, orders = follow(shops.Topic)
    shop.put(1, 2)
    shop.rename("id", "order_id")
    shop.put(id)
    with pytest.raises(InputRejected, match="new name of id is likely order_id"):
        orders.sync()
    assert not orders.input.state.dead_letters.exists()


def test_accepting_covers_only_what_was_seen_and_only_once(follow, developer):
    shop, orders = follow(shops.Table)
    shop.put(1, 2, 3, amount=None)
    with pytest.raises(InputRejected, match="would blank amount"):
        orders.sync()
    blanked = orders.last_batch
    actions.accept_batch(blanked, actor=developer)
    entry = AuditEntry.objects.get(action="input.accepted")
    assert (entry.actor, entry.details["findings"]) == (developer, ["blanked_column amount"])
    shop.clear()
    with pytest.raises(InputRejected, match="would empty"):
        orders.sync()

    shop.put(1, 2, 3)
    orders.sync()
    shop.put(1, 2, 3, amount=None)
    with pytest.raises(InputRejected, match="would blank amount"):
        orders.sync()
    with pytest.raises(Conflict, match="overtaken"):
        actions.accept_batch(blanked, actor=developer)

    orders.configure(optional_columns=["amount"], allow_empty=True)
    for change in (lambda: shop.drop("amount"), shop.clear):
        change()
        orders.sync()
        assert orders.rows() == shop.truth()


def test_a_column_that_nothing_reads_may_go_unless_any_live_major_reads_it(mesh):
    orders = mesh.deploy(product(columns=TOWNS))
    orders.upload("id,ort,fax,tel\n1,Bonn,1,2\n")
    mesh.deploy(product(columns={"id": "integer"}, version="2.0.0"))
    run = orders.upload("id,ort,tel\n1,Bonn,2\n")
    assert (run.status, run.pins[0].detail) == ("succeeded", "Column fax is gone. The logic does not read it.")
    assert "no column ort, which the logic reads" in orders.upload("id,tel\n1,2\n").error


def test_a_new_major_reads_the_new_name_while_the_old_one_is_mapped(mesh, developer):
    appended = [upload_input(mode="append")]
    orders, api = mesh.deploy(product(columns=TOWNS, inputs=appended)), Api(developer)
    orders.upload("id,ort\n1,Bonn\n")
    mesh.deploy(product(columns={"id": "integer", "stadt": "string"}, inputs=appended, version="2.0.0"))
    assert "no column ort" in orders.upload("id,stadt\n2,Kiel\n").error
    plan = api.post(f"{INPUT}/batches/{Batch.objects.latest('pk').pk}/map", {}).json()["data"]
    assert api.post(f"/plans/{plan['id']}/deploy").status_code == 202
    mesh.work()
    both = api.post("/query", {"sql": "SELECT id, ort, stadt FROM orders_v1 JOIN orders_v2 USING (id)"})
    assert (both.text.count("Bonn"), both.text.count("Kiel")) == (2, 2)


def test_python_may_read_any_column_until_a_batch_without_it_is_accepted(make_input, developer):
    orders = make_input(upload_input(mode="append"), python="def transform(inputs, context): return inputs['rows']")
    orders.upload("id,amount,fax\n1,10,5\n")
    with pytest.raises(InputRejected, match="no column fax"):
        orders.upload("id,amount\n2,20\n")
    actions.accept_batch(Batch.objects.latest("pk"), actor=developer)
    assert "accepted this once" in orders.sync().warnings[-1]
    orders.upload("id,amount\n3,30\n")
    assert orders.rows() == [(1, 10, 5), (2, 20, None), (3, 30, None)]


def test_a_rejected_file_is_held_until_the_next_one_or_for_a_week(make_input, developer):
    def held(days):
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            clean_up_inputs()
            return len(storage.stored_before(timezone.now()))

    orders = make_input(upload_input())
    orders.upload("id,amount\n1,10\n")
    for _ in range(2):
        with pytest.raises(InputRejected):
            orders.upload("id\n2\n")
    last, earlier, _ = Batch.objects.order_by("-pk")
    with pytest.raises(Conflict, match="Upload the file again"):
        actions.accept_batch(earlier, actor=developer)
    assert (held(days=6), held(days=8)) == (1, 0)
    with time_machine.travel(timezone.now() + timedelta(days=8)), pytest.raises(Conflict):
        actions.accept_batch(last, actor=developer)


@pytest.mark.parametrize("declared", [{}, slow({"columns": {"Ort": "string"}})])
@pytest.mark.slow
def test_the_page_maps_a_renamed_heading_and_the_rejected_file_then_goes_through_once(
    mesh, developer, page_as, declared
):
    orders = mesh.deploy(product(columns=TOWNS, inputs=[upload_input(mode="append", **declared)], compute=MANUAL))

    def load(text):
        orders.upload(text)
        return orders.run()

    load("ID;Ort\n1;Bonn\n")
    draft = draft_of(orders.product, actor=developer)
    save_draft(draft, {"logic/transform.sql": Edit(draft.files["logic/transform.sql"], "unfinished")}, actor=developer)
    run = load("ID;Stadt;Land\n2;Köln;DE\n")
    assert (run.status, run.fault) == ("failed", "input_rejected")
    assert [row["ort"] for row in orders.rows()] == ["Bonn"]

    page = page_as(developer)
    page.goto(run.get_absolute_url())
    page.get_by_role("link", name="Open the Inputs tab").click()
    expect(page.get_by_text("It has stadt, which is likely its new name.")).to_be_visible()
    page.get_by_role("button", name="Map the new name").click()
    page.get_by_role("dialog").get_by_role("button", name="Map and deploy").click()
    expect(page.get_by_role("heading", name="Deployment of")).to_be_visible()
    mesh.work()
    expect(page.get_by_text("is live")).to_be_visible()
    assert (orders.table.version.number, orders.last_run.status) == ("1.0.1", "succeeded")
    assert [row["ort"] for row in orders.rows()] == ["Bonn", "Köln"]
    load("ID;Ort\n3;Kiel\n")
    assert [row["ort"] for row in orders.rows()] == ["Bonn", "Köln", "Kiel"]


@pytest.mark.slow
def test_the_page_accepts_an_empty_source_once(mesh, developer, pg, page_as):
    pg.run("CREATE TABLE orders AS SELECT 1 AS id, 5 AS amount")
    orders = mesh.deploy(product(inputs=[connector_input("orders", "source", "full_refresh")], compute=MANUAL))
    orders.run()
    pg.run("TRUNCATE orders")
    assert (orders.run().fault, len(orders.rows())) == ("input_rejected", 1)
    page = page_as(developer)
    page.goto("/products/sales/orders/inputs")
    page.get_by_role("button", name="Accept once").click()
    page.get_by_role("dialog").get_by_role("button", name="Accept once").click()
    expect(page.get_by_text("The next run reads the source again.")).to_be_visible()
    mesh.work()
    assert (orders.last_run.status, orders.rows()) == ("succeeded", [])


def test_an_added_column_is_told_on_the_run_the_inputs_tab_and_the_api(mesh, developer):
    orders, api, pages = mesh.deploy(product()), Api(developer), signed_in(developer)
    orders.upload("id,amount\n1,10\n")
    run = orders.upload("id,amount,Tip\n1,10,2\n")
    assert run.status == "succeeded"
    assert "Column tip is new." in pages.get(run.get_absolute_url()).text
    assert api.data(f"/runs/{run.pk}")["inputs"][0]["detail"] == "Column tip is new."
    assert orders.upload("id,amount,tip\n1,10,3\n").pins[0].detail == ""
    assert "New columns" in pages.get("/products/sales/orders/inputs").text
    assert api.data("/products/orders/inputs")[0]["new_columns"] == ["tip"]


def test_the_api_maps_the_pair_that_it_is_given_and_no_other(mesh, developer):
    orders, api = mesh.deploy(product(columns=TOWNS)), Api(developer)
    orders.upload("id,ort\n1,Bonn\n")
    orders.upload("id,land,stadt\n2,DE,Köln\n")
    batch = f"{INPUT}/batches/{api.data('/products/orders/inputs')[0]['rejected_batch']}"
    assert api.post(f"{batch}/map", {"renamed_columns": {"stadt": "id"}}).status_code == 422
    plan = api.post(f"{batch}/map", {"renamed_columns": {"stadt": "ort"}}).json()["data"]
    assert api.post(f"/plans/{plan['id']}/deploy").status_code == 202
    mesh.work()
    assert orders.rows() == [{"id": 2, "ort": "Köln"}]
    assert api.post(f"{batch}/accept").status_code == 409


@pytest.mark.slow
def test_the_command_maps_renamed_columns_and_accepts_a_batch(mesh, developer, pg, live_server, worker):
    pg.run("CREATE TABLE orders AS SELECT 1 AS id, 5 AS amount")
    mesh.deploy(product(inputs=[connector_input("orders", "source", "full_refresh")], compute=MANUAL), work=False)
    akili = akili_as(developer, live_server)
    assert akili("run", "orders", "--wait").code == 0
    for change, command, rows in [
        ("ALTER TABLE orders RENAME amount TO eur", "map", 1),
        ("TRUNCATE orders", "accept", 0),
    ]:
        pg.run(change)
        assert akili("run", "orders", "--wait").code == 1
        [listed] = akili("input", "list", "orders", "--json").json
        assert akili("input", command, "orders", "orders", listed["rejected_batch"]).code == 0
        assert akili("run", "orders", "--wait", "--json").json["rows"] == rows

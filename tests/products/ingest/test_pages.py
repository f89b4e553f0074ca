import logging
from urllib.parse import urlsplit

import psycopg
import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from products.connections.actions import try_connection, update_connection
from products.connections.queries import get_connection
from products.ingest import browsing
from products.ingest.previews import sample_source
from tenants.errors import Forbidden
from tenants.models import AuditEntry, Role
from tenants.scoping import across_tenants
from tests.support.people import make_member
from tests.support.products import check, connector_input, product, upload_input
from tests.support.web import Api, signed_in

MANUAL = {"schedule": {"type": "manual"}}
ORDERS = (
    "CREATE TABLE orders (id int PRIMARY KEY, amount int, at date)",
    "INSERT INTO orders VALUES (1, 5, '2020-01-02')",
)


@pytest.mark.slow
def test_an_admin_connects_a_database_browses_it_and_reloads_an_input(admin, empty_database, page_as, mesh):
    url, page = urlsplit(empty_database), page_as(admin)
    with psycopg.connect(empty_database) as source:
        source.execute(";".join(ORDERS))
    page.goto("/connections")
    page.get_by_role("link", name="New connection").click()
    page.get_by_role("link", name="PostgreSQL").click()
    typed = {"Name": "shop", "Host": url.hostname, "Port": url.port, "Database": url.path[1:], "Username": url.username}
    for label, text in {**typed, "Password": "mistyped"}.items():
        page.get_by_label(label, exact=True).fill(str(text))
    page.get_by_label("All teams").check()
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("password authentication failed").first).to_be_visible()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Password").fill(url.password)
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("Healthy")).to_be_visible()
    page.get_by_role("link", name="Browse").click()
    page.get_by_role("link", name="public.orders").click()
    expect(page.get_by_role("cell", name="2020-01-02")).to_be_visible()

    reads = connector_input("orders", "shop", "incremental", cursor_field="at", primary_key="id")
    orders = mesh.deploy(product(inputs=[reads], compute=MANUAL))
    orders.run()
    page.goto("/products/sales/orders/inputs")
    expect(page.get_by_role("cell", name="2020-01-02")).to_be_visible()
    page.get_by_role("button", name="Reset and reload").click()
    page.get_by_role("dialog").get_by_role("button", name="Reset and reload").click()
    expect(page.get_by_text("which the next load replaces")).to_be_visible()
    mesh.work()
    assert orders.statuses() == ["succeeded", "succeeded"]


def test_an_appended_file_that_fails_a_check_can_be_withdrawn(mesh, developer):
    small = check("range", column="amount", max=100)
    orders, api = mesh.deploy(product(inputs=[upload_input(mode="append")], checks=[small])), Api(developer)
    orders.upload("id,amount\n1,10\n")
    assert "stay readable until the next upload" in signed_in(developer).get("/products/sales/orders/inputs").text
    assert orders.upload("id,amount\n2,900\n").status == "check_failed"
    bad, good = (batch["upload"] for batch in api.data("/products/orders/inputs/rows/batches"))
    assert "Withdraw" in signed_in(developer).get("/products/sales/orders/inputs").text
    assert api.delete(f"/products/orders/inputs/rows/uploads/{good}").status_code == 409
    assert api.delete(f"/products/orders/inputs/rows/uploads/{bad}").status_code == 204
    mesh.work()
    assert orders.last_run.status == "succeeded"
    orders.upload("id,amount\n3,30\n")
    assert [row["id"] for row in orders.rows()] == [1, 3]

    api.post("/products/orders/inputs/rows/reset")
    orders.upload("id,amount\n4,40\n")
    assert [row["id"] for row in orders.rows()] == [4]


def test_an_upload_over_the_limit_is_refused_by_its_declared_length(mesh, developer, settings):
    mesh.deploy(product())
    settings.UPLOAD_MAX_BYTES = 10
    answer = Api(developer).upload("/products/orders/inputs/rows/uploads", SimpleUploadedFile("a.csv", b"1" * 10**5))
    assert (answer.status_code, "AKILI_UPLOAD_MAX_BYTES" in answer.text) == (413, True)


def test_a_sources_rows_are_for_developers_of_its_teams_and_a_sensitive_read_is_logged(pg, admin, developer, team):
    pg.run(*ORDERS)
    source = update_connection(get_connection("source"), classification="confidential", teams=[team], actor=admin)
    outsider = make_member(Role.ADMIN, "office")
    assert [(each.name, each.key) for each in browsing.list_tables(source, actor=outsider)] == [
        ("public.orders", ("id",))
    ]
    with pytest.raises(Forbidden):
        browsing.sample_table(source, "public.orders", actor=outsider)
    assert browsing.sample_table(source, "public.orders", actor=developer)["amount"].to_pylist() == [5]
    assert AuditEntry.objects.get(action="connection.read").actor == developer


def test_a_preview_leaves_nothing_at_the_source(pg, make_input, developer, tmp_path):
    pg.run(*ORDERS)
    orders = make_input(connector_input("orders", "source", "cdc", primary_key="id"))
    rows = sample_source(orders.table.definition, orders.input, actor=developer, scratch=tmp_path, limit=10)
    assert rows.schema.names == ["id", "amount", "at"]
    assert pg.run("SELECT pubname FROM pg_publication") == []


def test_a_planted_secret_is_in_no_page_log_event_task_or_table(api, register, admin, mesh, redis_client, caplog):
    secret, seen = "planted-s3cret", []
    caplog.set_level(logging.DEBUG)
    source = register("http", base_url=api.url, auth_type="bearer", token=secret)
    polled = connector_input("rows", "source", "api_poll", url="orders", method="GET") | {"timeout": "0s"}
    orders = mesh.deploy(product(inputs=[polled], compute=MANUAL))
    for answer in ([{"id": 1, "amount": 1}], (401, {}, {"bad token": secret}), {secret: []}):
        api.answer = lambda path, query, answer=answer: answer
        try_connection(source, actor=admin)
        run = orders.run(work=False)
        seen += [redis_client.lrange(queue, 0, -1) for queue in ("control", "runs", "data")]
        mesh.work()
        seen += [signed_in(admin).get(run.get_absolute_url()).text, Api(admin).get(f"/runs/{run.pk}").text]
    assert orders.statuses() == ["succeeded", "failed", "failed"]
    assert api.requests[0].headers["Authorization"] == f"Bearer {secret}"

    pages = ["/connections", "/connections/source", "/connections/source/edit", "/products/sales/orders/inputs"]
    routes = ["/connections/source", "/events", "/audit", "/products/orders/inputs/rows/batches"]
    answers = [*map(signed_in(admin).get, pages), *map(Api(admin).get, routes)]
    assert {answer.status_code for answer in answers} == {200}
    with across_tenants():
        stored = [list(model._base_manager.values_list()) for model in apps.get_models() if model._meta.managed]
    assert secret not in str([seen, [answer.text for answer in answers], stored, caplog.text])


@pytest.mark.slow
def test_dead_letters_are_replayed_and_acknowledged_one_at_a_time(page_as, developer, mesh, topic):
    topic.send({"id": 1, "amount": 5}, '{"id": 2, "amount": ', "<b>noise</b>", '{"id": 3')
    reads = connector_input("orders", "source", "event", topic=topic.name)
    orders, page, api = mesh.deploy(product(inputs=[reads], compute=MANUAL)), page_as(developer), Api(developer)
    orders.run()
    page.goto("/products/sales/orders/inputs")
    page.get_by_role("link", name="See dead letters").click()
    page.get_by_role("row", name="<b>noise</b>").get_by_role("button", name="Acknowledge").click()
    page.get_by_role("row", name='"amount"').get_by_role("button", name="Replay").click()
    page.get_by_role("dialog").get_by_label("Message").fill('{"id": 2, "amount": 6}')
    page.get_by_role("dialog").get_by_role("button", name="Replay").click()
    expect(page.get_by_role("cell", name="Replaying")).to_be_visible()
    letters = "/products/orders/inputs/orders/dead-letters"
    assert api.post(f"{letters}/{api.data(letters)[0]['id']}/replay", {"value": '{"id": 3}'}).status_code == 202
    mesh.work()
    assert [row["id"] for row in orders.rows()] == [1, 2, 3]
    assert [letter["status"] for letter in api.data(letters)] == ["replayed", "acknowledged", "replayed"]

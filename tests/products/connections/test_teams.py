"""Who may use a connection, and what an edit of one warns of and logs."""

import importlib
import json
import re

import pytest
from django.apps import apps

from products.connections.actions import create_connection, update_connection
from products.connections.models import Connection
from products.connections.queries import get_connection
from products.deploys.actions import validate
from quality.models import Incident
from tenants.models import AuditEntry, Event, Role
from tests.access_cases.connections import CONFIG
from tests.support.command import akili_as
from tests.support.people import make_member
from tests.support.products import connector_input, product
from tests.support.web import Api, signed_in

NEW = {"name": "shop", "connector_type": "postgres", "config": CONFIG}
TYPED = {f"config.{name}": value for name, value in CONFIG.items()} | {
    "name": "shop",
    "config.ssl_mode": "prefer",
    "classification": "internal",
}
ROWS = connector_input("rows", "shop", "full_refresh", query="SELECT 1 AS id, 5 AS amount")
READER = product(inputs=[ROWS], compute={"schedule": {"type": "manual"}})


@pytest.fixture
def shop(admin, team):
    return create_connection("shop", "postgres", CONFIG, teams=[team], actor=admin)


def may_use(member):
    browses = Api(member).get("/connections/shop/tables").status_code == 200
    files = product(inputs=[ROWS], compute={"schedule": {"type": "manual"}}, owner=member.teams.get().slug)
    deploys = "connection_not_allowed" not in [problem.code for problem in validate(files, actor=member)]
    assert browses == deploys
    return deploys


def test_a_connection_is_closed_until_its_teams_are_chosen(admin, developer, team):
    api, analyst = Api(admin), make_member(Role.DEVELOPER, "analysts")
    assert api.post("/connections", NEW).json()["data"]["all_teams"] is False
    assert (may_use(developer), may_use(analyst)) == (False, False)
    assert "No team may use it yet" in signed_in(developer).get("/connections/shop").text

    for change, allowed in [
        ({"teams": [team.slug]}, (True, False)),
        ({"all_teams": True}, (True, True)),
        ({"classification": "public"}, (True, True)),
        ({"teams": ["analysts"]}, (False, True)),
        ({"teams": []}, (False, False)),
    ]:
        assert api.patch("/connections/shop", change).status_code == 200
        assert (may_use(developer), may_use(analyst)) == allowed, change


@pytest.mark.parametrize("more", [{"teams": ["platform-team"]}, {"classification": "confidential"}])
def test_all_teams_goes_with_neither_a_list_nor_a_sensitive_level(admin, more):
    answer = Api(admin).post("/connections", NEW | {"all_teams": True} | more)
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, "all_teams")
    assert not Connection.objects.filter(name="shop").exists()


def test_raising_a_connection_never_leaves_it_open_to_all(admin, shop):
    update_connection(shop, all_teams=True, actor=admin)
    assert "Name those" in Api(admin).patch("/connections/shop", {"classification": "restricted"}).json()["detail"]


def test_the_form_needs_a_choice_of_teams_and_then_asks_for_the_password_again(admin):
    client = signed_in(admin)
    page = client.post("/new-connection?type=postgres", TYPED)
    assert set(page.context["form"].errors) == {"all_teams", "config.password"}
    assert ("Enter this again" in page.text, CONFIG["password"] in page.text) == (True, False)
    assert " required" in re.search(r'<input type="password"[^>]*>', page.text)[0]

    client.post("/new-connection?type=postgres", TYPED | {"all_teams": "all"})
    assert get_connection("shop").all_teams


def test_unticking_a_team_in_use_warns_first_and_the_run_names_the_cause(mesh, admin, shop):
    orders, client = mesh.deploy(READER), signed_in(admin)
    unticked = TYPED | {"config.password": "", "all_teams": "chosen"}
    assert "this would stop 1 product" in client.post("/connections/shop/edit", unticked).text
    refusal = Api(admin).patch("/connections/shop", {"teams": []})
    assert (refusal.status_code, refusal.json()["products"]) == (409, ["sales.orders"])
    assert orders.run().status == "succeeded"

    assert "1 product cannot run" in client.post("/connections/shop/edit", unticked | {"force": "on"}, follow=True).text
    run = orders.run()
    for page in (run, Incident.objects.get(), orders.product):
        address = page.get_absolute_url() + ("/why" if page == orders.product else "")
        text = client.get(address).text
        assert "platform-team may no longer use the connection shop" in text, address
        assert "revoked" not in text
    assert Api(admin).patch("/connections/shop", {"config": {"password": "new"}}).status_code == 200


def test_a_product_that_runs_on_events_catches_up_once_its_team_is_back(mesh, admin, team, shop):
    prices = mesh.deploy(product("prices"))
    orders = mesh.deploy(product(inputs=[ROWS, "prices"], sql="SELECT id, amount FROM rows"))
    update_connection(shop, teams=[], force=True, actor=admin)
    prices.upload("id,amount\n1,1\n")
    assert orders.last_run.fault == "access"
    update_connection(shop, teams=[team], actor=admin)
    mesh.work()
    assert orders.rows() == [{"id": 1, "amount": 5}]


def test_the_command_chooses_all_teams_and_forces_a_team_off(mesh, admin, live_server):
    akili = akili_as(admin, live_server)
    made = akili(
        "connection", "create", "--name", "shop", "--connector-type", "postgres", "--config", json.dumps(CONFIG)
    )
    assert "No team may use it yet" in made.out
    assert akili("connection", "update", "shop", "--all-teams", "--json").json["all_teams"]
    mesh.deploy(READER)
    assert "would stop sales.orders" in akili("connection", "update", "shop", "--team", "").err
    assert not akili("connection", "update", "shop", "--team", "", "--force", "--json").json["all_teams"]


def test_an_edit_logs_what_changed_and_never_a_secrets_value(admin, shop):
    update_connection(shop, config={"port": 1, "password": "a new phrase"}, all_teams=True, actor=admin)
    details = AuditEntry.objects.get(action="connection.updated").details
    assert details["changed"] == ["all_teams", "port", "teams", "password"]
    assert details["before"] == {"all_teams": False, "port": CONFIG["port"], "teams": ["platform-team"]}
    assert details["after"] == {"all_teams": True, "port": 1, "teams": []}
    logged = str([*AuditEntry.objects.values_list("details"), *Event.objects.values_list("payload")])
    assert ("a new phrase" in logged, CONFIG["password"] in logged) == (False, False)


def test_the_migration_leaves_each_connection_open_to_the_same_teams(team):
    for level in ("public", "internal", "confidential", "restricted"):
        Connection.objects.create(name=level, classification=level)
    Connection.objects.create(name="listed").teams.add(team)
    importlib.import_module("products.connections.migrations.0002_all_teams").keep_open_connections_open(apps, None)
    assert set(Connection.objects.filter(all_teams=True).values_list("name", flat=True)) == {"public", "internal"}
    assert get_connection("listed").is_open_to(team.pk)


def test_an_older_page_does_not_open_a_connection_that_has_since_been_closed(admin):
    config = {"base_url": "http://127.0.0.1:1"}
    api = create_connection("api", "http", config, all_teams=True, actor=admin)
    revision = re.search(r'name="revision" value="(\w+)"', signed_in(admin).get("/connections/api/edit").text)[1]
    update_connection(api, teams=[], actor=admin)
    sent = {f"config.{name}": value for name, value in api.config.items() if value}
    sent |= {"classification": "internal", "all_teams": "all", "revision": revision}
    assert "has changed since you opened" in signed_in(admin).post("/connections/api/edit", sent).text
    api.refresh_from_db()
    assert not api.all_teams
